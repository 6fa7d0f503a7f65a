"""Two gloo ranks under torchrun, with DistributedDataParallel and with FSDP2."""

from pathlib import Path

import pytest
import torch

import gradexplorer as gx
from tests.commands.running import data_in_page, gradexplorer
from tests.distributed import ranks
from tests.distributed.torchrun import line_at, torchrun
from tests.invisible.harness import alarms, bits

FSDP = pytest.param(
    "fsdp",
    marks=pytest.mark.skipif("fsdp" not in ranks.WRAPPERS, reason="no FSDP2 on CPU in this torch"),
)
each_wrapper = pytest.mark.parametrize("wrapper", ["ddp", "ddp-bucket-views", FSDP])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    result = torchrun(folder, ranks.__file__)
    assert result.returncode == 0, result.stderr
    return folder


@each_wrapper
@pytest.mark.parametrize("scenario", [*ranks.SCENARIOS, "sampled"])
@pytest.mark.parametrize("rank", [0, 1])
def test_same_weights_and_no_added_collective(folder, wrapper, scenario, rank):
    plain, recorded = torch.load(folder / f"{wrapper}.{scenario}.{rank}.pt")
    assert recorded["collectives"] == plain["collectives"] > ranks.STEPS
    assert bits(recorded) == bits(plain)


@each_wrapper
@pytest.mark.parametrize("scenario", ["healthy", "accumulating"])
def test_a_healthy_run_is_quiet(folder, wrapper, scenario):
    run = gx.load(folder / f"{wrapper}.{scenario}.json")
    assert not alarms(run), run
    assert set(run.parameters["rank"]) == {0, 1}
    assert set(run.parameters["name"]) == {
        f"model.{name}" for name, _ in ranks.Net(scenario).named_parameters()
    }


@each_wrapper
@pytest.mark.parametrize(
    ("kind", "code"), [("non-finite-forward", ".log()"), ("non-finite-backward", ".sqrt()")]
)
def test_a_nan_is_traced_to_the_rank_and_line_where_it_was_born(folder, wrapper, kind, code):
    run = gx.load(*(folder / f"{wrapper}.{kind}.rank{rank}.json" for rank in (0, 1)))
    (finding,) = alarms(run)
    assert (finding.kind, finding.rank, finding.step) == (kind, 1, ranks.FAULTY_STEP)
    assert code in line_at(finding.location)
    assert "rank 1" in str(run)


@each_wrapper
def test_a_rank_that_only_received_the_nan_blames_no_line_of_the_model(folder, wrapper):
    run = gx.load(folder / f"{wrapper}.non-finite-forward.rank0.json")
    (finding,) = alarms(run)
    assert "rank" in finding.message
    assert "backward()" in line_at(finding.location)
    history = run.widget()._page["ranks"][0]["history"]
    assert "nan" in [row[finding.step] for row in history["norms"]]


@each_wrapper
def test_a_parameter_that_no_rank_uses_is_named_once(folder, wrapper):
    (finding,) = gx.load(folder / f"{wrapper}.unused.json").findings
    assert finding.kind == "unused-parameter" and "spare" in finding.message
    assert "self.spare = " in line_at(finding.location)


@each_wrapper
def test_weights_are_measured_afresh_in_each_step(folder, wrapper):
    nodes = gx.load(folder / f"{wrapper}.healthy.rank0.json").nodes
    assert nodes[nodes["name"] == "model.first.weight"]["value_mean"].nunique() >= ranks.STEPS


@pytest.mark.parametrize("wrapper", [FSDP])
def test_sharded_figures_are_labelled_as_local(folder, wrapper):
    run = gx.load(folder / f"{wrapper}.healthy.json")
    gradients = [
        state.grad
        for trace in run._report.traces
        for step in trace.steps
        for leaf, state in step.leaves.items()
        if leaf.name == "model.first.weight"
    ]
    assert {(grad.count, grad.note) for grad in gradients} == {(8 * 4 // 2, "local shard")}


def test_the_commands_explain_expected_to_have_finished_reduction(tmp_path, folder):
    script = Path(__file__).with_name("skips_a_layer.py")
    result = torchrun(tmp_path, "-m", "gradexplorer", script)
    assert result.returncode != 0 and "Expected to have finished reduction" in result.stderr
    records = ["gradexplorer-report.rank0.json", "gradexplorer-report.rank1.json"]
    assert sorted(path.name for path in tmp_path.iterdir()) == records

    result = gradexplorer(tmp_path, *records, "-o", "both.html", "-o", "both.json")
    assert result.returncode == 0, result.stderr
    assert "rank 1" in result.stdout and "extra" in result.stdout
    assert "self.extra" in data_in_page(tmp_path / "both.html")
    (finding,) = alarms(gx.load(tmp_path / "both.json"))
    assert (finding.kind, finding.severity, finding.rank) == ("unused-parameter", "error", 1)
    assert "self.extra = " in line_at(finding.location)

    with pytest.raises(ValueError, match="ranks 0 and 1 were started by different launches"):
        gx.load(tmp_path / records[0], next(folder.glob("*.rank1.json")))


@each_wrapper
def test_every_rank_records_the_same_steps(folder, wrapper):
    run = gx.load(folder / f"{wrapper}.sampled.json")
    assert not alarms(run), run
    for rank, trace in enumerate(run._report.traces):
        assert set(run.parameters.step[run.parameters["rank"] == rank]) >= {0, 6, 7, 12, 13}
        assert trace.taped
        assert [period.first for period in trace.history.periods] == list(range(16))


@pytest.mark.parametrize("wrapper", ["ddp", "ddp-bucket-views"])
@pytest.mark.parametrize("scenario", ranks.LATE)
def test_a_nan_in_a_taped_step_is_traced_to_its_rank_and_line(folder, wrapper, scenario):
    run = gx.load(folder / f"{wrapper}.{scenario}.json")
    (finding,) = alarms(run)
    assert (finding.rank, finding.step) == (1, ranks.LATE_STEP) and run._report.traces[1].taped
    assert finding.kind.endswith(scenario.removeprefix("late"))
    assert ".sqrt()" in line_at(finding.location)
    for rank in (0, 1):
        plain, recorded = torch.load(folder / f"{wrapper}.{scenario}.{rank}.pt")
        assert bits(recorded) == bits(plain)
