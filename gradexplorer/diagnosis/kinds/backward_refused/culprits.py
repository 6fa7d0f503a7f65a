"""For the refusals whose cause lies before the line that raised: where, and in which tensor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence, operand_of
from gradexplorer.diagnosis.rule import Mark
from gradexplorer.diagnosis.words import loss_name, name_of, names_of
from gradexplorer.model.dataflow import made_at
from gradexplorer.model.loss_scale import SCALING
from gradexplorer.model.refusal import Refusal
from gradexplorer.model.trace import Call, Failure, Leaf, Value
from gradexplorer.operations import has


@dataclass(slots=True)
class Culprit:
    name: str
    value: Value | None = None
    at: Mark = None, ""  # no line stands for the one that raised


def culprit_of(evidence: Evidence, failure: Failure, each: BackwardPass | None) -> Culprit:
    """`each` is the pass that raised, or else the latest."""
    locate = _LOCATORS.get(failure.refusal)
    if locate and each and (found := locate(evidence, each)):
        return found
    value, call = operand_of(failure), failure.node.call if failure.node else None
    return Culprit(name_of(value, "this tensor"), value, (call, "backward fails here"))


def _the_loss(evidence: Evidence, each: BackwardPass) -> Culprit | None:
    roots = each.backward.roots
    return Culprit(loss_name(roots[0]), roots[0]) if roots else None


def _unreduced_loss(evidence: Evidence, each: BackwardPass) -> Culprit | None:
    """Where the user's code made it: a trainer or a scaler may since have multiplied it."""
    roots = each.backward.roots
    value = next((root for root in roots if root.shape), roots[0]) if roots else None
    while value and (call := value.call) and call.via:
        if call.via != SCALING and call.site is not each.backward.event.site:
            break
        source = next((v for v in call.inputs if v.node and v.shape == value.shape), None)
        if source is None:
            break
        value = source
    if value is None:
        return None
    site = made_at(value)
    is_inline = site is None or "<lambda>" in site.function
    return Culprit(loss_name(value), value, (None if is_inline else value.call, "made here"))


def _half_weights(evidence: Evidence, each: BackwardPass) -> Culprit | None:
    leaf = next((x for x in reversed(each.backward.arrived) if x.dtype == "float16"), None)
    if leaf is None:
        return None
    at: Mark = (leaf.cast_at, "cast to float16 here") if leaf.cast_at else (leaf.site, "made here")
    return Culprit(names_of([leaf]), each.value_of(leaf), at)


def _used_twice(evidence: Evidence, each: BackwardPass) -> Culprit | None:
    """A parameter of a checkpoint that another call uses too."""
    first_uses: dict[Leaf, Call] = {}
    for call in each.calls:
        for value in call.inputs:
            if value.leaf is not None and value.requires_grad:
                first = first_uses.setdefault(value.leaf, call)
                if first is not call and "function" in (first.kind, call.kind):
                    return Culprit(names_of([value.leaf]), value, (call, "used again here"))
    return Culprit("a parameter")


def _fused_layer(evidence: Evidence, each: BackwardPass, recurrent: bool) -> Culprit | None:
    """The cure goes around the forward pass, not around the derivative that fails."""
    layers = (call for call in each.calls if has(call, "sequence"))
    call = next((call for call in layers if has(call, "recurrent") == recurrent), None)
    if call is None:
        return None
    return Culprit("", next(iter(call.outputs), None), (call, "its forward pass runs here"))


_LOCATORS: dict[Refusal, Callable[[Evidence, BackwardPass], Culprit | None]] = {
    "loss-not-scalar": _unreduced_loss,
    "loss-not-real": _unreduced_loss,
    "loss-untracked": _the_loss,
    "unfit-seed": _the_loss,
    "scaler-half-weights": _half_weights,
    "ddp-ready-twice": _used_twice,
    "cudnn-twice": partial(_fused_layer, recurrent=True),
    "attention-twice": partial(_fused_layer, recurrent=False),
}
