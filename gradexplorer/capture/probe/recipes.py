"""Notes how a step's tracked values were made, so that the store's tensors can make them again.

It holds no tensor and costs no work, until someone asks how the terms of the loss pull.
"""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gradexplorer.capture.arguments import Op
from gradexplorer.capture.keeping.copies import tensor_from
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.probe import shares
from gradexplorer.capture.tape.isolation import isolated
from gradexplorer.capture.tape.repeats import can_repeat, random_state
from gradexplorer.capture.tape.script import Entry, Slot, mapped
from gradexplorer.capture.tape.spots import Spot
from gradexplorer.model.store import Pulls, Store
from gradexplorer.model.trace import Backward, Leaf, Value

_MOST_CALLS = 20_000


class _Line(NamedTuple):
    spot: Spot
    args: Any
    kwargs: Any
    random_state: Any  # as an array
    outputs: tuple[Value, ...]


class Recipes:
    def __init__(self, parts: Parts) -> None:
        self._spots, self._keeper, self._tensors = parts.spots, parts.keeper, parts.tensors
        self._lines = deque[_Line](maxlen=_MOST_CALLS)

    def before_call(self, op: Op, operands: list[Tensor], kwargs: Any) -> Tensor | None:
        """The random state, if it draws."""
        played = self._spots.played
        return random_state(op, kwargs, operands) if played is None else played[1]

    def after_call(
        self,
        args: Any,
        kwargs: Any,
        state: Tensor | None,
        written: dict[int, Value],
        outputs: tuple[Value, ...],
    ) -> None:
        """`written` has what its targets were before it, by their ids."""
        spot, tensors = self._spots.running, self._tensors

        def value_of(item: Any) -> Any:
            if not isinstance(item, Tensor):
                return item
            entry = tensors.entry(item)
            return written.get(id(item)) or (entry.value if entry else _like(item))

        is_tracked = any(value.node for value in outputs)
        if is_tracked and (spot.is_taped or can_repeat(spot.op, args, kwargs)):
            numbers = state.numpy() if isinstance(state, Tensor) else None
            given = mapped(value_of, args), kwargs and mapped(value_of, kwargs)
            self._lines.append(_Line(spot, *given, numbers, outputs))

    def backward_ended(self, backward: Backward) -> None:
        if 0 < len(backward.terms) <= shares.MAX_TERMS and backward.failure is None:
            self._keeper.store.splits[backward.event.time] = partial(
                _split, [*self._lines], backward
            )
        self.forget()

    def forget(self) -> None:
        self._lines.clear()


def _like(tensor: Tensor) -> Value:
    """One that only lends its shape or its dtype."""
    return Value(None, None, "", str(tensor.device), False)


def _split(lines: list[_Line], backward: Backward, store: Store) -> Pulls:
    slots: dict[Value | Leaf, Slot] = {}

    def slot_of(inputs: list[Slot], item: Any) -> Any:
        if not isinstance(item, Value):
            return item
        # A write through one view shows in the others, here as it did there.
        while item.call and item.call.kind == "alias" and item.call.inputs and item.node:
            item = item.call.inputs[0]
        key = item.leaf if item.leaf and item.requires_grad else item
        inputs.append(slots.get(key) or slots.setdefault(key, _given(item, store)))
        return inputs[-1]

    with isolated(), torch.enable_grad():
        entries = []
        for position, (spot, args, kwargs, state, outputs) in enumerate(lines):
            inputs: list[Slot] = []
            args, kwargs = (mapped(partial(slot_of, inputs), each) for each in (args, kwargs))
            made = [slots.setdefault(value, Slot()) for value in outputs]
            note: Any = spot, None, None, None, None, None if state is None else torch.tensor(state)
            entries.append(Entry(note, position, args, kwargs, inputs, made, [], None, [*outputs]))
        try:
            return shares.pulls_of(_needed(entries, slots.get(backward.roots[0])), backward)
        except (RuntimeError, TypeError, ValueError, IndexError, MemoryError):
            return {}  # a tensor is not in the store, or the device is full


def _needed(entries: list[Entry], loss: Slot | None) -> list[Entry]:
    """Without what was only logged. Any write may matter, through a view."""
    wanted, found = {loss}, []
    for entry in reversed(entries):
        writes = entry.spot.writes and not wanted.isdisjoint(entry.inputs)
        if writes or entry.spot.op.writes or not wanted.isdisjoint(entry.outputs):
            wanted.update(entry.inputs)
            found.append(entry)
    return found[::-1]


def _given(value: Value, store: Store) -> Slot:
    """What a custom Function made stands as a leaf, so the weights after it are still judged."""
    if (held := store.get(value.ticket)) is None:
        return Slot()
    tensor = tensor_from(held, "K").requires_grad_(value.requires_grad)
    is_leaf = value.leaf is not None and value.requires_grad
    return Slot(tensor, tensor, is_leaf, value=value, device=torch.device(value.device))
