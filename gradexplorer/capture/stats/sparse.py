"""Statistics of a sparse tensor, whose zeros count although they are not stored."""

from __future__ import annotations

import math

from gradexplorer.model.trace import Stats

NOTE = "a sparse tensor: the histogram is of its stored elements"


def add_zeros(stats: Stats, count: int, full: bool) -> None:
    """Turn the figures of the stored elements into those of all `count`."""
    added, stored = count - stats.count, stats.count - stats.non_finite
    stats.count, stats.ordered, stats.checksum = count, False, None
    if not (full and added):
        return
    finite, mean, std = stored + added, stats.mean or 0.0, stats.std or 0.0
    stats.zeros = (stats.zeros or 0) + added
    stats.min, stats.max = min(stats.min or 0.0, 0.0), max(stats.max or 0.0, 0.0)
    stats.mean = mean * stored / finite
    if finite > 1:
        parts = std * math.sqrt(max(stored - 1, 0)), mean * math.sqrt(stored * added / finite)
        stats.std = math.hypot(*parts) / math.sqrt(finite - 1)
