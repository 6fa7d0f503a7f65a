"""A replay changes nothing, runs none of the program's code, and is only told of if it agrees."""

import contextlib
import threading
from collections import Counter
from functools import partial

import pytest
import torch
from torch import nn

import gradexplorer as gx
from tests.diagnosis.harness import alarms, marked_lines, record
from tests.diagnosis.parts import batch, mlp, sgd, update
from tests.invisible.harness import DEVICES, assert_invisible
from tests.invisible.test_programs import PROGRAMS
from tests.tape.restless import make_restless
from tests.tape.training import WAYS, kept, taped, train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("program", PROGRAMS)
def test_no_program_can_tell_that_it_is_replayed(program, device, monkeypatch):
    make_restless(monkeypatch, past_obstacles=True)
    outcome, _ = assert_invisible(lambda: [program(device) for _ in range(4)])
    assert outcome.error is None


@pytest.mark.parametrize("way", WAYS)
def test_nor_can_any_way_to_train(way, monkeypatch):
    plans = make_restless(monkeypatch, past_obstacles=True)
    _, run = assert_invisible(partial(train, way, 16))
    assert sum(plans) >= 3 and not alarms(run), run


@pytest.mark.parametrize(
    "way", [way for way in WAYS if way not in ("reentrant", "accumulation", "carried")]
)
def test_a_replayed_step_has_the_figures_of_the_real_one(way):
    runs = [record(train, way, 30, every=every)[0] for every in (None, 1)]
    replayed, real = (run.nodes[run.nodes.step == 29].reset_index() for run in runs)
    assert taped(runs[0])
    rows = [each[each.grad_fn.notna()].reset_index() for each in (replayed, real)]
    for column in ("name", "op", "grad_fn", "line", "module"):
        assert list(rows[0][column]) == list(rows[1][column])
    for column in ("value_norm", "grad_norm"):
        assert list(rows[0][column]) == pytest.approx(list(rows[1][column]), 1e-5, nan_ok=True)
    updates = [run.parameters[run.parameters.step == 29].update_ratio for run in runs]
    assert list(updates[0]) == pytest.approx(list(updates[1]), 1e-5, nan_ok=True)


def test_it_calls_no_hook_and_no_function_of_the_programs():
    calls = Counter()

    class Counted(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            calls["forward"] += 1
            return 2 * x

        @staticmethod
        def backward(ctx, incoming):
            calls["backward"] += 1
            return 2 * incoming

    model = mlp()
    optimizer = sgd(model)
    model[0].register_forward_hook(lambda *_: calls.update(["module"]))
    model[0].weight.register_hook(lambda _: calls.update(["weight"]))
    with gx.capture(every=100) as run:
        for step in range(20):
            output = Counted.apply(model(batch()))
            output.register_hook(lambda _: calls.update(["output"]))
            size = torch.tensor(1.0 - 2 * (step == 15))
            update(optimizer, (output.abs() * size).sqrt().mean())  # at fault
    assert set(calls.values()) == {20} and len(calls) == 5 and taped(run)
    assert run.findings[0].location.lineno in marked_lines(
        test_it_calls_no_hook_and_no_function_of_the_programs
    )


def test_it_leaves_the_draws_of_other_threads_alone(monkeypatch):
    plans, drawn, done = make_restless(monkeypatch), [], threading.Event()

    def draw():
        while not done.is_set():
            drawn.append(torch.rand(2, dtype=torch.float64).sum().item())

    other = threading.Thread(target=draw)
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 1))
    optimizer = sgd(model)
    other.start()
    try:
        with gx.capture():
            for _ in range(20):
                update(optimizer, model(batch()).square().mean())
    finally:
        done.set()
        other.join(180)
    assert plans and len(set(drawn)) == len(drawn)


def spoilt_unseen(how):
    """Step 15 goes wrong in a way that no tape holds."""
    model, buffer = mlp(), torch.ones(4)
    optimizer = sgd(model)
    for step in range(20):
        buffer.numpy()[:] = torch.nan if how == "memory" and step == 15 else 1
        output = model(buffer + batch())  # memory
        buffer.numpy()[:] = 1
        factor = torch.nan if how == "hook" and step == 15 else 1
        output.grad_fn.register_prehook(lambda grads, factor=factor: (grads[0] * factor,))
        update(optimizer, output.square().mean())


@pytest.mark.parametrize("how", ["memory", "hook"])
def test_one_that_disagrees_is_not_shown_and_the_advice_finds_the_step(how, tmp_path):
    run, _ = record(spoilt_unseen, how, every=100)
    [finding] = alarms(run)
    assert finding.step == 15 and "`start=15`" in finding.help and 15 not in kept(run)
    assert "(step 15)" in str(run) and run.widget().get_state()
    assert str(gx.load(run.save(tmp_path / "run.json"))).count("step 15") == str(run).count(
        "step 15"
    )

    again, _ = record(spoilt_unseen, how, start=15)
    assert alarms(again)[0].step == 15 and 15 in kept(again) and "start=" not in str(again)


def test_by_default_steps_that_it_could_not_repeat_are_all_analysed():
    model = mlp()
    optimizer = sgd(model)
    model[0].weight.register_hook(lambda grad: grad.clamp(-0.01, 0.01))
    with gx.capture() as run:
        for _ in range(40):
            update(optimizer, model(batch()).square().mean())
    assert not taped(run)


def test_recording_goes_on_after_an_optimizer_has_raised():
    class Fussy(torch.optim.SGD):
        def step(self):
            raise ValueError

    weight = torch.zeros(2, requires_grad=True)
    with gx.capture() as run:
        with contextlib.suppress(ValueError):
            Fussy([weight], 0.1).step()
        weight.sqrt().sum().backward()
    assert "non-finite-backward" in [finding.kind for finding in run.findings], run
