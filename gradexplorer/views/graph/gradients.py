"""Gives each box its gradient, its health and, where the gradient is None, the reason."""

from __future__ import annotations

from collections.abc import Container

from gradexplorer.model.trace import Event, EventKind, Flow, Leaf, Node, Stats, Step, health_of
from gradexplorer.views.graph.boxes import Box, Reason, StepGraph, badness, worst

# A gradient is measured as backward leaves it.
CHANGES: dict[EventKind, str] = {"clip": "before clipping", "assign": "before a change by hand"}


def measure(graph: StepGraph, boxes: list[Box]) -> None:
    step = graph.step
    reached = {node for backward in step.passes for node in backward.nodes}
    lost = cleared_before_use(step)
    # `explore` sees the .grad of leaves, but not what once flowed through the other nodes.
    unseen = graph.trace.source == "explore" and any(s.grad for s in step.leaves.values())
    for box in boxes:
        state = step.leaves.get(box.leaf) if box.leaf else None
        if box.leaf:
            trainable = state.trainable if state else box.leaf.trainable
            box.idle = state.idle if state else None
            box.role = "leaf" if trainable or box.node else "frozen"
        elif box.node or any(value.requires_grad for value in box.values):
            box.role = "tracked"
        if box.role in ("frozen", "untracked"):
            box.why = "frozen" if box.role == "frozen" else None
            continue
        if box.leaf:
            _measure_leaf(graph, box, box.leaf)
        else:
            _measure_node(step, box)
        if box.leaf in lost and box.gradient:
            box.health, box.why = "none", "cleared"
        elif box.health == "none" and unseen and not box.leaf:
            box.health = "unknown"
        elif box.health == "none":
            box.why = _reason(step, _node_of(box) in reached)


def spread(graph: StepGraph) -> None:
    """Colours the links, and names the cut behind each starved box."""
    for link in graph.links:
        if link.slot is not None and link.target.node:
            flow = _flow(graph.step, link.target.node)
            if flow and link.slot < len(flow.outgoing):
                link.gradient = flow.outgoing[link.slot]
                link.health = health_of(link.gradient)
            else:
                link.health = "unknown" if link.target.health == "unknown" else "none"
    for box in graph.boxes:
        finite = not any(value.stats and value.stats.non_finite for value in box.values)
        untracked = box.role in ("untracked", "frozen")
        box.inert = untracked and finite and all(link.source.inert for link in box.inputs)
    reaches_root = set(graph.roots)
    for box in reversed(graph.boxes):
        onward = [link for link in box.uses if link.target in reaches_root]
        if onward:
            reaches_root.add(box)
        if box.health in ("none", "untracked"):
            cuts = (link.cut or link.target.cut_by for link in onward)
            box.cut_by = next((cut for cut in cuts if cut), None)
            if box.why == "unused" and onward:
                box.why = "cut"


def clearings(step: Step) -> dict[Leaf, Event]:
    """For each leaf, the event that first cleared the gradient which this step gave it."""
    return _first_after_backward(step, ("clear",))


def later_changes(step: Step) -> dict[Leaf, Event]:
    """For each leaf whose `.grad` the program went on to change, the first event that did."""
    return _first_after_backward(step, CHANGES)


def _first_after_backward(step: Step, kinds: Container[EventKind]) -> dict[Leaf, Event]:
    found: dict[Leaf, Event] = {}
    for event in step.events:
        if event.kind in kinds and step.backward and event.time > step.backward.event.time:
            for leaf in event.leaves:
                found.setdefault(leaf, event)
    return found


def cleared_before_use(step: Step) -> set[Leaf]:
    """Leaves whose gradient was gone when the program first came to use it."""
    cleared = clearings(step)
    used: set[Leaf] = set()
    lost: set[Leaf] = set()
    for event in step.events:
        if step.backward and event.time > step.backward.event.time:
            if event.kind in ("step", "update"):
                used.update(event.leaves)
            if event.kind in ("step", "read", "clip"):
                lost.update(
                    leaf
                    for leaf in event.missing
                    if leaf in cleared and cleared[leaf].time < event.time and leaf not in used
                )
    return lost


def _node_of(box: Box) -> Node | None:
    if box.leaf:
        return box.leaf.node
    return box.node or (box.values[0].node if box.values else None)


def _flow(step: Step, node: Node | None) -> Flow | None:
    for backward in reversed(step.passes):
        if node in backward.flows:
            return backward.flows[node]
    return None


def _measure_node(step: Step, box: Box) -> None:
    flow = _flow(step, _node_of(box))
    incoming = flow.incoming if flow else ()
    numbers = [value.output_nr for value in box.values] or [0]
    box.gradients = tuple(incoming[n] if n < len(incoming) else None for n in numbers)
    # An output that nothing used does not make the whole node look starved.
    arrived = [(badness(g.health), -i) for i, g in enumerate(box.gradients) if g]
    if arrived:
        box.output = -max(arrived)[1]
    box.health = worst([g.health for g in incoming if g] or ["none"])


def _measure_leaf(graph: StepGraph, box: Box, leaf: Leaf) -> None:
    state = graph.step.leaves.get(leaf)
    arrivals = (backward.arrived.get(leaf) for backward in reversed(graph.step.passes))
    gradient: Stats | None = next((stats for stats in arrivals if stats), None)
    if state and graph.trace.source == "explore":
        gradient = state.grad
    elif state and state.grad and (state.before or graph.trace.world_size > 1):
        box.total = state.grad
        box.stale = gradient is None and state.before is not None
    box.gradients = (gradient,)
    box.health = health_of(gradient)
    if box.total and box.total.non_finite:
        box.health = box.total.health


def _reason(step: Step, reached: bool) -> Reason:
    backward = step.backward
    if backward is None:
        return "backward never ran"
    if not reached:
        return "unused"
    if backward.failure:
        return "backward raised"
    return "not requested" if backward.inputs else "dropped"
