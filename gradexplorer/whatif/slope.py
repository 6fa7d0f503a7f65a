"""Check: nudges one element both ways, and sets the slope of the loss beside autograd's."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gradexplorer.views.numbers import short
from gradexplorer.whatif.schema import SlopeData

_CLOSE = 0.01  # as a share of the slope
_ROUNDINGS = 4  # that the loss may be off by


def slope_at(
    name: str,
    tensor: Tensor,
    at: int,
    gradient: Tensor | None,
    loss_with: Callable[[Tensor], float],
    rounding: float,
) -> SlopeData:
    """`rounding` is the precision of the loss's own type."""
    here = float(tensor.flatten()[at])
    size = max(1.0, abs(here)) if math.isfinite(here) else 1.0
    # The cube root balances the error of rounding against that of the curve.
    nudge = 10.0 ** math.floor(math.log10(rounding ** (1 / 3) * size))
    moved = [with_element(tensor, at, here + way * nudge) for way in (-1, 0, 1)]
    below, middle, above = map(loss_with, moved)
    width = float(moved[2].flatten()[at]) - float(moved[0].flatten()[at])
    measured = (above - below) / width if width else math.nan
    claimed = None if gradient is None else float(gradient.flatten()[at])
    noise = _ROUNDINGS * rounding * max(abs(below), abs(above)) / nudge
    bend = abs(above - 2 * middle + below) / nudge
    agrees, words = _judged(measured, claimed, noise, bend)
    return {
        "name": name,
        "nudge": short(nudge),
        "below": short(below, 7),
        "above": short(above, 7),
        "measured": short(measured),
        "autograd": "None" if claimed is None else short(claimed),
        "agrees": agrees,
        "words": words,
    }


def _judged(
    measured: float, claimed: float | None, noise: float, bend: float
) -> tuple[bool | None, str]:
    """`bend` is how far the slopes on the two sides lie apart."""
    if not math.isfinite(measured):
        return None, "The loss is not finite on both sides, so there is no slope to measure."
    if claimed is not None and not math.isfinite(claimed):
        return False, "The loss is finite on both sides, but autograd's slope is not."
    gap, size = abs(measured - (claimed or 0)), max(abs(measured), abs(claimed or 0))
    if size == 0:
        return True, "They agree: the loss does not move."
    if size <= noise:
        return None, "The loss moves by less than its own rounding, so the nudge cannot tell."
    if gap <= _CLOSE * size + noise:
        return True, "They agree."
    if bend >= gap:
        return None, "The slope differs on the two sides: there is a corner or a jump here."
    return False, "They differ: it moves the loss along a path that the gradient does not take."


def with_element(tensor: Tensor, at: int, number: float) -> Tensor:
    """A copy, in the same layout."""
    copy = tensor.clone()
    index = tuple(map(int, np.unravel_index(at, tensor.shape)))
    copy[index] = torch.tensor(number, dtype=torch.float64).to(tensor.dtype)
    return copy
