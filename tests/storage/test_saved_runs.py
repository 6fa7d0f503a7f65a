"""Records of real runs, through the public API."""

import contextlib
from functools import partial
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import gradexplorer as gx
from gradexplorer import storage
from gradexplorer.storage.migrations import VERSION
from tests.commands.running import data_in_page
from tests.invisible.test_exceptions import FAILURES
from tests.invisible.test_programs import PROGRAMS
from tests.invisible.test_random_programs import random_program
from tests.storage.graphs import assert_same_graph

pytestmark = pytest.mark.slow


def assert_round_trips(program, folder, stats=True):
    with contextlib.suppress(Exception, KeyboardInterrupt), gx.capture(stats=stats) as run:
        program("cpu")
    (folder / "whole.json").write_bytes(storage.encode(run._report))
    loaded = gx.load(folder / "whole.json")
    assert_same_graph(run._report, loaded._report)
    assert loaded.findings == run.findings
    assert str(loaded) == str(run)
    assert_frame_equal(loaded.nodes, run.nodes, check_exact=True)
    assert_frame_equal(loaded.parameters, run.parameters, check_exact=True)

    sent = gx.load(run.save(folder / "run.json"))
    assert [(f.kind, f.step) for f in sent.findings] == [(f.kind, f.step) for f in run.findings]
    kept = ["step", "id", "op", "line", "health", "grad_norm"]
    assert_frame_equal(sent.nodes[kept], run.nodes[kept], check_exact=True)
    assert sent.verdict == run.verdict and sent.widget().get_state()


@pytest.mark.parametrize("seed", range(30))
def test_a_random_program_has_equal_findings_and_tables_after_loading(seed, tmp_path):
    assert_round_trips(partial(random_program, seed), tmp_path, stats=seed % 3 > 0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("program", [*PROGRAMS, *FAILURES])
def test_unusual_and_failing_programs_round_trip(program, tmp_path):
    assert_round_trips(program, tmp_path)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_record_of_every_version_still_opens(version, tmp_path):
    run = gx.load(Path(__file__).with_name(f"version{version}.json"))

    places = {(finding.kind, str(finding.location)) for finding in run.findings}
    assert ("non-finite-backward", "train.py:10") in places
    assert "distance = gap.sqrt()" in str(run)
    gaps = run.nodes[run.nodes["name"] == "gap"].set_index("step")
    assert (gaps.loc[0, "health"], gaps.loc[0, "value_min"]) == ("ok", 1.0)
    assert (gaps.loc[1, "health"], gaps.loc[1, "value_min"]) == ("inf", 0.0)
    assert "SqrtBackward0" in run.save(tmp_path / "picture.svg").read_text()
    assert "gap.sqrt()" in data_in_page(run.save(tmp_path / "report.html"))


def test_a_watched_step_of_version_2_keeps_its_finding_and_its_figures(tmp_path):
    old = gx.load(Path(__file__).with_name("version2_watched.json"))
    for run in (old, gx.load(old.save(tmp_path / "run.json"))):
        (finding,) = run.findings
        assert (finding.step, str(finding.location)) == (5, "watched.py:11")
        assert "`start=5`" in finding.help and "(step 5)" in str(run)
        assert list(run.history.loss.isna()) == [False] * 5 + [True] * 3
        assert set(run.nodes.step) == {0, 6}  # it had no graph to draw
        assert "turns NaN" in data_in_page(run.save(tmp_path / "report.html"))
