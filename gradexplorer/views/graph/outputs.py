"""Chooses the box whose figures stand for a group: one that leaves it, on the way to the loss."""

from __future__ import annotations

import math

from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.graph.groups import Group, Item, boxes_in, outer_first, output_of


def choose_outputs(top: Group, graph: StepGraph) -> None:
    place = {box: index for index, box in enumerate(boxes_in(top))}
    needed_until: dict[Box, float] = dict.fromkeys(graph.roots, math.inf)
    for box in reversed(place):
        if onward := [place[link.target] for link in box.uses if link.target in needed_until]:
            needed_until.setdefault(box, max(onward))

    def merit(box: Box) -> tuple[bool, ...]:
        """Beside the data, a group may hand on a weight, a mask or an auxiliary loss."""
        is_computed, is_tracked = bool(box.inputs), box.role in ("tracked", "leaf")
        is_data = not box.is_penalty and box.shape != ()
        return needed_until.get(box) == math.inf, is_computed, is_tracked, is_data

    leaving: dict[Item, list[Box]] = {box: [box] for box in place}
    end: dict[Item, int] = dict(place.items())
    for group in (group for group in reversed(outer_first(top)) if group.children):
        end[group] = end[group.children[-1]]
        inner = (box for child in group.children for box in leaving.pop(child))
        leaving[group] = [box for box in inner if needed_until.get(box, -1) > end[group]]
        candidates = leaving[group] or [output_of(child) for child in group.children]
        group.output = max(reversed(candidates), key=merit)
