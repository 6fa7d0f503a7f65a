"""Follows the gradient through each node, by hooks that are on the graph only during one pass."""

from __future__ import annotations

import threading
from collections import defaultdict
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.identity.leaves import shape_of
from gradexplorer.capture.identity.nodes import Nodes
from gradexplorer.capture.identity.tensors import grad_fn_of
from gradexplorer.capture.keeping.choices import Choices
from gradexplorer.capture.stats.meter import Meter, serves_views
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.dataflow import node_of
from gradexplorer.model.trace import Backward, Flow, Leaf, Node, Stats

Grads = tuple[Tensor | None, ...]
Edge = tuple[Node | None, int]

_NOTHING_SENT = None, 0
_PATIENCE = 5.0  # seconds, for the other queues of a pass that has raised


class NodeHooks:
    def __init__(self, record: Backward, meter: Meter, gaps: Gaps, choices: Choices) -> None:
        self.record = record
        self._meter, self._gaps, self._choices = meter, gaps, choices
        self._tickets: dict[object, int] = {}  # by figures and address
        self._handles: list[Any] = []
        self._uses: defaultdict[Edge, int] = defaultdict(int)
        # What the only user of an output sent it, and the address, to spare a second measurement.
        self._sent: dict[Edge, tuple[Stats, int]] = {}
        self.live: dict[Node, Any] = {}
        self._hooked: set[Leaf] = set()
        # Each device has a thread of its own.
        self._lock = threading.RLock()
        self._progress = threading.Condition(self._lock)
        self._unfinished: set[Node] = set()

    def remove(self) -> None:
        with self._lock:
            self.live.clear()
        for handle in self._handles:
            handle.remove()

    def install(self, roots: list[Tensor], known: Nodes) -> None:
        nodes, live = self.record.nodes, self.live
        for tensor, root in zip(roots, self.record.roots, strict=True):
            grad_fn = grad_fn_of(tensor)
            if grad_fn is None and root.requires_grad and torch.is_grad_enabled():
                grad_fn = torch.autograd.graph.get_gradient_edge(tensor).node
            if grad_fn is not None:
                node = known.add(grad_fn, None)
                self._uses[node, root.output_nr] += 2  # no node sends this gradient
                if node not in live:
                    live[node] = grad_fn
                    nodes.append(node)
        for node in nodes:
            if node.leaf is not None:
                continue
            grad_fn = live[node]
            edges = grad_fn.next_functions
            if len(edges) != len(node.next):  # its step was dropped
                node.next = tuple((fn and known.add(fn, None), nr) for fn, nr in edges)
            for position, edge in enumerate(node.next):
                if (following := edge[0]) is not None:
                    self._uses[edge] += 1
                    if following not in live:
                        live[following] = edges[position][0]
                        nodes.append(following)
            self._handles.append(grad_fn.register_hook(partial(self._node_ran, node)))
        for node, grad_fn in live.items():
            if node.leaf is not None:
                node.leaf.in_graph = True
                if self._uses[node, 0] > 1 or internals.has_hooks(grad_fn.variable):
                    self._hooked.add(node.leaf)
                    hook = partial(self._leaf_reached, node.leaf)
                    self._handles.append(grad_fn.register_prehook(hook))
        if self._meter.uses_device and _spans_devices(live):
            for node in (node for node in nodes if node.leaf is None):
                self._handles.append(live[node].register_prehook(partial(self._node_began, node)))

    def _node_began(self, node: Node, incoming: Grads) -> None:
        with self._lock:
            self._unfinished.add(node)

    def _node_ran(self, node: Node, outgoing: Grads, incoming: Grads) -> None:
        try:
            with self._lock, internals.unobserved():
                if self._unfinished:
                    self._unfinished.discard(node)
                    self._progress.notify()
                if self.live:  # another queue may run on after the pass has raised
                    self._record_flow(node, outgoing, incoming)
        except Exception as error:  # or it would abort the program's backward
            self._gaps.trouble(error)

    def _record_flow(self, node: Node, outgoing: Grads, incoming: Grads) -> None:
        received: list[Stats | None] = []
        tickets: list[int] = []
        stats, came_from = None, 0
        for output_nr, grad in enumerate(incoming):
            stats, sent_from = self._sent.pop((node, output_nr), _NOTHING_SENT)
            if grad is None:
                stats = None
            elif not (came_from := _address(grad)) or came_from != sent_from:
                stats = self._meter.measure(grad)
            received.append(stats)
            tickets.append(0 if grad is None else self._keep(node, grad, stats, output_nr))
        if not node.values and node.shape is None and incoming and incoming[0] is not None:
            node.shape = shape_of(incoming[0])
        # Many nodes only hand their gradient on, or a view of it.
        only = stats if len(incoming) == 1 and not node.custom else None
        passed: list[Stats | None] = []
        for position, edge in enumerate(node.next[: len(outgoing)]):
            following, grad = edge[0], outgoing[position]
            if following is None or grad is None:
                passed.append(None)
                continue
            address = _address(grad)
            if only is not None and (
                grad is incoming[0]
                or (0 != address == came_from and serves_views(only) and only.count == grad.numel())
            ):
                stats = only
            else:
                stats = self._meter.measure(grad)
            passed.append(stats)
            if following.leaf is not None:
                if following.leaf not in self._hooked and self.record.accumulates:
                    self.record.arrived[following.leaf] = stats
                    self.record.tickets[following.leaf] = self._keep(following.leaf, grad, stats)
            elif self._uses[edge] == 1:
                self._sent[edge] = stats, address
        flow = self.record.flows[node] = Flow(tuple(received), tuple(passed), tuple(tickets))
        self._choices.flowed(node, flow)

    def _keep(self, of: Node | Leaf, grad: Tensor, stats: Stats | None, output_nr: int = 0) -> int:
        """One that is only handed on, or a view of it, shares its copy."""
        key = stats, 0 if grad.is_nested else _address(grad)
        ticket = self._choices.gradient(of, grad, output_nr, self._tickets.get(key, 0))
        self._tickets.setdefault(key, ticket)
        return ticket

    def _leaf_reached(self, leaf: Leaf, incoming: Grads) -> None:
        with self._lock, internals.unobserved():
            if incoming[0] is not None and self.live:
                stats = self.record.arrived[leaf] = self._meter.measure(incoming[0])
                self.record.tickets[leaf] = self._keep(leaf, incoming[0], stats)

    def failed_node(self) -> Node | None:
        """With several queues, the node that raised is the one that began and never ends."""
        with self._lock:
            self._progress.wait_for(lambda: len(self._unfinished) <= 1, _PATIENCE)
            return next(iter(self._unfinished), None) or self._next_in_queue()

    def _next_in_queue(self) -> Node | None:
        """A queue runs the newest node whose users have all run."""
        flows = self.record.flows
        order = {n: internals.sequence_nr(fn) for n, fn in self.live.items() if n.leaf is None}
        waiting = [node for node in order if node not in flows]
        if self.record.inputs:
            needed = {node_of(value) for value in self.record.inputs}
            for node in sorted(order, key=order.__getitem__):
                if any(following in needed for following, _ in node.next):
                    needed.add(node)
            waiting = [node for node in waiting if node in needed]
        blocked = {following for node in waiting for following, _ in node.next}
        ready = [node for node in waiting if node not in blocked]
        return max(ready, key=order.__getitem__, default=None)


def _spans_devices(live: dict[Node, Any]) -> bool:
    devices = {value.device for node in live for value in node.values}
    return len(devices.union(str(fn.variable.device) for n, fn in live.items() if n.leaf)) > 1


def _address(tensor: Tensor) -> int:
    try:
        return tensor.data_ptr() if type(tensor) is Tensor else 0  # a FakeTensor would warn
    except RuntimeError:  # sparse and batched tensors have none
        return 0
