"""A tensor's bits into the store, and out again."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gradexplorer.capture.identity.leaves import dtype_name
from gradexplorer.capture.identity.storages import Store
from gradexplorer.capture.stats.expanded import core_of, repeats
from gradexplorer.capture.stats.meter import Meter, array_of
from gradexplorer.capture.torch_api import devices, internals
from gradexplorer.model.store import Held
from gradexplorer.model.trace import Memory

_NAMES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128 bfloat16"
_DTYPES = frozenset(getattr(torch, name) for name in _NAMES.split())


class Lead(NamedTuple):
    """The way back to a tensor that was not copied, for as long as its storage is untouched."""

    store: Store
    memory: Memory
    dtype: torch.dtype
    layout: tuple[Any, ...]  # its offset, shape and strides
    size: int  # of the storage
    itself: Callable[[], Tensor | None]  # which spares making another

    def follow(self) -> Tensor | None:
        storage = self.store.reference()
        if storage is None or self.store.memory is not self.memory or storage.nbytes() != self.size:
            return None
        tensor = self.itself()
        if tensor is not None and tensor.untyped_storage() is storage:
            return tensor if _layout_of(tensor) == self.layout else None
        try:
            with internals.without_dispatch_modes():
                empty = torch.empty(0, dtype=self.dtype, device=storage.device)
                return empty.set_(storage, *self.layout)
        except RuntimeError:  # the device has failed, or has no such operation
            return None


def lead_to(tensor: Tensor, store: Store) -> Lead:
    size = tensor.untyped_storage().nbytes()
    # A reference to a weight would keep it from being swapped.
    itself = weakref.ref(tensor) if type(tensor) is Tensor else lambda: None
    return Lead(store, store.memory, tensor.dtype, _layout_of(tensor), size, itself)


def _layout_of(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def is_copyable(tensor: Tensor) -> bool:
    return (
        tensor.dtype in _DTYPES
        and tensor.layout is torch.strided
        and internals.is_readable(tensor)
        and (tensor.is_cpu or not (tensor.is_meta or devices.is_capturing(tensor.device)))
    )


def is_as_stored(tensor: Tensor) -> bool:
    return not (tensor.is_conj() or tensor.is_neg())


def size_of(tensor: Tensor) -> int:
    """An expanded tensor's elements are copied once each."""
    sizes = (size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride)
    return math.prod(sizes) * tensor.element_size()


def copy(tensor: Tensor, meter: Meter, take: Callable[[Held], None]) -> None:
    """At once, or from a device with the meter's next transfer, so that nothing waits for it."""
    dtype, shape = dtype_name(tensor), tuple(tensor.shape)
    with internals.without_dispatch_modes():
        core = core_of(tensor) if repeats(tensor) else tensor.detach()
        core = core.resolve_conj().resolve_neg()
        host = core if core.is_cpu else core.to("cpu", non_blocking=True)
        bits = host.view(torch.int16) if dtype == "bfloat16" else host

    def arrived() -> None:
        found = array_of(bits)
        array = np.zeros(shape, dtype_name(bits)) if found is None else found.copy("K")
        take(Held(array if array.shape == shape else np.broadcast_to(array, shape), dtype))

    if tensor.is_cpu:
        arrived()
    else:
        meter.after_transfer(tensor.device, arrived)


def tensor_from(held: Held, order: Literal["C", "K"] = "C") -> Tensor:
    """A copy, which its owner may change. "K" keeps its layout, and so how kernels round."""
    with internals.unobserved(), internals.without_dispatch_modes():
        return torch.from_numpy(np.array(held.array, order=order)).view(getattr(torch, held.dtype))
