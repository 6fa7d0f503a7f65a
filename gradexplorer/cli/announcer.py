"""Tells of a fault while a long run is still going."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from gradexplorer.model.finding import Finding
from gradexplorer.model.trace import Trace
from gradexplorer.views import text

_SHARE_OF_TIME, _HEAD_START = 0.02, 0.1  # what may go into diagnosing, and seconds on top
_DELAY = 1.0  # seconds: a program that ends sooner gets the full report alone
_MOST = 3
_PATIENCE = 20  # steps


class Announcer:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._began, self._spent = time.monotonic(), 0.0
        self._timers: dict[object, threading.Timer] = {}
        self._standing: object = None  # the alarm of the latest look
        self._since = 0  # the step at which that was first seen

    def look(self, trace: Trace, diagnose: Callable[[Trace], tuple[Finding, ...]]) -> None:
        now = time.monotonic()
        allowed = _HEAD_START + _SHARE_OF_TIME * (now - self._began)
        if len(self._timers) >= _MOST or self._spent > allowed:
            return
        # The first alarm is the root cause. The others may only be its effects.
        first = next((each for each in diagnose(trace) if each.severity != "note"), None)
        self._spent += time.monotonic() - now
        key, step = first and (first.kind, first.location), trace.step_count
        if key != self._standing:
            self._standing, self._since = key, step
        if first is None or key in self._timers:
            return
        # A warning is about the run as a whole, and the next steps may well withdraw it.
        if first.severity == "error" or step >= 2 * self._since + _PATIENCE:
            message = f"gradexplorer: so far, {text.one_line(first)}"
            timer = self._timers[key] = threading.Timer(_DELAY, self._say, [message])
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
