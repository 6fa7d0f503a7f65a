"""Follows each gradient to the update that applies it, and tallies the first link that broke."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from gradexplorer.capture.tallies.objectives import Objectives
from gradexplorer.model.learning import Link
from gradexplorer.model.loss_scale import own_scale
from gradexplorer.model.trace import Backward, Event, Leaf, Site, Stats, Step, TapedStep, Trace

T = TypeVar("T")
_SLACK = 64  # leaves that are gone: a program may make new ones in every step


class Chains:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._objectives = trace, Objectives(trace.objectives)
        # Since each leaf's last update: whether it was used, and what its gradients lack.
        self._used: set[Leaf] = set()
        self._fed: dict[Leaf, Link | None] = {}
        self._feeding: dict[Leaf, set[Site | None]] = {}  # the lines that have led to its updates
        self._by_hand: dict[Site | None, set[Leaf]] = {}  # the leaves that each line has updated
        self._overflowed = False

    def add(self, step: Step) -> None:
        """A step that was analysed has closed."""
        self._used.update(leaf for leaf, state in step.leaves.items() if state.value)
        frozen = {leaf for leaf, state in step.leaves.items() if not state.trainable}
        passes = {each.event: each for each in step.passes}

        def is_frozen(leaf: Leaf) -> bool:
            return leaf in frozen if leaf in step.leaves else not leaf.trainable

        self._follow(step.events, passes, step.index, is_frozen)
        self._forget_spent(step)

    def add_taped(self, step: TapedStep, accumulates: bool, used: list[Leaf], time: int) -> None:
        lacks: dict[Leaf, Link | None] = {}
        for leaf, norm in step.norms.items():
            is_finite = -math.inf < norm < math.inf
            lacks[leaf] = "finite" if not is_finite else None if norm else "not zero"
            leaf.count_gradient(not norm, is_finite, time)
            leaf.in_graph = leaf.used = leaf.ran = True
        self._used.update(step.norms, used)
        self._arrived(lacks, step.backward.site, step.scale is not None)
        self._objectives.arrived_taped(step, accumulates)
        for event in step.events:
            for leaf in event.leaves if event.kind in ("step", "update") else ():
                leaf.updates += 1
        self._follow(step.events, {}, step.index, lambda leaf: leaf not in step.starved)

    def _follow(
        self,
        events: list[Event],
        passes: dict[Event, Backward],
        index: int,
        is_frozen: Callable[[Leaf], bool],
    ) -> None:
        updates: list[tuple[Event, list[Leaf]]] = []
        cleared = set[Leaf]()
        for event in events:
            if cleared and not updates:  # after an update, that has to be counted first
                self._objectives.cleared(cleared)
                cleared = set()
            if (backward := passes.get(event)) is not None:
                if backward.accumulates or not backward.create_graph:
                    lacks = {leaf: _lack_of(each) for leaf, each in backward.arrived.items()}
                    is_scaled = "finite" in lacks.values() and (
                        backward.scaled or own_scale(backward) > 1
                    )
                    self._arrived(lacks, event.site, is_scaled)
                    self._objectives.arrived(backward)
            elif event.kind == "assign":
                self._fed.update({x: None for x in event.leaves if self._fed.get(x) != "finite"})
            elif event.kind == "clear":
                leaves = event.leaves
                if self._fed:
                    self._fed.update({leaf: "moved" for leaf in leaves if leaf in self._fed})
                cleared.update(leaves)
            elif event.kind in ("step", "update") and not self._overflowed:
                updates.append((event, self._applied(event, index, is_frozen)))
        self._note_passed_over([event for event, _ in updates if not event.optimizer], index)
        self._end_of_update(updates)
        self._objectives.cleared(cleared)

    def _arrived(self, lacks: dict[Leaf, Link | None], site: Site | None, is_scaled: bool) -> None:
        is_finite = "finite" not in lacks.values()
        # A fused optimizer is told to step all the same, and skips by itself.
        self._overflowed = not is_finite and is_scaled
        for leaf, lack in lacks.items():
            if lack == "finite" or self._fed.get(leaf, "moved") in ("moved", "not zero"):
                self._fed[leaf] = lack
            lines = self._feeding.get(leaf)
            leaf.chain.waiting += is_finite and (lines is None or site in lines)

    def _applied(self, event: Event, index: int, is_frozen: Callable[[Leaf], bool]) -> list[Leaf]:
        """Counts the update for each leaf whose turn it is, and gives those that had a gradient."""
        fed = self._fed
        if event.optimizer is not None:
            leaves = event.optimizer.leaves
        else:  # beside an optimizer, a write by hand is an average or a clamp
            leaves = [leaf for leaf in event.leaves if leaf.grad_handled and not leaf.source]
            if held := [each.leaves for each in self._trace.optimizers if leaves and each.steps]:
                leaves = list(set(leaves).difference(*held))
            leaves = [leaf for leaf in leaves if leaf in fed or leaf in self._used]
        moved = [leaf for leaf in leaves if fed.get(leaf, "moved") != "moved"]
        halted = set(event.halted)
        for leaf in leaves:
            if leaf in fed:
                broken = fed.pop(leaf)
            else:
                broken = (
                    "trainable" if is_frozen(leaf) else "reached" if leaf in self._used else "used"
                )
            leaf.chain.count(broken or ("moved" if leaf in halted else None), index)
        self._used.difference_update(leaves)
        return moved

    def _note_passed_over(self, by_hand: list[Event], index: int) -> None:
        """A line that updates by hand may skip a leaf with no gradient, as an optimizer does."""
        for site in {event.site for event in by_hand}:
            known = self._by_hand.setdefault(site, set())
            known.update(
                x for event in by_hand if event.site is site for x in event.leaves if x.chain.whole
            )
            for leaf in (known & self._used) - self._fed.keys():
                if leaf.trainable and leaf.chain.updated != index:
                    leaf.chain.count("reached", index)
                    self._used.remove(leaf)

    def _end_of_update(self, updates: list[tuple[Event, list[Leaf]]]) -> None:
        """Optimizers that step on the same gradients make one update together."""
        if moved := {leaf: event.optimizer for event, leaves in updates for leaf in leaves}:
            sites = self._objectives.applied(moved)
            for leaf in moved:
                self._feeding.setdefault(leaf, set()).update(sites)

    def _forget_spent(self, step: Step) -> None:
        if len(self._used) + len(self._fed) + len(self._feeding) > 3 * len(step.leaves) + _SLACK:
            self._used &= step.leaves.keys()
            self._by_hand = {site: own & step.leaves.keys() for site, own in self._by_hand.items()}
            self._fed = _only(self._fed, step.leaves)
            self._feeding = _only(self._feeding, step.leaves)


def _only(known: dict[Leaf, T], leaves: Iterable[Leaf]) -> dict[Leaf, T]:
    return {leaf: known[leaf] for leaf in leaves if leaf in known}


def _lack_of(gradient: Stats) -> Link | None:
    return "finite" if gradient.non_finite else "not zero" if gradient.health == "zero" else None
