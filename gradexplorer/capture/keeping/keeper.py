"""Gives each tensor that is analysed a ticket, and copies it if there is room."""

from __future__ import annotations

from functools import partial
from itertools import count

from torch import Tensor

from gradexplorer.capture.identity.storages import Storages
from gradexplorer.capture.keeping import copies
from gradexplorer.capture.keeping.shelves import IDLE, ORDINARY, Shelves
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.model.store import Held, Store, View, charge_for

_TRACEABLE = 1 << 14  # bytes: a larger tensor may have to make way, and be wanted after all


class Keeper:
    def __init__(self, store: Store, storages: Storages, meter: Meter) -> None:
        self.store, self.shelves = store, Shelves(store)
        self._storages, self._meter, self._tickets = storages, meter, count(1)
        # Of the running step's tensors.
        self._leads: dict[int, copies.Lead] = {}
        self._extents: dict[int, tuple[int, int]] = {}  # of contiguous ones: address and bytes

    def take(self, tensor: Tensor, rank: int, ticket: int = 0, source: int = 0) -> int:
        """Gives its ticket, or 0. `source` is that of a tensor of which it may be a view."""
        shelves, store = self.shelves, self.store
        if ticket and ticket in store:
            self.want(ticket, rank)
            return ticket
        if not store.is_recorded or not copies.is_copyable(tensor):
            return ticket
        ticket = ticket or next(self._tickets)
        store.views.pop(ticket, None)
        if source and self._is_view(tensor, ticket, store.base_of(source)):
            self.want(ticket, rank)
            return ticket
        size, is_plain = copies.size_of(tensor), copies.is_as_stored(tensor)
        shelves.current.size += size * (rank > IDLE)
        if is_plain and size and tensor.is_contiguous():
            self._extents[ticket] = tensor.data_ptr(), size
        is_copied = self._copy(tensor, ticket, size, rank)
        if is_plain and (size > _TRACEABLE or not is_copied):
            self._leads[ticket] = copies.lead_to(tensor, self._storages.of(tensor))
        return ticket

    def want(self, ticket: int, rank: int) -> None:
        """Raises its rank. If it is not in the store, it is fetched, if it is still as it was."""
        if not ticket:
            return
        base = self.store.base_of(ticket)
        is_higher = rank > self.shelves.current.ranks.get(base, -1)
        self.shelves.hold(ticket, IDLE)
        self.shelves.hold(base, rank)
        if is_higher and base not in self.store and (lead := self._leads.get(base)):
            tensor = lead.follow()
            if tensor is not None and copies.is_copyable(tensor):
                self._copy(tensor, base, copies.size_of(tensor), rank)

    def rank_of(self, ticket: int) -> int:
        return self.shelves.current.ranks.get(self.store.base_of(ticket), -1)

    def finish(self, step: int) -> None:
        self.shelves.finish(step)
        self._leads, self._extents = {}, {}

    def forget(self) -> None:
        """The recorder's parts refer to each other, and must not keep the store from going."""
        self.store = Store()
        self.shelves.forget()

    def _copy(self, tensor: Tensor, ticket: int, size: int, rank: int) -> bool:
        is_wanted = self._meter.full or rank > ORDINARY
        if has_room := is_wanted and self.shelves.make_room(charge_for(size), rank):
            self.store.put(ticket, None, charge_for(size))
            try:
                copies.copy(tensor, self._meter, partial(self._arrived, ticket))
            except (RuntimeError, MemoryError):  # the device has failed, or the host is full
                self.store.drop(ticket)
        self.shelves.hold(ticket, rank)
        return has_room

    def _arrived(self, ticket: int, held: Held) -> None:
        if size := self.store.size_of(ticket):
            self.store.put(ticket, held, size)

    def _is_view(self, tensor: Tensor, ticket: int, base: int) -> bool:
        address, size = self._extents.get(base, (0, 0))
        if not (size and tensor.numel() and copies.is_as_stored(tensor)):
            return False
        offset, width = tensor.data_ptr() - address, tensor.element_size()
        shape, strides = tuple(tensor.shape), tuple([width * each for each in tensor.stride()])
        span = width + sum([(n - 1) * stride for n, stride in zip(shape, strides, strict=True)])
        is_whole = base in self.store or tensor.nbytes == size  # else a part may fit by itself
        if is_inside := is_whole and offset >= 0 and offset + span <= size:
            self.store.views[ticket] = View(base, offset, shape, strides)
        return is_inside
