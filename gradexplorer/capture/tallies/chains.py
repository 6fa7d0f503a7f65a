"""Follows each gradient to the update that applies it, and tallies the first link that broke."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from gradexplorer.capture.tallies.objectives import Objectives
from gradexplorer.model.learning import Link
from gradexplorer.model.loss_scale import own_scale
from gradexplorer.model.trace import Backward, Event, Leaf, Site, Stats, Step, Trace

T = TypeVar("T")
_SLACK = 64  # leaves that are gone: a program may make new ones in every step


class Chains:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._objectives = trace, Objectives(trace.objectives)
        # Since each leaf's last update: whether it was used, and what its gradients lack.
        self._used: set[Leaf] = set()
        self._fed: dict[Leaf, Link | None] = {}
        self._feeding: dict[Leaf, set[Site | None]] = {}  # the lines that have led to its updates
        self._overflowed = False

    def add(self, step: Step) -> None:
        """A recorded step has closed."""
        self._used.update(leaf for leaf, state in step.leaves.items() if state.value)
        passes = {each.event: each for each in step.passes}
        updates: list[tuple[Event, list[Leaf]]] = []
        cleared = set[Leaf]()
        for event in step.events:
            if cleared and not updates:  # after an update, that has to be counted first
                self._objectives.cleared(cleared)
                cleared = set()
            if (backward := passes.get(event)) is not None:
                if backward.accumulates or not backward.create_graph:
                    self._arrived(backward)
            elif event.kind == "assign":
                self._fed.update({x: None for x in event.leaves if self._fed.get(x) != "finite"})
            elif event.kind == "clear":
                self._fed.update({leaf: "moved" for leaf in event.leaves if leaf in self._fed})
                cleared.update(event.leaves)
            elif event.kind in ("step", "update") and not self._overflowed:
                updates.append((event, self._applied(event, step)))
        self._end_of_update(updates)
        self._objectives.cleared(cleared)
        self._forget_spent(step)

    def add_watched(
        self, steps: list[Step], held: Mapping[Leaf, Stats | None], halted: set[Leaf], index: int
    ) -> None:
        """An optimizer is about to apply these gradients, from these backward calls."""
        for leaf, gradient in held.items():
            lacking: Link = "used" if leaf.trainable else "trainable"  # as far as is known
            broken = _lack_of(gradient) if gradient else lacking
            leaf.chain.count(broken or ("moved" if leaf in halted else None), index)
        if steps:
            self._objectives.add_watched([step.passes[0] for step in steps], held.keys())

    def _arrived(self, backward: Backward) -> None:
        lacks = {leaf: _lack_of(gradient) for leaf, gradient in backward.arrived.items()}
        is_finite = "finite" not in lacks.values()
        # A fused optimizer is told to step all the same, and skips by itself.
        self._overflowed = not is_finite and (backward.scaled or own_scale(backward) > 1)
        for leaf, lack in lacks.items():
            if lack == "finite" or self._fed.get(leaf, "moved") in ("moved", "not zero"):
                self._fed[leaf] = lack
            lines = self._feeding.get(leaf)
            leaf.chain.waiting += is_finite and (lines is None or backward.event.site in lines)
        self._objectives.arrived(backward)

    def _applied(self, event: Event, step: Step) -> list[Leaf]:
        """Counts the update for each leaf whose turn it is, and gives those that had a gradient."""
        if event.optimizer is not None:
            leaves = event.optimizer.leaves
        else:  # beside an optimizer, a write by hand is an average or a clamp
            leaves = [leaf for leaf in event.leaves if leaf.grad_handled and not leaf.source]
            held = (each.leaves for each in self._trace.optimizers if each.steps)
            leaves = list(set(leaves).difference(*held)) if leaves else []
            leaves = [leaf for leaf in leaves if leaf in self._fed or leaf in self._used]
        moved = [leaf for leaf in leaves if self._fed.get(leaf, "moved") != "moved"]
        halted = set(event.halted)
        for leaf in leaves:
            broken = self._first_broken(leaf, step)
            leaf.chain.count(broken or ("moved" if leaf in halted else None), step.index)
        self._used.difference_update(leaves)
        return moved

    def _first_broken(self, leaf: Leaf, step: Step) -> Link | None:
        state = step.leaves.get(leaf)
        if leaf not in self._fed:
            if not (state.trainable if state else leaf.trainable):
                return "trainable"
            return "reached" if leaf in self._used else "used"
        return self._fed.pop(leaf)

    def _end_of_update(self, updates: list[tuple[Event, list[Leaf]]]) -> None:
        """Optimizers that step on the same gradients make one update together."""
        if moved := {leaf: event.optimizer for event, leaves in updates for leaf in leaves}:
            sites = self._objectives.applied(moved)
            for leaf in moved:
                self._feeding.setdefault(leaf, set()).update(sites)

    def _forget_spent(self, step: Step) -> None:
        if len(self._used) + len(self._fed) + len(self._feeding) > 3 * len(step.leaves) + _SLACK:
            self._used &= step.leaves.keys()
            self._fed = _only(self._fed, step.leaves)
            self._feeding = _only(self._feeding, step.leaves)


def _only(known: dict[Leaf, T], leaves: Iterable[Leaf]) -> dict[Leaf, T]:
    return {leaf: known[leaf] for leaf in leaves if leaf in known}


def _lack_of(gradient: Stats) -> Link | None:
    return "finite" if gradient.non_finite else "not zero" if gradient.health == "zero" else None
