"""Knows which `Value` a live tensor is, and notices when it has become another.

Tensors are known by id and a weak reference.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from gradexplorer.capture.identity.batches import Batches
from gradexplorer.capture.identity.leaves import Leaves, dtype_name, hold, is_parameter, shape_of
from gradexplorer.capture.identity.nodes import Nodes
from gradexplorer.capture.identity.origins import note_origin
from gradexplorer.capture.identity.storages import Storages, Store, changed_unseen
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import SAMPLE_SIZE, Call, Leaf, Value

_SMALL = 1 << 14  # elements


@dataclass(slots=True)
class Entry:
    reference: Callable[[], Tensor | None]
    value: Value
    store: Store
    version: int
    requires_grad: bool


class Tensors:
    def __init__(self, tag: str, original_of: Callable[[Tensor], Leaf | None]) -> None:
        self.storages = Storages()
        self.leaves = Leaves(self._trace_birth, original_of)
        self.nodes, self.batches = Nodes(tag, self.leaves, self.storages), Batches()
        self._entries: dict[int, Entry] = {}
        self._survivors = 0

    def entry(self, tensor: Tensor) -> Entry | None:
        entry = self._entries.get(id(tensor))
        return entry if entry is not None and entry.reference() is tensor else None

    def current(self, tensor: Tensor) -> Value | None:
        """The tensor's value, unless it is new or has changed since it was last seen."""
        entry = self._entries.get(id(tensor))
        if (
            entry is not None
            and entry.reference() is tensor
            and entry.value.memory is entry.store.memory
            and entry.requires_grad == tensor.requires_grad
            and entry.version == internals.version_of(tensor)
        ):
            return entry.value
        return None

    def unchanged(self, tensor: Tensor) -> Value | None:
        """As `current`, but it also reads memory that NumPy could have written into."""
        value = self.current(tensor)
        if value is not None:
            store = self._entries[id(tensor)].store
            if store.checksums is not None and changed_unseen(store, tensor):
                store.renew(None)
                return None
        return value

    def register(self, tensor: Tensor, call: Call | None, store: Store | None = None) -> Value:
        """Start a new, unmeasured value for the tensor as it is now."""
        store = store or self.storages.of(tensor)
        requires_grad = tensor.requires_grad
        value = Value(
            call,
            shape_of(tensor),
            dtype_name(tensor),
            "cpu" if tensor.is_cpu else str(tensor.device),
            requires_grad,
        )
        value.memory = store.memory
        self.batches.label(value, tensor)
        grad_fn = grad_fn_of(tensor) if requires_grad else None
        if grad_fn is not None:
            small = tensor.numel() <= SAMPLE_SIZE
            node = value.node = self.nodes.add(grad_fn, call, small, value.dtype)
            value.output_nr = tensor.output_nr
            node.values += (value,)
        elif requires_grad and internals.base_requires_grad(tensor):
            # A view taken under no_grad says that it requires grad, yet passes no gradient on.
            value.requires_grad = False
        elif requires_grad or is_parameter(tensor):
            leaf = self.leaves.find(tensor)
            if leaf is None:
                leaf = self.leaves.of(tensor)
                if leaf.site is None and call is not None and call.kind == "op":
                    leaf.site, leaf.time = call.site, call.time
            value.leaf = store.leaf = leaf
            leaf.trainable, leaf.shape, leaf.dtype = requires_grad, value.shape, value.dtype
        store.latest = value
        if store.checksums is not None and is_small(tensor) and changed_unseen(store, tensor):
            store.renew(None)
            value.memory = store.memory
        version = internals.version_of(tensor)
        self._entries[id(tensor)] = Entry(hold(tensor), value, store, version, requires_grad)
        return value

    def batch_came(self, batch: Any, indices: Any) -> None:
        for tensor in self.batches.add(batch, indices):
            if (value := self.current(tensor)) is not None:
                self.batches.label(value, tensor)

    def live_values(self) -> Iterator[Value]:
        return (entry.value for entry in self._entries.values() if entry.reference() is not None)

    def sweep(self) -> None:
        """Only once half of the entries may be dead, so that tensors which stay cost no more."""
        if len(self._entries) < 2 * self._survivors:
            return
        self._entries = {k: e for k, e in self._entries.items() if e.reference() is not None}
        self._survivors = len(self._entries)
        self.storages.sweep()
        self.leaves.sweep()

    def forget(self, tensor: Tensor) -> None:
        """Its data is about to be replaced unseen."""
        self._entries.pop(id(tensor), None)

    def adopt(self, tensor: Tensor, value: Value) -> None:
        """It holds what another tensor did: one of them is a replay's copy of the other."""
        grad_fn = grad_fn_of(tensor)
        if (grad_fn is None) != (value.node is None):
            return
        if value.node is not None and not self.nodes.graft(grad_fn, value.node):
            return
        store = self.storages.of(tensor)
        store.memory, store.latest = value.memory or store.memory, value
        self.batches.label(value, tensor)
        if value.leaf is not None:
            store.leaf = value.leaf
            if self.leaves.find(tensor) is None:
                self.leaves.move(value.leaf, tensor)
        version = internals.version_of(tensor)
        self._entries[id(tensor)] = Entry(hold(tensor), value, store, version, tensor.requires_grad)

    def forget_all(self) -> None:
        self._entries.clear()
        self.storages.forget_all()
        self.leaves.forget_all()

    def allow_swapping(self) -> None:
        """Give up the weak references that were made before the program turned swapping on."""
        for tensor in self.leaves.hold_again():
            self.forget(tensor)

    def _trace_birth(self, tensor: Tensor, leaf: Leaf) -> None:
        """`nn.Parameter(t)` is not seen, but it shares its storage with `t`, which was."""
        store = self.storages.of(tensor)
        store.leaf = leaf
        if store.latest is not None and store.latest.call is not None:
            leaf.site, leaf.time = store.latest.call.site, store.latest.call.time
            note_origin(leaf, store.latest.call)


def is_small(tensor: Tensor) -> bool:
    """Small enough to read whole, even for work that only touches a part of it."""
    return tensor.numel() <= _SMALL


def grad_fn_of(tensor: Tensor) -> Any:
    try:
        return tensor.grad_fn
    except RuntimeError:  # a view that was made under no_grad and modified since
        return None
