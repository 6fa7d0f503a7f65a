"""Which notebook is running, if any, and how to show something in it. It imports none of them."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from gradexplorer.capture.source.cells import ipython_shell
from gradexplorer.model.finding import Report

_MOST_UNASKED = 8  # explorers that stay open: each holds a record, which nobody else would free
_unasked: list[Any] = []


def in_jupyter() -> bool:
    """Also in Colab and VS Code, whose shells belong to an ipykernel too."""
    return hasattr(ipython_shell(), "kernel")


def in_marimo() -> bool:
    marimo = sys.modules.get("marimo")
    return bool(marimo and marimo.running_in_notebook())


def request() -> dict[str, Any]:
    """The message that Jupyter's running cell came in."""
    return (ipython_shell().get_parent() or {}) if in_jupyter() else {}


def show_quietly(report: Report) -> bool:
    """Unasked, so a failure of ours must not disturb the cell. Whether the explorer is shown."""
    with contextlib.suppress(Exception):
        if in_jupyter() or in_marimo():
            from gradexplorer.notebook import widget

            if in_marimo():
                widget.show_in_marimo(report)
            else:
                _unasked.append(widget.show_in_jupyter(report))
                while len(_unasked) > _MOST_UNASKED:
                    _unasked.pop(0).close()  # its still copy takes its place
            return True
    return False
