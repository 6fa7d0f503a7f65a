"""Adds up the losses that each update applies, however they were split among backward calls."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from gradexplorer.model.learning import Curve
from gradexplorer.model.loss_scale import own_scale
from gradexplorer.model.trace import (
    Backward,
    Event,
    Leaf,
    Objective,
    Optimizer,
    Site,
    TapedStep,
    scalar_of,
)
from gradexplorer.operations.summands import loss_terms

_MOST = 16  # objectives, terms of each, and losses that wait for an update


@dataclass(slots=True)
class _Waiting:
    """The backward calls of one loss since the last update."""

    event: Event  # of the latest
    accumulates: bool
    fed: int  # how many leaves that gave a gradient
    backward: Backward | None  # unless it was only taped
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
        latest = _Waiting(
            backward.event, backward.accumulates, len(backward.arrived), backward, set()
        )
        waiting = self._wait(
            key, latest, backward.arrived, _loss_of(backward) / backward.scale / scale
        )
        for term in terms:
            if term.amount is not None:
                waiting.terms[term.site] = waiting.terms.get(term.site, 0.0) + term.amount / scale

    def arrived_taped(self, step: TapedStep, accumulates: bool) -> None:
        latest = _Waiting(step.backward, accumulates, len(step.norms), None, set())
        loss = math.nan if step.loss is None else step.loss
        waiting = self._wait((step.backward.site, len(step.norms)), latest, step.norms, loss)
        for site, (_, amount) in step.terms.items():
            waiting.terms[site] = waiting.terms.get(site, 0.0) + amount

    def _wait(self, key: object, latest: _Waiting, fed: Iterable[Leaf], loss: float) -> _Waiting:
        if (earlier := self._waiting.pop(key, None)) is not None:
            if len(earlier.leaves) >= earlier.fed:  # their gradients are summed
                latest.leaves, latest.opening = earlier.leaves, earlier.opening
                latest.total, latest.terms = earlier.total, earlier.terms
            elif earlier.event.in_closure and latest.event.in_closure:
                latest.opening = earlier.opening or earlier.total
        self._waiting[key] = latest
        latest.leaves.update(fed)
        latest.total += loss
        if len(self._waiting) > _MOST:
            del self._waiting[next(iter(self._waiting))]
        return latest

    def cleared(self, leaves: Set[Leaf]) -> None:
        for waiting in self._waiting.values():
            if waiting.accumulates:
                waiting.leaves -= leaves

    def applied(self, moved: Mapping[Leaf, Optimizer | None]) -> list[Site | None]:
        """Gives the lines of the backward calls that this update applies."""
        waiting = {leaf for each in self._waiting.values() for leaf in each.leaves}
        if waiting.isdisjoint(moved):  # float16 weights hand their gradients to master copies
            copied = {x: moved[x.source] for x in waiting if x.source and x.source in moved}
            moved = {**moved, **copied}
        losses = [each for each in self._waiting.values() if not each.leaves.isdisjoint(moved)]
        sites = [each.event.site for each in losses]
        terms: Counter[Site | None] = Counter()
        for each in losses:
            each.leaves.difference_update(moved)
            if each.terms:
                terms.update(each.terms)
        total = sum(each.total for each in losses)
        if losses and math.isfinite(total):
            objective = self._find(sites, moved.keys(), terms.keys())
            objective = objective or self._begin(losses, moved)
            objective.sites += [
                site for site in dict.fromkeys(sites) if site not in objective.sites
            ]
            _add(objective, total, terms)
            for backward in filter(None, (each.backward for each in losses)):
                backward.objective = backward.objective or objective
        return sites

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
        roots = (root for each in losses if each.backward for root in each.backward.roots)
        names = dict.fromkeys(root.name for root in roots)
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
