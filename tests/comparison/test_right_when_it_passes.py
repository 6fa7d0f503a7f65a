"""What `assert_same` vouches for, and the sizes that are quoted, against the tensors themselves."""

import copy
import random
import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.comparison.figures import gap_between
from gradexplorer.model.trace import Trace
from tests.comparison.programs import line_of
from tests.comparison.training import only_difference, train

pytestmark = pytest.mark.slow


def error(old, new):
    return ((old - new).norm() / max(old.norm(), new.norm())).item()


def with_state(edit=""):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Linear(16, 3))
    model[1].momentum = 0.9 if edit == "momentum" else 0.1
    x, y = torch.randn(64, 8), torch.randint(3, (64,))
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    average = copy.deepcopy(model[3]).requires_grad_(False)
    with gx.capture() as run:
        for step in range(31):
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            if step == 30:
                break
            optimizer.step()
            with torch.no_grad():
                average.weight.lerp_(model[3].weight, 0.5 if edit == "average" else 0.01)
                if step == 15:
                    model.train(edit == "validation")(5 * x + 3)
                    model.train()
        if edit == "clipped":
            nn.utils.clip_grad_norm_(model.parameters(), 0.01)
        if edit == "cleared":
            model.zero_grad()
    return run


@pytest.mark.parametrize(
    ("edit", "name", "source"),
    [
        ("momentum", "running_mean", "model(x)"),
        ("validation", "training=True", "model.train("),
        ("average", "average.weight", "lerp_"),
        ("clipped", "weight.grad", "clip_grad_norm_"),
        ("cleared", "weight.grad", "model.zero_grad()"),
    ],
)
def test_all_that_the_runs_leave_must_agree(edit, name, source, tmp_path):
    before, after = with_state(), with_state(edit)
    gx.compare(before, with_state()).assert_same()
    difference = only_difference(before, gx.load(after.save(tmp_path / "after.json")))
    assert name in difference.message and source in line_of(difference.location)


def long_run(seed, edit, half, respelt=False, **options):
    """It is edited only in steps that are not kept."""
    torch.manual_seed(seed)
    model, x = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 3)), torch.randn(64, 8)
    y, rate = x[:, :3].argmax(1), random.Random(seed).choice([1e-4, 1e-3, 1e-2])
    optimizer, losses = torch.optim.AdamW(model.parameters(), rate), []
    with gx.capture(**options) as run:
        for step in range(40):
            is_edited = 12 <= step < 22
            if edit == "resumed" and step == 12:
                optimizer = torch.optim.AdamW(model.parameters(), rate)
            optimizer.param_groups[0]["lr"] = rate * (3 if edit == "rate" and is_edited else 1)
            optimizer.zero_grad()
            with torch.autocast("cpu", enabled=half):
                scores = model(x * 3 / 3 if respelt else x)
                loss = F.cross_entropy(scores, (y + 1) % 3 if edit == "labels" and is_edited else y)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return run, model, losses


@pytest.mark.parametrize("edit", ["", "labels", "rate", "resumed"])
@pytest.mark.parametrize("seed", range(8))
def test_runs_that_pass_end_within_the_tolerance_that_is_printed(seed, edit):
    options = {"half": seed % 2 == 1, "every": 100 if seed % 4 > 1 else 1}
    before, old, _ = long_run(seed, "", **options)
    after, new, _ = long_run(seed, edit, respelt=seed > 3, **options)
    comparison = gx.compare(before, after)
    printed = re.findall(r"tolerance of ([\d.e-]*\d)", " ".join(str(comparison).split()))
    worst = max(map(error, old.parameters(), new.parameters()))
    assert edit or not comparison.differences, str(comparison)
    # The error is estimated from 128 elements.
    assert comparison.differences or worst <= 1.2 * max(map(float, printed)), str(comparison)


def test_the_first_other_loss_is_quoted_as_it_was():
    (before, _, old), (after, _, new) = long_run(0, "", False), long_run(0, "labels", False)
    assert f"step 12 the loss is {new[12]:.4g} where it was {old[12]:.4g}" in (
        only_difference(before, after).message
    )


def test_a_tolerance_that_is_given_is_never_widened():
    def autocast(model, x):
        with torch.autocast("cpu"):
            return model(x).float()

    runs = train(), train(forward=autocast)
    worst = gx.compare(*runs).parameters.grad_difference.max()
    assert gx.compare(*runs, rtol=0.9 * worst).differences


@pytest.mark.parametrize("steps", [2, 30])
def test_an_error_that_is_let_pass_is_named(steps):
    def run(normalise):
        return train(
            forward=lambda m, x: m[2](normalise(m[0](x))), optimizer=torch.optim.Adam, steps=steps
        )

    fused = run(lambda h: F.batch_norm(h, None, None, training=True))
    comparison = gx.compare(fused, run(lambda h: (h - h.mean(0)) / (h.var(0, False) + 1e-5).sqrt()))
    comparison.assert_same()
    said = " ".join(str(comparison).split())
    assert "nothing but rounding error in `m[0].bias.grad`" in said
    assert "Rounding has grown in `m[0].bias`, to a tolerance of" in said


def meta_learning(create_graph, steps, is_used=True):
    torch.manual_seed(0)
    net, (support, query) = (
        nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1)),
        torch.rand(2, 9, 1),
    )
    optimizer, weights = torch.optim.SGD(net.parameters(), 0.1), dict(net.named_parameters())
    with gx.capture() as run:
        for _ in range(steps):
            optimizer.zero_grad()
            inner = F.mse_loss(net(support), support.sin())
            slopes = torch.autograd.grad(inner, weights.values(), create_graph=create_graph)
            slopes = [slope if is_used else slope.detach() for slope in slopes]
            fast = {k: w - 0.1 * g for (k, w), g in zip(weights.items(), slopes, strict=True)}
            F.mse_loss(torch.func.functional_call(net, fast, query), query.sin()).backward()
            optimizer.step()
    return run


@pytest.mark.parametrize("steps", [1, 20])
def test_create_graph_is_the_only_difference_in_maml(steps, tmp_path):
    first_order, second_order = meta_learning(False, steps), meta_learning(True, steps)
    for runs in ((first_order, second_order), (second_order, first_order)):
        difference = only_difference(*runs)
        assert "create_graph=True" in difference.message
        assert "autograd.grad" in line_of(difference.location)
        gx.compare(*runs).save(tmp_path / "both.html")
    gx.compare(first_order, meta_learning(True, steps, is_used=False)).assert_same()


@pytest.mark.parametrize("seed", range(60))
def test_a_quoted_error_is_near_the_truth_or_below_it(seed):
    rng, meter = random.Random(seed), Meter(True, Gaps(Trace()))
    old = torch.randn(rng.choice([4, 40, 400]), 33)
    new, share = old.clone(), rng.choice([0.001, 0.02, 1])
    changed = torch.rand_like(old) < share
    changed[-1, -1] = True
    new[changed] = rng.choice([0 * old, 1.5 * old, old + 0.1 * torch.randn_like(old)])[changed]
    figures = meter.measure(old), meter.measure(new)
    meter.flush()
    gap, truth = gap_between(*figures, 1e-7), error(old, new)
    assert gap.at_least <= 1.001 * truth
    assert gap.about is None or truth / 2 <= gap.about <= 2 * truth
    assert gap.about is not None or share < 1
