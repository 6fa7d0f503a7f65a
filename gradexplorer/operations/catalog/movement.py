"""Operations that reshape, index, join, copy or convert a tensor."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from gradexplorer.model.trace import Call
from gradexplorer.operations.derivative import Formula, Rules, moved
from gradexplorer.operations.entry import Operation
from gradexplorer.operations.operands import (
    INDEX_PARAMETERS,
    Indices,
    NoFormula,
    Operands,
    numbered,
    numpy_index,
)

_COLLECTIVES = """
    all_reduce broadcast reduce all_gather reduce_scatter all_to_all_single all_gather_into_tensor
    reduce_scatter_tensor all_gather_single reduce_scatter_single
"""


def _getitem(v: Operands) -> Rules:
    words = "Each incoming element is added where it was picked from. The rest get 0."
    return {"x": moved(lambda v: numbered(v.shape("x"))[numpy_index(v)], words)}


def _with_any_constants(call: Call) -> str:
    names = [key if isinstance(key, str) else f"argument{key}" for key, _ in call.constants]
    return " ".join(("x", *names))


def _reshape(v: Operands) -> Rules:
    words = "The same numbers in the same order, in the shape of the input."
    return {"x": moved(lambda v: numbered(v.shape("x")), words)}


def _reordering(reorder: Callable[..., Indices]) -> Formula:
    def rules(v: Operands) -> Rules:
        given = [each if isinstance(each, tuple) else (each,) for each in v.constants.values()]
        dims = [dim for each in given for dim in each]
        if not all(isinstance(dim, int) for dim in dims):
            raise NoFormula  # named dimensions
        words = "The same numbers, with the dimensions put back in their old order."
        return {"x": moved(lambda v: reorder(numbered(v.shape("x")), *dims), words)}

    return Formula(_with_any_constants, rules)


def _parts_and_dim(call: Call) -> str:
    first, *others = (f"part{position}" for position in range(len(call.inputs) or 1))
    if 1 in dict(call.constants):
        return " ".join((first, "dim", *others))
    return " ".join((first, *others, "dim"))


def _joining(join: Callable[..., Indices]) -> Formula:
    def rules(v: Operands) -> Rules:
        names, dim = [name for name in v.tensors if name != "y"], int(v.number("dim", 0))
        if len({len(v.shape(name)) for name in names}) != 1:
            raise NoFormula

        def origins(name: str, v: Operands) -> Indices:
            own = numbered(v.shape(name))
            return join(
                [own if each == name else np.full(v.shape(each), -1) for each in names], dim
            )

        words = f"It gets back its own slice of the incoming gradient, along dim {dim}."
        return {name: moved(partial(origins, name), words) for name in names}

    return Formula(_parts_and_dim, rules)


_RESHAPE = Formula(_with_any_constants, _reshape)
_REVERSE = _reordering(np.transpose)
_PERMUTE = _reordering(lambda positions, *dims: positions.transpose(dims))
_SWAP_LAST = _reordering(lambda positions: positions.swapaxes(-1, -2))

ENTRIES = (
    Operation("view", {"transport", "regroups"}, derivative=_RESHAPE),
    Operation("view_as", {"transport", "regroups", "shaped-by-second"}, derivative=_RESHAPE),
    Operation("reshape", {"transport", "regroups"}, derivative=_RESHAPE),
    Operation("reshape_as", {"transport", "regroups", "shaped-by-second"}, derivative=_RESHAPE),
    Operation("flatten", {"transport"}, derivative=_RESHAPE),
    Operation("unflatten", {"transport"}, derivative=_RESHAPE),
    Operation("squeeze", {"transport"}, derivative=_RESHAPE),
    Operation("unsqueeze", {"transport"}, derivative=_RESHAPE),
    Operation("permute", {"transport", "reorders"}, derivative=_PERMUTE),
    Operation("movedim", {"transport", "reorders"}, synonyms=("moveaxis",)),
    Operation(
        "transpose",
        {"transport", "reorders"},
        synonyms=("swapaxes", "swapdims"),
        derivative=_reordering(np.swapaxes),
    ),
    Operation("t", {"transport", "reorders"}, derivative=_REVERSE),
    Operation("T", {"transport", "reorders"}, derivative=_REVERSE),
    Operation("mT", {"transport", "reorders"}, derivative=_SWAP_LAST),
    *(Operation(name, {"reorders"}) for name in ("H", "mH", "adjoint")),
    Operation("expand", {"transport", "broadcasts"}),
    Operation("expand_as", {"transport", "shaped-by-second"}),
    Operation("repeat", {"transport", "broadcasts"}),
    Operation("broadcast_tensors", {"side-by-side"}),
    Operation("meshgrid", {"side-by-side"}),
    Operation(
        "getitem",
        {"transport", "piece", "indexes", "reads-part", "hands-over"},
        derivative=Formula(" ".join(("x", *INDEX_PARAMETERS)), _getitem),
    ),
    Operation("select", {"transport", "piece", "reads-part"}),
    Operation("index_select", {"reads-part", "shuffles"}),
    Operation("unbind", {"transport", "piece"}),
    Operation("narrow", {"transport", "reads-part"}),
    Operation("chunk", {"transport"}),
    Operation("split", {"transport"}),
    Operation(
        "cat",
        {"transport", "joins", "takes-a-list"},
        synonyms=("concat", "concatenate"),
        derivative=_joining(np.concatenate),
    ),
    Operation("stack", {"transport", "joins", "takes-a-list"}, derivative=_joining(np.stack)),
    Operation("flip", {"transport", "shuffles"}),
    *(Operation(name, {"shuffles"}) for name in ("flipud", "roll", "take_along_dim")),
    Operation("vstack", synonyms=("row_stack",)),
    Operation("pad", {"fills"}),
    Operation("contiguous", {"transport"}, derivative=_RESHAPE),
    Operation("clone", {"transport", "hands-over"}),
    Operation("to", {"transport", "hands-over", "shaped-by-second"}),
    Operation("cpu", {"transport", "hands-over"}),
    Operation("cuda", {"transport"}),
    Operation("type", {"transport"}),
    Operation("type_as", {"transport", "shaped-by-second"}),
    # The next three also stand for `float(x)`, `int(x)` and `bool(x)`.
    Operation("float", {"transport", "exit"}),
    Operation("int", {"exit", "branches"}),
    Operation("bool", {"branches"}),
    Operation("double", {"transport"}),
    Operation("half", {"transport"}),
    Operation("bfloat16", {"transport"}),
    Operation("copy", {"transport", "replaces"}),
    Operation("setitem", {"transport", "replaces", "indexed-write", "writes-part", "brings-data"}),
    Operation("fill", {"fills", "zeroes-given-0"}),
    Operation("index_fill", {"fills", "writes-part"}),
    *(Operation(name, {"writes-part"}) for name in ("index_put", "index_copy", "index_add")),
    Operation("scatter", {"fills", "writes-part"}),
    Operation("resize_as", {"shaped-by-second"}),
    Operation("as_strided", {"reinterprets"}),
    Operation("unfold", {"reinterprets"}),
    Operation("view_as_real", {"reinterprets"}),
    Operation("real", {"reinterprets"}),
    Operation("imag", {"reinterprets"}),
    Operation("zero_", {"zeroes"}),
    Operation("zeros_", {"zeroes"}),
    Operation("_foreach_zero_", {"zeroes"}),
    *(Operation(name, {"collective"}) for name in _COLLECTIVES.split()),
)
