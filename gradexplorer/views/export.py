"""Files: a picture, or the whole explorer in one page."""

from __future__ import annotations

import base64
import hashlib
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template

from gradexplorer.model.contrast import Contrast
from gradexplorer.model.finding import Report
from gradexplorer.views.draw import layout, painter
from gradexplorer.views.draw.cards import INK, printable, text_width
from gradexplorer.views.draw.dot import dot_text, labelled
from gradexplorer.views.draw.scene import Scene, folded
from gradexplorer.views.page.archive import archive, pack
from gradexplorer.views.page.contrast import view_of
from gradexplorer.views.page.report import ReportView
from gradexplorer.views.page.step import StepView

STATIC = Path(__file__).parent.parent / "static"
_CAPTION_SIZE = 13
_LONGEST_PNG_SIDE = 8000  # pixels; Cairo cannot make very large bitmaps
_NOTHING = Scene(), layout.Geometry(0, 0, {}, {}, {})


def svg(subject: Report | Contrast) -> bytes:
    """The picture that the explorer opens with, under the top finding."""
    view = view_of(subject)
    return opening_svg(view.first, _caption(view)).encode()


def png(subject: Report | Contrast) -> bytes:
    view = view_of(subject)
    step = view.first
    scene = folded(step.folding, step.folding.initial) if step else Scene()
    dot = labelled(scene)
    for name in _ringed(step, scene):
        dot.node(name, peripheries="2")
    dpi = 144
    inches = _LONGEST_PNG_SIDE // dpi
    caption = dot_text(*_caption(view))
    dot.graph_attr.update(label=caption, labelloc="t", dpi=str(dpi), size=f"{inches},{inches}")
    return layout.render([dot.source], "png")[0]


def html(subject: Report | Contrast) -> bytes:
    template, script, style = (
        (STATIC / name).read_text(encoding="utf-8")
        for name in ("report.html", "explorer.js", "explorer.css")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    shell = Template(template).safe_substitute(script=script, style=style, digest=digest)
    # Base64 cannot close a tag, whatever the names and source lines inside it say.
    data = base64.b64encode(pack(archive(view_of(subject), len(shell.encode()))))
    return shell.encode().replace(b"@@data@@", data)


def opening_svg(step: StepView | None, lines: Sequence[str] = ()) -> str:
    """The step's first picture, under these lines of text."""
    scene, geometry = step.opening if step else _NOTHING
    return _page(scene, geometry, _ringed(step, scene), lines)


def forward_svg(step: StepView | None) -> str:
    """The picture for teaching, with nothing in it that the backward pass decided."""
    scene, geometry = step.teaching if step else _NOTHING
    cards = {
        name: replace(card, health="unknown", strong=False, tag="", gradient="", norm=None)
        for name, card in scene.cards.items()
    }
    edges = [replace(edge, health="unknown", blamed=False) for edge in scene.edges]
    return _page(replace(scene, cards=cards, edges=edges), geometry, [], ())


def _page(
    scene: Scene,
    geometry: layout.Geometry | layout.LayoutError,
    ringed: list[str],
    lines: Sequence[str],
) -> str:
    if isinstance(geometry, layout.LayoutError):
        raise geometry
    picture = painter.paint(scene, geometry, ringed)
    top = painter.MARGIN + 18 * len(lines)
    caption_width = max((text_width(line, _CAPTION_SIZE) for line in lines), default=0)
    width = max(geometry.width, caption_width) + 2 * painter.MARGIN
    page = painter.canvas(width, top + geometry.height + 2 * painter.MARGIN)
    painter.add(page, "rect", width="100%", height="100%", fill="#ffffff")
    for number, line in enumerate(lines, 1):
        y = painter.MARGIN + 18 * number - 5
        painter.add(page, "text", line, x=painter.MARGIN, y=y, fill=INK, font_size=_CAPTION_SIZE)
    left = (width - geometry.width) / 2 - painter.MARGIN
    painter.add(page, "g", transform=f"translate({left:.1f} {top})").extend(picture)
    return painter.serialised(page)


def _ringed(step: StepView | None, scene: Scene) -> list[str]:
    """The node that holds the first fault's culprit."""
    findings = step.graph.findings.values() if step else ()
    return [scene.holders[each.culprit] for each in findings if each.culprit and each.is_fault][:1]


def _caption(view: ReportView) -> list[str]:
    return textwrap.wrap(printable(view.caption()), 72)
