"""Writes down the torch calls of one forward pass, and runs them again on a graph of our own.

So a probe runs none of the program's modules or hooks, and touches neither its graph nor its
buffers. The tape holds no intermediate tensor: only copies of the weights and data, on the host.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from gradexplorer.capture.identity.leaves import hold
from gradexplorer.model.trace import Call, Value
from gradexplorer.operations import has

_MAX_ENTRIES = 20_000
_PLAIN = (Tensor, nn.Parameter)


@dataclass(slots=True, eq=False)
class Slot:
    """Stands for one tensor object, whatever is written into it."""

    given: Tensor | None = None  # None for what the tape computes
    is_weight: bool = False
    device: torch.device | None = None  # where it was
    value: Value | None = None  # the first that it held
    reference: Callable[[], Tensor | None] = lambda: None


@dataclass(slots=True, eq=False)
class Entry:
    function: Callable[..., Any]
    args: Any
    kwargs: Any
    inputs: list[Slot]
    autocast: tuple[str, torch.dtype | None]  # the type of device, and the dtype if it is on
    call: Call | None = None
    outputs: list[Slot] = field(default_factory=list)
    values: list[Value | None] = field(default_factory=list)  # of the outputs


class Tape:
    def __init__(self, value_of: Callable[[Tensor], Value | None]) -> None:
        self.entries: list[Entry] = []
        self.obstacle = ""  # why it cannot be replayed
        self.whole = True  # False if a tracked tensor came from work that is not on it
        self.size = 0  # of its copies, in bytes
        self._value_of = value_of
        self._slots: dict[int, Slot] = {}

    def begin(
        self,
        function: Callable[..., Any],
        args: Any,
        kwargs: Any,
        tensors: list[Tensor],
        writes: bool,
    ) -> Entry | None:
        """Before the call runs. It `writes` if it may change a tensor that it is given."""
        if not all(map(_is_plain, tensors)):
            self.obstacle = "the forward pass uses sparse, nested or other special tensors"
        elif len(self.entries) >= _MAX_ENTRIES:
            self.obstacle = f"the forward pass has more than {_MAX_ENTRIES:,} operations"
        if self.obstacle:
            return None
        inputs: list[Slot] = []

        def slot_of(item: Any) -> Any:
            if isinstance(item, Tensor):
                inputs.append(self._slot_of(item, writes and not inputs))
                return inputs[-1]
            return None if isinstance(item, torch.Generator) else item  # the program's is not ours

        kind = tensors[-1].device.type
        casts = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        autocast = kind, torch.get_autocast_dtype(kind) if casts else None
        return Entry(function, mapped(slot_of, args), mapped(slot_of, kwargs), inputs, autocast)

    def end(self, entry: Entry, result: Any) -> None:
        for slot in entry.inputs:
            if slot.value is None and (tensor := slot.reference()) is not None:
                slot.value = self._value_of(tensor)
        for tensor in tensors_of(result):
            value = self._value_of(tensor)
            entry.outputs.append(self._find(tensor) or self._add(tensor, Slot(value=value)))
            entry.values.append(value)
        self.entries.append(entry)

    def _slot_of(self, tensor: Tensor, written: bool) -> Slot:
        slot, value = self._find(tensor), self._value_of(tensor)
        if slot is not None and (not tensor.is_leaf or slot.value is value):
            return slot
        is_weight = tensor.is_leaf and (tensor.requires_grad or type(tensor) is nn.Parameter)
        self.whole &= tensor.is_leaf
        is_weight &= not written
        given = tensor.detach()
        # Frozen matrices are most of a fine-tuned model, and a replay only reads them.
        if not is_weight or tensor.requires_grad or tensor.ndim < 2:
            given = given.to("cpu", copy=True).requires_grad_(is_weight and tensor.requires_grad)
            self.size += given.nbytes
        return self._add(tensor, Slot(given, is_weight, tensor.device, value))

    def _find(self, tensor: Tensor) -> Slot | None:
        slot = self._slots.get(id(tensor))
        return slot if slot is not None and slot.reference() is tensor else None

    def _add(self, tensor: Tensor, slot: Slot) -> Slot:
        self._slots[id(tensor)], slot.reference = slot, hold(tensor)
        return slot


class Replay:
    """One more forward pass. The slots in `tracked` are data whose gradient is wanted."""

    def __init__(self, tracked: frozenset[Slot] = frozenset()) -> None:
        self._tracked = tracked
        self._tensors: dict[Slot, Tensor] = {}

    def __getitem__(self, slot: Slot) -> Tensor:
        if slot not in self._tensors:
            assert slot.given is not None
            given = slot.given.detach().requires_grad_() if slot in self._tracked else slot.given
            self._tensors[slot] = given.to(slot.device, copy=not slot.is_weight)
        return self._tensors[slot]

    def run(self, entry: Entry) -> None:
        def tensor_of(item: Any) -> Any:
            return self[item] if isinstance(item, Slot) else item

        args, kwargs = mapped(tensor_of, entry.args), mapped(tensor_of, entry.kwargs)
        if has(entry.call, "renormalises-table"):
            kwargs = {key: None if key == "max_norm" else item for key, item in kwargs.items()}
        kind, dtype = entry.autocast
        available = torch.amp.is_autocast_available(kind)
        with torch.autocast(kind, dtype, dtype is not None, False) if available else nullcontext():
            result = entry.function(*args, **kwargs)
        self._tensors.update(zip(entry.outputs, tensors_of(result), strict=False))

    def pass_through(self, entry: Entry) -> None:
        self._tensors[entry.outputs[0]] = self[entry.inputs[0]].clone()


def _is_plain(tensor: Tensor) -> bool:
    is_dense = tensor.layout is torch.strided and not tensor.is_nested
    return type(tensor) in _PLAIN and is_dense and not tensor.is_meta


def mapped(change: Callable[[Any], Any], item: Any) -> Any:
    if type(item) in (list, tuple):
        return type(item)(mapped(change, each) for each in item)
    if type(item) is dict:
        return {key: mapped(change, each) for key, each in item.items()}
    if isinstance(item, list | tuple) and any(isinstance(each, Tensor) for each in item):
        return tuple(mapped(change, each) for each in item)
    if type(item) is slice:
        return slice(*mapped(change, (item.start, item.stop, item.step)))
    return change(item)


def tensors_of(result: Any) -> Iterator[Tensor]:
    if isinstance(result, Tensor):
        yield result
    elif isinstance(result, list | tuple):
        for each in result:
            yield from tensors_of(each)
