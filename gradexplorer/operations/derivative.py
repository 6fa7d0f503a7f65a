"""The form of a local derivative, from which replay shows the chain rule.

A `Formula` names an operation's parameters, and gives a `Rule` for each that can take a gradient.
A rule is text to show and the same thing in NumPy, side by side. In the text, `{x}` is the user's
name for an operand, `{y}` the result and `{g}` the incoming gradient. It raises `NoFormula` for
a variant that it does not describe, and replay then shows the numbers alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gradexplorer.model.trace import Call
from gradexplorer.operations.operands import Indices, Operands, Shape, numbered

Compute: TypeAlias = Callable[[Operands], ArrayLike]
# A row for each product: the row-major positions of its left factor, its right one and its target.
Wiring: TypeAlias = Indices
# The last four need a wiring. With the last two, elements are moved and not multiplied.
Operator: TypeAlias = Literal["×", "@", "⊗", "−", "spread by", "slid over", "routed by", "→"]


class Factor(NamedTuple):
    role: str  # its label. Only `INCOMING` may be called "incoming".
    text: str
    compute: Compute
    along: Shape = ()  # the dimensions along which it mixes the step of working before it
    is_transposed: bool = False


class Rule(NamedTuple):
    """`left operator right`, summed down to the operand's shape, is the outgoing gradient."""

    left: Factor
    operator: Operator
    right: Factor | None
    shape: Shape | None = None  # before that sum; None if it is the operand's own
    # Autograd selects rather than multiplies here, so a zero stops even a NaN.
    selects: bool = False
    summed: Shape | None = None  # the dimensions of that sum, if broadcasting does not tell them
    before: tuple[Factor, ...] = ()  # the steps of working from `INCOMING` to `left`
    wiring: Callable[[Operands], Wiring] | None = None
    words: str = ""  # what the symbols leave unsaid
    covers: tuple[str, ...] = ()  # operands that are the same tensor, and share its edge


Rules: TypeAlias = dict[str, Rule]


class Formula(NamedTuple):
    parameters: str | Callable[[Call], str]
    rules: Callable[[Operands], Rules]
    saves: Mapping[str, str] = {}  # plain words for autograd's names of what it saves
    has_by_products: bool = False  # further results. The rules hold while those get no gradient.
    sends_last_first: bool = False  # the order of its edges to a tensor that is several operands

    def parameters_of(self, call: Call) -> tuple[str, ...]:
        listed = self.parameters if isinstance(self.parameters, str) else self.parameters(call)
        return tuple(listed.split())


INCOMING = Factor("incoming", "{g}", lambda v: v.gradient)


def local(text: str, compute: Compute) -> Factor:
    return Factor("local derivative", text, compute)


def elementwise(v: Operands, text: str, compute: Compute, *, selects: bool = False) -> Rule:
    """The rule of an elementwise operation."""
    return Rule(INCOMING, "×", local(text, compute), v.shape("y"), selects)


def constant_slope(v: Operands, number: float) -> Rule:
    return elementwise(v, f"{number:g}".replace("-", "−"), lambda _: number)


def unary(text: str, compute: Compute, *, selects: bool = False) -> Formula:
    return Formula("x inplace", lambda v: {"x": elementwise(v, text, compute, selects=selects)})


def operand(name: str, *, is_transposed: bool = False) -> Factor:
    if is_transposed:
        return local(f"{{{name}}}ᵀ", lambda v: v[name].swapaxes(-1, -2))
    return local(f"{{{name}}}", lambda v: v[name])


def per_channel(v: Operands, slope: Factor, dim: int) -> Rule:
    """The rule of a parameter with one element for each index along `dim`."""
    others = tuple(other for other in range(len(v.shape("y"))) if other != dim)
    return Rule(INCOMING, "×", slope, v.shape("y"), summed=others)


def transposed(factor: Factor) -> Factor:
    text = "{g}ᵀ" if factor is INCOMING else f"({factor.text})ᵀ"
    return Factor(
        f"{factor.role}ᵀ",
        text,
        lambda v: np.swapaxes(factor.compute(v), -1, -2),
        factor.along,
        is_transposed=True,
    )


def reshaped(shape: Shape) -> Factor:
    """The incoming gradient with the dimensions that a reduction dropped."""
    return Factor("incoming, reshaped", "{g}", lambda v: v.gradient.reshape(shape))


def wired(left: ArrayLike, right: ArrayLike, target: ArrayLike, where: ArrayLike = True) -> Wiring:
    *positions, chosen = np.broadcast_arrays(left, right, target, where)
    return np.stack([each[chosen] for each in positions], -1)


def moved(origins: Callable[[Operands], Indices], words: str) -> Rule:
    """`origins` gives each result element's position in the operand, or -1 if it has none."""

    def wiring(v: Operands) -> Wiring:
        targets = np.reshape(origins(v), v.shape("y"))
        return wired(numbered(v.shape("y")), 0, targets, where=targets >= 0)

    return Rule(INCOMING, "→", None, wiring=wiring, words=words)
