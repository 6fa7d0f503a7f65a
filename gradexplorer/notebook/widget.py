"""The notebook widget: traits and messages."""

from __future__ import annotations

import sys
import uuid
from typing import Any

import anywidget
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display

import gradexplorer
from gradexplorer.model.contrast import Contrast
from gradexplorer.model.finding import Report
from gradexplorer.model.store import Store
from gradexplorer.notebook.still import still_copy
from gradexplorer.views import export
from gradexplorer.views.page.contrast import view_of
from gradexplorer.views.page.schema import Request
from gradexplorer.whatif.desk import Desks
from gradexplorer.whatif.schema import WhatIfRequest


class Explorer(anywidget.AnyWidget):
    """The explorer. `selected` is the `id`, in `run.nodes`, of the node whose details are shown."""

    # As text: given paths, anywidget would watch the files on a thread of its own.
    _esm = (export.STATIC / "explorer.js").read_text(encoding="utf-8")
    _css = (export.STATIC / "explorer.css").read_text(encoding="utf-8")

    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    _page = traitlets.Dict().tag(sync=True)
    _token = traitlets.Unicode().tag(sync=True)  # the model's id, which the page is not told
    _has_still = traitlets.Bool().tag(sync=True)

    def __init__(self, subject: Report | Contrast, *, _has_still: bool = False) -> None:
        self._view = view_of(subject)
        self._desks = Desks()
        page = self._view.page()
        start = page["first"]["start"] if page["first"] else None
        token = uuid.uuid4().hex
        super().__init__(
            model_id=token, _token=token, _page=page, _has_still=_has_still, selected=start
        )
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return f"Explorer(selected={self.selected!r})"

    def _ipython_display_(self, **options: Any) -> None:
        """A still copy, and then the widget, which hides the copy."""
        display(still_copy(self._view, self._token, "gx-predict" in self._dom_classes), raw=True)
        if inherited := getattr(super(), "_ipython_display_", None):  # ipywidgets 7, as in Colab
            inherited(**options)
        elif bundle := self._repr_mimebundle_():
            display(bundle[0], metadata=bundle[1], raw=True)

    @traitlets.validate("selected")
    def _check_selected(self, proposal: dict[str, Any]) -> str | None:
        box_id: str | None = proposal["value"]
        if box_id is not None and self._view.find(box_id) is None:
            raise traitlets.TraitError(
                f"No node has the id {box_id!r}. Use a value from the `id` column of run.nodes."
            )
        return box_id

    def _answer(self, _widget: object, request: Request | WhatIfRequest, _buffers: object) -> None:
        reply: dict[str, object]
        try:
            if request["ask"] == "whatIf":
                graph = self._view.step(request["step"]).graph
                reply = {"answer": self._desks.answer(graph, request)}
            else:
                reply = {"answer": self._view.answer(request, _variable_of)}
        except Exception as error:  # the page is waiting, and is the only place to show it
            reply = {"error": f"{type(error).__name__}: {error}"}
        self.send({"ticket": request.get("ticket"), **reply})


def _variable_of(store: Store) -> str:
    """The user's name for the run that holds it, for code to copy."""
    variables = vars(sys.modules["__main__"]) | getattr(get_ipython(), "user_ns", {})
    runs = ((name, each) for name, each in variables.items() if type(each) is gradexplorer.Run)
    return next((name for name, run in runs if name[:1] != "_" and run._holds(store)), "run")


def show_in_jupyter(subject: Report | Contrast) -> Explorer:
    """Without a kernel it gives way to its still copy, even if its state was saved."""
    explorer = Explorer(subject, _has_still=True)
    display(explorer)
    return explorer


def show_in_marimo(report: Report) -> None:
    """An exception replaces a cell's output, so this goes beside it, as `plt.show()` does."""
    from marimo import as_html
    from marimo._messaging.cell_output import CellChannel
    from marimo._messaging.notification_utils import CellNotificationUtils

    CellNotificationUtils.broadcast_console_output(
        channel=CellChannel.MEDIA,
        mimetype="text/html",
        data=as_html(Explorer(report)).text,
        cell_id=None,
        status=None,
    )
