"""Paints a laid-out scene as SVG.

Colours are plain attributes, so a file looks right in any viewer. The page overrides them by class.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from xml.etree.ElementTree import Element, SubElement, tostring

from gradexplorer.views.draw import cards
from gradexplorer.views.draw.cards import (
    COLOURS,
    GAUGE_WIDTH,
    PADDING,
    ROW_HEIGHT,
    SIZE_WIDTH,
    Card,
    group_heading,
    text_width,
)
from gradexplorer.views.draw.dot import FRAME_HEADER
from gradexplorer.views.draw.layout import Geometry, Point, Route
from gradexplorer.views.draw.scene import Edge, Scene
from gradexplorer.views.graph.groups import Group
from gradexplorer.views.numbers import short

MARGIN = 14
FONT = "ui-monospace, Menlo, 'DejaVu Sans Mono', Consolas, 'Liberation Mono', monospace"
_CUT = COLOURS["nan"][0]


def add(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    """`class_` is class, and `font_size` is font-size."""
    element = SubElement(parent, tag)
    element.text = text
    for name, value in attributes.items():
        written = value if isinstance(value, str) else _number(value)
        element.set(name.rstrip("_").replace("_", "-"), written)
    return element


def canvas(width: float, height: float) -> Element:
    size = {"width": _number(width), "height": _number(height)}
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    svg.set("viewBox", f"0 0 {size['width']} {size['height']}")
    svg.set("font-family", FONT)
    svg.set("font-size", str(cards.SMALL_SIZE))
    return svg


def paint(scene: Scene, geometry: Geometry, culprits: Collection[str] = ()) -> Element:
    svg = canvas(geometry.width + 2 * MARGIN, geometry.height + 2 * MARGIN)
    layer = add(svg, "g", transform=f"translate({MARGIN} {MARGIN})")
    frames = [(frame, geometry.frames[frame.id]) for frame in scene.frames]
    for frame, (x, y, width, height) in frames:
        outline = add(layer, "rect", x=x, y=y, width=width, height=height, rx=9, class_="gx-frame")
        outline.attrib |= {"fill": "#8a94a6", "fill-opacity": "0.06", "stroke": "#d3d7de"}
        outline.set("data-id", frame.id)
    # Labelled edges come last, so that no line runs through a label.
    for number, edge in sorted(enumerate(scene.edges), key=lambda pair: bool(pair[1].label)):
        route = geometry.routes.get(number)
        if route is None:  # Graphviz sometimes gives up on an edge
            route = _straight(scene, geometry, edge)
        _edge(layer, edge, route)
    for frame, (x, y, _, _) in frames:
        _frame_title(layer, frame, x, y)
    for name, card in scene.cards.items():
        _card(layer, name, card, geometry.centres[name], name in culprits)
    return svg


def serialised(svg: Element) -> str:
    return tostring(svg, encoding="unicode")


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _path(*points: Point) -> str:
    return " ".join(f"{_number(x)},{_number(y)}" for x, y in points)


def _straight(scene: Scene, geometry: Geometry, edge: Edge) -> Route:
    start, (x, y) = geometry.centres[edge.source], geometry.centres[edge.target]
    top = y - scene.cards[edge.target].height / 2
    end = x, top - 7
    return Route([start, start, end, end], (x, top), ((start[0] + x) / 2, (start[1] + y) / 2))


def _frame_title(layer: Element, frame: Group, x: float, y: float) -> None:
    heading, detail = group_heading(frame)
    title = add(layer, "g", class_="gx-frame-title", data_id=frame.id)
    title.set("transform", f"translate({_path((x + 5, y + 3))})")
    add(title, "title", f"Fold {heading}")
    width = text_width(f"{heading} {detail}".strip()) + 22
    add(title, "rect", width=width, height=FRAME_HEADER - 1, rx=5, fill="#f8f9fa")
    add(title, "path", d="M5,8.5h8", stroke=cards.MUTED, stroke_width=1.5, class_="gx-sign")
    text = add(title, "text", x=18, y=12.5, fill=cards.MUTED)
    add(text, "tspan", heading, font_weight="bold").tail = f" {detail}"


def _edge(layer: Element, edge: Edge, route: Route) -> None:
    classes = "gx-edge" + " gx-cut" * edge.cut + " gx-inferred" * edge.inferred
    classes += " gx-blamed" * edge.blamed
    colour = _CUT if edge.blamed else COLOURS[edge.health][0]
    group = add(layer, "g", class_=classes, data_from=edge.source, data_to=edge.target)
    group.set("data-health", edge.health)
    curve = f"M{_path(route.points[0])}C{_path(*route.points[1:])}"
    if edge.handle:
        group.set("data-handle", edge.handle)
        add(add(group, "path", d=curve, class_="gx-grip", fill="none"), "title", "Snip or mend")
    line = add(group, "path", d=curve, class_="gx-line", fill="none", stroke=colour)
    line.set("stroke-width", "2" if edge.cut else "1.3")
    if edge.cut or edge.inferred:
        line.set("stroke-dasharray", "2 3" if edge.inferred else "6 5")
    (x, y), (tip_x, tip_y) = route.points[-1], route.tip
    length = math.hypot(tip_x - x, tip_y - y) or 1
    dx, dy = (tip_y - y) / length * 3.4, (x - tip_x) / length * 3.4
    corners = _path((x + dx, y + dy), route.tip, (x - dx, y - dy))
    add(group, "path", d=f"M{corners}z", class_="gx-arrow", fill=colour)
    if edge.label:  # a snip comes after the layout, which left no room for it
        (start_x, start_y), middle = route.points[0], route.points[len(route.points) // 2]
        halfway = middle if len(route.points) % 2 else ((start_x + x) / 2, (start_y + tip_y) / 2)
        _edge_label(group, edge, route.label or halfway, colour)


def _edge_label(group: Element, edge: Edge, centre: Point, colour: str) -> None:
    width = text_width(edge.label) + (32 if edge.cut else 16)
    label = add(group, "g", class_="gx-edge-label")
    label.set("transform", f"translate({_path((centre[0] - width / 2, centre[1] - 10))})")
    add(label, "rect", width=width, height=20, rx=10, fill="#ffffff", stroke=colour)
    if edge.cut:
        add(label, "path", d="M9,6.5l7,7m0,-7l-7,7", stroke=colour, stroke_width=1.8)
    add(label, "text", edge.label, x=22 if edge.cut else 8, y=14, fill=colour, font_weight="bold")


def _card(layer: Element, name: str, card: Card, centre: Point, culprit: bool) -> None:
    width, height = card.width, card.height
    outline, fill, _ = card.colours
    classes = {"box": "gx-node", "group": "gx-node gx-group", "stub": "gx-stub"}[card.kind]
    classes += " gx-origin" * card.strong + " gx-culprit" * culprit
    node = add(layer, "g", class_=classes, data_id=name, data_health=card.health)
    node.set("data-role", card.role)
    if card.change:
        node.set("data-change", card.change)
    if card.kind == "stub":
        node.set("data-of", card.stands_for)
    corner = centre[0] - width / 2, centre[1] - height / 2
    node.set("transform", f"translate({_path(corner)})")
    add(node, "title", card.tooltip)

    radius = 14 if card.role in ("leaf", "frozen") else 4
    ring = add(node, "rect", x=-4.5, y=-4.5, width=width + 9, height=height + 9, rx=radius + 4)
    ring.attrib |= {"class": "gx-ring", "fill": "none"}
    if culprit:
        ring.attrib |= {"stroke": _CUT, "stroke-width": "2.5"}
    look: dict[str, str | float] = {"width": width, "height": height, "rx": radius}
    look |= {"fill": fill, "stroke": outline, "class_": "gx-card"}
    if card.kind == "group":
        add(node, "rect", None, x=3, y=3, **look)
    body = add(node, "rect", None, stroke_width=2.2 if card.role == "leaf" else 1, **look)
    if card.role == "untracked":
        body.set("stroke-dasharray", "4 3")

    _words(node, card)
    if card.norm is not None:
        _size(node, card)


def _words(node: Element, card: Card) -> None:
    width, (outline, _, ink) = card.width, card.colours
    soft = ink if card.strong else cards.MUTED
    left, baseline = PADDING, ROW_HEIGHT + 1.5
    if card.kind == "group":
        add(node, "path", d="M11,13h9m-4.5,-4.5v9", stroke=ink, stroke_width=1.6, class_="gx-sign")
        left += 16
    heading = add(node, "text", card.heading, x=left, y=baseline, fill=ink, class_="gx-name")
    heading.attrib |= {"font-size": str(cards.HEADING_SIZE), "font-weight": "bold"}
    tag = add(node, "text", card.tag, x=width - PADDING, y=baseline, class_="gx-tag")
    tag.attrib |= {"fill": ink if card.strong else outline, "text-anchor": "end"}
    if card.caption:
        if card.kind == "group":
            left += round(text_width(card.heading, cards.HEADING_SIZE)) + 8
        else:
            baseline += ROW_HEIGHT - 1
        add(node, "text", card.caption, x=left, y=baseline, fill=soft, class_="gx-caption")
    if card.figures:
        baseline += ROW_HEIGHT
    if card.value:
        text = add(node, "text", "value ", x=PADDING, y=baseline, fill=soft, class_="gx-value")
        number = add(text, "tspan", card.value, fill=ink, class_="gx-number")
        if card.alarming and not card.strong:
            number.attrib |= {"class": "gx-number gx-broken", "fill": _CUT, "font-weight": "bold"}
    if card.gradient:
        text = add(node, "text", "grad ", x=width - PADDING, y=baseline, class_="gx-grad")
        text.attrib |= {"fill": soft, "text-anchor": "end"}
        add(text, "tspan", card.gradient, fill=ink, class_="gx-number")
    if card.landmark:
        baseline += ROW_HEIGHT
        text = add(node, "text", card.landmark, x=PADDING, y=baseline, class_="gx-landmark")
        text.attrib |= {"fill": soft, "font-style": "italic"}


def _size(node: Element, card: Card) -> None:
    """The gradient's norm: a gauge and a figure, in a group's line or at a box's foot."""
    outline, _, ink = card.colours
    colour = ink if card.strong else outline
    size = add(node, "g", class_="gx-size")
    add(size, "title", f"Gradient norm {short(card.norm or 0, 3)}")
    right = card.width - PADDING - text_width(f" {card.tag}")
    if card.kind == "group":
        x, y, height = right - SIZE_WIDTH - GAUGE_WIDTH, 8.5, 9
    else:
        x, y, height = card.width - PADDING - GAUGE_WIDTH, card.height - 8, 4
    look: dict[str, str | float] = {"x": x, "y": y, "height": height, "rx": 2, "fill": colour}
    add(size, "rect", None, width=GAUGE_WIDTH, fill_opacity="0.16", **look)
    add(size, "rect", None, width=GAUGE_WIDTH * card.gauge, class_="gx-gauge", **look)
    if card.size:
        add(size, "text", card.size, x=right, y=ROW_HEIGHT + 1.5, fill=ink, text_anchor="end")
