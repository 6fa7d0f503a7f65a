"""The run as pandas tables."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import median
from typing import Any

import pandas as pd

from gradexplorer.model.finding import Report
from gradexplorer.model.trace import (
    LEARNING_RATE,
    NO_GRADIENT,
    STUCK_UNITS,
    Event,
    Leaf,
    Period,
    Stats,
    Step,
    Trace,
    total_of,
)
from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.graph.build import build, left_out, parameter_boxes
from gradexplorer.views.graph.gradients import CHANGES, later_changes
from gradexplorer.views.graph.learning import term_of, units_of, update_of
from gradexplorer.views.graph.memory import saved_bytes
from gradexplorer.views.graph.reach import Term, cut_between, terms_of

Row = dict[str, Any]

_MOMENTS = ("min", "max", "mean", "std", "norm")
_COUNTS = ("nan", "inf", "zeros")
_FIGURES = {
    f"{prefix}_{figure}": "float64" if figure in _MOMENTS else "Int64"
    for prefix in ("value", "grad")
    for figure in (*_MOMENTS, *_COUNTS)
}
_TENSOR = {"shape": "object", "dtype": "object", "device": "object", "requires_grad": "bool"}
_HEALTH = {"health": "object", "why_none": "object"}
_PLACE = {"module": "object", "file": "object", "line": "Int64"}
_IDENTITY = {"step": "int64", "optimizer_step": "Int64", "id": "object", "name": "object"}

_NODE_COLUMNS = {
    **_IDENTITY,
    "op": "object",
    "grad_fn": "object",
    **_PLACE,
    "library_file": "object",
    "library_line": "Int64",
    **_TENSOR,
    "is_leaf": "bool",
    **_HEALTH,
    **_FIGURES,
    "loss_scale": "float64",
    "note": "object",
    "in_picture": "bool",
    **dict.fromkeys(("flat_share", "idle_share", "stuck_share"), "float64"),
    **dict.fromkeys(("term_value", "term_share"), "float64"),
    "saved_bytes": "Int64",
}
_REACH_COLUMNS = {
    "step": "int64",
    **dict.fromkeys(("term", "parameter"), "object"),
    "reaches": "bool",
    "file": "object",
    "line": "Int64",
    **dict.fromkeys(("grad_norm", "cosine"), "float64"),
}
_PARAMETER_COLUMNS = {
    **_IDENTITY,
    **_PLACE,
    **_TENSOR,
    **_HEALTH,
    **_FIGURES,
    "loss_scale": "float64",
    "note": "object",
    **dict.fromkeys(("learning_rate", "update_ratio", "changed_share"), "float64"),
}
_HISTORY_COLUMNS = {
    "step": "int64",
    "last_step": "int64",
    "optimizer_step": "Int64",
    "name": "object",
    **dict.fromkeys(("loss", "grad_norm", "learning_rate", "loss_scale"), "float64"),
    **dict.fromkeys(("update_ratio", "stuck_share"), "float64"),
}


def nodes_table(report: Report) -> pd.DataFrame:
    rows = []
    for graph, changed in _graphs(report):
        others = left_out(graph)
        sizes = saved_bytes(graph, others)
        rows += [
            _row(graph, box, box.gradient, changed)
            | {"in_picture": drawn, "saved_bytes": sizes.get(box)}
            for drawn, boxes in ((True, graph.boxes), (False, others))
            for box in boxes
        ]
    return _table(report, rows, _NODE_COLUMNS)


def reach_table(report: Report) -> pd.DataFrame:
    rows = [
        _reach_row(term, leaf) | {"rank": trace.rank, "step": step.index}
        for trace in report.traces
        for step in trace.steps
        for term in terms_of(trace, step)
        for leaf in step.leaves
    ]
    return _table(report, rows, _REACH_COLUMNS)


def _reach_row(term: Term, leaf: Leaf) -> Row:
    cut, pull = cut_between(term, leaf), term.pulls.get(leaf)
    site = cut.site if cut else None
    return {
        "term": term.name,
        "parameter": leaf.name,
        "reaches": leaf in term.reached,
        "file": site.filename if site else None,
        "line": site.lineno if site else None,
        "grad_norm": term.norms.get(leaf),
        "cosine": pull and pull.cosine,
    }


def parameters_table(report: Report) -> pd.DataFrame:
    rows = [
        _row(graph, box, box.total or box.gradient, changed)
        for graph, changed in _graphs(report)
        for box in parameter_boxes(graph)
    ]
    return _table(report, rows, _PARAMETER_COLUMNS)


def _graphs(report: Report) -> Iterator[tuple[StepGraph, dict[Leaf, Event]]]:
    for trace in report.traces:
        yield from ((build(trace, s, report.findings), later_changes(s)) for s in trace.steps)


def _table(report: Report, rows: list[Row], columns: dict[str, str]) -> pd.DataFrame:
    if any(trace.rank is not None for trace in report.traces):
        columns = {"rank": "Int64", **columns}
    return pd.DataFrame(
        {name: pd.Series([row[name] for row in rows], dtype=kind) for name, kind in columns.items()}
    )


def _row(graph: StepGraph, box: Box, gradient: Stats | None, changed: dict[Leaf, Event]) -> Row:
    value, site, backward = box.value, box.site, graph.step.backward
    stats = box.stats
    typed, inner = value or box.leaf, box.call.library_site if box.call else None
    notes = dict.fromkeys(each.note for each in (stats, gradient) if each and each.note)
    if box.stale and gradient:
        notes["the gradient is left from an earlier backward pass"] = None
    if gradient and box.leaf is not None and box.leaf in changed:
        notes[f"the gradient is from {CHANGES[changed[box.leaf].kind]}"] = None
    return {
        "rank": graph.trace.rank,
        "step": graph.step.index,
        "optimizer_step": graph.step.optimizer_step,
        "id": box.id,
        "name": box.name,
        "op": box.call.op if box.call else "",
        "grad_fn": box.node.name if box.node else None,
        "module": box.module,
        "file": site.filename if site else None,
        "line": site.lineno if site else None,
        "library_file": inner.filename if inner else None,
        "library_line": inner.lineno if inner else None,
        "shape": box.shape,
        "dtype": typed.dtype if typed else None,
        "device": value.device if value else None,
        "requires_grad": box.role in ("leaf", "tracked"),
        "is_leaf": box.role != "tracked",
        "health": None if box.health == "unknown" else box.health,
        "why_none": box.why,
        "loss_scale": backward.scale if backward and backward.scaled else math.nan,
        "note": "; ".join(notes),
        **_figures("value", stats),
        **_figures("grad", gradient),
        **_learning(box, graph.step),
    }


def _learning(box: Box, step: Step) -> Row:
    update, units, term = update_of(box, step), units_of(box), term_of(box, step)
    return {
        "learning_rate": update and update.learning_rate,
        "update_ratio": update and update.ratio,
        "changed_share": update and update.changed,
        "flat_share": units and units.flat,
        "idle_share": units and units.idle,
        "stuck_share": units and units.stuck,
        "term_value": term and term.amount,
        "term_share": term and term.share,
    }


def _figures(prefix: str, stats: Stats | None) -> Row:
    row = {}
    for figure in (*_MOMENTS, *_COUNTS):
        number = getattr(stats, figure) if stats and stats.measured else None
        row[f"{prefix}_{figure}"] = math.nan if number is None and figure in _MOMENTS else number
    if stats and stats.measured and stats.count and stats.non_finite == stats.count:
        row[f"{prefix}_norm"] = math.nan  # no finite element: a norm of 0 would mislead
    return row


def checks_table(report: Report) -> pd.DataFrame:
    rows = [(check.name, check.result, check.detail) for check in report.verdict.checks]
    return pd.DataFrame(rows, columns=["check", "result", "detail"])


def history_table(report: Report) -> pd.DataFrame:
    rows = [
        _period_row(trace, period) for trace in report.traces for period in trace.history.periods
    ]
    terms = dict.fromkeys(name for row in rows for name in row if name.startswith("term "))
    columns = _HISTORY_COLUMNS | dict.fromkeys(terms, "float64")
    return _table(report, [dict.fromkeys(terms) | row for row in rows], columns)


def _period_row(trace: Trace, period: Period) -> Row:
    ratios = [ratio for ratio in period.ratios if ratio != NO_GRADIENT]
    return {
        "rank": trace.rank,
        "step": period.first,
        "last_step": period.last,
        "optimizer_step": period.optimizer_step,
        "name": trace.history.losses[period.series] if trace.history.losses else "loss",
        "loss": period.loss,
        "grad_norm": total_of(period.norms) if period.norm is None else period.norm,
        "learning_rate": period.figures.get(LEARNING_RATE),
        "loss_scale": period.scale,
        "update_ratio": median(ratios) if ratios else None,
        "stuck_share": period.figures.get(STUCK_UNITS),
        **{name: figure for name, figure in period.figures.items() if name.startswith("term ")},
    }
