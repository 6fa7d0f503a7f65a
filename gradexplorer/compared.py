"""The result of a comparison, and every way to look at it."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gradexplorer.model.contrast import Contrast, Difference
from gradexplorer.model.finding import Finding
from gradexplorer.notebook.hosts import in_jupyter
from gradexplorer.views import contrast_text

if TYPE_CHECKING:
    import pandas as pd

    from gradexplorer.notebook.widget import Explorer

SUFFIXES = (".html", ".svg", ".png")


class Comparison:
    """What `compare` gives. As a cell's last line it shows both runs in one explorer."""

    def __init__(self, _contrast: Contrast) -> None:
        self._contrast = _contrast

    @property
    def differences(self) -> list[Difference]:
        """Causes before their effects. What merely follows from one is counted under it."""
        return list(self._contrast.differences)

    @property
    def fixed(self) -> list[Finding]:
        """The errors and warnings of `before` that `after` no longer has."""
        return list(self._contrast.fixed)

    @property
    def introduced(self) -> list[Finding]:
        """The errors and warnings of `after` that `before` did not have."""
        return list(self._contrast.introduced)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A row for each parameter of either run, in each step that was compared."""
        from gradexplorer.views import contrast_table

        return contrast_table.parameters_table(self._contrast)

    def widget(self) -> Explorer:
        """A new explorer. Its `selected` trait can be observed and set."""
        from gradexplorer.notebook.widget import Explorer

        return Explorer(self._contrast)

    def assert_same(self) -> None:
        """Raise `AssertionError` with the differences, unless the runs' results agree.

        It also raises if the comparison is void, or if too little was recorded to tell.
        """
        __tracebackhide__ = True
        if not self._contrast.same:
            raise AssertionError(str(self))

    def save(self, path: str | os.PathLike[str], data: bool = False) -> Path:
        """Write `.html`, `.svg` or `.png`, and return the path written. See `Run.save`."""
        from gradexplorer.comparison import contrast
        from gradexplorer.files import write_atomically
        from gradexplorer.storage import fit_to_send
        from gradexplorer.views import export

        target = Path(path)
        if target.suffix.lower() not in SUFFIXES:
            raise ValueError(
                f"Cannot save {target.name!r}: the name must end in one of {', '.join(SUFFIXES)}. "
                "To compare the runs again later, save each of them as .json."
            )
        own = self._contrast
        shown = contrast(fit_to_send(own.before, data), fit_to_send(own.after, data), own.rtol)
        write_atomically(target, getattr(export, target.suffix.lower()[1:])(shown))
        return target

    def __repr__(self) -> str:
        return contrast_text.render(self._contrast)

    def _ipython_display_(self) -> None:
        if not in_jupyter():
            print(self)
            return
        from gradexplorer.notebook import widget

        widget.show_in_jupyter(self._contrast)

    def _display_(self) -> object:
        """What marimo shows."""
        return self.widget()
