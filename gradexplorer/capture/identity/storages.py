"""Follows writes by storage, so that a change made through one view shows in all the others."""

from __future__ import annotations

import bisect
import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from gradexplorer.capture.identity.leaves import hold, is_parameter
from gradexplorer.capture.stats.meter import array_of
from gradexplorer.model.trace import Call, Leaf, Memory, Site, Value

# Pretrained weights are mapped from a file, which looks the same as sharing them with NumPy.
_LARGEST_SHARED_PARAMETER = 1 << 16  # bytes
_MAX_CHECKSUMS = 256


@dataclass(slots=True, eq=False)
class Store:
    """A live storage, or one parameter's part of a flat buffer."""

    reference: Callable[[], Any]
    memory: Memory
    latest: Value | None = None  # the last value made on it
    writer: Call | None = None  # the last call that wrote into it
    written: Value | None = None  # and what that wrote
    leaf: Leaf | None = None  # whose data it is
    grad_of: Leaf | None = None  # whose gradient it is
    read_at: Site | None = None  # and the line that fetched it
    # By offset, shape and strides. None unless something other than torch can write into it.
    checksums: dict[object, int] | None = None
    split: _Split | None = None
    number: int = 0  # given once a node has saved it

    def renew(self, writer: Call | None) -> None:
        self.memory.overwritten_by = writer
        self.memory, self.writer, self.written = Memory(), writer, None


@dataclass(slots=True)
class _Split:
    """A buffer that holds several parameters, as cuDNN makes for an RNN. Positions are in bytes."""

    starts: list[int] = field(default_factory=list)
    parts: list[tuple[int, Store]] = field(default_factory=list)  # each with its end


class Storages:
    def __init__(self) -> None:
        self._stores: dict[int, Store] = {}
        self._numbered = 0

    def of(self, tensor: Tensor) -> Store:
        whole = self._whole(tensor)
        if whole.split is None and type(tensor) is Tensor:
            return whole
        return _part(whole, tensor) or whole

    def hold_on(self, tensor: Tensor) -> tuple[int, int, Leaf | None] | None:
        """As in `Node.holds`. None for a parameter's memory, and for a tensor that has none."""
        whole = self._whole(tensor)
        leaf, storage = whole.leaf, whole.reference()
        is_weight = is_parameter(tensor) or whole.split or (leaf and leaf.is_parameter)
        if is_weight or storage is tensor:
            return None
        if not whole.number:
            whole.number = self._numbered = self._numbered + 1
        return whole.number, storage.nbytes(), leaf

    def overwrite(self, tensor: Tensor, call: Call | None) -> list[Store]:
        """The stores that the write reaches, the tensor's own first."""
        store, whole = self.of(tensor), self._whole(tensor)
        reached = [store] if store is whole else [store, whole]
        if store.split is not None:
            reached += [part for _, part in store.split.parts]
        for each in reached:
            each.renew(call)
            if each.checksums:
                each.checksums.clear()
        return reached

    def expose(self, tensor: Tensor) -> None:
        """From now on it may change with no sign in its version."""
        store = self.of(tensor)
        if store.checksums is None and tensor.is_cpu:
            store.checksums = {}
            changed_unseen(store, tensor)

    def sweep(self) -> None:
        self._stores = {k: s for k, s in self._stores.items() if s.reference() is not None}

    def forget_all(self) -> None:
        self._stores.clear()

    def _whole(self, tensor: Tensor) -> Store:
        try:
            holder: Any = tensor.untyped_storage()
        except (RuntimeError, ValueError):  # sparse tensors and wrappers have none
            holder = tensor
        store = self._stores.get(id(holder))
        if store is None or store.reference() is not holder:
            reference = hold(tensor) if holder is tensor else weakref.ref(holder)
            store = self._stores[id(holder)] = Store(reference, Memory())
            if holder is not tensor and not holder.resizable() and _may_be_shared(tensor, holder):
                store.checksums = {}
        return store


def changed_unseen(store: Store, tensor: Tensor) -> bool:
    """Whether an exposed tensor's bytes differ from when this was last asked."""
    checksums = store.checksums
    if checksums is None or (array := array_of(tensor)) is None:
        return False
    if 0 in array.strides:
        array = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    region = tensor.storage_offset(), array.shape, array.strides
    checksum = zlib.crc32(np.ascontiguousarray(array).data)
    if len(checksums) >= _MAX_CHECKSUMS and region not in checksums:
        del checksums[next(iter(checksums))]
    if checksums.setdefault(region, checksum) == checksum:
        return False
    checksums.clear()
    checksums[region] = checksum
    return True


def _may_be_shared(tensor: Tensor, storage: Any) -> bool:
    return tensor.is_cpu and (
        not is_parameter(tensor) or storage.nbytes() <= _LARGEST_SHARED_PARAMETER
    )


def _part(whole: Store, tensor: Tensor) -> Store | None:
    storage = whole.reference()
    if storage is tensor or tensor.is_nested or (whole.split is None and not is_parameter(tensor)):
        return None
    try:
        start = int(tensor.storage_offset()) * tensor.element_size()
        end = start + tensor.nbytes
    except RuntimeError:  # a lazy parameter
        return None
    split = whole.split or _Split()
    index = bisect.bisect_right(split.starts, start)
    if index and start < end <= split.parts[index - 1][0]:
        return split.parts[index - 1][1]
    if not is_parameter(tensor) or not 0 < tensor.nbytes < storage.nbytes():
        return None
    part = Store(whole.reference, Memory(), writer=whole.writer)
    if whole.latest is not None and whole.latest.shape == tensor.shape:
        part.latest = whole.latest  # which it may have been made from
    whole.split = split
    split.starts.insert(index, start)
    split.parts.insert(index, (end, part))
    return part
