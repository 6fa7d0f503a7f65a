"""Knows which samples of a data set the rows of a loader's tensors are."""

from __future__ import annotations

import weakref
from collections import UserDict
from collections.abc import Iterator
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from gradexplorer.model.trace import Value

_SWEPT_FROM = 256  # tensors
_MOST_PARTS = 64  # of one batch


class _Known(NamedTuple):
    reference: weakref.ref[Tensor]
    indices: list[Any]
    key: str


class Batches:
    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}
        self._sweep_at = _SWEPT_FROM

    def add(self, batch: Any, indices: Any) -> list[Tensor]:
        """Gives its tensors that have a row for each."""
        if type(indices) is not list or not indices:
            return []
        parts, found = [("", batch)], []
        for key, part in parts:
            if type(part) is Tensor and not part.is_nested and part.shape[:1] == (len(indices),):
                self._known[id(part)] = _Known(weakref.ref(part), indices, key)
                found.append(part)
            elif len(parts) < _MOST_PARTS:
                parts += islice(_parts_of(part), _MOST_PARTS)
        if len(self._known) > self._sweep_at:
            self._known = {k: x for k, x in self._known.items() if x.reference() is not None}
            self._sweep_at = 2 * len(self._known) + _SWEPT_FROM
        return found

    def label(self, value: Value, tensor: Tensor) -> None:
        """If the tensor is part of a batch."""
        known = self._known.get(id(tensor))
        if known is not None and known.reference() is tensor:
            value.key = known.key
            if all(type(each) is int or isinstance(each, np.integer) for each in known.indices):
                value.samples = tuple(map(int, known.indices))

    def forget(self, tensor: Tensor) -> None:
        self._known.pop(id(tensor), None)


def _parts_of(item: Any) -> Iterator[tuple[str, Any]]:
    """Without calling a method of the program's own containers."""
    item = vars(item).get("data") if isinstance(item, UserDict) else item
    if isinstance(item, dict):
        for key, part in dict.items(item):
            yield (key if type(key) is str and key.isidentifier() else ""), part
    elif isinstance(item, tuple):
        yield from zip(repeat(""), tuple.__iter__(item))
    elif type(item) is list:
        yield from zip(repeat(""), item)
