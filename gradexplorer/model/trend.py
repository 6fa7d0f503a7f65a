"""Where a curve is going, against its noise."""

from __future__ import annotations

import math
from itertools import pairwise
from statistics import linear_regression, median

from gradexplorer.model.learning import Curve

_MOVED = 0.1  # of its first value, by which a curve must change to have moved
_CLEAR = 3.0  # standard errors
_SKEW = 2.0  # a small batch's squared error comes near 0 far more often than a bell curve would
_FEWEST = 5  # points, for a slope


class Trend:
    def __init__(self, curve: Curve) -> None:
        points, self.curve = curve.points, curve
        first, last = points[: max(len(points) // 10, 1)], points[-max(len(points) // 5, 1) :]
        # Neighbours differ by their noise and hardly by the trend, and a median ignores spikes.
        self._noise = median([abs(b - a) for a, b in pairwise(points)] or [0.0]) / 0.95
        self.early, self.late = median(first), median(last)
        self._error = 1.25 * self._noise * math.sqrt(1 / len(first) + 1 / len(last))
        # It may have moved on within those first points. But one easy batch is no low start.
        chance = _CLEAR * self._noise * math.sqrt(curve.span)
        lowest = min(self.early, self.late) - _SKEW * chance
        if not lowest <= curve.first <= self.early + chance:
            self.early = curve.first

    @property
    def has_fallen(self) -> bool:
        return self.early - self.late > _MOVED * abs(self.early)

    @property
    def will_fall(self) -> bool:
        """Whether it has left a plateau, at a pace that would move it in as many updates again."""
        return self.pace * self.curve.count > _MOVED * abs(self.early)

    @property
    def has_risen(self) -> bool:
        return self.late - self.early > _MOVED * abs(self.early) + _CLEAR * self._error

    @property
    def is_level(self) -> bool:
        """It has not moved, and the noise could not have hidden a move."""
        return abs(self.early - self.late) + _CLEAR * self._error < _MOVED * abs(self.early)

    def could_show(self, share: float) -> bool:
        """Whether the run is long enough for a change by this share to stand out of its noise."""
        return self._noise * math.sqrt(12 / len(self.curve.points)) <= share * abs(self.late)

    @property
    def pace(self) -> float:
        """By how much it falls at each update of its later half. 0 unless that is clear."""
        points = self.curve.points
        return fall_of(points[-max(len(points) // 2, _FEWEST) :]) / self.curve.span


def fall_of(points: list[float]) -> float:
    """From each to the next, if the scatter about a line cannot explain it."""
    count = len(points)
    if count < 3:
        return 0.0
    slope, start = linear_regression(range(count), points)
    scatter = math.hypot(*(y - start - slope * x for x, y in enumerate(points)))
    error = scatter / math.sqrt((count - 2) * count * (count**2 - 1) / 12)
    return -slope if -slope > _CLEAR * error else 0.0
