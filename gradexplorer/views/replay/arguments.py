"""What a forward frame lists: tensors and numbers in the order written, and the other arguments."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gradexplorer.model.trace import Call, Value
from gradexplorer.operations import entry_of, has
from gradexplorer.operations.operands import Constant
from gradexplorer.views.replay.names import MOST_LISTED
from gradexplorer.views.replay.schema import OperandData
from gradexplorer.views.replay.tensors import TensorTable

_OPERANDS = ("", "x", "z", "other", "exponent", "value")
_UNTAUGHT = ("_stacklevel", "norm_type", "momentum", "cudnn_enabled")


def inputs_of(
    call: Call, describe: Callable[[Value], OperandData], tensors: TensorTable
) -> list[OperandData]:
    # A number that came out of a tensor is among the constants too.
    inputs = [describe(value) for value in call.inputs[:MOST_LISTED]]
    escaped = [value.stats.mean for value in call.inputs if not value.device and value.stats]
    for key, given in call.constants:
        if _is_operand(call, key, given) and given not in escaped:
            tensor = tensors.computed(np.asarray(given, dtype=np.float64))
            place = key if isinstance(key, int) else len(inputs)
            inputs.insert(place, {"role": "constant", "name": "", "box": None, "tensor": tensor})
    return inputs[::-1] if has(call, "reflected") else inputs[:MOST_LISTED]


def settings_of(call: Call) -> list[str]:
    settings = []
    for key, given in call.constants:
        name = _parameter(call, key)
        is_index = has(call, "indexes")
        is_unused = (given is None or given is False) and not is_index
        if not (is_unused or name in _UNTAUGHT or _is_operand(call, key, given)):
            text = given if is_index else repr(given)
            settings.append(f"{name}={text}" if name[-1:].isalpha() else str(text))
    return settings[:MOST_LISTED]


def _parameter(call: Call, key: int | str) -> str:
    """Its name, if that is known. One that ends in a digit only stands for a position."""
    if isinstance(key, str):
        return key
    formula = entry_of(call).derivative
    names = formula.parameters_of(call) if formula else ()
    return names[key] if key < len(names) else ""


def _is_operand(call: Call, key: int | str, given: Constant) -> bool:
    is_number = isinstance(given, int | float) and not isinstance(given, bool)
    return is_number and bool(call.inputs) and _parameter(call, key) in _OPERANDS
