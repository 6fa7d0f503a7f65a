"""Pauses the recorder after one optimizer step, and resumes it after another."""

from __future__ import annotations

import sys
from typing import Any

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.gate import Gate
from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.installation import Installation
from gradexplorer.capture.nan_guard import NanGuard
from gradexplorer.capture.retention import Retention
from gradexplorer.capture.sampling.backward_counter import BackwardCounter
from gradexplorer.capture.sampling.schedule import Rounds, Schedule
from gradexplorer.capture.sampling.watcher import Watcher
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.torch_api import internals

_CLOSER_LOOK = 2  # steps, recorded when a parameter stops learning: a rule wants to see it twice
_MOST_LOOKS = 3


class Sampler:
    def __init__(
        self,
        schedule: Schedule,
        installation: Installation,
        counter: BackwardCounter,
        watcher: Watcher,
        guard: NanGuard,
        tensors: Tensors,
        retention: Retention,
        log: StepLog,
        gate: Gate,
        gaps: Gaps,
    ) -> None:
        self._schedule, self._installation, self._counter = schedule, installation, counter
        self._watcher, self._guard, self._tensors = watcher, guard, tensors
        self._retention, self._log, self._gate, self._gaps = retention, log, gate, gaps
        self._rounds = Rounds()
        self._due = schedule.start  # the next step to record
        self._first_pause: int | None = None  # all before it was recorded, wanted or not
        self._has_sample = False
        self._looks = self._looking_until = 0
        self._last_update = -1  # the index of its step

    def before_update(self, optimizer: Any) -> None:
        if not self._gate.watching:
            self._guard.before_update(optimizer, self._gate.open)
            return
        try:
            with internals.unobserved():
                broken = self._watcher.check(optimizer)
        except Exception as error:
            self._gaps.trouble(error)
            return
        if self._watcher.dried_up and self._looks < _MOST_LOOKS:
            self._watcher.dried_up, self._looks = False, self._looks + 1
            self._due, self._looking_until = 0, self._rounds.count + 1 + _CLOSER_LOOK
        if broken is not None:
            self._log.number_steps(self._rounds.upcoming(_identity(optimizer)))
            self._due = 0
            self._guard.after_watching(broken)

    def stepped(self, optimizer: Any) -> None:
        number = self._rounds.stepped(_identity(optimizer))
        self._log.number_steps(number)
        if not self._schedule.samples:
            return
        self._counter.follow(optimizer, sys._getframe(1))
        if self._gate.open:
            self._counter.usual = max(self._log.step.index - self._last_update, 1)
        self._last_update = self._log.step.index - self._gate.watching
        if self._gate.open and self._rounds.between:
            self._has_sample |= self._rounds.count > self._due
            self._due = self._schedule.first_from(self._rounds.count)
            if self._due > self._rounds.count >= self._looking_until:
                self._pause()
        elif self._gate.watching and self._rounds.between and self._rounds.count >= self._due:
            (self._resume_at_next_module if self._gate.runs_backward() else self._resume)()

    def stop_counting(self) -> None:
        self._counter.stop()

    def finish(self, error: BaseException | None) -> None:
        """Say what the watched steps leave open."""
        number, unapplied = self._rounds.count, self._counter.unapplied()
        self._log.skip_steps(unapplied)
        if self._rounds.count or not self._rounds.between:
            self._log.number_steps(number + (not self._rounds.between))
        elif self._schedule.samples and self._log.last_backward:
            self._gaps.remark(
                "No torch optimizer stepped, so `every` and `start` had nothing to count, and "
                "everything was recorded in full."
            )
        if self._first_pause is None:
            return
        if self._gate.watching and isinstance(error, Exception) and not self._watcher.found:
            self._gaps.missed(
                f"The program raised in optimizer step {number:,}, which was only watched. "
                f"To record it, run again with `start={number}`."
            )
        elif not self._has_sample and self._gate.watching and not self._watcher.found:
            self._gaps.missed(
                f"The run ended after {number:,} optimizer steps, before `start="
                f"{self._schedule.start}`. Only its first steps were recorded in full."
            )
        elif unapplied > self._counter.usual:
            self._gaps.missed(
                f"The last {unapplied:,} backward calls led to no optimizer step, and so "
                "were not checked."
            )

    def drop_unwanted(self) -> None:
        """The first steps were only recorded to find the optimizers."""
        if self._first_pause is not None and (self._has_sample or not self._gate.watching):
            first_pause, first_from = self._first_pause, self._schedule.first_from
            self._retention.drop_sound(
                step
                for step in self._log.trace.steps
                if (number := step.optimizer_step) is not None
                and number < first_pause
                and first_from(number) != number
            )

    def _pause(self) -> None:
        self._first_pause = self._first_pause or self._rounds.count
        self._installation.pause()
        self._log.end_step()
        self.drop_unwanted()
        self._counter.start(on_stall=self._resume_at_next_module)

    def _resume(self) -> None:
        self._counter.stop()
        self._log.skip_steps(self._counter.unapplied())
        for leaf in self._tensors.forget_values():
            leaf.updates += not leaf.updates  # by hand, while nobody looked
        self._installation.resume()

    def _resume_at_next_module(self) -> None:
        """Backward calls go on with no update, as when a scaler skips every step."""
        self._installation.at_next_module(self._resume)


def _identity(optimizer: Any) -> int:
    """The same for an optimizer that is made afresh for each step."""
    return next((id(p) for group in optimizer.param_groups for p in group["params"]), 0)
