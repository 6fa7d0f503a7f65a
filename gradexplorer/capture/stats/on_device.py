"""Statistics for accelerators: no branch on the data, so nothing waits for the device.

Launching a kernel costs more than reducing a small tensor. So a small one is only copied, and later
reduced together with the others of its size. A large one is reduced at once, in pieces.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gradexplorer.capture.stats.on_host import Array
from gradexplorer.capture.stats.pieces import STRIDE, join, pieces_of
from gradexplorer.capture.torch_api import devices
from gradexplorer.model.checksum import PERIOD, UNIT, units_at
from gradexplorer.model.trace import SAMPLE_SIZE, Stats

_SMALL, _MOST_WAITING = 1 << 18, 1 << 21  # elements
# Counts are summed as floats, since MPS has no float64, and float32 is exact up to 2^24.
_SMALLEST_PIECE, _LARGEST_PIECE = 1 << 20, 1 << 24
_FIGURES = 11

Alike = tuple[int, torch.dtype, object]  # size, type and stream
Span = tuple[int, int]  # where a piece starts in its tensor, and the size of that


class Reducer:
    """The figures of one device."""

    def __init__(self, device: torch.device, full: bool) -> None:
        self.measurements = 0
        self._device, self._full = device, full
        self._waiting: defaultdict[Alike, list[tuple[Stats, Tensor]]] = defaultdict(list)
        self._elements_waiting = 0
        self._reduced: list[tuple[list[Stats], Tensor, Span]] = []
        self._weights: dict[object, Tensor] = {}  # by stream
        self._wholes: list[tuple[Stats, list[Stats]]] = []
        self._carried: list[tuple[Tensor, Callable[[Array], None]]] = []

    def reduce(self, tensor: Tensor) -> Stats:
        """The figures are filled in by `collect`."""
        stats = Stats(tensor.numel())
        self.measurements += 1
        if stats.count > _SMALL:
            self._reduce_large(stats, tensor)
            return stats
        copy = tensor.to(_working_type(tensor), memory_format=torch.contiguous_format, copy=True)
        alike = stats.count, copy.dtype, devices.stream_of(self._device)
        self._waiting[alike].append((stats, copy.view(-1)))
        self._elements_waiting += stats.count
        if self._elements_waiting > _MOST_WAITING:
            here = [key for key in self._waiting if key[2] == alike[2]]
            self._reduce_waiting(max(here, key=lambda k: k[0] * len(self._waiting[k])))
        return stats

    def carry(self, figures: Tensor, take: Callable[[Array], None]) -> None:
        """They leave the device with the rest."""
        self._carried.append((figures, take))

    def collect(self) -> None:
        """Fill in all the figures, with one transfer."""
        devices.wait_for_other_streams(self._device)
        for alike in list(self._waiting):
            self._reduce_waiting(alike)
        tensors = [rows for _, rows, _ in self._reduced] + [figures for figures, _ in self._carried]
        tensors = tensors or [torch.zeros(1, device=self._device)]  # copies wait for this too
        numbers = torch.cat([tensor.view(-1) for tensor in tensors]).tolist()
        start = 0
        for owners, rows, span in self._reduced:
            picks = _picks(span, owners[0].count)
            for stats in owners:
                _fill(stats, numbers[start : start + rows.shape[1]], picks, self._full)
                start += rows.shape[1]
        for figures, take in self._carried:
            take(np.reshape(numbers[start : start + figures.numel()], figures.shape))
            start += figures.numel()
        for stats, parts in self._wholes:
            join(stats, parts)

    def _reduce_waiting(self, alike: Alike) -> None:
        owners, copies = zip(*self._waiting.pop(alike), strict=True)
        self._elements_waiting -= len(owners) * owners[0].count
        self._reduce_rows(list(owners), torch.stack(copies), (0, owners[0].count))

    def _reduce_large(self, stats: Stats, tensor: Tensor) -> None:
        half_its_bytes = tensor.nbytes // (2 * _working_type(tensor).itemsize)
        limit = min(max(half_its_bytes, _SMALLEST_PIECE), _LARGEST_PIECE)
        parts, start = [], 0
        for piece in pieces_of(tensor.view(-1) if tensor.is_contiguous() else tensor, limit):
            parts.append(Stats(piece.numel()))
            self._reduce_rows(parts[-1:], piece[None], (start, stats.count))
            start += piece.numel()
        self._wholes.append((stats, parts))

    def _reduce_rows(self, owners: list[Stats], tensors: Tensor, span: Span) -> None:
        weights = None
        if self._full and span[1] > SAMPLE_SIZE:
            stream, phase = devices.stream_of(self._device), span[0] % PERIOD
            if stream not in self._weights:  # made there, since a copy from the host would wait
                positions = torch.arange(2 * PERIOD, device=self._device)
                self._weights[stream] = units_at(positions).float().mul_(UNIT)
            weights = self._weights[stream][phase : phase + PERIOD]
        self._reduced.append((owners, _figures(tensors, span, weights, self._full), span))


def _working_type(tensor: Tensor) -> torch.dtype:
    """Only a tensor that came in float64 is sure to be on a device that has it."""
    return torch.float64 if tensor.dtype is torch.float64 else torch.float32


def _figures(tensors: Tensor, span: Span, weights: Tensor | None, full: bool) -> Tensor:
    """A row of figures for each tensor along the first dimension. One scratch copy serves all."""
    scratch = torch.empty(tensors.shape, dtype=_working_type(tensors), device=tensors.device)
    rows = scratch.view(len(tensors), -1)
    norm, count = partial(torch.linalg.vector_norm, rows, dim=1), rows.shape[1]

    def replacing_non_finite(by: float) -> Tensor:
        scratch.copy_(tensors)
        return rows.nan_to_num_(by, by, by)

    figures: list[Tensor] = []
    torch.ne(tensors, tensors, out=scratch)
    figures.append(rows.sum(1))
    scratch.copy_(tensors).eq_(math.inf)
    figures.append(rows.sum(1))
    scratch.copy_(tensors)
    sample = _sample(rows, span) if full or count == 1 else rows[:, :0]
    nonzero = norm(0) if full else None
    rows.sub_(rows).ne_(0)  # only NaN and Inf differ from themselves
    non_finite = rows.sum(1)
    figures += non_finite, rows.argmax(1).to(rows.dtype)
    if nonzero is not None:
        extremes = replacing_non_finite(math.inf).amin(1), replacing_non_finite(-math.inf).amax(1)
    # Scaled to at most 1, so that squares neither overflow nor underflow.
    replacing_non_finite(0.0)
    peak = norm(math.inf).clamp_min_(torch.finfo(rows.dtype).tiny)
    rows.div_(peak[:, None])
    if nonzero is not None:
        mean = rows.sum(1).div_((count - non_finite).clamp_min_(1))
        rows.sub_(mean[:, None])
    figures += peak, rows.mul_(rows).sum(1)
    if nonzero is not None:
        checksum = peak  # stands in for it where the sample is the whole tensor
        if weights is not None:
            scratch.copy_(tensors)
            checksum = _checksum(rows, weights)
        figures += nonzero, *extremes, mean, checksum
    return torch.cat([torch.stack(figures, 1), sample], 1)


def _checksum(rows: Tensor, weights: Tensor) -> Tensor:
    """Overwrites the rows."""
    rest = rows.shape[1] % PERIOD
    if periods := rows.shape[1] - rest:
        rows[:, :periods].view(len(rows), -1, PERIOD).mul_(weights)
    rows[:, periods:].mul_(weights[:rest])
    return rows.sum(1)


def _sample(rows: Tensor, span: Span) -> Tensor:
    """A piece gives an element for every position of the whole's sample. See `_picks`."""
    start, count = span
    if count <= SAMPLE_SIZE:
        return rows.clone()
    positions = torch.arange(0, SAMPLE_SIZE * STRIDE, STRIDE, device=rows.device)
    positions.remainder_(count)
    if rows.shape[1] < count:
        positions.sub_(start).clamp_(0, rows.shape[1] - 1)
    return rows.index_select(1, positions)


def _picks(span: Span, size: int) -> list[int]:
    """Which elements from `_sample` lie within the piece, in row-major order."""
    start, count = span
    if count <= SAMPLE_SIZE:
        return list(range(count))
    positions = np.arange(SAMPLE_SIZE, dtype=np.int64) * STRIDE % count
    return [int(at) for at in positions.argsort() if start <= positions[at] < start + size]


def _fill(stats: Stats, row: list[float], picks: list[int], full: bool) -> None:
    stats.nan, stats.posinf, non_finite, first_bad = map(int, row[:4])
    stats.neginf = non_finite - stats.nan - stats.posinf
    stats.first_bad = (first_bad,) if non_finite else ()
    peak, squares, finite = row[4], row[5], stats.count - non_finite
    stats.norm, stats.measured = peak * math.sqrt(squares), True
    if full:
        nonzero, low, high, mean, checksum = row[6:_FIGURES]
        stats.zeros, stats.ordered = stats.count - int(nonzero), True
        stats.sample = [row[_FIGURES + pick] for pick in picks]
        if len(picks) < stats.count:
            stats.checksum = checksum if math.isfinite(checksum) else None
        # The squares are about the mean, and include the zeros that stand in for NaN and Inf.
        spread = max(squares - non_finite * mean * mean, 0.0)
        stats.norm = peak * math.sqrt(spread + finite * mean * mean)
        if finite:
            stats.min, stats.max, stats.mean = low, high, mean * peak
        if finite > 1:
            stats.std = peak * math.sqrt(spread / (finite - 1))
    elif stats.count == finite == 1:
        stats.min = stats.max = stats.mean = row[-1]
