import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
LIMIT = 1800  # seconds, to compile the device and run a whole suite on it


@pytest.mark.timeout(LIMIT + 60)
def test_all_that_is_marked_stand_in():
    folders = TESTS / "device", TESTS / "capture", TESTS / "learning"
    command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--stand-in", *folders
    result = subprocess.run(
        command, cwd=TESTS.parent, capture_output=True, text=True, timeout=LIMIT
    )
    assert result.returncode == 0, result.stdout + result.stderr
