"""A run that is still going, at a glance: its step, loss, gradients by layer and first fault."""

from __future__ import annotations

import math
import re
from functools import cache
from html import escape
from pathlib import Path

from gradexplorer.model.finding import Finding
from gradexplorer.model.reading import Reading, by_layer
from gradexplorer.model.trace import Trace, total_of
from gradexplorer.views.numbers import short
from gradexplorer.views.text import one_line, step_of

_MOST_ROWS = 10
_FEWEST_DECADES, _SHORTEST_BAR = 2, 0.06  # on the bars' logarithmic scale
_WIDTH, _HEIGHT = 240, 64


def text(reading: Reading, alarm: Finding | None) -> str:
    loss = "" if reading.loss is None else f", loss {short(reading.loss)}"
    return f"Training: step {reading.step:,}{loss}" + (f"\n{one_line(alarm)}" if alarm else "")


def html(trace: Trace, reading: Reading, alarm: Finding | None) -> str:
    names = trace.history.losses
    name = names[reading.series] if reading.series < len(names) else "loss"
    loss = "–" if reading.loss is None else short(reading.loss)
    health = "ok" if math.isfinite(reading.loss or 0.0) else _health(reading.loss)
    return (
        f'<div class="gx-live"><style>{_style()}</style>{_finding(alarm) if alarm else ""}'
        '<div class="gx-live-columns"><div>'
        f'<div class="gx-live-title">Training, step <b>{reading.step:,}</b></div>'
        f'<div class="gx-live-loss" data-health="{health}">{escape(name)} <b>{loss}</b></div>'
        f"{_curve(trace, reading)}</div>"
        '<div><div class="gx-live-title">Gradient norm by layer, log scale</div>'
        f'<div class="gx-live-layers">{_bars(_layers(trace, reading))}</div></div></div></div>'
    )


@cache
def _style() -> str:
    return (Path(__file__).parent.parent / "static" / "live.css").read_text(encoding="utf-8")


def _finding(finding: Finding) -> str:
    site = finding.location._site if finding.location else None
    where = f"{site.label}, line {site.lineno}, " if site else ""
    line = site.line if site else ""
    headline = _with_code(finding.message.partition("\n")[0])
    return (
        f'<div class="gx-live-finding" data-severity="{finding.severity}"><b>{headline}</b>'
        f'<div class="gx-live-line">{escape(line)}</div>'
        f"<div>{escape(where + step_of(finding))}. Interrupt the cell to explore it.</div></div>"
    )


def _with_code(words: str) -> str:
    return re.sub("`([^`]*)`", r"<code>\1</code>", escape(words))


def _curve(trace: Trace, reading: Reading) -> str:
    own = (period for period in trace.history.periods if period.series == reading.series)
    figures = [*((period.first, period.loss) for period in own), (reading.step, reading.loss)]
    points = [(step, loss) for step, loss in figures if loss is not None and math.isfinite(loss)]
    low, high = (pick((loss for _, loss in points), default=0.0) for pick in (min, max))
    across, up = _WIDTH / max(reading.step, 1), _HEIGHT / (high - low or 1.0)
    path = " ".join(f"{step * across:.0f},{(high - loss) * up:.1f}" for step, loss in points)
    broken = next((s for s, loss in figures if loss is not None and not math.isfinite(loss)), None)
    end = math.isfinite(reading.loss or 0.0)
    span = 0 if broken is None else 2 if end else _WIDTH - broken * across
    return (
        f'<svg viewBox="0 -2 {_WIDTH} {_HEIGHT + 4}" role="img" aria-label="The loss so far">'
        f'<rect x="{(broken or 0) * across:.0f}" width="{span:.0f}" height="{_HEIGHT}"/>'
        f'<polyline points="{path}"/></svg>'
    )


def _layers(trace: Trace, reading: Reading) -> list[tuple[str, float | None]]:
    """In the model's order, with None for a layer that is to train and got nothing."""
    norms = by_layer(reading.norms)
    step = next((step for step in reversed(trace.steps) if step.passes), None)
    states = step.leaves.items() if step and len(trace.history.losses) == 1 else ()
    trained = (leaf.module or leaf.name for leaf, s in states if s.trainable and leaf.is_parameter)
    rows = [(name, norms.get(name)) for name in dict.fromkeys([*trained, *norms])]
    length = math.ceil(len(rows) / _MOST_ROWS) or 1
    return [_joined(rows[start : start + length]) for start in range(0, len(rows), length)]


def _joined(rows: list[tuple[str, float | None]]) -> tuple[str, float | None]:
    norms = [norm for _, norm in rows if norm is not None]
    name = rows[0][0] + f" +{len(rows) - 1}" * (len(rows) > 1)
    return name, total_of(norms) if norms else None


def _bars(layers: list[tuple[str, float | None]]) -> str:
    sizes = [math.log10(norm) for _, norm in layers if norm and math.isfinite(norm)]
    top = max(sizes, default=0.0)
    decades = max(top - min(sizes, default=0.0), _FEWEST_DECADES)
    cells = []
    for name, norm in layers:
        share = 1 - (top - math.log10(norm)) / decades if norm and math.isfinite(norm) else 1.0
        width = _SHORTEST_BAR + (1 - _SHORTEST_BAR) * share if norm else _SHORTEST_BAR
        cells.append(
            f'<div data-health="{_health(norm)}"><span><bdi>{escape(name)}</bdi></span>'
            f'<span><i style="width:{width:.0%}"></i></span>'
            f"<b>{'None' if norm is None else short(norm, 2)}</b></div>"
        )
    return "".join(cells)


def _health(figure: float | None) -> str:
    if figure is None or not figure:
        return "none" if figure is None else "zero"
    return "nan" if math.isnan(figure) else "inf" if math.isinf(figure) else "ok"
