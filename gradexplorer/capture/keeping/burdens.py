"""Finds the few rows of a batch that carry its loss, and what is odd about their data."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from gradexplorer.capture.arguments import Op
from gradexplorer.capture.keeping.keeper import Keeper
from gradexplorer.capture.keeping.shelves import BATCH
from gradexplorer.capture.tape.repeats import can_repeat
from gradexplorer.capture.tape.script import mapped
from gradexplorer.capture.torch_api import devices, internals
from gradexplorer.model.dataflow import ancestors, is_in_model
from gradexplorer.model.store import Array
from gradexplorer.model.trace import Backward, Burden, Call, Outlier, Value, scalar_of
from gradexplorer.operations import has
from gradexplorer.operations.lineage import batch_of
from gradexplorer.operations.summands import amount_of, parts_of, slope_of

_MOST_LOSSES, _MOST_ROWS = 8, 4
_APART, _MOST_OF_IT = 4.0, 0.5  # times the next row's loss; and of the whole loss
# A row is garbage if it does worse than guessing among so many classes, over so many positions,
# while the others score at most this share of guessing, and the next of them this share of its own.
_CLASSES, _POSITIONS, _LEARNT, _NEXT = 20, 8, 0.75, 0.75
_FAR = 10  # times the other rows' spread


class _Spread(NamedTuple):
    """A term of the loss, element by element."""

    values: tuple[Value, ...]  # whose rows it has
    ticket: int
    amount: float
    sign: float
    classes: int


class Burdens:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._unreduced: dict[Call, int] = {}
        self.has_long_rows = False  # the latest loss had many positions for each sample

    def loss_called(self, op: Op, args: Any, kwargs: Any, call: Call) -> None:
        """It gave one number, so it is asked again for each element's."""
        value = call.outputs[0]
        is_reduced = value.node and value.shape == () and isinstance(kwargs.get("reduction"), str)
        if not is_reduced or len(self._unreduced) >= _MOST_LOSSES:
            return
        # One that broadcasts would repeat its warning.
        is_quiet = has(call, "classifies") or len({each.shape for each in call.inputs[:2]}) == 1
        is_live = not devices.is_capturing(torch.device(value.device))
        if is_quiet and is_live and can_repeat(op, args, kwargs):
            plain = {name: None for name in ("size_average", "reduce") if name in kwargs}
            try:
                with internals.without_dispatch_modes():
                    args, kwargs = mapped(_detached, (args, kwargs | plain | {"reduction": "none"}))
                    elements = op.function(*args, **kwargs)
            except (RuntimeError, ValueError):  # there is no room, or it has no such form
                return
            self._unreduced[call] = self._keeper.take(elements, BATCH)

    def find(self, backward: Backward) -> Burden | None:
        spread = max(self._spreads(backward), key=lambda each: each.amount, default=None)
        self._unreduced.clear()
        held = self._keeper.store.get(spread.ticket) if spread else None
        batch = batch_of(spread.values) if spread else None
        count = batch.shape[0] if batch and batch.shape else 0
        if not (spread and held and batch and count > 1 and held.array.size % count == 0):
            return None
        elements = spread.sign * held.numbers().reshape(count, -1).astype(float)
        if not (elements.size and np.isfinite(elements).all()):
            return None
        backward.was_split = True
        self.has_long_rows = spread.classes >= _CLASSES and elements.shape[1] >= _POSITIONS
        elements -= min(elements.min(), 0.0)
        sums, positions = elements.sum(1), np.count_nonzero(elements, 1)  # padding scores 0
        means = sums / np.maximum(positions, 1)
        order = np.argsort(-means)
        guessing = math.log(spread.classes) if self.has_long_rows else math.inf
        garbage = _garbage(means[order], positions[order], guessing)
        rows = order[: garbage or _outstanding(means[order])]
        loss = abs(scalar_of(backward.roots[0].stats) or 0.0) / backward.scale or math.inf
        share = min(spread.amount / loss, 1.0) * sums[rows].sum() / (sums.sum() or 1.0)
        if not len(rows) or not (garbage or share >= _MOST_OF_IT):
            return None
        others = float(np.median(means[order[len(rows) :]]))
        burden = Burden(batch, tuple(rows.tolist()), float(share), float(means[rows[0]]), others)
        burden.guessing = guessing if garbage else None
        found = self._outliers(spread.values, rows, count)
        burden.outlier = max(found, key=lambda pair: pair[0], default=(0, None))[1]
        return burden

    def _spreads(self, backward: Backward) -> Iterator[_Spread]:
        roots = backward.roots
        for part in parts_of(roots[0]) if len(roots) == 1 and roots[0].size == 1 else ():
            value, call, whole = part.value, part.value.call, part.whole
            amount = abs(amount_of(backward, value) or 0.0)
            sign = math.copysign(1.0, slope_of(backward, value) or 1.0)
            if call is not None and call in self._unreduced:
                shape = call.inputs[0].shape or ()
                classes = shape[1] if has(call, "classifies") and len(shape) > 1 else 0
                yield _Spread(call.inputs[1::-1], self._unreduced[call], amount, sign, classes)
            elif value.size > 1 and value.node and whole and whole.value.size == 1:
                yield _Spread((value,), value.ticket, amount, sign, 0)

    def _outliers(
        self, values: tuple[Value, ...], rows: Array, count: int
    ) -> Iterator[tuple[float, Outlier]]:
        """Among the data that meets the weights or the prediction."""
        lineage = ancestors(values, lambda value: value.leaf is None)
        beside = ancestors(values, lambda v: not (v.leaf or (v.call and is_in_model(v.call))))
        for value, fed in lineage.items():
            meets = fed is None or fed.node is not None or (fed.call and is_in_model(fed.call))
            is_data = value.node is None and self._keeper.rank_of(value.ticket) >= BATCH
            held = self._keeper.store.get(value.ticket) if meets and is_data else None
            if held and value.differentiable and value.shape and value.shape[0] % count == 0:
                numbers = held.numbers().reshape(count, -1)
                ends = np.stack([numbers.min(1), numbers.max(1)], 1).astype(float)
                others = np.delete(ends, rows, 0)
                low, high = float(others.min()), float(others.max())
                middle, reach = (low + high) / 2, (high - low) / 2
                element = max(ends[rows[0]].tolist(), key=lambda each: abs(each - middle))
                if math.inf > abs(element - middle) > _FAR * reach:
                    distance = abs(element - middle) / (reach or 1.0)
                    yield distance, Outlier(value, value in beside, element, low, high)


def _detached(item: Any) -> Any:
    return item.detach() if isinstance(item, torch.Tensor) else item


def _outstanding(means: Array) -> int:
    """How many of these, the largest first, stand apart from the rest."""
    top = means[: min(_MOST_ROWS, max(len(means) // 3, 1)) + 1]
    gaps = top[:-1] / np.maximum(top[1:], top[0] * 1e-9 or 1.0)
    return int(gaps.argmax()) + 1 if gaps.max() >= _APART else 0


def _garbage(means: Array, positions: Array, guessing: float) -> int:
    count = int(np.count_nonzero(means > guessing))
    if not 0 < count <= min(_MOST_ROWS, len(means) // 2) or positions[:count].min() < _POSITIONS:
        return 0
    others = means[count:][positions[count:] > 0]
    is_learnt = len(others) and np.median(others) <= _LEARNT * guessing
    return count if is_learnt and others[0] <= _NEXT * means[count - 1] else 0
