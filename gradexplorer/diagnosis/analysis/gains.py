"""By how much each operation scaled the gradient on its main way from the loss to a leaf."""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gradexplorer.diagnosis.analysis.evidence import MAX_CAUSES, BackwardPass, sent_by
from gradexplorer.diagnosis.words import code, number
from gradexplorer.model.trace import Call, Leaf, Node, Site, Value
from gradexplorer.operations import constant, entry_of, has

_LOOP = 5  # runs of one line, after which even a plain scaling can add up


@dataclass(slots=True, frozen=True)
class Hop:
    node: Node
    call: Call
    to: Node
    decades: float  # log10 of the norm that left over the norm that came in
    in_loop: bool
    in_model: bool  # a layer, or a round of a recurrence, lies between it and the loss


@dataclass(slots=True, frozen=True)
class Blame:
    """The operation at one line that did the most, over all the times that it ran."""

    hop: Hop
    times: int
    decades: float

    def __str__(self) -> str:
        factor = number(10 ** min(self.decades, sys.float_info.max_10_exp))
        if self.times == 1:
            return f"It multiplies the gradient by {factor}."
        calls = f"{self.times} {code(self.hop.call.op)} calls"
        return f"Together, the {calls} here multiply the gradient by {factor}."


class Gains:
    """`counts` picks the hops that matter: the loss's own slope says nothing of the model."""

    def __init__(
        self, each: BackwardPass, counts: Callable[[Hop], bool], by_layers: bool = False
    ) -> None:
        """`by_layers`: a leaf's main way is through the model, even if a penalty gives more."""
        runs = Counter(node.call.site for node in each.backward.flows if node.call is not None)
        self._strongest: dict[Node | None, tuple[float, Hop | None, Node]] = {}
        self._totals: dict[Node | None, float] = {}
        self.penalised: set[Leaf] = set()
        # The lines of the products between each node and the loss, or None inside the model.
        products: dict[Node, frozenset[Site | None] | None] = {}
        for node, flow in each.backward.flows.items():
            call, met = node.call, _products_with(node, products.get(node, frozenset()))
            received = math.hypot(*(gradient.norm for gradient in flow.incoming if gradient))
            for following, gradient in sent_by(each.backward, node) if received else ():
                rival = self.norm_at(following)
                if (
                    by_layers
                    and following.leaf
                    and (met is None) != (products.get(following, met) is None)
                ):
                    rival = 0.0 if met is None else math.inf
                    self.penalised.add(following.leaf)
                if gradient.norm > rival:
                    decades = math.log10(gradient.norm) - math.log10(received)
                    hop = call and Hop(
                        node, call, following, decades, runs[call.site] >= _LOOP, met is None
                    )
                    hop = hop if hop and counts(hop) else None
                    self._strongest[following], products[following] = (
                        (gradient.norm, hop, node),
                        met,
                    )
                    self._totals[following] = self.at(node) + (decades if hop else 0.0)

    def total(self, leaf: Leaf) -> float:
        return self.at(leaf.node)

    def norm_at(self, node: Node | None) -> float:
        """Of what arrived by the main way."""
        return self._strongest.get(node, (0.0,))[0]

    def at(self, node: Node | None) -> float:
        return self._totals.get(node, 0.0)

    def way_to(self, leaf: Leaf) -> tuple[list[Hop], tuple[Value, ...]]:
        """The hops that count, and all the values on the way."""
        hops, values, node = [], list[Value](), leaf.node
        while node in self._strongest:
            _, hop, node = self._strongest[node]
            hops += [hop] if hop else []
            values += node.values
        return hops, tuple(values)

    def by_cause(self, victims: Iterable[Leaf], decades: float) -> list[list[Leaf]]:
        """Given the worst first. A leaf starts a group if its own way scales by `decades` more."""
        groups: list[list[Leaf]] = []
        claimed: dict[Node | None, list[Leaf]] = {}
        for leaf in victims:
            own, node = [], leaf.node
            while node in self._strongest and node not in claimed:
                own.append(node)
                node = self._strongest[node][2]
            if node in claimed and (self.total(leaf) - self.at(node)) / decades < 1:
                group = claimed[node]
            else:
                groups.append(group := [])
            group.append(leaf)
            claimed.update(dict.fromkeys(own, group))
        return groups[:MAX_CAUSES]


def multiplies_tracked(call: Call | None) -> bool:
    """A square or a product of tracked tensors, however it is spelt."""
    if call is None:
        return False
    if has(call, "square") or (has(call, "power") and constant(call, 1, "exponent") == 2):
        return True
    return has(call, "multiplies", "layer") and sum(v.requires_grad for v in call.inputs) > 1


def _products_with(node: Node, met: frozenset[Site | None] | None) -> frozenset[Site | None] | None:
    call = node.call
    if met is None or call is None or not node.values:
        return met
    if has(call, "layer", "recurrent") and any(value.leaf for value in call.inputs):
        return None
    if multiplies_tracked(call):
        return None if call.site in met else met | {call.site}
    return met


def blame(hops: list[Hop], sign: int) -> Blame:
    """Who grew the gradient most, or for a sign of -1 who shrank it."""
    totals: Counter[object] = Counter()
    for hop in hops:
        totals[_line(hop)] += sign * hop.decades  # type: ignore[assignment]
    line, decades = totals.most_common(1)[0]
    there = [hop for hop in hops if _line(hop) == line]
    worst = max(there, key=lambda hop: sign * hop.decades)
    return Blame(worst, len({hop.call for hop in there}), sign * decades)


def _line(hop: Hop) -> object:
    return hop.call.site, entry_of(hop.call).name


def finite_norms(each: BackwardPass) -> dict[Leaf, float]:
    """Of the gradients that went into `.grad`, and are neither zero, NaN nor Inf."""
    arrived = each.backward.arrived if each.backward.accumulates else {}
    return {leaf: gradient.norm for leaf, gradient in arrived.items() if gradient.health == "ok"}
