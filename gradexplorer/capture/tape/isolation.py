"""Keeps a replay from the program's modes, warnings and saved-tensor hooks."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.torch_api import internals

_SILENCE: Any = "ignore", None, Warning, None, 0


@contextmanager
def isolated() -> Iterator[None]:
    filters: Any = warnings.filters
    filters.insert(0, _SILENCE)  # catch_warnings() makes warnings that were shown once show again
    own_hooks = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda tensor: tensor)
    try:
        with (
            internals.unobserved(),
            internals.without_other_modes(),
            torch.inference_mode(False),
            own_hooks,
        ):
            yield
    finally:
        filters.remove(_SILENCE)
