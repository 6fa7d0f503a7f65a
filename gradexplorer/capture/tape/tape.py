"""Writes down torch calls, and holds only the tensors that came from outside them.

A note of a call is a plain tuple, in which each tensor that the tape made is a weak reference. This
runs for every call of a long run, so it does the least that lets `script` work out the rest later.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any
from weakref import ref

import torch
from torch import Tensor

from gradexplorer.capture.arguments import tensors_in, written_by
from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.tape.spots import Spot, Visit
from gradexplorer.capture.torch_api import internals, own_draws
from gradexplorer.model.trace import Value

SMALL = 1 << 20  # bytes: such a tensor is copied before the program or a replay writes into it
_CARRIED = 8 << 20  # bytes: a tracked tensor from before the last backward pass is held up to this
_HELD = 64 << 20  # bytes of data, beyond which the tape lets go of what it can
_NOTES = 8192
_PASSES = 3  # a step, the one before it, and one whose graph that may share, as in a GAN
_NESTED = (list, tuple)
_FEW = 16  # elements: a longer list that starts with a number is data

# The spot, the module call around it, the arguments by position and by name, the result, and a
# remark: the random state, or whatever the tape's owner adds.
Note = tuple[Spot, Visit, Any, Any, Any, Any]
Begun = tuple[Any, Any, Any]


@dataclass(slots=True, eq=False)
class Slot:
    """Stands for one tensor. The tape makes one for each that it is given, `script` the others."""

    given: Tensor | None = None  # its value when the tape met it
    real: Tensor | None = None  # the program's own, which may have changed since
    requires_grad: bool = False
    is_weight: bool = False  # a leaf that the recorder knows
    made: Callable[[], Tensor | None] | None = None  # the reference, if some note has it as result
    is_lost: bool = False  # it was overwritten, and too large to copy first
    part: tuple[Tensor, int] | None = None  # its old value is in this flat copy, from here
    # For a probe: the first value that it held, and where it was before it moved to the host.
    value: Value | None = None
    device: torch.device | None = None


@dataclass(slots=True, eq=False)
class Stretch:
    """The calls after one backward pass, up to and including the next."""

    notes: list[Note] = field(default_factory=list)
    made: dict[int, ref[Tensor]] = field(default_factory=dict)  # by the tensor's id
    given: dict[int, Slot] = field(default_factory=dict)
    batches: list[Slot] = field(default_factory=list)  # that a loader made, which are held
    size: int = 0  # bytes of data that came in with it


class Tape:
    def __init__(self, leaves: Leaves) -> None:
        self.copies_weights = False
        self.is_probed = False  # a probe asks what-ifs of it, so it holds what it needs at any size
        self.has_stranger = False  # a parameter, or a pairing of shapes, that was never recorded
        # It changes its statistics unseen, so they are followed even while it is only taped.
        self.on_batch_norm: Callable[[Any, Any], None] = lambda args, kwargs: None
        self.scale: Tensor | None = None  # a GradScaler's latest factor
        self.terms: list[tuple[Spot, Tensor]] = []  # of the loss that is being made
        self.earlier: deque[Stretch] = deque(maxlen=_PASSES)
        self.current = Stretch()
        self._leaves = leaves
        self._weights: dict[int, Slot] = {}  # each lasts until its tensor is written
        self._by_storage: dict[int, list[Slot]] = {}
        self._unindexed: list[Slot] = []
        self._most_notes, self._most_bytes = _NOTES, _HELD

    def begin(self, spot: Spot, args: Any, kwargs: Any) -> Begun | None:
        """Before a call. Gives None if it needs no note."""
        if not spot.needs_care:
            return self.slots_of(args), kwargs and self._named(kwargs), None
        with internals.unobserved():
            return self._begin_with_care(spot, args, kwargs)

    def end(self, spot: Spot, visit: Visit, begun: Begun, result: Any) -> bool:
        """After it. Tells whether the tape is full."""
        current = self.current
        if isinstance(result, Tensor):
            key = id(result)
            if key in current.given:  # it was written in place, or left as it was
                result = current.given[key]
            elif spot.needs_care and not self.is_probed:
                result = self._result_with_care(spot, result)
            else:
                result = current.made[key] = ref(result)
        elif result is not None and type(result) is not float:
            result = [self._result(each) for each in tensors_in(result)]
        current.notes.append((spot, visit, begun[0], begun[1], result, begun[2]))
        return len(current.notes) > self._most_notes

    def slots_of(self, items: Any) -> list[Any]:
        current, slots = self.current, list[Any]()
        for item in items:
            if isinstance(item, Tensor):
                made = current.made.get(id(item))
                if made is not None and made() is item:
                    slots.append(made)
                else:
                    slots.append(current.given.get(id(item)) or self._give(item))
            elif type(item) in _NESTED or isinstance(item, tuple):
                slots.append(self._sequence(item))
            else:
                slots.append(self._named(item) if type(item) is dict else item)
        return slots

    def made_slots(self, result: Any) -> list[Any]:
        """Of a module's results, those that the tape made."""
        return [self.current.made.get(id(each)) for each in tensors_in(result)]

    def before_update(self, weights: list[Tensor]) -> list[Slot]:
        """An optimizer is about to move these. One flat copy serves them all."""
        given = self.current.given
        slots = [given.get(id(each)) or self._give(each) for each in weights]
        flat, start = internals.flat_copy(weights) if self.copies_weights and weights else None, 0
        for slot, weight in zip(slots, weights, strict=True):
            if flat is None:
                slot.is_lost = True
            else:
                slot.part, start = (flat, start), start + weight.numel()
            given.pop(id(weight), None)
            self._weights.pop(id(weight), None)
        self._forget_storages()
        return slots

    def before_write(self, target: Tensor, lasts: bool = True) -> None:
        """Keeps the old value of what it overwrites. Unless that `lasts`, it is taken anew."""
        slot = self.current.given.get(id(target))
        if slot is None and target.grad_fn is not None:
            return
        slots: set[Slot] = {*self._sharing(target), *([slot] if slot else [])}
        for each in slots:
            real = each.real
            assert real is not None
            if each.given is real and each.part is None:
                is_small = self.is_probed or _size(real) <= SMALL
                is_wanted = self.copies_weights if each.is_weight else is_small
                if is_wanted and internals.is_readable(real):
                    with internals.without_dispatch_modes():
                        each.given = real.detach().clone()
                else:  # a replay reads data as it is then, which the check of its loss judges
                    each.is_lost = each.is_weight
            if each.is_weight or not lasts:
                self._retire(real)

    def next_pass(self) -> None:
        """A backward pass has ended."""
        self.earlier.append(self.current)
        while len(self.earlier) > 1 and sum(each.size for each in self.earlier) > _HELD:
            self.earlier.popleft()
        self._begin_stretch()

    def clear(self) -> None:
        self.earlier.clear()
        self._weights.clear()
        self.has_stranger, self.scale = False, None
        self._begin_stretch()

    def keep_only(self, notes: list[Note], slots: Iterable[Slot], made: Iterable[Tensor]) -> None:
        """Of the current stretch. Other tensors that it made will count as given."""
        current, kept = self.current, set(slots)
        current.notes, current.made = notes, {id(each): ref(each) for each in made}
        current.given = {key: slot for key, slot in current.given.items() if slot in kept}
        current.batches = [slot for slot in current.batches if slot in kept]
        data = (slot.given for slot in kept if not slot.is_weight)
        current.size = sum(_size(each) for each in data if each is not None)
        self.terms = []
        self._most_notes, self._most_bytes = 2 * len(notes) + _NOTES, 2 * current.size + _HELD
        self._forget_storages()

    def _begin_stretch(self) -> None:
        self.current, self.terms = Stretch(), []
        self._most_notes, self._most_bytes = _NOTES, _HELD
        self._forget_storages()

    def _named(self, items: dict[Any, Any]) -> dict[Any, Any]:
        return dict(zip(items, self.slots_of(items.values()), strict=True))

    def _sequence(self, items: Any) -> Any:
        first = items[0] if items else None
        if type(items) is torch.Size or (len(items) > _FEW and not isinstance(first, Tensor)):
            return items[:]
        slots = self.slots_of(items)
        return slots if type(items) is list else tuple(slots)

    def _result(self, tensor: Tensor) -> object:
        if (slot := self.current.given.get(id(tensor))) is not None:
            return slot
        made = self.current.made[id(tensor)] = ref(tensor)
        return made

    def _result_with_care(self, spot: Spot, tensor: Tensor) -> object:
        op, made = spot.op, self.current.made.get(id(tensor))
        if spot.term is not None:  # a running total may be written into it
            with internals.unobserved(), internals.without_dispatch_modes():
                self.terms.append((spot, tensor.detach().clone()))
        if (slot := self._weights.get(id(tensor))) or self._leaves.find(tensor):
            return slot  # it was written, and its next use starts afresh
        if spot.collates:  # so that a replay needs its samples only if one is spoilt
            self.current.batches.append(self._give(tensor))
            return self.current.batches[-1]
        if "brings-data" in op.traits and not (made and made() is tensor):
            return self._give(tensor)  # to convert it again could run the program's code
        return self._result(tensor)

    def _give(self, tensor: Tensor) -> Slot:
        key, current = id(tensor), self.current
        slot = self._weights.get(key)
        if slot is None:
            with internals.unobserved():
                slot = Slot(tensor, tensor, tensor.requires_grad)
                if self._leaves.find(tensor) is not None:
                    slot.is_weight, self._weights[key] = True, slot
                elif not self._describe_data(slot, tensor):
                    return slot
        current.given[key] = slot
        self._unindexed.append(slot)
        return slot

    def _describe_data(self, slot: Slot, tensor: Tensor) -> bool:
        """Whether the slot holds the tensor itself, so that its id stays taken."""
        current, key = self.current, id(tensor)
        for stretch in self.earlier:
            if (made := stretch.made.get(key)) is not None and made() is tensor:
                slot.made = made
        if not tensor.is_leaf:  # to hold it would keep its graph alive
            slot.real, slot.given = None, None
            if type(tensor) is Tensor and (self.is_probed or _size(tensor) <= _CARRIED):
                with internals.without_dispatch_modes():
                    slot.given = tensor.detach()
            return False
        if type(tensor) is not Tensor:
            self.has_stranger |= isinstance(tensor, torch.nn.Parameter)
        elif not (self.earlier and key in self.earlier[-1].given):  # a data set comes up each step
            current.size += _size(tensor)
            if current.size > self._most_bytes:
                self._most_notes = 0
        return True

    def _begin_with_care(self, spot: Spot, args: Any, kwargs: Any) -> Begun | None:
        op, state = spot.op, None
        if not spot.is_taped or ("rebinds" in op.traits and _is_same_memory(*args[:2])):
            return None
        if spot.pairings is not None and pairing_of(args) not in spot.pairings:
            self.has_stranger = True
        if spot.constant is not None:
            spot.take_constant(args)
        if op.name == "batch_norm":
            self.on_batch_norm(args, kwargs)
        if spot.scales:  # the scaler changes its factor in place, unseen
            args = (*args[:-1], args[-1].clone())
            self.scale = args[-1]
        if spot.draws and spot.device is not None:
            state = own_draws.state_of(kwargs.get("generator"), spot.device)
        begun = self.slots_of(args), kwargs and self._named(kwargs), state
        for target in written_by(op, args, kwargs):
            self.before_write(target)
        if op.handling == "switch":
            begun = *begun[:2], args[0].requires_grad  # so that a replay can start before it
        return begun

    def _retire(self, tensor: Tensor) -> None:
        self.current.given.pop(id(tensor), None)
        self._weights.pop(id(tensor), None)

    def _sharing(self, tensor: Tensor) -> list[Slot]:
        """The slots on its storage. They are only looked up by that once something is written."""
        for slot in self._unindexed:
            if slot.given is slot.real and slot.real is not None:
                self._by_storage.setdefault(internals.storage_id(slot.real), []).append(slot)
        self._unindexed.clear()
        return self._by_storage.pop(internals.storage_id(tensor), [])

    def _forget_storages(self) -> None:
        self._by_storage = {}
        self._unindexed = [*self._weights.values(), *self.current.given.values()]


def pairing_of(args: Any) -> object:
    """How a loss's first two operands meet, which tells whether they are broadcast."""
    shapes = [each.shape for each in args[:2] if isinstance(each, Tensor) and not each.is_nested]
    return *map(len, shapes), shapes[:1] == shapes[1:]


def _is_same_memory(tensor: Tensor, other: object) -> bool:
    """As at the end of `weight.data += change`."""
    return type(other) is Tensor and other.layout is torch.strided and tensor.is_set_to(other)


def _size(tensor: Tensor) -> int:
    return tensor.nbytes if tensor.layout is torch.strided and not tensor.is_nested else 0
