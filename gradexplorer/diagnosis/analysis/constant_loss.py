"""Finds a new constant that stands in for a loss, as for an empty batch or an overflow."""

from __future__ import annotations

from gradexplorer.diagnosis.analysis.evidence import BackwardPass, size_of
from gradexplorer.model.dataflow import ancestors, inputs_of, time_of
from gradexplorer.model.loss_scale import SCALING
from gradexplorer.model.trace import Value
from gradexplorer.operations.lineage import has_past


def constant_loss(each: BackwardPass) -> Value | None:
    """Where the loss began, if no parameter leads to it although the model has just run."""
    scalings = (v.call for v in each.lineage if v.call and v.call.via == SCALING)
    factors = {call.inputs[-1] for call in scalings if len(call.inputs) > 1}  # which are no loss
    walked = ancestors(each.backward.roots, lambda v: v not in factors and has_past(v))
    lineage = [value for value in walked if value not in factors]
    if any(v.call is None or v.call.cut or v.call.foreign or size_of(v.shape) > 1 for v in lineage):
        return None
    if any(value.leaf and (value.leaf.is_parameter or value.leaf.updates) for value in lineage):
        return None
    ran = (leaf for leaf, state in each.step.leaves.items() if state.value and state.trainable)
    if not any(leaf.is_parameter for leaf in ran):
        return None
    starts = (v for v in lineage if v.call and v.call.via != SCALING and not inputs_of(v))
    return min(starts, key=time_of, default=None)
