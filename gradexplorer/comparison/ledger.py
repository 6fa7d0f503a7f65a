"""What is known of each value as the comparison moves through a run's steps."""

from __future__ import annotations

from gradexplorer.comparison.causes import Causes
from gradexplorer.model.contrast import Gap
from gradexplorer.model.trace import Call, Leaf, Value

GROWTH = 4  # how much one operation may magnify the rounding errors in its operands
_ROUNDING = 0.02  # of the tolerance: the usual error where two spellings meet again


class Ledger:
    def __init__(self, rtol: float | None) -> None:
        self.causes = Causes()
        self.is_lenient = rtol is not None  # the user has said what is close enough
        self.rtol = rtol or 0.0
        self.blame: dict[Value, int] = {}  # the causes that a value's differing follows from
        self.blamed_calls: dict[Call, int] = {}  # those that a cause was chosen from
        self.noise: dict[Value, float] = {}  # the error in one that does not differ
        self.gradient_noise: dict[Leaf, float] = {}  # the largest in any step so far
        self.update_noise: dict[Leaf, float] = {}  # summed over the updates so far
        # Causes whose effects sank below the tolerance without being undone, and may rise again.
        self.lingering = 0
        self.stretch = 1.0  # the steps so far, over those of them that were compared

    def allowed(self, noise: float) -> float:
        """The error that rounding explains, given that in the operands. A user's word is final."""
        return self.rtol if self.is_lenient else max(self.rtol, GROWTH * noise)

    def fades(self, blame: int, gap: Gap) -> None:
        """A tensor agrees although what it was computed from did not."""
        if gap.error > self.rtol * _ROUNDING or not gap.in_order:
            self.lingering |= blame

    def noise_at_source(self, value: Value) -> float:
        return self.noise_in(value.leaf) if value.leaf else self.noise.get(value, 0.0)

    def noise_in(self, leaf: Leaf) -> float:
        """Weights gather the errors of their updates, at the pace that was seen."""
        noise = self.gradient_noise.get(leaf, 0.0)
        if leaf not in self.update_noise:
            return noise
        return max(self.update_noise[leaf] * self.stretch, min(noise, self.rtol))
