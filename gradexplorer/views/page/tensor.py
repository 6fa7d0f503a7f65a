"""One tensor, opened: a plane of it or its images, and its figures along each axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradexplorer.model.axes import profile_of
from gradexplorer.model.store import Array, Store
from gradexplorer.model.summaries import profile_for
from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.graph.tensors import Side, held_by, ticket_of
from gradexplorer.views.page.axes import axes_data, differences
from gradexplorer.views.page.pixels import channels_of, images_data, plane_data
from gradexplorer.views.page.schema import AxisData, OpenedData, TensorRequest

Namer = Callable[[Store], str]  # gives the variable that holds its run


class Place(NamedTuple):
    graph: StepGraph
    box: Box
    output: int

    def scale(self, side: Side) -> float:
        """A GradScaler's factor, which the figures leave out."""
        backward = self.graph.step.backward
        is_scaled = side == "gradient" and backward and self.box not in self.graph.roots
        return backward.scale if backward and is_scaled else 1.0

    def numbers(self, side: Side) -> Array:
        array, scale = held_by(*self, side).numbers(), self.scale(side)
        return array if scale == 1 else array / np.float32(scale)


def figures_of(place: Place, side: Side) -> list[AxisData]:
    """Without the tensor, those that a file has kept."""
    profile = profile_for(place.graph.trace, ticket_of(*place, side), with_figures=True)
    return axes_data(profile, place.scale(side)) if profile else []


def difference(before: Place, after: Place, side: Side) -> Array:
    old, new = before.numbers(side), after.numbers(side)
    if old.shape != new.shape:
        raise LookupError(f"Their shapes differ: {old.shape} before, and {new.shape} after.")
    kind = np.result_type(old, new, np.float32)
    with np.errstate(all="ignore"):
        change = np.asarray(np.subtract(new, old, dtype=kind))
    change[(old == new) | ((old != old) & (new != new))] = 0
    return change


def describe_difference(change: Array) -> OpenedData:
    count = int(np.count_nonzero(change))
    total = f"{count:,} of {change.size:,} elements differ." if count else "They are equal."
    words = differences(profile_of((change != 0).astype(np.float32), False))
    return {"axes": axes_data(profile_of(change, True)), "words": [total, *words]}


def pictured(array: Array, request: TensorRequest, is_difference: bool = False) -> OpenedData:
    data: OpenedData = {"shape": list(array.shape)}
    if not array.size:
        return data | {"problem": "It has no elements."}
    array = array.reshape(array.shape or (1,))
    if not is_difference and (channels := channels_of(array.shape)) is not None:
        data["channels"] = channels
        if request["slicing"] is None:
            return data | {"images": images_data(array, channels, request["firstImage"])}
    return data | {"plane": plane_data(array, request["slicing"], is_difference)}


def code_for(place: Place, side: Side, run: str) -> str:
    """By its name where that is its own, since ids change with the program."""
    graph, box, output = place
    name = box.values[output].name if box.values else box.name
    is_own = (
        name
        and sum(name in (each.name, *(v.name for v in each.values)) for each in graph.boxes) == 1
    )
    is_drawn = box in graph.boxes
    node = f"{name!r}, step={graph.step.index}" if is_own and is_drawn else repr(box.id)
    return f"{run}.{'value' if side == 'value' else 'grad'}({node})"
