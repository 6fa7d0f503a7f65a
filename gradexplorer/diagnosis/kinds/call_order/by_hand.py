"""An update by hand whose result never goes back into the weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from gradexplorer.diagnosis.kinds.call_order.audit import Audit
from gradexplorer.diagnosis.rule import Fault
from gradexplorer.diagnosis.words import names_of, subject
from gradexplorer.model.dataflow import ancestors, cut_of, inputs_of
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import Call, Leaf, Site, Step, Value
from gradexplorer.operations import has


def discarded_updates(audit: Audit) -> Iterator[Fault]:
    evidence = audit.evidence
    still = {
        leaf
        for leaf in evidence.leaves
        if leaf.grad_handled and leaf.passes > 1 and not leaf.updates
    }
    if not still:
        return
    calls = evidence.calls
    used = {value for _, call in calls for value in call.inputs}
    lines: defaultdict[Site | None, list[tuple[Step, Call, Leaf]]] = defaultdict(list)
    for step, call in calls:
        if (leaf := _moved_by(call, still)) is not None:
            lines[call.site].append((step, call, leaf))
    for site, updates in lines.items():
        leaves = list(dict.fromkeys(leaf for _, _, leaf in updates))
        repeats = len(updates) > len(leaves)
        if site is None or not repeats or any(c.outputs[0] in used for _, c, _ in updates):
            continue
        step, call, _ = updates[0]
        views = ancestors(call.inputs[:1], lambda v: v.leaf is None and has(v.call, "transport"))
        copies = (
            v.call
            for v in views
            if not v.leaf and v.call and v.memory is not inputs_of(v)[0].memory
        )
        copy = next(copies, None) if call.op.endswith("_") else None
        yield Fault(
            "warning",
            f"the update of {names_of(leaves)} "
            + ("goes into a copy" if copy else "is computed, but never stored"),
            f"Nothing uses the result, and {subject(leaves, 'is', 'are')} the same in every step.",
            "Update the weight itself, or its `.detach()`, which shares its memory."
            if copy
            else "Update in place, under `torch.no_grad()`: `weight -= rate * weight.grad`.",
            (copy, "the copy is made here") if copy else (site, "the result is dropped"),
            Anchor(step, call.time),
            [(site, "this changes the copy")],
        )


def _moved_by(call: Call, leaves: set[Leaf]) -> Leaf | None:
    """The leaf to whose value this adds something that comes from a gradient."""
    if len(call.inputs) != 2 or len(call.outputs) != 1 or not has(call, "adds"):
        return None
    for weight, change in (call.inputs, call.inputs[::-1]):
        leaf = _leaf_under(weight)
        if leaf in leaves and leaf.shape == call.outputs[0].shape and _is_from_gradient(change):
            return leaf
    return None


def _leaf_under(value: Value) -> Leaf | None:
    views = ancestors([value], lambda v: v.leaf is None and has(v.call, "transport", "detaches"))
    return next((view.leaf for view in views if view.leaf is not None), None)


def _is_from_gradient(change: Value) -> bool:
    alike = ancestors([change], lambda v: not v.requires_grad and v.shape == change.shape)
    return any((cut := cut_of(value)) and cut.cause == "no-create-graph" for value in alike)
