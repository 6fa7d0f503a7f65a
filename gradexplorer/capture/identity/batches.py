"""Knows which samples of a data set the rows of a loader's tensors are."""

from __future__ import annotations

import weakref
from collections import UserDict
from typing import Any

import numpy as np
from torch import Tensor

_SWEPT_FROM = 256  # tensors
_MOST_PARTS = 64  # of one batch


class Batches:
    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Tensor], Any]] = {}
        self._sweep_at = _SWEPT_FROM

    def add(self, batch: Any, indices: Any) -> list[Tensor]:
        """Gives its tensors that have a row for each."""
        if type(indices) is not list or not indices:
            return []
        parts, found = [batch], []
        for part in parts:
            if type(part) is Tensor and not part.is_nested and part.shape[:1] == (len(indices),):
                self._known[id(part)] = weakref.ref(part), indices
                found.append(part)
            elif len(parts) < _MOST_PARTS:
                parts += _parts_of(part)[:_MOST_PARTS]
        if len(self._known) > self._sweep_at:
            self._known = {k: each for k, each in self._known.items() if each[0]() is not None}
            self._sweep_at = 2 * len(self._known) + _SWEPT_FROM
        return found

    def samples_of(self, tensor: Tensor) -> tuple[int, ...]:
        known = self._known.get(id(tensor))
        if known is None or known[0]() is not tensor:
            return ()
        is_numbered = all(type(each) is int or isinstance(each, np.integer) for each in known[1])
        return tuple(map(int, known[1])) if is_numbered else ()

    def forget(self, tensor: Tensor) -> None:
        self._known.pop(id(tensor), None)


def _parts_of(item: Any) -> list[Any]:
    """Without calling a method of the program's own containers."""
    item = vars(item).get("data") if isinstance(item, UserDict) else item
    if isinstance(item, dict):
        return list(dict.values(item))
    if isinstance(item, tuple):
        return list(tuple.__iter__(item))
    return item if type(item) is list else []
