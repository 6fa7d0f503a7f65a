"""Adds a step's updates, terms and idle units to its period of the history."""

from __future__ import annotations

import math

import numpy as np

from gradexplorer.model.trace import NO_GRADIENT, STUCK_UNITS, Period, Step

_MAX_TERMS = 8


def add_figures(period: Period, step: Step, columns: dict[str, int]) -> None:
    updates = {leaf.name: state.update for leaf, state in step.leaves.items() if state.update}
    ratios = [NO_GRADIENT] * len(columns) if updates else []
    for name, update in updates.items():
        if name in columns and (ratio := update.ratio) is not None:
            ratios[columns[name]] = ratio
    later = Period(step.index, step.index, None, (), ratios=ratios)
    outputs = (call.outputs[0] for call in step.calls if call.outputs)
    if stuck := [value.units.stuck for value in outputs if value.units]:
        later.figures[STUCK_UNITS] = max(stuck)
    terms = step.backward.terms if step.backward else ()
    add_terms(later, [(term.name, term.amount) for term in terms if term.amount is not None])
    merge_figures(period, later)


def add_terms(period: Period, terms: list[tuple[str, float]]) -> None:
    period.figures.update({f"term {name}": amount for name, amount in terms[:_MAX_TERMS]})


def merge_figures(into: Period, later: Period) -> None:
    """Keeps the larger of each, or a NaN."""
    if len(later.ratios):
        short, long = sorted((into.ratios, later.ratios), key=len)
        ratios = np.array(long)
        ratios[: len(short)] = np.maximum(ratios[: len(short)], short)
        into.ratios = ratios  # type: ignore[assignment]
    for name, figure in later.figures.items():
        known = into.figures.get(name, figure)
        into.figures[name] = known if math.isnan(known) else max(figure, known)
