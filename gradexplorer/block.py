"""The `with` block of `capture`, which cleans up wherever an interrupt strikes."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from types import FrameType, TracebackType
from typing import Any

from gradexplorer.capture.nan_guard import NonFiniteGradient
from gradexplorer.capture.recorder import Options, Recorder
from gradexplorer.diagnosis import diagnose, judged
from gradexplorer.model.finding import Finding
from gradexplorer.model.trace import Step, Trace
from gradexplorer.run import Run, in_notebook

# Called after each recorded step, with the trace so far and the way to its findings.
OnStep = Callable[[Trace, Callable[[Trace], tuple[Finding, ...]]], None]


@dataclass(frozen=True, slots=True)
class Settings:
    options: Options
    stats: bool
    ignored: frozenset[str]
    probe: bool


def _faults_in(trace: Trace, steps: list[Step]) -> list[tuple[Hashable, Step]]:
    return [
        ((finding.kind, finding.location), finding._anchor.step)
        for finding in diagnose(trace, steps)
        if (finding.severity != "note" or finding._unsure) and finding._anchor is not None
    ]


class _Recording:
    def __init__(self, settings: Settings, entry: FrameType, on_step: OnStep) -> None:
        self.run = Run(None)
        self._trace = Trace(full_stats=settings.stats, probed=bool(settings.probe))
        self._trace.ignored = tuple(sorted(settings.ignored))
        step_closed = partial(on_step, self._trace, diagnose)
        self.recorder = Recorder(self._trace, entry, _faults_in, settings.options, step_closed)

    def end(self, error: BaseException | None = None) -> None:
        """Takes up where an earlier call was interrupted."""
        if self.run._finished is None:
            self.recorder.stop(error)
            self.run._finished = judged((self._trace,), diagnose(self._trace))

    def explain(self, error: Exception) -> None:
        run = self.run
        if isinstance(error, NonFiniteGradient):
            error.args = (f"{error}\n\n{run}",)
        elif self._trace.impaired or any(f.severity != "note" for f in run.findings):
            # Not add_note, which a frozen dataclass refuses.
            with contextlib.suppress(AttributeError):
                vars(error).setdefault("__notes__", []).append(f"\n{run}")
        if self._trace.steps and in_notebook():
            run._show_quietly()


class _WatchedExit:
    """Gives each `with` statement an `__exit__` of its own, whose release can be noticed.

    An interrupt can strike before the first line of `__exit__`, or after the last of `__enter__`,
    where no `finally` reaches. But Python then drops the `__exit__` that it had looked up.
    """

    def __init__(self, method: Callable[..., None]) -> None:
        self._method = method

    def __get__(self, block: Block | None, owner: type) -> Callable[..., None]:
        if block is None:
            return self._method
        bound = partial(self._method, block)
        block.latest_exit = weakref.ref(bound)
        return bound


class Block:
    def __init__(self, settings: Settings) -> None:
        self.latest_exit: Callable[[], Any] = lambda: None
        self.on_step: OnStep = lambda trace, diagnose: None
        self._settings = settings
        self._open: list[_Recording] = []

    def __enter__(self) -> Run:
        recording = _Recording(self._settings, sys._getframe(1), self.on_step)
        if (its_exit := self.latest_exit()) is not None:
            weakref.finalize(its_exit, recording.end).atexit = False
            del its_exit  # or a traceback would hold it
        try:
            recording.recorder.start()
            self._open.append(recording)
        except BaseException:
            recording.end()
            raise
        return recording.run

    @_WatchedExit
    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        recording = self._open.pop()
        recording.end(error)
        if isinstance(error, Exception):
            recording.explain(error)
