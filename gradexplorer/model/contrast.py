"""What a comparison of two runs says, and where in their traces it points."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from gradexplorer.model.finding import Finding, Location, Report
from gradexplorer.model.trace import Call, Leaf, Step, Trace, Value

DifferenceKind = Literal["structure", "value", "gradient", "update"]


@dataclass(frozen=True, slots=True)
class Gap:
    """How far apart two tensors are."""

    error: float  # the norm of their difference over the larger norm, estimated; may be infinite
    differs: bool  # by more than rounding explains
    in_order: bool  # whether the same elements in another order would have been noticed
    factor: float | None = None  # if they differ and one is a multiple: after over before
    # `error` is the most wary of several estimates. If they differ, these are fit to quote.
    about: float | None = None  # None if too few of the elements that differ were seen
    at_least: float | None = None

    @property
    def size(self) -> float:
        return next(each for each in (self.about, self.at_least, self.error) if each is not None)


@dataclass(slots=True, eq=False)
class StepPair:
    """A step of each run, aligned. Every mapping is from the records of `after`."""

    before: Step
    after: Step
    traces: tuple[Trace, Trace]
    leaves: dict[Leaf, Leaf]
    calls: dict[Call, Call] = field(default_factory=dict)
    values: dict[Value, Value] = field(default_factory=dict)
    edited: set[Call] = field(default_factory=set)  # given other constants, or replaced
    # What could not be compared has no entry.
    value_gaps: dict[Value, Gap] = field(default_factory=dict)
    gradient_gaps: dict[Value, Gap] = field(default_factory=dict)
    grad_gaps: dict[Leaf, Gap] = field(default_factory=dict)  # of `.grad` after backward
    update_gaps: dict[Leaf, Gap] = field(default_factory=dict)  # only of those that differ
    by_totals: bool = False  # the runs split their batches differently: only leaves are aligned


@dataclass(frozen=True, slots=True)
class Difference:
    """One cause of two runs' differing.

    The first line of `message` is a headline, with code in backticks. `location` is in `after`.
    """

    kind: DifferenceKind
    message: str
    location: Location | None
    related: tuple[Location, ...] = ()
    _help: str = field(default="", compare=False, repr=False)
    # The runs did not start alike, so what follows from this says nothing about their code.
    _voids: bool = field(default=False, compare=False, repr=False)
    _pair: StepPair | None = field(default=None, compare=False, repr=False)
    _focus: Value | None = field(default=None, compare=False, repr=False)  # in either run


@dataclass(slots=True, eq=False)
class Contrast:
    """All that the views show of a comparison."""

    before: Report
    after: Report
    pairs: list[StepPair]
    differences: tuple[Difference, ...]
    fixed: tuple[Finding, ...]
    introduced: tuple[Finding, ...]
    headline: str
    remarks: tuple[str, ...]  # sentences on what was compared, and what could not be
    same: bool  # nothing differs, and enough was seen to say so
    rtol: float | None  # as the user gave it
