"""Every state of health shows where it should, and a gradient that is None says why."""

import pytest
import torch
from torch import nn

import gradexplorer as gx
from tests.views.looking import cards, cuts, details, first_step, row, with_class, words

EVERY_STATE = {
    "fine": "ok",
    "starved": "none",
    "poisoned": "nan",
    "steep": "inf",
    "flat": "zero",
    "data": "untracked",
}


@pytest.fixture(scope="module")
def every_state():
    fine, starved, poisoned, steep, flat = (torch.zeros(2, requires_grad=True) for _ in range(5))
    data = torch.ones(2)
    with gx.capture() as run:
        terms = fine * data + starved.detach() + poisoned.exp().sub(1).sqrt() * 0
        loss = (terms + steep.sqrt() + flat.round()).sum()
        loss.backward()
    return run


@pytest.mark.parametrize(("name", "health"), EVERY_STATE.items())
def test_each_state_is_in_the_table_and_the_picture(every_state, name, health):
    assert row(every_state, name)["health"] == health
    svg = first_step(every_state)["picture"]["svg"]
    (node,) = [node for node in with_class(svg, "gx-node") if words(node)[0] == name]
    assert node.get("data-health") == health
    assert health in words(node)[1].lower()  # colour is never the only signal


def test_a_fault_is_strong_only_where_it_starts():
    with gx.capture() as run:
        weight = torch.zeros(2, requires_grad=True)
        doubled = weight * 2
        doubled.sqrt().sum().backward()
    svg = first_step(run)["picture"]["svg"]
    assert row(run, "weight")["health"] == "inf"
    assert [words(node)[0] for node in with_class(svg, "gx-origin")] == ["doubled"]


def never_ran(layer, x):
    layer(x).sum()


def cut(layer, x):
    (layer(x).detach() * x.requires_grad_()).sum().backward()


def frozen(layer, x):
    layer.weight.requires_grad_(False)
    layer(x).sum().backward()


def unused(layer, x):
    layer.bias.sum().backward()


def cleared(layer, x):
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    layer(x).sum().backward()
    optimizer.zero_grad()
    optimizer.step()


def raised(layer, x):
    out = layer(x).exp()
    out += 1
    with pytest.raises(RuntimeError, match="inplace"):
        out.sum().backward()


def not_requested(layer, x):
    layer(x).sum().backward(inputs=[layer.bias])


@pytest.mark.parametrize(
    ("program", "reason", "sentence"),
    [
        (never_ran, "backward never ran", "never ran"),
        (cut, "cut", "cut by `.detach()` (test_health.py, line"),
        (frozen, "frozen", "frozen"),
        (unused, "unused", "unused"),
        (cleared, "cleared", "cleared"),
        (raised, "backward raised", "raised"),
        (not_requested, "not requested", "only about other tensors"),
    ],
)
def test_a_missing_gradient_says_why(program, reason, sentence):
    layer = nn.Linear(2, 2)
    with gx.capture(layer) as run:
        program(layer, torch.ones(2))
    assert layer.weight.grad is None
    (weight,) = run.parameters[run.parameters["name"].str.endswith("weight")].itertuples()
    assert weight.why_none == reason
    assert sentence in details(run, weight.name)["why"]


def test_a_scalar_shows_its_name_value_and_gradient():
    a, b = torch.tensor(2.0, requires_grad=True), torch.tensor(-3.0, requires_grad=True)
    with gx.capture() as run:
        loss = a * b + a
        loss.backward()
    shown = cards(first_step(run)["picture"]["svg"])
    assert shown["a"][-2:] == ["value 2", "grad -2"]
    assert shown["a * b"][1:] == ["MulBackward0", "value -6", "grad 1"]
    assert shown["loss"][-1] == "backward starts here"


def test_grad_mode_is_named_on_the_broken_edge():
    weight = torch.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError), gx.capture() as run:
        with torch.no_grad():
            loss = weight.sum()
        loss.backward()
    svg = first_step(run)["picture"]["svg"]
    assert cuts(svg) == ["no_grad"]
    assert cards(svg)["loss"][-1] == "backward raised here"


def test_work_out_of_sight_is_marked_and_the_verdict_says_so():
    weight = torch.ones(2, requires_grad=True)
    earlier = weight.exp().sin()
    with gx.capture() as run:
        earlier.sum().backward()
    page = run.widget()._page
    assert cards(page["first"]["picture"]["svg"])["earlier"][-1] == "inside not observed"
    assert page["ranks"][0]["unobserved"]
    assert "ran before the block" in str(run)


def test_explore_does_not_guess_the_gradients_that_it_did_not_see():
    weight = torch.ones(2, requires_grad=True)
    loss = weight.exp().sum()
    loss.backward()
    assert first_step(gx.explore(loss))["counts"] == {"ok": 1, "unknown": 2}


def test_a_nan_that_was_already_in_grad_does_not_start_at_the_leaf():
    weight = torch.tensor(1.0, requires_grad=True)
    weight.grad = torch.tensor(torch.nan)
    with gx.capture() as run:
        (weight * 3).backward()
    svg = first_step(run)["picture"]["svg"]
    assert {"NaN", "grad 3", "NaN already in .grad"} <= set(cards(svg)["weight"])
    assert not with_class(svg, "gx-origin")
