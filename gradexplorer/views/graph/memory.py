"""What each node keeps alive for backward. A storage counts for the first node that saves it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from gradexplorer.model.dataflow import is_weight
from gradexplorer.model.trace import Site
from gradexplorer.views.graph.boxes import Box, StepGraph


def saved_bytes(graph: StepGraph, others: Iterable[Box] = ()) -> dict[Box, int]:
    """Nothing, where torch or the record does not tell."""
    boxes = [*graph.boxes, *others]
    if any(box.node and not box.leaf and box.node.holds is None for box in boxes):
        return {}
    has_parameters = any(leaf.is_parameter for leaf in graph.step.leaves)
    sizes, counted = dict.fromkeys(boxes, 0), set[int]()
    for box in boxes:
        for storage, size, leaf in (box.node.holds if box.node else None) or ():
            if storage not in counted and not (leaf and is_weight(leaf, has_parameters)):
                counted.add(storage)
                sizes[box] += size
    return sizes


def by_line(sizes: dict[Box, int]) -> list[tuple[Site | None, int, list[Box]]]:
    """The heaviest first, each with its boxes. Inside a library its own lines count."""
    totals, boxes = Counter[object](), dict[object, list[Box]]()
    for box, size in sizes.items():
        if size:
            site = _site_of(box)
            key = site and (site.filename, site.lineno)
            totals[key] += size
            boxes.setdefault(key, []).append(box)
    return [(_site_of(boxes[key][0]), total, boxes[key]) for key, total in totals.most_common()]


def _site_of(box: Box) -> Site | None:
    return (box.call and box.call.library_site) or box.site
