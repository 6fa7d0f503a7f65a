"""Whole programs that run and do not learn, and their cured twins, under `probe=True`."""

import pytest

from tests.diagnosis.doubted import assert_accepted
from tests.diagnosis.harness import record
from tests.diagnosis.rings import assert_rings_what_it_names
from tests.diagnosis.scoring import LEARNING, goal, is_located, load, stray_alarms

pytestmark = pytest.mark.slow

every_case = pytest.mark.parametrize("path", sorted(LEARNING.glob("*.py")), ids=lambda p: p.stem)


@every_case
def test_fault_is_located(path):
    case = load(path)
    run, result = record(case.main, False, probe=True)
    assert goal(case, result) is False
    assert is_located(run, case, path), str(run)
    assert not stray_alarms(run, case, path), str(run)
    assert_rings_what_it_names(run)


@every_case
def test_cured_program_is_quiet(path):
    case = load(path)
    run, result = record(case.main, True, probe=True)
    assert goal(case, result) is True
    assert_accepted(run, path.stem)
