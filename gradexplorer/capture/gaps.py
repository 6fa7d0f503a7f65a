"""Tells the reader of a trace what was out of sight, and where the recorder itself failed."""

from __future__ import annotations

import os
from collections.abc import Callable

from gradexplorer.model.trace import Trace

_MAX_SENTENCES = 12


class Gaps:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._recent: dict[str, Callable[[str], None]] = {}  # each with the way it was told

    def not_observed(self, sentence: str) -> None:
        if len(self._recent) < _MAX_SENTENCES:
            self._recent.setdefault(sentence, self.not_observed)
        sentences = self._trace.unobserved
        if sentence not in sentences and len(sentences) < _MAX_SENTENCES:
            sentences.append(sentence)

    def missed(self, sentence: str) -> None:
        """Gradients flowed or were applied out of sight, so nothing is proven of them."""
        self._trace.missed, self._recent[sentence] = True, self.missed
        self.not_observed(sentence)

    def remark(self, sentence: str) -> None:
        """Worth knowing, although nothing was missed."""
        self._trace.remarks.append(sentence)

    def failed(self, sentence: str) -> None:
        """Something should have been recorded and was not, so the run cannot pass for healthy."""
        self._trace.impaired = True
        if len(self._recent) < _MAX_SENTENCES:
            self._recent[sentence] = self.failed
        self.not_observed(sentence)

    def trouble(self, error: BaseException) -> None:
        """A failure of the recorder must not become the program's, except under our own tests."""
        if os.environ.get("GRADEXPLORER_STRICT") and isinstance(error, Exception):
            raise error
        met = f"the recorder met {type(error).__name__}: {message_of(error)}"
        self.failed(f"Some work was not measured: {met}"[:300])

    def forget_recent(self) -> None:
        self._recent.clear()

    def restart(self) -> None:
        """The trace has been cleared, but the recent gaps are those of the work that it keeps."""
        for sentence, tell in list(self._recent.items()):
            tell(sentence)

    def stopped_at_limit(self, step: int, limit: int) -> None:
        self._trace.complete = False
        self._trace.unobserved.insert(
            0,
            f"Recording stopped in step {step}, at the limit of {limit:,} operations a step. "
            "The program carried on unobserved.",
        )


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # its `__str__` is the program's code
        return ""
