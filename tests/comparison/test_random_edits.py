import os

import pytest

import gradexplorer as gx
from tests.comparison.programs import EDITS, Program, line_of

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("GRADEXPLORER_SEEDS", "4")))


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_difference_is_at_the_edited_line(seed, edit, tmp_path):
    program = Program(seed * len(EDITS) + EDITS.index(edit), edit)
    before = program.record(tmp_path)
    # In every other program the edit is hidden among harmless changes.
    after = program.record(tmp_path, edited=True, respelled=seed % 2)
    comparison = gx.compare(before, after)
    told = f"{program.source(True, seed % 2)}\n{comparison}"
    assert len(comparison.differences) == 1, told
    assert "# edited" in line_of(comparison.differences[0].location), told
    with pytest.raises(AssertionError):
        comparison.assert_same()


@pytest.mark.parametrize("seed", range(3 * len(SEEDS)))
def test_other_names_lines_and_spellings_make_no_difference(seed, tmp_path):
    program = Program(seed)
    runs = program.record(tmp_path), program.record(tmp_path, respelled=True)
    for comparison in gx.compare(*runs), gx.compare(*runs[::-1]):
        assert not comparison.differences, f"{program.source(respelled=True)}\n{comparison}"
        comparison.assert_same()
