"""Follows a notebook's work from cell to cell, and begins the trace anew when that work changes.

The rules read a trace as one program, but a notebook holds many, and many versions of each. So the
trace holds one *chapter*: what a block would have recorded around the cells that belong together.
Whether a cell goes on with it only shows at that cell's first backward call. Tensors, nodes and
leaves keep their records throughout, so a graph may span any cells.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gradexplorer.capture.parts import Parts
from gradexplorer.capture.retention import forget
from gradexplorer.capture.torch_api.errors import failure_of
from gradexplorer.model.dataflow import ancestors, leaves_behind, module_of, nodes_behind
from gradexplorer.model.trace import Call, Event, Leaf, Site, Value

_RECENT_CELLS = 8  # whose forward work is held whole. Of older ones, only what a tensor needs.


@dataclass(slots=True, eq=False)
class _Forward:
    """A cell that ran a model and no backward pass. A later cell may take it up."""

    began: int
    ended: int
    calls: list[Call]
    used: dict[Leaf, Value]


class Chapters:
    def __init__(self, parts: Parts) -> None:
        self.number = 0
        self.is_suspect = False  # it has a fault or a doubt, so an edit is likely to follow
        # What the recorder's other parts do when a chapter or a cell ends.
        self.on_turn: Callable[[], None] = lambda: None
        self.set_optimizers_aside: Callable[[Callable[[int], bool]], None] = lambda made: None
        self._parts, self._trace, self._log = parts, parts.trace, parts.log
        self._leaves = parts.tensors.leaves
        self._is_over = False  # a cell of it raised, or set its weights
        self._began = 0  # the time at which the running cell did
        self._settled = 0  # the time at which the latest cell with a backward pass ended
        self._is_due = False  # it has yet to call backward
        self._gaps_before = self._gaps()
        self._older: set[Leaf] = set()  # awake before it
        self._recent: deque[_Forward] = deque(maxlen=_RECENT_CELLS)
        self._shown: list[_Forward] = []  # those whose calls are in the open step

    def begin_cell(self) -> None:
        log = self._log
        self._began = log.time = log.time + 1
        self._is_due, self._older, log.used = True, self._awake(), {}
        self._gaps_before = self._gaps()

    def has_work(self, error: BaseException | None, after_failure: bool) -> bool:
        """Whether the running cell has had to do with gradients, as plotting and loading do not."""
        calls, log = self._own_calls(), self._log
        return (
            self._has_pass()
            or log.last_event > self._began
            or self._gaps() != self._gaps_before
            or any(map(_is_forward, calls))
            or (error is not None and bool(failure_of(error, 0, None).refusal))
            or (after_failure and any(v.requires_grad for call in calls for v in call.inputs))
        )

    def end_cell(self, has_work: bool, has_raised: bool) -> None:
        log, calls = self._log, self._own_calls()
        updates = [event for event in log.step.updates if event.time > self._began]
        if self._has_pass():
            self._recent.clear()
            self._shown, self._settled = [], log.time
            self._parts.gaps.forget_recent()
        elif updates:
            held = {leaf for each in self._trace.optimizers for leaf in each.leaves}
            # Weights that were loaded or drawn again start another run of training.
            self._is_over |= any(not e.optimizer and held.intersection(e.leaves) for e in updates)
        elif has_work and calls:
            self._end_forward(calls)
        else:
            self._remove(calls)
            self.set_optimizers_aside(lambda made: made > self._began)
            if not has_work:
                self._rest(self._awake() - self._older)
            log.used = _used_by(self._shown)
        self._is_over |= has_work and has_raised

    def before_backward(self, roots: tuple[Value, ...], site: Site | None) -> None:
        if not self._is_due:
            return
        self._is_due, log = False, self._log
        lineage = ancestors(roots, _has_lineage)
        # What came back from NumPy is only linked to its source once the pass has run.
        if any(call.foreign for call in _calls_in(lineage)):
            escaped = (value for value, _ in self._parts.values.escapes.pending)
            lineage = ancestors([*roots, *escaped], _has_lineage)
        goes_on, feeding = self._goes_on(roots, lineage, site), self._feeding(lineage)
        self._show([])
        log.used = _used_in(lineage) | _used_by(feeding) | log.used
        behind = [*_calls_in(lineage), *(call for cell in feeding for call in cell.calls)]
        if goes_on:
            log.split()
            kept = {call for step in self._trace.steps for call in step.calls}
            log.step.calls = _in_order([*log.step.calls, *(c for c in behind if c not in kept)])
            self._rest(self._older - self._trained())
        else:
            self._turn(_in_order([*behind, *self._own_calls()]), feeding)

    def _end_forward(self, calls: list[Call]) -> None:
        """The open step holds this cell and those that fed it, in place of earlier tries."""
        log = self._log
        made = (value for call in calls for value in (*call.outputs, *call.inputs))
        lineage = ancestors(made, _has_lineage)
        own = _Forward(self._began, log.time, calls, log.used)
        cells = [*self._feeding(lineage), own]
        known = self._trained() | _used_by(self._shown).keys()
        self._recent.append(own)
        log.used = _used_in(lineage) | _used_by(cells)
        if log.used and known.isdisjoint(log.used):
            self._turn(_in_order(_calls_in(lineage) + _calls_of(cells)), cells)
            self._shown = cells
        else:
            self._show(cells)
            self._leaves.wake(log.used)

    def _goes_on(
        self, roots: tuple[Value, ...], lineage: Iterable[Value], site: Site | None
    ) -> bool:
        steps, log = [step for step in self._trace.steps if step.passes], self._log
        passes = [each for step in steps for each in step.passes]
        spent = {node.freed_at for node in nodes_behind(v.node for v in roots) if node.saved}
        # No edit has had a say in a loss that the chapter computed before its last pass.
        own = {call for step in steps for call in step.calls if call.time <= self._settled}
        if any(each.event in spent for each in passes) or any(v.call in own for v in roots):
            return True
        if self.is_suspect or self._is_over:
            return False
        if log.step.passes and not log.is_finished:  # its gradients were made for a further pass
            earlier = {root for each in log.step.passes for root in each.roots}
            return not earlier.isdisjoint(lineage)
        reached = set(leaves_behind(roots))
        alike = [each for each in passes if each.arrived.keys() == reached]
        # Gradients that are only looked at are no training that lacks its `step()`.
        is_again = any(each.event.site is site for each in alike) and not self._trace.optimizers
        return is_again or bool(alike and steps[-1].updates)

    def _turn(self, calls: list[Call], cells: list[_Forward]) -> None:
        parts, log = self._parts, self._log
        self._forget_spent(calls)
        for load in self._trace.loads:
            missing = (leaf for leaf in load.missing if self._leaves.tensor_of(leaf) is not None)
            load.missing = [leaf for leaf in missing if load.lookalikes or not leaf.updates]
        for leaf in self._older | self._trained():
            leaf.forget_tallies()
        self.set_optimizers_aside(lambda made: made <= self._began)
        self._rest(self._older)
        for leaf in log.used:
            leaf.used = True
        events = [event for event in log.step.events if self._is_within(event, cells)]
        self._trace.clear()
        log.restart(calls, events)
        parts.restart()
        self.on_turn()
        self.number, self.is_suspect, self._is_over = self.number + 1, False, False

    def _forget_spent(self, calls: list[Call]) -> None:
        """Or the weights' records would chain all chapters together."""
        alive = ancestors(self._parts.tensors.live_values(), _has_lineage)
        needed = {*calls, *_calls_in(alive), *_calls_of(self._recent)}
        for call in (call for step in self._trace.steps for call in step.calls):
            if call not in needed:
                forget(call)

    def _rest(self, leaves: Iterable[Leaf]) -> None:
        """They are no part of the chapter until it uses them, or others of their model."""
        for leaf in leaves:
            self._leaves.rest(leaf)
        held = (leaf for each in self._trace.optimizers for leaf in each.leaves)
        self._leaves.wake([*self._log.used, *held])

    def _show(self, cells: list[_Forward]) -> None:
        self._remove(_calls_of(self._shown))
        self._shown, step = cells, self._log.step
        step.calls = _in_order(step.calls + _calls_of(cells))

    def _remove(self, calls: list[Call]) -> None:
        unwanted, step = set(calls), self._log.step
        step.calls = [call for call in step.calls if call not in unwanted]

    def _feeding(self, lineage: Iterable[Value]) -> list[_Forward]:
        calls = set(_calls_in(lineage))
        return [cell for cell in self._recent if not calls.isdisjoint(cell.calls)]

    def _is_within(self, event: Event, cells: list[_Forward]) -> bool:
        time = event.time
        return time > self._began or any(cell.began < time <= cell.ended for cell in cells)

    def _own_calls(self) -> list[Call]:
        return [call for call in self._log.step.calls if call.time > self._began]

    def _has_pass(self) -> bool:
        times = (each.event.time for each in self._log.step.passes)
        return max([self._log.last_backward, *times]) > self._began

    def _gaps(self) -> object:
        """What was missed may have been training."""
        return self._trace.missed, self._trace.impaired, self._trace.complete

    def _awake(self) -> set[Leaf]:
        return {leaf for _, leaf in self._leaves.alive()}

    def _trained(self) -> set[Leaf]:
        return {leaf for step in self._trace.steps if step.passes for leaf in step.leaves}


def _is_forward(call: Call) -> bool:
    return module_of(call) is not None or any(value.node for value in call.outputs)


def _has_lineage(value: Value) -> bool:
    """What lies behind a weight that has trained is the past of another step."""
    call, leaf = value.call, value.leaf
    if call is None or call.forgotten or call.kind == "update":
        return False
    return leaf is None or not (leaf.passes or leaf.updates or not leaf.time)


def _calls_in(lineage: Iterable[Value]) -> list[Call]:
    return [value.call for value in lineage if value.call and _has_lineage(value)]


def _calls_of(cells: Iterable[_Forward]) -> list[Call]:
    return [call for cell in cells for call in cell.calls]


def _used_in(lineage: dict[Value, Value | None]) -> dict[Leaf, Value]:
    return {value.leaf: value for value in reversed(lineage) if value.leaf}


def _used_by(cells: list[_Forward]) -> dict[Leaf, Value]:
    return {leaf: value for cell in cells for leaf, value in cell.used.items()}


def _in_order(calls: list[Call]) -> list[Call]:
    return sorted(dict.fromkeys(calls), key=lambda call: call.time)
