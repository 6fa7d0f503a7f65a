"""Measures how many of each activation's units are dead, saturated or copies of each other.

An activation is only copied as it runs, a large one in part. Those of one shape are reduced
together when backward is called.
"""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.stats.on_host import Array
from gradexplorer.capture.torch_api import devices, internals
from gradexplorer.model.learning import STUCK_BATCHES, Units
from gradexplorer.model.trace import Call, Value
from gradexplorer.operations import entry_of, has
from gradexplorer.operations.entry import Plateau

_ELEMENTS, _MOST_WAITING = 1 << 15, 1 << 20
_FEWEST_UNITS, _MOST_UNITS = 16, 256  # that stand for a wide layer
_MAX_STREAKS = 256
_LOOK_BACK = 6  # calls, for the layer whose units these are
_SAME = 1e-5  # relative: rounding differs between the columns of a matrix product


class Activations:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._waiting: defaultdict[tuple[Plateau, object], list[tuple[Value, int, Tensor]]] = (
            defaultdict(list)
        )
        self._elements = 0
        # For activations that were reduced together: the batches seen, and each unit's idle streak.
        self._streaks: dict[object, tuple[int, Array]] = {}

    def add(self, call: Call, result: Tensor, plateau: Plateau) -> None:
        value = call.outputs[0]
        shape, stats = value.shape, value.stats
        if not self._meter.full or not shape or len(shape) < 2 or stats is None or stats.note:
            return
        if type(result) is not Tensor or not stats.count:
            return
        if internals.dispatch_mode_count():  # selective checkpointing would cache our copy
            with internals.without_dispatch_modes():
                self._copy(call, result, shape, plateau)
        elif _is_small(value, shape) and value.node and "result" in value.node.saved:
            # The commonest case needs no copy: backward would refuse a result that was changed.
            self._waiting[plateau, shape].append((value, shape[1], result.detach()))
            self._elements += stats.count
        else:
            self._copy(call, result, shape, plateau)
        if self._elements > _MOST_WAITING:
            self.reduce()

    def reduce(self) -> None:
        waiting, self._waiting, self._elements = self._waiting, defaultdict(list), 0
        if not waiting:
            return
        with internals.without_dispatch_modes():
            for (plateau, _), members in waiting.items():
                values, counts, copies = zip(*members, strict=True)
                if (batch := _stacked(copies)) is not None:
                    fill = partial(self._fill, values, counts, batch.shape[1])
                    self._meter.read(_figures(batch, plateau), fill)

    def forget_streaks(self) -> None:
        self._streaks.clear()

    def _copy(self, call: Call, result: Tensor, shape: tuple[int, ...], plateau: Plateau) -> None:
        part = result.detach()
        if len(shape) > 2 and _has_channels_first(call, shape):
            part = part.movedim(1, -1)
        count, size = part.shape[-1], math.prod(shape)
        if size > _ELEMENTS or count > _MOST_UNITS:
            wanted = min(max(count * _ELEMENTS // size, _FEWEST_UNITS), _MOST_UNITS)
            part = part[..., :: math.ceil(count / wanted)]
            part = part[:: math.ceil(part.numel() / _ELEMENTS)]
            size = part.numel()
        if size <= _MOST_WAITING:
            alike = (
                part.shape,
                part.dtype,
                part.is_cpu or (part.device, devices.stream_of(part.device)),
            )
            self._waiting[plateau, alike].append((call.outputs[0], count, part.clone()))
            self._elements += size

    def _fill(
        self, values: tuple[Value, ...], counts: tuple[int, ...], rows: int, figures: Array
    ) -> None:
        width = figures.shape[1] // 2
        flat, sums = figures[:, :width], figures[:, width:]
        idle = flat == rows
        same = (abs(sums[:, 1:] - sums[:, :-1]) <= _SAME * abs(sums[:, 1:])) & ~idle[:, 1:]
        same &= sums[:, 1:] != 0
        key = width, *(_identity(value.call) for value in values)
        batches, streaks = self._streaks.pop(key, (0, np.zeros(idle.shape, int)))
        batches, streaks = self._streaks[key] = batches + 1, (streaks + 1) * idle
        if len(self._streaks) > _MAX_STREAKS:
            del self._streaks[next(iter(self._streaks))]
        stuck = streaks >= min(batches, STUCK_BATCHES)
        shares = (
            flat.sum(1) / (rows * width),
            idle.sum(1) / width,
            stuck.sum(1) / width,
            same.sum(1) / max(width - 1, 1),
        )
        for value, count, row in zip(values, counts, np.transpose(shares).tolist(), strict=True):
            value.units = Units(count, row[0], row[1], row[2], row[3], batches, rows)


def _is_small(value: Value, shape: tuple[int, ...]) -> bool:
    is_plain = value.device == "cpu" and value.dtype == "float32" and len(shape) == 2
    return is_plain and shape[1] <= _MOST_UNITS and shape[0] * shape[1] <= _ELEMENTS


def _stacked(copies: tuple[Tensor, ...]) -> Tensor | None:
    if not copies[0].is_cpu and devices.is_capturing(copies[0].device):
        return None
    return torch.stack(copies).float().flatten(1, -2)


def _figures(batch: Tensor, plateau: Plateau) -> Tensor:
    """For each activation: in how many rows each unit is flat, then each unit's sum."""
    sums = batch.sum(1).nan_to_num_(0.0, 0.0, 0.0)
    distance = (batch.sub_(plateau.centre) if plateau.centre else batch).abs_()
    flat = distance.ge_(plateau.radius) if plateau.outside else distance.le_(plateau.radius)
    return torch.cat([flat.sum(1), sums], 1)


def _identity(call: Call | None) -> object:
    return call and (call.site, call.scope and call.scope.name)


def _has_channels_first(activation: Call, shape: tuple[int, ...]) -> bool:
    call: Call | None = activation
    for _ in range(_LOOK_BACK):
        if call is None or not call.inputs or has(call, "layer", "norm", "transport"):
            break
        call = call.inputs[0].call
    entry = entry_of(call)
    if "channels-first" in entry.traits:
        return True
    return len(shape) > 3 and not has(call, "layer", "norm")
