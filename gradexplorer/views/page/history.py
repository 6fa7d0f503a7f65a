"""The whole run's history, as the rows of a heat map."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from gradexplorer.model.finding import Finding
from gradexplorer.model.trace import NO_GRADIENT, History, Period, Step, Trace, health_of
from gradexplorer.views.numbers import Figure, encode
from gradexplorer.views.page.schema import Cell, HistoryData, LossData

_FEW_PARAMETERS = 16
_MOST_ROWS = 48
_MOST_CURVES = 6


def history_data(
    trace: Trace, kept: Mapping[str, Step], findings: Sequence[Finding]
) -> HistoryData | None:
    history = trace.history
    columns = _columns(history.periods)
    if len(history.periods) < 2:
        return None
    cells = _Cells(history, columns)
    names = _in_forward_order(trace)
    # Those that never get a gradient have rows of their own, so that they hide no other's story.
    fed, unfed = ([pair for pair in names if cells.ever_fed[pair[0]] == k] for k in (True, False))
    rows = [row for part in (fed, unfed) for row in _rows(part, few=len(names) <= _FEW_PARAMETERS)]
    spans = [(column[0].first, max(period.last for period in column)) for column in columns]
    troubles = {key: _trouble(step) for key, step in kept.items()}
    told = {f._anchor.step: f for f in findings if f.kind == "loss-spike" and f._anchor}
    spiked = {spike.step for spike in trace.spikes}
    return {
        "spikes": [
            {"step": key, "index": step.index, "headline": told[step].message.partition("\n")[0]}
            for key, step in kept.items()
            if step in told
        ],
        "names": [name for name, _ in rows],
        "periods": spans,
        "optimizerSteps": [
            None if column[0].optimizer_step == column[0].first else column[0].optimizer_step
            for column in columns
        ],
        "opens": [
            _step_for(span, cells.is_broken(column), kept, troubles, spiked)
            for column, span in enumerate(spans)
        ],
        "losses": [
            {"name": name, "values": [_loss(column, series) for column in columns]}
            for series, name in enumerate(history.losses or ["loss"])
        ],
        "curves": _curves(columns),
        "scales": [column[-1].scale for column in columns],
        "norms": [cells.row(members) for _, members in rows],
    }


def _columns(periods: list[Period]) -> list[list[Period]]:
    """Losses that take turns, as a GAN's do, share a column."""
    columns: list[list[Period]] = []
    for period in periods:
        if not columns or any(other.series == period.series for other in columns[-1]):
            columns.append([])
        columns[-1].append(period)
    return columns


def _loss(column: list[Period], series: int) -> Figure | None:
    loss = next((period.loss for period in column if period.series == series), None)
    return None if loss is None else encode(loss)


def _curves(columns: list[list[Period]]) -> list[LossData]:
    """Only those that change, since a level line tells nothing that the details do not."""
    figures = [_figures_of(column) for column in columns]
    names = dict.fromkeys(name for each in figures for name in each)
    changing = [name for name in names if len({each[name] for each in figures if name in each}) > 1]
    return [
        {"name": name, "values": [encode(each[name]) if name in each else None for each in figures]}
        for name in changing[:_MOST_CURVES]
    ]


def _figures_of(column: list[Period]) -> dict[str, float]:
    ratios = [ratio for period in column for ratio in period.ratios if ratio != NO_GRADIENT]
    figures = {"update / weight": float(np.median(ratios))} if ratios else {}
    return figures | {name: figure for period in column for name, figure in period.figures.items()}


class _Cells:
    """What befell each name in each column."""

    def __init__(self, history: History, columns: list[list[Period]]) -> None:
        shape = len(history.names), len(columns)
        self._norms = np.full(shape, NO_GRADIENT)
        self._starved, self._zeroed = np.zeros(shape, bool), np.zeros(shape, bool)
        fed = np.zeros((len(history.names), len(history.losses) or 1), bool)  # by each loss
        for period in history.periods:
            norms = np.asarray(period.norms)  # a NaN or Inf may be left from another loss
            fed[: len(norms), period.series] |= np.isfinite(norms) & (norms != NO_GRADIENT)
        self.ever_fed = np.asarray(fed.any(axis=1))
        for column, periods in enumerate(columns):
            for period in periods:
                known = self._norms[: len(period.norms), column]
                np.maximum(known, period.norms, out=known)  # NaN wins, and NO_GRADIENT loses
                self._zeroed[list(period.zeroed), column] = True
                # A generator is not starved by the discriminator's loss, which never feeds it.
                owed = [i for i in period.starved if fed[i, period.series] or not self.ever_fed[i]]
                self._starved[owed, column] = True

    def is_broken(self, column: int) -> bool:
        return not np.isfinite(self._norms[:, column]).all()

    def row(self, members: list[int]) -> list[Cell]:
        largest = self._norms[members].max(axis=0)
        starved, zeroed = (each[members].max(axis=0) for each in (self._starved, self._zeroed))
        return list(map(_cell, largest, starved, zeroed))


def _cell(largest: float, starved: bool, zeroed: bool) -> Cell:
    if not math.isfinite(largest):
        return encode(largest)
    if starved or largest == NO_GRADIENT:
        return "none" if starved else "idle"
    return 0 if zeroed else encode(largest)


def _trouble(step: Step) -> tuple[bool, int]:
    """Whether a gradient is NaN or Inf, and how many are missing or zero."""
    arrived = step.backward.arrived if step.backward else {}
    gradients = [*arrived.values(), *(state.grad for state in step.leaves.values())]
    healths = (health_of(arrived.get(leaf)) for leaf, s in step.leaves.items() if s.trainable)
    lacking = sum(health in ("none", "zero") for health in healths) if step.backward else 0
    return any(each and each.non_finite for each in gradients), lacking


def _step_for(
    span: tuple[int, int],
    broken: bool,
    kept: Mapping[str, Step],
    troubles: dict[str, tuple[bool, int]],
    spiked: set[int],
) -> str | None:
    """The worst kept step in a column, which gave it its colour, else the nearest one like it."""

    def unfitness(key: str) -> tuple[bool, int, int, bool]:
        distance = max(span[0] - kept[key].index, kept[key].index - span[1], 0)
        return (
            troubles[key][0] != broken,
            distance,
            -troubles[key][1],
            kept[key].index not in spiked,
        )

    return min(kept, key=unfitness, default=None)


def _in_forward_order(trace: Trace) -> list[tuple[int, str]]:
    """The history's numbered names. It has them as their gradients arrived, last layer first."""
    used = [
        value.leaf.name
        for step in trace.steps
        for call in step.calls
        for value in call.inputs
        if value.leaf and call.outputs and call.outputs[0].node
    ]
    places = {name: place for place, name in enumerate(dict.fromkeys(used))}
    numbered = reversed(list(enumerate(trace.history.names)))
    return sorted(numbered, key=lambda pair: places.get(pair[1], len(places)))


def _rows(names: list[tuple[int, str]], few: bool) -> list[tuple[str, list[int]]]:
    """A row for each parameter if they are few, else for each layer, else for runs of layers."""
    if few or not names:
        return [(name, [index]) for index, name in names]
    layers: dict[str, list[int]] = {}
    for index, name in names:
        layers.setdefault(name.rpartition(".")[0] or name, []).append(index)
    labels = list(layers)
    length = math.ceil(len(labels) / _MOST_ROWS)
    runs = [labels[start : start + length] for start in range(0, len(labels), length)]
    return [
        (
            run[0] if len(run) == 1 else f"{run[0]} +{len(run) - 1}",
            [index for label in run for index in layers[label]],
        )
        for run in runs
    ]
