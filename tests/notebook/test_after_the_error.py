"""What is offered and shown when a cell has gone wrong, in real kernels."""

import pytest

from tests.api.test_explore import reads_saved
from tests.commands.running import RAISES
from tests.hosts.kernels import kernel
from tests.notebook.steps import STEEP

COUNTED = f"runs.append(1)\n{RAISES}"


def in_block(source):
    return "with gx.capture() as run:\n" + "".join(f"    {x}\n" for x in source.splitlines())


def test_an_autograd_error_gains_one_line_and_runs_again_only_when_asked(cell, value):
    cell("runs = []\n%reload_ext gradexplorer")
    failed = cell(COUNTED)
    assert len(failed.text.splitlines()) == 1 and "`%gradexplorer last`" in failed.text
    assert failed.explorers == 0
    for _ in range(2):
        again = cell("%gradexplorer last run")
        assert (again.status, again.explorers, again.text) == ("error", 1, "")
        assert f"Cell {failed.number}, line 4" in again.told
        assert "magic.py" not in again.tracebacks[0]
    assert value("len(runs), run.findings[0].kind") == (3, "graph-cut")


@pytest.mark.parametrize(
    "source", ["1 / 0", "torch.ones(2) @ torch.ones(3)", "1 +", in_block(RAISES)]
)
def test_other_errors_and_recorded_ones_gain_nothing(source, cell):
    ran = cell(source)
    assert (ran.status, ran.text) == ("error", "")


def test_last_after_a_cell_that_was_recorded_or_succeeded(cell):
    cell(f"%%gradexplorer\n{STEEP}")
    assert ", line 3" in cell("%gradexplorer last").told
    cell(f"{STEEP}6 * 7")
    again = cell("%gradexplorer last")
    assert (again.explorers, again.results) == (1, ["42"])


def test_last_needs_an_earlier_cell_which_may_come_before_the_extension(packages):
    with kernel(*packages) as cell:
        cell("%load_ext gradexplorer")
        assert "no earlier cell" in cell("%gradexplorer last").text
        cell("%unload_ext gradexplorer")
        assert cell(RAISES).text == ""
        assert cell("%load_ext gradexplorer\n%gradexplorer last").explorers == 1


@pytest.mark.parametrize("flags", ["", "stop_on_nan=True"])
def test_a_finding_is_not_in_both_the_explorer_and_the_traceback(flags, cell):
    ran = cell(in_block(STEEP if flags else RAISES).replace("capture()", f"capture({flags})"))
    assert ran.told.count("= help:") == 1 and "= help:" not in ran.tracebacks[0]


@pytest.mark.parametrize(
    ("then", "explorers"),
    [("", 1), ("run", 1), ("run.widget()", 1), ("run.verdict", 1), ("print(run)", 0)],
)
def test_a_block_that_holds_a_fault_shows_it_once(then, explorers, cell):
    assert cell(in_block(STEEP) + then).explorers == explorers


def test_a_healthy_block_shows_nothing_and_a_loop_of_faulty_ones_the_first(cell, quiet):
    quiet(in_block(STEEP.replace("zeros", "ones")))
    loop = "for _ in range(5):\n" + "".join(f"    {x}\n" for x in in_block(STEEP).splitlines())
    assert cell(loop).explorers == 1


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("y = w.exp(); loss = y.sum(); y += 1; loss.backward()", "inplace-modified"),
        ("loss = w.exp().sum(); loss.backward(); loss.backward()", "graph-freed"),
    ],
)
@reads_saved
def test_explore_finds_why_the_last_cell_raised(source, kind, cell):
    assert cell(f"w = torch.ones(3, requires_grad=True); {source}").status == "error"
    assert f"error[{kind}]" in cell("gx.explore(loss)").told
