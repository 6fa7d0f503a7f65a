"""Moves the recorder between its states: it analyses, it tapes, and it catches up from the tape.

A taped step is only added to the run's tallies once the next has passed, so that the last healthy
step before a fault can still be replayed in its place.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.gate import State
from gradexplorer.capture.pacing import obstacles, rehearsal
from gradexplorer.capture.pacing.lessons import Lessons
from gradexplorer.capture.pacing.lookout import Lookout, Taped
from gradexplorer.capture.pacing.outlines import Outlines, Routine
from gradexplorer.capture.pacing.progress import Progress
from gradexplorer.capture.pacing.rehearsal import Plan
from gradexplorer.capture.pacing.schedule import FIRST_STEPS, Agenda, Schedule
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.tape import script
from gradexplorer.capture.tape.isolation import isolated
from gradexplorer.capture.tape.shedding import shed
from gradexplorer.capture.tape.spots import BACKWARD, CALM, OPENING, UNKNOWN, WEIGHTY, Spot
from gradexplorer.capture.tape.tape import Note
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Event, TapedStep

MOST_COPIED = 16 << 20  # bytes of weights, which are then copied before each taped update
_NEW_WORK = 8  # steps that are analysed once tracked work is new: enough to show a hoard of graphs
_CLEAR = 8  # steps with no obstacle to a replay, before which the default tapes none
_TALLIED_TOGETHER = 16  # steps, which takes far less time than one by one
_MOST_UNEXPLAINED = 4


class Analysis(Protocol):
    """The hooks that analyse calls, as the pacer needs them."""

    def pause(self, whole_steps: bool) -> None: ...
    def note_updates(self, events: Sequence[Event]) -> None: ...
    def replay(self, plan: Plan) -> None: ...
    def resume(self, strays: list[Tensor]) -> None: ...


class Pacer:
    analysis: Analysis

    def __init__(self, parts: Parts, schedule: Schedule, progress: Progress) -> None:
        self.alert = CALM  # a call at a spot of this weight or more must be brought to `before`
        self.progress, self._schedule, self._stack = progress, schedule, parts.stack
        self._gate, self._log, self._spots, self._tape = (
            parts.gate,
            parts.log,
            parts.spots,
            parts.tape,
        )
        self._trace, self._gaps, self._leaves = parts.trace, parts.gaps, parts.tensors.leaves
        self._waiting: list[Taped] = []  # the latest taped steps, not yet tallied
        self._updates: dict[object, Event] = {}  # of those that were: the latest of each kind
        self._routine: Routine | None = None  # of the step that is calling backward
        self._is_put_off = False  # a look has to wait for the next step
        self._is_new = False  # of the call that is being analysed
        self.forget_code()
        self.restart()

    def forget_code(self) -> None:
        self.lessons = Lessons(self._stack, self._log, self._leaves)
        self._forget_routines()

    def restart(self) -> None:
        """The steps are counted from 0."""
        self.agenda = Agenda(self._schedule)
        self._obstructed = -_CLEAR - 1  # the latest step that a replay could not have repeated
        self._must_stay = False
        self._first_pause: int | None = None  # all before it was analysed, wanted or not
        self._forget_routines()
        self.progress.restart()

    def _forget_routines(self) -> None:
        self._outlines = Outlines(self._trace.journal, self._spots)
        self._lookout = Lookout(self._leaves, self._tape, self._log.spikes)
        self._series: dict[Spot, int] = {}

    @property
    def index(self) -> int:
        """Of the step that is running, or that has had its backward pass most recently."""
        if self._gate.state == "taping" and self._waiting:
            return self._waiting[-1].step.index + (self.alert == BACKWARD)
        return self._log.step.index + (self._gate.state == "taping")

    @property
    def latest(self) -> TapedStep | None:
        """The taped step whose backward pass has just ended, if it is the one running."""
        return self._waiting[-1].step if self._waiting and self.alert == OPENING else None

    def before(self, spot: Spot, args: Any, kwargs: Any) -> None:
        """Afterwards the gate tells whether to analyse the call or to tape it."""
        gate, spots = self._gate, self._spots
        is_new, spots.is_new = spots.is_new or spot.weight == UNKNOWN, False
        self._is_new = is_new
        if gate.state == "taping":
            self._while_taping(spot, is_new, args, kwargs)
        else:
            if gate.state == "skimming":
                self._wake(0, self._may_be_needed(args, kwargs) if is_new else [])
            elif self.lessons.is_routine(spot, spots.visit, is_new):
                self._pause("skimming")
            may_open = spot.weight == OPENING and self._log.is_finished and not is_new
            if may_open and gate.state == "full":
                self._rest_if_free(spot)
        if gate.state == "taping" and spot.op.handling == "backward":
            self._lookout.before_backward()
            gate.in_backward = True

    def analysed(self, spot: Spot, was_unknown: bool, kwargs: Any) -> None:
        """After a call that was analysed as it ran."""
        log, step = self._log, self._log.step
        is_phase = was_unknown and spot.op.handling in ("backward", "update")
        if self._is_new:
            steps = FIRST_STEPS if is_phase else _NEW_WORK * (was_unknown and spot.is_tracked)
            self.agenda.look(step.index, steps)
        if _ends_a_step(spot, kwargs) and step.backward is not None:
            series = self._series[spot] = log.history.series_of(step.backward)
            routine = self._outlines.routine()
            if not self._outlines.is_familiar(routine):
                self.agenda.look(step.index)
            if step.index and obstacles.any_in(step, routine.spots, self._leaves):
                self._obstructed = step.index
            self._outlines.analysed(routine, series)
            self._outlines.close(routine, step.index)
            self.lessons.step_ended(step.backward)
            if self.agenda.schedule.every != 1:
                self._lookout.analysed(spot, series, step)
            self._retain_start()
            self.progress.analysed(step, step.backward, series)

    def taped_backward(
        self, spot: Spot, call: tuple[Any, ...], error: BaseException | None, is_noted: bool
    ) -> None:
        """`call` is its arguments and its result."""
        self._gate.in_backward = False
        if error is not None:
            if not self._wake(1, error=error if is_noted else None) and isinstance(
                error, Exception
            ):
                self._say_unseen(self.agenda.number_of(self.index))
        elif self._routine is not None and _ends_a_step(spot, call[1]):
            routine, index, notes = self._routine, self.index, self._tape.notes
            self._close_the_last(notes)
            series = self._series.get(spot, 0) if routine.series is None else routine.series
            taped = self._lookout.measure(index, series, notes[-1], call)
            self.progress.taped(taped, lambda: _events_in(notes))
            self._outlines.close(routine, index)
            self._waiting.append(taped)
            if len(self._waiting) >= _TALLIED_TOGETHER + 2:
                self._tally(_TALLIED_TOGETHER)
            self._tape.next_pass()
            self.alert = OPENING
            if steps := self._lookout.judge(taped):
                self.agenda.look(index, steps, is_needed=steps >= FIRST_STEPS)
                if not self._wake(2, may_wait=True):
                    self._leave_unexplained(taped.step)
            else:
                self._tape.thin_last()

    def raised(self, spot: Spot, operands: list[Tensor]) -> None:
        """A taped call has raised. One that the program keeps catching is only looked at twice."""
        spot.errors += 1
        if spot.errors <= 2:
            self.agenda.look(self.index)
            self._wake(1, operands)

    def stepped(self, optimizer: Any, in_backward: bool) -> int:
        """Gives the number of its round."""
        number = self.agenda.stepped(optimizer, self.index)
        self._must_stay |= in_backward  # the gradients are gone before a taped step could see them
        if self._gate.state != "taping":
            self._log.number_steps(number)
            self.lessons.step_goes_on()
        elif self._waiting:
            self._waiting[-1].step.optimizer_step = number
        return number

    def saw_stranger(self) -> None:
        """Such as an optimizer that has not stepped before."""
        self._spots.is_new = True
        self.agenda.look(self.index, FIRST_STEPS)

    def stop_skimming(self) -> None:
        self._wake(0)

    def make_room(self) -> None:
        """The tape is full."""
        if not shed(self._tape, _matters):
            self._tape.clear()

    def forget(self) -> None:
        self._lookout.end()
        self._waiting = []

    def catch_up(self, error: BaseException | None) -> None:
        """Replay the last step, so that the trace can be read."""
        if self._gate.tapes:
            is_failure, last = isinstance(error, Exception), self._waiting[-1:]
            number = self.agenda.number_of(self.index)
            was_replayed = self._wake(
                1 + (is_failure and not rehearsal.has_begun(self._tape)), has_failed=is_failure
            )
            if last and not was_replayed:
                self._leave_unexplained(last[0].step)
                if is_failure and not any(step.broken for step in self._trace.unexplained):
                    self._say_unseen(number)
        self.progress.catch_up()

    def number_last_steps(self, log: StepLog) -> None:
        rounds = self.agenda.rounds
        if rounds.has_begun:
            log.number_steps(rounds.count + (not rounds.between))

    def finish(self) -> None:
        """Say what is left open."""
        self.number_last_steps(self._log)
        schedule = self.agenda.schedule
        if schedule.start and not self.agenda.has_started and self._first_pause is not None:
            self._gaps.missed(
                f"The run ended after {self.agenda.number_of(self.index):,} optimizer steps, "
                f"before `start={schedule.start}`."
            )

    def drop_unwanted(self) -> None:
        """The first steps were only analysed to learn the program."""
        schedule = self.agenda.schedule
        if self._first_pause is not None and self.agenda.has_started and schedule != Schedule():
            self._log.retention.drop_sound(
                step
                for step in self._trace.steps
                if (number := step.optimizer_step) is not None
                and number
                < min(
                    self._first_pause, schedule.start if not schedule.every else self._first_pause
                )
                and not schedule.wants(number)
            )

    def _may_be_needed(self, args: Any, kwargs: Any) -> list[Tensor]:
        """By new code after a calm loop: its operands, and what the model gave last."""
        results = (note[4] for note in reversed(self._tape.notes) if note[1].parent is not None)
        last = next(results, None)
        return tensors_in([*args, *kwargs.values(), last() if callable(last) else last])

    def _say_unseen(self, number: int) -> None:
        self._gaps.missed(
            "The program raised in a step that was only taped, and could not be replayed. To "
            f"record it, run again with `start={number}`."
        )

    def _while_taping(self, spot: Spot, is_new: bool, args: Any, kwargs: Any) -> None:
        if _ends_a_step(spot, kwargs):
            self.alert, self._routine = BACKWARD, self._outlines.routine()
            is_odd = self._tape.is_odd or not self._outlines.is_familiar(self._routine)
            if is_new or is_odd or self._is_put_off or not spot.is_taped:
                self._is_new = True
                self._wake(1)
        elif is_new and not self._is_put_off:
            self._wake(1, tensors_in([*args, *kwargs.values()]), may_wait=True)
        elif spot.weight == OPENING and self.alert == OPENING:
            self.alert = BACKWARD
            if self.agenda.is_due(self.index, bool(self._trace.optimizers)) or self._is_put_off:
                self._wake(0 if spot.opens_afresh else 1)

    def _rest_if_free(self, opener: Spot) -> None:
        """A step begins. Tape it, unless it is due or a replay could not repeat it."""
        agenda, index = self.agenda, self._log.step.index + 1
        has_optimizer = bool(self._trace.optimizers)
        if agenda.is_due(index, has_optimizer) or self._must_stay or not opener.opens_afresh:
            return
        is_chosen = agenda.schedule.every is not None or not agenda.has_started
        if not is_chosen and index - self._obstructed <= _CLEAR:
            return
        # A sampler's walk has no weights, and so nothing by which a taped step could be judged.
        if agenda.may_pause(index, has_optimizer) and (weights := self._lookout.begin()):
            size = sum(each.numel() * each.element_size() for each in weights)
            is_plain = all(map(internals.is_readable, weights))
            self._tape.copies_weights = is_plain and size <= MOST_COPIED
            self._first_pause = self._first_pause or agenda.rounds.count or None
            self.lessons.forget_step()
            self._pause("taping")

    def _retain_start(self) -> None:
        """The step that `start` names, with all its micro-batches up to a few."""
        schedule, index = self.agenda.schedule, self._log.step.index
        number = self.agenda.rounds.count if self._trace.optimizers else index
        if schedule.start and number == schedule.start:
            self._log.retention.keep_wanted(index)

    def _pause(self, state: State) -> None:
        self.analysis.pause(whole_steps=state == "taping")
        self._gate.enter(state)
        self.alert = BACKWARD if state == "taping" else WEIGHTY

    def _close_the_last(self, notes: list[Note]) -> None:
        """The step before these notes gets the events among them."""
        if self._waiting:
            self._waiting[-1].step.events = _events_in(notes)
        elif self._gate.state == "taping" and self._log.is_finished:
            self._log.end_step()
            self.drop_unwanted()

    def _tally(self, count: int) -> None:
        for _ in range(count):
            taped = self._waiting.pop(0)
            self._log.add_taped(taped.step, taped.series, taped.accumulates, taped.used)
            for event in taped.step.events:
                if event.kind in ("step", "update"):
                    self._updates[event.optimizer or event.site] = event

    def _leave_unexplained(self, step: TapedStep) -> None:
        """Kept are the first that are not finite, and the latest."""
        kept = self._trace.unexplained
        kept[:] = [each for each in kept if each.broken or each.has_broken_loss][:_MOST_UNEXPLAINED]
        if step not in kept:
            kept.append(step)

    def _wake(
        self,
        finished: int,
        operands: Sequence[Tensor] = (),
        may_wait: bool = False,
        error: BaseException | None = None,
        has_failed: bool = False,
    ) -> bool:
        """Catch up with the running step and up to so many finished ones. Whether the last was.

        If that `may_wait` and cannot be done, taping goes on while the step has yet to be applied.
        """
        tape, waiting, gate = self._tape, self._waiting, self._gate
        is_running = gate.state == "taping" and self.alert == BACKWARD and bool(tape.notes)
        if waiting:
            self._close_the_last(tape.notes)
        with isolated():
            plan = (
                self._rehearsed(
                    min(finished, len(waiting)), is_running, bool(operands) or has_failed, error
                )
                if finished
                else None
            )
            is_whole = plan is not None
            is_unapplied = bool(waiting) and not is_running and not waiting[-1].step.updates
            if not is_whole and may_wait and is_unapplied:
                self._is_put_off = True
                return False
            plan = plan or self._sound(
                rehearsal.plan_of_calm_work(tape, [*operands], gate.state == "taping")
            )
            try:
                if not (is_whole or waiting):
                    self._log.add_borrowed(_events_in(tape.notes))
                self._tally(len(waiting) - (len(plan.passes) if plan else 0))
                self.analysis.note_updates(list(self._updates.values()))
                gate.enter("replaying")
                if plan is not None:
                    self.analysis.replay(plan)
            finally:
                self._resume(is_running)
        return is_whole

    def _resume(self, is_running: bool) -> None:
        # What is left of finished steps must not pass for the work of the next.
        spent = [*self._tape.earlier, *([] if is_running else [self._tape.current])]
        made = (reference() for each in spent for reference in each.made.values())
        strays = [tensor for tensor in made if tensor is not None and tensor.requires_grad]
        self._tape.clear()
        self._lookout.end()
        self._waiting, self._updates, self._is_put_off, self.alert = [], {}, False, CALM
        self.lessons.start_over()
        if self._gate.state != "overrun":
            self._gate.enter("full")
        self.analysis.resume(strays)

    def _rehearsed(
        self, finished: int, is_running: bool, is_cut_short: bool, error: BaseException | None
    ) -> Plan | None:
        for count in range(finished, -is_running, -1):
            steps = self._waiting[len(self._waiting) - count :]
            plan = rehearsal.plan_of_steps(self._tape, steps, is_running, is_cut_short)
            if plan is not None:
                plan.error = error
            if self._sound(plan):
                return plan
        return None

    def _sound(self, plan: Plan | None) -> Plan | None:
        if plan is None or internals.is_transformed() or obstacles.is_capturing(plan.script):
            return None
        try:
            is_sound = rehearsal.rehearse(plan, self._leaves, self._trace.world_size > 1)
        except (RuntimeError, MemoryError):  # as when a device has no room, or has failed
            return None
        return plan if is_sound else None


def _ends_a_step(spot: Spot, kwargs: Any) -> bool:
    """`autograd.grad` with `create_graph` is part of the forward pass."""
    op = spot.op
    return op.handling == "backward" and (op.name == "backward" or not kwargs.get("create_graph"))


def _events_in(notes: list[Note]) -> list[Event]:
    update = script.UPDATE
    events = [note[5].event if note[0].op is update else note[0].deed for note in notes]
    return [event for event in dict.fromkeys(events) if event is not None]


def _matters(entry: script.Entry) -> bool:
    spot = entry.spot
    return spot.deed is not None or spot.op.handling not in ("compute", "escape")
