"""`every` and `start`: some optimizer steps are recorded, and the others only taped."""

import contextlib

import pytest
import torch
from torch import nn

import gradexplorer as gx
from tests.diagnosis.harness import marked_lines
from tests.invisible.harness import bits, installed
from tests.invisible.programs import parts


def train(steps, micro_batches=1, spoil=None, spoilt_at=None, scaler=None, fused=None, model=None):
    torch.manual_seed(0)
    model = model or parts.mlp("cpu")
    optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
    scaler, seen = scaler or torch.amp.GradScaler("cpu", enabled=False), []
    for step in range(steps):
        optimizer.zero_grad()
        for _ in range(micro_batches):
            output = model(torch.randn(8, 4))
            loss = (spoil(output) if spoil and step >= spoilt_at else output.square()).mean()
            scaler.scale(loss).backward()
        scale = scaler.get_scale()
        seen.append((loss.item(), model[0].weight.grad.norm().item() / scale))
        scaler.step(optimizer)
        scaler.update()
    return model, seen


def steep(output):
    return (output * 0).sqrt()  # at fault


def undefined(output):
    return (-output.abs()).sqrt()  # at fault


def kept(run):
    rows = run.parameters
    return sorted(set(zip(rows.step, rows.optimizer_step, strict=True)))


def history_of(run):
    return run._report.traces[0].history


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, [0, *range(4, 12)]),
        ({"every": 5}, [0, 5, 10, 11]),
        ({"every": 4, "start": 3}, [3, 7, 11]),
        ({"every": 2, "start": 1}, [1, 3, 5, 7, 9, 11]),
        ({"start": 9}, [9, 10, 11]),
        ({"every": 100}, [0, 11]),
    ],
)
def test_the_wanted_steps_are_recorded_and_nothing_changes(options, wanted):
    plain, before = train(12), installed()
    with gx.capture(**options) as run:
        sampled = train(12)
    assert installed() == before
    assert not any(p._backward_hooks for p in sampled[0].parameters())
    assert bits(sampled) == bits(plain)
    assert kept(run) == [(step, step) for step in wanted]
    assert not run.findings
    assert "of 12 steps" in run.checks.set_index("check").detail["recording"]


@pytest.mark.parametrize("fused", [None, True])
@pytest.mark.parametrize("scaled", [False, True])
def test_the_history_covers_every_step(scaled, fused):
    scaler = torch.amp.GradScaler("cpu", growth_interval=4, enabled=scaled)
    with gx.capture(every=6) as run:
        _, seen = train(14, scaler=scaler, fused=fused)
    history = history_of(run)
    column = history.names.index("model.0.weight")
    assert [(p.first, p.series) for p in history.periods] == [(step, 0) for step in range(14)]
    for period, (loss, norm) in zip(history.periods, seen, strict=True):
        assert (period.loss, period.norms[column]) == pytest.approx((loss, norm), rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"every": 10}])
def test_the_programs_own_step_stands_beside_the_count_of_backward_calls(options):
    with gx.capture(**options) as run:
        train(21, micro_batches=4, spoil=steep, spoilt_at=20)
    assert run.findings[0].step == 80
    assert "(step 80, optimizer step 20)" in str(run)
    assert all(own == step // 4 for step, own in kept(run))
    assert all(p.optimizer_step == p.first // 4 for p in history_of(run).periods)


@pytest.mark.parametrize(
    ("spoil", "kind"), [(steep, "non-finite-backward"), (undefined, "non-finite-forward")]
)
def test_a_nan_in_a_taped_step_stops_the_run_at_its_line(spoil, kind):
    model = parts.mlp("cpu")
    with pytest.raises(FloatingPointError), gx.capture(every=100, stop_on_nan=True) as run:
        train(300, spoil=spoil, spoilt_at=257, model=model)
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert [(finding.kind, finding.step) for finding in run.findings] == [(kind, 257)]
    assert run.findings[0].location.lineno in marked_lines(spoil)
    assert [step for step, _ in kept(run)] == [0, 100, 200, 256, 257]


def test_two_optimizers_on_one_backward_call_are_both_watched():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1))
    optimizers = [torch.optim.SGD(model[index].parameters(), 0.01) for index in (0, 2)]
    with gx.capture(every=10) as run:
        for step in range(6):
            model.zero_grad()
            model(torch.randn(8, 4)).square().mean().backward()
            model[2].bias.grad[0] = torch.nan if step == 5 else 0
            for optimizer in optimizers:
                optimizer.step()
    assert [(finding.step, "`model.2.bias`" in finding.message) for finding in run.findings] == [
        (5, True)
    ]
    assert [period.first for period in history_of(run).periods] == list(range(6))


def test_a_scaler_that_skips_for_good_brings_recording_back():
    with gx.capture(every=100) as run:
        train(30, spoil=steep, spoilt_at=5, scaler=torch.amp.GradScaler("cpu"))
    assert run.findings[0].location.lineno in marked_lines(steep)


def test_a_start_that_is_never_reached_is_told():
    with gx.capture(start=50) as run:
        train(5)
    assert "before `start=50`" in " ".join(str(run).split())


def test_a_fault_of_the_first_steps_is_kept_although_they_were_not_wanted():
    model = parts.mlp("cpu")
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with gx.capture(every=5, start=3) as run:
        for _ in range(10):
            model(torch.randn(8, 4)).square().mean().backward()
            optimizer.step()
    assert [finding.kind for finding in run.findings] == ["call-order"]


def test_updates_by_hand_are_counted_as_steps():
    weight = torch.ones(2, requires_grad=True)
    with gx.capture(every=5) as run:
        for _ in range(13):
            weight.square().sum().backward()
            with torch.no_grad():
                weight -= 0.1 * weight.grad
            weight.grad = None
    assert set(run.parameters.step) >= {0, 5, 10, 12} and 8 not in set(run.parameters.step)
    run.assert_healthy()


@pytest.mark.parametrize("count", [12, 80])
def test_any_number_of_optimizers_make_one_step(count):
    weights = [torch.ones(2, requires_grad=True) for _ in range(count)]
    optimizers = [torch.optim.SGD([weight], 0.01) for weight in weights]
    with gx.capture(every=10) as run:
        for _ in range(24):
            for optimizer in optimizers:
                optimizer.zero_grad()
            torch.stack(weights).square().sum().backward()
            for optimizer in optimizers:
                optimizer.step()
    assert kept(run) == [(step, step) for step in (0, 10, 20, 23)]
    run.assert_healthy()


def test_optimizers_that_take_turns_make_one_step():
    maker, judge = nn.Linear(2, 2), nn.Linear(2, 1)
    making, judging = (torch.optim.SGD(net.parameters(), 0.01) for net in (maker, judge))
    with gx.capture(every=4) as run:
        for _ in range(10):
            fake = maker(torch.randn(8, 2))
            judging.zero_grad()
            judge(fake.detach()).square().mean().backward()
            judging.step()
            making.zero_grad()
            (judge(fake) - 1).square().mean().backward()
            making.step()
    assert kept(run) == [(2 * own + turn, own) for own in (0, 4, 8) for turn in (0, 1)] + [(19, 9)]
    assert [period.series for period in history_of(run).periods] == [0, 1] * 10
    assert not run.findings and "not observed" not in str(run)


@pytest.mark.parametrize(
    "mode",
    [contextlib.nullcontext, lambda: torch.device("cpu"), torch.overrides.BaseTorchFunctionMode],
)
def test_the_programs_own_modes_survive_each_pause(mode):
    before = installed()
    with gx.capture(every=3) as run:
        with mode():
            train(6)
        torch.zeros(2, requires_grad=True).sqrt().sum().backward()
    assert installed() == before
    assert [finding.kind for finding in run.findings] == ["non-finite-backward"]


@pytest.mark.parametrize(
    ("options", "error"),
    [({"every": 0}, ValueError), ({"start": -1}, ValueError), ({"every": 2.5}, TypeError)],
)
def test_bad_numbers_are_refused_at_once(options, error):
    with pytest.raises(error, match=next(iter(options))):
        gx.capture(**options)


def test_the_default_analyses_a_short_run_whole_and_little_of_a_long_one():
    counts = []
    for steps in (20, 600):
        with gx.capture() as run:
            train(steps)
        counts.append(steps - run._report.traces[0].taped)
    assert counts[0] == 20 and counts[1] < 40


def test_steps_are_taped_though_each_begins_straight_after_a_loaders_work():
    model = parts.mlp("cpu")
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    data = torch.utils.data.TensorDataset(torch.randn(480, 4))
    with gx.capture() as run:
        for (batch,) in torch.utils.data.DataLoader(data, 8):
            model(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
    assert run._report.traces[0].taped >= 30
