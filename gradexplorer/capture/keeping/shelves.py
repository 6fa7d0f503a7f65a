"""Keeps the store within its limit. Each step has a shelf, on which each tensor has a rank."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from gradexplorer.model import store as limits
from gradexplorer.model.store import Store, charge_for

# Idle work feeds no training so far. Near is the prediction, or a cut. Asked is by `keep=`.
IDLE, ORDINARY, NEAR, BATCH, CULPRIT, ASKED = range(6)

_MOST_ASKED = 8  # times the limit, beyond which earlier steps give up what was asked for
# Parts of the limit: a tensor that makes way last, all such of a step's idle work, and its batch.
_SLIGHT, _IDLE, _LIGHT = 2048, 16, 64


def is_slight(size: int) -> bool:
    return _SLIGHT * size <= limits.LIMIT


@dataclass(slots=True, eq=False)
class Shelf:
    ranks: dict[int, int] = field(default_factory=dict)  # by ticket, stored or not
    size: int = 0  # of all that its training needed, stored or not
    idle: int = 0
    is_crowded: bool = False
    is_urgent: bool = False  # it has turned NaN
    is_faulty: bool = False
    # By rank and urgency, the least size for which there was no room. A search is slow.
    too_large: dict[tuple[int, bool], int] = field(default_factory=dict)


class Shelves:
    def __init__(self, store: Store) -> None:
        self.current = Shelf()
        self.finished: dict[int, Shelf] = {}  # by step
        self.shown: Shelf | None = None  # the one that the explorer would open on
        self.yields_to_nan = True  # as its finding is no error
        self._store, self._holders = store, dict[int, int]()
        self._asked: dict[int, int] = {}  # bytes, which are beside the limit
        self._asked_size = 0

    @property
    def room(self) -> int:
        return limits.LIMIT - self._store.size + self._asked_size

    def hold(self, ticket: int, rank: int, shelf: Shelf | None = None) -> None:
        ranks = (shelf or self.current).ranks
        if (old := ranks.get(ticket)) is None:
            self._holders[ticket] = self._holders.get(ticket, 0) + 1
        if old is None or rank > old:
            ranks[ticket] = rank
        if rank == ASKED and ticket not in self._asked and (size := self._store.size_of(ticket)):
            self._asked[ticket] = size
            self._asked_size += size

    def make_room(self, size: int, rank: int) -> bool:
        current = self.current
        if rank == ASKED:
            for shelf in self._spare():
                if self._asked_size + size > _MOST_ASKED * limits.LIMIT:
                    self._empty(shelf, (ASKED,))
            return True
        if rank == IDLE and is_slight(size):
            current.idle += size
            if _IDLE * current.idle > limits.LIMIT:
                return False
        if size <= self.room:
            return True
        if size < current.too_large.get((rank, current.is_urgent), limits.LIMIT + 1):
            for _ in self._making_way(size, rank):
                if size <= self.room:
                    return True
            current.too_large[rank, current.is_urgent] = size
        current.is_crowded |= rank > IDLE
        return False

    def finish(self, step: int) -> None:
        if self.current.is_crowded:
            self._store.crowded.add(step)
        self.finished[step], self.current = self.current, Shelf()

    def keep_only(self, steps: Container[int]) -> None:
        for step in [step for step in self.finished if step not in steps]:
            shelf = self.finished.pop(step)
            self.shown = None if shelf is self.shown else self.shown
            self._store.crowded.discard(step)
            self._empty(shelf, range(ASKED + 1))

    def forget(self) -> None:
        self._store, self.finished, self.current = Store(), {}, Shelf()

    def _spare(self) -> list[Shelf]:
        """Oldest first, but for the first step, at which many findings point."""
        earlier = [each for each in list(self.finished.values())[:-1] if each is not self.shown]
        return earlier[1:] + earlier[:1]

    def _making_way(self, size: int, rank: int) -> Iterator[None]:
        """Frees more at each turn, the least wanted first."""
        current, spare = self.current, self._spare()
        last = [each for each in list(self.finished.values())[-1:] if each is not self.shown]
        # What follows the last step may be an evaluation, which must not displace it needlessly.
        spare += [each for each in last if current.is_urgent or 2 * each.size > limits.LIMIT]
        for shelf in spare:
            yield from self._emptying(shelf, (IDLE,))
        if rank == IDLE:
            return
        for shelf in spare:
            yield from self._emptying(shelf, (ORDINARY, NEAR))
        yield from self._thinning(IDLE)
        for shelf in (each for each in spare if not each.is_faulty and each not in last):
            if _LIGHT * sum(map(self._store.size_of, shelf.ranks)) > limits.LIMIT:
                yield from self._emptying(shelf, (BATCH, CULPRIT))
        shown = [self.shown] if self.shown else []
        for shelf in shown if current.is_urgent and self.yields_to_nan else ():
            yield from self._emptying(shelf, (IDLE, ORDINARY, NEAR))
        if rank > ORDINARY or is_slight(size):
            yield from self._thinning(ORDINARY)
        if rank > NEAR:
            yield from self._thinning(NEAR)
            for shelf in (*last, *shown):
                yield from self._emptying(shelf, (IDLE, ORDINARY, NEAR))
            for shelf in (each for each in spare if not each.is_faulty):
                yield from self._emptying(shelf, (BATCH, CULPRIT))
            yield from self._clearing_out()

    def _clearing_out(self) -> Iterator[None]:
        """A long loop can fill the store with slight tensors. The oldest go, many at a time."""
        current, ranks = self.current, self.current.ranks.items()
        own = [t for t, rank in ranks if rank <= ORDINARY and self._holders[t] == 1]
        for ticket in own:
            current.is_crowded = True
            self._store.drop(ticket)
            if _LIGHT * self.room > limits.LIMIT:
                yield
        yield

    def _thinning(self, rank: int) -> Iterator[None]:
        """The running step's own, the largest first."""
        store, current = self._store, self.current
        own = (t for t, each in current.ranks.items() if each == rank and self._holders[t] == 1)
        large = [ticket for ticket in own if not is_slight(store.size_of(ticket) - charge_for(0))]
        for ticket in sorted(large, key=store.size_of, reverse=True):
            current.is_crowded |= rank > IDLE
            store.drop(ticket)
            yield

    def _emptying(self, shelf: Shelf, ranks: Container[int]) -> Iterator[None]:
        self._empty(shelf, ranks)
        yield

    def _empty(self, shelf: Shelf, ranks: Container[int]) -> None:
        is_kept = shelf in self.finished.values()
        for ticket in [ticket for ticket, rank in shelf.ranks.items() if rank in ranks]:
            if is_kept and ticket in self._store.views:
                continue  # its base may be wanted for longer
            del shelf.ranks[ticket]
            self._holders[ticket] -= 1
            if not self._holders[ticket]:
                del self._holders[ticket]
                self._asked_size -= self._asked.pop(ticket, 0)
                self._store.views.pop(ticket, None)
                self._store.drop(ticket)
