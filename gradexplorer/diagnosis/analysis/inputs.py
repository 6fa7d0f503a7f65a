"""Finds data that enters the model far from the scale that its initialisation expects."""

from __future__ import annotations

import math
from collections.abc import Iterable

from gradexplorer.model.dataflow import ancestors, is_in_model
from gradexplorer.model.trace import Call, Value
from gradexplorer.operations import has

_UNSCALED = 8.0  # a root mean square, where initialisations expect about 1

STANDARDISE = "Standardise the data first: subtract each feature's mean and divide by its spread."


def size_of_elements(value: Value | None) -> float:
    stats = value.stats if value is not None else None
    return stats.norm / math.sqrt(stats.count) if stats and stats.count else 0.0


def unscaled_input(values: Iterable[Value]) -> Call | None:
    """The first layer behind these that is given such data, with no normalisation in between."""
    behind = ancestors(values, lambda value: value.node is not None and not has(value.call, "norm"))
    for value in behind:
        call = value.call
        if call and value.node and has(call, "layer", "recurrent") and is_in_model(call):
            data = call.inputs[0]
            if not data.requires_grad and not data.leaf and size_of_elements(data) > _UNSCALED:
                return call
    return None
