"""Finds the cuts that do harm, starting from each symptom that a cut can have."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gradexplorer.diagnosis.analysis.evidence import (
    BackwardPass,
    Evidence,
    has_past,
    trains_in_eval_mode,
)
from gradexplorer.diagnosis.analysis.roles import roles_of
from gradexplorer.diagnosis.analysis.routes import UNLIKELY, UNTRACKED, Route, Routes
from gradexplorer.model.dataflow import (
    ancestors,
    cut_of,
    module_of,
    node_of,
    path_to_root,
    scopes_of,
    time_of,
)
from gradexplorer.model.finding import Anchor, Severity
from gradexplorer.model.trace import Call, Leaf, Scope, Value
from gradexplorer.operations import Trait, has
from gradexplorer.operations.summands import Part

# Added to a route from a loss that is not this leaf's, as in a GAN: more than any plain cut costs.
_OTHER_PHASE = 15.0
_LINEAR: tuple[Trait, ...] = "transport", "adds", "negates"


@dataclass(slots=True)
class HarmfulCut:
    # "loss": it has no graph. "leaves": they get no gradient. "term": it trains nothing.
    # "branch": the leaves get other gradients, but none this way.
    symptom: Literal["loss", "leaves", "term", "branch"]
    severity: Severity
    within: BackwardPass
    route: Route
    leaves: list[Leaf]
    term: Value | None = None

    @property
    def is_functions_fault(self) -> bool:
        """Whether a custom Function was misused, rather than the cut misplaced."""
        route = self.route
        if route.cut.cause == "function":
            return not route.is_checkpoint
        return route.cut.cause != "grad-mode" and bypassed_function(route.call) is not None

    @property
    def anchor(self) -> Anchor:
        route = self.route
        return Anchor(self.within.step, route.call.time, route.after, path=route.path)


def find_cuts(evidence: Evidence) -> list[HarmfulCut]:
    if not evidence.has_cuts:
        return []
    found = [*_losses_without_graph(evidence), *_unanswered(evidence), *_starved(evidence)]
    for each in evidence.completed:
        if each.backward.accumulates:
            found += _dead_terms(evidence, each)
    for each in evidence.typical:
        found += [*_unreparameterised(evidence, each), *_dead_elements(evidence, each)]
    return found


def bypassed_function(call: Call) -> Scope | None:
    """The Function's `forward` in which a call ran, if that was called in place of `apply`."""
    return next((scope for scope in scopes_of(call) if scope.bypasses_backward), None)


def roots_without_graph(each: BackwardPass) -> list[Value]:
    """Losses that do not require grad, or were only told to."""
    return [
        root
        for root in each.backward.roots
        if not root.requires_grad or (root.leaf is not None and root.call and root.call.inputs)
    ]


def meant_to_train(evidence: Evidence, each: BackwardPass) -> set[Leaf]:
    """As far as the program shows before the pass: what it asked about, cleared or optimizes."""
    if asked := {value.leaf for value in each.backward.inputs if value.leaf is not None}:
        return asked
    for _, event in reversed(evidence.events):
        if event.kind == "clear" and event.time < each.time:
            return {*event.leaves, *event.missing}
    return evidence.held


def _losses_without_graph(evidence: Evidence) -> Iterator[HarmfulCut]:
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


def _unanswered(evidence: Evidence) -> Iterator[HarmfulCut]:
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


def _starved(evidence: Evidence) -> Iterator[HarmfulCut]:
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
        if (severity := _harm(evidence, each, first, route)) is not None:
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


def _harm(evidence: Evidence, each: BackwardPass, leaf: Leaf, route: Route) -> Severity | None:
    """A teacher, a target network and a fixed feature extractor all starve by design."""
    if leaf in evidence.wanted:
        return "error"
    if route.copy is not None:
        # Copying weights is initialisation, unless the copy adapts and the original awaits a
        # gradient through it, as in meta-learning.
        asked = any(v.leaf is route.copy for p in evidence.passes for v in p.backward.inputs)
        awaits = leaf in evidence.stepped and not leaf.updates
        return "error" if awaits and (asked or route.copy.updates) else None
    role, arrived = evidence.shared(roles_of)[leaf], each.backward.arrived
    restarts = (value.leaf for value in route.path[route.position :] if value.leaf is not None)
    if role == "follower" or (leaf not in evidence.held and any(x.grad_handled for x in restarts)):
        return None  # or the gradient was wanted at the new leaf, as for a saliency map
    if leaf in evidence.stepped and evidence.stepped.isdisjoint(arrived):
        # If the cut is meant, the optimizer holds the wrong model.
        return None if route.is_target and route.cut.cause == "grad-mode" else "error"
    if all(is_stand_in(each, x) for x in arrived) and (leaf in evidence.held or not evidence.held):
        return "error"
    if role == "fixed":
        return None if route.cut.library_site or route.call.library_site else "note"
    return "note" if _looks_meant(evidence, each, leaf, route) else "warning"


def _looks_meant(evidence: Evidence, each: BackwardPass, leaf: Leaf, route: Route) -> bool:
    """Whether the cut is made as one makes it for a teacher or a backbone. That leaves a doubt."""
    arrived, first = each.backward.arrived, route.path[1].call
    siblings = {other for other in arrived if other.is_parameter and other.owner is leaf.owner}
    if evidence.stepped and leaf not in evidence.stepped:
        return True  # its optimizer may not have had its turn
    is_apart = not evidence.stepped and leaf.owner is not None and not siblings
    if is_apart and (route.is_target or (route.cut.cause in UNTRACKED and route.before.leaf)):
        return True
    module, modes = module_of(first), (s for call in each.calls for s in scopes_of(call))
    if (
        module is None
        or module.training
        or any(s.name == module.name and s.training for s in modes)
    ):
        return False
    # A gradient by the input is for an explanation or an attack, which may well stop on purpose.
    is_training = leaf in evidence.held or all(other.is_parameter for other in arrived)
    if is_training and trains_in_eval_mode(each, siblings):
        return False
    # The user handed it to the optimizer: as a model of its own, or unaware of a library's cut.
    return not (
        leaf in evidence.stepped and ((route.cut.by and route.call.library_site) or not siblings)
    )


def is_stand_in(each: BackwardPass, leaf: Leaf) -> bool:
    """Whether a leaf was made from a computed tensor only to give backward something to reach."""
    value = each.value_of(leaf)
    if value is None or leaf.grad_handled or leaf.updates or not has_past(value):
        return False
    return any(v.requires_grad and v.leaf is not leaf for v in ancestors([value], has_past))


def _trainees(evidence: Evidence, each: BackwardPass) -> set[Leaf]:
    """The leaves whose gradient from this pass is put to use."""
    arrived, trainees = each.backward.arrived, evidence.stepped_after(each)
    if not trainees:
        return {leaf for leaf in arrived if not is_stand_in(each, leaf)}
    undecided = set(arrived) - trainees
    for event in evidence.after(each.time):
        if not undecided:
            break
        if event.kind in ("step", "update", "read"):
            trainees |= undecided.intersection(event.leaves)
        elif event.kind == "clear":
            undecided.difference_update(event.leaves)
    return trainees


def _dead_terms(evidence: Evidence, each: BackwardPass) -> Iterator[HarmfulCut]:
    terms = each.summands
    if len(terms) < 2:
        return
    trainees = _trainees(evidence, each)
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
            if not _is_meant_constant(evidence, term, route, sums, shared):
                route = route.continued(each.lineage)
                if not _is_librarys_term(route):
                    yield HarmfulCut("term", "warning", each, route, behind, term.value)


def _is_librarys_term(route: Route) -> bool:
    """A library made the cut, and summed the term too: an ELBO has constants of its own."""
    sums = [call for call in route.onward[1:] if has(call, "adds")]
    made = route.cut.library_site if route.cut.cause == "grad-mode" else route.call.library_site
    return made is not None and bool(sums) and all(call.library_site for call in sums)


def _has_another_use(each: BackwardPass, value: Value) -> bool:
    return sum(value in call.inputs for call in each.calls) > 1


def _is_meant_constant(
    evidence: Evidence, term: Part, route: Route, sums: set[Value], feeds_live_term: bool
) -> bool:
    cause, source = route.cut.cause, route.before
    if route.copy is not None or (feeds_live_term and not term.value.requires_grad):
        return True
    if cause != "no-create-graph" and source.node is not None:
        if any(p.time < route.call.time and source in p.backward.roots for p in evidence.passes):
            return True  # it has had its own backward pass
        if not sums.isdisjoint(ancestors([term.value], lambda v: has(v.call, *_LINEAR))):
            return True  # straight-through: x + (q - x).detach()
    if term.value.requires_grad:
        return False
    under_no_grad = cause in UNTRACKED
    if term.value.size == 1:
        return term.subtracted and under_no_grad  # a baseline
    return term.subtracted or under_no_grad or cause == "discrete"


def _unreparameterised(evidence: Evidence, each: BackwardPass) -> Iterator[HarmfulCut]:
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
            if has(call, "exponential") or (len(call.inputs) > 1 and not has(call, *_LINEAR)):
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
        routes, trainees = Routes(sorted(drawn, key=time_of)), _trainees(evidence, each)
        behind = [leaf for leaf in routes.costs if leaf in trainees]
        if (best := routes.cheapest(behind)) is not None:
            yield HarmfulCut(
                "branch", "warning", each, routes.to(best).continued(each.lineage), behind
            )


def _dead_elements(evidence: Evidence, each: BackwardPass) -> Iterator[HarmfulCut]:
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
    trainees, takers = _trainees(evidence, each), _takers(each)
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
