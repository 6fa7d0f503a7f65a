"""Asks autograd which elements of the data one element of the prediction depends on."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge

from gradexplorer.capture.probe.passes import Kept, play
from gradexplorer.capture.tape.player import Player
from gradexplorer.capture.tape.script import Entry, Slot
from gradexplorer.model.dataflow import ancestors
from gradexplorer.model.trace import Backward
from gradexplorer.operations import Trait, has

# For each dimension of a tensor: its size, and the indices along it that the gradient reaches.
Support = list[tuple[int, list[int]]]
Point = tuple[Entry | None, Slot]  # a slot as that entry met it, or data as it came in

_MIXERS: tuple[Trait, ...] = "sequence", "distribution", "constant-over-one", "regroups"


class Reach:
    """A replay in which the data is tracked, and batch normalisation, meant to mix, is left out."""

    def __init__(self, tape: Kept, loss: Entry | None, prediction: Slot) -> None:
        entries = tape.entries[: tape.entries.index(loss)] if loss else tape.entries
        floats = frozenset(e.inputs[0] for e in entries if e.inputs and _is_data(e.inputs[0]))
        self.data: dict[Slot, Tensor] = {}  # with its numbers: for an embedding, the indices
        self.sources: dict[Slot, frozenset[Slot]] = {}  # the data that flows into each slot
        self.mixers: list[Entry] = []
        self._edges: dict[Point, GradientEdge] = {}
        self._replay = Player()
        for slot in floats:
            self._replay.tensors[slot] = self._replay[slot].requires_grad_().clone()
        for entry in entries:
            for slot in floats.intersection(entry.inputs).difference(self.data):
                self._add_data(slot, slot)
            self._run(entry)
        self.prediction = self._replay[prediction]

    def supports(self, weights: Tensor) -> dict[Point, Support]:
        """Where the gradient of the prediction, so weighted, is not zero."""
        edges = list(self._edges.values())
        gradients = torch.autograd.grad(
            self.prediction, edges, weights, retain_graph=True, allow_unused=True
        )
        return {
            point: _support(gradient)
            for point, gradient in zip(self._edges, gradients, strict=True)
            if gradient is not None and gradient.layout is torch.strided
            if gradient.isfinite().all() and gradient.any()
        }

    def _run(self, entry: Entry) -> None:
        fed = [slot for slot in entry.inputs if slot in self.sources]
        mixes = bool(fed) and (has(entry.call, *_MIXERS) or _spans_positions(entry, fed))
        if mixes:
            self._watch(entry, fed)
        if has(entry.call, "running-statistics"):
            self._replay.tensors[entry.outputs[0]] = self._replay[entry.inputs[0]].clone()
        else:
            play(self._replay, entry)
        if fed:
            sources = frozenset[Slot]().union(*(self.sources[slot] for slot in fed))
            self.sources.update(dict.fromkeys(entry.outputs or entry.inputs[:1], sources))
        elif has(entry.call, "looks-up") and entry.inputs[0].given is not None:
            self._add_data(entry.outputs[0], entry.inputs[0])
        if mixes and entry.outputs:
            self.mixers.append(entry)
            self._watch(entry, entry.outputs[:1])

    def _add_data(self, slot: Slot, numbers: Slot) -> None:
        assert numbers.given is not None
        self.data[slot], self.sources[slot] = numbers.given, frozenset([slot])
        self._watch(None, [slot])

    def _watch(self, entry: Entry | None, slots: Iterable[Slot]) -> None:
        for slot in slots:
            if (tensor := self._replay[slot]).requires_grad:
                self._edges[entry, slot] = get_gradient_edge(tensor)


def find_prediction(tape: Kept, backward: Backward) -> tuple[Entry | None, Slot] | None:
    """The call that compares it with its targets, if there is one, and the prediction."""
    lineage = {value.call for value in ancestors(backward.roots, lambda v: v.node is not None)}
    entries = [entry for entry in reversed(tape.entries) if entry.call in lineage]
    for trait in ("loss", "subtracts"):
        for entry in entries:
            operands = entry.inputs[:2]
            made = [slot for slot in operands if slot.given is None]
            if has(entry.call, trait) and (len(made), len(operands)) == (1, 2):
                if all(slot.value and slot.value.shape for slot in operands):
                    return entry, made[0]
            elif trait == "subtracts" and has(entry.call, "layer") and entry.outputs:
                return None, entry.outputs[0]
    return None


def _is_data(slot: Slot) -> bool:
    given = slot.given
    if given is None or slot.is_weight:
        return False
    return given.is_floating_point() and given.ndim > 1


def _spans_positions(entry: Entry, fed: list[Slot]) -> bool:
    """A convolution, or a product of two activations, as in attention."""
    return has(entry.call, "layer") and (len(fed) > 1 or has(entry.call, "channels-first"))


def _support(gradient: Tensor) -> Support:
    reached = gradient != 0
    return [
        (size, reached.movedim(dim, 0).reshape(size, -1).any(1).nonzero().view(-1).tolist())
        for dim, size in enumerate(gradient.shape)
    ]
