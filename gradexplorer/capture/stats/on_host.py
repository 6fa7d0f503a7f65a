"""Statistics of a NumPy array.

A large one is read in chunks that stay in cache over all six passes. For a small one the overhead
of each call dominates, so it is copied, and later reduced together with the others of its size.
`vdot` is used because, unlike `dot`, it never warns of a NaN or an overflow.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import count_nonzero, vdot
from numpy.typing import NDArray

from gradexplorer.capture.stats.pieces import (
    FIRST_BAD,
    join,
    pieces_of,
    positions_within,
    sample_positions,
)
from gradexplorer.model.checksum import PERIOD, UNIT, units_at
from gradexplorer.model.trace import SAMPLE_SIZE, Stats

Array = NDArray[Any]

PIECE = 1 << 18  # elements: no more than this is ever copied or converted at once
_CHUNK = 1 << 16
_SMALL, _BATCH = 1 << 13, 1 << 17  # elements
_MAX_SIZES, _MAX_ROWS = 16, 256
# A sum of squares within these has neither overflowed nor underflowed in float32.
_TINY, _HUGE = 1e-26, 1e30
_minimum, _maximum = np.minimum.reduce, np.maximum.reduce
_ONES, _ZERO = np.ones(_CHUNK, np.float32), np.zeros((), np.float32)
_WEIGHTS = (units_at(np.arange(_CHUNK + PERIOD, dtype=np.int64)) * UNIT).astype(np.float32)


class Reducer:
    def __init__(self, full: bool) -> None:
        self._full = full
        self._batches: dict[int, tuple[list[Stats], Array]] = {}  # by size, with a copy a row

    def reduce(self, array: Array, start: int | None = None) -> Stats:
        """The norm and the health are there at once. The rest may wait for `settle`.

        A piece of a larger array is given its row-major `start`.
        """
        count = array.size
        if count > PIECE and not _is_dense(array):
            return self.reduce_pieces(count, pieces_of(array, PIECE))
        # To put a large transposed array in order would cost more than all its figures.
        in_order = count <= _SMALL or array.flags.c_contiguous or not _is_dense(array)
        flat, checksum = array.ravel("C" if in_order else "K"), None
        if (count > _SMALL or start is not None) and self._full:
            squares, sums, checksum = _in_chunks(flat, (start or 0) if in_order else None)
        else:
            squares, sums = float(vdot(flat, flat)), []
        stats = Stats(count, True, math.sqrt(squares))
        if not (_TINY < squares < _HUGE or (squares == 0 and not flat.any())):
            if count > PIECE:
                return self.reduce_pieces(count, pieces_of(array, PIECE))
            with np.errstate(all="ignore"):
                _fill_carefully(stats, array.ravel(), self._full)
        elif self._full and count > 1 and not sums and flat.itemsize == 4:
            waiting, rows = self._batches.get(count) or self._new_batch(count)
            rows[len(waiting)] = flat
            waiting.append(stats)
            if len(waiting) == len(rows):
                _fill_together(waiting, rows)
            return stats
        elif self._full or count == 1:  # a loss is worth knowing in any case
            _fill(stats, flat, *(sums or _sums(flat)))
        if self._full:
            elements = flat if in_order else array.flat
            stats.sample = elements[_sample_positions(count)]  # type: ignore[assignment]
            if SAMPLE_SIZE < count <= _SMALL and start is None:
                checksum = float(vdot(flat, _WEIGHTS[:count]))
            stats.ordered = True
            if checksum is not None and math.isfinite(checksum):
                stats.checksum = checksum
        return stats

    def reduce_pieces(self, count: int, pieces: Iterable[Array]) -> Stats:
        stats, parts, start = Stats(count), [], 0
        for piece in pieces:
            parts.append(part := self.reduce(piece, start))
            if self._full:
                positions = np.array(positions_within(count, start, piece.size), np.intp)
                part.sample = piece.flat[positions]  # type: ignore[assignment]
            start += piece.size
        join(stats, parts)
        return stats

    def settle(self) -> None:
        for waiting, rows in self._batches.values():
            if waiting:
                _fill_together(waiting, rows[: len(waiting)])

    def _new_batch(self, count: int) -> tuple[list[Stats], Array]:
        if len(self._batches) >= _MAX_SIZES:
            self.settle()
            self._batches.clear()
        rows = np.empty((min(_BATCH // count, _MAX_ROWS), count), np.float32)
        return self._batches.setdefault(count, ([], rows))


def _is_dense(array: Array) -> bool:
    """Whether its elements lie side by side in some order, and so can be read with no copy."""
    if array.flags.c_contiguous:
        return True
    return bool(array.transpose(np.argsort(array.strides)).flags.f_contiguous)


def _fill_together(waiting: list[Stats], rows: Array) -> None:
    is_zero = rows == _ZERO
    zeros = map(count_nonzero, is_zero) if is_zero.any() else [0] * len(rows)
    totals = np.einsum("ij->i", rows)  # a matrix product would wake BLAS's threads
    columns = _minimum(rows, 1).tolist(), _maximum(rows, 1).tolist(), totals.tolist()
    samples = rows.take(_sample_positions(rows.shape[1]), 1)
    for stats, row, sample, low, high, total, zero_count in zip(
        waiting, rows, samples, *columns, zeros, strict=True
    ):
        _fill(stats, row, low, high, total, zero_count)
        stats.sample, stats.ordered = sample, True
    if rows.shape[1] > SAMPLE_SIZE:
        checksums = np.einsum("ij,j->i", rows, _WEIGHTS[: rows.shape[1]]).tolist()
        for stats, checksum in zip(waiting, checksums, strict=True):
            stats.checksum = checksum
    waiting.clear()


@lru_cache(maxsize=1024)
def _sample_positions(count: int) -> Array:
    return np.array(sample_positions(count))


def _sums(chunk: Array) -> tuple[float, float, float, int]:
    """The minimum, the maximum, the total and the number of zeros."""
    low, high = float(_minimum(chunk)), float(_maximum(chunk))
    zeros = int(count_nonzero(chunk == _ZERO)) if low <= 0 <= high else 0
    return low, high, float(vdot(chunk, _ONES[: len(chunk)])), zeros


def _in_chunks(flat: Array, start: int | None) -> tuple[float, list[Any], float | None]:
    """The sum of squares, `_sums`, and the checksum if `flat` has a row-major `start`."""
    squares, parts, checksum = 0.0, [], 0.0
    for offset in range(0, len(flat), _CHUNK):
        chunk = flat[offset : offset + _CHUNK]
        squares += float(vdot(chunk, chunk))
        parts.append(_sums(chunk))
        if start is not None:
            phase = (start + offset) % PERIOD
            checksum += float(vdot(chunk, _WEIGHTS[phase : phase + len(chunk)]))
    lows, highs, totals, zeros = zip(*parts, strict=True)
    sums = [min(lows), max(highs), sum(totals), sum(zeros)]
    return squares, sums, None if start is None else checksum


def _fill(stats: Stats, flat: Array, low: float, high: float, total: float, zeros: int) -> None:
    count, squares = stats.count, stats.norm * stats.norm
    mean = total / count
    spread = squares - total * mean
    if low == high:
        mean, spread = low, 0.0
    elif spread * 50 < squares:  # cancellation, as in 1000 ± 0.01
        mean, spread = _centred(flat, mean)
    stats.min, stats.max, stats.mean, stats.zeros = low, high, mean, int(zeros)
    if count > 1:
        stats.std = math.sqrt(spread / (count - 1))


def _centred(flat: Array, rough_mean: float) -> tuple[float, float]:
    """The mean, and the sum of squares about it."""
    centre, shift, spread = flat.dtype.type(rough_mean), 0.0, 0.0
    for start in range(0, len(flat), _CHUNK):
        offsets = flat[start : start + _CHUNK] - centre
        shift += float(offsets.sum())
        spread += float(vdot(offsets, offsets))
    return float(centre) + shift / len(flat), max(spread - shift * shift / len(flat), 0.0)


def _fill_carefully(stats: Stats, flat: Array, full: bool) -> None:
    finite = np.isfinite(flat)
    if not finite.all():
        stats.nan = int(count_nonzero(np.isnan(flat)))
        stats.posinf = int(count_nonzero(flat == math.inf))
        stats.neginf = int(count_nonzero(flat == -math.inf))
        first = int(finite.argmin())
        nearby = np.flatnonzero(~finite[first:])[:FIRST_BAD]
        stats.first_bad = tuple(first + int(offset) for offset in nearby)
        flat = flat[finite]
    low, high = (float(flat.min()), float(flat.max())) if flat.size else (0.0, 0.0)
    scale = max(high, -low) or 1.0
    scaled = np.divide(flat, scale, dtype=np.float64)
    stats.norm = math.sqrt(scaled.dot(scaled)) * scale
    if full:
        stats.zeros = int(count_nonzero(flat == 0))
        if flat.size:
            stats.min, stats.max, stats.mean = low, high, float(scaled.mean()) * scale
        if flat.size > 1:
            stats.std = float(scaled.std(ddof=1)) * scale
