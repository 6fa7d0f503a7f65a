"""Recognises a model that runs again and again with gradients off, as in validation or a rollout.

Such a call is then recorded as one operation. Its weights, its inputs and its cut stay on record,
so a loss that is built on it after all is still explained.
"""

from __future__ import annotations

from dataclasses import dataclass

from gradexplorer.capture.steps import StepLog

_IN_FULL = 2  # calls in a row, with no backward call between them
_MAX_KNOWN = 1024


@dataclass(slots=True)
class Streak:
    since: int  # the backward call after which it began
    length: int = 0
    began: int = 0  # the time of its latest call
    needs_detail: bool = False
    seen_after: int = -1  # the backward call before its latest call
    is_first: bool = False  # its latest call was the first since that one
    rounds: int = 0  # how many calls were


class Evaluations:
    def __init__(self, log: StepLog) -> None:
        self._log = log
        self._streaks: dict[object, Streak] = {}

    def enter(self, key: object) -> Streak:
        """`key` tells the module and the line that calls it."""
        if len(self._streaks) > _MAX_KNOWN:
            self._streaks.clear()
        streak = self._streaks.setdefault(key, Streak(self._log.last_backward))
        if streak.since != self._log.last_backward and streak.length <= _IN_FULL:
            streak.since, streak.length = self._log.last_backward, 0
        streak.is_first = streak.seen_after != self._log.last_backward
        streak.seen_after, streak.rounds = self._log.last_backward, streak.rounds + streak.is_first
        streak.length, streak.began = streak.length + 1, self._log.time
        return streak

    def leave(self, streak: Streak, broken: bool) -> None:
        """One that turns gradients back on, or gives a NaN, is recorded in full from then on."""
        streak.needs_detail |= broken or self._log.last_tracked > streak.began


def is_routine(streak: Streak) -> bool:
    return streak.length > _IN_FULL and not streak.needs_detail
