"""Each function in `mistakes/<kind>.py` makes that mistake, unless it is called with `fixed`."""

import importlib

import pytest

from gradexplorer.diagnosis import RULES
from gradexplorer.model.finding import KINDS
from tests.diagnosis import idioms
from tests.diagnosis.doubted import assert_accepted
from tests.diagnosis.harness import alarms, marked_lines, programs_in, record
from tests.diagnosis.rings import assert_rings_what_it_names

pytestmark = pytest.mark.slow

MISTAKES = [
    pytest.param(kind, program, options, id=f"{kind}:{program.__name__}-{name}")
    for kind in KINDS
    if not RULES[kind].needs_ranks  # those are in tests/distributed
    for program in programs_in(
        importlib.import_module(f"tests.diagnosis.mistakes.{kind.replace('-', '_')}")
    )
    for name, stats in (("stats", True), ("no-stats", False))
    if (options := {"stats": stats} | getattr(program, "needs", {}))["stats"] == stats
]
either_way = pytest.mark.parametrize("stats", [True, False], ids=["stats", "no-stats"])


@pytest.mark.parametrize(("kind", "program", "options"), MISTAKES)
def test_mistake_is_the_first_finding(kind, program, options):
    run, result = record(program, False, **options)
    assert alarms(run), f"{run}\n{result!r}"
    first = alarms(run)[0]
    assert first.kind == kind, str(run)
    assert first.location.filename == program.__code__.co_filename, str(run)
    assert first.location.lineno in marked_lines(program), str(run)
    assert_rings_what_it_names(run)


@pytest.mark.parametrize(("kind", "program", "options"), MISTAKES)
def test_correct_twin_is_quiet(kind, program, options):
    run, result = record(program, True, **options)
    assert result is None
    assert_accepted(run, program.__name__)


@either_way
@pytest.mark.parametrize("program", programs_in(idioms), ids=lambda program: program.__name__)
def test_idiom_is_quiet(program, stats):
    run, result = record(program, stats=stats)
    assert result is None
    assert_accepted(run, program.__name__)
