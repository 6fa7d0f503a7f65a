"""The elements of tensors, beside the trace. A record names its tensor by a *ticket*.

They are NumPy arrays on the host, and are never saved. The recorder decides which are here.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradexplorer.model.learning import Pull

Array = NDArray[Any]
Pulls = dict[int, tuple[Pull, ...]]  # by the ticket of a leaf's gradient, one for each term

LIMIT = 256_000_000  # bytes
ALL_RUNS = 4 * LIMIT  # a notebook holds on to every run that it has shown
_OVERHEAD = 400  # bytes of Python objects, for each tensor
_stores: list[weakref.ref[Store]] = []  # oldest first


class Held(NamedTuple):
    array: Array  # the bits, as integers, where NumPy lacks the dtype
    dtype: str

    def numbers(self) -> Array:
        """As real numbers that NumPy can compute with. Complex ones give their magnitudes."""
        if self.dtype == "bfloat16":
            return np.asarray(np.left_shift(self.array, 16, dtype=np.int32)).view(np.float32)
        return np.abs(self.array) if self.array.dtype.kind == "c" else self.array


class View(NamedTuple):
    """Of a dense tensor that has a ticket of its own. Offset and strides are in bytes."""

    base: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Store:
    def __init__(self) -> None:
        self.size = 0
        self.is_recorded = False  # False for a run that was loaded or explored
        self.is_full, self.was_emptied = True, False
        self.crowded: set[int] = set()  # the steps that did not fit
        self.unmatched: tuple[str, ...] = ()  # names in `keep=` that nothing had
        self.views: dict[int, View] = {}
        # By the time of a backward pass: works out its terms' gradients, from the tensors here.
        self.splits: dict[int, Callable[[Store], Pulls]] = {}
        self._held: dict[int, tuple[Held | None, int]] = {}

    def open(self, is_full: bool) -> None:
        """For a recording, which may fill it. The oldest runs make way."""
        self.is_recorded, self.is_full = True, is_full
        others = [store for reference in _stores if (store := reference()) is not None]
        total = sum(min(store.size, LIMIT) for store in others)
        for store in others:
            if total > ALL_RUNS - LIMIT:
                total -= min(store.size, LIMIT)
                store.clear()
                store.was_emptied = True
        _stores[:] = map(weakref.ref, (*others, self))

    def __contains__(self, ticket: int) -> bool:
        return ticket in self._held or self.base_of(ticket) in self._held

    def base_of(self, ticket: int) -> int:
        view = self.views.get(ticket)
        return ticket if view is None else view.base

    def get(self, ticket: int) -> Held | None:
        view = self.views.get(ticket)
        held, _ = self._held.get(ticket if view is None else view.base, (None, 0))
        if held is None or view is None:
            return held
        base = held.array
        array = np.ndarray(view.shape, base.dtype, base, view.offset, view.strides)
        return Held(array, held.dtype)

    def size_of(self, ticket: int) -> int:
        return self._held.get(ticket, (None, 0))[1]

    def put(self, ticket: int, held: Held | None, size: int) -> None:
        """None reserves the room for one that is on its way from a device."""
        self.size += size - self.size_of(ticket)
        self._held[ticket] = held, size

    def drop(self, ticket: int) -> None:
        self.size -= self._held.pop(ticket, (None, 0))[1]

    def clear(self) -> None:
        self.size = 0
        for each in (self._held, self.views, self.splits, self.crowded):
            each.clear()

    def why_missing(self, ticket: int, step: int, name: str) -> str:
        """And how to get it. `name` is what `keep=` would know it by, if anything."""
        if not self.is_recorded:
            return (
                "Only a run that this process recorded holds tensors: files never do, and "
                "`explore` sees none. Record the program with `gx.capture()`."
            )
        if self.was_emptied:
            return (
                f"Its run's tensors made way for newer runs', which together hold at most "
                f"{ALL_RUNS // 10**6:,} MB. Record it again."
            )
        if not ticket:
            return (
                "Its elements could not be read: it is sparse, nested, sharded or uninitialised, "
                "or was large and only used in part. Assign a dense copy to a variable."
            )
        asked = f"`keep=[{name!r}]`" if name else "its variable's or its module's name in `keep=`"
        why = f"step {step:,} did not fit in" if step in self.crowded else "other steps needed"
        if not self.is_full:
            why = "`stats=False` leaves all but culprits and batches out of"
        stray = f" Nothing was named {', '.join(map(repr, self.unmatched))}." * bool(self.unmatched)
        return f"It was not kept: {why} the {LIMIT // 10**6} MB store. Record with {asked}.{stray}"


def charge_for(size: int) -> int:
    return size + _OVERHEAD
