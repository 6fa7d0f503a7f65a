"""Keeps the losses and the gradient norms of the whole run in bounded space."""

from __future__ import annotations

import math
from array import array
from dataclasses import replace

import numpy as np

from gradexplorer.capture.curves import add_figures, add_terms, merge_figures
from gradexplorer.model.trace import (
    LEARNING_RATE,
    NO_GRADIENT,
    Backward,
    History,
    Journal,
    Leaf,
    Period,
    Site,
    Stats,
    Step,
    TapedStep,
    Value,
    norm_of,
    scalar_of,
    total_of,
)

MAX_PERIODS = 256
MAX_NAMES = 4096
_JOURNALED = 4096  # steps
MAX_LOSSES = 4  # any more share the last one's series


class HistoryWriter:
    def __init__(self, history: History, journal: Journal) -> None:
        self._history = history
        self._columns: dict[str, int] = {}
        self._series: dict[tuple[Site | None, Site | None], int] = {}
        self._latest: dict[int, Period] = {}  # of each series
        self._unsettled: tuple[Step, int] | None = None  # with its series
        self._span = 1
        self._updates = 0
        self._rows = array("d"), array("d"), array("d"), array("d")
        journal.steps, journal.losses, journal.norms, journal.rates = self._rows

    def add(self, step: Step) -> Period | None:
        """Gives the step's own figures."""
        self.settle()
        period = None
        if (backward := step.backward) is not None:
            loss, norms = figures_of(step, backward)
            starved = [leaf for leaf in _expected(step, backward) if leaf not in norms]
            zeroed = [leaf for leaf, each in backward.arrived.items() if each.health == "zero"]
            series = self.series_of(backward)
            period = self._period(step, loss, norms, starved, zeroed)
            period.series, period.scale = series, backward.scale if backward.scaled else None
            self._append(replace(period))
            self._unsettled = step, series
        self._updates += bool(step.updates)
        return period

    def add_taped(self, step: TapedStep, series: int) -> None:
        self.settle()
        zeroed = [leaf for leaf, norm in step.norms.items() if not norm]
        period = self._period(step, step.loss, step.norms, step.starved, zeroed)
        period.series, period.scale = series, step.scale
        if len(step.terms) > 1:
            add_terms(period, list(step.terms.values()))
        self._append(period)
        self._updates += bool(step.updates)

    def settle(self) -> None:
        """On a device, the figures of a step's update only arrive with the next step's."""
        if self._unsettled is not None:
            (step, series), self._unsettled = self._unsettled, None
            add_figures(self._latest[series], step, self._columns)

    def series_of(self, backward: Backward) -> int:
        """A loss is known by where it is made and where backward is called on it."""
        losses, root = self._history.losses, _loss(backward)
        key = backward.event.site, root.call.site if root and root.call else None
        if key not in self._series:
            if len(losses) == MAX_LOSSES:
                losses[-1] = "other losses"
                return MAX_LOSSES - 1
            name, site = (root and root.name) or "loss", key[1] or key[0]
            self._series[key] = len(losses)
            losses.append(f"{name} (line {site.lineno})" if site and name in losses else name)
        return self._series[key]

    def _period(
        self,
        step: Step | TapedStep,
        loss: float | None,
        sizes: dict[Leaf, float],
        starved: list[Leaf],
        zeroed: list[Leaf],
    ) -> Period:
        columns, index = self._columns, step.index
        starved = [leaf for leaf in starved if leaf.is_parameter or leaf.name in columns]
        for leaf in (*sizes, *starved):
            if leaf.name not in columns and len(columns) < MAX_NAMES:
                columns[leaf.name] = len(columns)
                self._history.names.append(leaf.name)
        norms = [NO_GRADIENT] * len(columns)
        for leaf, norm in sizes.items():
            if (column := columns.get(leaf.name)) is not None:
                norms[column] = norm
        period = Period(index, index, loss, np.array(norms))  # type: ignore[arg-type]
        period.optimizer_step, period.updates_before = step.optimizer_step, self._updates
        period.starved = tuple([columns[leaf.name] for leaf in starved if leaf.name in columns])
        period.zeroed = tuple([columns[leaf.name] for leaf in zeroed if leaf.name in columns])
        period.peak = index, max(filter(math.isfinite, norms), default=NO_GRADIENT)
        period.norm = total_of(sizes.values())
        rates = [event.rate for event in step.events if event.rate is not None]
        if rates:
            period.figures[LEARNING_RATE] = max(rates)
        if len(self._rows[0]) < _JOURNALED:
            row = (
                index,
                math.nan if loss is None else loss,
                period.norm,
                max(rates, default=math.nan),
            )
            for figures, figure in zip(self._rows, row, strict=True):
                figures.append(figure)
        return period

    def _append(self, period: Period) -> None:
        self._place(period)
        while len(self._history.periods) > MAX_PERIODS:
            self._span *= 2
            periods, self._history.periods, self._latest = self._history.periods, [], {}
            for each in periods:
                self._place(each)

    def _place(self, period: Period) -> None:
        latest = self._latest.get(period.series)
        if latest and latest.first // self._span == period.first // self._span:
            _merge(latest, period)
        else:
            self._latest[period.series] = period
            self._history.periods.append(period)


def figures_of(step: Step, backward: Backward) -> tuple[float | None, dict[Leaf, float]]:
    """Its loss, and the norm of each gradient."""
    root, gradients = _loss(backward), _gradients(step, backward)
    return scalar_of(root.stats) if root else None, {x: norm_of(g) for x, g in gradients.items()}


def _loss(backward: Backward) -> Value | None:
    root = backward.roots[0] if backward.roots else None
    if backward.scaled and root is not None and root.call is not None and root.call.inputs:
        return root.call.inputs[0]
    return root


def _gradients(step: Step, backward: Backward) -> dict[Leaf, Stats]:
    """`.grad` after the pass, as a taped step sees it, for the leaves that the pass fed."""
    held = {
        leaf: state.grad
        for leaf, state in step.leaves.items()
        if backward.accumulates and state.grad is not None
        if leaf in backward.arrived or state.grad.non_finite  # as after another rank's
    }
    return backward.arrived | held


def _expected(step: Step, backward: Backward) -> list[Leaf]:
    if backward.inputs:
        return [value.leaf for value in backward.inputs if value.leaf]
    return [leaf for leaf, state in step.leaves.items() if state.trainable]


def _merge(into: Period, later: Period) -> None:
    into.last, into.scale = later.last, later.scale
    if _is_worse(later.loss, into.loss):
        into.loss, into.peak = later.loss, later.peak
    norms = np.array(later.norms)
    norms[: len(into.norms)] = np.maximum(norms[: len(into.norms)], into.norms)
    into.norms = norms  # type: ignore[assignment]
    if _is_worse(later.norm, into.norm):
        into.norm = later.norm
    merge_figures(into, later)
    if later.starved or later.zeroed:
        into.starved = tuple({*into.starved, *later.starved})
        into.zeroed = tuple({*into.zeroed, *later.zeroed})


def _is_worse(loss: float | None, than: float | None) -> bool:
    if loss is None or than is None:
        return than is None
    return not math.isnan(than) and not loss <= than
