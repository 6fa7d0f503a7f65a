"""Cards for teaching, whose size and words owe nothing to the gradients or the findings.

So a picture gives away no answer that is hidden, and holds still while its numbers are changed.
"""

from __future__ import annotations

from dataclasses import replace

from gradexplorer.model.trace import Stats, scalar_of
from gradexplorer.views.draw.cards import LANDMARKS, TAGS, Card, card_of, clipped, stub_of
from gradexplorer.views.draw.scene import Scene
from gradexplorer.views.graph.boxes import Box, Landmark, StepGraph
from gradexplorer.views.graph.groups import Group, Item, boxes_in, output_of
from gradexplorer.views.graph.namesakes import Namesakes
from gradexplorer.views.numbers import short

_OF_THE_FORWARD_PASS = Landmark.UNOBSERVED, Landmark.EARLIER_STEP
_FIGURE = 7  # characters that are kept for a number. One more fits in the gap beside it.
_LONGEST_NORM = 1.2e-10
_FEW = 4  # elements, which a card lists
_VALUES = 19  # characters


class Steady:
    def __init__(self, graph: StepGraph, is_live: bool = False) -> None:
        """In a live picture the values change too, and each card shows its own."""
        self._is_live = is_live
        self._roots = set(graph.roots) if graph.step.passes else set()
        self._namesakes = Namesakes(graph, lambda value: value.name)

    def prepare(self, scene: Scene) -> Scene:
        """Gives each card the room that it could need."""
        self._reword(scene)
        largest = {
            name: self._at_most(card, scene.items[name]) for name, card in scene.cards.items()
        }
        widest = max((card.width for card in largest.values() if card.kind == "group"), default=0)
        for name, card in largest.items():
            room = widest if card.kind == "group" else card.width, card.height
            scene.cards[name] = replace(scene.cards[name], room=room)
        for edge in scene.edges:
            edge.blamed = False
        return scene

    def refresh(self, scene: Scene) -> None:
        """Brings the cards of a prepared scene up to date, and keeps their sizes."""
        rooms = {name: card.room for name, card in scene.cards.items()}
        self._reword(scene)
        scene.cards = {name: replace(card, room=rooms[name]) for name, card in scene.cards.items()}

    def _reword(self, scene: Scene) -> None:
        for name, item in scene.items.items():
            card = self._card(item)
            scene.cards[name] = stub_of(card) if scene.cards[name].kind == "stub" else card

    def _card(self, item: Item) -> Card:
        card = card_of(item)
        card = replace(card, landmark=self._landmark(item), strong=card.strong and self._is_live)
        if isinstance(item, Group):
            return card
        heading = card.heading + self._namesakes.mark(item.value) * (len(item.values) == 1)
        value = _values(item.stats) if self._is_live else card.value
        gradient = scalar_of(item.gradient)
        written = "None" if gradient is None else _figure(gradient)
        return replace(card, heading=heading, value=value, gradient=written * _has_slope(item))

    def _landmark(self, item: Item) -> str:
        marks = (box.landmark for box in boxes_in(item) if box.landmark in _OF_THE_FORWARD_PASS)
        mark, output = next(marks, None), output_of(item)
        if output in self._roots and isinstance(item, Group):
            return f"backward starts at {clipped(output.label, 14)}"
        mark = Landmark.BACKWARD_STARTS if output in self._roots else mark
        return LANDMARKS[mark] if mark else ""

    def _at_most(self, card: Card, item: Item) -> Card:
        if self._is_live and card.kind == "box":
            card = replace(card, value="0" * (_FIGURE if _is_scalar(output_of(item)) else _VALUES))
        if not any(map(_is_tracked, boxes_in(item))):
            return card
        if card.kind == "stub":
            return replace(card, tag=TAGS["untracked" if self._is_live else "ok"])
        return replace(
            card, tag=TAGS["ok"], norm=_LONGEST_NORM, gradient="0" * _FIGURE * bool(card.gradient)
        )


def _is_tracked(box: Box) -> bool:
    return box.role in ("leaf", "tracked")


def _is_scalar(box: Box) -> bool:
    return box.shape is not None and all(size == 1 for size in box.shape)


def _has_slope(box: Box) -> bool:
    return _is_tracked(box) and _is_scalar(box)


def _figure(number: float) -> str:
    return next(
        text for digits in (4, 3, 2, 1) if len(text := short(number, digits)) <= _FIGURE + 1
    )


def _values(stats: Stats | None) -> str:
    if stats is None or not stats.measured or not stats.count:
        return ""
    if (number := scalar_of(stats)) is not None:
        return _figure(number)
    for digits in (3, 2) if stats.count <= _FEW and stats.whole else ():
        listed = " ".join(short(float(each), digits) for each in stats.sample)
        if len(listed) <= _VALUES:
            return listed
    if stats.non_finite:
        return "has NaN" if stats.nan else "has Inf"
    return f"{short(stats.min or 0, 2)} to {short(stats.max or 0, 2)}"
