"""The figures of one backward pass, as they are known while the program runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from gradexplorer.model.trace import NO_GRADIENT, Leaf, total_of


@dataclass(slots=True)
class Reading:
    step: int
    series: int  # which of History.losses
    loss: float | None
    norms: Mapping[Leaf, float]
    accumulates: bool


def by_layer(norms: Mapping[Leaf, float]) -> dict[str, float]:
    """The norm of each module's own gradients together. A bare tensor is a layer of its own."""
    layers: dict[str, list[float]] = {}
    for leaf, norm in norms.items():
        if norm != NO_GRADIENT:
            layers.setdefault(leaf.module or leaf.name or "tensor", []).append(norm)
    return {layer: total_of(own) for layer, own in layers.items()}
