"""The panel of what trains what, and the ways along which gradients travel."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gradexplorer.model.dataflow import lines_of_loss
from gradexplorer.model.learning import Pull
from gradexplorer.model.trace import Leaf, Step, total_of
from gradexplorer.views.graph.boxes import Box, Link, StepGraph
from gradexplorer.views.graph.build import step_key
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.graph.reach import Term, cut_between, terms_of
from gradexplorer.views.numbers import encode
from gradexplorer.views.page.schema import ReachCell, ReachData, ReachRow
from gradexplorer.views.sites import place

_MOST_ROWS, _MOST_TERMS = 48, 8


def reach_data(
    folding: Folding, parameters: Sequence[Box], others: Sequence[StepGraph]
) -> ReachData:
    """`others` are the steps of the run's other losses, such as a GAN's."""
    graph = folding.graph
    graphs = sorted((graph, *others), key=lambda each: each.step.index)
    terms = [(each, t) for each in graphs for t in terms_of(each.trace, each.step)][:_MOST_TERMS]
    homes = {group: number for number, group in enumerate(dict.fromkeys(folding.parent.values()))}
    firsts = {folding.parent[box]: box for box in graph.boxes}
    numbers = {box: number for number, box in enumerate(graph.boxes)}
    rows = _rows(parameters)
    is_unsized = any(term.reached - term.norms.keys() for _, term in terms)
    return {
        "terms": [
            {"name": term.name, "box": each.id_of(term.value), "step": each.step.index}
            for each, term in terms
        ],
        "rows": [_row(name, boxes, [term for _, term in terms]) for name, boxes in rows.items()],
        "caveat": _UNSIZED * (is_unsized and graph.trace.source == "capture"),
        "feeds": [[numbers[x.source] for x in box.inputs if _carries(x)] for box in graph.boxes],
        "homes": [homes[folding.parent[box]] for box in graph.boxes],
        "paths": [[g.id for g in folding.around(firsts[h])] if h in firsts else [] for h in homes],
    }


_UNSIZED = (
    "A term's own size takes a replay, which a custom Function or a hook can rule out. For a step "
    "that does not fit the store, record with `probe=True`."
)


def other_losses(graph: StepGraph) -> list[str]:
    """The keys of the nearest kept step of each."""

    def loss_of(step: Step) -> object:
        return step.backward and lines_of_loss(step.backward)

    index = graph.step.index
    steps = sorted(graph.trace.steps, key=lambda step: -abs(step.index - index))
    nearest = {loss_of(step): step for step in steps if step.backward}
    nearest.pop(loss_of(graph.step), None)
    return [step_key(graph.trace, step) for step in nearest.values()][-_MOST_TERMS + 1 :]


def _carries(link: Link) -> bool:
    return link.slot is not None and (link.health != "none" or link.target.health == "none")


def _rows(parameters: Sequence[Box]) -> dict[str, list[Box]]:
    """By layer, or by shorter paths until they are few."""
    paths = {box: (box.module or box.label).split(".") for box in parameters}
    rows: dict[str, list[Box]] = {}
    for depth in range(max(map(len, paths.values()), default=0), 0, -1):
        rows = {}
        for box in sorted(parameters, key=lambda box: int(box.id.rpartition("n")[2])):
            rows.setdefault(".".join(paths[box][:depth]), []).append(box)
        if len(rows) <= _MOST_ROWS:
            break
    return rows


def _row(name: str, boxes: list[Box], terms: list[Term]) -> ReachRow:
    leaves = [box.leaf for box in boxes if box.leaf]
    trainable = [box.leaf for box in boxes if box.leaf and box.role != "frozen"]
    cells = [_cell(term, leaves, trainable) for term in terms]
    return {"name": name, "box": boxes[0].id, "cells": cells}


def _cell(term: Term, leaves: list[Leaf], trainable: list[Leaf]) -> ReachCell:
    reached = [leaf for leaf in leaves if leaf in term.reached]
    cut = next(filter(None, (cut_between(term, leaf) for leaf in leaves)), None)
    pulls = [term.pulls[leaf] for leaf in reached if leaf in term.pulls]
    is_sized = reached and all(leaf in term.norms for leaf in reached)
    norm = total_of(term.norms[leaf] for leaf in reached) if is_sized else math.nan
    rest, dot = math.hypot(*(each.rest for each in pulls)), sum(each.dot for each in pulls)
    cosine = Pull(norm, rest, dot).cosine
    return {
        "reached": len(reached),
        "of": max(len(trainable), len(reached)),
        "cut": cut.label if cut else None,
        "cutAt": place(cut.site) if cut and cut.site else None,
        "norm": encode(norm) if is_sized else None,
        "cosine": None if cosine is None else round(cosine, 3),
    }
