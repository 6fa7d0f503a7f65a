"""Statistics of tensors, taken without touching them.

CPU tensors are read in place through NumPy. Accelerator tensors are reduced where they are, and the
figures move in one transfer at `flush`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.stats import expanded, on_device, on_host, sparse
from gradexplorer.capture.stats.pieces import pieces_of
from gradexplorer.capture.torch_api import devices, internals
from gradexplorer.model.trace import SAMPLE_SIZE, Stats

_MAX_PENDING = 20_000
_PLAIN = (Tensor, torch.nn.Parameter)
_WIDE = (torch.float64, torch.int64, torch.int32)  # float32 cannot hold these


class Meter:
    def __init__(self, full: bool, gaps: Gaps) -> None:
        self.full = full
        self.uses_device = self.device_failed = False
        self.transfers = 0
        self._gaps = gaps
        self._host = on_host.Reducer(full)
        self._pending: dict[torch.device, on_device.Reducer] = {}
        self._arrivals: dict[torch.device, list[Callable[[], None]]] = {}
        self._after_flush: list[tuple[Stats, Callable[[], None]]] = []

    def measure(self, tensor: Tensor) -> Stats:
        """Figures for the tensor as it is now. They are complete only after `flush`."""
        try:
            if _is_ordinary(tensor) and tensor.is_cpu:
                # Not Tensor.numpy(), which forbids resizing the storage from then on.
                array = np.from_dlpack(_Capsule(tensor))
                if 0 not in array.strides:
                    return self._host.reduce(array)
            if internals.dispatch_mode_count():
                # Selective checkpointing would cache our operations and corrupt gradients.
                with internals.without_dispatch_modes():
                    return self._measure(tensor)
            return self._measure(tensor)
        except (RuntimeError, TypeError, ValueError, BufferError, MemoryError) as error:
            self.device_failed |= not tensor.is_cpu
            return Stats(0, note=f"not measured: {_gist(error)}")

    def read(self, figures: Tensor, take: Callable[[on_host.Array], None]) -> None:
        """Hands over figures worked out elsewhere: at once, or from a device at `flush`."""
        if figures.is_cpu:
            take(figures.numpy())
        else:
            self._reducer_on(figures.device).carry(figures, take)

    def after_transfer(self, device: torch.device, action: Callable[[], None]) -> None:
        """Once the copies that have been started from this device are complete."""
        self._reducer_on(device)
        self._arrivals.setdefault(device, []).append(action)

    def flush(self) -> None:
        self._host.settle()
        if not self._pending or any(map(devices.is_capturing, self._pending)):
            return
        with internals.unobserved(), internals.without_dispatch_modes():
            while self._pending:
                self._transfer(*self._pending.popitem())
        while self._after_flush:
            stats, finish = self._after_flush.pop()
            if stats.measured:
                finish()

    def _transfer(self, device: torch.device, reducer: on_device.Reducer) -> None:
        self.transfers += 1
        arrivals = self._arrivals.pop(device, [])
        try:
            reducer.collect()
            while arrivals:
                arrivals.pop()()
        except RuntimeError as error:  # after a device-side assert every call raises
            self.device_failed = True
            self._gaps.failed(f"The latest figures were lost with {device}: {_gist(error)}.")

    def _reducer_on(self, device: torch.device) -> on_device.Reducer:
        if device not in self._pending:
            self._pending[device] = on_device.Reducer(device, self.full)
        return self._pending[device]

    def _measure_on_device(self, tensor: Tensor) -> Stats:
        reducer = self._reducer_on(tensor.device)
        stats = reducer.reduce(tensor)
        if reducer.measurements >= _MAX_PENDING:
            self.flush()
        return stats

    def _measure_on_host(self, tensor: Tensor) -> Stats:
        count = tensor.numel()
        if count <= on_host.PIECE:
            return self._host.reduce(_as_floats(tensor))
        return self._host.reduce_pieces(count, map(_as_floats, pieces_of(tensor, on_host.PIECE)))

    def _measure(self, tensor: Tensor) -> Stats:
        if (
            type(tensor) not in _PLAIN
            or tensor.layout is not torch.strided
            or tensor.is_nested
            or tensor.is_meta
            or tensor.is_quantized
            or internals.is_batched(tensor)
        ):
            return self._measure_unusual(tensor)
        count, note = tensor.numel(), ""
        if count == 0:
            return Stats(0, True, note="empty")
        if not tensor.is_cpu:
            self.uses_device = True
            if devices.is_capturing(tensor.device):
                self._gaps.not_observed("Work captured in a CUDA graph was not measured.")
                return Stats(count, note="not measured: captured in a CUDA graph")
        if tensor.data_ptr() == tensor.storage_offset() * tensor.element_size():  # a null pointer
            if not internals.is_symbolic_zero(tensor):
                return Stats(count, note="not measured: its memory was freed")
            tensor = tensor.detach().clone()
        if count > SAMPLE_SIZE and not tensor.is_contiguous() and expanded.repeats(tensor):
            return self._measure_expanded(tensor)
        tensor = tensor.detach()
        if tensor.is_complex():
            tensor, note = tensor.abs(), "magnitudes of complex numbers"
        stats = self._measure_on_host(tensor) if tensor.is_cpu else self._measure_on_device(tensor)
        stats.note = note
        return stats

    def _measure_expanded(self, tensor: Tensor) -> Stats:
        """Reads each stored element once: laid out in full, the tensor might not fit in memory."""
        core = expanded.core_of(tensor)
        stats = self._measure(core)
        return self._then(stats, partial(expanded.scale_up, stats, core.shape, tensor.shape))

    def _then(self, stats: Stats, finish: Callable[[], None]) -> Stats:
        """Once the figures are there."""
        if stats.measured:
            self._host.settle()
            finish()
        else:
            self._after_flush.append((stats, finish))
        return stats

    def _measure_unusual(self, tensor: Tensor) -> Stats:
        if (shard := internals.local_shard(tensor)) is not None:
            return self._measure_part(shard, "local shard")
        if torch.nn.parameter.is_lazy(tensor):
            return Stats(0, note="not measured: not initialised yet")
        if tensor.is_meta:
            return Stats(tensor.numel(), note="not measured: a meta tensor holds no data")
        if internals.is_batched(tensor):
            return Stats(0, note="not measured: inside vmap")
        if tensor.is_nested or tensor.layout is not torch.strided:
            # Not detach(), which would repeat torch's warning that these layouts are in beta.
            with torch.no_grad():
                values = internals.stored_values(tensor)
            if tensor.is_nested:
                return self._measure_part(values, "all parts of a nested tensor")
            stats = self._measure(values)
            stats.note = sparse.NOTE
            return self._then(stats, partial(sparse.add_zeros, stats, tensor.numel(), self.full))
        if tensor.is_quantized:
            return self._measure_part(tensor.dequantize(), "dequantised")
        if internals.wraps_other_tensors(tensor):
            return Stats(0, note=f"not measured: a {type(tensor).__name__}")
        return self._measure(tensor.detach().as_subclass(Tensor))

    def _measure_part(self, part: Tensor, note: str) -> Stats:
        stats = self._measure(part)
        stats.note = note if stats.count else f"{note}, empty"
        return stats


def serves_views(stats: Stats | None) -> bool:
    """Whether these figures also hold for the same elements in another order."""
    return (
        stats is not None and stats.measured and stats.count > SAMPLE_SIZE and not stats.first_bad
    )


def ordinary_array(tensor: Tensor) -> on_host.Array | None:
    """As `array_of`, quickly, and only for the commonest tensors."""
    return np.from_dlpack(_Capsule(tensor)) if _is_ordinary(tensor) and tensor.is_cpu else None


def array_of(tensor: Tensor) -> on_host.Array | None:
    """A CPU tensor's own memory, if NumPy can describe it."""
    try:
        readable = (
            type(tensor) in _PLAIN and tensor.layout is torch.strided and not tensor.is_nested
        )
        return np.from_dlpack(_Capsule(tensor)) if readable and tensor.numel() else None
    except (RuntimeError, TypeError, ValueError, BufferError):
        return None


def _as_floats(tensor: Tensor) -> on_host.Array:
    wanted = torch.float64 if tensor.dtype in _WIDE else torch.float32
    return np.from_dlpack(_Capsule(tensor.resolve_neg().to(wanted)))


def _gist(error: Exception) -> str:
    return re.split(r"[.\n]", str(error), maxsplit=1)[0][:120]


class _Capsule:
    """Hands a tensor's memory to NumPy without the checks of `Tensor.__dlpack__`."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self, **_: object) -> Any:
        return internals.to_dlpack(self.tensor)


def _is_ordinary(tensor: Tensor) -> bool:
    """A quick test for the commonest tensors, whose memory can be read as it is."""
    try:
        return (
            type(tensor) in _PLAIN
            and tensor.dtype is torch.float32
            and not tensor.is_nested
            and tensor.data_ptr() != 4 * tensor.storage_offset()
            and tensor.numel() > 0
            and not tensor.is_neg()
        )
    except RuntimeError:  # sparse and batched tensors have no address
        return False
