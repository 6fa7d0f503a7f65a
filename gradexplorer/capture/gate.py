"""Decides whether a hook that torch has just called should record."""

from __future__ import annotations

import threading

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.torch_api import internals


class Gate:
    def __init__(self, gaps: Gaps) -> None:
        self.thread = threading.get_ident()
        self.open = False
        self.watching = False  # between the steps that are recorded
        self.overrun = False  # past the limit of operations, where only the guard goes on
        self.in_backward = False
        self._gaps = gaps

    def admits(self) -> bool:
        """Whether a global hook was called for the forward work of the recorded thread."""
        if not self.open or self.in_backward:
            return False
        if threading.get_ident() != self.thread:
            self._gaps.not_observed("Work on other threads was not observed.")
            return False
        return True

    def admits_updates(self) -> bool:
        """An optimizer may also step in a hook of the backward pass, on any thread."""
        if not (self.open or self.watching or self.overrun):
            return False
        if not self.runs_backward() and threading.get_ident() != self.thread:
            self._gaps.missed("An optimizer stepped on another thread, which was not observed.")
            return False
        return True

    def runs_backward(self) -> bool:
        return self.in_backward or (self.watching and internals.graph_task() >= 0)

    def on_own_thread(self) -> bool:
        return not self.in_backward and threading.get_ident() == self.thread
