"""The steps that a long run keeps, its curves, and its memory."""

import gc
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from gradexplorer.capture.pacing import pacer
from gradexplorer.views.page.archive import archive
from gradexplorer.views.page.report import ReportView
from tests.diagnosis.harness import record
from tests.diagnosis.parts import batch, mlp, sgd, update
from tests.tape.training import kept, taped, train

pytestmark = pytest.mark.slow


def regress(steps, wrong_targets=(), large_inputs=()):
    model, seen = nn.Linear(8, 1), []
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 50, 0.5)
    for step in range(steps):
        x = torch.randn(16, 8)
        y = x.sum(1, keepdim=True) + torch.tensor(999.0 * wrong_targets.count(step))
        x = x * torch.tensor(1e3 if step in large_inputs else 1.0)
        fit, size = F.l1_loss(model(x).clamp(-9, 9) + 1e-3 * model(x), y), model.weight.norm()
        loss = fit + 0.01 * size
        optimizer.zero_grad()
        loss.backward()
        norm = torch.cat([p.grad.flatten() for p in model.parameters()]).norm().item()
        seen.append((loss.item(), norm, optimizer.param_groups[0]["lr"], fit.item()))
        optimizer.step()
        scheduler.step()
    return seen


@pytest.mark.parametrize("every", [None, 1, 100])
def test_the_worst_spikes_are_kept_and_told(every):
    run, _ = record(regress, 120, [10, 30, 30, 50, 70, 70, 70], every=every)
    assert {30, 70} <= set(kept(run))
    assert (run.findings[0].kind, run.findings[0].step) == ("loss-spike", 70), run


def test_so_is_a_spike_of_the_gradient_alone():
    model = mlp()
    optimizer = torch.optim.Adam(model.parameters())
    with gx.capture() as run:
        for step in range(60):
            loss = model(batch()).square().mean()
            update(optimizer, loss + torch.tensor(100.0 * (step == 41)) * (loss - loss.detach()))
    assert 41 in kept(run)


@pytest.mark.parametrize("every", [None, 1])
def test_the_last_healthy_step_is_kept_in_place_of_those_that_are_all_nan(every):
    run, _ = record(train, "plain", 60, "nan", 33, every=every)
    assert [step for step in kept(run) if step >= 32] == [32, 33, 59]


@pytest.mark.parametrize("every", [None, 1, 7])
def test_the_step_that_start_names_is_kept(every):
    assert 37 in kept(record(train, "plain", 150, start=37, every=every)[0])


@pytest.mark.parametrize("is_small", [True, False])
def test_the_last_step_is_real_or_absent(is_small, monkeypatch):
    if not is_small:
        monkeypatch.setattr(pacer, "MOST_COPIED", 0)
    model = mlp()
    optimizer = sgd(model)
    with gx.capture() as run:
        for _ in range(40):
            loss = model(batch()).square().mean()
            update(optimizer, loss)
        print(loss.item())
    assert kept(run)[-1] == (39 if is_small else 19)
    assert "of 40 steps" in str(run) and run.parameters.grad_norm.notna().all()
    run.assert_healthy()


def test_a_saved_report_can_unfold_the_step_before_a_fault():
    blocks = (nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Tanh()) for _ in range(200))
    model = nn.Sequential(*(nn.Sequential(*(next(blocks) for _ in range(10))) for _ in range(20)))
    optimizer = sgd(model)
    with gx.capture() as run:
        for step in range(3):
            update(optimizer, model(batch()).mean() * torch.tensor(1.0 - step).sqrt())
    view = ReportView(run._report)
    faulty, before = view.around(view.first.graph.key)
    pictures = archive(view, 0)["pictures"]
    assert len(pictures[before]) >= len(pictures[faulty]) // 2 > 10


@pytest.mark.parametrize("every", [None, 1, 100])
def test_the_history_has_each_steps_own_figures(every, tmp_path):
    run, seen = record(regress, 120, every=every)
    for table in (run.history, gx.load(run.save(tmp_path / "run.json")).history):
        assert list(table.step) == list(table.optimizer_step) == list(range(120))
        columns = "loss", "grad_norm", "learning_rate", "term fit"
        for column, figures in zip(columns, zip(*seen, strict=True), strict=True):
            assert list(table[column]) == pytest.approx(figures, rel=1e-5), column


def test_a_long_history_has_periods_at_their_worst():
    run, seen = record(regress, 700, [345])
    table = run.history
    assert len(table) <= 256 and table.last_step.iloc[-1] == 699
    for row in table.itertuples():
        own = seen[row.step : row.last_step + 1]
        assert row.loss == pytest.approx(max(each[0] for each in own), rel=1e-5)
        assert row.grad_norm == pytest.approx(max(each[1] for each in own), rel=1e-5)


def test_a_run_with_no_backward_has_an_empty_history():
    with gx.capture() as run:
        torch.ones(2).sum()
    assert run.history.empty and "grad_norm" in run.history


def blocks_after(work):
    work()
    gc.collect()
    return sys.getallocatedblocks()


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize("is_training", [False, True])
def test_memory_levels_off(is_training, keeps):
    model, losses = nn.Linear(4, 1), []
    optimizer = sgd(model)

    def work():
        for _ in range(1500 if is_training else 9000):
            with torch.set_grad_enabled(is_training):
                loss = model(batch()).square().mean()
            if is_training:
                update(optimizer, loss)
            if keeps:
                losses.append(loss.detach())

    plain = -blocks_after(work) + blocks_after(work)
    with gx.capture():
        sizes = [blocks_after(work) for _ in range(5)]
    assert min(sizes[3:]) - max(sizes[:2]) < 3 * plain + 3000


@pytest.mark.parametrize("options", [{}, {"probe": True}, {"every": 100}])
@pytest.mark.parametrize("tracks", [False, True])
def test_an_evaluation_does_not_keep_its_batches(tracks, options):
    model, batches = nn.Linear(1024, 1), []
    optimizer = sgd(model)
    with gx.capture(**options):
        for _ in range(4):  # an evaluation that is seen, and then one that may be taped
            for _ in range(3):
                update(optimizer, model(torch.ones(1, 1024)).mean())
            with torch.set_grad_enabled(tracks):
                for _ in range(150):
                    x = torch.from_numpy(torch.ones(256, 1024).numpy())  # 1 MB
                    model(x).mean().item()
                    batches.append(weakref.ref(x))
            assert sum(each() is not None for each in batches) < 100


def test_a_taped_step_holds_no_activation():
    model, hidden = nn.Sequential(nn.Linear(4, 512), nn.Tanh()), []
    optimizer = sgd(model)
    with gx.capture() as run:
        for _ in range(40):
            output = model(torch.randn(64, 4))
            hidden.append(weakref.ref(output.untyped_storage()))
            update(optimizer, output.square().mean())
            assert sum(each() is not None for each in hidden) == 1
    assert taped(run)
