"""The still copy that goes before an explorer, and is what a notebook shows once it is reopened."""

from __future__ import annotations

import base64
from collections.abc import Callable
from html import escape

from gradexplorer.views import export
from gradexplorer.views.draw.layout import LayoutError
from gradexplorer.views.page.report import ReportView
from gradexplorer.views.page.step import StepView

# Jupyter writes "model not found", as bare text, in the place of a widget that has lost its kernel.
_HIDE_LOST_WIDGET = (
    ".jp-OutputArea-child:has(.gx-fallback) + * .jp-OutputArea-output:not(:has(*)) {display: none}"
)
_HIDDEN = "The gradients are hidden, for you to predict."


def still_copy(view: ReportView, token: str, is_predicting: bool) -> dict[str, str]:
    """An output, by MIME type. The live explorer with this token hides it."""
    text = _HIDDEN if is_predicting else view.text()
    picture = _picture(export.forward_svg if is_predicting else export.opening_svg, view.first)
    hint = "<p><em>This is a still copy. Run the cell again to explore the graph.</em></p>"
    html = (
        f'<div class="gx-fallback gx-still-{token}"><style>{_HIDE_LOST_WIDGET}</style>'
        f"{hint}<pre>{escape(text)}</pre>{picture}</div>"
    )
    return {"text/html": html, "text/plain": text}


def _picture(draw: Callable[[StepView | None], str], step: StepView | None) -> str:
    try:
        encoded = base64.b64encode(draw(step).encode()).decode()
    except LayoutError as error:
        return f"<p>{escape(str(error))}</p>"
    # An image, because Jupyter strips inline SVG from notebooks that are not trusted.
    return f'<img alt="The autograd graph" src="data:image/svg+xml;base64,{encoded}">'
