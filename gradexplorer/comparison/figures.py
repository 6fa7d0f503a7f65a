"""How far apart two tensors are, judged from their figures and fingerprints."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from gradexplorer.model.checksum import checksum_of
from gradexplorer.model.contrast import Gap
from gradexplorer.model.trace import Stats

# Well above what reordering a long sum does, and below a change that anyone would make.
_TOLERANCES = {"bfloat16": 4e-2, "float16": 5e-3, "float32": 5e-5, "float64": 1e-10}
_REAL_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
_FLOAT8_TOLERANCE = 0.25
_MASK = -1e4  # the mildest fill that stands in for -inf
_ENOUGH_SEEN = 3  # elements of the sample, each as far off as the worst, to estimate from
_OVERSHOOT = 3  # of the wary estimate
_SLACK = 1e-10  # for each element: `stats=False` sums the squares of a whole tensor in float32


def tolerance_of(dtypes: Iterable[str]) -> float:
    """That of the narrowest floating-point type among these."""
    real = {_REAL_PARTS.get(dtype, dtype) for dtype in dtypes}
    if any(dtype.startswith("float8") for dtype in real):
        return _FLOAT8_TOLERANCE
    return next(
        (rtol for name, rtol in _TOLERANCES.items() if name in real), _TOLERANCES["float32"]
    )


def signature(stats: Stats | None) -> Hashable | None:
    """Equal only for tensors that are all but certainly the same, bit for bit."""
    if stats is None or not stats.measured or stats.min == stats.max:
        return None
    return stats.count, stats.norm, np.asarray(stats.sample, np.float64).tobytes()


def gap_between(
    before: Stats | None, after: Stats | None, allowed: float, same_order: bool = True
) -> Gap | None:
    """None if either was not measured. `same_order` is false for figures that a view borrowed."""
    if before is None or after is None or not (before.measured and after.measured):
        return None
    if _counts(before) != _counts(after):
        return Gap(math.inf, True, True)
    in_order = same_order and all(stats.ordered or stats.whole for stats in (before, after))
    error = _error(before, after, in_order, 1.0)
    if error <= allowed:
        return Gap(error, False, in_order or after.count == 1)
    factor = _factor(before, after, in_order, min(allowed, error / 8))
    if not math.isfinite(error):
        return Gap(error, True, in_order, factor)
    least = _least_error(before, after, in_order)
    about = _likely_error(before, after, error) if in_order else None
    return Gap(error, True, in_order, factor, about and max(about, least), least)


def gradient_gap(
    before: Stats | None, after: Stats | None, allowed: float, same_order: bool = True
) -> Gap | None:
    """Here None is a gradient that is None."""
    if (before is None) != (after is None):
        return Gap(math.inf, True, True)
    return gap_between(before, after, allowed, same_order)


def share_of_noise(before: Stats | None, after: Stats | None) -> float:
    """Of the sampled elements: those so small that the error is much of their size."""
    if not (before and after and 0 < len(before.sample) == len(after.sample)):
        return 0.0
    old, new = np.asarray(before.sample, np.float64), np.asarray(after.sample, np.float64)
    return float(np.mean(~np.isclose(old, new, rtol=0.1, atol=0, equal_nan=True)))


def _counts(stats: Stats) -> tuple[int, ...]:
    return stats.count, stats.nan, stats.posinf, stats.neginf


def _factor(before: Stats, after: Stats, in_order: bool, allowed: float) -> float | None:
    if not (before.norm and after.norm and math.isfinite(size := after.norm / before.norm)):
        return None
    if after.count == 1 or after.mean is None or before.mean is None:
        # Any number is a multiple of any other, so only a whole one is worth a mention.
        times = max(size, 1 / size)
        if round(times) < 2 or abs(times - round(times)) > min(allowed * times, 1e-2):
            return None
    return next((f for f in (size, -size) if _error(before, after, in_order, f) <= allowed), None)


def _error(before: Stats, after: Stats, in_order: bool, factor: float) -> float:
    """The largest of several estimates, since each is blind to some changes."""
    size = max(before.norm * abs(factor), after.norm)
    if not 0 < size < math.inf:
        return 0.0 if before.norm == after.norm else math.inf
    errors = [abs(before.norm * abs(factor) - after.norm) / size]
    if before.mean is None or after.mean is None:
        return max(errors[0] - _SLACK * after.count, 0.0)
    errors.append(abs(before.mean * factor - after.mean) * math.sqrt(after.count) / size)
    low, high = sorted(((before.min or 0.0) * factor, (before.max or 0.0) * factor))
    new_low, new_high = after.min or 0.0, after.max or 0.0
    if peak := max(-low, high, -new_low, new_high):
        errors.append(max(abs(low - new_low), abs(high - new_high)) / peak)
    if in_order and 0 < len(before.sample) == len(after.sample):
        errors.append(_sample_error(before, after, factor, size))
        if new_low <= _MASK and abs(new_high) < -new_low / 100 and factor == 1:
            errors.append(_error_beside_mask(before, after, new_low / 2))
    if in_order and not (before.whole and after.whole):
        old, new = checksum_of(before), checksum_of(after)
        if old is not None and new is not None:
            # Halved, since a single projection can overshoot.
            errors.append(abs(old * factor - new) / size / 2)
    return max(errors)


def _least_error(before: Stats, after: Stats, in_order: bool) -> float:
    """What the figures prove: none of them can move by more than the norm of the difference."""
    moves = [before.norm - after.norm]
    if before.mean is not None and after.mean is not None:
        moves.append((before.mean - after.mean) * math.sqrt(after.count))
        moves += [
            (before.min or 0.0) - (after.min or 0.0),
            (before.max or 0.0) - (after.max or 0.0),
        ]
    if in_order and 0 < len(before.sample) == len(after.sample):
        moves.append(math.hypot(*_offsets(before, after)))
    return max(map(abs, moves)) / max(before.norm, after.norm)


def _likely_error(before: Stats, after: Stats, wary: float) -> float | None:
    """From the sample, unless that has missed where the difference lies."""
    if not 0 < len(before.sample) == len(after.sample):
        return None
    size = max(before.norm, after.norm)
    squares = np.square(_offsets(before, after) / size)
    sampled = math.sqrt(squares.sum() * after.count / len(after.sample))
    is_spread = squares.sum() >= _ENOUGH_SEEN * squares.max(initial=0.0)
    if after.whole or (is_spread and sampled >= wary / _OVERSHOOT):
        return sampled
    # Where elements only became zeros, or ceased to be, their norm is what the whole has lost.
    lost = math.sqrt(abs((before.norm / size) ** 2 - (after.norm / size) ** 2))
    return lost if before.zeros != after.zeros and sampled < lost / 100 else None


def _offsets(before: Stats, after: Stats) -> NDArray[np.float64]:
    old, new = np.asarray(before.sample, np.float64), np.asarray(after.sample, np.float64)
    finite = np.isfinite(old) & np.isfinite(new)
    offsets: NDArray[np.float64] = old[finite] - new[finite]
    return offsets


def _error_beside_mask(before: Stats, after: Stats, floor: float) -> float:
    """A fill such as -1e9 dwarfs the scores that it leaves."""
    old, new = np.asarray(before.sample, np.float64), np.asarray(after.sample, np.float64)
    kept = (old > floor) & (new > floor) & np.isfinite(old) & np.isfinite(new)
    size = max(np.linalg.norm(old[kept]), np.linalg.norm(new[kept]))
    return float(np.linalg.norm(old[kept] - new[kept]) / size) if size else 0.0


def _sample_error(before: Stats, after: Stats, factor: float, size: float) -> float:
    old = np.asarray(before.sample, np.float64) * factor / size
    new = np.asarray(after.sample, np.float64) / size
    if after.non_finite:
        finite = np.isfinite(new)
        if not np.array_equal(old[~finite], new[~finite], equal_nan=True):
            return math.inf
        old, new = old[finite], new[finite]
    offsets = old - new
    if not (squares := float(offsets.dot(offsets))):
        return 0.0
    if not math.isfinite(squares):
        return math.inf
    # A sample of a sparse tensor may have missed all that is large in it.
    return math.sqrt(squares / max(old.dot(old), new.dot(new), len(new) / after.count))
