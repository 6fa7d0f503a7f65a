"""A fault in a step that was only taped is put at its line, in the same run."""

import os
import random

import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.capture.pacing import pacer
from tests.diagnosis.harness import alarms, marked_lines, outcome, record
from tests.diagnosis.parts import batch, mlp, sgd, update
from tests.diagnosis.scoring import load
from tests.diagnosis.test_cases import PROGRAMS, lost_premise
from tests.invisible.harness import bits
from tests.tape.restless import make_restless
from tests.tape.training import FAULTS, WAYS, Net, kept, taped, told, train

pytestmark = pytest.mark.slow

SAMPLE = [
    pytest.param(path, id=path.stem, marks=pytest.mark.skipif(bool(reason), reason=reason))
    for path in PROGRAMS[:: 1 if os.environ.get("GRADEXPLORER_ALL_CASES") else 9]
    for reason in [lost_premise(path, fixed=True)]
]


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """The weights of a large model are not copied."""
    if request.param == "large":
        monkeypatch.setattr(pacer, "MOST_COPIED", 0)
    return request.param


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("way", WAYS)
def test_the_default_tells_what_every_step_in_full_does(way, fault):
    since = random.Random(f"{way} {fault}").randrange(28, 40)
    program = way, since + 14, fault, since
    (run, result), (whole, _) = record(train, *program), record(train, *program, every=1)
    assert told(run) == told(whole), f"{run}\n\n{whole}"
    assert run.verdict != "healthy" or (way, fault) == ("by data", "frozen")  # nothing holds it
    assert bits(result) == bits(outcome(train, *program))
    assert taped(run) or way == "reentrant"  # which is a custom Function


@pytest.mark.parametrize("fault", ["nan", "steep"])
@pytest.mark.parametrize("way", WAYS)
def test_a_nan_keeps_its_line_however_few_steps_are_analysed(way, fault, size):
    run, _ = record(train, way, 45, fault, 33, every=100)
    first = alarms(run)[0]
    assert (first.step, first.location.lineno) == (33, *marked_lines(Net, "# nan")), run
    assert taped(run) > 25
    assert 32 in kept(run) or size == "large" or way == "reentrant"


@pytest.mark.parametrize("way", WAYS)
def test_a_healthy_run_is_unchanged_and_healthy(way, size):
    run, net = record(train, way, 70)
    assert bits(net) == bits(outcome(train, way, 70))
    assert told(run) == told(record(train, way, 70, every=1)[0]) == ("healthy", [])
    weights = run.parameters[run.parameters.name.str.startswith("net.")]
    assert len(weights) and weights.why_none.isna().all()


def test_an_error_keeps_its_operation(size):
    run, error = record(train, "dropout", 45, "error", 33)
    failure = run._report.traces[0].failure
    assert isinstance(error, IndexError | RuntimeError) and failure.call.op == "index_select"
    assert {failure.site.lineno} == marked_lines(Net, "# error") and kept(run)[-1] == 33


@pytest.mark.parametrize("every", [None, 100])
def test_a_generator_is_followed_through_its_critics_steps(every):
    def play():
        maker, judge = mlp(), nn.Linear(2, 1)
        making, judging = sgd(maker), sgd(judge)
        for step in range(30):
            fake = maker(batch())
            update(judging, judge(fake.detach()).square().mean())
            size = torch.tensor(float(step != 25))
            update(making, (judge(fake).abs() * size).sqrt().mean())  # at fault

    run, _ = record(play, every=every)
    assert (run.findings[0].step, run.findings[0].location.lineno) == (51, *marked_lines(play))
    assert taped(run)


def spoil_the_update(how, steps):
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    decay = lambda step: torch.nan if how == "schedule" and step >= 33 else 1.0  # noqa: E731
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, decay)  # schedule
    for step in range(steps):
        optimizer.zero_grad()
        model(batch()).square().mean().backward()
        count = torch.tensor(float(step != 33))
        for weight in model.parameters():
            if how == "data":
                weight.data.sub_(0.01 * weight.grad / count)  # data
            elif how == "grad":
                weight.grad /= count  # grad
        if how != "data":
            optimizer.step()  # optimizer
            scheduler.step()
        if how == "optimizer" and step == 32:
            optimizer.param_groups[0]["weight_decay"] = torch.inf
    return model


@pytest.mark.parametrize("how", ["schedule", "data", "grad", "optimizer"])
@pytest.mark.parametrize("every", [None, 1, 100])
def test_a_nan_that_an_update_writes_is_put_down_to_it(how, every):
    run, _ = record(spoil_the_update, how, 45, every=every)
    first = alarms(run)[0]
    assert {first.location.lineno} == marked_lines(spoil_the_update, f"# {how}"), run
    assert "Initialise" not in first.help


@pytest.mark.parametrize("steps", [34, 45])
@pytest.mark.parametrize("how", ["schedule", "optimizer"])
def test_so_is_one_in_the_last_update_or_in_weights_that_are_not_copied(how, steps, size):
    run, _ = record(spoil_the_update, how, steps)
    assert {alarms(run)[0].location.lineno} == marked_lines(spoil_the_update, f"# {how}"), run


@pytest.mark.parametrize("every", [None, 10, 100])
@pytest.mark.parametrize(
    ("change", "kind"),
    [("no zero_grad", "call-order"), ("new head", "not-optimized"), ("hoard", "graph-retained")],
)
def test_a_fault_of_a_later_loop_is_found(change, kind, every):
    model, losses = mlp(), []
    optimizer = sgd(model)
    with gx.capture(every=every) as run:
        for step in range(90):
            if change == "new head" and step == 35:
                model[-1] = nn.Linear(model[-1].in_features, 2)
            if change != "no zero_grad" or step < 35:
                model.zero_grad()
            loss = model(batch()).square().mean()
            loss.backward()
            optimizer.step()
            if change == "hoard" and step >= 35:
                losses.append(loss)
    assert kind in [finding.kind for finding in run.findings], run


@pytest.mark.parametrize("path", SAMPLE)
def test_a_case_is_told_alike_when_it_comes_late(path):
    case, steps = load(path), random.Random(path.stem).randrange(22, 40)

    def late():
        with torch.random.fork_rng():
            model = mlp()
            optimizer = sgd(model)
            for _ in range(steps):
                update(optimizer, model(batch()).square().mean())
        case.main(not case.KINDS)

    run, whole = record(late)[0], record(late, every=1)[0]
    assert told(run) == told(whole) and taped(run), f"{run}\n\n{whole}"


@pytest.mark.parametrize("path", SAMPLE)
def test_a_case_is_told_alike_from_replays(path, monkeypatch):
    case = load(path)
    whole = record(case.main, not case.KINDS, every=1)[0]
    make_restless(monkeypatch)
    run = record(case.main, not case.KINDS)[0]
    assert told(run) == told(whole), f"{run}\n\n{whole}"
