"""All that passes between Python and the front end, as JSON.

`frontend/data/schema.ts` is generated from these types and the ones that they refer to.
"""

from __future__ import annotations

from typing import Literal, NotRequired, TypedDict

from gradexplorer.model.finding import Severity
from gradexplorer.model.trace import Health
from gradexplorer.views.graph.boxes import Change
from gradexplorer.views.graph.tensors import Side
from gradexplorer.views.numbers import Figure
from gradexplorer.views.replay.schema import ElementsData, ReplayData
from gradexplorer.views.sites import SiteData

# In the history, "idle" is frozen, or no part of that column's loss.
Cell = Figure | Literal["none", "idle"]


class Histogram(TypedDict):
    low: float
    high: float
    bins: list[int]
    sample: NotRequired[int]  # how many elements it was made from, if not all


class StatsData(TypedDict):
    count: int
    measured: bool
    number: NotRequired[str]  # the element of a scalar
    note: NotRequired[str]
    min: NotRequired[Figure]
    max: NotRequired[Figure]
    mean: NotRequired[Figure]
    std: NotRequired[Figure]
    norm: NotRequired[Figure]
    nan: NotRequired[int]
    inf: NotRequired[int]
    zeros: NotRequired[int]
    histogram: NotRequired[Histogram]


class OutputData(TypedDict):
    name: str
    shape: str  # "(2, 3)" or "scalar"; empty if it is not known
    dtype: NotRequired[str]
    device: NotRequired[str]
    value: NotRequired[StatsData]
    gradient: NotRequired[StatsData]
    number: NotRequired[int]  # among the box's outputs, if it is not the first
    words: NotRequired[dict[Side, list[str]]]  # on what stands out along its axes


class Neighbour(TypedDict):
    id: str
    label: str
    health: Health
    note: NotRequired[str]  # the cause of a cut, or "inferred"


class SavedTensor(TypedDict):
    name: str
    shape: str  # with the dtype; this and `size` are empty if the tensor could not be seen
    size: str


class UpdateData(TypedDict):
    size: Figure  # the root mean square of the change
    rate: Figure | None


class SideData(TypedDict):
    """A box in one of two runs."""

    site: int | None
    librarySite: int | None
    facts: str  # its shape and dtype
    value: StatsData | None
    gradient: StatsData | None
    total: StatsData | None  # a leaf's `.grad`, where that is more than what arrived
    update: UpdateData | None


class ComparedData(TypedDict):
    change: Change
    before: SideData | None
    after: SideData | None
    value: str  # how far apart the two are, in a few words; empty if they were not compared
    gradient: str
    total: str
    update: str


class FaultData(TypedDict):
    """A finding that only one of two runs has."""

    fixed: bool
    headline: str


class BoxData(TypedDict):
    id: str
    name: str  # the user's name for it, else its expression or operation
    title: str
    health: Health
    role: str
    groups: NotRequired[list[str]]  # around it, outermost first; absent if it is not drawn
    module: NotRequired[str]
    site: NotRequired[int]
    librarySite: NotRequired[int]
    why: NotRequired[str]  # this and the remarks are sentences, with code in backticks
    remarks: NotRequired[list[str]]
    sends: NotRequired[list[str]]  # remarks on what its inputs get from it
    outputs: list[OutputData]
    outputCount: int
    total: NotRequired[StatsData]  # `.grad`, where that is more than the gradient that arrived
    arguments: NotRequired[list[str]]  # such as "stride=(2, 2)"
    saved: NotRequired[list[SavedTensor]]
    savedBytes: NotRequired[int]
    elements: NotRequired[ElementsData]  # where the step is too large to have replay's data
    inputs: list[Neighbour]
    uses: list[Neighbour]
    inputCount: int
    useCount: int
    compared: NotRequired[ComparedData]


class DetailsData(TypedDict):
    """Boxes, and by number the sites that they refer to."""

    boxes: list[BoxData]
    sites: dict[str, SiteData]


class ParameterRow(TypedDict):
    id: str
    name: str
    shape: str
    size: int
    health: Health
    why: str
    valueNorm: Figure | None
    gradNorm: Figure | None
    stale: bool  # the gradient's figures are those of an earlier backward pass
    before: str  # what the program then did to `.grad`, such as "before clipping", or ""
    zeroShare: float | None
    compared: NotRequired[ComparedData]


class GroupData(TypedDict):
    label: str
    crumb: str  # the label, without what the group around it already says
    facts: str  # its class, and how much it holds
    output: str  # the box that a click on it selects
    worst: NotRequired[Neighbour]  # if that is in worse health than the output
    healths: list[Health]  # of the boxes inside
    savedBytes: int


class Target(TypedDict):
    """A box, or a group and its output."""

    box: str
    group: NotRequired[str]


class Match(Target):
    """Something that the search can find."""

    label: str
    note: str
    health: Health
    terms: str  # further words that it is found by
    count: int  # in a large step, one entry stands for all that read the same


class LayerData(Target):
    name: str
    run: int | None  # which of its runs, if it has several
    health: Health
    groups: list[str]  # around it
    weights: list[str]  # their boxes
    gradient: Figure | None  # the norm over its weights, of what this run gave them
    arriving: Figure | None  # the norm of the gradient at its output
    activation: Figure | None  # the root mean square of its output
    update: Figure | None  # the norm of the optimizer's change to its weights, over theirs
    saved: int  # bytes, by it and by what follows it up to the next layer


class FlowData(TypedDict):
    layers: list[LayerData]  # from input to loss; a selection if there are very many
    count: int


class MemoryLine(TypedDict):
    place: str
    text: str
    bytes: int
    nodes: int
    box: str  # the heaviest of those


class MemoryData(TypedDict):
    total: int
    lines: list[MemoryLine]


class ReachTerm(TypedDict):
    name: str
    box: str | None
    step: int


class ReachCell(TypedDict):
    reached: int  # of the row's parameters
    of: int  # those that are not frozen
    cut: str | None
    cutAt: str | None
    norm: Figure | None
    cosine: float | None  # with the rest of the gradient


class ReachRow(TypedDict):
    name: str
    box: str
    cells: list[ReachCell]  # one for each term


class ReachData(TypedDict):
    """Boxes go by their numbers, which end their ids."""

    terms: list[ReachTerm]
    rows: list[ReachRow]
    caveat: str
    feeds: list[list[int]]  # for each box, those to which it hands a gradient
    homes: list[int]  # for each box, which of `paths` leads to it
    paths: list[list[str]]  # groups, outermost first


class AxisData(TypedDict):
    """A figure for each bin of neighbouring indices."""

    size: int
    width: int  # of a bin
    norms: list[Figure]
    zeros: list[float]
    broken: list[float]


class Slicing(TypedDict):
    """A plane through a tensor."""

    rows: int | None  # axes
    columns: int
    at: list[int]  # an index for each axis, of which those two play no part
    window: tuple[int, int, int, int]  # from and up to: the rows, then the columns


class PlaneData(TypedDict):
    slicing: Slicing
    height: int
    width: int
    block: tuple[int, int]  # the rows and columns that a cell stands for
    cells: str  # float64, in base64


class ImagesData(TypedDict):
    first: int
    count: int
    total: int
    height: int
    width: int
    pixels: str  # RGBA, in base64. An opacity of 1 stands for NaN, and 2 for Inf.


class OpenedData(TypedDict, total=False):
    shape: list[int]
    channels: int  # the axis of the colours, if it looks like images
    plane: PlaneData
    images: ImagesData
    axes: list[AxisData]
    words: list[str]
    code: str  # that fetches it
    problem: str


class PictureData(DetailsData):
    """One folding of a step. It has boxes only if the step was too large to be sent whole."""

    svg: str  # empty if the layout failed
    problem: NotRequired[str]
    open: list[str]
    groups: dict[str, GroupData]  # those in sight, open or folded
    paths: dict[str, list[str]]  # for each finding, by index, the nodes in sight on its path


class TeachingData(TypedDict):
    """Replay's own picture. Its groups are its own too, since findings shape the others."""

    picture: PictureData
    homes: dict[str, list[str]]  # the groups around each box, outermost first


class StepData(DetailsData):
    key: str
    size: int
    whole: bool  # whether `boxes` holds every box
    start: str | None
    counts: dict[Health, int]
    changes: dict[Change, int] | None  # in a comparison
    parameters: list[ParameterRow]
    matches: list[Match]
    flow: FlowData
    memory: MemoryData | None
    picture: PictureData
    teaching: TeachingData | None
    replay: ReplayData | None  # only for a step that is sent whole


class TimelineEvent(TypedDict):
    kind: str
    place: str
    misplaced: bool


class PlaceData(TypedDict):
    label: str
    site: SiteData


class DiffRow(TypedDict):
    place: str  # its line's number, and its file where that changes
    sign: str
    text: str


class FixData(TypedDict):
    title: str
    rows: list[DiffRow]
    tried: str
    copied: str  # what the Copy button takes
    copies: str  # what that is, for its tooltip


class FindingData(TypedDict):
    kind: str
    severity: Severity
    headline: str
    body: str
    help: str
    fix: FixData | None
    place: PlaceData | None
    related: list[PlaceData]
    timeline: list[TimelineEvent]
    when: str  # such as "step 3, rank 1"; empty where there is no choice
    step: str | None
    box: str | None


class LossData(TypedDict):
    name: str
    values: list[Figure | None]  # a column each


class SpikeData(TypedDict):
    step: str
    index: int
    headline: str


class HistoryData(TypedDict):
    spikes: list[SpikeData]
    names: list[str]
    periods: list[tuple[int, int]]  # the first and last step of each column
    optimizerSteps: list[int | None]  # the program's own, where it is not a column's first step
    opens: list[str | None]  # the kept step that a click on each column leads to
    curves: list[LossData]  # the terms, the learning rate, the updates and the stuck units
    losses: list[LossData]
    scales: list[float | None]  # a GradScaler's factor, which the norms leave out
    norms: list[list[Cell]]  # a row a name, each cell at its worst


class StepEntry(TypedDict):
    key: str
    index: int
    name: str  # such as "step 80, optimizer step 20"


class RankData(TypedDict):
    rank: int | None
    steps: list[StepEntry]
    stepCount: int
    history: HistoryData | None
    unobserved: list[str]


class PageData(TypedDict):
    """What the explorer starts with."""

    verdict: str
    checks: list[tuple[str, str, str]]  # each one's name, result and detail
    healthy: bool  # whether the verdict is a clean bill of health
    remarks: str  # on the run as a whole: how it ended, and what was checked
    findings: list[FindingData]
    ranks: list[RankData]
    first: StepData | None
    faults: NotRequired[list[FaultData]]  # only in a comparison, whose findings are its differences


class ArchiveData(TypedDict):
    """What an HTML report holds in place of a kernel."""

    page: PageData
    steps: dict[str, StepData]
    pictures: dict[str, list[PictureData]]  # by step
    teaching: list[PictureData]  # of the first step
    details: dict[str, DetailsData]  # of what the search finds in a step that is not whole
    reaches: dict[str, ReachData]  # by step
    axes: dict[str, list[AxisData]]  # by a box's id, the output's number and the side
    omitted: str


class Refolding(TypedDict):
    """A change of folding, from the groups that are open now."""

    step: str
    open: list[str]
    action: Literal["open", "close"]
    target: str  # a group. Those around it open with it.


class StepRequest(TypedDict):
    ask: Literal["step"]
    step: str


class PictureRequest(Refolding):
    ask: Literal["picture"]
    teaching: NotRequired[bool]


class BoxRequest(TypedDict):
    ask: Literal["box"]
    id: str


class ReachRequest(TypedDict):
    ask: Literal["reach"]
    step: str


class TensorRequest(TypedDict):
    ask: Literal["tensor"]
    id: str
    output: int
    side: Side
    run: Literal["before", "after", "difference"]  # outside a comparison it plays no part
    slicing: Slicing | None  # None leaves the choice to the kernel
    firstImage: int


Request = StepRequest | PictureRequest | BoxRequest | ReachRequest | TensorRequest
Answer = StepData | PictureData | DetailsData | ReachData | OpenedData
