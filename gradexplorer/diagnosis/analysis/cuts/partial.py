"""Cuts that stop one term or one branch, while other gradients still arrive."""

from __future__ import annotations

from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.cuts.harmful import HarmfulCut
from gradexplorer.diagnosis.analysis.cuts.intent import (
    LINEAR,
    is_librarys_term,
    is_meant_constant,
    trainees_of,
)
from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence
from gradexplorer.diagnosis.analysis.routes import Route, Routes
from gradexplorer.model.dataflow import ancestors, cut_of, node_of, path_to_root, time_of
from gradexplorer.model.trace import Call, Leaf, Value
from gradexplorer.operations import has
from gradexplorer.operations.lineage import has_past


def dead_terms(evidence: Evidence, each: BackwardPass) -> Iterator[HarmfulCut]:
    terms = each.summands
    if len(terms) < 2:
        return
    trainees = trainees_of(evidence, each)
    useful = each.nodes_that_reach(trainees)
    live = [term for term in terms if node_of(term.value) in useful]
    dead = [term for term in terms if node_of(term.value) not in useful and term.value.call]
    if not live or not dead:
        return
    sums, dead_values = {p.value for term in live for p in term.way}, {term.value for term in dead}
    in_live = ancestors(each.backward.roots, lambda v: has_past(v) and v not in dead_values)
    lines = set()
    for term in dead:
        assert term.value.call is not None
        if term.value.call.site in lines:
            continue
        lines.add(term.value.call.site)
        routes = Routes([term.value])
        behind = [leaf for leaf in routes.costs if leaf in trainees]
        starved = (leaf for leaf in behind if leaf not in each.backward.arrived)
        best = routes.cheapest(starved) or routes.cheapest(behind)
        if best is not None:
            route = routes.to(best)
            # Such as a stop-gradient target's own entropy, or the shift in a logsumexp.
            shared = any(
                v in in_live and (v is not term.value or _has_another_use(each, v))
                for v in route.path[route.position :]
            )
            if not is_meant_constant(evidence, term, route, sums, shared):
                route = route.continued(each.lineage)
                if not is_librarys_term(route):
                    yield HarmfulCut("term", "warning", each, route, behind, term.value)


def _has_another_use(each: BackwardPass, value: Value) -> bool:
    return sum(value in call.inputs for call in each.calls) > 1


def unreparameterised(evidence: Evidence, each: BackwardPass) -> Iterator[HarmfulCut]:
    """`sample()` feeds a network, as in a VAE, and no score-function term makes up for it."""
    if not any(call.cut and call.cut.by == "sample" for call in each.step.calls):
        return
    draws = [call for call in each.calls if call.via.endswith(".sample")]
    if not draws or any(has(call, "discrete-draw") for call in draws):
        return
    drawn = {value for call in draws if call.cut for value in call.outputs}
    sampled, scored, feeds_network = set(drawn), set[Value](), False
    for call in each.calls:
        if not scored.isdisjoint(call.inputs) and not call.via.endswith(".log_prob"):
            if has(call, "exponential") or (len(call.inputs) > 1 and not has(call, *LINEAR)):
                return
            scored.update(call.outputs)
        if not sampled.isdisjoint(call.inputs):
            sampled.update(value for value in call.outputs if not value.requires_grad)
            if call.via.endswith(".log_prob"):
                scored.update(call.outputs)
            else:
                feeds_network |= any(value.requires_grad for value in call.outputs)
        elif not scored.isdisjoint(call.inputs):
            scored.update(call.outputs)
    if feeds_network:
        routes, trainees = Routes(sorted(drawn, key=time_of)), trainees_of(evidence, each)
        behind = [leaf for leaf in routes.costs if leaf in trainees]
        if (best := routes.cheapest(behind)) is not None:
            yield HarmfulCut(
                "branch", "warning", each, routes.to(best).continued(each.lineage), behind
            )


def dead_elements(evidence: Evidence, each: BackwardPass) -> Iterator[HarmfulCut]:
    """A parameter is taken apart, and one of its pieces only reaches the loss through a cut."""
    arrived, flows = each.backward.arrived, each.backward.flows
    splits = [
        (call, leaf)
        for call in each.step.calls
        if has(call, "piece") and call.inputs and (leaf := call.inputs[0].leaf) is not None
        if leaf in arrived and arrived[leaf].zeros != 0
    ]
    if not splits:
        return
    trainees, takers = trainees_of(evidence, each), _takers(each)
    for call, leaf in splits:
        by_index = takers.get(leaf, {})
        if leaf not in trainees or by_index is None:
            continue
        if any(other is not call for other in by_index.get(call.constants, ())):
            continue  # the same piece has had a gradient through another call
        for piece in call.outputs:
            flow = flows.get(piece.node) if piece.node else None
            is_fed = flow and flow.incoming[piece.output_nr]
            if not is_fed and (route := _leaves_torch(each, call, piece)) is not None:
                yield HarmfulCut("branch", "warning", each, route, [leaf])


def _takers(each: BackwardPass) -> dict[Leaf, dict[object, list[Call]] | None]:
    """The calls that took each leaf apart and ran backward, by index. None if it is used whole."""
    takers: dict[Leaf, dict[object, list[Call]] | None] = {}
    for node in each.backward.flows:
        for leaf in (following.leaf for following, _ in node.next if following and following.leaf):
            if node.call is None or not has(node.call, "piece"):
                takers[leaf] = None
            elif (by_index := takers.setdefault(leaf, {})) is not None:
                by_index.setdefault(node.call.constants, []).append(node.call)
    return takers


def _leaves_torch(each: BackwardPass, call: Call, piece: Value) -> Route | None:
    """The piece's way to the loss, if the first cut on it turns it into plain numbers."""
    if piece not in each.lineage:
        return None
    path = (call.inputs[0], *path_to_root(piece, each.lineage))
    for position, value in enumerate(path[1:], 1):
        if (cut := cut_of(value)) is not None:
            return Route(path, cut, position) if cut.cause in ("python", "constructor") else None
    return None
