"""Hints that make Graphviz draw a model narrow, with its data flowing straight down."""

from __future__ import annotations

import math

from gradexplorer.views.draw.scene import Edge, Scene
from gradexplorer.views.draw.torchviz_graph import Attributes

_WIDEST_ROW = 3
_MOST_STAIRS = 2
_LONGEST_COLUMN = 8

Pairs = list[tuple[str, str]]  # of nodes, the first to be placed above the second


def edge_hints(scene: Scene) -> dict[Edge, Attributes]:
    """Keeps the data's path straight, and stacks an operation's many weights in two rows."""
    computed = {edge.target for edge in scene.edges}
    position = {name: index for index, name in enumerate(scene.cards)}
    hints: dict[Edge, Attributes] = {}
    weights: dict[str, list[Edge]] = {}
    for edge in scene.edges:
        hints[edge] = {"weight": "4"} if edge.source in computed else {}
        if edge.source not in computed:
            weights.setdefault(edge.target, []).append(edge)
    for edges in weights.values():
        if len(edges) > _WIDEST_ROW:
            for edge in edges[1::2]:
                hints[edge] = {"minlen": "2"}
    # Cards come inputs first, so these are the edges of stubs.
    return hints | {e: {} for e in scene.edges if position[e.source] >= position[e.target]}


def stackings(scene: Scene) -> list[Pairs]:
    """The choices of pairs that put a frame's weights below its input.

    Left alone they sit beside the frame before. That saves height for a layer or two, but a deep
    stack becomes a staircase.
    """
    position = {name: index for index, name in enumerate(scene.cards)}
    computed = {edge.target for edge in scene.edges}
    entries: dict[str, str] = {}
    for edge in scene.edges:
        home = scene.homes.get(edge.target)
        if home and edge.source in computed and scene.homes[edge.source] != home:
            entries.setdefault(home, edge.source)
    pairs = [
        (entry, name)
        for name in scene.cards
        if name not in computed and (entry := entries.get(scene.homes.get(name, "")))
        if position[entry] < position[name]
    ]
    stairs = len({entry for entry, _ in pairs})
    return [[], pairs] if 0 < stairs <= _MOST_STAIRS else [pairs]


def idle_columns(scene: Scene) -> Pairs:
    """Pairs that list unused parameters downwards. With no edges they would make one long row."""
    frames = {frame.id for frame in scene.frames if frame.kind == "unused"}
    idle = [name for name in scene.cards if scene.homes.get(name) in frames]
    columns = math.ceil(len(idle) / _LONGEST_COLUMN)
    return list(zip(idle, idle[columns:], strict=False))
