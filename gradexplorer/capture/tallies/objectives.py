"""Adds up the losses that each update applies, however they were split among backward calls."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from gradexplorer.model.learning import Curve
from gradexplorer.model.loss_scale import own_scale
from gradexplorer.model.trace import Backward, Leaf, Objective, Optimizer, Site, scalar_of
from gradexplorer.operations.summands import loss_terms

_MOST = 16  # objectives, terms of each, and losses that wait for an update


@dataclass(slots=True)
class _Waiting:
    """The backward calls of one loss since the last update."""

    latest: Backward
    leaves: set[Leaf]  # that still hold its gradient
    opening: float | None = None  # in a closure that runs many times for one update, its first loss
    total: float = 0.0
    terms: dict[Site | None, float] = field(default_factory=dict)


class Objectives:
    def __init__(self, objectives: list[Objective]) -> None:
        self._objectives = objectives
        self._waiting: dict[object, _Waiting] = {}

    def arrived(self, backward: Backward) -> None:
        scale, terms = own_scale(backward), backward.terms or loss_terms(backward)
        key = backward.event.site, *(term.site for term in terms[:1])
        waiting = self._waiting.pop(key, None)
        if waiting is None or len(waiting.leaves) < len(waiting.latest.arrived):
            is_again = waiting and waiting.latest.event.in_closure and backward.event.in_closure
            opening = waiting.opening or waiting.total if waiting and is_again else None
            waiting = _Waiting(backward, set(), opening)
        self._waiting[key], waiting.latest = waiting, backward
        waiting.leaves.update(backward.arrived)
        waiting.total += _loss_of(backward) / backward.scale / scale
        for term in terms:
            if term.amount is not None:
                waiting.terms[term.site] = waiting.terms.get(term.site, 0.0) + term.amount / scale
        if len(self._waiting) > _MOST:
            del self._waiting[next(iter(self._waiting))]

    def cleared(self, leaves: Set[Leaf]) -> None:
        for waiting in self._waiting.values():
            if waiting.latest.accumulates:
                waiting.leaves -= leaves

    def applied(self, moved: Mapping[Leaf, Optimizer | None]) -> list[Site | None]:
        """Gives the lines of the backward calls that this update applies."""
        waiting = {leaf for each in self._waiting.values() for leaf in each.leaves}
        if waiting.isdisjoint(moved):  # float16 weights hand their gradients to master copies
            copied = {x: moved[x.source] for x in waiting if x.source and x.source in moved}
            moved = {**moved, **copied}
        losses = [each for each in self._waiting.values() if not each.leaves.isdisjoint(moved)]
        sites = [each.latest.event.site for each in losses]
        terms: Counter[Site | None] = Counter()
        for each in losses:
            each.leaves.difference_update(moved)
            terms.update(each.terms)
        total = sum(each.total for each in losses)
        if losses and math.isfinite(total):
            objective = self._find(sites, moved.keys(), terms.keys())
            objective = objective or self._begin(losses, moved)
            objective.sites += [
                site for site in dict.fromkeys(sites) if site not in objective.sites
            ]
            _add(objective, total, terms)
            for each in losses:
                each.latest.objective = each.latest.objective or objective
        return sites

    def add_watched(self, passes: list[Backward], leaves: Set[Leaf]) -> None:
        objective = self._find([each.event.site for each in passes], leaves, set())
        total = sum(map(_loss_of, passes))
        if objective is not None and math.isfinite(total):
            _add(objective, total, {})

    def _find(
        self, sites: list[Site | None], leaves: Set[Leaf], terms: Set[Site | None]
    ) -> Objective | None:
        for each in reversed(self._objectives):
            is_alike = not terms.isdisjoint(each.terms) if terms else sites[0] in each.sites
            if is_alike and not leaves.isdisjoint(each.leaves):
                return each
        return None

    def _begin(self, losses: list[_Waiting], moved: Mapping[Leaf, Optimizer | None]) -> Objective:
        first = sum(each.opening or each.total for each in losses)
        names = dict.fromkeys(root.name for each in losses for root in each.latest.roots)
        name = " + ".join(names) if all(names) else ""
        optimizer = next(iter(moved.values()))
        self._objectives.append(Objective(name, list(moved), [], optimizer, Curve(first, first)))
        if len(self._objectives) > _MOST:  # a model that is made afresh, again and again
            del self._objectives[_MOST // 2]
        return self._objectives[-1]


def _loss_of(backward: Backward) -> float:
    losses = [scalar_of(root.stats) for root in backward.roots] or [None]
    return sum(math.nan if loss is None else loss for loss in losses)


def _add(objective: Objective, total: float, terms: Mapping[Site | None, float]) -> None:
    objective.total.add(total)
    for site, amount in terms.items():
        if math.isfinite(amount) and (site in objective.terms or len(objective.terms) < _MOST):
            objective.terms.setdefault(site, Curve(amount, amount)).add(amount)
