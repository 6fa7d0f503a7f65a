"""Writes the report on SIGTERM, and otherwise leaves that signal as Python has it.

torchrun stops the other ranks with it when one fails, and a scheduler stops a job.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, TracebackType


class Terminated(BaseException):
    """Says where the program was. It is never raised, since the program could catch it."""


class _Handler(int):
    """As the number of SIG_DFL, it is that to a program which asks for the earlier handler."""

    last_words: Callable[[Terminated], object]

    def __call__(self, number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second one is final
        traceback = None
        while frame is not None:
            traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno or 0)
            frame = frame.f_back
        try:
            self.last_words(Terminated().with_traceback(traceback))
        finally:
            signal.raise_signal(signal.SIGTERM)


def before_dying(last_words: Callable[[Terminated], object]) -> None:
    """Called if SIGTERM is about to kill this process: not if the program handles it."""
    handler = _Handler(signal.SIG_DFL)
    handler.last_words = last_words

    def default_in_child() -> None:  # such as a pool's worker
        if _signal.getsignal(signal.SIGTERM) is handler:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        _signal.signal(signal.SIGTERM, handler)  # the public function would keep only the number
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=default_in_child)


@contextmanager
def ignored() -> Iterator[None]:
    """For the time after the program, in which the process would not have been there to stop."""
    handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        yield
    finally:  # its threads and exit handlers have yet to finish
        signal.signal(signal.SIGTERM, signal.SIG_DFL if handler is None else handler)
