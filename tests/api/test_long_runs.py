import gc
import inspect
import math

import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import gradexplorer as gx
from gradexplorer.capture import retention, steps
from gradexplorer.capture.hooks import calls
from gradexplorer.model import trace
from tests.diagnosis.harness import marked_lines
from tests.diagnosis.parts import batch, mlp, sgd, update

pytestmark = pytest.mark.slow


def train(count, spoilt_at=None, model=None):
    model = model or mlp()
    optimizer = sgd(model)
    for step in range(count):
        spread = torch.tensor(-1.0 if step == spoilt_at else 1.0)
        scale = spread.sqrt()  # at fault
        update(optimizer, (model(batch()) * scale).square().mean())


def records_alive():
    gc.collect()
    kinds = {kind for _, kind in inspect.getmembers(trace, inspect.isclass)} - {trace.Period}
    return sum(type(item) in kinds for item in gc.get_objects())


def test_nan_at_step_3000_is_traced_to_its_line():
    with gx.capture() as run:
        train(3100, spoilt_at=3000)
    [finding] = run.findings
    assert (finding.kind, finding.step) == ("non-finite-forward", 3000)
    assert finding.location.lineno in marked_lines(train)
    steps = sorted(set(run.parameters.step))
    assert steps[0] == 0 and steps[-3:] == [2999, 3000, 3099]
    periods = run._report.traces[0].history.periods
    assert len(periods) <= 256
    assert [p.first <= 3000 <= p.last or p.first > 3000 for p in periods] == [
        math.isnan(p.loss) for p in periods
    ]


def test_what_is_held_does_not_grow_with_the_steps():
    def held_after(count):
        with gx.capture():
            train(count)
            return records_alive()

    assert held_after(4200) <= 1.1 * held_after(1100)


def test_nan_is_traced_through_a_data_loader():
    with gx.capture() as run:
        raw = torch.zeros(64, 4)
        features = raw / raw.std(0)  # at fault
        for (inputs,) in DataLoader(TensorDataset(features), 32):
            mlp()(inputs).sum().backward()
    assert run.findings[0].location.lineno in marked_lines(test_nan_is_traced_through_a_data_loader)


def test_stop_on_nan_raises_before_the_weights_are_spoilt():
    model = mlp()
    with (
        pytest.raises(FloatingPointError, match="non-finite-forward"),
        gx.capture(stop_on_nan=True) as run,
    ):
        train(40, spoilt_at=25, model=model)
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert run.findings[0].step == 25


def test_overflow_that_a_scaler_skips_is_no_fault():
    model, scaler = mlp(), torch.amp.GradScaler("cpu", init_scale=2.0**24)
    optimizer = sgd(model)
    with gx.capture(stop_on_nan=True) as run:
        for _ in range(14):
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.float16):
                loss = model(batch()).float().square().mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
    assert scaler.get_scale() < 2.0**24
    run.assert_healthy()


def test_run_is_usable_after_an_interrupt():
    model = mlp()

    def interrupt(gradient):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), gx.capture() as run:
        train(20, spoilt_at=5, model=model)
        loss = model(batch()).sum()
        loss.register_hook(interrupt)
        loss.backward()
    assert run.findings[0].step == 5
    assert run.nodes.step.max() == 20
    assert run.widget().get_state()


def test_program_carries_on_past_the_limit(monkeypatch):
    for module in (calls, retention, steps):
        monkeypatch.setattr(module, "MAX_CALLS", 400)
    monkeypatch.setattr(steps, "_BUSY_STEP", 100)
    start = torch.zeros((), requires_grad=True)
    with gx.capture() as run:
        total = start
        for _ in range(1000):
            total = total + start
        total.backward()
    assert start.grad == 1001
    assert "at the limit of 400 operations a step" in " ".join(str(run).split())
    assert run.findings == []
