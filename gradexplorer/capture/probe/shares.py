"""Splits the gradient among the terms of the loss."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge

from gradexplorer.capture.probe.passes import Kept, play
from gradexplorer.capture.tape.player import Player
from gradexplorer.capture.tape.script import Slot
from gradexplorer.model.trace import Backward, Value

MAX_TERMS = 8  # each costs a backward pass


class _Made(NamedTuple):
    """A value as it was made, although `loss += ...` may write into its tensor later."""

    edge: GradientEdge
    copy: Tensor


def split_gradient(tape: Kept, backward: Backward) -> None:
    """Sets each term's `share`, on the weights that the most terms reach."""
    wanted = {backward.roots[0], *(part for term in backward.terms for part in term.parts)}
    replay, made = Player(), dict[Value, _Made]()
    for entry in tape.entries:
        play(replay, entry)
        for slot, value in zip(entry.outputs, entry.values, strict=True):
            if value is not None and value in wanted and value not in made:
                made[value] = _Made(get_gradient_edge(replay[slot]), replay[slot].clone())
    weights = [replay[slot] for slot in _weights_of(tape)]
    if len(made) < len(wanted) or not weights:
        return
    loss = made[backward.roots[0]].copy
    norms = [_norms(loss, [made[part] for part in term.parts], weights) for term in backward.terms]
    reached = [sum(norm > 0 for norm in column) for column in zip(*norms, strict=True)]
    shared = [index for index, count in enumerate(reached) if count == max(*reached, 2)]
    sizes = [math.hypot(*(row[index] for index in shared)) for row in norms]
    if math.isfinite(sum(sizes)):
        for term, size in zip(backward.terms, sizes, strict=True):
            term.share = size / sum(sizes) if size else None


def _weights_of(tape: Kept) -> list[Slot]:
    """Beside parameters, other leaves are points at which derivatives are taken."""
    slots = dict.fromkeys(slot for entry in tape.entries for slot in entry.inputs)
    leaves = {s: s.value.leaf for s in slots if s.is_weight and s.value and s.value.requires_grad}
    return [slot for slot, leaf in leaves.items() if leaf and leaf.is_parameter] or list(leaves)


def _norms(loss: Tensor, parts: list[_Made], weights: list[Tensor]) -> list[float]:
    edges, copies = zip(*parts, strict=True)
    slopes = torch.autograd.grad(loss.sum(), edges, retain_graph=True)
    gradients = torch.autograd.grad(copies, weights, slopes, retain_graph=True, allow_unused=True)
    return [0.0 if each is None else float(each.abs().float().norm()) for each in gradients]
