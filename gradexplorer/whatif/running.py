"""Runs a plan forward and backward, and notes what each recorded node would have seen."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.recipes import Line
from gradexplorer.experiments.rerun import Tensors, Unrepeatable, play
from gradexplorer.model.trace import Backward, Call, Leaf, Node, Value
from gradexplorer.views.graph.boxes import Box
from gradexplorer.whatif.plan import Plan

Gradients = tuple[Tensor | None, ...]
Edges = Mapping[Node, tuple[tuple[Node | None, int], ...]]  # each node's `next`


@dataclass(slots=True)
class Outcome:
    values: Tensors = field(default_factory=dict)  # as they were when they were made
    loss: float = 0.0  # the roots, weighted by the gradients that backward was given
    flows: dict[Node, tuple[Gradients, Gradients]] = field(default_factory=dict)  # in and out
    arrived: dict[Leaf, Tensor] = field(default_factory=dict)
    error: RuntimeError | None = None  # of backward


class Run:
    """One forward pass, on copies of these sources."""

    def __init__(
        self, plan: Plan, backward: Backward, edges: Edges, sources: Mapping[Box, Tensor]
    ) -> None:
        self.outcome = Outcome()
        self._backward, self._edges = backward, edges
        self._repeats = plan.repeats
        self._tensors: Tensors = {}
        self._leaves: dict[Leaf, Tensor] = {}
        self._live: dict[Node, Any] = {}
        for value, tensor in plan.constants.items():
            own = sources[plan.homes[value]] if value in plan.homes else tensor
            self._keep(value, own.clone())
        for piece in plan.work:
            self._do(piece)
        roots = [self._tensors[root].detach().double() for root in backward.roots]
        pairs = zip(roots, self._seeds, strict=True)
        self.outcome.loss = sum(float((root * seed).sum()) for root, seed in pairs) / backward.scale

    @property
    def _seeds(self) -> list[Tensor]:
        roots, seeds = self._backward.roots, self._backward.seeds
        if seeds and len(seeds) != len(roots):
            raise Unrepeatable("backward was given a gradient for only some of its outputs")
        ones = [torch.ones_like(self._tensors[root]) for root in roots]
        return [self._tensors[seed].detach() for seed in seeds] or ones

    def _do(self, piece: Line | Call) -> None:
        tensors = self._tensors
        if isinstance(piece, Line):
            play(piece, tensors)
            results = [tensors[value].cpu() for value in piece.outputs]
        elif piece.kind == "alias":
            results = [tensors[piece.inputs[0]]]
        else:
            shape = piece.outputs[0].shape or ()
            results = [torch.as_tensor(tensors[piece.inputs[0]]).detach().reshape(shape).clone()]
        for value, tensor in zip(piece.outputs, results, strict=False):
            self._keep(value, tensor)

    def _keep(self, value: Value, tensor: Tensor) -> None:
        self.outcome.values[value] = tensor.detach().clone()
        if value.leaf and value.requires_grad and not value.node:
            tensor = self._leaves.setdefault(value.leaf, tensor.detach().requires_grad_())
        number: Any = tensor.item() if value.dtype == "float" else None
        self._tensors[value] = tensor if number is None else number
        if value.node and value.node in self._edges and value.node not in self._live:
            self._match(value.node, tensor.grad_fn)
        for repeat in self._repeats.get(value, ()):
            self._keep(repeat, tensor)

    def _match(self, last: Node, its_twin: Any) -> None:
        """The inner nodes of a call have no tensor by which to know them, only their place."""
        pending = [(last, its_twin)]
        for node, live in pending:
            if live is None or len(live.next_functions) != len(self._edges[node]):
                raise Unrepeatable(f"torch makes another node in place of `{node.name}` here")
            self._live[node] = live
            for (target, _), (twin, _) in zip(self._edges[node], live.next_functions, strict=False):
                if target and not (target.leaf or target.values or target in self._live):
                    pending.append((target, twin))

    def differentiate(self, edges: Edges, tracked: Container[Node]) -> Outcome:
        """Along these edges alone. Of the recorded nodes, only the tracked would exist."""
        backward, outcome = self._backward, self.outcome
        roots = [self._tensors[root] for root in backward.roots]
        roots = [
            tensor if not root.node or root.node in tracked else tensor.detach()
            for root, tensor in zip(backward.roots, roots, strict=True)
        ]
        for node, live in self._live.items():
            live.register_hook(partial(self._passed, node, edges.get(node, ())))
        asked = {value: self._tensors[value] for value in backward.inputs if value in self._tensors}
        leaves = [leaf for leaf in self._leaves if not asked or any(v.leaf is leaf for v in asked)]
        wanted = [
            *(self._leaves[leaf] for leaf in leaves),
            *(t for v, t in asked.items() if v.node),
        ]
        try:
            # Given seeds, torch imports sympy, which takes most of a second.
            seeds = self._seeds if backward.seeds else None
            torch.autograd.backward(roots, seeds, inputs=wanted or None)
        except RuntimeError as error:
            outcome.error = error.with_traceback(None)
        for leaf in leaves:
            if (gradient := self._leaves[leaf].grad) is not None:
                outcome.arrived[leaf] = gradient.to_dense() / backward.scale
        self._live.clear()  # their hooks refer to this run, in a cycle that Python cannot see
        self._tensors.clear()
        return outcome

    def _passed(
        self,
        node: Node,
        edges: tuple[tuple[Node | None, int], ...],
        sent: Gradients,
        got: Gradients,
    ) -> Gradients:
        """A node with no edges lies behind a snip, and would never have run."""
        is_open = [target is not None for target, _ in edges] or [False] * len(sent)
        sent = tuple(each if goes else None for each, goes in zip(sent, is_open, strict=True))
        if edges:
            # A GradScaler's factor comes in at the root, so the first gradient is without it.
            is_root = any(root.node is node for root in self._backward.roots)
            self.outcome.flows[node] = self._unscaled(got, is_root), self._unscaled(sent)
        return sent

    def _unscaled(self, gradients: Gradients, is_seed: bool = False) -> Gradients:
        scale = 1 if is_seed else self._backward.scale
        return tuple(None if each is None else each.to_dense() / scale for each in gradients)
