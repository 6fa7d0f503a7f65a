"""Finds a box's value and gradient in the store."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Literal

from gradexplorer.model.dataflow import depth_of
from gradexplorer.model.finding import Report
from gradexplorer.model.store import Held
from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.graph.build import build, default_step, left_out, step_key

Side = Literal["value", "gradient"]

_SUGGESTED = 5


def ticket_of(graph: StepGraph, box: Box, output: int, side: Side) -> int:
    value, step = box.values[output] if box.values else None, graph.step
    if side == "value":
        state = step.leaves.get(box.leaf) if box.leaf else None
        return value.ticket if value else state.idle_ticket if state else 0
    node, number = (value.node, value.output_nr) if value else (box.node, 0)
    for backward in reversed(step.passes):
        if box.leaf is not None and box.leaf in backward.arrived:
            return backward.tickets.get(box.leaf, 0)
        if box.leaf is None and node in backward.flows:
            return (*backward.flows[node].tickets[number:], 0)[0]
    return 0


def held_by(graph: StepGraph, box: Box, output: int, side: Side) -> Held:
    """Or a `LookupError` that says why not, and how to get it."""
    store, ticket = graph.trace.store, ticket_of(graph, box, output, side)
    if (held := store.get(ticket)) is not None:
        return held
    subject = f"`{box.label}` in step {graph.step.index:,}"
    if side == "value" and not box.values and not box.leaf and store.is_recorded:
        result = graph.box_of(next(iter(box.call.outputs), None)) if box.call else None
        instead = f" The call's result is `{result.id}`." if result else ""
        raise LookupError(f"{subject} lies inside one call, so its value was never seen.{instead}")
    if side == "gradient" and not (box.gradients and box.gradients[output]):
        reason = box.why or ("unused" if box.role == "tracked" else "it does not require grad")
        raise LookupError(f"{subject} has no gradient: {reason}. The findings may tell why.")
    why = store.why_missing(ticket, graph.step.index, box.name or box.module)
    raise LookupError(f"The {side} of {subject} is not there. {why}")


def fetch(report: Report, node: str, step: int | None, side: Side) -> Held:
    """Of several nodes with one name it takes the last that the outermost code made.

    A library gives a name again to each view and cast, so of its names it takes the first.
    """
    if not isinstance(node, str):
        raise TypeError(
            f"A node is given by its `id` or its `name` in `run.nodes`, as a string, but this is a "
            f"{type(node).__name__}."
        )
    steps = [(trace, each) for trace in report.traces for each in trace.steps]
    by_id = [pair for pair in steps if step_key(*pair) == node.rpartition("n")[0]]
    if by_id and step not in (None, by_id[0][1].index):
        raise LookupError(f"The id {node!r} is of step {by_id[0][1].index}, not of step {step}.")
    chosen = [pair for pair in steps if pair[1].index == step]
    pair = next(iter(by_id or chosen), default_step(report) if step is None else None)
    if pair is None:
        kept = ", ".join(str(each.index) for _, each in steps) or "none"
        counts_alike = all(each.optimizer_step in (None, each.index) for _, each in steps)
        start = (
            f"`start={step}`"
            if counts_alike
            else "its `optimizer_step` in `run.history` as `start=`"
        )
        wish = f" To keep it, record with {start}." if step is not None else ""
        raise LookupError(f"That step was not kept. Those that were: {kept}.{wish}")
    graph = build(*pair, report.findings)
    for boxes in _drawn_then_others(graph):
        if found := [box for box in boxes if node in (box.id, box.name, *_names_of(box))]:
            own = [box for box in reversed(found) if any(v.name == node for v in box.values)]
            box = min(own, key=lambda each: depth_of(each.call), default=found[0])
            is_other = node != box.name and node in _names_of(box)
            return held_by(graph, box, _names_of(box).index(node) if is_other else box.output, side)
    known = {box.name for boxes in _drawn_then_others(graph) for box in boxes if box.name}
    near = [*sorted(name for name in known if node in name), *get_close_matches(node, known)]
    hint = ", ".join(map(repr, list(dict.fromkeys(near))[:_SUGGESTED]))
    raise LookupError(
        f"No node of step {graph.step.index:,} has the id or the name {node!r}. "
        + (f"Those like it: {hint}." if hint else "`run.nodes` lists them.")
    )


def _names_of(box: Box) -> list[str]:
    return [value.name or value.library_name for value in box.values]


def _drawn_then_others(graph: StepGraph) -> Iterator[list[Box]]:
    yield graph.boxes
    yield left_out(graph)
