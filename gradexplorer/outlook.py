"""Diagnoses a run that is still going, within a share of its time."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from gradexplorer.diagnosis import diagnose
from gradexplorer.model.finding import Finding
from gradexplorer.model.trace import Trace


class Allowance:
    """A share of the time since it was made, and some seconds on top."""

    def __init__(self, share: float, head_start: float = 0.0) -> None:
        self._share, self._began, self._left = share, time.monotonic(), head_start

    def __bool__(self) -> bool:
        return self._left + self._share * (time.monotonic() - self._began) > 0

    @contextmanager
    def spending(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._left -= time.monotonic() - began


class Outlook:
    def __init__(self, allowance: Allowance) -> None:
        self.alarm: Finding | None = None  # the first, since the others may only be its effects
        self._allowance = allowance
        self._seen: object = None

    def look(self, trace: Trace, is_urgent: bool = False) -> None:
        """Between two steps."""
        if not self.is_current(trace) and (is_urgent or self._allowance):
            with self._allowance.spending():
                alarms = (each for each in diagnose(trace) if each.severity != "note")
                self._seen, self.alarm = _extent_of(trace), next(alarms, None)

    def is_current(self, trace: Trace) -> bool:
        return self._seen == _extent_of(trace)


def _extent_of(trace: Trace) -> object:
    """Taped steps add so little that it takes as many again to call for another look."""
    return trace.step_count - trace.taped, len(trace.unexplained), trace.step_count.bit_length()
