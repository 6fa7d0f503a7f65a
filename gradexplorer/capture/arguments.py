"""Sorts out each function that torch hands to the recorder, and its arguments."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from gradexplorer.model.trace import CutCause, Scalar
from gradexplorer.operations import Handling, Trait, canonical, named
from gradexplorer.operations.entry import Plateau

_MAX_SCANNED = 4096
_MAX_CONSTANTS = 8
_SCALARS = (bool, int, float, str, type(None))


@dataclass(slots=True, frozen=True, eq=False)
class Op:
    """A function's entry, with what follows from torch's naming conventions."""

    name: str
    handling: Handling
    traits: Set[Trait]
    writes: bool  # to its first tensor
    cut: CutCause | None
    cut_label: str
    ignored_input: int | None  # the position of a tensor whose values play no part
    plateau: Plateau | None
    function: Any


def marker(name: str, handling: Handling) -> Op:
    """For what the tape notes although no function is handed over."""
    return Op(name, handling, frozenset(), False, None, "", None, None, None)


def describe(func: Any) -> Op:
    name = canonical(_name_of(func))
    entry = named(name)
    handling, traits = entry.handling, entry.traits
    is_setter = name.endswith("=") and "rebinds" not in traits
    if handling == "compute" and (is_setter or name.startswith("is_")):
        handling = "ignore"
    ignored = None
    if name.endswith("_like") or name.startswith("new"):
        ignored = 0
    elif "shaped-by-second" in traits:
        ignored = 1
    writes = name.endswith("_") and "detaches" not in traits
    if "collective" in traits:
        writes = str(getattr(func, "__module__", "")).startswith("torch.distributed.")
    label = entry.cut_label or f".{name}()"
    return Op(name, handling, traits, writes, entry.cut, label, ignored, entry.plateau, func)


def _name_of(func: Any) -> str:
    name = str(getattr(func, "__name__", type(func).__name__))
    if name in ("__get__", "__set__", "__delete__"):
        descriptor = func.__self__
        attribute = getattr(descriptor, "__name__", None) or descriptor.fget.__name__
        return str(attribute if name == "__get__" else attribute + "=")
    return "grad()" if name == "grad" else name.partition(".")[0]


class Arguments:
    """A call's arguments, sorted into tensors, constants and whatever else carries numbers."""

    __slots__ = ("constants", "numbers", "tensors")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.tensors: list[Tensor] = []
        self.constants: list[tuple[int | str, Scalar | tuple[Scalar, ...]]] = []
        self.numbers: list[Any] = []  # floats and arrays, which may have come out of a tensor
        key: int | str
        for key, argument in enumerate(args):
            if isinstance(argument, Tensor):
                self.tensors.append(argument)
            else:
                self._add(key, argument)
        for key, argument in kwargs.items():
            if isinstance(argument, Tensor):
                if key != "out":
                    self.tensors.append(argument)
            elif argument is not None and key != "out":
                self._add(key, argument)

    def _add(self, key: int | str, argument: Any) -> None:
        if isinstance(argument, list | tuple):
            self._scan(argument)
            if len(argument) <= _MAX_CONSTANTS and not all(isinstance(a, Tensor) for a in argument):
                self.constants.append((key, tuple(map(_constant, argument))))
        else:
            self.constants.append((key, _constant(argument)))
            if _carries_numbers(argument):
                self.numbers.append(argument)

    def _scan(self, sequence: list[Any] | tuple[Any, ...]) -> None:
        queue, budget = [sequence], _MAX_SCANNED
        for items in queue:
            for item in items:
                if isinstance(item, Tensor):
                    self.tensors.append(item)
                    continue
                budget -= 1
                if budget < 0:
                    return
                if isinstance(item, list | tuple):
                    queue.append(item)
                elif _carries_numbers(item):
                    self.numbers.append(item)


def tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    if isinstance(result, list | tuple):
        return Arguments((result,), {}).tensors
    return []


def written_among(op: Op, args: Any, kwargs: dict[str, Any]) -> Any:
    """The argument that a call writes into, if any: a tensor or a list of them."""
    if op.handling != "compute":
        return None
    if op.writes or "rebinds" in op.traits or (kwargs and kwargs.get("inplace") is True):
        return args[0] if args else next(iter(kwargs.values()), None)
    return kwargs.get("out") if kwargs else None


def written_by(op: Op, args: Any, kwargs: dict[str, Any]) -> list[Tensor]:
    return tensors_in(written_among(op, args, kwargs))


def _carries_numbers(argument: object) -> bool:
    return isinstance(argument, float) or hasattr(type(argument), "__array_interface__")


def _constant(argument: Any) -> Scalar:
    if type(argument) in _SCALARS:
        return argument  # type: ignore[no-any-return]
    if isinstance(argument, float):
        return float(argument)
    if isinstance(argument, slice):
        bounds = argument.start, argument.stop, *([argument.step] if argument.step else [])
        return ":".join(str(bound) if isinstance(bound, int) else "" for bound in bounds)
    if argument is Ellipsis:
        return "..."
    kind = type(argument).__name__
    # Only torch's own objects are turned into text: the user's could run anything.
    return str(argument) if kind in ("dtype", "device", "memory_format") else f"<{kind}>"
