"""Chooses what belongs in a step's picture.

That is whatever the roots reach, through autograd and across cuts, and whatever a finding points
at. The walk stops at the first box of an earlier step, and at a parameter.
"""

from __future__ import annotations

from collections.abc import Sequence

from gradexplorer.model.finding import Anchor, Finding, Report
from gradexplorer.model.trace import Call, Leaf, Node, Step, Trace, Value
from gradexplorer.views.graph.boxes import Box, Key, Link, StepGraph, key_of
from gradexplorer.views.graph.faults import mark_faults, place_finding
from gradexplorer.views.graph.gradients import measure, spread
from gradexplorer.views.graph.landmarks import add_landmarks
from gradexplorer.views.graph.penalties import mark_penalties


def step_key(trace: Trace, step: Step) -> str:
    return f"s{step.index}" if trace.rank is None else f"r{trace.rank}s{step.index}"


def default_step(report: Report) -> tuple[Trace, Step] | None:
    """The top finding's step, else the latest with a backward pass."""
    steps = [(trace, step) for trace in report.traces for step in trace.steps]
    anchor = report.findings[0]._anchor if report.findings else None
    for trace, step in steps:
        if anchor and step is anchor.step:
            return trace, step
    own = [pair for pair in steps if pair[0] is steps[0][0]]
    candidates = [pair for pair in own if pair[1].passes] or own
    return candidates[-1] if candidates else None


def build(trace: Trace, step: Step, findings: Sequence[Finding]) -> StepGraph:
    """`findings` are all the report's. Those of this step get their place in the graph."""
    anchors = {i: f._anchor for i, f in enumerate(findings) if f._anchor and f._anchor.step is step}
    roots = _roots(step)
    walk = _Walk(step, roots, list(anchors.values()))
    unused = [leaf for leaf, state in step.leaves.items() if state.trainable]
    for item in (*roots, *walk.anchored, *unused):
        walk.visit(item)
    boxes = _in_running_order(walk.finished)
    key = step_key(trace, step)
    for number, box in enumerate(boxes):
        box.id = f"{key}n{number}"
    links = [link for box in boxes for link in box.inputs]
    root_boxes = list(dict.fromkeys(walk.index[key_of(root)] for root in roots))
    graph = StepGraph(trace, step, key, boxes, links, root_boxes, walk.index)
    measure(graph, boxes)
    spread(graph)
    mark_penalties(boxes)
    graph.findings = {index: place_finding(graph, findings[index]) for index in anchors}
    mark_faults(graph)
    add_landmarks(graph)
    return graph


def left_out(graph: StepGraph) -> list[Box]:
    """Boxes, without links, for the step's operations and leaves that are not in its picture."""
    step = graph.step
    found: dict[Key, Box] = {}
    others: list[Box] = []

    def add(item: Key) -> None:
        key = key_of(item)
        if key not in graph.index and key not in found:
            found[key] = _new_box(key, step)
            others.append(found[key])

    for leaf in step.leaves:
        add(leaf)
    for call in step.calls:
        for value in call.outputs:
            if value.node and value.node.call is call:
                for node in _nodes_of_call(value.node):
                    add(node)
            elif value.node or value.leaf:
                # A write to a leaf, or a tensor passed through: its box is another call's.
                holder = graph.box_of(value)
                if holder is None or holder.call is not call:
                    others.append(Box(None, value.leaf, call, (value,)))
            else:
                add(value)
        if not call.outputs:
            others.append(Box(None, None, call, ()))
    for number, box in enumerate(others, len(graph.boxes)):
        box.id = f"{graph.key}n{number}"
    measure(graph, others)
    return others


def parameter_boxes(graph: StepGraph) -> list[Box]:
    """Parameters, frozen or not, and the other leaves that require grad."""
    boxes = {box.leaf: box for box in graph.boxes if box.leaf}
    if not boxes.keys() >= graph.step.leaves.keys():
        boxes |= {box.leaf: box for box in left_out(graph) if box.leaf and not box.call}
    return [boxes[leaf] for leaf in dict.fromkeys((*graph.step.leaves, *boxes))]


def _nodes_of_call(last: Node) -> list[Node]:
    nodes = [last]
    for node in nodes:
        nodes += [n for n, _ in node.next if n and n.call is last.call and n not in nodes]
    return nodes[::-1]


def _roots(step: Step) -> list[Value]:
    roots = [root for backward in reversed(step.passes) for root in backward.roots]
    if roots or step.explored:
        return [*roots, *step.explored]
    made = [v for call in step.calls if call.kind != "update" for v in call.outputs if not v.leaf]
    tracked = [value for value in made if value.node]
    if not tracked:
        return made[-1:]
    used = {key_of(v) for value in tracked if value.call for v in value.call.inputs}
    return [value for value in reversed(tracked) if key_of(value) not in used]


def _new_box(key: Key, step: Step) -> Box:
    if isinstance(key, Node):
        return Box(key, None, key.call, key.values)
    if isinstance(key, Value):
        return Box(None, None, key.call, (key,))
    state = step.leaves.get(key)
    return Box(None, key, None, (state.value,) if state and state.value else ())


def _in_running_order(boxes: list[Box]) -> list[Box]:
    """Sorts by time. A box comes after its inputs, or if it has none just before its first use."""
    rank: dict[Box, tuple[int, int, int]] = {}
    for place, box in enumerate(boxes):
        # A write to a view renews the nodes of its siblings, which keep their earlier calls.
        fed = (rank[link.source][0] for link in box.inputs if link.source in rank)
        rank[box] = max(box.call.time if box.call else 0, *fed, 0), place, 1
    end = max((time for time, _, _ in rank.values()), default=0) + 1
    for place, box in enumerate(boxes):
        if not box.inputs:
            first_use = min((rank[link.target] for link in box.uses), default=(end, place, 1))
            rank[box] = (first_use[0], first_use[1], 0)
    return sorted(boxes, key=rank.__getitem__)


class _Walk:
    """A depth-first walk from outputs to inputs that makes boxes and links as it goes."""

    def __init__(self, step: Step, roots: list[Value], anchors: list[Anchor]) -> None:
        self.step = step
        self.index: dict[Key, Box] = {}
        self.finished: list[Box] = []
        self.anchored: list[Value | Node] = [
            item for anchor in anchors for item in (anchor.focus, anchor.node) if item
        ]
        path = [value for anchor in anchors for value in anchor.path]
        self.anchored += sorted(path, key=lambda value: value.call.time if value.call else 0)
        self._calls = {*step.calls, *(item.call for item in self.anchored if item.call)}
        self._autograd = _autograd_nodes(roots)
        self._rewrapped = self._rewrapped_leaves()

    def _rewrapped_leaves(self) -> dict[Leaf, Call]:
        """Leaves whose making is part of the story, such as `h.detach().requires_grad_()`."""
        made: dict[Leaf, Call] = {}
        after_cut: set[Value] = set()
        for call in self.step.calls:
            if call.cut or not after_cut.isdisjoint(call.inputs):
                after_cut.update(value for value in call.outputs if not value.node)
                for value in call.outputs:
                    if value.leaf and not value.leaf.is_parameter and _makes_leaf(call, value):
                        made.setdefault(value.leaf, call)
        for item in self.anchored:
            if isinstance(item, Value) and item.leaf and item.call:
                feeds = item.call.cut or not after_cut.isdisjoint(item.call.inputs)
                if feeds and _makes_leaf(item.call, item):
                    made.setdefault(item.leaf, item.call)
        return made

    def visit(self, item: Key) -> None:
        box, fresh = self._box(item)
        if not fresh:
            return
        stack = [(box, iter(self._sources(box)))]
        while stack:
            target, sources = stack[-1]
            for source_item, slot, inferred in sources:
                source, fresh = self._box(source_item)
                self._link(source, target, source_item, slot, inferred)
                if fresh:
                    stack.append((source, iter(self._sources(source))))
                    break
            else:
                self.finished.append(target)
                stack.pop()

    def _box(self, item: Key) -> tuple[Box, bool]:
        key = key_of(item)
        box = self.index.get(key)
        fresh = box is None
        if box is None:
            box = self.index[key] = _new_box(key, self.step)
        if box.leaf:
            box.call = self._rewrapped.get(box.leaf)
            if isinstance(item, Node):
                box.node = item
            elif isinstance(item, Value) and not box.values:
                box.values = (item,)
        return box, fresh

    def _sources(self, box: Box) -> list[tuple[Key, int | None, bool]]:
        """Each input, with its autograd slot and whether it was inferred."""
        call, node = box.call, None if box.leaf else box.node
        current = call in self._calls
        sources: list[tuple[Key, int | None, bool]] = []
        if node and (current or call is None or node in self._autograd):
            sources += [(n, slot, False) for slot, (n, _) in enumerate(node.next) if n]
        # The data inputs of a call that makes several nodes enter at its last one.
        if call and current and call.kind != "update" and (node is None or node.values):
            for value in dict.fromkeys((*call.inputs, *call.inferred)):
                inferred = value in call.inferred
                if node is None or inferred or not value.requires_grad:
                    sources.append((value, None, inferred))
        return sources

    @staticmethod
    def _link(source: Box, target: Box, item: Key, slot: int | None, inferred: bool) -> None:
        if source is target:
            return
        link = Link(source, target, slot, inferred=inferred)
        call = target.call
        if call and call.cut and isinstance(item, Value) and (target.leaf or not target.node):
            candidates = (*call.inputs, *call.inferred)
            live = next((value for value in candidates if value.requires_grad), None)
            if item.requires_grad or (live is None and item is candidates[0]):
                link.cut = call.cut
        source.uses.append(link)
        target.inputs.append(link)


def _makes_leaf(call: Call, value: Value) -> bool:
    return call.kind != "update" and all(source.leaf is not value.leaf for source in call.inputs)


def _autograd_nodes(roots: list[Value]) -> set[Node]:
    pending = [root.node for root in roots if root.node]
    reached = set(pending)
    while pending:
        for node, _ in pending.pop().next:
            if node and node not in reached:
                reached.add(node)
                pending.append(node)
    return reached
