"""Which loss, and which term of it, trains which parameter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from gradexplorer.model.dataflow import cut_of, node_of, nodes_behind
from gradexplorer.model.learning import Pull
from gradexplorer.model.summaries import pulls_for
from gradexplorer.model.trace import Backward, Cut, Leaf, Node, Step, Trace, Value, norm_of
from gradexplorer.operations.lineage import has_past


@dataclass(slots=True, eq=False)
class Term:
    name: str
    value: Value
    reached: set[Leaf]
    cuts: dict[Leaf, Cut]  # on some way to the leaf, even if another is whole
    norms: dict[Leaf, float] = field(default_factory=dict)  # where they are known
    pulls: dict[Leaf, Pull] = field(default_factory=dict)  # where others reach the leaf too


def terms_of(trace: Trace, step: Step) -> list[Term]:
    """A loss that is no sum is its own only term."""
    terms = [term for backward in step.passes for term in _of_pass(trace, backward)]
    for root in step.explored:
        terms.append(Term(root.name or "tensor", root, _reached(None, (root,)), {}))
    names = Counter(term.name for term in terms)
    for number, term in enumerate(terms, 1):
        if names[term.name] > 1:
            term.name += f" #{number}"
    return terms


def _of_pass(trace: Trace, backward: Backward) -> list[Term]:
    if not backward.roots:
        return []
    root = backward.roots[0]
    while backward.scaled and not root.name and root.call and root.call.inputs and root.size == 1:
        root = root.call.inputs[0]
    parts = [(term.name, term.value, term.parts) for term in backward.terms]
    terms = [
        Term(name, value, _reached(backward, starts), _cuts(starts))
        for name, value, starts in parts or [(root.name or "loss", root, backward.roots)]
    ]
    users = Counter(leaf for term in terms for leaf in term.reached)
    is_shared = not backward.terms or any(count > 1 for count in users.values())
    pulls = pulls_for(trace, backward) if is_shared else {}
    for position, term in enumerate(terms):
        for leaf in term.reached:
            known = pulls.get(backward.tickets.get(leaf, 0))
            if known and (users[leaf] > 1 or not backward.terms):
                term.pulls[leaf], term.norms[leaf] = known[position], known[position].norm
            stats = backward.arrived.get(leaf)
            if users[leaf] == 1 and stats and stats.measured:
                term.norms[leaf] = norm_of(stats)
    return terms


def _reached(backward: Backward | None, starts: tuple[Value, ...]) -> set[Leaf]:
    nodes = nodes_behind(map(node_of, starts), partial(_onward, backward))
    leaves = {node.leaf for node in nodes if node.leaf is not None}
    # A reentrant checkpoint reaches its parameters through a pass of its own.
    hidden = (v for node in nodes if node.custom and node.call for v in node.call.inputs)
    leaves |= {value.leaf for value in hidden if value.leaf and backward}
    return leaves if backward is None else leaves & backward.arrived.keys()


def _onward(backward: Backward | None, node: Node) -> Iterator[Node]:
    """A custom backward may return None, and a join sends nothing to what is not asked about."""
    flow = backward.flows.get(node) if backward else None
    for slot, (following, _) in enumerate(node.next):
        if following and (flow is None or slot >= len(flow.outgoing) or flow.outgoing[slot]):
            yield following


def _cuts(starts: tuple[Value, ...]) -> dict[Leaf, Cut]:
    """For each leaf the nearest cut. An index or a mask counts only where there is no other."""
    found: dict[Leaf, Cut] = {}
    queue: list[tuple[Value, Cut | None]] = [(value, None) for value in starts]
    seen = {(value, 0) for value in starts}
    for value, cut in queue:
        is_own = cut_of(value) is not None and (cut is None or _sort(cut_of(value)) < _sort(cut))
        if value.leaf is not None and cut and _sort(cut) > _sort(found.get(value.leaf)):
            found[value.leaf] = cut
        if value.call is None or not has_past(value):
            continue
        onward = cut_of(value) if is_own else cut
        for source in value.call.inputs:
            if (source, _sort(onward)) not in seen:
                seen.add((source, _sort(onward)))
                queue.append((source, onward))
    return found


def _sort(cut: Cut | None) -> int:
    return 0 if cut is None else 1 if cut.cause == "discrete" else 2


def cut_between(term: Term, leaf: Leaf) -> Cut | None:
    """Beside a gradient that arrives, an index or a mask is no cut that anyone means."""
    cut = term.cuts.get(leaf)
    return None if leaf in term.reached and _sort(cut) < 2 else cut
