"""Finds the work that only adds a function of the weights to the loss, such as weight decay.

It is no part of the model: it makes no layer, and must not crowd the model out of the picture.
"""

from __future__ import annotations

from gradexplorer.operations import has
from gradexplorer.views.graph.boxes import Box


def mark_penalties(boxes: list[Box]) -> None:
    """`boxes` are in running order."""
    of_weights = {
        box for box in boxes if box.is_parameter or (box.leaf and not box.inputs and box.node)
    }
    for box in boxes:
        if box.inputs and _meets_no_data(box, of_weights):
            of_weights.add(box)
    for box in reversed(boxes):
        if box in of_weights and not box.leaf and box.uses:
            onward = (link.target for link in box.uses)
            box.is_penalty = all(
                each.is_penalty or (each not in of_weights and _are_scalars(box, each))
                for each in onward
            )
    # A weight that does nothing else, such as a loss's own temperature, is a layer of its own.
    for box in boxes:
        sources = [link.source for link in box.inputs if link.source in of_weights]
        box.is_penalty = box.is_penalty and any(
            each.is_penalty or (each.leaf and not all(use.target.is_penalty for use in each.uses))
            for each in sources
        )


def _meets_no_data(box: Box, of_weights: set[Box]) -> bool:
    """Constants may join in: numbers, and tensors of a weight's shape, such as its old value."""
    sources = [link.source for link in box.inputs]
    shapes = {source.shape for source in sources if source in of_weights}
    fitting = {(), (1,)} if has(box.call, "layer") else {(), (1,), *shapes}
    others = (source for source in sources if source not in of_weights)
    return bool(shapes) and all(each.role != "tracked" and each.shape in fitting for each in others)


def _are_scalars(*boxes: Box) -> bool:
    return all(box.shape in ((), (1,)) for box in boxes)
