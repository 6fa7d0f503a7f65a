"""Whether two ranks stay in step. Their own weights are the oracle."""

import pytest
import torch

import gradexplorer as gx
from tests.diagnosis.harness import alarms
from tests.distributed import replicas
from tests.distributed.torchrun import line_at, torchrun


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    result = torchrun(folder, replicas.__file__)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.mark.parametrize("scenario", replicas.FAULTS)
def test_the_step_and_the_line_are_named(folder, scenario, tmp_path):
    one, two = (torch.load(folder / f"{scenario}.{rank}.pt") for rank in (0, 1))
    assert all(map(torch.equal, one.values(), two.values())) == (scenario == "same batches")
    run = gx.load(folder / f"{scenario}.json")
    for each in (run, gx.load(run.save(tmp_path / "both.json"))):
        (finding,) = alarms(each)
        assert (finding.kind, each.verdict) == ("rank-drift", "fault")
        assert scenario in line_at(finding.location).partition("#")[2], each
        step = replicas.LATE if scenario in ("clipping", "rate") else 0
        assert scenario == "same batches" or f"update of step {step}" in finding.message


@pytest.mark.parametrize("scenario", replicas.CORRECT)
def test_ranks_in_step_are_healthy(folder, scenario):
    run = gx.load(folder / f"{scenario}.json")
    run.assert_healthy()
    assert run.checks.set_index("check").result["ranks"] == "passed"


def test_one_rank_alone_proves_nothing_of_the_others(folder):
    assert str(gx.load(folder / "plain.rank0.json")).startswith("Check this: This run holds only 1")


def test_the_example_of_the_kind(folder):
    (finding,) = alarms(gx.load(folder / "example0.json"))
    assert finding.kind == "rank-drift" and "# at fault" in line_at(finding.location, folder)
    gx.load(folder / "example1.json").assert_healthy()
