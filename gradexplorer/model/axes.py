"""A tensor along each of its axes: the norms, the zeros, the NaN, and what stands out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from gradexplorer.model.store import Array

_BINS = 48  # along an axis. Neighbouring indices share one where there are more.
_RUNS = 4
_LARGE, _FEW_LARGE, _FEWEST_OTHERS = 10, 3, 3  # times all the others' norms
_PIECE = 1 << 22  # elements
_QUICK_FROM = 1 << 16  # elements, whose squares are then tried in float32
_SAFE = 1e-20, 1e30  # for the largest sum of those

Kind = Literal["nan", "inf", "zero", "not zero", "large"]


@dataclass(slots=True, eq=False)
class Oddity:
    """Some indices of one axis. Those of "not zero" are the only ones that are not all zero."""

    kind: Kind
    axis: int
    runs: tuple[tuple[int, int], ...]  # the first few, each from its first index to its last
    count: int  # of indices
    factor: float = 0.0  # how much larger their norms are


@dataclass(slots=True, eq=False)
class Axis:
    """A figure for each bin: the largest norm of an index's finite elements, and two shares."""

    size: int
    norms: Sequence[float]
    zeros: Sequence[float]
    broken: Sequence[float]  # NaN or Inf


@dataclass(slots=True, eq=False)
class Profile:
    shape: tuple[int, ...]
    oddities: tuple[Oddity, ...] = ()
    axes: tuple[Axis, ...] = ()


def bin_width(size: int) -> int:
    return math.ceil(size / _BINS)


def profile_of(array: Array, with_figures: bool) -> Profile:
    if array.size < 2:
        return Profile(array.shape)
    squares, nan, inf = _quick_squares(array), None, None
    if squares is None:
        squares = _sums(array, lambda part: np.where(np.isfinite(part), _wide(part) ** 2, 0))
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            nan, inf = _sums(array, np.isnan), _sums(array, np.isinf)
    norms = [np.sqrt(each) for each in squares]
    needs_zeros = with_figures or not all(each.all() for each in norms)
    zeros = _sums(array, lambda part: part == 0) if needs_zeros else None
    oddities, axes = list[Oddity](), list[Axis]()
    for axis, size in enumerate(array.shape):
        width, none = array.size // size, np.zeros(size)
        counts = [none if each is None else each[axis] for each in (nan, inf, zeros)]
        if array.dtype.kind == "f":
            oddities += _oddities(axis, norms[axis], counts[0], counts[1], counts[2] == width)
        if with_figures:
            starts = np.arange(0, size, bin_width(size))
            elements = width * np.diff([*starts, size])
            parts = counts[2], counts[0] + counts[1]
            shares = [(np.add.reduceat(each, starts) / elements).tolist() for each in parts]
            axes.append(Axis(size, np.maximum.reduceat(norms[axis], starts).tolist(), *shares))
    return Profile(array.shape, tuple(oddities), tuple(axes))


def _oddities(axis: int, norms: Array, nan: Array, inf: Array, zero: Array) -> Iterator[Oddity]:
    size = len(norms)
    mostly = 2 * np.count_nonzero(zero) > size and len(_runs(~zero)) < len(_runs(zero))
    marked: dict[Kind, Array] = {"nan": nan, "inf": inf}
    marked["not zero" if mostly else "zero"] = ~zero if mostly else zero
    for kind, marks in marked.items():
        if 0 < (count := int(np.count_nonzero(marks))) < size:
            yield Oddity(kind, axis, _runs(marks != 0)[:_RUNS], count)
    live = int(np.count_nonzero(norms))
    if live > _FEWEST_OTHERS and norms.max() >= _LARGE * norms.min():
        top = np.sort(norms)[::-1][: min(_FEW_LARGE, live - _FEWEST_OTHERS) + 1]
        gaps = top[:-1] / top[1:]
        if (factor := float(gaps.max())) >= _LARGE:
            count = int(gaps.argmax()) + 1
            yield Oddity("large", axis, _runs(norms >= top[count - 1]), count, factor)


def _runs(marks: Array) -> tuple[tuple[int, int], ...]:
    if not marks.any():
        return ()
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    return tuple(zip(edges[::2], [end - 1 for end in edges[1::2]], strict=True))


def _wide(array: Array) -> Array:
    return array.astype(np.float64, copy=False)


def _quick_squares(array: Array) -> list[Array] | None:
    """Their sums along each axis, with no copy of a large tensor. None if that is not safe."""
    is_large = array.size >= _QUICK_FROM
    if is_large and array.dtype != np.float32:
        return None
    rows = (array if is_large else _wide(array)).reshape(-1, array.shape[-1])
    with np.errstate(all="ignore"):
        by_row, last = np.einsum("ij,ij->i", rows, rows), np.einsum("ij,ij->j", rows, rows)
    if not _SAFE[0] < max(by_row.max(), last.max()) < _SAFE[1]:
        return None
    return _with_leading(_wide(by_row), _wide(last), array.shape)


def _sums(array: Array, figure: Callable[[Array], Array]) -> list[Array]:
    """Of a figure of each element, along each axis. Piece by piece, to take little memory."""
    rows = array.reshape(-1, array.shape[-1])
    by_row, last = np.zeros(len(rows)), np.zeros(rows.shape[1])
    height, width = max(_PIECE // rows.shape[1], 1), _PIECE
    for top, left in product(range(0, len(rows), height), range(0, rows.shape[1], width)):
        with np.errstate(all="ignore"):
            part = figure(rows[top : top + height, left : left + width])
            by_row[top : top + height] += part.sum(1)
            last[left : left + width] += part.sum(0)
    return _with_leading(by_row, last, array.shape)


def _with_leading(by_row: Array, last: Array, shape: tuple[int, ...]) -> list[Array]:
    leading, axes = by_row.reshape(shape[:-1]), range(len(shape) - 1)
    return [*(leading.sum(tuple(a for a in axes if a != axis)) for axis in axes), last]
