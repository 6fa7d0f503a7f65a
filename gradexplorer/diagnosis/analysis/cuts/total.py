"""Cuts that leave a loss without a graph, or a leaf without a gradient."""

from __future__ import annotations

from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.cuts.harmful import HarmfulCut
from gradexplorer.diagnosis.analysis.cuts.intent import harm_of, meant_to_train
from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence
from gradexplorer.diagnosis.analysis.routes import UNLIKELY, Route, Routes
from gradexplorer.model.trace import Leaf, Value

# Added to a route from a loss that is not this leaf's, as in a GAN: more than any plain cut costs.
_OTHER_PHASE = 15.0


def roots_without_graph(each: BackwardPass) -> list[Value]:
    """Losses that do not require grad, or were only told to."""
    return [
        root
        for root in each.backward.roots
        if not root.requires_grad or (root.leaf is not None and root.call and root.call.inputs)
    ]


def losses_without_graph(evidence: Evidence) -> Iterator[HarmfulCut]:
    for each in evidence.passes:
        if not (roots := roots_without_graph(each)):
            continue
        routes, meant = Routes(roots), meant_to_train(evidence, each)
        frozen = {v.leaf for v in each.lineage if v.leaf is not None and not v.requires_grad}
        best = routes.cheapest(leaf for leaf in routes.costs if leaf in meant)
        if best is None and frozen & meant:
            continue  # what should train is frozen, and the cuts keep other things out
        best = best or routes.cheapest(routes.costs)
        if best is None:
            continue
        route = routes.to(best)
        only_a_target = routes.costs[best] >= UNLIKELY and not _meets_weights(route)
        if frozen and only_a_target and best not in meant:
            continue
        behind = [leaf for leaf in routes.costs if routes.cut_before(leaf) is not None]
        behind.sort(key=lambda leaf: bool(meant) and leaf not in meant)
        yield HarmfulCut("loss", "error", each, route, behind)


def _meets_weights(route: Route) -> bool:
    """Whether the route runs on through the frozen model, rather than only joining at the loss."""
    return any(source.leaf for call in route.onward[1:] for source in call.inputs)


def unanswered(evidence: Evidence) -> Iterator[HarmfulCut]:
    """`autograd.grad` was asked about a tensor that lies behind a cut."""
    for each in evidence.passes:
        backward = each.backward
        if backward.accumulates or roots_without_graph(each):
            continue
        lost = each.asked_in_vain
        if lost and (backward.failure is not None or len(lost) == len(backward.inputs)):
            routes = Routes(backward.roots)
            if (best := routes.cheapest(lost)) is not None:
                yield HarmfulCut("leaves", "error", each, routes.to(best), lost)


def starved_leaves(evidence: Evidence) -> Iterator[HarmfulCut]:
    starved = [*evidence.starved, *_starved_lately(evidence)]
    best: dict[Leaf, tuple[float, BackwardPass, Routes]] = {}
    for each in evidence.typical if starved else ():
        if not each.backward.accumulates or roots_without_graph(each):
            continue
        routes, turn = Routes(each.backward.roots), evidence.stepped_after(each)
        for leaf in starved:
            if routes.cut_before(leaf) is not None and leaf not in each.backward.arrived:
                cost = routes.costs[leaf] + (0.0 if leaf in turn else _OTHER_PHASE)
                if leaf not in best or cost < best[leaf][0]:
                    best[leaf] = cost, each, routes
    by_line: dict[object, list[Leaf]] = {}
    for leaf, (_, _, routes) in best.items():
        cut = routes.cut_before(leaf)
        by_line.setdefault(cut and cut.site, []).append(leaf)
    for leaves in by_line.values():
        needed = [leaf for leaf in leaves if leaf in evidence.stepped or leaf in evidence.wanted]
        first = min(needed or leaves, key=lambda leaf: best[leaf][0])
        _, each, routes = best[first]
        route = routes.to(first)
        if (severity := harm_of(evidence, each, first, route)) is not None:
            leaves.sort(key=lambda leaf: leaf not in needed)
            yield HarmfulCut("leaves", severity, each, route, leaves)


def _starved_lately(evidence: Evidence) -> set[Leaf]:
    """Leaves that once trained, and still run, but had no gradient at the last two updates."""
    found: set[Leaf] = set()
    for optimizer in evidence.trace.optimizers:
        updates = [(step, event) for step, event in evidence.events if event.optimizer is optimizer]
        if len(updates) >= 2:
            earlier, later = (
                {leaf for leaf in event.missing if leaf in step.leaves and step.leaves[leaf].value}
                for step, event in updates[-2:]
            )
            found |= {leaf for leaf in earlier & later if leaf.passes}
    return found
