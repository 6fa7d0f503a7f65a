"""The result of a recording, and every way to look at it."""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from gradexplorer.capture.keeping.copies import tensor_from
from gradexplorer.capture.recorder import refuse_inside_hooks
from gradexplorer.model.finding import Finding, Report
from gradexplorer.notebook import cells, hosts
from gradexplorer.views import text

if TYPE_CHECKING:
    import graphviz
    import pandas as pd
    from torch import Tensor

    from gradexplorer.model.store import Store
    from gradexplorer.notebook.widget import Explorer

# The module and the function that write each suffix. They are slow to import, and seldom needed.
_WRITERS = {
    ".html": ("views.export", "html"),
    ".svg": ("views.export", "svg"),
    ".png": ("views.export", "png"),
    ".json": ("storage", "encode"),
}


_JUST_BEGUN = "gradexplorer is recording, and has seen no gradients yet."


class Source(Protocol):
    """A recording that goes on."""

    def report(self) -> Report: ...
    def end(self, error: BaseException | None = None) -> None: ...


class Run:
    """What `capture`, `start`, `explore` and `load` give. It can be read while it records.

    As a cell's last line it shows the explorer.
    """

    def __init__(self, _source: Report | Source) -> None:
        self._source = _source
        self._tables: tuple[Report | None, dict[str, pd.DataFrame]] = None, {}
        self._seen: tuple[object, Report] | None = None  # with the run of the cell
        self._shown_in: object = None

    def stop(self) -> None:
        """Stop recording, unless it has stopped. In a `finally`, the exception is explained too."""
        if not isinstance(self._source, Report):
            refuse_inside_hooks()
            self._source.end(sys.exception())

    @property
    def findings(self) -> list[Finding]:
        """Errors and warnings, root cause first, then notes."""
        return list(self._report.findings)

    @property
    def verdict(self) -> Literal["fault", "check", "healthy"]:
        return self._report.verdict.level

    @property
    def checks(self) -> pd.DataFrame:
        """A row for each check, with its `result` and a `detail`."""
        return self._table("checks")

    @property
    def nodes(self) -> pd.DataFrame:
        """A row for each node of each kept step."""
        return self._table("nodes")

    @property
    def parameters(self) -> pd.DataFrame:
        """A row for each parameter and kept step."""
        return self._table("parameters")

    @property
    def history(self) -> pd.DataFrame:
        """The curves: a row for each step, or in a long run for each period, at its worst."""
        return self._table("history")

    @property
    def reach(self) -> pd.DataFrame:
        """A row for each kept step, loss or term, and parameter: whether and how it trains it."""
        return self._table("reach")

    def value(self, node: str, step: int | None = None) -> Tensor:
        """A copy on the CPU of a node's tensor, as it was then.

        `node` is an `id` or a `name` of `nodes`. The default step is the one that the explorer
        opens on. `LookupError` says why a tensor is not there, and how to get it.
        """
        return self._tensor(node, step, "value")

    def grad(self, node: str, step: int | None = None) -> Tensor:
        """As `value`, for the gradient that the step's backward pass gave it."""
        return self._tensor(node, step, "gradient")

    def to_dot(self) -> graphviz.Digraph:
        """The coloured, unfolded graph."""
        from gradexplorer.views.draw import dot

        return dot.to_dot(self._report)

    def widget(self) -> Explorer:
        """A new explorer. Its `selected` trait can be observed and set."""
        from gradexplorer.notebook.widget import Explorer

        return Explorer(self._looked_at())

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
        return text.render(self._looked_at())

    def __repr__(self) -> str:
        """A debugger or a variable inspector calls it, and must not set off a replay."""
        source = self._source
        return text.render(source) if isinstance(source, Report) else "<Run, still recording>"

    @property
    def _report(self) -> Report:
        return self._source if isinstance(self._source, Report) else self._source.report()

    def _table(self, name: str) -> pd.DataFrame:
        from gradexplorer.views import tables

        report = self._report
        if self._tables[0] is not report:
            self._tables = report, {}
        if name not in self._tables[1]:
            self._tables[1][name] = getattr(tables, f"{name}_table")(report)
        return self._tables[1][name]

    def _tensor(self, node: str, step: int | None, side: Literal["value", "gradient"]) -> Tensor:
        from gradexplorer.views.graph.tensors import fetch

        return tensor_from(fetch(self._report, node, step, side))

    def _holds(self, store: Store) -> bool:
        """One that still records is not read for this, and may well."""
        source = self._source
        return not isinstance(source, Report) or any(t.store is store for t in source.traces)

    def _looked_at(self) -> Report:
        """The report, of which a notebook then need not tell unasked."""
        self._seen = cells.turn(), self._report
        return self._seen[1]

    def _seen_just_now(self) -> Report | None:
        """What the running cell has shown of it."""
        return self._seen[1] if self._seen and self._seen[0] == cells.turn() else None

    def _show_unasked(self) -> bool:
        if is_shown := hosts.show_quietly(self._report):
            self._shown_in = cells.turn()
        return is_shown

    def _ipython_display_(self) -> None:
        if self._shown_in == cells.turn():
            return
        if self._has_just_begun():
            print(_JUST_BEGUN)
        elif not hosts.in_jupyter():
            print(self)
        else:
            from gradexplorer.notebook import widget

            widget.show_in_jupyter(self._looked_at())

    def _display_(self) -> object:
        """What marimo shows."""
        return _JUST_BEGUN if self._has_just_begun() else self.widget()

    def _has_just_begun(self) -> bool:
        return not (isinstance(self._source, Report) or self._report.traces[0].steps)
