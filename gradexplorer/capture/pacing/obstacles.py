"""What keeps a step from being replayed faithfully. By default such steps are all analysed."""

from __future__ import annotations

from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.tape.script import Script
from gradexplorer.capture.tape.spots import Spot
from gradexplorer.capture.torch_api import devices, internals
from gradexplorer.model.dataflow import ancestors
from gradexplorer.model.loss_scale import own_scale
from gradexplorer.model.trace import Call, Step
from gradexplorer.operations import has

_UNSEEN = "from_numpy", "Tensor", "nn.Parameter", "Variable"


def any_in(step: Step, spots: list[Spot], leaves: Leaves) -> bool:
    """The program's own code shaped its gradients, or part of its work was out of sight."""
    if any(
        s.op.handling == "hook" or s.in_function or (s.is_tracked and not s.is_taped) for s in spots
    ):
        return True
    # No torch call takes a tensor back from NumPy, or wraps it in a new leaf.
    if any(call.inputs and call.op in _UNSEEN and _is_cut(call) for call in step.calls):
        return True
    for backward in step.passes:
        nodes = (node for node in backward.nodes if node.leaf is None)
        if any(node.custom or not node.call or node.call.kind == "opaque" for node in nodes):
            return True
        tensors = (leaves.tensor_of(leaf) for leaf in backward.arrived)
        if own_scale(backward) > 1 or any(
            t is not None and internals.has_hooks(t) for t in tensors
        ):
            return True
    return False


def _is_cut(call: Call) -> bool:
    return any(
        value.requires_grad
        for value in ancestors(
            call.inputs, lambda v: not v.requires_grad and has(v.call, "transport")
        )
    )


def is_capturing(script: Script) -> bool:
    """A replay would then only be written into the program's CUDA graph."""
    used = {entry.spot.device for entry in script.entries}
    return any(each and each.type != "cpu" and devices.is_capturing(each) for each in used)
