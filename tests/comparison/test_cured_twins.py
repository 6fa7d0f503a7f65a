"""A seeded sample of the faulty cases. `GRADEXPLORER_ALL_TWINS=1` runs every one."""

import os
import random

import pytest

import gradexplorer as gx
from tests.diagnosis.harness import alarms, record
from tests.diagnosis.scoring import load
from tests.diagnosis.test_cases import BLIND_SPOTS, DISPUTED, FAULTS, lost_premise

pytestmark = pytest.mark.slow

KNOWN = [
    path
    for path in FAULTS
    if path.stem not in {*BLIND_SPOTS, *DISPUTED} and not lost_premise(path, fixed=False)
]
CHOSEN = KNOWN if os.environ.get("GRADEXPLORER_ALL_TWINS") else random.Random(0).sample(KNOWN, 20)
(COMPUTES_NOTHING,) = (path for path in FAULTS if path.stem == "optimizee_weights_are_buffers")


@pytest.mark.parametrize("path", CHOSEN, ids=lambda path: path.stem)
def test_the_cure_fixes_the_fault_and_introduces_none(path):
    case = load(path)
    broken, cured = (record(case.main, fixed)[0] for fixed in (False, True))
    comparison = gx.compare(broken, cured)
    assert comparison.fixed == alarms(broken) != [], str(comparison)
    assert comparison.introduced == []
    assert " gone" in str(comparison).splitlines()[0]

    undone = gx.compare(cured, broken)
    assert (undone.fixed, undone.introduced) == ([], alarms(broken))
    if path != COMPUTES_NOTHING:
        gx.compare(broken, record(case.main, False)[0]).assert_same()


def test_runs_that_fail_before_they_compute_are_not_called_the_same():
    main = load(COMPUTES_NOTHING).main
    comparison = gx.compare(record(main, False)[0], record(main, False)[0])
    assert comparison.differences == comparison.fixed == comparison.introduced == []
    with pytest.raises(AssertionError, match="No tensor was measured in both runs"):
        comparison.assert_same()
