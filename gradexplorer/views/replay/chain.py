"""Applies an operation's local derivative to one recorded call.

The outgoing gradient on the page is always autograd's own. Where the tensors are small enough, a
formula is shown only if it reproduces that gradient: a hook, say, can make it untrue.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gradexplorer.model.trace import SAMPLE_SIZE, Call, Stats
from gradexplorer.operations import entry_of
from gradexplorer.operations.derivative import INCOMING, Factor, Rule, Rules, Wiring
from gradexplorer.operations.operands import (
    Array,
    NoFormula,
    NoNumbers,
    Operands,
    bind,
)
from gradexplorer.views.numbers import short
from gradexplorer.views.replay.arithmetic import combine, follow, summed_dims, wiring_of
from gradexplorer.views.replay.names import Names, bracketed
from gradexplorer.views.replay.schema import RuleData, Term
from gradexplorer.views.replay.tensors import TensorTable


@dataclass(frozen=True, slots=True)
class Derivative:
    """The formula of one call, with the user's names."""

    operands: Operands
    rules: Rules
    names: dict[str, str]
    sends_last_first: bool

    def explain(self, parameter: str, outgoing: Stats, tensors: TensorTable) -> RuleData | None:
        """The chain rule for one operand, or None if no formula applies to it."""
        rule = self.rules.get(parameter)
        if rule is None:
            return None
        sending = replace(self, operands=replace(self.operands, outgoing=outgoing))
        try:
            with np.errstate(all="ignore"):
                return sending._worked(rule, parameter, tensors)
        # Tensors passed by keyword may be bound in the wrong order, and then shapes disagree.
        except (NoFormula, ValueError, IndexError):
            return None

    def _worked(self, rule: Rule, parameter: str, tensors: TensorTable) -> RuleData:
        summed = summed_dims(rule, self.operands.shape(parameter))
        product = wiring = None
        with suppress(NoNumbers):
            product, wiring = self._checked(rule, parameter)
        shown: RuleData = {
            "left": self._term(rule.left, tensors),
            "operator": rule.operator,
            "right": rule.right and self._term(rule.right, tensors),
        }
        if rule.before:
            shown["before"] = [self._term(step, tensors) for step in rule.before]
        if rule.words:
            shown["words"] = self._spelt(rule.words)
        if summed:
            shown["summed"] = list(summed)
        if summed and product is not None and (index := tensors.computed(product)) is not None:
            shown["product"] = index
        if wiring is not None and (index := tensors.wiring(wiring)) is not None:
            shown["wiring"] = index
        return shown

    def _checked(self, rule: Rule, parameter: str) -> tuple[Array, Wiring | None]:
        """The result before any sum, and its wiring if it is small enough to point at."""
        shape, wiring = self.operands.shape(parameter), None
        is_small, summed = math.prod(shape) <= SAMPLE_SIZE, summed_dims(rule, shape)
        left = np.ma.filled(self._compute(rule.left), 0)
        right = np.ma.filled(self._compute(rule.right), 0) if rule.right else np.ones(())
        if rule.wiring is None:
            product = combine(rule, left, right)
            if is_small and product.size <= SAMPLE_SIZE**2 and left.size * right.size > 1:
                wiring = wiring_of(rule, left.shape, right.shape, product.shape, summed)
        elif is_small:
            wiring = rule.wiring(self.operands)
            product = follow(rule, wiring, left, right, shape)
        else:
            raise NoNumbers
        if not self._agrees(product.sum(summed).reshape(shape), parameter):
            raise NoFormula
        return product, wiring

    def _compute(self, factor: Factor) -> Array:
        return np.asanyarray(factor.compute(self.operands), dtype=np.float64)

    def _spelt(self, text: str) -> str:
        names = {parameter: bracketed(name) for parameter, name in self.names.items()}
        bare = text.removeprefix("{").removesuffix("}")
        return self.names.get(bare) or text.format_map(names | {"g": "incoming"})

    def _term(self, factor: Factor, tensors: TensorTable) -> Term:
        text = None if factor.text == INCOMING.text else self._spelt(factor.text)
        term: Term = {"role": factor.role, "text": text, "tensor": None}
        if factor is INCOMING:
            term["tensor"] = tensors.recorded(self.operands.incoming, self.operands.shape("y"))
        else:
            with suppress(NoNumbers):
                term["tensor"] = tensors.computed(self._compute(factor))
        if factor.along:
            term["along"] = list(factor.along)
        if factor.is_transposed:
            term["transposed"] = True
        return term

    def _agrees(self, result: Array, parameter: str) -> bool:
        try:
            actual = self.operands.sent(parameter)
        except NoNumbers:
            return True
        dtypes = {self.operands.tensors[name].dtype for name in (parameter, "y")}
        if "float32" in dtypes:
            result = result.astype(np.float32).astype(np.float64)  # it may overflow there
        tolerance = 1e-3 if dtypes <= {"float32", "float64"} else 5e-2
        # Rounding leaves an error in proportion to the terms that cancelled, not to what is left.
        sizes = np.abs(np.concatenate([actual.ravel(), self.operands.gradient.ravel()]))
        scale = sizes[np.isfinite(sizes)].max(initial=0)
        return np.allclose(result, actual, tolerance, tolerance * scale / 10, equal_nan=True)


def derivative_of(
    call: Call, name_of: Names, incoming: Stats | None, torch_version: str = ""
) -> Derivative | None:
    formula = entry_of(call).derivative if call.kind == "op" else None
    if formula is None or (len(call.outputs) > 1 and not formula.has_by_products):
        return None
    try:
        operands = bind(call, formula.parameters_of(call), incoming, torch_version)
        for name in operands.tensors:
            operands.shape(name)
        rules = formula.rules(operands)
    except NoFormula:
        return None
    names = {name: name_of(value) for name, value in operands.tensors.items()}
    for name, constant in operands.constants.items():
        if isinstance(constant, int | float):
            names[name] = short(float(constant))
    return Derivative(operands, rules, names, formula.sends_last_first)
