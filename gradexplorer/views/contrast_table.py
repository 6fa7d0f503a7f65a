"""Two runs' parameters as a pandas table."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from gradexplorer.model.contrast import Contrast, StepPair
from gradexplorer.model.trace import Leaf, LeafState, health_of

_SIDES = ("before", "after")
_FIGURES = ("value_norm", "grad_norm", "update_size")
_COLUMNS = {
    "step": "int64",
    "rank": "Int64",
    "name": "object",
    "name_before": "object",
    "status": "object",
    "value_difference": "float64",
    "grad_difference": "float64",
    "grad_factor": "float64",
    **{f"health_{side}": "object" for side in _SIDES},
    **{f"{figure}_{side}": "float64" for figure in _FIGURES for side in _SIDES},
}


def parameters_table(contrast: Contrast) -> pd.DataFrame:
    rows = [row for pair in contrast.pairs for row in _rows(pair)]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _rows(pair: StepPair) -> Iterator[dict[str, object]]:
    for new in pair.after.leaves:
        old = pair.leaves.get(new)
        yield _row(pair, old if old in pair.before.leaves else None, new)
    matched = {pair.leaves.get(new) for new in pair.after.leaves}
    for old in pair.before.leaves:
        if old not in matched:
            yield _row(pair, old, None)


def _row(pair: StepPair, old: Leaf | None, new: Leaf | None) -> dict[str, object]:
    states = (pair.before.leaves[old] if old else None), (pair.after.leaves[new] if new else None)
    value = states[1] and states[1].value
    weights = value and pair.value_gaps.get(value)
    grads = new and (pair.grad_gaps.get(new) or (value and pair.gradient_gaps.get(value)))
    changed = any(gap and gap.differs for gap in (weights, grads)) or new in pair.update_gaps
    status = "changed" if changed else "same" if weights or grads else "unknown"
    row: dict[str, object] = {
        "step": pair.after.index,
        "rank": pair.traces[1].rank,
        "name": new.name if new else old and old.name,
        "name_before": old and old.name,
        "status": "added" if old is None else "removed" if new is None else status,
        "value_difference": weights and weights.size,
        "grad_difference": grads and grads.size,
        "grad_factor": grads and grads.factor,
    }
    for side, state in zip(_SIDES, states, strict=True):
        row |= {f"{name}_{side}": figure for name, figure in _figures(state).items()}
    return row


def _figures(state: LeafState | None) -> dict[str, object]:
    if state is None:
        return {}
    weights = state.value.stats if state.value else state.idle
    return {
        "health": health_of(state.grad),
        "value_norm": weights and weights.norm,
        "grad_norm": state.grad and state.grad.norm,
        "update_size": state.update and state.update.size,
    }
