"""Ordinary models open in a picture that is narrow enough for a notebook."""

from xml.etree import ElementTree

import torch
from torch import nn

import gradexplorer as gx
from tests.views.looking import cards, first_step, with_class, words

WIDEST = 910  # points, with the margins


def picture(run):
    return first_step(run)["picture"]["svg"]


def width(svg):
    return float(ElementTree.fromstring(svg).get("width"))


def test_two_layers_are_stacked_if_they_are_too_wide_side_by_side():
    classifier = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
    with gx.capture() as run:
        classifier(torch.randn(8, 4)).square().mean().backward()
    svg = first_step(run)["teaching"]["picture"]["svg"]
    assert {"classifier.0.weight", "classifier.2.weight"} <= cards(svg).keys()
    assert width(svg) <= WIDEST


def test_a_recurrent_layer_keeps_its_weights_folded():
    lstm = nn.LSTM(1, 4)
    with gx.capture() as run:
        lstm(torch.randn(3, 2, 1))[0].sum().backward()
    assert "lstm" in cards(picture(run))
    assert width(picture(run)) <= WIDEST


def test_unused_parameters_are_listed_downwards():
    model = nn.ModuleDict({name: nn.Linear(2, 2) for name in ("used", "idle", "spare")})
    with gx.capture(model) as run:
        model["used"](torch.ones(2)).sum().backward()
    widget = run.widget()
    step = widget._page["first"]
    target = next(box for box in step["boxes"] if box["health"] == "none")["groups"][-1]
    request = {"ask": "picture", "step": step["key"], "open": step["picture"]["open"]}
    svg = widget._view.answer(request | {"action": "open", "target": target})["svg"]
    idle = [node for node in with_class(svg, "gx-node") if node.get("data-health") == "none"]
    assert len(idle) == 4, [words(node) for node in idle]
    assert len({node.get("transform").partition(",")[2] for node in idle}) == 4
