"""Chooses the steps that are kept in full, so that memory does not grow with the run.

Kept are the first step, the latest ones, the worst spikes, and each fault's first appearance with
the last step before it. Of steps that are all NaN, only the first and the last count. So that a
long accumulation does not crowd out the updates around it, the latest steps are chosen twice: once
among all, and once among those that do more than repeat an earlier micro-batch.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from gradexplorer.model.finding import Finding
from gradexplorer.model.trace import Call, Step, Trace

Judge = Callable[[Trace, list[Step]], Iterable[Finding]]  # of the given steps

MAX_CALLS = 250_000
LATEST_STEPS = 8
MAX_FAULTY_STEPS = 6
_ALIKE_KEPT = 2  # micro-batches of one form: a fault of order shows between two
_MAX_FORMS = 256


class Retention:
    def __init__(self, trace: Trace, judge: Judge) -> None:
        self._trace, self._judge = trace, judge
        self._faulty: set[int] = set()  # indices
        self._faults: set[Hashable] = set()
        self._wanted: list[int] = []  # by `start`
        self._echoes: set[Step] = set()  # as spoilt as the step before
        self._is_spoilt = False
        self._held: set[Step] = set()
        self._judged = -1
        self._borrowed: list[Call] = []  # of dropped steps, but in a kept step's graph
        self._forms: Counter[Hashable] = Counter()  # of the steps since the last update
        self._repeats = 0
        self._novel: list[Step] = []

    def add(self, step: Step) -> None:
        """Take note of a step that has closed."""
        step.repeats_before = self._repeats
        was_spoilt, self._is_spoilt = self._is_spoilt, _is_spoilt(step)
        if was_spoilt and self._is_spoilt:
            self._echoes.add(step)
        elif self._is_repeat(step):
            self._repeats += 1
        else:
            self._repeats = 0
            self._novel = _latest([*self._novel, step])

    def skip(self) -> None:
        """A step was only taped, so nobody knows what it repeated."""
        self._repeats = 0
        self._forms.clear()

    def make_room(self) -> None:
        """Judging costs less in batches, so steps may pile up to twice their number."""
        steps = [step for step in self._trace.steps if not self._is_pinned(step)]
        fresh = sum(step.index > self._judged for step in steps)
        recent = steps[-fresh - LATEST_STEPS :]
        if len(recent) >= 2 * LATEST_STEPS or sum(len(step.calls) for step in recent) > MAX_CALLS:
            self.drop_old()

    def drop_old(self) -> None:
        steps = self._trace.steps
        last = next((step for step in reversed(steps) if step.passes), steps[-1])
        sound = [step for step in steps if step not in self._echoes]
        wanted = {*_latest(sound), *self._novel, last, steps[-1]}
        if all(step in wanted or self._is_pinned(step) for step in steps):
            return
        self._pin_faulty([step for step in steps if step.index > self._judged])
        self._drop([step for step in steps if step not in wanted and not self._is_pinned(step)])

    def drop_sound(self, unwanted: Iterable[Step]) -> None:
        """Drop these steps, unless a fault first shows in them."""
        if unwanted := list(unwanted):
            self._pin_faulty([s for s in self._trace.steps if s.index > self._judged and s.events])
            sound = (step for step in unwanted if step.index not in self._faulty)
            self._drop([step for step in sound if step not in self._held])

    def keep_wanted(self, index: int) -> None:
        if len(self._wanted) < LATEST_STEPS:
            self._wanted.append(index)

    def hold(self, step: Step) -> None:
        """More will be known of it, so it cannot be judged yet."""
        self._held.add(step)

    def release(self) -> None:
        """Judge the steps that were held again."""
        self._judged = min([self._judged, *(step.index - 1 for step in self._held)])
        self._held.clear()

    def _is_pinned(self, step: Step) -> bool:
        if step.index in self._faulty or step.index in self._wanted or step in self._held:
            return True
        spikes = self._trace.spikes  # the step before one has the update that may have caused it
        leads = any(s.step == step.index + 1 and s.of == "loss" for s in spikes)
        return step is self._trace.steps[0] or leads or any(s.step == step.index for s in spikes)

    def _drop(self, dropped: list[Step]) -> None:
        steps = self._trace.steps
        steps[:] = [step for step in steps if step not in dropped]
        self._novel = [step for step in self._novel if step not in dropped]
        self._echoes.difference_update(dropped)
        in_use = {node.call for step in steps for each in step.passes for node in each.nodes}
        calls = self._borrowed + [call for step in dropped for call in step.calls]
        self._borrowed = [call for call in calls if call in in_use]
        for call in calls:
            if call not in in_use:
                forget(call)

    def _is_repeat(self, step: Step) -> bool:
        # Beside an optimizer, a write by hand is an average or a clamp, and ends no accumulation.
        updated = any(event.optimizer or not self._trace.optimizers for event in step.updates)
        if updated or len(self._forms) > _MAX_FORMS:
            self._forms.clear()
            return False
        form = tuple((event.kind, event.site) for event in step.events)
        self._forms[form] += 1
        return self._forms[form] > _ALIKE_KEPT

    def _pin_faulty(self, fresh: list[Step]) -> None:
        if not fresh:
            return
        self._judged = fresh[-1].index
        for finding in self._judge(self._trace, fresh):
            fault, anchor = (finding.kind, finding.location), finding._anchor
            is_new = fault not in self._faults and (finding.severity != "note" or finding._unsure)
            if anchor and is_new and len(self._faulty) < 2 * MAX_FAULTY_STEPS:
                self._faults.add(fault)
                step = anchor.step
                earlier = (each.index for each in self._trace.steps if each.index < step.index)
                self._faulty |= {step.index, max(earlier, default=step.index)}


def forget(call: Call) -> None:
    """Leave only the call's name and line, for the later steps that still point at it."""
    for value in call.outputs:
        if value.node is not None and value.node.call is call:
            value.node.next = ()
    call.inputs = call.inferred = call.outputs = ()
    call.forgotten = True


def _is_spoilt(step: Step) -> bool:
    """Its weights were NaN or Inf before it began, or it makes them so."""
    backward = step.backward
    if backward is None or backward.scaled:
        return False
    return any(gradient.non_finite for gradient in backward.arrived.values())


def _latest(steps: list[Step]) -> list[Step]:
    """As many as the limits allow, and always the last."""
    latest = steps[-LATEST_STEPS:]
    while len(latest) > 1 and sum(len(step.calls) for step in latest) > MAX_CALLS // 2:
        del latest[0]
    return latest
