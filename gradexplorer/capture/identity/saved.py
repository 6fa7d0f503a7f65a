"""What an autograd node keeps for its backward: tensors, and other arguments."""

from __future__ import annotations

import math
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from torch import Tensor, nn

from gradexplorer.capture.identity.leaves import dtype_name, shape_of
from gradexplorer.capture.identity.storages import Storages
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Call, Holds, Node, Scalar

Argument = Scalar | tuple[Scalar, ...]

_PLAIN = (Tensor, nn.Parameter)
_SCALARS = (bool, float, str, type(None))
_MOST_KNOWN = 8192
_LONGEST_ARGUMENT = 8
_UNSIGNED = 2**64  # torch hands back a dimension of -1 as one less than this


class Saved:
    """Asking a node is slow, so a call that repeats an earlier one is given that one's answer."""

    def __init__(self) -> None:
        self._known: dict[Hashable, dict[int, Node]] = {}

    def like(self, call: Call | None, dtype: str) -> dict[int, Node]:
        """What the nodes of such a call keep, by their position in it. `note` adds to it."""
        if call is None or call.kind != "op":
            return {}
        operands = [(value.shape, value.dtype, value.requires_grad) for value in call.inputs]
        layer = call.scope and call.scope.type_name
        key = call.op, call.site, layer, call.constants, dtype, *operands
        if len(self._known) > _MOST_KNOWN:
            self._known.clear()
        return self._known.setdefault(key, {})


def note(node: Node, live: Any, alike: dict[int, Node], position: int) -> None:
    known = alike.get(position)
    if known is not None and known.name == node.name:
        node.saved, node.saved_sizes = known.saved, known.saved_sizes
        node.arguments = known.arguments
        return
    tensors, arguments = _names(live.__class__)
    kept = internals.saved_tensors(live, tensors)
    node.saved = tuple(dict(kept))
    with suppress(RuntimeError):  # a freed node, or a nested tensor
        node.saved_sizes = tuple(_size(name, data) for name, data in kept if _is_plain(data))
        node.arguments = tuple((n, _argument(internals.saved_argument(live, n))) for n in arguments)
    if _follows_from_operands(node):
        alike[position] = replace(node, call=None)


def holds_of(node: Node, live: Any, storages: Storages) -> Holds | None:
    """A hook's own packing counts as far as it is tensors. A checkpoint's holds none."""
    if not internals.SHOWS_SAVED:
        return None
    packs = [data for _, data in internals.saved_tensors(live, node.saved)] if node.saved else ()
    kept = (x for data in packs for x in (data if type(data) in (tuple, list) else (data,)))
    tensors = (each for each in kept if _is_plain(each) and not internals.is_number(each))
    return tuple(filter(None, map(storages.hold_on, tensors)))


def note_hidden_result(node: Node, result: Tensor, storages: Storages) -> None:
    """An activation in place on a view saves its result, but inside a node that does not tell."""
    for each in (node, *(following for following, _ in node.next)):
        is_own = each is not None and each.call is node.call and each.holds == ()
        if each is not None and is_own and each.name == internals.VIEW_WRITE_NODE:
            each.holds = tuple(filter(None, [storages.hold_on(result)]))


@lru_cache(maxsize=1024)
def _names(kind: type) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return internals.saveable_names(kind), internals.argument_names(kind)


def _is_plain(data: object) -> bool:
    return type(data) in _PLAIN and isinstance(data, Tensor) and shape_of(data) is not None


def _size(name: str, tensor: Tensor) -> tuple[str, tuple[int, ...], str, int]:
    return name, tuple(tensor.shape), dtype_name(tensor), tensor.numel() * tensor.element_size()


def _follows_from_operands(node: Node) -> bool:
    """Other sizes may depend on the data, and so may an argument that was given as a tensor."""
    operands = [value.shape for value in node.call.inputs] if node.call else []
    counts = {1, *(math.prod(shape) for shape in operands if shape is not None)}
    sized = all(math.prod(shape) in counts for _, shape, _, _ in node.saved_sizes)
    return sized and not (node.arguments and () in operands)


def _argument(value: Any) -> Argument:
    if type(value) is not tuple:
        return _scalar(value)
    shown = tuple(map(_scalar, value[:_LONGEST_ARGUMENT]))
    return (*shown, "...") if len(value) > _LONGEST_ARGUMENT else shown


def _scalar(value: Any) -> Scalar:
    if type(value) is int:
        return value - _UNSIGNED if value >= _UNSIGNED // 2 else value
    return value if type(value) in _SCALARS else f"<{type(value).__name__}>"
