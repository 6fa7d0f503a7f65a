"""Equivalent programs get the same alarms.

The test takes a sample. For every case: `python -m tests.diagnosis.test_metamorphic [SEED]`.
"""

import random
import re
import sys
import tempfile
from pathlib import Path

import pytest

from tests.diagnosis.harness import alarms, outcome, record
from tests.diagnosis.rewrites import REWRITES, Program
from tests.diagnosis.scoring import CASES, LEARNING, goal, load

pytestmark = pytest.mark.slow

SAMPLE = 40
# Those that import a large library are slow, and leave little to rewrite.
PROGRAMS = [
    (path, fixed)
    for path in sorted({*CASES.rglob("*.py")} - {*LEARNING.iterdir()})
    if not re.search("transformers|gpytorch|lightning", path.read_text())
    for fixed in ((True,) if path.parent.name == "healthy" else (False, True))
]


def behaviour(case, fixed):
    """What plain PyTorch makes of it. An error's numbers vary with the sizes."""
    result = outcome(case.main, fixed)
    words = re.sub(r"[\d.]+", "", str(result))[:40] if isinstance(result, Exception) else ""
    return outcome(goal, case, result), words


def alarms_by_line(case, fixed):
    lines = Path(case.__file__).read_text().splitlines()
    found = set()
    for finding in alarms(record(case.main, fixed)[0]):
        number = finding.location.lineno
        moved = re.search(r"# line (\d+)$", lines[number - 1])
        found.add((finding.kind, int(moved[1]) if moved else number))
    return found


def compare(rewrite, path, fixed, seed, folder):
    """The alarms of both forms, or None if there is no rewrite that behaves the same."""
    sources = rewrite(Program(path.read_text(), fixed), random.Random(f"{seed} {path.name}"))
    if sources[0] == sources[1]:
        return None
    cases = []
    for index, source in enumerate(sources):
        written = Path(folder, f"{path.stem}_{rewrite.__name__}_{fixed}_{index}.py")
        written.write_text(source)
        cases.append(outcome(load, written))
    if any(isinstance(case, Exception) for case in cases):
        return None
    if behaviour(cases[0], fixed) != behaviour(cases[1], fixed):
        return None
    return [alarms_by_line(case, fixed) for case in cases]


@pytest.mark.parametrize("rewrite", REWRITES, ids=lambda rewrite: rewrite.__name__)
def test_rewritten_case_gets_the_same_alarms(rewrite, tmp_path):
    # Each case draws its own lot, so that adding one does not change the others in the sample.
    lots = sorted(
        PROGRAMS, key=lambda p: random.Random(f"{rewrite.__name__} {p[0].name} {p[1]}").random()
    )
    compared = {
        (p.name, fixed): compare(rewrite, p, fixed, 0, tmp_path) for p, fixed in lots[:SAMPLE]
    }
    compared = {name: both for name, both in compared.items() if both is not None}
    assert len(compared) >= SAMPLE // 5
    assert any(before for before, _ in compared.values())
    assert {name: both for name, both in compared.items() if both[0] != both[1]} == {}


def main(seed=0):
    folder = tempfile.mkdtemp()
    for rewrite in REWRITES:
        compared = differing = 0
        for path, fixed in PROGRAMS:
            if (both := compare(rewrite, path, fixed, seed, folder)) is not None:
                compared += 1
                if both[0] != both[1]:
                    differing += 1
                    print(f"  {path.stem} {fixed=}: {both[0]} != {both[1]}", flush=True)
        print(f"{rewrite.__name__}: {differing} of {compared} differ", flush=True)
    print(f"The rewritten programs are in {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
