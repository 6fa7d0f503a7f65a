"""Knows which `Node` record a live autograd node is."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from gradexplorer.capture.identity import saved
from gradexplorer.capture.identity.deep_graphs import StackGuard
from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.identity.storages import Storages
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Call, Node


class Nodes:
    """A live node carries its record in `metadata`, so nothing here keeps a graph alive."""

    def __init__(self, tag: str, leaves: Leaves, storages: Storages) -> None:
        self._tag = tag
        self._leaves, self._storages = leaves, storages
        self._stack_guard = StackGuard()
        self._saved = saved.Saved()
        self._run = object()  # a node can outlive the run that tagged it

    def find(self, grad_fn: Any) -> Node | None:
        tagged = grad_fn.metadata.get(self._tag)
        return tagged[1] if tagged is not None and tagged[0] is self._run else None

    def add(self, grad_fn: Any, call: Call | None, small: bool = False, dtype: str = "") -> Node:
        """The record of a node. Those behind it that are new are put down to `call`.

        `small` and `dtype` describe the call's result.
        """
        root = self.find(grad_fn)
        if root is not None:
            return root
        alike = self._saved.like(call, dtype)
        root = self._new(grad_fn, call, alike, 0)
        queue = [(grad_fn, root)]
        for live, node in queue:
            edges: list[tuple[Node | None, int]] = []
            for following, output_nr in live.next_functions:
                record = None if following is None else self.find(following)
                if record is None and following is not None:
                    record = self._new(following, call, alike, len(queue))
                    if record.leaf is None:
                        # That is slow to ask, and backward will tell it.
                        if small or call is None or call.kind != "op":
                            record.shape = internals.output_shape(following)
                        queue.append((following, record))
                if record is not None and record.leaf is None:
                    self._stack_guard.guard(live, node, following, record)
                edges.append((record, output_nr))
            node.next = tuple(edges)
        return root

    def graft(self, grad_fn: Any, root: Node) -> bool:
        """Give the program's graph the records that were made of a replay's. Whether they fit."""
        if (known := self.find(grad_fn)) is not None or not _fits(grad_fn, root):
            return known is root
        grad_fn.metadata[self._tag] = self._run, root
        self._stack_guard.admit(root)
        queue = [(grad_fn, root)]
        for live, node in queue:
            edges: list[tuple[Node | None, int]] = []
            for (following, nr), (twin, _) in zip(live.next_functions, node.next, strict=True):
                record = None if following is None else self.find(following)
                if record is None and twin is not None and _fits(following, twin):
                    if twin.leaf is None:
                        following.metadata[self._tag], record = (self._run, twin), twin
                        self._stack_guard.admit(twin)
                        queue.append((following, twin))
                    elif self._leaves.find(following.variable) is None:
                        self._leaves.move(twin.leaf, following.variable)
                if record is None and following is not None:
                    record = self.add(following, node.call)
                if record is not None and record.leaf is None:
                    self._stack_guard.guard(live, node, following, record)
                edges.append((record, nr))
            node.next = tuple(edges)
        return True

    def _new(self, live: Any, call: Call | None, alike: dict[int, Node], position: int) -> Node:
        name, custom = _describe(live.__class__)
        if name == "AccumulateGrad":
            leaf = self._leaves.of(live.variable)
            node = leaf.node = leaf.node or Node(name, None, leaf=leaf, shape=leaf.shape)
        else:
            node = Node(name, call, custom=custom)
            saved.note(node, live, alike, position)
            node.holds = saved.holds_of(node, live, self._storages)
            self._stack_guard.admit(node)
        live.metadata[self._tag] = self._run, node
        return node


def _fits(live: Any, node: Node) -> bool:
    return type(live).__name__ == node.name and len(live.next_functions) == len(node.next)


@lru_cache(maxsize=1024)
def _describe(kind: type) -> tuple[str, bool]:
    return kind.__name__, internals.is_custom(kind)


def boundary(node: Node) -> list[tuple[Node, int]]:
    """The edges by which gradients leave the call that made this node."""
    inner, seen, edges = [node], {node}, []
    for current in inner:
        for following, output_nr in current.next:
            if following is None or following in seen:
                continue
            seen.add(following)
            if following.call is node.call and following.leaf is None:
                inner.append(following)
            else:
                edges.append((following, output_nr))
    return edges
