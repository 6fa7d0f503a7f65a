import sys
import threading
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.model.finding import KINDS
from tests.diagnosis.parts import batch, mlp, sgd, update

pytestmark = pytest.mark.slow


def train(model, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs, losses = batch(), []
    for _ in range(steps):
        loss = model(inputs).square().mean()
        update(optimizer, loss)
        losses.append(loss.item())
    return losses


def words(run):
    return " ".join(str(run).split())


def test_a_healthy_run_gives_its_figures_alike_in_every_view(tmp_path):
    model = mlp()
    model[0].requires_grad_(False)
    with gx.capture() as run:
        losses = train(model, steps=40)
    lines = [
        "Healthy: Gradients reach both weights, "
        f"and the loss fell from {losses[0]:.3g} to {losses[-1]:.3g}.",
        "SGD trains `model.2` at a rate of 0.1.",
    ]
    for each in (run, gx.load(run.save(tmp_path / "run.json"))):
        assert (each.verdict, str(each).splitlines()[:-1]) == ("healthy", lines)
        page = each.widget()._page
        assert (page["healthy"], page["verdict"]) == (True, lines[0])
        assert list(each.checks.columns) == ["check", "result", "detail"]
        assert page["checks"] == list(each.checks.itertuples(index=False, name=None))
        assert set(each.checks.result) == {"passed", "not checked"}


def test_one_step_claims_only_that_gradients_arrive():
    model = mlp()
    with gx.capture(model) as run:
        model(batch()).sum().backward()
    assert str(run).startswith("Healthy: Gradients reach all 4 weights.\n")
    results = run.checks.set_index("check").result
    assert set(results[["held", "moved", "learning"]]) == {"not checked"}


def spoilt_statistics(model):
    model(batch()).sum().backward()
    with torch.no_grad():
        model(batch() * torch.nan)


def spoilt_by_another_thread(model):
    model(batch()).sum().backward()
    (thread := threading.Thread(target=lambda: model[1][0].weight.data.fill_(torch.nan))).start()
    thread.join(180)


def trained_by_another_thread(model):
    model(batch()).sum().backward()
    (thread := threading.Thread(target=train, args=(model,))).start()
    thread.join(180)


def no_backward(model):
    model(batch()).sum()


def sliced_backbone(model):
    with torch.no_grad():
        hidden = model[:1](batch())
    model[1](hidden).sum().backward()


@pytest.mark.parametrize(
    "program",
    [
        spoilt_statistics,
        spoilt_by_another_thread,
        trained_by_another_thread,
        no_backward,
        sliced_backbone,
    ],
)
def test_the_guard_passes_only_a_healthy_run(program):
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(4), mlp())
    with gx.capture(model) as run:
        program(model)
    with pytest.raises(AssertionError, match=r"^Check this"):
        run.assert_healthy()
    assert "unsure" in set(run.checks.result)


@pytest.mark.parametrize("every", [1, 10])
def test_steps_that_stop_early_are_told_with_their_step(every):
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with gx.capture(every=every) as run:
        for step in range(40):
            optimizer.zero_grad()
            model(batch()).square().mean().backward()
            if step < 5:
                optimizer.step()
    assert run.verdict == "check" and "From step 5 on" in words(run)
    assert run.findings[0].kind == "call-order"


def test_a_frozen_layer_on_top_of_trained_ones_is_a_doubt_that_can_be_silenced():
    for ignore, verdict in (((), "check"), ("nothing-trainable", "healthy")):
        with gx.capture(ignore=ignore) as run:
            model = mlp()
            model[2].requires_grad_(False)
            train(model)
        assert run.verdict == verdict, run


def test_an_interrupted_run_is_judged_on_what_ran():
    with pytest.raises(KeyboardInterrupt), gx.capture() as run:
        model = mlp()
        train(model, steps=20)
        model(batch()).square().mean()
        raise KeyboardInterrupt
    run.assert_healthy()
    assert "interrupted at test_verdict.py" in str(run)


def test_a_model_is_named_as_its_owner_names_it():
    def loss_of(network):
        return network(batch()).square().mean()

    with gx.capture() as run:
        actor, critic = mlp(), mlp()
        (loss_of(actor) + loss_of(network=critic)).backward()
    assert {name.partition(".")[0] for name in run.parameters.name} == {"actor", "critic"}


def test_a_record_of_version_1_gets_its_verdict():
    run = gx.load(Path(__file__).parents[1] / "storage" / "version1.json")
    assert run.widget()._page["verdict"] == "Fault: " + run.findings[0].message.splitlines()[0]


def test_a_silenced_fault_is_meant_and_the_headline_leaves_its_weights_out():
    with gx.capture(ignore="graph-cut") as run:
        body, head = mlp(4, 4), mlp()
        head(body(batch()).detach()).sum().backward()
    run.assert_healthy()
    assert words(run).startswith("Healthy: Gradients reach 4 of 8 weights.")
    assert run.checks.set_index("check").result["reached"] == "not checked"


def test_a_weight_spoilt_by_the_last_update_is_seen():
    with gx.capture(ignore=KINDS) as run:
        weight = torch.nn.Parameter(torch.ones(2))
        update(torch.optim.SGD([weight], lr=1e38), 100 * weight.sum())
    assert words(run).startswith("Check this: There is NaN or Inf in `weight`.")


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (SystemExit(3), "The program raised SystemExit at test_verdict.py"),
        (KeyError("batch"), "The program raised KeyError at test_verdict.py"),
    ],
)
@pytest.mark.parametrize("faulty", [False, True])
def test_an_early_end_is_told_with_or_without_a_finding(error, told, faulty):
    with pytest.raises(type(error)), gx.capture() as run:
        model = mlp()
        if faulty:
            model[0].register_forward_hook(lambda module, inputs, output: output.detach())
        train(model)
        raise error
    page = run.widget()._page
    assert told in words(run)
    assert told in page["remarks" if faulty else "verdict"]
    assert page["verdict"].startswith("Fault" if faulty else "Check this")


def test_an_exception_that_a_finding_explains_is_not_told_again():
    with pytest.raises(RuntimeError), gx.capture() as run:
        mlp()(batch()).detach().sum().backward()
    assert "The program raised" not in words(run)


def test_a_group_at_a_rate_of_zero_is_not_counted_as_updated():
    with gx.capture() as run:
        model = mlp()
        groups = [{"params": model[0].parameters(), "lr": 0}, {"params": model[2].parameters()}]
        optimizer = torch.optim.SGD(groups, lr=0.1)
        for _ in range(4):
            update(optimizer, model(batch()).square().mean())
    assert words(run).startswith("Check this: The updates did not move `model.0.weight` and")


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("reloads", [False, True])
def test_updates_that_are_undone_are_not_healthy(reloads, every):
    with gx.capture(every=every) as run:
        model = mlp()
        first, optimizer = deepcopy(model.state_dict()), torch.optim.Adam(model.parameters())
        for step in range(30):
            if reloads or not step:
                model.load_state_dict(first)
            update(optimizer, model(batch()).square().mean())
    assert words(run).startswith("Check this: Every update of" if reloads else "Healthy")


@pytest.mark.parametrize(("steps", "verdict"), [(1, "Check this: No update of"), (3, "Healthy")])
def test_a_model_that_lasts_one_step_is_not_healthy(steps, verdict):
    with gx.capture() as run:
        for _ in range(5):
            train(mlp(), steps)
    assert words(run).startswith(verdict)


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("pixel", [1.0, float("nan"), 1e30])
def test_spoilt_running_statistics_are_seen_after_their_model_is_gone(pixel, every, tmp_path):
    def main():
        model = torch.nn.Sequential(torch.nn.BatchNorm1d(4), mlp())
        train(model, steps=5)
        with torch.no_grad():
            model(batch() * pixel)
        train(model, steps=20)
        return bool(model[0].running_var.isfinite().all())

    with gx.capture(every=every) as run:
        is_sound = main()
    assert is_sound == (pixel == 1)
    verdict = "Healthy" if is_sound else "Check this: The running statistics of `model.0` hold"
    assert words(gx.load(run.save(tmp_path / "run.json"))).startswith(verdict)


def test_a_normal_exit_is_no_doubt():
    with pytest.raises(SystemExit), gx.capture() as run:
        train(mlp())
        sys.exit(0)
    assert words(run).startswith("Healthy")


def test_a_sampled_run_says_how_much_was_recorded():
    with gx.capture(every=5) as run:
        train(mlp(), steps=20)
    run.assert_healthy()
    recorded = f"Recorded in full: {20 - run._report.traces[0].taped} of 20 steps."
    assert recorded in run.checks.set_index("check").detail["recording"]
    with gx.capture(start=50) as run:
        train(mlp(), steps=20)
    assert words(run).startswith("Check this")


def test_gradients_that_cannot_be_measured_are_not_vouched_for():
    with gx.capture() as run, torch.device("meta"):
        mlp()(batch()).sum().backward()
    assert words(run).startswith("Check this: The gradients of")


@pytest.mark.parametrize("fused", [False, True])
def test_a_short_run_whose_steps_were_all_skipped_is_no_fault_but_not_healthy(fused):
    with gx.capture() as run:
        model, scaler = mlp(), torch.amp.GradScaler("cpu")
        optimizer = torch.optim.Adam(model.parameters(), fused=fused)
        with torch.autocast("cpu", torch.float16):
            loss = model(batch()).float().sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
    assert words(run).startswith("Check this: The GradScaler skipped every step")


def hamiltonian_chain(proposals, leaps, by_item):
    """Samples a positive scale. A leap below 0 has no density, and its proposal is rejected."""

    def energy_and_slope(point):
        point = point.detach().requires_grad_()
        energy = (point - point.log() + point.sqrt()).sum()
        return energy.detach(), torch.autograd.grad(energy, point)[0]

    point, rejected = torch.ones(1), 0
    for _ in range(proposals):
        momentum = torch.randn(1)
        energy, slope = energy_and_slope(point)
        before, proposal = energy + momentum.square().sum() / 2, point
        for _ in range(leaps):
            momentum = momentum - 0.25 * slope
            proposal = proposal + 0.5 * momentum
            energy, slope = energy_and_slope(proposal)
            momentum = momentum - 0.25 * slope
        gain = before - energy - momentum.square().sum() / 2
        if torch.rand(()).log() < (gain.item() if by_item else gain):
            point = proposal
        rejected += bool(gain.isnan())
    return rejected


@pytest.mark.parametrize(("proposals", "leaps"), [(6, 4), (30, 3), (8, 25)])
@pytest.mark.parametrize("by_item", [False, True])
def test_a_samplers_rejected_proposals_raise_no_alarm(proposals, leaps, by_item):
    with gx.capture() as run:
        rejected = hamiltonian_chain(proposals, leaps, by_item)
    assert rejected
    run.assert_healthy()


def test_a_descent_by_hand_that_ends_in_nan_is_no_rejected_proposal():
    with gx.capture() as run:
        point = torch.ones(1, requires_grad=True)
        for _ in range(5):
            point = (point - 3 * torch.autograd.grad(point.sqrt().sum(), point)[0]).detach()
            point.requires_grad_()
    assert run.findings[0].kind == "non-finite-forward"


def test_steps_that_change_nothing_are_not_called_updates():
    class Idle(torch.optim.Optimizer):
        def step(self):
            pass

    with gx.capture() as run:
        model = torch.nn.Linear(4, 1)
        optimizer = Idle(model.parameters(), {"lr": 0.1})
        model(torch.randn(8, 4)).square().mean().backward()
        optimizer.step()
    assert str(run).startswith("Check this: The updates did not move `model.weight`")


def test_a_condition_that_is_only_slowly_won_back_is_a_doubt():
    net, inside = mlp(1), torch.linspace(0.5, 1, 16)[:, None]
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    with gx.capture() as run:
        for step in range(60):
            optimizer.zero_grad()
            error = (net(inside) - 10 * 0.99**step).square().mean()
            boundary = net(torch.zeros(1, 1)).square().mean()
            (error + 0.001 * boundary).backward()
            optimizer.step()
    assert (run.verdict, run.findings[0].kind) == ("check", "term-imbalance"), run


def test_one_easy_first_batch_is_no_low_start():
    model, x = torch.nn.Linear(1, 1), torch.randn(400, 1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.005)
    targets = 3 * x + 5 + torch.randn_like(x)
    targets[0] = model(x[0]).detach() + 0.01
    with gx.capture() as run:
        for sample, target in zip(x, targets, strict=True):
            optimizer.zero_grad()
            (model(sample) - target).square().mean().backward()
            optimizer.step()
    run.assert_healthy()


def test_a_flat_loss_is_not_forgotten_when_another_model_learns_after_it():
    x = batch()
    with gx.capture() as run:
        for rate, steps in ((1e-4, 20), (0.1, 60)):
            model = mlp()
            optimizer = torch.optim.SGD(model.parameters(), rate)
            for _ in range(steps):
                optimizer.zero_grad()
                (model(x) - x[:, :2]).square().mean().backward()
                optimizer.step()
    assert (run.verdict, run.findings[0].kind) == ("check", "not-learning"), run


def test_models_that_a_loop_pairs_with_their_optimizers_are_named_after_their_list():
    def train_all(nets):
        for _, (net, optimizer) in enumerate(zip(nets, map(sgd, nets), strict=True)):
            update(optimizer, net(batch()).square().mean())

    with gx.capture() as run:
        pair = [mlp(), mlp()]
        train_all(pair)
    assert {name.partition(".")[0] for name in run.parameters.name} == {"pair[0]", "pair[1]"}


@pytest.mark.parametrize("trains_in_eval", [False, True])
def test_only_the_mode_of_training_explains_an_unused_layer(trains_in_eval):
    with gx.capture() as run:
        model = nn.Linear(4, 2)
        model.spare = nn.Linear(4, 2)
        train(model.train(not trains_in_eval))
        model.train(trains_in_eval)(batch())
    (finding,) = run.findings
    assert finding.kind == "unused-parameter"
    assert ("eval mode" in finding.message) == trains_in_eval


def test_an_end_inside_a_generated_method_is_told_at_its_caller():
    @dataclass
    class Settings:
        rate: float = field(default_factory=partial(float, "fast"))

    with pytest.raises(ValueError, match="fast"), gx.capture() as run:
        train(mlp())
        Settings()
    assert "raised ValueError at test_verdict.py" in words(run)
