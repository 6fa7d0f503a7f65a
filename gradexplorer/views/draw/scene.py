"""What one picture holds: the boxes and folded groups in sight, and the edges between them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from gradexplorer.model.trace import Health
from gradexplorer.views.draw.cards import Card, card_of, clipped, stub_of
from gradexplorer.views.graph.boxes import Box, Link, StepGraph, worst
from gradexplorer.views.graph.folding import SMALL, UNFOLDED, Folding
from gradexplorer.views.graph.groups import Group, Item, Opened, boxes_in

# Edges from one node to more than this many others make Graphviz crawl and the picture a tangle.
_MOST_USES = 6


@dataclass(slots=True, eq=False)
class Edge:
    source: str
    target: str
    health: Health
    cut: bool
    inferred: bool
    label: str
    blamed: bool  # other cuts may be harmless
    links: list[Link]
    handle: str = ""  # by which the page names it, if it can be snipped

    @property
    def carries(self) -> list[Box]:
        """The boxes that it starts from."""
        return list(dict.fromkeys(link.source for link in self.links))


@dataclass(slots=True, eq=False)
class Scene:
    cards: dict[str, Card] = field(default_factory=dict)  # by id, inputs first
    items: dict[str, Item] = field(default_factory=dict)  # what each card shows
    edges: list[Edge] = field(default_factory=list)
    frames: list[Group] = field(default_factory=list)  # the open groups, outer before inner
    homes: dict[str, str] = field(default_factory=dict)  # the frame around each card and frame
    holders: dict[Box, str] = field(default_factory=dict)  # the card that stands for each box


def unfolded(graph: StepGraph) -> Scene:
    scene = Scene()
    _add_items(scene, graph, list(graph.boxes))
    return scene


def folded(folding: Folding, opened: Opened) -> Scene:
    scene = Scene()
    items = folding.visible(opened)
    _add_items(scene, folding.graph, items)
    scene.frames = [group for group in folding.groups.values() if group in opened]
    scene.homes = {item.id: folding.parent[item].id for item in (*items, *scene.frames)}
    if len(folding.graph.boxes) > UNFOLDED:
        _drop_shared_parameters(scene)
    _thin_out_hubs(scene, large=len(folding.graph.boxes) > SMALL)
    _line_up_gauges(scene)
    return scene


def _line_up_gauges(scene: Scene) -> None:
    """Folded groups of one width read as a bar chart."""
    groups = {
        name: card for name, card in scene.cards.items() if card.kind == "group" and card.size
    }
    widest = max((card.width for card in groups.values()), default=0)
    scene.cards |= {
        name: replace(card, room=(widest, card.height)) for name, card in groups.items()
    }


def _add_items(scene: Scene, graph: StepGraph, items: list[Item]) -> None:
    for item in items:
        scene.cards[item.id], scene.items[item.id] = card_of(item), item
        scene.holders.update(dict.fromkeys(boxes_in(item), item.id))
    merged: dict[tuple[str, str, bool], Edge] = {}
    for link in graph.links:
        source, target = scene.holders[link.source], scene.holders[link.target]
        if source == target:
            continue
        # A cut stays an edge of its own, so that folding never hides it behind a healthy one.
        ends = source, target, link.cut is not None
        edge = merged.get(ends)
        if edge and (source != link.source.id or target != link.target.id):
            if link.health != edge.health:
                edge.health = worst((edge.health, link.health))
            edge.blamed |= link.blamed
            edge.links.append(link)
            continue
        words = [clipped(link.cut.label)] if link.cut else []
        label = ", ".join([*words, "inferred"] if link.inferred else words)
        look = link.health, ends[2], link.inferred, label, link.blamed
        merged[ends] = Edge(source, target, *look, [link])
        scene.edges.append(merged[ends])


def _drop_shared_parameters(scene: Scene) -> None:
    """A module that runs twice holds its weights both times: no edge need join the two runs."""
    shared = [
        edge
        for edge in scene.edges
        if scene.cards[edge.source].kind == "group"
        and all(box.is_parameter for box in edge.carries)
    ]
    _shorten(scene, shared)
    for edge in shared:  # those that are left would pass for the group's output
        edge.label = edge.label or "weights"


def _thin_out_hubs(scene: Scene, large: bool) -> None:
    """Keeps only the first edge from a much-used node, such as a recurrent weight or a mask."""
    uses: dict[str, list[Edge]] = {}
    for edge in scene.edges:
        uses.setdefault(edge.source, []).append(edge)
    hubs = [
        edges
        for edges in uses.values()
        if len(edges) > _MOST_USES
        or (large and all(box.inert for edge in edges for box in edge.carries))
    ]
    _shorten(scene, [edge for edges in hubs for edge in edges[1:]])


def _shorten(scene: Scene, edges: list[Edge]) -> None:
    """A box gets a stub of each source beside it. A folded group is taken to hold its stubs."""
    feeders = Counter(edge.target for edge in scene.edges)
    replacements: dict[Edge, list[Edge]] = {}
    for edge in edges:
        if edge.cut:
            continue
        if scene.cards[edge.target].kind == "box" and len(edge.carries) <= _MOST_USES:
            replacements[edge] = [_from_stub(scene, box, edge) for box in edge.carries]
        elif scene.cards[edge.target].kind == "group" and feeders[edge.target] > 1:
            feeders[edge.target] -= 1  # never leave a group floating
            replacements[edge] = []
    scene.edges = [new for edge in scene.edges for new in replacements.get(edge, [edge])]


def _from_stub(scene: Scene, box: Box, edge: Edge) -> Edge:
    name = f"{box.id}u{len(scene.cards)}"
    scene.cards[name], scene.items[name] = stub_of(card_of(box)), box
    scene.homes[name] = scene.homes[edge.target]
    return replace(edge, source=name, links=[link for link in edge.links if link.source is box])
