"""The result of a recording, and every way to look at it."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gradexplorer.model.finding import Finding, Report
from gradexplorer.views import text

if TYPE_CHECKING:
    import graphviz
    import pandas as pd

    from gradexplorer.widget import Explorer

# The module and the function that write each suffix. They are slow to import, and seldom needed.
_WRITERS = {
    ".html": ("views.export", "html"),
    ".svg": ("views.export", "svg"),
    ".png": ("views.export", "png"),
    ".json": ("storage", "encode"),
}


class Run:
    """What `capture`, `explore` and `load` give. As a cell's last line it shows the explorer."""

    def __init__(self, _report: Report | None) -> None:
        self._finished = _report

    @property
    def findings(self) -> list[Finding]:
        """Errors and warnings, root cause first, then notes."""
        return list(self._report.findings)

    @property
    def verdict(self) -> Literal["fault", "check", "healthy"]:
        return self._report.verdict.level

    @cached_property
    def checks(self) -> pd.DataFrame:
        """A row for each check, with its `result` and a `detail`."""
        from gradexplorer.views import tables

        return tables.checks_table(self._report)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """A row for each node of each kept step."""
        from gradexplorer.views import tables

        return tables.nodes_table(self._report)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A row for each parameter and kept step."""
        from gradexplorer.views import tables

        return tables.parameters_table(self._report)

    @cached_property
    def history(self) -> pd.DataFrame:
        """The curves: a row for each step, or in a long run for each period, at its worst."""
        from gradexplorer.views import tables

        return tables.history_table(self._report)

    def to_dot(self) -> graphviz.Digraph:
        """The coloured, unfolded graph."""
        from gradexplorer.views.draw import dot

        return dot.to_dot(self._report)

    def widget(self) -> Explorer:
        """A new explorer. Its `selected` trait can be observed and set."""
        from gradexplorer.widget import Explorer

        return Explorer(self._report)

    def assert_healthy(self) -> None:
        """Raise `AssertionError` with the diagnosis, unless the verdict is "healthy"."""
        __tracebackhide__ = True
        if self.verdict != "healthy":
            raise AssertionError(str(self))

    def save(self, path: str | os.PathLike[str], data: bool = False) -> Path:
        """Write `.html`, `.svg`, `.png` or `.json`, and return the path written.

        The file holds no comments, strings, folders or others' error messages, and unless `data`
        is true no elements of inputs or labels. One rank writes `name.rank1.json` for `name.json`.
        """
        from gradexplorer.files import write_atomically
        from gradexplorer.storage import fit_to_send

        target, traces = Path(path), self._report.traces
        if target.suffix.lower() not in _WRITERS:
            raise ValueError(
                f"Cannot save {target.name!r}: the name must end in one of {', '.join(_WRITERS)}."
            )
        module, function = _WRITERS[target.suffix.lower()]
        if len(traces) == 1 and traces[0].rank is not None:
            mark = f".rank{traces[0].rank}"
            target = target.with_stem(target.stem.removesuffix(mark) + mark)
        encode = getattr(importlib.import_module(f"gradexplorer.{module}"), function)
        write_atomically(target, encode(fit_to_send(self._report, data)))
        return target

    def __str__(self) -> str:
        return text.render(self._report)

    def __repr__(self) -> str:
        return "<Run, still recording>" if self._finished is None else str(self)

    @property
    def _report(self) -> Report:
        if self._finished is None:
            raise RuntimeError("This run is still recording. Look at it after the `with` block.")
        return self._finished

    def _ipython_display_(self) -> None:
        if self._finished is None or not in_jupyter():
            print(repr(self))
            return
        from gradexplorer import widget

        widget.show_in_jupyter(self._report)

    def _display_(self) -> object:
        """What marimo shows."""
        return repr(self) if self._finished is None else self.widget()

    def _show_quietly(self) -> None:
        """While the program's own exception is on its way, ours must not take its place."""
        with contextlib.suppress(Exception):
            from gradexplorer import widget

            (widget.show_in_marimo if _in_marimo() else widget.show_in_jupyter)(self._report)


def in_notebook() -> bool:
    return in_jupyter() or _in_marimo()


def in_jupyter() -> bool:
    """Also in Colab and VS Code, whose shells belong to an ipykernel too."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def _in_marimo() -> bool:
    marimo = sys.modules.get("marimo")
    return bool(marimo and marimo.running_in_notebook())
