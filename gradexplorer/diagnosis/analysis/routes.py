"""Finds the way that a gradient was most likely meant to take from a loss to each leaf.

Correct code is full of cuts: detached targets, labels from argmax, a maximum subtracted for
stability. Each hop back through the data flow has a cost for how often it is meant to carry no
gradient, and the cheapest route crosses the cut that is least likely to be meant.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gradexplorer.diagnosis.analysis.evidence import size_of
from gradexplorer.model.dataflow import cut_of, path_to_root
from gradexplorer.model.trace import Call, Cut, CutCause, Leaf, Value
from gradexplorer.operations import has
from gradexplorer.operations.lineage import has_past

UNTRACKED: tuple[CutCause, ...] = "grad-mode", "inference-mode"
UNLIKELY = 20.0  # a route that costs this much passes through a target or an index

# Only the order of these matters, and that no few of the small ones add up to UNLIKELY.
_HOP = 0.001  # of two routes with like cuts, the shorter wins
_ACCIDENT = 1.0  # `.item()`, NumPy, a constructor or `.sample()`, seldom meant to stop a gradient
_INFERRED = 2.0  # an observed link goes before a deduced one
_STATISTIC = 2.5  # a mean or a scale that normalises is often detached on purpose
_DISCRETE = UNLIKELY + 10  # an index or a mask could carry no gradient even without the cut
_CUT_COSTS = {
    "detach": 2.0,
    "grad-mode": 3.0,
    "inference-mode": 3.0,
    "copy": UNLIKELY + 5,  # every target network begins as one
}


@dataclass(slots=True, frozen=True)
class Route:
    """The values from a leaf to the loss, and the last cut on the way."""

    path: tuple[Value, ...]
    cut: Cut
    position: int  # of the first value after the cut

    @property
    def before(self) -> Value:
        return self.path[self.position - 1]

    @property
    def after(self) -> Value:
        return self.path[self.position]

    @property
    def call(self) -> Call:
        assert self.after.call is not None
        return self.after.call

    @property
    def onward(self) -> list[Call]:
        """The calls from the cut to the loss."""
        return [value.call for value in self.path[self.position :] if value.call is not None]

    @property
    def inferred(self) -> Call | None:
        """The call at which the value seems to have come back into torch."""
        for source, value in itertools.pairwise(self.path):
            if value.call is not None and source in value.call.inferred:
                return value.call
        return None

    @property
    def copy(self) -> Leaf | None:
        """The parameter into which the leaf's own numbers were copied, if that is the cut."""
        if self.before.leaf is None:
            return None
        leaves = (value.leaf for value in self.path[self.position :] if value.leaf is not None)
        return next((leaf for leaf in leaves if leaf.is_parameter), None)

    @property
    def is_checkpoint(self) -> bool:
        return self.cut.cause == "function" and "Checkpoint" in self.call.op

    @property
    def is_target(self) -> bool:
        """Whether it joins the graph as a loss's target, or as an index or a mask."""
        return any(
            (has(value.call, "loss") and value.call.inputs[0] is not source)
            or (value.requires_grad and not source.differentiable)
            for source, value in itertools.pairwise(self.path[self.position :])
            if value.call is not None
        )

    def continued(self, lineage: dict[Value, Value | None]) -> Route:
        """The same route, carried on from where the search began to the loss."""
        return replace(self, path=self.path + path_to_root(self.path[-1], lineage)[1:])


class Routes:
    """Dijkstra's search from some values back to every leaf behind them."""

    def __init__(self, starts: Iterable[Value]) -> None:
        self.costs: dict[Leaf, float] = {}
        self._ends: dict[Leaf, Value] = {}
        self._fed: dict[Value, Value | None] = {}
        self._last_cut: dict[Value, Value | None] = {}
        order = itertools.count()
        queue: list[tuple[float, int, Value, Value | None]] = [
            (0.0, next(order), value, None) for value in starts
        ]
        expanded: set[Call] = set()
        while queue:
            cost, _, value, consumer = heapq.heappop(queue)
            if value in self._fed:
                continue
            self._visit(value, consumer, cost)
            call = value.call
            if call is None or call in expanded or not has_past(value):
                continue
            pairs_up = has(call, "side-by-side") and len(call.inputs) == len(call.outputs)
            if not pairs_up:
                expanded.add(call)
            for index, source in enumerate(call.inputs):
                if source not in self._fed and not (pairs_up and call.outputs[index] is not value):
                    total = cost + _cost(value, call, index)
                    heapq.heappush(queue, (total, next(order), source, value))

    def cut_before(self, leaf: Leaf) -> Cut | None:
        after = self._last_cut[self._ends[leaf]] if leaf in self._ends else None
        return cut_of(after) if after is not None else None

    def to(self, leaf: Leaf) -> Route:
        """Only for a leaf that lies behind a cut."""
        end, cut = self._ends[leaf], self.cut_before(leaf)
        assert cut is not None
        path = path_to_root(end, self._fed)
        return Route(path, cut, path.index(self._last_cut[end]))

    def cheapest(self, leaves: Iterable[Leaf]) -> Leaf | None:
        cut_off = (leaf for leaf in leaves if self.cut_before(leaf) is not None)
        return min(cut_off, key=self.costs.__getitem__, default=None)

    def _visit(self, value: Value, consumer: Value | None, cost: float) -> None:
        self._fed[value] = consumer
        crossed = consumer and self._last_cut[consumer]
        if consumer and not crossed and value.requires_grad and cut_of(consumer):
            crossed = consumer
        self._last_cut[value] = crossed
        if value.leaf is not None and value.requires_grad and value.leaf not in self.costs:
            self.costs[value.leaf], self._ends[value.leaf] = cost, value


def _cost(value: Value, call: Call, index: int) -> float:
    source, cost = call.inputs[index], _HOP
    if source.requires_grad and (cut := cut_of(value)) is not None:
        cost += _ACCIDENT if cut.by == "sample" else _CUT_COSTS.get(cut.cause, _ACCIDENT)
    if value.differentiable and not source.differentiable:
        cost += _DISCRETE
    if source in call.inferred:
        cost += _INFERRED
    if index and has(call, "loss") and not source.requires_grad:
        cost += UNLIKELY
    elif index and has(call, "subtracts", "divides") and not source.requires_grad:
        is_statistic = has(call, "divides") or size_of(source.shape) < size_of(value.shape)
        cost += _STATISTIC if is_statistic else _HOP
    return cost
