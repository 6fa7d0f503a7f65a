"""Files a step's boxes under their modules, functions, expressions and calls.

A group holds an unbroken stretch of the running order, and a box with no input precedes its first
use. So every edge runs forwards, and no folding can show a loop that the program does not have.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from gradexplorer.model.dataflow import scopes_of
from gradexplorer.model.trace import Call, Scope, Site
from gradexplorer.views.graph.boxes import (
    LONGEST_EXPRESSION,
    Box,
    StepGraph,
    same_expression,
    span_of,
)
from gradexplorer.views.graph.groups import Group, GroupKind, Item


class _Level(NamedTuple):
    """One of the groups around a call."""

    key: Hashable
    kind: GroupKind
    label: str
    detail: str = ""


def nested(graph: StepGraph) -> Group:
    place = {box: index for index, box in enumerate(_with_penalties_last(graph.boxes))}
    sources: dict[Box, list[Box]] = {}  # by their first use
    for box in (box for box in graph.boxes if box.uses and not box.inputs):
        first = min((link.target for link in box.uses), key=place.__getitem__)
        sources.setdefault(first, []).append(box)
    nest, unused = _Nest(), list[Item]()
    for box in place:
        if box.leaf and not box.uses and not box.inputs and box not in graph.roots:
            unused.append(box)
        elif box.inputs or not box.uses:
            nest.add(box, sources.get(box, []))
    if unused:
        nest.top.children.append(Group("unused", "not in the graph", "", unused))
    nest.number_runs()
    return nest.top


def _with_penalties_last(boxes: list[Box]) -> list[Box]:
    """Just before they join the loss, so that the weights stay with their layers."""
    rank = {box: (place, place) for place, box in enumerate(boxes)}
    for box in reversed(boxes):
        if box.is_penalty and not box.module:
            rank[box] = min(rank[link.target][0] for link in box.uses), rank[box][1]
    return sorted(boxes, key=rank.__getitem__)


class _Nest:
    def __init__(self) -> None:
        self.top = Group("function", "")
        self._open: list[tuple[Hashable, Group]] = []  # around the latest box, outermost first
        self._ways: dict[Scope | None, list[_Level]] = {}
        self._modules: dict[Group, Hashable] = {}

    def add(self, box: Box, sources: list[Box]) -> None:
        way = self._way_to(box.call) if box.call else []
        groups = self._enter(way)
        for source in sources:
            depth = _depth_of(source, box.call, way)
            children = groups[depth].children
            children.insert(len(children) - (depth < len(way)), source)
        groups[-1].children.append(box)

    def number_runs(self) -> None:
        """Tells apart the runs of a module that ran more than once."""
        runs: dict[Hashable, int] = {}
        counts = Counter[str]()
        for group, scope in self._modules.items():
            if scope not in runs:
                runs[scope] = counts[group.label]
                counts[group.label] += 1
        for group, scope in self._modules.items():
            group.runs = range(runs[scope], runs[scope] + (counts[group.label] > 1))

    def _enter(self, way: list[_Level]) -> list[Group]:
        pairs = enumerate(zip(way, self._open, strict=False))
        parted = (depth for depth, (level, (key, _)) in pairs if level.key != key)
        del self._open[next(parted, len(way)) :]
        for level in way[len(self._open) :]:
            group = Group(level.kind, level.label, level.detail)
            (self._open[-1][1] if self._open else self.top).children.append(group)
            self._open.append((level.key, group))
            if level.kind == "module":
                self._modules[group] = level.key
        return [self.top, *(group for _, group in self._open)]

    def _way_to(self, call: Call) -> list[_Level]:
        missing, scope = [], call.scope
        while scope is not None and scope not in self._ways:
            missing.append(scope)
            scope = scope.parent
        way = self._ways.get(scope, [])
        for inner in reversed(missing):
            label = inner.name if inner.kind == "module" else f"{inner.name}()"
            detail = "" if inner.type_name == inner.name else inner.type_name
            around = _expression(inner.parent, inner.site, "")
            way = self._ways[inner] = [*way, *around, _Level(inner, inner.kind, label, detail)]
        return [*way, *_expression(call.scope, call.site, call.via), _Level(call, "call", call.op)]


def _expression(scope: Scope | None, site: Site | None, via: str) -> list[_Level]:
    """Gathers all that one expression of the user's sets going, such as `dist.sample()`."""
    if site is None or (scope and same_expression(site, scope.site)):
        return []  # this scope is itself inside that expression
    text = " ".join(site.expression.split())
    label = f"{site.callee}(…)" if site.callee and len(text) > LONGEST_EXPRESSION else text
    return [_Level(span_of(site), "expression", label or via or "…")]


def _depth_of(source: Box, use: Call | None, way: list[_Level]) -> int:
    """Parameters, buffers and nameless constants sit beside their first use.

    A named tensor or an argument sits in the innermost scope that both made it and uses it.
    """
    if use is None:
        return 0
    made = source.call
    is_argument = made is not None and use.scope is not None and made.scope is use.scope.parent
    if source.is_parameter or not (source.name.isidentifier() or is_argument):
        return len(way) - 1
    scopes = set(scopes_of(made)) if made else set()
    return max((depth for depth, level in enumerate(way, 1) if level.key in scopes), default=0)
