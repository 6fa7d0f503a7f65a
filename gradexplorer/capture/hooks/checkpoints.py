"""Records what a lenient `load_state_dict` leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from types import FrameType
from typing import Any

from torch import Tensor, nn

from gradexplorer.capture.identity.leaves import shape_of
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import LenientLoad

_MOST_LOADS, _MOST_KEYS = 16, 64


class Loads:
    def __init__(self, parts: Parts) -> None:
        self._loads, self._leaves, self._stack = (
            parts.trace.loads,
            parts.tensors.leaves,
            parts.stack,
        )
        self._gate, self._gaps = parts.gate, parts.gaps

    def ended(self, frame: FrameType, missing: list[str], unexpected: list[str]) -> None:
        if (missing or self._loads) and self._gate.on_own_thread():
            try:
                with internals.unobserved():
                    self._record(frame, set(missing), unexpected)
            except Exception as error:
                self._gaps.trouble(error)

    def _record(self, frame: FrameType, missing: set[str], unexpected: list[str]) -> None:
        module: nn.Module = frame.f_locals["self"]
        given: Mapping[str, Any] = frame.f_locals["state_dict"]
        named = module.named_parameters(remove_duplicate=False)
        leaves = {key: self._leaves.of(tensor) for key, tensor in named if tensor.is_leaf}
        loaded = {leaf for key, leaf in leaves.items() if key not in missing}  # under any name
        for earlier in self._loads:
            earlier.missing = [leaf for leaf in earlier.missing if leaf not in loaded]
            earlier.loaded += len(loaded)
        self._loads[:] = [load for load in self._loads if load.missing][-_MOST_LOADS:]
        place = self._stack.place(frame)
        left = [leaf for leaf in dict.fromkeys(leaves.values()) if leaf not in loaded]
        if left and place.library_site is None:  # a library has its own account of what it loads
            shapes = {leaf.shape for leaf in left}
            tensors = (key for key in unexpected if isinstance(given.get(key), Tensor))
            alike = [key for key in tensors if shape_of(given[key]) in shapes]
            self._loads.append(LenientLoad(place.site, left, len(loaded), (*alike[:_MOST_KEYS],)))
