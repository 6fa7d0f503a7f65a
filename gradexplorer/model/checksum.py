"""A weighted sum of a tensor's elements, which changes when any of them changes or moves.

A weight depends only on the element's row-major position. The weights look random, sum to 0 and
are about 1 in size, so two tensors' checksums differ by about the norm of their difference.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gradexplorer.model.trace import Stats

PERIOD = 8191  # a prime, so that the weights never repeat in step with rows or channels
UNIT = 2.0**-11  # a power of two, so that the weights are the same in any type, on any device
_MULTIPLIER = 3_001


def units_at(positions: Any) -> Any:
    """The weights as multiples of UNIT, for 64-bit positions in an array or a tensor."""
    return (positions**3 * _MULTIPLIER + PERIOD // 2) % PERIOD - PERIOD // 2


def checksum_of(stats: Stats) -> float | None:
    """The recorder takes none of a tensor that it keeps whole."""
    if stats.checksum is not None or not stats.whole or stats.non_finite:
        return stats.checksum
    weights = units_at(np.arange(stats.count, dtype=np.int64)) * UNIT
    return float(np.vdot(np.asarray(stats.sample, np.float64), weights))
