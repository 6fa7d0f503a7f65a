"""Whether a cut is meant, given the roles of the weights behind it."""

from __future__ import annotations

from gradexplorer.diagnosis.analysis.evidence import (
    BackwardPass,
    Evidence,
    trains_in_eval_mode,
)
from gradexplorer.diagnosis.analysis.roles import roles_of
from gradexplorer.diagnosis.analysis.routes import UNTRACKED, Route
from gradexplorer.model.dataflow import ancestors, module_of, scopes_of
from gradexplorer.model.finding import Severity
from gradexplorer.model.trace import Leaf, Value
from gradexplorer.operations import Trait, has
from gradexplorer.operations.lineage import has_past
from gradexplorer.operations.summands import Part

LINEAR: tuple[Trait, ...] = "transport", "adds", "negates"


def meant_to_train(evidence: Evidence, each: BackwardPass) -> set[Leaf]:
    """As far as the program shows before the pass: what it asked about, cleared or optimizes."""
    if asked := {value.leaf for value in each.backward.inputs if value.leaf is not None}:
        return asked
    for _, event in reversed(evidence.events):
        if event.kind == "clear" and event.time < each.time:
            return {*event.leaves, *event.missing}
    return evidence.held


def trainees_of(evidence: Evidence, each: BackwardPass) -> set[Leaf]:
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


def harm_of(evidence: Evidence, each: BackwardPass, leaf: Leaf, route: Route) -> Severity | None:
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


def is_meant_constant(
    evidence: Evidence, term: Part, route: Route, sums: set[Value], feeds_live_term: bool
) -> bool:
    cause, source = route.cut.cause, route.before
    if route.copy is not None or (feeds_live_term and not term.value.requires_grad):
        return True
    if cause != "no-create-graph" and source.node is not None:
        if any(p.time < route.call.time and source in p.backward.roots for p in evidence.passes):
            return True  # it has had its own backward pass
        if not sums.isdisjoint(ancestors([term.value], lambda v: has(v.call, *LINEAR))):
            return True  # straight-through: x + (q - x).detach()
    if term.value.requires_grad:
        return False
    under_no_grad = cause in UNTRACKED
    if term.value.size == 1:
        return term.subtracted and under_no_grad  # a baseline
    return term.subtracted or under_no_grad or cause == "discrete"


def is_librarys_term(route: Route) -> bool:
    """A library made the cut, and summed the term too: an ELBO has constants of its own."""
    sums = [call for call in route.onward[1:] if has(call, "adds")]
    made = route.cut.library_site if route.cut.cause == "grad-mode" else route.call.library_site
    return made is not None and bool(sums) and all(call.library_site for call in sums)
