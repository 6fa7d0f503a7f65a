"""The causes found so far, and which of them each difference follows from."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gradexplorer.model.contrast import Gap, StepPair
from gradexplorer.model.trace import Call, Leaf, Site, Stats, Stroke, Value

Reason = Literal[
    # The runs did not start alike.
    "weights",
    "input",
    "draws",
    # Forward
    "added",
    "removed",
    "replaced",
    "rewired",
    "constant",
    "result",  # the same call on the same operands
    "parameters",  # that only one run has
    "raised",
    "length",
    # Backward
    "no-backward",  # in one of the runs
    "cut",
    "create-graph",  # in one of the runs
    "frozen",
    "derivative",
    "hook",
    "leftover",  # in `.grad`, from earlier passes
    "totals",
    # After it
    "update",
    "drift",  # weights that differ although no update was seen to
    "losses",  # of steps that were not both kept
    "turn",  # in a step that was not kept in both
    "state",  # a buffer, a copy of the weights or `.grad`, at the end
]
VOIDING: tuple[Reason, ...] = ("weights", "input", "draws")


class Turn(NamedTuple):
    """The first figure that differs between two runs, and what one of them did otherwise."""

    step: int
    figure: str
    old: float
    new: float
    change: Literal["", "added", "removed", "constant"] = ""
    stroke: Stroke | None = None
    since: int | None = None  # the step of that, if an update's effect only shows in the next
    was: float | None = None  # the other constant


@dataclass(slots=True, eq=False)
class Cause:
    reason: Reason
    pair: StepPair
    old: Call | None = None
    new: Call | None = None
    values: tuple[Value | None, Value | None] = (None, None)  # where it first shows
    figures: tuple[Stats | None, Stats | None] = (None, None)  # of those, or of their gradients
    gap: Gap | None = None
    sites: tuple[Site | None, Site | None] = (None, None)  # where the calls do not tell
    detail: str = ""  # what differs, where that is not a tensor
    leaves: list[Leaf] = field(default_factory=list)  # that it is about
    names: list[str] = field(default_factory=list)  # of the tensors that the runs leave otherwise
    parted: tuple[int, float, float] | None = None  # the first step with other losses, and those
    turn: Turn | None = None
    repeats: int = 0  # at the same lines, in other modules or iterations
    matters: bool = False  # it reaches a result
    followers: int = 0  # later values that differ because of it
    reached: dict[Leaf, Gap] = field(default_factory=dict)  # whose gradients it changes
    loss: tuple[Value, Value] | None = None  # if it changes that
    writes_weights: bool = False


class Causes:
    """A set of causes is an integer with a bit for each, the earliest lowest."""

    def __init__(self) -> None:
        self.found: list[Cause] = []
        self._bits: dict[Hashable, int] = {}

    def add(self, cause: Cause, place: Hashable = None) -> int:
        """Causes of one reason and place are one."""
        calls = cause.old and cause.old.site, cause.new and cause.new.site
        key = cause.reason, place or calls
        if key not in self._bits:
            self._bits[key] = len(self.found)
            self.found.append(cause)
        elif (known := self.found[self._bits[key]]).pair is cause.pair:
            known.repeats += 1
            known.leaves += cause.leaves
            known.names += cause.names
        return 1 << self._bits[key]

    def among(self, blame: int) -> Iterator[Cause]:
        while blame:
            yield self.first(blame)
            blame &= blame - 1

    def first(self, blame: int) -> Cause:
        return self.found[(blame & -blame).bit_length() - 1]

    def reach_a_result(self, blame: int) -> None:
        for cause in self.among(blame):
            cause.matters = True
