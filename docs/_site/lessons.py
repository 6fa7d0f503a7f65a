"""A notebook as a page of the site, and one of its runs as a page of the gallery."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

from docs._site import REPOSITORY, SITE
from docs._site.exhibits import Exhibit


def as_markdown(path: Path) -> str:
    first, *rest = (
        f"````ipython3\n{cell.source}\n````" if cell.cell_type == "code" else cell.source
        for cell in _read(path).cells
    )
    note = (
        "This is the notebook's text. To run it, use `scripts/tour` in a clone, or put "
        f"{{download}}`{path.name}` in the clone's `notebooks` folder."
    )
    return "\n\n".join([first, note, "[Explore one of its runs](../docs/gallery.md)", *rest])


def record_lesson(exhibit: Exhibit) -> None:
    path = REPOSITORY / f"{exhibit.page}.ipynb"
    notebook = _read(path)
    saves = (f"run.save({str(SITE / to)!r}, data=True)" for to in (exhibit.report, exhibit.picture))
    saving = nbformat.v4.new_code_cell("\n".join(saves))  # type: ignore[no-untyped-call]
    notebook.cells[_shown_cell(notebook, path) + 1 :] = [saving]
    NotebookClient(
        notebook,
        timeout=300,
        resources={"metadata": {"path": path.parent}},
        extra_arguments=["--log-level=ERROR", "--HistoryManager.hist_file=:memory:"],
    ).execute()


def _read(path: Path) -> nbformat.NotebookNode:
    notebook: nbformat.NotebookNode = nbformat.read(path, 4)  # type: ignore[no-untyped-call]
    return notebook


def _shown_cell(notebook: nbformat.NotebookNode, path: Path) -> int:
    """The first cell tagged `gallery`, else the first to find a fault, else the first to record."""
    tags = [(at, tag) for at, c in enumerate(notebook.cells) for tag in c.metadata.get("tags", [])]
    chosen = [at for at, tag in tags if tag == "gallery"]
    faulty = [at for at, tag in tags if tag.startswith("finds-") and tag != "finds-nothing"]
    healthy = [at for at, tag in tags if tag == "finds-nothing"]
    if not (candidates := chosen or faulty or healthy):
        raise SystemExit(f"{path.name} needs a cell that makes `run` and is tagged `gallery`.")
    return candidates[0]
