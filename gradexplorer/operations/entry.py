"""The form of an entry, and the traits that it can have."""

from __future__ import annotations

from collections.abc import Set
from typing import Literal, NamedTuple

from gradexplorer.model.trace import CutCause
from gradexplorer.operations.derivative import Formula
from gradexplorer.operations.hazard import Hazard

# What the recorder does when it is called.
Handling = Literal[
    "ignore",
    "compute",
    "escape",  # its result leaves torch
    "backward",
    "get-grad",
    "set-grad",
    "switch",  # sets `requires_grad`
    "grad-mode",
    "hook",  # gives a tensor a hook of the program's
    "update",  # an optimizer's step
    "probe",  # an optimizer's constructor shows itself by asking this
]

Trait = Literal[
    # Arithmetic
    "adds",  # a sum of its operands, whatever their signs
    "subtracts",  # its second operand from its first
    "negates",
    "multiplies",  # two operands, element by element
    "divides",  # its first operand by its second
    "reflected",  # as in `1 - x`: the tensor is its first argument but its right operand
    "product",  # each operand's gradient is proportional to another operand
    "power",
    "square",
    "magnitude",
    "exponential",
    "logarithm",
    "has-domain",  # its result is NaN or Inf outside a range that includes 1
    # Slopes
    "saturating",  # its slope fades for large inputs
    "clipping",  # its slope is exactly 0 on one side, or on both
    "leaky",  # its slope is small on one side
    "flat",  # its slope is 0 everywhere
    "selects",  # each element of its result is taken from one of several
    "discrete-draw",
    "continuous-draw",
    "random",  # its result depends on the random generator
    # Reductions, layers and losses
    "average",  # a sum or a mean
    "running-product",  # of the elements of one tensor
    "layer",  # multiplies by a weight, and sums
    "saves-its-operands",  # and no intermediates, although it makes several nodes
    "norm",  # a normalisation layer
    "channels-first",  # its units lie along the second dimension, not the last
    "recurrent",
    "sequence",  # mixes the positions along one dimension, and takes another for the batch
    "looks-up",  # the rows of its second tensor that its first one names
    "drops-out",  # at random, if it is told that it is training
    "distribution",  # of probabilities or their logarithms, along `dim`
    "gives-probabilities",
    "broadcasts",  # may copy an operand, whose gradient is then a sum that can cancel
    "constant-over-one",  # normalises vectors, so one of a single element becomes a constant
    "compares-directions",  # normalises both of its operands
    "loss",  # its first tensor is the prediction, and the others are targets and weights
    "takes-probabilities",  # a loss whose steep slope the sigmoid or softmax before it takes back
    "takes-logits",
    "takes-log-probabilities",
    "classifies",  # a loss whose prediction has the classes along its second dimension
    "distance",  # a loss of the difference between its first two tensors
    # Moving elements
    "regroups",  # keeps the elements in their order, under another shape
    "transport",  # moves, copies or converts elements without computing
    "reorders",  # a view of the same elements in another row-major order
    "shuffles",  # may put the elements along a dimension in another order
    "piece",  # takes a tensor apart by index
    "indexes",  # `x[...]`
    "joins",  # a sequence of tensors
    "takes-a-list",  # so its arguments in the source are not its tensors
    "side-by-side",  # each output is one of the inputs
    "fills",  # may write a constant into its result
    "replaces",  # overwrites its first tensor, whose old values play no part
    "indexed-write",
    "reads-part",  # of its first tensor, which may be far larger than the work
    "writes-part",  # likewise, when it is in place
    "zeroes",  # its first tensor
    "zeroes-given-0",  # the same, when it is in place and a constant is 0
    "rebinds",  # gives a tensor another storage, and writes into none
    "aliases",  # gives the very same elements, which is no use of a parameter
    "reinterprets",  # a view that may hold as many elements as its source, but other ones
    "shaped-by-second",  # takes only a shape, dtype or device from its second tensor
    "uninitialised",  # its result holds whatever was in memory
    "collective",  # writes into its first argument, though neither name nor version says so
    "running-statistics",  # in training it updates buffers, which play no part in its result
    "asserts-range",  # on a GPU, a NaN in its input ends in a device-side assert
    "renormalises-table",  # given `max_norm`, it rewrites its second tensor
    # Leaving and entering the graph
    "detaches",
    "deep-copy",
    "reads-grad",
    "differentiates",  # its nodes save what the calls behind its inputs saved
    "exit",  # gives a Python or NumPy object
    "hands-over",  # a usual step on the way to an exit, as in `.detach().cpu()`
    "to-numpy",
    "brings-data",  # from Python or NumPy
    "branches",  # what a model does to choose its path from the data
    "branches-alone",  # the same, when it is given a single tensor
]


class Plateau(NamedTuple):
    """The results of an activation at which its slope is 0, or all but."""

    centre: float
    radius: float
    outside: bool = False  # it saturates on both sides of that range, and is not dead inside it


class Operation(NamedTuple):
    """One operation. Its in-place form, whose name ends in "_", shares the entry."""

    name: str  # the `__name__` of the function that torch hands to the recorder
    traits: Set[Trait] = frozenset()
    # Other names that take the same arguments in the same order, and give the same result.
    synonyms: tuple[str, ...] = ()
    handling: Handling = "compute"
    cut: CutCause | None = None  # why its result is not tracked, if it never is
    cut_label: str = ""  # for the broken edge, if ".name()" would not do
    hazards: tuple[Hazard, ...] = ()  # for each effect, the first that fits is used
    derivative: Formula | None = None
    plateau: Plateau | None = None  # an activation that has one gets its units counted
    bounds: tuple[float, float] | None = None  # of an activation's result
