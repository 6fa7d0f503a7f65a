"""`stop_on_nan` stops whatever is recorded, taped or past the limit."""

import contextlib

import pytest
import torch
import torch.nn.functional as F

import gradexplorer as gx
from gradexplorer.capture import retention, steps
from gradexplorer.capture.hooks import calls
from tests.diagnosis.harness import alarms
from tests.diagnosis.parts import batch, mlp, sgd

SPOILT = 7


def is_finite(model):
    return all(parameter.isfinite().all() for parameter in model.parameters())


@pytest.fixture
def low_limit(monkeypatch):
    for module in (calls, retention, steps):
        monkeypatch.setattr(module, "MAX_CALLS", 400)
    monkeypatch.setattr(steps, "_BUSY_STEP", 100)


@pytest.mark.parametrize("every", [1, 100])
@pytest.mark.parametrize("term", [torch.nan, torch.inf])
def test_a_loss_that_is_not_finite_stops_it_although_its_gradients_are(term, every):
    model = mlp()
    optimizer, done = sgd(model), 0
    with (
        pytest.raises(FloatingPointError, match="the loss is"),
        gx.capture(stop_on_nan=True, every=every) as run,
    ):
        for step in range(20):
            optimizer.zero_grad()
            (
                model(batch()).square().mean() + torch.tensor(term if step == SPOILT else 0)
            ).backward()
            optimizer.step()
            done += 1
    assert done == SPOILT == alarms(run)[0].step


def test_gradients_that_are_applied_by_hand():
    weight = torch.zeros(3, requires_grad=True)
    model = torch.nn.ParameterList([weight])
    with pytest.raises(FloatingPointError), gx.capture(stop_on_nan=True):
        (gradient,) = torch.autograd.grad(model[0].sqrt().sum(), model[0])
        model[0].data -= gradient
    assert is_finite(model)


def scaled_training(model, fused, loss_of):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2, fused=fused)
    scaler = torch.amp.GradScaler("cpu", init_scale=64.0)
    for step in range(60):
        x = batch()
        optimizer.zero_grad()
        scaler.scale(loss_of(model(x), x[:, :2], step)).backward()
        scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()


@pytest.mark.parametrize("every", [1, 100])
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("lasts", [1, 60])
def test_a_nan_loss_that_a_scaler_skips(fused, every, lasts):
    def loss_of(out, target, step):
        return F.mse_loss(out, target.log() if SPOILT <= step < SPOILT + lasts else target)

    model = mlp()
    with pytest.raises(FloatingPointError), gx.capture(stop_on_nan=True, every=every) as run:
        scaled_training(model, fused, loss_of)
    assert alarms(run)[0].kind == "non-finite-forward" and is_finite(model)


@pytest.mark.parametrize("fused", [False, True])
def test_a_scaler_that_skips_every_taped_step_is_looked_into(fused):
    def loss_of(out, target, step):
        return F.mse_loss(out, target) + (out * (step < SPOILT)).abs().sqrt().mean()

    with gx.capture(every=100) as run:
        scaled_training(mlp(), fused, loss_of)
    assert [finding.kind for finding in alarms(run)][:1] == ["non-finite-backward"], str(run)


@pytest.mark.parametrize("way", ["optimizer", "closure", "by hand", "scaler"])
@pytest.mark.parametrize("spoilt", ["loss", "gradient", ""])
def test_it_goes_on_past_the_limit(way, spoilt, low_limit):
    model = mlp()
    optimizer = sgd(model)
    scaler = torch.amp.GradScaler("cpu", enabled=way == "scaler")

    def backward():
        out = model(batch())
        losses = {"loss": out.log(), "gradient": (0 * out).sqrt(), "": out}
        scaler.scale(losses[spoilt].sum()).backward()

    stops = spoilt == "loss" or (spoilt and way != "scaler")
    expected = pytest.raises(FloatingPointError) if stops else contextlib.nullcontext()
    with expected, gx.capture(stop_on_nan=True) as run:
        evaluations = [model(batch()) for _ in range(300)]
        if way == "closure":
            optimizer.step(backward)
        elif backward() or way == "by hand":
            for parameter in model.parameters():
                parameter.data -= parameter.grad
        else:
            scaler.step(optimizer)
    assert evaluations and is_finite(model) and run.verdict == "check"
