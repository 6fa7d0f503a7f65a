"""Gives each tensor that is analysed a ticket, and copies it if there is room."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from itertools import count

from torch import Tensor

from gradexplorer.capture.identity.storages import Storages
from gradexplorer.capture.keeping import copies
from gradexplorer.capture.keeping.shelves import IDLE, ORDINARY, Shelves, is_slight
from gradexplorer.capture.stats.meter import Meter, ordinary_array
from gradexplorer.model.store import Held, Store, View, charge_for


class Keeper:
    def __init__(self, store: Store, storages: Storages, meter: Meter) -> None:
        self.store, self.shelves = store, Shelves(store)
        self._storages, self._meter, self._tickets = storages, meter, count(1)
        # Of the running step's tensors.
        self._leads: dict[int, copies.Lead] = {}
        self._extents: dict[int, tuple[int, int]] = {}  # of dense ones: address and bytes

    def take(self, tensor: Tensor, rank: int, ticket: int = 0, source: int = 0) -> int:
        """Gives its ticket, or 0. `source` is that of a tensor of which it may be a view."""
        shelves, store = self.shelves, self.store
        if ticket and ticket in store:
            self.want(ticket, rank)
            return ticket
        array = ordinary_array(tensor)  # this is nearly every tensor, so it is spared the rest
        if not store.is_recorded or (array is None and not copies.is_copyable(tensor)):
            return ticket
        if ticket:
            store.views.pop(ticket, None)
        ticket = ticket or next(self._tickets)
        if source and self._is_view(tensor, ticket, store.base_of(source)):
            self.want(ticket, rank)
            return ticket
        is_dense = tensor.is_contiguous() if array is None else array.flags.forc
        size = tensor.nbytes if is_dense else copies.size_of(tensor)
        is_plain, is_small = array is not None or copies.is_as_stored(tensor), is_slight(size)
        shelves.current.size += size * (rank > IDLE)
        if is_plain and is_dense:
            self._extents[ticket] = tensor.data_ptr(), size
        if is_copied := self._admits(charge_for(size), rank):
            if array is not None and is_dense:
                with suppress(MemoryError):
                    store.put(ticket, Held(array.copy("K"), "float32"), charge_for(size))
            else:
                self._copy(tensor, ticket, size)
        shelves.hold(ticket, rank)
        if is_plain and not (is_small and is_copied):  # it may be wanted after all
            self._leads[ticket] = copies.lead_to(tensor, self._storages.of(tensor))
        return ticket

    def want(self, ticket: int, rank: int) -> None:
        """Raises its rank. If it is not in the store, it is fetched, if it is still as it was."""
        if not ticket:
            return
        base = self.store.base_of(ticket)
        shelves = self.shelves
        if base != ticket:
            shelves.hold(ticket, IDLE)
        if rank <= shelves.current.ranks.get(base, -1):
            return
        lead = None if base in self.store or not self._cares_for(rank) else self._leads.get(base)
        if lead and (tensor := lead.follow()) is not None and copies.is_copyable(tensor):
            size = copies.size_of(tensor)
            if self._admits(charge_for(size), rank):
                self._copy(tensor, base, size)
        shelves.hold(base, rank)

    def rank_of(self, ticket: int) -> int:
        return self.shelves.current.ranks.get(self.store.base_of(ticket), -1)

    def finish(self, step: int) -> None:
        self.shelves.finish(step)
        self._leads, self._extents = {}, {}

    def forget(self) -> None:
        """The recorder's parts refer to each other, and must not keep the store from going."""
        self.store = Store()
        self.shelves.forget()

    def _admits(self, size: int, rank: int) -> bool:
        return self._cares_for(rank) and self.shelves.make_room(size, rank)

    def _cares_for(self, rank: int) -> bool:
        return self._meter.full or rank > ORDINARY

    def _copy(self, tensor: Tensor, ticket: int, size: int) -> None:
        self.store.put(ticket, None, charge_for(size))
        try:
            copies.copy(tensor, self._meter, partial(self._arrived, ticket))
        except (RuntimeError, MemoryError):  # the device has failed, or the host is full
            self.store.drop(ticket)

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
