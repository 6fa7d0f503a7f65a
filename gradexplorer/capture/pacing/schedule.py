"""Counts the program's optimizer steps, and says which steps are due to be analysed."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

FIRST_STEPS = 20  # of a run or of a new phase: enough for every rule that counts steps
_FIRST_ROUNDS, _ROUNDS = 4, 2  # of optimizer steps, in those and in any later look
_THINNEST = 1024  # steps from one look to the next: they come at 64, 128 and so on up to that
_PATIENCE = 64  # steps, for which a look waits for an optimizer


@dataclass(frozen=True, slots=True)
class Schedule:
    every: int | None = None
    start: int = 0

    def wants(self, number: int) -> bool:
        """Whether the user asked for the optimizer step with this number."""
        if self.every is None:
            return number == self.start
        return number >= self.start and (number - self.start) % self.every == 0


class Rounds:
    """Optimizers that take turns, as a GAN's do, make one step together.

    Which they are only shows when one of them steps again, so the first round ends late.
    """

    def __init__(self) -> None:
        self.count = 0  # of those that have ended
        self.has_begun = False
        self._current: set[int] = set()
        self._expected: set[int] = set()
        self._first: weakref.ref[Any] | None = None  # of the current round's weights

    @property
    def between(self) -> bool:
        return not self._current

    def stepped(self, optimizer: Any) -> int:
        """Gives the number of its round. It is known by its weights, as it may be made afresh."""
        weight = next((p for group in optimizer.param_groups for p in group["params"]), optimizer)
        is_gone = self._first is not None and self._first() is None
        if id(weight) in self._current or (is_gone and id(weight) not in self._expected):
            self._end()
        number, self.has_begun = self.count, True
        self._first = self._first or weakref.ref(optimizer)
        self._current.add(id(weight))
        if (
            self._expected
            and len(self._current) >= len(self._expected)
            and self._current >= self._expected
        ):
            self._end()
        return number

    def _end(self) -> None:
        self._expected, self._current, self._first = self._current, set(), None
        self.count += 1


class Agenda:
    """The steps that are due: those that the user asked for, and the recorder's own looks."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.rounds = schedule, Rounds()
        self.has_started = False  # the step that `start` names has come
        self._until_step = self._until_round = 0
        self._next_look = _PATIENCE
        self._updated = -1  # the latest step in which an optimizer stepped
        self.look(0)

    def stepped(self, optimizer: Any, index: int) -> int:
        self._updated = index
        return self.rounds.stepped(optimizer)

    def number_of(self, index: int) -> int:
        """Of the optimizer step that this step works towards. With no optimizer, its own."""
        return self.rounds.count if self.rounds.has_begun else index

    def look(self, index: int, steps: int = 0, is_needed: bool = False) -> None:
        """Analyse from this step on. Where the user chose the steps, no more than a rule needs."""
        is_free = self.schedule.every is None and (self.has_started or not self.schedule.start)
        steps = max(steps if is_free or is_needed else 0, _ROUNDS)
        rounds = _FIRST_ROUNDS if steps >= FIRST_STEPS else _ROUNDS
        self._until_step = max(self._until_step, index + steps)
        self._until_round = max(self._until_round, self.rounds.count + rounds)

    def is_due(self, index: int, has_optimizer: bool) -> bool:
        """Of a step that is about to begin."""
        schedule, rounds = self.schedule, self.rounds
        number = rounds.count if has_optimizer else index
        if not self.has_started and number >= schedule.start:
            self.has_started = True
            if schedule.every is None:
                self.look(index if schedule.start else 0, FIRST_STEPS)
        if schedule.every is None and self.has_started and index >= self._next_look:
            self._next_look = index + min(1 << index.bit_length() - 1, _THINNEST)
            self.look(index)
        waits = has_optimizer and index < self._until_step + _PATIENCE
        is_looking = index < self._until_step or (waits and rounds.count < self._until_round)
        is_wanted = schedule.every == 1 or index - self._updated <= _PATIENCE or not has_optimizer
        return is_looking or (is_wanted and schedule.wants(number))

    def may_pause(self, index: int, has_optimizer: bool) -> bool:
        """Only between rounds, so that the last step that was analysed has its update."""
        is_between = self.rounds.between and self._updated == index - 1
        return is_between or not has_optimizer or index >= self._until_step + _PATIENCE
