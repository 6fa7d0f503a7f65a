"""Finds the calls that take in a live gradient and give back zeros, and tells why they do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from gradexplorer.diagnosis.analysis.evidence import (
    BackwardPass,
    Evidence,
    is_finite,
    sent_by,
    typical_of,
)
from gradexplorer.diagnosis.analysis.non_finite import touches_broken
from gradexplorer.model.dataflow import ancestors, is_in_model, node_of, nodes_behind, time_of
from gradexplorer.model.trace import Backward, Call, Leaf, Node, Stats, Value
from gradexplorer.operations import Trait, constant, entry_of, has
from gradexplorer.operations.lineage import has_past

Cause = Literal[
    "dead",
    "brief",  # for too few passes to tell
    "switched-off",  # by a constant or a mask, or on one of several ways
    "harmless",  # a factor that will wake, a satisfied hinge, or a sum that is 0 by its nature
    "skipped-layer",
    "blank-input",
    "zero-start",
    "cancels",
    "flat-term",  # other terms feed the same leaves
]

_STREAK = 3  # passes without a gradient, for a parameter that once had one; fewer may be chance
_ACTIVATIONS: tuple[Trait, ...] = "clipping", "saturating", "flat"


@dataclass(slots=True)
class DeadEnd:
    """A call that took in a live gradient, and sent only zeros towards some leaves."""

    within: BackwardPass
    call: Call
    node: Node | None
    starts: list[Node] = field(default_factory=list)  # where those zeros went
    leaves: list[Leaf] = field(default_factory=list)
    cause: Cause = "dead"
    partial: bool = False  # another of its inputs did get a gradient
    factor: Value | None = None  # for a product, where its zero factor began
    start: Value | None = None  # the input or the weight that was made all zeros

    @property
    def is_harmless(self) -> bool:
        return self.cause == "harmless"


def dead_ends(evidence: Evidence) -> list[DeadEnd]:
    found, judged = list[DeadEnd](), set[Leaf]()
    # A point that is made anew for each pass, as by a sampler, may once be a stationary one.
    remade = (leaf for leaf in evidence.leaves if leaf.passes == leaf.live_passes == 1)
    remade_and_live = {
        x.site for x in remade if x.site and not x.is_parameter and evidence.passes[1:]
    }
    for each in reversed(typical_of(evidence.unspoilt)):
        arrived = each.backward.arrived
        # A rival's loss may be live for a leaf that its own gives only zeros.
        fresh = [
            x
            for x in arrived
            if x not in judged and not (x.chain.broken == "not zero" and is_live(arrived[x]))
        ]
        judged.update(fresh)
        if fresh and not each.backward.create_graph:
            ends = list(_constants(evidence, each, fresh))
            dead = {
                x for x in fresh if arrived[x].health == "zero" and x.site not in remade_and_live
            }
            dead.difference_update(*(end.leaves for end in ends))
            found += [
                *ends,
                *(_dead_leaves(evidence, each, dead) if dead else ()),
                *_flat_terms(each),
            ]
    return found


def is_live(gradient: Stats | None) -> bool:
    return gradient is not None and gradient.health != "zero"


def is_zero(value: Value) -> bool:
    return value.stats is not None and value.stats.health == "zero"


def _reached_live(
    backward: Backward, starts: Iterable[Node | None], blocked: Call | None = None
) -> list[Node]:
    """The nodes that a gradient other than zero gets to from these."""
    queue = [node for node in dict.fromkeys(starts) if node is not None]
    seen = set(queue)
    for node in queue:
        stopped = _normalised(blocked) if blocked and node.call is blocked else ()
        for following, gradient in sent_by(backward, node):
            if following not in seen and following not in stopped and is_live(gradient):
                seen.add(following)
                queue.append(following)
    return queue


def _constants(evidence: Evidence, each: BackwardPass, leaves: list[Leaf]) -> Iterator[DeadEnd]:
    """Normalising one element gives a constant, but rounding leaves noise in its gradient."""
    backward = each.backward
    for node in backward.flows:
        call = node.call
        if not (call and node.values and has(call, "constant-over-one") and _over_one(call)):
            continue
        if has(call, "divides") and not all(map(_over_one, _repeats_of(evidence, call))):
            continue  # such as a last batch of one sample
        fed = {n.leaf for n in _reached_live(backward, map(node_of, backward.roots), blocked=call)}
        behind = {n.leaf for n in nodes_behind(_normalised(call))}
        if dead := [leaf for leaf in leaves if leaf in behind and leaf not in fed]:
            yield DeadEnd(each, call, node, leaves=dead)


def _normalised(call: Call) -> list[Node | None]:
    count = 2 if has(call, "compares-directions", "divides") else 1
    return [node_of(value) for value in call.inputs[:count]]


def _repeats_of(evidence: Evidence, like: Call) -> Iterator[Call]:
    calls = (call for _, call in evidence.calls if call.op == like.op)
    return (c for c in calls if c.site is like.site and c.library_site is like.library_site)


def _over_one(call: Call) -> bool:
    shape = call.inputs[0].shape if call.inputs else None
    if has(call, "divides"):
        return any(each.effect == "flat" and each.when(call) for each in entry_of(call).hazards)
    if has(call, "norm"):
        return constant(call, 1, "normalized_shape") in ((1,), 1)
    dim = constant(call, 2, "dim")
    return bool(shape) and shape is not None and isinstance(dim, int) and shape[dim] == 1


def _dead_leaves(evidence: Evidence, each: BackwardPass, dead: set[Leaf]) -> Iterator[DeadEnd]:
    backward, claimed, asleep = each.backward, set[Leaf](), set[Leaf]()
    ends, everything = _origins(each, dead), dead.issuperset(backward.arrived)
    for end in ends:
        behind = (node.leaf for node in nodes_behind(end.starts) if node.leaf is not None)
        end.leaves = [leaf for leaf in behind if leaf in dead and leaf not in claimed]
        if end.factor is not None and end.factor.leaf in asleep:
            claimed.update(end.leaves)
        elif end.leaves:
            end.cause = _cause(evidence, end, everything)
            claimed.update(end.leaves if end.cause not in ("harmless", "brief") else ())
            asleep.update(end.leaves if end.cause == "zero-start" else ())
            yield end
    if not ends or not everything:
        # Gradients that were live on their way cancel, as those of a critic's last bias do.
        sent = Counter(
            n.leaf for node in backward.flows for n, g in sent_by(backward, node) if is_live(g)
        )
        is_met = all(map(is_zero, backward.roots))
        if leaves := [
            x for x in dead if (x.live_passes and is_met) or (sent[x] > 1 and not everything)
        ]:
            yield from (
                DeadEnd(each, call, None, [], leaves, "harmless") for call in each.calls[-1:]
            )
    if everything and not ends and not any(leaf.live_passes for leaf in dead):
        for node, flow in backward.flows.items():
            if (
                node.call
                and has(node.call, "subtracts", "divides")
                and all(map(is_live, flow.outgoing))
            ):
                yield DeadEnd(each, node.call, node, [], list(backward.arrived), "cancels")
                return


def _cause(evidence: Evidence, end: DeadEnd, everything: bool) -> Cause:
    """For some causes it also points the end at a better call or value."""
    each, call, factor, leaves = end.within, end.call, end.factor, end.leaves
    is_lasting = any(leaf.zero_streak >= _STREAK for leaf in leaves)
    if all(leaf.live_passes for leaf in leaves):
        # A hinge in the loss goes flat once it is satisfied, but a unit in the model has died.
        in_model = call.inputs[0].leaf or any(
            is_in_model(c) for c in each.calls if c.time > call.time
        )
        is_hinge = not in_model and has(
            call, "clipping", "selects", "loss", "power", "square", "magnitude"
        )
        if (
            is_hinge
            or (is_zero(each.backward.roots[0]) and not has(call, "multiplies"))
            or (end.partial and factor is None)
        ):
            return "harmless"
        return "dead" if is_lasting and in_model and has(call, *_ACTIVATIONS) else "brief"
    if has(call, "recurrent") and end.partial and any(len(x.shape or ()) == 1 for x in leaves):
        uses = (use for use in each.calls if use.inputs and use.inputs[0] in call.outputs[1:])
        if index := next((use for use in uses if has(use, "piece")), None):
            end.call, end.node = index, None
            return "skipped-layer"
    zeros = ancestors(filter(is_zero, call.inputs), lambda v: is_zero(v) and has_past(v))
    own = [value for value in zeros if value.leaf in leaves and is_zero(value)]
    if has(call, "clipping") and not any(leaf.is_parameter for leaf in leaves):
        # An input of zeros went through layers, and left an activation exactly at its kink.
        end.start = next((v for v in own if v.call and v.call.site), None)
        if end.start and any(has(value.call, "layer") for value in zeros):
            return "blank-input"
    if is_lasting and factor is None:
        states = evidence.trace.steps[0].leaves
        first = (states[v.leaf].value for v in own if v.leaf in states and len(v.shape or ()) > 1)
        end.start = next((value for value in first if value and is_zero(value)), None)
        if end.start:
            return "zero-start"
    if any(value.size == 0 for value in (*call.inputs, *call.outputs)):
        return "brief"  # such as an expert that was given no samples
    if factor is not None and factor.leaf is not None:
        # A factor that starts at zero and has a gradient of its own, as in LoRA, wakes the rest.
        return "harmless" if factor.leaf.live_passes else "dead"
    if everything:
        return "dead"
    if factor is not None:
        is_computed = factor.call is not None and factor.call.inputs
        if not is_computed and factor.call is not None and factor.call.library_site:
            return "harmless"  # the library's own start, such as DETR's empty queries
        return "dead" if is_computed and is_lasting else "switched-off"
    if end.partial and not (end.node and end.node.custom):
        # A bias's gradient can sum to exactly 0. One step from a zero state skips a weight.
        return (
            "harmless" if has(call, "layer", "norm", "broadcasts", "recurrent") else "switched-off"
        )
    is_by_zero = has(call, "product") and any(given == 0 for _, given in call.constants)
    return "switched-off" if is_by_zero else "dead"


def _origins(each: BackwardPass, dead: set[Leaf]) -> list[DeadEnd]:
    """Those that explain the most come first."""
    backward = each.backward
    leads: set[Node | None] = {leaf.node for leaf in dead}
    by_call: dict[Call, DeadEnd] = {}
    for node, flow in reversed(backward.flows.items()):
        edges = sent_by(backward, node)
        zeros = [n for n, gradient in edges if n in leads and not is_live(gradient)]
        if not zeros:
            continue
        if not any(map(is_live, flow.incoming)):
            leads.add(node)
        elif node.call and (not touches_broken(node.call) or is_finite(backward)):
            origin = by_call.setdefault(node.call, DeadEnd(each, node.call, node))
            origin.starts += zeros
            origin.partial |= any(is_live(gradient) for _, gradient in edges)
    for origin in list(by_call.values()):
        origin.factor = _zero_factor(origin)
        if origin.factor is None:
            origin.call = _saturated_before(origin.call) or origin.call
            continue
        # The call that blocks the way back often made the zeros that a later product meets.
        blocker = origin.factor.call if origin.factor.call in by_call else None
        if maker := _dead_activation(origin.factor) or blocker:
            del by_call[origin.call]
            merged = by_call.setdefault(maker, DeadEnd(each, maker, maker.outputs[0].node))
            merged.starts += origin.starts
    return sorted(by_call.values(), key=lambda origin: (origin.partial, -origin.call.time))


def _saturated_before(call: Call) -> Call | None:
    """A loss on probabilities is flat at exactly 0 or 1, which the squashing before it gave."""
    if not has(call, "takes-probabilities") or not call.inputs:
        return None
    carried = ancestors(call.inputs[:1], lambda value: has(value.call, "transport"))
    makers = (value for value in carried if has(value.call, "saturating") and value.stats)
    return next((v.call for v in makers if v.stats and (v.stats.zeros or v.stats.max == 1)), None)


def _dead_activation(factor: Value) -> Call | None:
    """The activation behind a zero factor, if it gave only zeros from an input that was not."""
    for value in ancestors([factor], lambda v: v.node is not None):
        call = value.call
        if call and value.node and has(call, *_ACTIVATIONS) and is_zero(value):
            return None if is_zero(call.inputs[0]) else call
    return None


def _zero_factor(origin: DeadEnd) -> Value | None:
    """For a product, follow its zero operand back to where the zeros were made."""
    call = origin.call
    if not has(call, "product"):
        return None
    zeros = [value for value in call.inputs[:2] if is_zero(value)]
    # Without statistics weights are not measured, but one that blocks a gradient is zero.
    zeros += [v for v in call.inputs[:2] if v.stats is None and _blocks(v, origin)]
    found = ancestors(zeros, lambda value: is_zero(value) and has_past(value))
    sources = [value for value in found if is_zero(value) or value.stats is None]
    if weights := [value for value in sources if value.leaf is not None]:
        return max(weights, key=lambda v: (bool(v.leaf and v.leaf.live_passes), -time_of(v)))
    first = [v for v in sources if v.call is None or not any(map(is_zero, v.call.inputs))]
    return min(first or zeros, key=time_of, default=None)


def _blocks(weight: Value, origin: DeadEnd) -> bool:
    others = (value for value in origin.call.inputs[:2] if value is not weight)
    behind = set(nodes_behind(origin.starts))
    return weight.leaf is not None and any(node_of(value) in behind for value in others)


def _flat_terms(each: BackwardPass) -> Iterator[DeadEnd]:
    """A gradient that dies in a step function or a draw, while other terms feed the same leaves."""
    backward = each.backward
    flat = [
        node
        for node, flow in backward.flows.items()
        if has(node.call, "flat") and any(map(is_live, flow.incoming))
    ]
    if not flat:
        return
    blamed = [node for node in flat if has(node.call, "continuous-draw")]
    for term in each.summands:
        reached = _reached_live(backward, [node_of(term.value)])
        if all(node.leaf is None for node in reached):
            blamed += [node for node in reached if node in flat][:1]
    for node in blamed:
        behind = [n.leaf for n in nodes_behind([node]) if n.leaf is not None]
        yield from [DeadEnd(each, node.call, node, [], behind, "flat-term")] if node.call else ()
