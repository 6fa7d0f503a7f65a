"""Notes which samples each of a loader's batches holds."""

from __future__ import annotations

from typing import Any

from gradexplorer.capture.parts import Parts
from gradexplorer.capture.torch_api import internals


class Loaders:
    def __init__(self, parts: Parts) -> None:
        self._tensors, self._gate, self._gaps = parts.tensors, parts.gate, parts.gaps

    def gave(self, batch: Any, indices: Any) -> None:
        if not (self._gate.follows and self._gate.on_own_thread()):
            return
        try:
            with internals.unobserved():
                self._tensors.batch_came(batch, indices)
        except Exception as error:
            self._gaps.trouble(error)
