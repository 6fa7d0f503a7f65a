"""Tells of a fault while a long run is still going."""

from __future__ import annotations

import threading
from collections.abc import Callable

from gradexplorer.model.reading import Reading
from gradexplorer.model.trace import Trace
from gradexplorer.outlook import Allowance, Outlook
from gradexplorer.views import text

_SHARE_OF_TIME, _HEAD_START = 0.02, 0.1  # what may go into diagnosing, and seconds on top
_DELAY = 1.0  # seconds: a program that ends sooner gets the full report alone
_MOST = 3
_PATIENCE = 20  # steps


class Announcer:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._outlook = say, Outlook(Allowance(_SHARE_OF_TIME, _HEAD_START))
        self._timers: dict[object, threading.Timer] = {}
        self._standing: object = None  # the alarm of the latest look
        self._since = 0  # the step at which that was first seen

    def step_closed(self, trace: Trace) -> None:
        if len(self._timers) >= _MOST:
            return
        self._outlook.look(trace)
        first = self._outlook.alarm
        key, step = first and (first.kind, first.location), trace.step_count
        if key != self._standing:
            self._standing, self._since = key, step
        if first is None or key in self._timers:
            return
        # A warning is about the run as a whole, and the next steps may well withdraw it.
        is_ripe = step >= 2 * self._since + _PATIENCE and self._outlook.is_current(trace)
        if first.severity == "error" or is_ripe:
            message = f"gradexplorer: so far, {text.one_line(first)}"
            timer = self._timers[key] = threading.Timer(_DELAY, self._say, [message])
            timer.daemon = True
            timer.start()

    def passed(self, trace: Trace, reading: Reading) -> None:
        """A terminal has the program's own account of its progress."""

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
