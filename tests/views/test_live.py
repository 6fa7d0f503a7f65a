"""The live view's HTML."""

from xml.etree import ElementTree

import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.views import live


class Drawing:
    def __init__(self):
        self.frames = []

    def step_closed(self, trace):
        pass

    def passed(self, trace, reading):
        self.frames.append(live.html(trace, reading, None))


def rows_of(model, forward):
    block = gx.capture(model)
    drawing = block.watcher = Drawing()
    with block:
        for _ in range(2):
            forward(torch.ones(2)).sum().backward()
    view = ElementTree.fromstring(drawing.frames[-1])
    rows = view.find(".//*[@class='gx-live-layers']")
    return [("".join(row[0].itertext()), row.get("data-health"), row[2].text) for row in rows]


def test_names_stay_text_and_a_layer_with_no_gradient_has_its_row():
    model = nn.ModuleDict({"<img src=x>": nn.Linear(2, 2), "a&b": nn.Linear(2, 1)})
    first, last = model.values()
    starved, fed = rows_of(model, lambda x: last(first(x).detach()))
    assert starved == ("<img src=x>", "none", "None") and fed[:2] == ("a&b", "ok")
    norm = torch.cat([each.grad.flatten() for each in last.parameters()]).norm().item()
    assert float(fed[2]) == pytest.approx(norm, rel=0.05)


def test_a_deep_model_is_shown_in_runs_of_layers():
    model = nn.Sequential(*(nn.Linear(2, 2) for _ in range(30)))
    assert [row[0] for row in rows_of(model, model)] == [f"{n} +2" for n in range(0, 30, 3)]
