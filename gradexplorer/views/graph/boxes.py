"""The boxes and links of a step's picture, before folding and layout."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from gradexplorer.model.dataflow import module_of
from gradexplorer.model.finding import Finding
from gradexplorer.model.trace import Call, Cut, Health, Leaf, Node, Site, Stats, Step, Trace, Value

Role = Literal["leaf", "frozen", "tracked", "untracked"]
# Why a gradient is None.
Reason = Literal[
    "backward never ran",
    "backward raised",
    "cut",
    "frozen",
    "unused",
    "cleared",
    "not requested",
    "dropped",
]
# In a comparison, the most telling first. "gradient": only that differs.
Change = Literal["changed", "added", "removed", "gradient", "unknown", "same"]
Key = Node | Leaf | Value

WORST_FIRST: tuple[Health, ...] = ("nan", "inf", "none", "zero", "unknown", "ok", "untracked")
_BADNESS = {health: -position for position, health in enumerate(WORST_FIRST)}
LONGEST_EXPRESSION = 24


def badness(health: Health) -> int:
    return _BADNESS[health]


def worst(healths: Iterable[Health]) -> Health:
    return max(healths, key=_BADNESS.__getitem__)


def same_expression(one: Site | None, other: Site | None) -> bool:
    if one is None or other is None:
        return one is other
    return span_of(one) == span_of(other)


def span_of(site: Site) -> tuple[object, ...]:
    return site.filename, site.lineno, site.col, site.end_lineno, site.end_col


def key_of(item: Key) -> Key:
    """The record that a box stands for. A leaf and its AccumulateGrad are one box."""
    if isinstance(item, Value):
        item = item.node or item.leaf or item
    return item.leaf or item if isinstance(item, Node) else item


class Landmark(Enum):
    """What is special about a box, for a reader who is finding their way."""

    BACKWARD_STARTS = auto()
    BACKWARD_RAISED = auto()
    UNOBSERVED = auto()
    EARLIER_STEP = auto()
    GIVES_NAN = auto()
    GIVES_INF = auto()
    GIVES_ZEROS = auto()
    SPOILT_BEFORE = auto()
    SPOILT_BY_ALL_REDUCE = auto()
    SPOILT_BY_ADDING = auto()


@dataclass(slots=True, eq=False)
class Link:
    """An edge, in the direction of the forward pass."""

    source: Box
    target: Box
    slot: int | None = None  # its index in target.node.next, if autograd has this edge
    cut: Cut | None = None
    inferred: bool = False
    gradient: Stats | None = None  # that it carried
    health: Health = "untracked"  # of that
    blamed: bool = False  # a cut that a finding holds against the program


@dataclass(slots=True, eq=False)
class Box:
    """An autograd node, a leaf or an untracked value."""

    node: Node | None
    leaf: Leaf | None
    call: Call | None
    values: tuple[Value, ...]
    id: str = ""
    inputs: list[Link] = field(default_factory=list)
    uses: list[Link] = field(default_factory=list)
    role: Role = "untracked"
    health: Health = "untracked"
    gradients: tuple[Stats | None, ...] = ()  # one for each value; an inner node has one too
    output: int = 0  # the index of the value that speaks for the box: its worst
    idle: Stats | None = None  # the figures of a leaf's value, if the step did not use it
    total: Stats | None = None  # a leaf's .grad, where that is more than what arrived
    stale: bool = False  # `total` is only what an earlier backward pass left
    why: Reason | None = None
    cut_by: Cut | None = None  # the cut that keeps the gradient from it
    origin: bool = False  # its ill health starts here
    inert: bool = False  # plain finite data, made from nothing that requires grad
    is_penalty: bool = False  # it only adds a function of the weights to the loss
    landmark: Landmark | None = None
    change: Change | None = None
    is_cause: bool = False  # two runs first differ here

    @property
    def value(self) -> Value | None:
        return self.values[self.output] if self.values else None

    @property
    def stats(self) -> Stats | None:
        return (self.value and self.value.stats) or self.idle

    @property
    def gradient(self) -> Stats | None:
        return self.gradients[self.output] if self.gradients else None

    @property
    def is_parameter(self) -> bool:
        return self.leaf is not None and self.leaf.is_parameter

    @property
    def spoilt_elsewhere(self) -> bool:
        """Whether its `.grad` has NaN or Inf that this backward pass did not bring."""
        brought = self.gradient and self.gradient.non_finite
        return bool(self.total and self.total.non_finite and not brought)

    @property
    def name(self) -> str:
        """The user's name for it, else a library's, or ""."""
        if self.leaf and self.leaf.name:
            return self.leaf.name
        value = self.value
        return value.name or value.library_name if value else ""

    @property
    def label(self) -> str:
        """Its name, else the user's expression if that is short, else its operation."""
        call = self.call
        if self.name or call is None or not self.values or self.leaf:
            return self.name or self.title
        site = call.site
        in_library = call.via or (call.scope and same_expression(site, call.scope.site))
        if site and not in_library and call.kind == "op" and len(call.outputs) == 1:
            expression = " ".join(site.expression.split())
            if 0 < len(expression) <= LONGEST_EXPRESSION:
                return expression
        return call.op

    @property
    def title(self) -> str:
        """Its grad_fn, else the operation that made it."""
        if self.node:
            return self.node.name
        if self.leaf:
            return "parameter" if self.leaf.is_parameter else "leaf"
        return self.call.op if self.call else "tensor"

    @property
    def shape(self) -> tuple[int, ...] | None:
        holder = self.value or self.leaf or self.node
        return holder.shape if holder else None

    @property
    def outside_torch(self) -> bool:
        return bool(self.values) and not self.values[0].device

    @property
    def site(self) -> Site | None:
        if self.call:
            return self.call.site
        return self.leaf.site if self.leaf else None

    @property
    def module(self) -> str:
        if self.leaf and self.leaf.module:
            return self.leaf.module
        scope = module_of(self.call)
        return scope.name if scope else ""


@dataclass(frozen=True, slots=True)
class PlacedFinding:
    """A finding, and where it lies among a step's boxes."""

    finding: Finding
    culprit: Box | None
    path: set[Box]  # from the culprit to the symptom

    @property
    def is_fault(self) -> bool:
        return self.finding.severity != "note"


@dataclass(slots=True, eq=False)
class StepGraph:
    trace: Trace
    step: Step
    key: str  # names the step, and starts the id of each of its boxes
    boxes: list[Box]  # inputs first
    links: list[Link]
    roots: list[Box]
    index: dict[Key, Box]
    findings: dict[int, PlacedFinding] = field(default_factory=dict)  # by index in the report
    opens_on: Box | None = None  # a comparison's first difference

    @property
    def culprits(self) -> list[Box]:
        blamed = (self.opens_on, *(placed.culprit for placed in self.findings.values()))
        return [box for box in blamed if box]

    @property
    def start(self) -> Box | None:
        """Where the eye should land: the first culprit, else the loss."""
        return next(iter((*self.culprits, *self.roots, *self.boxes[-1:])), None)

    def box_of(self, item: Key | None) -> Box | None:
        return None if item is None else self.index.get(key_of(item))

    def id_of(self, item: Key | None) -> str | None:
        box = self.box_of(item)
        return box.id if box else None
