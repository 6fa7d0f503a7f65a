"""The flow view's figures against torch's own, and the first picture of models of any depth."""

import random
from xml.etree import ElementTree

import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.views.graph.groups import boxes_in
from tests.views.looking import first_step, with_class

TALLEST = 620  # points: what a notebook on a screen of 1280 x 720 can show legibly


class Squashed(nn.Linear):
    def forward(self, x):
        return super().forward(x).sigmoid()


def height_of(picture):
    return float(ElementTree.fromstring(picture["svg"]).get("height"))


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def test_each_layer_has_the_sizes_that_torch_gives():
    model = nn.Sequential(Squashed(4, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, 2))
    model[1].requires_grad_(False)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    before = [flat(layer.parameters()) for layer in model if list(layer.parameters())]
    outputs = [torch.randn(16, 4)]
    with gx.capture(model) as run:
        for layer in model:
            outputs.append(layer(outputs[-1]))
            outputs[-1].retain_grad()
        outputs[-1].square().sum().backward()
        optimizer.step()
    layers = first_step(run)["flow"]["layers"]
    assert [(layer["name"], layer["health"]) for layer in layers] == [
        ("0", "ok"),
        ("1", "untracked"),
        ("3", "ok"),
    ]
    for layer, index, old in zip(layers, (0, 1, 3), before, strict=True):
        output = outputs[index + 1]
        gradients = [p.grad.flatten() for p in model[index].parameters() if p.requires_grad]
        norm = torch.cat(gradients).norm().item() if gradients else None
        truth = [norm, output.grad.norm().item(), output.square().mean().sqrt().item()]
        change = (flat(model[index].parameters()) - old).norm() / old.norm()
        truth.append(change.item() or None)
        shown = [layer[size] for size in ("gradient", "arriving", "activation", "update")]
        assert shown == [size and pytest.approx(size, rel=1e-4) for size in truth]


def test_bare_weights_are_layers_and_a_long_loop_is_thinned_out():
    weight, state = torch.ones(2, requires_grad=True), torch.ones(2)
    with gx.capture() as run:
        for _ in range(300):
            state = state * weight
        state.sum().backward()
    flow = first_step(run)["flow"]
    assert (flow["count"], len(flow["layers"]), flow["layers"][0]["name"]) == (300, 100, "weight")


def test_a_small_model_with_a_long_loss_opens_short_and_unfolds_for_replay():
    layer = nn.Linear(2, 2)
    with gx.capture() as run:
        score = layer(torch.ones(2))
        for _ in range(12):
            score = score + 1
        score.sum().backward()
    step = first_step(run)
    assert height_of(step["picture"]) <= TALLEST
    assert len(with_class(step["teaching"]["picture"]["svg"], "gx-node")) == step["size"]


@pytest.mark.parametrize("seed", range(6))
def test_a_healthy_model_opens_whole_and_short(seed):
    choose = random.Random(seed)

    def block(depth):
        if not depth or choose.random() < 0.5:
            return choose.choice([lambda: nn.LayerNorm(4), nn.Tanh, lambda: nn.Linear(4, 4)])()
        return nn.Sequential(*(block(depth - 1) for _ in range(choose.randint(1, 5))))

    model = nn.Sequential(nn.Linear(4, 4), *(block(2) for _ in range(choose.randint(3, 30))))
    with gx.capture(ignore=["vanishing-gradient", "exploding-gradient"]) as run:
        nn.functional.cross_entropy(model(torch.randn(3, 4)), torch.arange(3)).backward()
    step = run.widget()._view.first
    shown = [box for item in step.folding.visible(step.folding.initial) for box in boxes_in(item)]
    assert len(shown) == len(step.graph.boxes) and set(shown) == set(step.graph.boxes)
    assert height_of(step.data()["picture"]) <= TALLEST
