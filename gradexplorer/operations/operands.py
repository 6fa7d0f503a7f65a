"""A recorded call's arguments under their parameter names, as formulas and hazards need them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gradexplorer.model.trace import Call, Scalar, Stats, Value

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Shape: TypeAlias = tuple[int, ...]
Constant: TypeAlias = Scalar | tuple[Scalar, ...]


class NoFormula(Exception):
    """The call is a variant that the formula does not describe."""


class NoNumbers(Exception):
    """A tensor was too large to be recorded whole."""


def constant(call: Call, *keys: int | str) -> Scalar | tuple[Scalar, ...]:
    """The argument at this position or with this keyword, if it was no tensor."""
    return next((value for key, value in call.constants if key in keys), None)


def tensor_at(call: Call, position: int) -> Value | None:
    """The argument at this position: a tensor, or a number that was seen to come out of one."""
    taken = [key for key, _ in call.constants if isinstance(key, int)]
    if position in taken:
        return next((value for value in call.inputs if not value.device), None)
    index = position - sum(key < position for key in taken)
    return call.inputs[index] if index < len(call.inputs) else None


def elements_of(stats: Stats | None, shape: Shape | None) -> Array:
    if stats is None or shape is None or not stats.whole or stats.count != math.prod(shape):
        raise NoNumbers
    return np.asarray(stats.sample, dtype=np.float64).reshape(shape)


def numbered(shape: Shape) -> Indices:
    """Each element's row-major position."""
    return np.arange(math.prod(shape)).reshape(shape)


@dataclass(frozen=True, slots=True)
class Operands:
    """The arguments of one call. Its first result goes by the name "y"."""

    tensors: Mapping[str, Value]
    constants: Mapping[str, Constant]
    incoming: Stats | None
    torch_version: str
    outgoing: Stats | None = None  # to the operand whose rule is being worked out

    def __getitem__(self, name: str) -> Array:
        if name in self.tensors:
            return elements_of(self.tensors[name].stats, self.tensors[name].shape)
        return np.asarray(self.number(name), dtype=np.float64)

    @property
    def gradient(self) -> Array:
        return elements_of(self.incoming, self.shape("y"))

    def sent(self, name: str) -> Array:
        return elements_of(self.outgoing, self.shape(name))

    def torch_is_at_least(self, major: int, minor: int) -> bool:
        return tuple(map(int, re.findall(r"\d{1,9}", self.torch_version)[:2])) >= (major, minor)

    def shape(self, name: str) -> Shape:
        shape = self.tensors[name].shape if name in self.tensors else ()
        if shape is None:
            raise NoFormula
        return shape

    def option(self, name: str, default: Constant = None) -> Constant:
        """A non-tensor argument. A tensor in its place is a variant without a formula."""
        if name in self.tensors:
            raise NoFormula
        given = self.constants.get(name)
        return default if given is None else given

    def number(self, name: str, default: float | None = None) -> float:
        given = self.option(name, default)
        if not isinstance(given, int | float):
            raise NoFormula
        return float(given)

    def require_defaults(self, **defaults: Constant) -> None:
        if any(self.option(name, default) != default for name, default in defaults.items()):
            raise NoFormula

    def dims(self, name: str, rank: int) -> Shape:
        """The dimensions that a `dim` argument names, or all of them if it names none."""
        given = self.option(name, ())
        listed = given if isinstance(given, tuple) else (given,)
        dims = [dim for dim in listed if isinstance(dim, int)]
        if len(dims) < len(listed):
            raise NoFormula
        return tuple(sorted(dim % rank for dim in dims)) if dims and rank else tuple(range(rank))


def bind(
    call: Call, parameters: tuple[str, ...], incoming: Stats | None, torch_version: str
) -> Operands:
    """Name the arguments. Tensors take, in order, the parameters that no constant took."""
    constants: dict[str, Constant] = {}
    for key, constant in call.constants:
        name = parameters[key] if isinstance(key, int) and key < len(parameters) else key
        if not isinstance(name, str) or name not in parameters:
            raise NoFormula
        constants[name] = constant
    free = [name for name in parameters if name not in constants]
    if len(call.inputs) > len(free) or not call.outputs:
        raise NoFormula
    tensors = dict(zip(free, call.inputs, strict=False), y=call.outputs[0])
    # Complex tensors are recorded as magnitudes, and their chain rule conjugates.
    if any("complex" in value.dtype or not value.device for value in tensors.values()):
        raise NoFormula
    return Operands(tensors, constants, incoming, torch_version)


INDEX_PARAMETERS = tuple(f"index{position}" for position in range(8))


def numpy_index(v: Operands) -> tuple[Any, ...]:
    """The index of a recorded `x[...]`."""

    def rebuilt(name: str) -> Any:
        if name in v.tensors:
            return v[name].astype(bool if v.tensors[name].dtype in ("bool", "uint8") else int)
        part = v.constants[name]
        if isinstance(part, str) and ":" in part:
            return slice(*(int(bound) if bound else None for bound in part.split(":")))
        return ... if part == "..." else list(part) if isinstance(part, tuple) else part

    # Some indices are recorded only in part, such as a long list or a slice with a tensor bound.
    with suppress(IndexError, ValueError):
        given = v.tensors.keys() | v.constants.keys()
        index = tuple(rebuilt(name) for name in INDEX_PARAMETERS if name in given)
        if v["x"][index].shape == v.shape("y"):
            return index
    raise NoFormula
