"""Replay's part of the page's data. Tensors are given by their index in `tensors`."""

from __future__ import annotations

from typing import Literal, NotRequired, TypedDict

from gradexplorer.model.trace import Health

TensorId = int | None  # None is a gradient that was None


class TensorData(TypedDict):
    shape: list[int]
    cells: NotRequired[str]  # every element in row-major order, separated by spaces
    summary: NotRequired[str]  # in place of the cells, for a large tensor
    health: NotRequired[Health]
    note: NotRequired[str]
    firstBad: NotRequired[list[list[int]]]
    bad: NotRequired[int]  # how many elements are NaN or Inf


class GridData(TypedDict):
    name: str
    value: NotRequired[int]
    gradient: NotRequired[int]


class Term(TypedDict):
    role: str  # "incoming" is always the very gradient that the frame received
    text: str | None  # None for the incoming gradient, which has a caption already
    tensor: int | None  # None if it is too large to work out
    along: NotRequired[list[int]]  # the dimensions along which it mixes the term before it
    transposed: NotRequired[bool]


class RuleData(TypedDict):
    before: NotRequired[list[Term]]  # the working from the incoming gradient to `left`
    left: Term
    operator: str
    right: Term | None  # None if elements are only moved
    summed: NotRequired[list[int]]  # the dimensions along which the operand was broadcast
    product: NotRequired[int]  # before that sum
    words: NotRequired[str]
    wiring: NotRequired[int]  # its index in `wirings`


class LinkData(TypedDict):
    """The gradient that an operation sends to one operand."""

    box: str | None
    name: str
    caption: str
    tensor: TensorId
    rule: NotRequired[RuleData | None]
    part: NotRequired[int]  # which contribution this is, from 1, if the operand gets several
    soFar: NotRequired[str]  # a scalar's sum of contributions, while more are to come


class Contribution(TypedDict):
    source: str
    tensor: TensorId


class SumData(TypedDict):
    """The whole gradient of a tensor, and its contributions if there were several."""

    box: str | None
    caption: str
    total: TensorId
    name: NotRequired[str]
    parts: NotRequired[list[Contribution]]
    partCount: NotRequired[int]


class StoredData(TypedDict):
    """A leaf's `.grad`."""

    name: str
    before: TensorId
    after: TensorId


class BaseFrame(TypedDict, total=False):
    box: str | None
    site: int | None
    values: list[str]  # the boxes whose value is known from this frame on
    gradients: list[str]  # and those whose gradient is


class NoteFrame(BaseFrame):
    kind: Literal["start", "end"]
    text: str


class OperandData(TypedDict):
    role: Literal["input", "constant", "result"]
    name: str
    box: str | None
    tensor: TensorId


class ForwardFrame(BaseFrame):
    kind: Literal["forward"]
    op: str
    inputs: list[OperandData]
    outputs: list[OperandData]
    settings: list[str]  # the other arguments, such as "dim=1"
    saved: list[str]
    cut: str | None


class SeedFrame(BaseFrame):
    kind: Literal["seed"]
    op: str
    sums: list[SumData]


class BackwardFrame(BaseFrame):
    kind: Literal["backward"]
    op: str
    nodes: list[str]
    sums: list[SumData]
    links: list[LinkData]
    linkCount: int
    saved: list[str]


class LeafFrame(BaseFrame):
    kind: Literal["leaf"]
    op: str
    sums: tuple[SumData]
    stored: NotRequired[StoredData]


Frame = NoteFrame | ForwardFrame | SeedFrame | BackwardFrame | LeafFrame


class ElementsData(TypedDict):
    tensors: list[TensorData]
    grids: dict[str, list[GridData]]  # by box


class UnitData(TypedDict):
    """A group that a long replay passes in one step while it is folded."""

    label: str
    detail: str  # a module's class
    isRange: bool  # it only gathers neighbours, to keep the picture short


class ReplayData(ElementsData):
    frames: list[Frame]
    units: dict[str, UnitData]  # by group. A short replay has none.
    # Three row-major positions for each product: in `left`, in `right` and in the outgoing.
    wirings: list[list[int]]
