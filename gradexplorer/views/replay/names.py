"""What to call a tensor in a formula."""

from __future__ import annotations

import re

from gradexplorer.model.trace import Call, Value
from gradexplorer.operations import has
from gradexplorer.views.graph.boxes import StepGraph
from gradexplorer.views.graph.namesakes import Namesakes

MOST_LISTED = 8  # operands, outputs or nodes that one frame names
_LONGEST = 24
_LONGEST_ROOT = 10
_PATH = re.compile(r"\w+(\.\w+)+")
# A name, a number, or either followed by attributes, calls and indices.
_NEEDS_NO_BRACKETS = re.compile(r"…?[\w.]+(\([^()]*\)|\[[^\[\]]*\]|\.\w+)*")


def op_name(call: Call) -> str:
    """`1 - x` is a subtraction to all but Python, which calls it "rsub"."""
    return call.op.removeprefix("r") if has(call, "reflected") else call.op


class Names:
    """Within one step, two tensors that meet never have the same name."""

    def __init__(self, graph: StepGraph) -> None:
        self._namesakes = Namesakes(graph, _plain_name)

    def __call__(self, value: Value) -> str:
        return _plain_name(value) + self._namesakes.mark(value)

    def of_root(self, root: Value) -> str:
        """It is in every caption, so an unnamed one goes by its expression only if that fits."""
        if root.name or len(name := self(root)) <= _LONGEST_ROOT:
            return self(root)
        return next((each for each in ("loss", "L") if each not in self._namesakes.names), name)


def _plain_name(value: Value) -> str:
    """The user's variable, else the expression that they wrote, else what made it."""
    if value.name:
        return brief(value.name)
    call = value.call
    if call is None:
        return "input"
    if call.via and call.op == "transpose" and call.inputs[0].name:  # as for `batch_first`
        return f"{brief(call.inputs[0].name)}.transpose(…)"
    if call.via and call.scope and call.scope.kind == "module":
        return brief(f"{call.scope.name}.{op_name(call)}") + "(…)"
    expression = call.site.expression if call.site and not call.via else ""
    if len(call.outputs) == 1 and 0 < len(expression) <= _LONGEST:
        return expression
    return f"{op_name(call)}(…)"


def brief(name: str) -> str:
    """The end of a long module path, which is what tells its neighbours apart."""
    if len(name) <= _LONGEST or not _PATH.fullmatch(name):
        return name
    return "…" + (name[-_LONGEST:].partition(".")[2] or name.rpartition(".")[2])


def bracketed(name: str) -> str:
    return name if _NEEDS_NO_BRACKETS.fullmatch(name) else f"({name})"
