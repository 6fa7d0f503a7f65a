"""The record of a run: plain data that holds no tensor, frame or autograd node.

A *ticket* names a tensor's elements in the store beside it, and is 0 if they could not be read.

Two graphs lie side by side. `Call` and `Value` are the data flow of the forward pass, tracked or
not, so they continue across a cut. `Node` mirrors autograd's own graph. Gradients belong to a
`Backward`, not to a node, because one graph can be walked several times.

Records point at each other and compare by identity. The recorder fills them in place; everything
else only reads. The graphs can be very deep: never recurse over them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from gradexplorer.model.axes import Profile
from gradexplorer.model.learning import Attempt, Chain, Curve, Units, Update
from gradexplorer.model.refusal import Refusal
from gradexplorer.model.store import Pulls, Store

# "unknown" is a gradient that arrived but could not be measured.
Health = Literal["ok", "none", "nan", "inf", "zero", "untracked", "unknown"]
Scalar = bool | int | float | str | None

SAMPLE_SIZE = 128
_MOST_REASONS = 6
TERM_NAME = 40  # characters of its expression, for a term of the loss that has no name
BY_OPTIMIZER = "Optimizer.step"  # a `Cut.by`: it called its closure with grad off

CutCause = Literal[
    "detach",
    "data",
    "grad-mode",  # no_grad, set_grad_enabled(False)
    "inference-mode",
    "python",  # item, float, tolist
    "numpy",
    "constructor",  # torch.tensor([a, b])
    "rewrap",  # nn.Parameter(t), Variable(t)
    "copy",  # deepcopy
    "discrete",  # argmax, a comparison, a cast to integers
    "no-create-graph",  # autograd.grad, or a .grad used as data
    "function",  # a custom Function or reentrant checkpoint that autograd did not link up
]
EventKind = Literal[
    "forward",
    "backward",
    "clip",
    "unscale",
    "step",
    "update",  # a parameter overwritten by hand
    "clear",
    "assign",  # .grad set or changed by hand
    "read",
]
Placement = Literal["", "library", "list", "dict", "stray", "input", "derived", "attribute"]


@dataclass(slots=True, eq=False)
class Site:
    """An expression in a source file. Columns count characters."""

    filename: str
    lineno: int
    label: str  # "Cell 4", or the file's base name
    function: str = ""
    end_lineno: int = 0
    col: int | None = None
    end_col: int | None = None
    lines: tuple[str, ...] = ()  # the source around it, if any was found
    first_lineno: int = 0  # the number of lines[0]
    expression: str = ""
    targets: tuple[str, ...] = ()  # the variables that it is assigned to
    # The text of its operands, "" for a literal. A call starts with its receiver, or "".
    operands: tuple[str, ...] = ()
    callee: str = ""
    role: Literal["", "returned", "tested", "asserted", "printed"] = ""
    package: str = ""  # for a line in an installed library, its import name
    source_text: tuple[str, ...] = field(default=(), repr=False)  # its whole file, and never saved
    replaced_at: Site | None = None  # for a sum, the line that then gives its variable to another

    @property
    def line(self) -> str:
        """The text of its first line, or "" if no source was found."""
        return "".join(self.lines[self.lineno - self.first_lineno :][:1]).strip()


@dataclass(slots=True, eq=False)
class Stats:
    """Figures of one tensor. All but the counts describe its finite elements.

    Figures that were not taken are None: `stats=False` leaves only `norm` and the NaN and Inf
    counts. Complex tensors are described by their magnitudes.
    """

    count: int
    measured: bool = False
    norm: float = 0.0
    nan: int = 0
    posinf: int = 0
    neginf: int = 0
    zeros: int | None = None
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    # Every element in row-major order up to SAMPLE_SIZE, else a sample. May be a NumPy array.
    sample: Sequence[float] = ()
    first_bad: tuple[int, ...] = ()  # row-major positions of the first NaN or Inf elements
    note: str = ""  # why it was not measured, or a caveat such as "local shard"
    # The fingerprint. A view that shares its base's figures shares the order of its base too.
    ordered: bool = False  # `sample` is from row-major positions that depend on `count` alone
    checksum: float | None = None  # a sum of the elements, each weighted by its position

    @property
    def inf(self) -> int:
        return self.posinf + self.neginf

    @property
    def non_finite(self) -> int:
        return self.nan + self.posinf + self.neginf

    @property
    def whole(self) -> bool:
        """Whether `sample` is the entire tensor."""
        return self.measured and len(self.sample) == self.count

    @property
    def health(self) -> Health:
        if not self.measured:
            return "unknown"
        if self.nan:
            return "nan"
        if self.posinf or self.neginf:
            return "inf"
        return "zero" if self.norm == 0 and self.count else "ok"


@dataclass(slots=True, eq=False)
class Scope:
    """One run of a module or of a user's function."""

    parent: Scope | None
    kind: Literal["module", "function"]
    name: str  # the module's whole path, such as "model.blocks.3.attn", or the function's name
    type_name: str = ""  # the module's class
    site: Site | None = None  # the user's line that led to it
    # The forward of a custom autograd Function, called without `apply`.
    bypasses_backward: bool = False
    training: bool = True  # False for a module in eval mode
    eval_at: Site | None = None  # for a model that is tracked in eval mode, its likely `.eval()`
    made_at: Site | None = None  # for one of torch's layers, the line that seems to configure it
    unsynced: bool = False  # DistributedDataParallel, under `no_sync()`


@dataclass(slots=True, eq=False)
class Memory:
    """A storage between two writes. Views share it."""

    overwritten_by: Call | None = None


@dataclass(slots=True, eq=False)
class Value:
    """A tensor between two writes, or a Python object that was taken out of one."""

    call: Call | None  # None if it was made out of the recorder's sight
    shape: tuple[int, ...] | None
    dtype: str  # "float32"; outside torch, the Python type's name
    device: str  # "" outside torch
    requires_grad: bool
    stats: Stats | None = None
    node: Node | None = None  # its grad_fn. For a leaf see `leaf.node`.
    output_nr: int = 0
    leaf: Leaf | None = None
    memory: Memory | None = None
    variable: str = ""
    units: Units | None = None  # of a tracked activation
    ticket: int = 0
    samples: tuple[int, ...] = ()  # of a loader's batch: each row's index in the data set
    key: str = ""  # and its key, if the batch is a dict

    @property
    def name(self) -> str:
        """The user's name for it, or ""."""
        return (self.leaf and self.leaf.name) or self.variable

    @property
    def library_name(self) -> str:
        """The variable to which a library's own line assigned it, its key in a batch, or ""."""
        if self.key:
            return self.key
        call = self.call
        targets = call.library_site.targets if call and call.library_site else ()
        if call is None or call.kind != "op" or len(targets) != len(call.outputs):
            return ""
        named = (text for text, value in zip(targets, call.outputs, strict=True) if value is self)
        return next(named, "").removeprefix("self.")

    @property
    def size(self) -> int:
        return math.prod(self.shape or ())

    @property
    def is_leaf(self) -> bool:
        return self.node is None

    @property
    def differentiable(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype or self.dtype in ("list", "ndarray")


@dataclass(slots=True, eq=False)
class Cut:
    """Why a call's output does not require grad although an input does."""

    cause: CutCause
    label: str  # for the broken edge: ".detach()", ".sample()", "no_grad"
    site: Site | None  # the line to blame: for grad mode, the one that turned it off
    # The function that cut on the program's behalf, such as "sample" or "state_dict".
    # "set_grad_enabled" stands for any switch that, unlike no_grad, may have been left off.
    by: str = ""
    library_site: Site | None = None  # the line in a library that turned grad mode off


@dataclass(slots=True, eq=False)
class Call:
    """One operation of the forward pass."""

    time: int  # calls and events share one clock
    op: str  # "linear", "add", "getitem"; in-place operations end in "_"
    # "function" is a custom Function's apply. "opaque" stands for work that was not observed.
    # "alias" is a tensor changed through a view. "update" is a write by an optimizer.
    kind: Literal["op", "function", "opaque", "alias", "update"]
    site: Site | None  # the innermost line of the user's code
    scope: Scope | None
    # The values that flow in, in argument order. For `1 - x` and `1 / x` op is "rsub" and "rdiv".
    inputs: tuple[Value, ...] = ()
    outputs: tuple[Value, ...] = ()
    # The other arguments, by position or keyword. Sequences of scalars are left as tuples.
    constants: tuple[tuple[int | str, Scalar | tuple[Scalar, ...]], ...] = ()
    cut: Cut | None = None  # applies to the outputs that do not require grad
    via: str = ""  # the library function that the user's line called, such as "Normal.sample"
    library_site: Site | None = None  # the innermost line in a library other than torch
    inferred: tuple[Value, ...] = ()  # inputs that were deduced rather than observed
    foreign: bool = False  # it took numbers from Python or NumPy whose origin was not seen
    forgotten: bool = False  # its step was dropped, and its inputs with it


@dataclass(slots=True, eq=False)
class Node:
    """An autograd node."""

    name: str  # the class name, as torchviz shows it
    call: Call | None  # None for AccumulateGrad, and for nodes made before the block
    next: tuple[tuple[Node | None, int], ...] = ()  # next_functions
    # The tensors of which it is the grad_fn. The inner nodes of a call have none.
    values: tuple[Value, ...] = ()
    leaf: Leaf | None = None  # set on AccumulateGrad
    shape: tuple[int, ...] | None = None  # of its first output, if it has no value
    saved: tuple[str, ...] = ()  # names of the tensors kept for backward: "self", "result"
    # Of each one that could be seen: its name, shape, dtype and bytes.
    saved_sizes: tuple[tuple[str, tuple[int, ...], str, int], ...] = ()
    arguments: tuple[tuple[str, Scalar | tuple[Scalar, ...]], ...] = ()  # the rest that it kept
    custom: bool = False
    freed_at: Event | None = None  # the backward call that released its saved tensors
    # The storages that it keeps alive, but for parameters': each one's number, bytes and leaf.
    # None if torch does not tell.
    holds: Holds | None = None


@dataclass(slots=True, eq=False)
class Owner:
    """A module that was called or passed in, with all that is registered under it."""

    name: str


@dataclass(slots=True, eq=False)
class Leaf:
    """A parameter, frozen or not, or another leaf that requires grad. It spans all steps."""

    name: str
    is_parameter: bool
    shape: tuple[int, ...] | None
    dtype: str
    time: int  # when it was created, or 0 if before the block
    trainable: bool
    site: Site | None = None  # where it was created
    module: str = ""  # the path of the module that holds it
    owner: Owner | None = None
    # How it came to be in its model. "library": an installed package laid out that part.
    # "list", "dict": inside a ModuleList or ModuleDict. "stray": its module ran inside another
    # without being registered there. "input": it was passed to a module.
    # "derived": its module only holds a tensor that was computed from it.
    # "attribute": its module holds it as a plain tensor.
    placement: Placement = ""
    node: Node | None = None  # its AccumulateGrad; one record serves every step
    cast_at: Site | None = None  # the line that converted its module to float16
    switched_at: Call | None = None  # the latest change of requires_grad
    false_thaw: Site | None = None  # a line that sets an attribute like it, which torch ignores
    random: bool = False  # its values were drawn at random in the block, and not loaded since
    source: Leaf | None = None  # another leaf from whose values it was last written
    # Whole-run tallies, which outlive dropped steps.
    passes: int = 0  # backward passes that gave it a gradient
    live_passes: int = 0  # those in which that was not all zero
    zero_streak: int = 0
    last_finite: int = 0  # the time of the latest pass that gave it a finite gradient
    updates: int = 0  # by an optimizer or by hand
    chain: Chain = field(default_factory=Chain)
    used: bool = False  # by a forward pass
    ran: bool = False  # a forward pass used it while it required grad
    in_graph: bool = False  # some backward pass had it in its graph
    grad_handled: bool = False  # the program read or set its gradient, or asked autograd.grad
    # Of the optimizer's updates that were measured, which are those of recorded steps.
    measured_updates: int = 0
    first_update: Update | None = None
    last_update: Update | None = None
    largest_update: Update | None = None
    most_changed: float = 0.0  # the largest share of its elements that one of them changed
    final: Stats | None = None  # the figures of its value when the block ended, if it was updated

    def count_gradient(self, is_zero: bool, is_finite: bool, time: int) -> None:
        """For the recorder: add a pass to the tallies."""
        self.passes += 1
        self.live_passes += not is_zero
        self.zero_streak = self.zero_streak + 1 if is_zero else 0
        self.last_finite = time if is_finite else self.last_finite

    def forget_tallies(self) -> None:
        """For the recorder: from here on it is as one that was made before the block."""
        if self.passes or self.updates:
            self.time, self.random = 0, self.random and not self.updates
        self.passes = self.live_passes = self.zero_streak = self.last_finite = self.updates = 0
        self.used = self.ran = self.in_graph = self.grad_handled = False
        self.first_update = self.last_update = self.largest_update = self.final = None
        self.chain, self.measured_updates, self.most_changed = Chain(), 0, 0.0


Holds = tuple[tuple[int, int, Leaf | None], ...]


@dataclass(slots=True, eq=False)
class Optimizer:
    name: str  # its class
    time: int  # when it was created, or 0 if before the block
    site: Site | None
    leaves: list[Leaf] = field(default_factory=list)
    steps: int = 0
    learning_rate: float | None = None
    idle_steps: int = 0  # those with a learning rate of 0 in every group
    # If it has a scheduler, the lines that seem to make that and to step it.
    scheduler_at: Site | None = None
    scheduled_at: Site | None = None
    given_rate: float | None = None  # the learning rate that it was made with, if that was seen
    rate_set_at: Site | None = None  # the line that seems to write a rate into its groups
    began: int = 0  # the step in which it first stepped
    maximises: bool = False
    made_near: Site | None = None  # for one from before the block, the line that seems to make it
    settings: dict[str, float] = field(default_factory=dict)  # such as its momentum, at first


@dataclass(slots=True, eq=False)
class Event:
    """A moment in the life of the gradients. Repeats from one line are merged."""

    kind: EventKind
    time: int
    site: Site | None
    leaves: list[Leaf] = field(default_factory=list)  # those that had a gradient
    missing: list[Leaf] = field(default_factory=list)  # those whose .grad was None
    values: list[Value] = field(default_factory=list)  # read: other tensors whose .grad was None
    optimizer: Optimizer | None = None
    in_closure: bool = False  # inside optimizer.step(closure)
    limit: float | None = None  # clip: the largest norm or value that it allows
    halted: list[Leaf] = field(default_factory=list)  # step: those at a learning rate of 0
    rate: float | None = None  # step: the largest learning rate among its groups, or NaN if any is


@dataclass(slots=True, eq=False)
class Flow:
    """What one node did in one backward pass. None is a gradient that was None."""

    incoming: tuple[Stats | None, ...]  # by output_nr, summed over all uses
    outgoing: tuple[Stats | None, ...]  # along each of node.next, with broadcasting undone
    tickets: tuple[int, ...] = ()  # of `incoming`


@dataclass(slots=True, eq=False)
class LossTerm:
    """One of the terms that were added up to make a loss."""

    value: Value  # without its weight
    joined: Call  # the addition; for the only term of a loss, the call that made it
    parts: tuple[Value, ...] = ()  # as they were added: one, or one for each turn of a loop
    weight: float | None = None
    amount: float | None = None  # what it adds to the loss
    # Of the gradient on the parameters that it shares with other terms. An experiment finds it.
    share: float | None = None
    shares: tuple[float, ...] = ()  # as each experiment on this loss has found it so far

    @property
    def site(self) -> Site | None:
        """What tells it from the other terms, and is the same in every step."""
        call = self.value.call
        return None if call is None else call.library_site or call.site

    @property
    def name(self) -> str:
        call = self.value.call
        site = call.site if call is not None and not call.library_site else None
        return (
            self.value.name
            or (site and site.expression[:TERM_NAME])
            or (call.op if call else "a leaf")
        )


@dataclass(slots=True, eq=False)
class Outlier:
    """An element of the batch that lies far outside the other rows' elements."""

    value: Value
    is_target: bool
    element: float
    low: float
    high: float


@dataclass(slots=True, eq=False)
class Burden:
    """A few rows of the batch, whose loss stands far above the others'."""

    batch: Value  # whose first dimension counts them
    rows: tuple[int, ...]  # the heaviest first
    share: float  # of the loss
    # The loss of an average position: in the first of them, and in a typical other row.
    own: float
    others: float
    guessing: float | None = None  # what that scores, if many positions of theirs do worse
    outlier: Outlier | None = None


@dataclass(slots=True, eq=False)
class Leak:
    """One sample's or position's prediction has a gradient with respect to others."""

    # "samples": other samples. "future": its own target. "unshifted": its target is its own input.
    # "column": its target is a column of its data, whose index this has.
    kind: Literal["samples", "future", "unshifted", "column"]
    call: Call  # where they are mixed, or else the loss
    index: int  # of the sample or position that was asked about
    others: int  # how many others, or later ones, it depends on
    count: int


@dataclass(slots=True, eq=False)
class SlopeCheck:
    """Some elements of one input of a custom Function."""

    call: Call
    input: int  # among its tensors
    returned: Sequence[float]  # by its backward
    slopes: Sequence[float]  # of the loss, by finite differences of its forward
    unchanged: bool  # its forward returns this input as it is
    rounds: bool  # its forward uses a step function
    backward_at: Site | None


@dataclass(slots=True, eq=False)
class Blindness:
    """A prediction that misses its data, or a part of it."""

    # "constant": the data is the same for each sample. "ignored": the prediction is, all the same.
    # "part": some indices along one dimension of the data play no part.
    kind: Literal["constant", "ignored", "part"]
    data: Value | None
    call: Call | None  # at which it is lost
    dim: int = 0
    unread: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Probe:
    """What experiments found out about one backward pass."""

    leaks: tuple[Leak, ...] = ()
    slopes: tuple[SlopeCheck, ...] = ()
    # The columns of a table of inputs on which the prediction has no gradient.
    unread: dict[Value, tuple[int, ...]] = field(default_factory=dict)
    blindness: Blindness | None = None


@dataclass(slots=True, eq=False)
class Hoard:
    """Tensors from one line that keep the spent graphs of earlier steps alive."""

    name: str
    made_at: Site | None
    kept_at: Site | None  # the line that seems to store them
    is_chain: bool  # each is computed from the last, as a running total is
    in_library: bool
    steps: int  # the most that were held at once


@dataclass(slots=True, eq=False)
class Objective:
    """What the updates of some leaves descend: the sum of the losses that each update applied."""

    name: str
    leaves: list[Leaf]
    sites: list[Site | None]  # of its backward calls
    optimizer: Optimizer | None  # None for updates by hand
    total: Curve
    terms: dict[Site | None, Curve] = field(default_factory=dict)  # by `LossTerm.site`
    attempts: list[Attempt] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class LenientLoad:
    """A `load_state_dict` that left some parameters as they were."""

    site: Site | None
    missing: list[Leaf]
    loaded: int  # how many parameters it did fill
    # Keys that it passed over, whose tensors have the shapes of missing ones.
    lookalikes: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Drift:
    """A batch norm's running statistics against those of the batch that it last evaluated.

    The figures are of its median channel.
    """

    scope: Scope
    batches: int  # that it had been trained on
    spread: float  # the running standard deviation over the batch's
    shift: float  # between the means, in the larger of those
    is_initial: bool  # the running mean is still 0, and the variance 1


@dataclass(slots=True, eq=False)
class Fingerprint:
    """One update on one rank, for a comparison with the others."""

    step: int
    leaves: list[Leaf]  # each row has a figure for each of these
    weights: Sequence[float]  # before it; NaN where they were not measured whole
    reduced: Sequence[float]  # the gradients, as they were after `backward()`
    batch: float
    learning_rate: float | None
    backward_at: Site | None
    forward_at: Site | None
    wrapped: bool  # the model ran through DistributedDataParallel
    unsynced_at: Site | None  # the `with no_sync()` around its last backward call
    changed_at: list[Site]  # the lines that clipped or wrote gradients, and that updated


@dataclass(slots=True, eq=False)
class Remnant:
    """A tensor as the block left it, for a comparison."""

    kind: Literal["weight", "grad", "buffer"]
    stats: Stats | None  # None for a `.grad` that is None
    leaf: Leaf | None = None
    name: str = ""  # of a buffer


@dataclass(slots=True, eq=False)
class Backward:
    """One call of `backward` or `autograd.grad`."""

    event: Event
    roots: tuple[Value, ...]
    accumulates: bool  # False for autograd.grad
    create_graph: bool = False
    inputs: tuple[Value, ...] = ()  # the tensors that it was asked about, if any
    scaled: bool = False  # by a GradScaler
    scale: float = 1.0  # its factor, which has been divided out of every gradient's figures
    nodes: list[Node] = field(default_factory=list)  # all that the roots reach
    # In the order in which they ran. An AccumulateGrad has no flow: it runs straight after the
    # last node that feeds it, and what it received is in `arrived`.
    flows: dict[Node, Flow] = field(default_factory=dict)
    arrived: dict[Leaf, Stats] = field(default_factory=dict)
    terms: tuple[LossTerm, ...] = ()  # if the loss is a sum of several
    probe: Probe | None = None
    failure: Failure | None = None
    scope: Scope | None = None  # the user's function that called it
    seeds: tuple[Value, ...] = ()  # the gradients that it was given to start from
    objective: Objective | None = None  # whose update applied it
    tickets: dict[Leaf, int] = field(default_factory=dict)  # of `arrived`
    pulls: Pulls | None = None  # None until they have been worked out
    was_split: bool = False  # its loss, by sample
    burden: Burden | None = None


@dataclass(slots=True, eq=False)
class Failure:
    """An exception."""

    type_name: str
    message: str
    time: int
    site: Site | None
    call: Call | None = None  # the operation that raised
    node: Node | None = None  # the autograd node that raised
    value: Value | None = None  # the non-leaf that an optimizer had just been given
    refusal: Refusal = ""
    shape: tuple[int, ...] | None = None  # of the saved tensor that was modified
    inner_site: Site | None = None  # the line that raised in a hook or a custom `backward`
    by_torch: bool = False  # its message is torch's own


@dataclass(slots=True, eq=False)
class LeafState:
    """A leaf in one step."""

    trainable: bool
    value: Value | None = None  # as the forward pass last used it; None if it did not
    before: Stats | None = None  # .grad before backward
    grad: Stats | None = None  # .grad after backward; under DDP, after the all-reduce
    idle: Stats | None = None  # the figures of its value, if the forward pass did not use it
    update: Update | None = None  # by an optimizer, in this step
    idle_ticket: int = 0


@dataclass(slots=True, eq=False)
class Damage:
    """What is wrong with a tensor that a node of a finished graph saved for its backward."""

    node: Node
    kind: Literal["modified", "freed", "non-finite"]
    slot: str  # the node's name for it, such as "self" or "result"
    name: str = ""  # the user's
    shape: tuple[int, ...] | None = None
    stats: Stats | None = None
    leaf: Leaf | None = None
    writer: str = ""  # the class of the node that changed it, if autograd tracked that
    is_fatal: bool = True  # False where the graph may only have served its one backward pass


@dataclass(slots=True, eq=False)
class Step:
    """The work that leads to one backward call, and the optimizer activity after it.

    Its graph may reach back into calls of earlier steps.
    """

    index: int
    calls: list[Call] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    # All but the last have create_graph set, and so are part of the forward pass.
    passes: list[Backward] = field(default_factory=list)
    leaves: dict[Leaf, LeafState] = field(default_factory=dict)
    explored: tuple[Value, ...] = ()  # the tensor given to `explore`
    damage: tuple[Damage, ...] = ()  # in its graph: one of each kind
    # How many steps just before it, kept or not, only repeated a micro-batch since the last update.
    repeats_before: int = 0
    optimizer_step: int | None = None  # how many of the program's own came before it

    def state_of(self, leaf: Leaf) -> LeafState:
        """For the recorder: a leaf that has no state yet is given one."""
        return self.leaves.get(leaf) or self.leaves.setdefault(leaf, LeafState(leaf.trainable))

    @property
    def backward(self) -> Backward | None:
        return self.passes[-1] if self.passes else None

    @property
    def updates(self) -> list[Event]:
        """Its changes to the weights, by an optimizer or by hand."""
        return [event for event in self.events if event.kind in ("step", "update")]


@dataclass(slots=True, eq=False)
class TapedStep:
    """A step that was not analysed: only its loss, its norms and its events are known."""

    index: int
    backward: Event
    loss: float | None
    # Of `.grad` after the pass, for each leaf that it fed. NO_GRADIENT if that was not measured.
    norms: dict[Leaf, float]
    scale: float | None = None  # a GradScaler's factor, which has been divided out
    starved: list[Leaf] = field(default_factory=list)  # trainable leaves that it did not feed
    terms: dict[Site | None, tuple[str, float]] = field(default_factory=dict)  # names and amounts
    events: list[Event] = field(default_factory=list)  # up to the next backward pass
    optimizer_step: int | None = None

    @property
    def updates(self) -> list[Event]:
        return [event for event in self.events if event.kind in ("step", "update")]

    @property
    def broken(self) -> list[Leaf]:
        return [leaf for leaf, norm in self.norms.items() if not math.isfinite(norm)]

    @property
    def has_broken_loss(self) -> bool:
        """A scaled loss may overflow, and the scaler then skips the step."""
        loss = self.loss or 0.0
        return math.isnan(loss) or (math.isinf(loss) and self.scale is None)


@dataclass(slots=True, eq=False)
class Spike:
    """A step whose loss, or the norm of whose gradient, stood far above those before it."""

    step: int
    of: Literal["loss", "gradient"]
    usual: float
    height: float


@dataclass(slots=True, eq=False)
class Stroke:
    """One thing that a line does in a step: an operation, or the kind of an event."""

    what: str
    site: Site
    constant: float | None = None  # that it adds or multiplies by


@dataclass(slots=True, eq=False)
class Outline:
    """All that ran between one backward pass and the next, each once."""

    strokes: tuple[Stroke, ...]


@dataclass(slots=True, eq=False)
class Journal:
    """A few figures of each of the first steps, exactly, so that two runs can be laid side by side.

    A figure that is not known is NaN.
    """

    steps: Sequence[float] = field(default_factory=list)
    losses: Sequence[float] = field(default_factory=list)
    norms: Sequence[float] = field(default_factory=list)  # of all `.grad` that the pass fed
    rates: Sequence[float] = field(default_factory=list)
    outlines: list[tuple[int, Outline | None]] = field(default_factory=list)  # each from a step on


@dataclass(slots=True, eq=False)
class Period:
    """Neighbouring steps of one loss. Merging keeps the worst figure: NaN, else the largest."""

    first: int
    last: int
    loss: float | None
    # Gradient norms, in the order of History.names. Later names are missing from early periods.
    norms: Sequence[float]
    scale: float | None = None  # a GradScaler's latest factor, which the norms leave out
    optimizer_step: int | None = None  # of its first step
    updates_before: int = 0  # earlier steps that changed the weights
    series: int = 0  # which of History.losses
    # Positions in `norms`: trainable leaves that got no gradient, or all zeros, in some step.
    starved: tuple[int, ...] = ()
    zeroed: tuple[int, ...] = ()
    peak: tuple[int, float] | None = None  # the step that `loss` is from, and its largest norm
    # Each update's size over its weight's, ordered as `norms`. Empty if none was measured.
    ratios: Sequence[float] = ()
    # LEARNING_RATE, STUCK_UNITS, and "term <name>" for each term of the loss.
    figures: dict[str, float] = field(default_factory=dict)
    norm: float | None = None  # of all the gradients together


NO_GRADIENT = -1.0  # in Period.norms and Period.ratios
LEARNING_RATE, STUCK_UNITS = "learning rate", "stuck units"  # the largest of each in a period


@dataclass(slots=True, eq=False)
class History:
    """Loss and gradient norms for the whole run, at a bounded resolution."""

    names: list[str] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)  # in the order of their first steps
    losses: list[str] = field(default_factory=list)  # the names of those that backward was run on


@dataclass(slots=True, eq=False)
class Trace:
    source: Literal["capture", "explore"] = "capture"
    steps: list[Step] = field(default_factory=list)  # those kept in full, oldest first
    step_count: int = 0
    taped: int = 0  # how many of those were only taped
    unexplained: list[TapedStep] = field(default_factory=list)  # that mattered, but had no replay
    history: History = field(default_factory=History)
    journal: Journal = field(default_factory=Journal)
    spikes: list[Spike] = field(default_factory=list)  # the worst
    optimizers: list[Optimizer] = field(default_factory=list)
    failure: Failure | None = None  # what left the block
    unobserved: list[str] = field(default_factory=list)  # sentences on what was out of sight
    remarks: list[str] = field(default_factory=list)  # sentences on how it was recorded
    complete: bool = True  # False if recording stopped at the limit
    impaired: bool = False  # the recorder or a check failed, as `unobserved` tells
    missed: bool = False  # some gradients flowed or were applied unseen, as `unobserved` tells
    ignored: tuple[str, ...] = ()  # the kinds of finding that were silenced
    full_stats: bool = True
    probed: bool = False
    unprobed: list[str] = field(default_factory=list)  # the experiments left out, and why
    hoards: list[Hoard] = field(default_factory=list)
    objectives: list[Objective] = field(default_factory=list)
    loads: list[LenientLoad] = field(default_factory=list)
    drifts: dict[str, Drift] = field(default_factory=dict)  # by the layer's name
    fingerprints: list[Fingerprint] = field(default_factory=list)  # only of a distributed run
    # The modules whose running statistics held NaN or Inf when the block ended.
    spoilt_statistics: list[str] = field(default_factory=list)
    remnants: list[Remnant] = field(default_factory=list)
    rank: int | None = None
    world_size: int = 1
    torch_version: str = ""
    # Digests of how the ranks were started. Ranks of one run agree on each that they both have.
    launch: dict[str, str] = field(default_factory=dict)
    store: Store = field(default_factory=Store)  # never saved
    recipes: dict[Backward, Any] = field(default_factory=dict)  # nor these, of its small steps
    profiles: dict[int, Profile] = field(
        default_factory=dict
    )  # by ticket: a file has these instead

    def leave_out(self, sentence: str) -> None:
        if sentence not in self.unprobed and len(self.unprobed) < _MOST_REASONS:
            self.unprobed.append(sentence)

    def clear(self) -> None:
        """For the recorder, whose parts hold some of these lists: drop what its steps left."""
        lists = self.steps, self.unexplained, self.spikes, self.unobserved, self.unprobed
        for each in (*lists, self.hoards, self.objectives, self.drifts, self.fingerprints):
            each.clear()
        self.history, self.journal = History(), Journal()
        self.step_count = self.taped = 0
        self.impaired = self.missed = False


def step_name(index: int, optimizer_step: int | None) -> str:
    """Under accumulation the program's own count falls behind that of the backward calls."""
    own = "" if optimizer_step in (None, index) else f", optimizer step {optimizer_step:,}"
    return f"step {index:,}{own}"


def health_of(gradient: Stats | None) -> Health:
    return "none" if gradient is None else gradient.health


def scalar_of(stats: Stats | None) -> float | None:
    """The number in a one-element tensor."""
    if stats is None or not stats.measured or stats.count != 1:
        return None
    if stats.non_finite:
        return math.nan if stats.nan else math.inf if stats.posinf else -math.inf
    return stats.mean


def norm_of(gradient: Stats) -> float:
    if not gradient.measured:
        return NO_GRADIENT
    return math.nan if gradient.nan else math.inf if gradient.inf else gradient.norm


def total_of(norms: Iterable[float]) -> float:
    """The norm of several gradients together. NaN counts for more than Inf."""
    known = [norm for norm in norms if norm != NO_GRADIENT]
    total = math.hypot(*known)
    return math.nan if math.isinf(total) and any(map(math.isnan, known)) else total
