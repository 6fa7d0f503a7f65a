"""Runs each notebook from top to bottom, then its exercises again with the solutions pasted in.

Cell tags state what the prose claims: `finds-<kind>` or `finds-nothing` for a cell's `run`,
`raises-exception` for a cell that must fail, and `exercise` for one that the student edits.
A cell's `says` metadata lists words that the prose relies on `print(run)` to have.
"""

import ast
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from notebooks import workshop
from notebooks.workshop.exercise import EXERCISES

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
PROBE = 'print(*[f.kind for f in run.findings if f.severity != "note"][:1], f"\\n{run}")'
MAKES_A_RUN = re.compile(r"^(with .* as run:|(\w.*)?\brun = )", re.MULTILINE)
SHOWS_EXPLORER = re.compile(r"\A%%gradexplorer|\n(run|workshop\.predict\(run\))\Z")


def read(path):
    return nbformat.read(path, as_version=4)


def tags(cell):
    return cell.metadata.get("tags", [])


def claims(cell):
    return [tag.removeprefix("finds-") for tag in tags(cell) if tag.startswith("finds-")]


def exercises_in(notebook):
    return [cell for cell in notebook.cells if "exercise" in tags(cell)]


def definition(cell):
    kinds = ast.FunctionDef | ast.ClassDef
    (node,) = [node for node in ast.parse(cell.source).body if isinstance(node, kinds)]
    return node


def solved(cell):
    """The exercise with the text that `workshop.solution` shows, and its check."""
    node, lines = definition(cell), cell.source.splitlines()
    fenced = workshop.solution(EXERCISES[node.name].model_answer).data.splitlines()
    lines[node.lineno - 1 : node.end_lineno] = fenced[1:-1]
    metadata = {"tags": ["finds-nothing"] if claims(cell) else []}
    cells = [new_code_cell("\n".join(lines), metadata=metadata)]
    if "workshop.check(" not in cell.source:
        cells.append(new_code_cell(f"workshop.check({node.name})"))
    return cells


def execute(notebook):
    """Runs it, and returns the first finding's kind and the report of each cell with a claim."""
    probes = {cell.id: new_code_cell(PROBE) for cell in notebook.cells if claims(cell)}
    cells = [each for cell in notebook.cells for each in (cell, probes.get(cell.id)) if each]
    probed = nbformat.NotebookNode(notebook, cells=cells)
    NotebookClient(probed, timeout=180, resources={"metadata": {"path": FOLDER}}).execute()
    return {
        cell_id: "".join(output.text for output in probe.outputs).split("\n", 1)
        for cell_id, probe in probes.items()
    }


@each_notebook
def test_notebook_does_what_it_says_and_only_solutions_pass(path):
    notebook = read(path)
    exercises = exercises_in(notebook)
    notebook.cells += [cell for exercise in exercises for cell in solved(exercise)]
    found = execute(notebook)

    verdicts = []
    for cell in [cell for cell in notebook.cells if cell.cell_type == "code"]:
        if claims(cell):
            kind, report = found[cell.id]
            assert (kind.strip() or "nothing") in claims(cell), cell.source
            for words in cell.metadata.get("says", []):
                assert words in " ".join(report.split())
        errors = [output for output in cell.outputs if output.output_type == "error"]
        assert bool(errors) == ("raises-exception" in tags(cell)), cell.source
        assert all("does not require grad" in error.evalue for error in errors), cell.source
        if SHOWS_EXPLORER.search(cell.source):
            types = [kind for output in cell.outputs for kind in output.get("data", {})]
            assert "application/vnd.jupyter.widget-view+json" in types, cell.source
        if "workshop.check(" in cell.source:
            verdicts.append(cell.outputs[-1].data["text/plain"][:10])
    assert verdicts == ["✘ Not yet."] * len(exercises) + ["✔ Correct."] * len(exercises)


@each_notebook
def test_notebook_is_clean_and_states_its_goals(path):
    notebook = read(path)
    nbformat.validate(notebook)
    assert "**Goals" in notebook.cells[0].source
    assert len(exercises_in(notebook)) >= 3 or path.stem == "tour"
    for cell in notebook.cells:
        assert not cell.get("outputs")
        for link in re.findall(r"\]\((\S+\.ipynb)\)", cell.source):
            assert (FOLDER / link).exists()
        if MAKES_A_RUN.search(cell.source):
            assert claims(cell), cell.source


def test_every_check_has_one_exercise():
    names = [definition(cell).name for path in NOTEBOOKS for cell in exercises_in(read(path))]
    assert sorted(names) == sorted(EXERCISES)
