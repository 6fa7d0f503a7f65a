"""Hands over each backward pass's figures as they come, and for `log=` those of each update."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gradexplorer.capture.history import figures_of
from gradexplorer.capture.learning.updates import largest_rate
from gradexplorer.capture.pacing.lookout import Taped
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.reading import Reading, by_layer
from gradexplorer.model.trace import Backward, Event, Leaf, Step, TapedStep, total_of

Log = Callable[[dict[str, float]], object]
Watch = Callable[[Reading], None]


@dataclass(slots=True)
class _Unapplied:
    """The passes of one loss since its last update."""

    latest: Reading
    loss: float  # their sum
    norms: dict[Leaf, float]  # of the leaves that still hold their gradients
    is_whole: bool = True  # none of its gradients has been applied or cleared


class Progress:
    def __init__(self, parts: Parts, log: Log | None, watch: Watch | None) -> None:
        self._is_wanted = log is not None or watch is not None
        self._parts, self._log, self._watch = parts, log, watch
        self._latest: Reading | None = None
        self._taped: TapedStep | None = None  # its step, if that was only taped
        self._is_fresh = False  # `watch` has not seen the latest
        self._unapplied: dict[int, _Unapplied] = {}  # by series
        self._rows: list[dict[str, float]] = []

    def analysed(self, step: Step, backward: Backward, series: int) -> None:
        if self._is_wanted:
            self.catch_up()
            loss, norms = figures_of(step, backward)
            self._passed(Reading(step.index, series, loss, norms, backward.accumulates), None)

    def taped(self, taped: Taped, events: Callable[[], list[Event]]) -> None:
        """`events` gives those since the last pass."""
        if self._is_wanted:
            self.catch_up(events() if self._unapplied else ())
            step = taped.step
            reading = Reading(step.index, taped.series, step.loss, step.norms, taped.accumulates)
            self._passed(reading, step)

    def stepped(self, optimizer: Any) -> None:
        if self._log is not None:
            find, groups = self._parts.tensors.leaves.find, optimizer.param_groups
            own = {find(tensor) for group in groups for tensor in group["params"]}
            fed = {leaf for each in self._unapplied.values() for leaf in each.norms}
            # An optimizer may hold master copies of the weights that got the gradients.
            whole = (x for e in self._unapplied.values() if e.is_whole for x in e.norms)
            self._applied(fed & own or set(whole), largest_rate(groups))

    def catch_up(self, taped: Iterable[Event] = ()) -> None:
        """An update by hand calls no hook, so it is found among the events since the last pass."""
        latest = self._latest
        if latest is None or not self._unapplied:
            return
        events = [*self._taped.events] if self._taped else []
        for step in (step for step in self._parts.trace.steps[-2:] if step.index >= latest.step):
            since = step.backward.event.time if step.backward and step.index == latest.step else 0
            events += [event for event in step.events if event.time > since]
        events += taped
        updates = [event for event in events if event.kind in ("step", "update")]
        rates = (event.rate for event in updates if event.rate is not None)
        self._applied({leaf for e in updates for leaf in e.leaves}, max(rates, default=None))
        self._spend({leaf for e in events if e.kind == "clear" for leaf in e.leaves})

    def deliver(self) -> None:
        """Between the program's calls, where code that is not ours can safely run."""
        with internals.unobserved():
            while self._rows and self._log is not None:
                self._log(self._rows.pop(0))
            if self._is_fresh and self._watch and self._latest:
                self._is_fresh = False
                try:
                    self._watch(self._latest)
                except Exception as error:
                    self._parts.gaps.trouble(error)

    def restart(self) -> None:
        self._unapplied, self._latest, self._taped = {}, None, None

    def _passed(self, reading: Reading, taped: TapedStep | None) -> None:
        self._latest, self._taped, self._is_fresh = reading, taped, True
        if self._log is not None:
            earlier = self._unapplied.get(reading.series)
            loss = math.nan if reading.loss is None else reading.loss
            if earlier and earlier.is_whole and reading.accumulates:
                loss += earlier.loss
            self._unapplied[reading.series] = _Unapplied(reading, loss, dict(reading.norms))

    def _applied(self, leaves: set[Leaf], rate: float | None) -> None:
        readings = [each for each in self._unapplied.values() if not leaves.isdisjoint(each.norms)]
        if readings := [each for each in readings if each.latest.accumulates] or readings:
            readings.sort(key=lambda each: each.latest.step)
            norms = {x: norm for each in readings for x, norm in each.norms.items() if x in leaves}
            if not all(leaf.name for leaf in norms):
                self._parts.names.name_from_namespace()
            row = {"loss": sum(each.loss for each in readings)}
            if len(losses := self._parts.trace.history.losses) > 1:
                row |= {f"loss/{losses[each.latest.series]}": each.loss for each in readings}
            row |= {} if rate is None else {"learning_rate": rate}
            row["grad_norm"] = total_of(norms.values())
            self._rows.append(row | {f"grad_norm/{x}": n for x, n in by_layer(norms).items()})
            self._spend(leaves)

    def _spend(self, leaves: set[Leaf]) -> None:
        for each in self._unapplied.values():
            for leaf in leaves.intersection(each.norms):
                each.is_whole = False
                del each.norms[leaf]
