"""Keeps the worst spikes of the loss and of the gradient."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from gradexplorer.model.trace import Spike

_KEPT = 2  # of each
_SETTLED = 4  # steps, before which nothing is usual
_MEMORY = 0.15  # the weight of the latest step in what is usual
_TIMES, _DEVIATIONS = 2.0, 6.0  # by which a spike rises above that
# Where a sample has many positions, the loss is smooth, and one of garbage only lifts it a little.
_KEEN_TIMES, _KEEN_DEVIATIONS = 0.03, 3.0


@dataclass(slots=True)
class _Level:
    usual: float
    deviation: float = 0.0
    count: int = 1


class Spikes:
    def __init__(self, kept: list[Spike]) -> None:
        self._kept, self._latest = kept, -1
        self.is_keen = False
        self._levels: dict[object, _Level] = {}

    def add(self, step: int, series: int, loss: float | None, norm: float) -> bool:
        """Whether the step is now among the worst. One that is replayed counts once."""
        if step <= self._latest:
            return False
        self._latest = step
        by_loss = loss is not None and self._add(step, series, "loss", loss)
        return self._add(step, series, "gradient", norm) or by_loss

    def _add(self, step: int, series: int, of: Literal["loss", "gradient"], figure: float) -> bool:
        if not math.isfinite(figure):
            return False
        if (level := self._levels.get((series, of))) is None:
            self._levels[series, of] = _Level(figure)
            return False
        usual, rise = level.usual, figure - level.usual
        bar = max(_TIMES * abs(usual), _DEVIATIONS * level.deviation)
        if self.is_keen and of == "loss":
            bar = max(_KEEN_TIMES * abs(usual), _KEEN_DEVIATIONS * level.deviation)
        is_spike = rise > bar and level.count >= _SETTLED
        # One spike must not hide the next, and a lasting rise must become usual.
        change = bar if is_spike and bar else rise
        level.usual += _MEMORY * change
        level.deviation += _MEMORY * (abs(change) - level.deviation)
        level.count += 1
        return is_spike and self._keep(Spike(step, of, usual, figure))

    def _keep(self, spike: Spike) -> bool:
        rivals = [each for each in self._kept if each.of == spike.of]
        # The steps of one climb are one spike.
        beaten = [each for each in rivals if spike.step - each.step <= 1]
        if not beaten and len(rivals) == _KEPT:
            beaten = [min(rivals, key=_rise)]
        if beaten and _rise(spike) <= _rise(beaten[0]):
            return False
        self._kept[:] = [*(each for each in self._kept if each not in beaten), spike]
        return True


def _rise(spike: Spike) -> float:
    return spike.height - spike.usual
