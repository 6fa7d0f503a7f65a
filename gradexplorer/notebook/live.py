"""The small view that Jupyter shows while a cell trains.

It is plain HTML that the running thread replaces: a busy kernel answers no widget, and Colab drops
what other threads send.
"""

from __future__ import annotations

import math
import time
from typing import Any

from gradexplorer.model.reading import Reading
from gradexplorer.model.trace import Trace
from gradexplorer.outlook import Allowance, Outlook
from gradexplorer.views import live

_DELAY, _PERIOD = 2.0, 0.5  # seconds before it appears, and at least between two updates
_DRAWING, _DIAGNOSING = 0.005, 0.01  # shares of the time


class LiveView:
    def __init__(self) -> None:
        self._handle: Any = None
        self.clear()

    def clear(self) -> bool:
        """Whether it had appeared. An output cannot be removed, so it is left empty."""
        handle, self._handle = self._handle, None
        self._began, self._due = math.inf, math.inf
        self._is_broken, self._urgent_looks = False, 0
        self._outlook, self._drawing = Outlook(Allowance(_DIAGNOSING)), Allowance(_DRAWING)
        if handle is not None:
            handle.update({"text/html": "", "text/plain": ""}, raw=True)
        return handle is not None

    def step_closed(self, trace: Trace) -> None:
        outlook, before = self._outlook, self._outlook.alarm
        if time.monotonic() - self._began < _DELAY or (before and before.severity == "error"):
            return
        outlook.look(trace, is_urgent=self._urgent_looks > 0)
        self._urgent_looks -= 1
        if (outlook.alarm and outlook.alarm.kind) != (before and before.kind):
            self._due = 0.0

    def passed(self, trace: Trace, reading: Reading) -> None:
        now = time.monotonic()
        if self._began > now:
            self.clear()
            self._began, self._due = now, now + _DELAY
        if not self._is_broken and not math.isfinite(reading.loss or 0.0):
            self._is_broken, self._urgent_looks = True, 2
        if now >= self._due and (self._drawing or not self._due):
            with self._drawing.spending():
                self._draw(trace, reading)
            self._due = now + _PERIOD

    def _draw(self, trace: Trace, reading: Reading) -> None:
        from IPython.display import display

        alarm = self._outlook.alarm
        bundle = {
            "text/html": live.html(trace, reading, alarm),
            "text/plain": live.text(reading, alarm),
        }
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
