"""The recorder's state, which decides what a hook that torch has just called should do."""

from __future__ import annotations

import threading
from typing import Literal

from gradexplorer.capture.gaps import Gaps

State = Literal[
    "off",
    "full",  # each call is analysed as it runs
    "skimming",  # within such a step, repeated work that has no gradients is only taped
    "taping",  # whole steps are only taped
    "replaying",  # the tape is being analysed
    "overrun",  # past the limit of operations, where only the guard against NaN goes on
]


class Gate:
    def __init__(self, gaps: Gaps) -> None:
        self.thread = threading.get_ident()
        self.in_backward = False
        self._gaps = gaps
        self.enter("off")

    def enter(self, state: State) -> None:
        self.state = state
        # Read for each call, so worked out here.
        self.analyses, self.tapes = state in ("full", "replaying"), state in ("skimming", "taping")
        self.follows = self.analyses or self.tapes

    def admits(self) -> bool:
        """Whether a global hook was called for the forward work of the recorded thread."""
        if self.in_backward or not self.follows:
            return False
        if threading.get_ident() != self.thread:
            self._gaps.not_observed("Work on other threads was not observed.")
            return False
        return True

    def admits_updates(self) -> bool:
        """An optimizer may also step in a hook of the backward pass, on any thread."""
        if self.state == "off":
            return False
        if not self.in_backward and threading.get_ident() != self.thread:
            self._gaps.missed("An optimizer stepped on another thread, which was not observed.")
            return False
        return True

    def on_own_thread(self) -> bool:
        return not self.in_backward and threading.get_ident() == self.thread
