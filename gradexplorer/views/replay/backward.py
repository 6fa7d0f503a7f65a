"""The frames of one backward pass, in autograd's own order."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

from gradexplorer.model.trace import Backward, Call, Leaf, Node, Stats, Value, scalar_of
from gradexplorer.operations.operands import Shape
from gradexplorer.views.graph.boxes import StepGraph
from gradexplorer.views.numbers import short
from gradexplorer.views.replay.chain import Derivative, derivative_of
from gradexplorer.views.replay.names import MOST_LISTED, Names, bracketed, brief, op_name
from gradexplorer.views.replay.saved import saved_sentences
from gradexplorer.views.replay.schema import (
    BackwardFrame,
    Contribution,
    Frame,
    LeafFrame,
    LinkData,
    RuleData,
    SeedFrame,
    SumData,
)
from gradexplorer.views.replay.tensors import TensorTable
from gradexplorer.views.sites import SiteTable

Port: TypeAlias = tuple[Node, int]  # an output of a node: where gradient enters it


@dataclass(frozen=True, slots=True)
class _Exit:
    """An edge along which gradient leaves a frame's nodes."""

    slot: int
    port: Port
    gradient: Stats | None


class BackwardFrames:
    """Follows one backward pass, keeping the contributions that wait at each node."""

    def __init__(
        self,
        graph: StepGraph,
        backward: Backward,
        names: Names,
        sites: SiteTable,
        tensors: TensorTable,
    ) -> None:
        self.graph = graph
        self.names = names
        self.sites = sites
        self.tensors = tensors
        self.backward = backward
        # The picture is coloured by the last pass; earlier ones leave it as it is.
        self.is_drawn = backward is graph.step.backward
        self.parts: defaultdict[Port, list[Contribution]] = defaultdict(list)
        self.running_sums: dict[Port, float] = {}
        self.awaited = Counter(
            target for node in backward.flows for target, _ in node.next if target is not None
        )
        self.arrival_order = {leaf: place for place, leaf in enumerate(backward.arrived)}
        roots = backward.roots
        self.loss = names.of_root(roots[0]) if len(roots) == 1 and _is_scalar(roots[0]) else ""

    def frames(self) -> Iterator[Frame]:
        yield self._seed()
        seeded = [root.leaf for root in self.backward.roots if root.node is None and root.leaf]
        yield from self._accumulations(seeded)
        for _, group in groupby(self.backward.flows, key=lambda node: node.call or node):
            nodes = list(group)
            exits = self._exits(nodes)
            yield self._operation(nodes, exits)
            fed = (each.port[0] for each in exits)
            yield from self._accumulations([n.leaf for n in fed if n.leaf and not self.awaited[n]])

    def _caption(self, name: str) -> str:
        if self.loss:
            return f"∂{bracketed(self.loss)}/∂{bracketed(name)}"
        return f"gradient of {name}"

    def _ids(self, records: list[Node] | list[Value]) -> list[str]:
        ids = map(self.graph.id_of, records) if self.is_drawn else ()
        return [each for each in ids if each is not None]

    def _seed(self) -> SeedFrame:
        backward = self.backward
        ready = [root for root in backward.roots if root.node not in self.awaited]
        sums = []
        for root in ready[:MOST_LISTED]:
            if root.node in backward.flows:
                sums.append(self._sum((root.node, root.output_nr), self.names(root), root.shape))
        return {
            "kind": "seed",
            "op": "backward" if backward.accumulates else "autograd.grad",
            "box": self.graph.id_of(backward.roots[0]) if backward.roots else None,
            "site": self.sites.optional_index(backward.event.site),
            "gradients": self._ids(ready),
            "sums": sums,
        }

    def _incoming(self, port: Port) -> Stats | None:
        node, output_nr = port
        if node.leaf:
            return self.backward.arrived.get(node.leaf)
        incoming = self.backward.flows[node].incoming
        return incoming[output_nr] if output_nr < len(incoming) else None

    def _sum(self, port: Port, name: str, shape: Shape | None) -> SumData:
        """The whole gradient of a tensor, and its contributions if there were several."""
        parts = self.parts[port]
        data: SumData = {
            "box": self.graph.id_of(port[0]),
            "caption": self._caption(name),
            "total": self.tensors.recorded(self._incoming(port), shape),
        }
        is_root = any((root.node, root.output_nr) == port for root in self.backward.roots)
        if len(parts) > 1 and not is_root:
            data |= {"name": name, "parts": parts[:MOST_LISTED], "partCount": len(parts)}
        return data

    def _exits(self, nodes: list[Node]) -> list[_Exit]:
        inside, exits = set(nodes), []
        for node in nodes:
            outgoing = self.backward.flows[node].outgoing
            for slot, (target, output_nr) in enumerate(node.next):
                if target is None:
                    continue
                self.awaited[target] -= 1
                if target not in inside and slot < len(outgoing):
                    exits.append(_Exit(slot, (target, output_nr), outgoing[slot]))
        return exits

    def _operation(self, nodes: list[Node], exits: list[_Exit]) -> BackwardFrame:
        first, call = nodes[0], nodes[0].call
        results = {(n, value.output_nr): value for n in nodes for value in reversed(n.values)}
        sums = [
            self._sum(port, self.names(value), value.shape)
            for port, value in sorted(results.items(), key=lambda item: item[0][1])[:MOST_LISTED]
        ] or [self._sum((first, 0), first.name, first.shape)]
        source = self.names(next(iter(results.values()))) if results else first.name

        derivative = None
        if call and (port := self._only_way_in(call)) in results:
            incoming = self._incoming(port) if port else None
            version = self.graph.trace.torch_version
            derivative = derivative_of(call, self.names, incoming, version) if incoming else None
        inputs = {_port_of(value): value for value in call.inputs} if call else {}

        links = []
        still_to_send = Counter(each.port[0] for each in exits)
        for position, each in enumerate(exits):
            still_to_send[each.port[0]] -= 1
            is_last = not still_to_send[each.port[0]] and not self.awaited[each.port[0]]
            link = self._send(each, inputs.get(each.port), source, is_last)
            if derivative and position < MOST_LISTED:
                link["rule"] = self._rule(derivative, nodes, exits, each)
            links.append(link)
        complete = [each.port[0] for each in exits if not self.awaited[each.port[0]]]
        return {
            "kind": "backward",
            "op": op_name(call) if call else first.name,
            "box": self.graph.id_of(first),
            "site": self.sites.optional_index(call.site if call else None),
            "nodes": self._ids(nodes),
            "gradients": self._ids(list(dict.fromkeys(nodes[1:] + complete))),
            "sums": sums,
            "links": links[:MOST_LISTED],
            "linkCount": len(links),
            "saved": saved_sentences(call, nodes, self.names),
        }

    def _only_way_in(self, call: Call) -> Port | None:
        """The port of its first result, unless gradient also enters by another."""
        first, *others = [_port_of(value) for value in call.outputs] or [None]
        return None if any(port and port[0] in self.backward.flows for port in others) else first

    def _rule(
        self, derivative: Derivative, nodes: list[Node], exits: list[_Exit], edge: _Exit
    ) -> RuleData | None:
        names = _operands_served(derivative, nodes, exits, edge)
        sent, received = edge.gradient, derivative.operands.incoming
        if sent is None or received is None:
            return None
        # Where one tensor is several operands, only the numbers tell which of them an edge serves.
        operands = derivative.operands.tensors.values()
        figures = [sent, received, *(value.stats for value in operands)]
        if len(names) > 1 and not all(each and each.whole for each in figures):
            return None
        return next(filter(None, (derivative.explain(n, sent, self.tensors) for n in names)), None)

    def _send(self, edge: _Exit, value: Value | None, source: str, is_last: bool) -> LinkData:
        target, output_nr = edge.port
        value = value or next((v for v in target.values if v.output_nr == output_nr), None)
        if target.leaf:
            name, shape = self._leaf_name(target.leaf), target.leaf.shape
        else:
            name, shape = (self.names(value), value.shape) if value else (target.name, target.shape)
        parts = self.parts[edge.port]
        link: LinkData = {
            "box": self.graph.id_of(target),
            "name": name,
            "caption": self._caption(name),
            "tensor": self.tensors.recorded(edge.gradient, shape),
        }
        if parts or not is_last:
            link["part"] = len(parts) + 1
        parts.append({"source": source, "tensor": link["tensor"]})
        if (number := scalar_of(edge.gradient)) is not None:
            self.running_sums[edge.port] = self.running_sums.get(edge.port, 0.0) + number
            if not is_last and self.is_drawn:
                link["soFar"] = short(self.running_sums[edge.port])
        return link

    def _leaf_name(self, leaf: Leaf) -> str:
        state = self.graph.step.leaves.get(leaf)
        return self.names(state.value) if state and state.value else brief(leaf.name) or "leaf"

    def _accumulations(self, leaves: list[Leaf]) -> Iterator[LeafFrame]:
        reached = {leaf for leaf in leaves if leaf in self.arrival_order}
        for leaf in sorted(reached, key=self.arrival_order.__getitem__):
            if leaf.node is None:
                continue
            state = self.graph.step.leaves.get(leaf)
            name = self._leaf_name(leaf)
            frame: LeafFrame = {
                "kind": "leaf",
                "op": leaf.name or name,
                "box": self.graph.id_of(leaf),
                "site": self.sites.optional_index(self.backward.event.site),
                "sums": (self._sum((leaf.node, 0), name, leaf.shape),),
            }
            if self.backward.accumulates and self.is_drawn and state and state.grad:
                frame["stored"] = {
                    "name": f"{bracketed(name)}.grad",
                    "before": self.tensors.recorded(state.before, leaf.shape),
                    "after": self.tensors.recorded(state.grad, leaf.shape),
                }
            yield frame


def _is_scalar(value: Value) -> bool:
    return value.shape is not None and all(size == 1 for size in value.shape)


def _port_of(value: Value) -> Port | None:
    if value.node is not None:
        return value.node, value.output_nr
    if value.requires_grad and value.leaf and value.leaf.node:
        return value.leaf.node, 0
    return None


def _operands_served(
    derivative: Derivative, nodes: list[Node], exits: list[_Exit], edge: _Exit
) -> list[str]:
    """The operands whose gradient this exit may carry."""
    operands = derivative.operands.tensors.items()
    ports = {name: _port_of(v) for name, v in operands if name != "y" and v.differentiable}
    if len(nodes) == 1 and len(nodes[0].next) == len(ports):
        # The edges are in the operands' order. That tells the two sides of `x * x` apart.
        name = list(ports)[edge.slot]
        return [name] if ports[name] == edge.port else []
    covered = {name for rule in derivative.rules.values() for name in rule.covers}
    names = [name for name, port in ports.items() if port == edge.port and name not in covered]
    edges = [each for each in exits if each.port == edge.port]
    if len(names) != len(edges):
        return []
    if derivative.sends_last_first:
        return [name for name, each in zip(names[::-1], edges, strict=True) if each is edge]
    return names
