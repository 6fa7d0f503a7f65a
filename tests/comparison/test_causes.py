"""Each sort of cause is named once, at its line and with its size."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from gradexplorer.capture.pacing import pacer
from tests.comparison.programs import line_of
from tests.comparison.training import network, only_difference, train
from tests.diagnosis.harness import record


def hooked(model, x):
    scores = model(x)
    scores.register_hook(lambda gradient: gradient * 5)
    return scores


def untracked(model, x):
    with torch.no_grad():
        hidden = model[:2](x)
    return model[2](hidden)


def frozen():
    model = network()
    model[0].requires_grad_(False)
    return model


def clip(model, step):
    nn.utils.clip_grad_norm_(model.parameters(), 0.01)


def with_relu():
    return nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 4))


def climbing(parameters):
    return torch.optim.SGD(parameters, lr=0.1, maximize=True)


CHANGES = {
    "added": ({"forward": lambda m, x: m(x).sin()}, "structure", ".sin()", "was added"),
    "replaced": ({"make": with_relu}, "structure", "model(x)", "(ReLU) takes the place of"),
    "scaled": ({"divisor": 4}, "structure", "/ divisor", "are 1/4 of what they were"),
    "hook": ({"forward": hooked}, "gradient", "scores =", "5 times"),
    "no_grad": ({"forward": untracked}, "gradient", "no_grad", "now stops the gradient"),
    "frozen": ({"make": frozen}, "gradient", "model(x)", "no longer require grad"),
    "clipped": ({"after_backward": clip}, "update", "clip_grad_norm_", "clipped to 0.01"),
    "Adam": ({"optimizer": torch.optim.Adam}, "update", "optimizer(", "`Adam` where it was `SGD`"),
    "direction": ({"optimizer": climbing}, "update", "step()", "the weights differ by step 1"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_named_once(name):
    change, kind, source, words = CHANGES[name]
    difference = only_difference(train(), train(**change))
    assert difference.kind == kind
    assert words.lower() in difference.message.lower()
    assert source in line_of(difference.location)
    assert only_difference(train(**change), train()).kind == kind


def test_independent_causes_are_listed_in_order():
    def two_branches(first, second):
        return lambda model, x: model(x * first) + model(x + second)

    comparison = gx.compare(train(forward=two_branches(1, 1)), train(forward=two_branches(2, 3)))
    assert ["x * first" in each.message for each in comparison.differences] == [True, False]


def test_swapped_operands_and_a_lost_dimension():
    a, b = torch.randn(8, requires_grad=True), torch.randn(8)

    def run(loss):
        a.grad = None
        return record(lambda: loss().exp().mean().backward())[0]

    plain = run(lambda: a - b)
    assert "other operands" in only_difference(plain, run(lambda: b - a)).message
    broadcast = only_difference(plain, run(lambda: a - b[:, None]))
    assert "b[:, None]" in broadcast.message
    assert "(8, 8)" in broadcast.message


@pytest.mark.parametrize("edit", ["one row", "two rows swapped", "transposed"])
def test_the_fingerprint_sees_what_the_moments_cannot(edit):
    x, weight = torch.randn(1000, 1000), torch.ones(1000, requires_grad=True)
    other = x.T.contiguous() if edit == "transposed" else x.clone()
    if edit == "one row":
        other[501] = x[501].flip(0)
    elif edit == "two rows swapped":
        other[[7, 8]] = x[[8, 7]]
    ramp = torch.linspace(-1, 1, 1000)
    target = torch.randn(1000) * 30

    def run(data):
        weight.grad = None
        return record(lambda: F.mse_loss(data @ (weight * ramp), target).backward())[0]

    assert "other data" in only_difference(run(x), run(other)).message


def test_a_constant_counts_even_below_the_tolerance_unless_one_is_given():
    runs = [
        train(forward=lambda m, x, e=e: F.layer_norm(m(x) * 9, (4,), eps=e)) for e in (1e-5, 3e-5)
    ]
    assert "eps=3e-05" in only_difference(*runs).message
    gx.compare(*runs, rtol=1e-3).assert_same()


@pytest.mark.parametrize(
    ("change", "words", "cure"),
    [
        ({"seed": 1}, "other weights", "manual_seed"),
        ({"forward": lambda m, x: m(x + torch.randn_like(x))}, "other random numbers", "seed"),
    ],
)
def test_runs_that_did_not_start_alike_are_void(change, words, cure):
    def reseeded(model, x):
        torch.manual_seed(9)
        return change["forward"](model, x)

    comparison = gx.compare(
        train(forward=reseeded) if "forward" in change else train(), train(**change)
    )
    assert str(comparison).startswith("The comparison is void")
    assert words in comparison.differences[0].message
    with pytest.raises(AssertionError, match=cure):
        comparison.assert_same()


def test_a_shuffled_loader_is_void_and_a_plain_one_is_not():
    model, data = network(), torch.utils.data.TensorDataset(torch.randn(32, 16))

    def run(shuffle):
        model.zero_grad()
        with gx.capture() as run:
            for (x,) in torch.utils.data.DataLoader(data, 8, shuffle=shuffle):
                model(x).square().mean().backward()
                model.zero_grad()
        return run

    gx.compare(run(False), run(False)).assert_same()
    assert str(gx.compare(run(True), run(True))).startswith("The comparison is void")


def test_accumulation_is_compared_with_one_batch_by_its_sums():
    whole = train()
    gx.compare(whole, train(batches=4, divisor=4)).assert_same()
    comparison = gx.compare(whole, train(batches=4))
    assert "4 times what they were" in comparison.differences[0].message
    assert "Divide each micro-batch's loss by 4" in str(comparison)
    assert comparison.parameters.grad_factor.tolist() == pytest.approx([4] * 4, rel=1e-4)
    long = gx.compare(train(steps=8), train(steps=8, batches=4))  # its first update is not kept
    assert "Divide each micro-batch's loss by 4" in " ".join(str(long).split())


def test_a_backward_pass_that_only_one_run_has():
    weight = torch.ones(3, requires_grad=True)
    forward_only = record(lambda: weight.sum())[0]
    both = record(lambda: weight.sum().backward())[0]
    assert "Only after runs a backward pass" in only_difference(forward_only, both).message


def test_an_update_by_hand():
    def run(rate):
        weight = torch.ones(3, requires_grad=True)
        with gx.capture() as run:
            for _ in range(2):
                weight.square().sum().backward()
                with torch.no_grad():
                    weight -= rate * weight.grad
                weight.grad = None
        return run

    gx.compare(run(0.1), run(0.1)).assert_same()
    assert "rate * weight.grad" in line_of(only_difference(run(0.1), run(0.2)).location)


def test_the_cause_comes_before_the_exception_that_follows():
    def run(axis):
        weight = torch.ones(3, 5, requires_grad=True)
        with contextlib.suppress(RuntimeError), gx.capture() as run:
            sums = weight.sum(axis)
            (sums @ torch.ones(5)).backward()
        return run

    first, second = gx.compare(run(0), run(1)).differences
    assert "weight.sum" in line_of(first.location)
    assert "RuntimeError" in second.message


def test_steps_that_were_not_kept_are_vouched_for_by_the_weights(monkeypatch):
    def late(model, step):
        model[0].bias.grad *= 50 if step == 9 else 1

    before = train(steps=30, every=15)
    gx.compare(before, train(steps=30, every=5)).assert_same()
    difference = only_difference(before, train(steps=30, every=5, after_backward=late))
    assert "in step 10" in difference.message and "`start=9`" in difference._help
    monkeypatch.setattr(pacer, "MOST_COPIED", 0)  # no last step
    with pytest.raises(AssertionError, match="no step in common"):
        gx.compare(*(train(steps=12 + n, every=20, start=n) for n in (4, 8))).assert_same()
    assert "number of steps" in only_difference(train(), train(steps=3)).message
