"""Records what the program does with gradients: reading, clearing, clipping and applying."""

from __future__ import annotations

from types import FrameType

from torch import Tensor

from gradexplorer.capture.identity.origins import note_origin
from gradexplorer.capture.identity.storages import Store
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.source.frames import Place
from gradexplorer.capture.torch_api import frame_names
from gradexplorer.model.trace import Call, Event, Leaf, Stats
from gradexplorer.operations import has

_NO_CLIPPING = 1e6  # a limit this high only measures the norm
_SETTLED = 3  # writes, after which it is known how a leaf is updated
_MAX_READ_VALUES = 64
_MAX_OPEN_EVENTS = 8


class Gradients:
    def __init__(self, parts: Parts) -> None:
        # Figures of each leaf's .grad, with the id and version of the tensor that they describe.
        self.known: dict[Leaf, tuple[int, int, Stats]] = {}
        self._tensors, self._leaves, self._values = (
            parts.tensors,
            parts.tensors.leaves,
            parts.values,
        )
        self._stack, self._log = parts.stack, parts.log
        self._listed: dict[Event, set[Leaf]] = {}
        self._housekeeping: tuple[object, Event | None] | None = None

    def continues_housekeeping(self, tensor: Tensor, caller: FrameType) -> bool:
        """zero_grad and clipping fetch every gradient in turn: one stack walk serves them all."""
        running = self._housekeeping
        if running is None or running[0] != self._moment(caller):
            return False
        if running[1] is not None and tensor.is_leaf:
            self._list(running[1], self._leaves.of(tensor), tensor.grad)
        return True

    def read(self, tensor: Tensor, grad: Tensor | None, caller: FrameType) -> None:
        """`.grad` was fetched."""
        place = self._stack.place(caller)
        if place.housekeeping:
            event, limit = None, frame_names.clip_limit(self._stack.frames_in_torch(caller))
            if place.housekeeping in ("clear", "clip", "unscale") and (limit or 0) < _NO_CLIPPING:
                event = self._log.event(place.housekeeping, place.site)
                event.limit = event.limit if limit is None else limit
                self.known.clear()
                if tensor.is_leaf:
                    self._list(event, self._leaves.of(tensor), grad)
            self._housekeeping = self._moment(caller), event
            return
        leaf = self._leaves.of(tensor) if tensor.is_leaf and tensor.requires_grad else None
        if leaf is not None and grad is not None:
            leaf.grad_handled = True
            store = self._tensors.storages.of(grad)
            store.grad_of, store.read_at = leaf, place.site
        if self._stack.describe(caller).author != "user":
            return
        event = self._log.event("read", place.site)
        if leaf is not None:
            self._list(event, leaf, grad)
        elif grad is None and not tensor.retains_grad and len(event.values) < _MAX_READ_VALUES:
            event.values.append(self._values.of(tensor, place))

    def found_nothing_to_clip(self, place: Place) -> None:
        if place.via.endswith(frame_names.CLIP_NORM):
            self._log.event("clip", place.site)

    def assign(self, tensor: Tensor, grad: Tensor | None, caller: FrameType) -> None:
        """`.grad` is about to be set."""
        if not tensor.is_leaf:
            return
        place, leaf = self._stack.place(caller), self._leaves.of(tensor)
        if place.housekeeping:
            return
        if grad is None:
            self._list(self._log.event("clear", place.site), leaf, tensor.grad)
        else:
            leaf.grad_handled = True
            self._list(self._log.event("assign", place.site), leaf, grad)

    def written(self, store: Store, call: Call) -> None:
        """An in-place operation wrote into this storage."""
        place = Place(site=call.site)
        if store.grad_of is not None:
            by_zero = has(call, "zeroes-given-0") and any(c == 0 for _, c in call.constants)
            clears = by_zero or has(call, "zeroes")
            self.known.pop(store.grad_of, None)
            self._list(
                self._log.event("clear" if clears else "assign", place.site), store.grad_of, store
            )
        elif (leaf := store.leaf) is not None:
            if leaf.updates < _SETTLED:
                note_origin(leaf, call)
            if leaf.used or leaf.passes:  # before that, a write is initialisation
                leaf.updates += 1
                self._list(self._log.event("update", place.site), leaf, store)

    def _moment(self, caller: FrameType) -> object:
        """Tells one such call from the next, whose frame may well have the same id."""
        user, describe = caller, self._stack.describe
        while describe(user).author == "torch" and user.f_back is not None:
            user = user.f_back
        return id(caller), id(caller.f_code), user.f_lasti, self._log.time

    def _list(self, event: Event, leaf: Leaf, grad: object) -> None:
        listed, self._log.touched = self._listed.get(event), event
        if listed is None:
            if len(self._listed) > _MAX_OPEN_EVENTS:
                del self._listed[next(iter(self._listed))]
            listed = self._listed[event] = {*event.leaves, *event.missing}
        if leaf not in listed:
            listed.add(leaf)
            (event.missing if grad is None else event.leaves).append(leaf)
