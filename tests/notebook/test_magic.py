"""`%%gradexplorer` in real kernels."""

import re

import pytest

from tests.commands.running import HEALTHY, RAISES, SILENT


def test_the_explorer_shows_once_and_variables_stay_defined(cell):
    ran = cell(f"%%gradexplorer\n{HEALTHY}")
    assert (ran.status, ran.explorers, ran.results) == ("ok", 1, [])
    assert cell("weight.grad.tolist()").results == ["[2.0, 2.0, 2.0]"]


@pytest.mark.parametrize("padding", ["", "\n\n", "%cd -q .\n"])
def test_line_numbers_are_those_of_the_cell(cell, padding):
    source = f"%%gradexplorer run\n{padding}{SILENT}"
    ran = cell(source)
    line = source.splitlines().index("root = weight.sqrt()") + 1
    assert cell("[f.location.lineno for f in run.findings]").results == [f"[{line}]"]
    printed = cell("print(run)").text
    assert f"Cell {ran.number}" in printed and "root = weight.sqrt()" in printed


def test_an_exception_shows_once_with_only_the_cells_frames(cell):
    ran = cell(f"%%gradexplorer failed\n{RAISES}")
    assert (ran.status, ran.explorers) == ("error", 1)
    (traceback,) = ran.tracebacks
    assert re.findall(r"(?m)^-+> (.*)", traceback)[0] == "5 scaled.sum().backward()"
    assert re.findall(r"Cell In\[(\d+)\]", traceback) in (
        [str(ran.number)],
        [],
    )  # IPython 7 has none
    assert "run_cell_magic" not in traceback and "magic.py" not in traceback
    assert cell("failed.findings[0].location.lineno, len(scaled)").results == ["(4, 3)"]
    assert cell("import pickle, sys; pickle.dumps(sys.last_value)").status == "ok"


@pytest.mark.parametrize(
    ("last", "results"),
    [("1 + 1", ["2"]), ("1 + 1;", []), ("(2) ; # é", []), ("';'", ["';'"]), ("run", [])],
)
def test_the_closing_expression_is_the_cells_result(cell, last, results):
    ran = cell(f"%%gradexplorer run\n{HEALTHY}{last}")
    assert (ran.results, ran.explorers) == (results, 1)


def test_options(cell):
    cell(f"%%gradexplorer run --no-stats --ignore non-finite-backward  # it is meant\n{SILENT}")
    check = "len(run.findings), int(run.nodes.value_std.count()), 'root' in set(run.nodes.name)"
    assert cell(check).results == ["(0, 0, True)"]

    stopped = cell(f"%%gradexplorer --stop-on-nan\n{SILENT}torch.optim.SGD([weight]).step()")
    assert stopped.status == "error"
    assert cell("weight.tolist()").results == ["[0.0, 0.0, 0.0]"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("%%gradexplorer --fast\nran = True", "unrecognized arguments: --fast"),
        ("%%gradexplorer my-run\nran = True", "'my-run' cannot be a variable name"),
        ("%%gradexplorer --ignore nans\nran = True", "invalid choice: 'nans'"),
        ("%%gradexplorer\nran = True\nx = )", ", line 3"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(cell, source, cause):
    ran = cell(source)
    assert (ran.status, ran.explorers) == ("error", 0)
    assert cause in ran.text + "".join(ran.tracebacks)
    assert cell("'ran' in globals()").results == ["False"]


def test_its_help_lists_the_options(cell):
    doc = cell("print(get_ipython().find_cell_magic('gradexplorer').__doc__)").text
    assert "%%gradexplorer" in doc and "--stop-on-nan" in doc


def test_a_cell_of_vs_codes_interactive_window_keeps_its_number(cell):
    """It names each cell through the environment, so the magic's text gets the same name."""
    cell("import os; os.environ['IPYKERNEL_CELL_NAME'] = '<ipython-input-70-0123456789ab>'")
    ran = cell(f"%%gradexplorer failed\n{RAISES}")
    cell("del os.environ['IPYKERNEL_CELL_NAME']")
    assert "run_cell_magic" not in ran.tracebacks[0]
    assert re.search(r"Cell 70, line 4\n.*weight.detach", cell("print(failed)").text)
