"""What a frame says of the tensors that autograd saved."""

from __future__ import annotations

from gradexplorer.model.trace import Call, Node
from gradexplorer.operations import entry_of, has
from gradexplorer.views.replay.chain import Derivative, derivative_of
from gradexplorer.views.replay.names import Names

_MOST_SAVERS = 3  # a line for each of more would crowd out the formula
# Autograd's names for what an operation saves, and the formulas' names for the same tensors.
_PARAMETERS = (
    dict.fromkeys(("self", "input", "mat1"), "x")
    | dict.fromkeys(("other", "exponent", "mat2", "vec", "tensor", "target"), "z")
    | dict.fromkeys(("result", "output"), "y")
)
_WORDS = {
    "x": "its input",
    "z": "its second input",
    "y": "its result",
    "target": "the target",
    "total_weight": "the divisor of the mean",
    "running_var": "the running variance",
}


def saved_sentences(call: Call | None, nodes: list[Node], names: Names) -> list[str]:
    """What the nodes kept for backward, as sentences."""
    derivative = None
    # The inner nodes of other calls save intermediates, which have no name of the user's.
    if (
        call
        and (len(nodes) == 1 or has(call, "saves-its-operands"))
        and any(n.saved for n in nodes)
    ):
        derivative = derivative_of(call, names, None)
    sentences = []
    for node in nodes:
        saved = sorted({_plainly(name, call, derivative) for name in node.saved}, key=_names_first)
        if node.saved and node.custom:
            sentences.append(f"{node.name} saved what was passed to `save_for_backward`")
        elif node.saved:
            sentences.append(f"{node.name} saved " + ", ".join(saved))
    if len(sentences) > _MOST_SAVERS:
        return [f"{len(sentences):,} nodes inside it saved their inputs or results"]
    if not sentences and nodes:
        return [f"{nodes[0].name} saved no tensor" if len(nodes) == 1 else "No tensor saved"]
    return sentences


def _plainly(saved: str, call: Call | None, derivative: Derivative | None) -> str:
    """The user's name for a saved tensor, or words for it."""
    formula, names = entry_of(call).derivative, derivative.names if derivative else {}
    if formula and saved in formula.saves:
        return formula.saves[saved]
    parameter = "weight" if saved == "mat2" and "weight" in names else _PARAMETERS.get(saved, saved)
    if parameter in names and not saved.startswith("running_"):
        return f"`{names[parameter]}`"
    if saved.startswith("result") and saved != "result":
        return "intermediate results"
    return _WORDS.get(saved) or _WORDS.get(parameter) or f"the {saved.replace('_', ' ')}"


def _names_first(text: str) -> tuple[bool, str]:
    return not text.startswith("`"), text
