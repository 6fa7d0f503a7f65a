"""The words, size and colours of each node.

Cards are set in a monospaced font, so their size follows from their text and the layout does not
depend on the fonts of the machine that makes it.
"""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Literal, get_args

from gradexplorer.model.trace import Health, Stats, scalar_of
from gradexplorer.views.graph.boxes import Box, Change, Landmark, Role
from gradexplorer.views.graph.groups import Group, Item, boxes_in, output_of, representative_of
from gradexplorer.views.numbers import plural, shape_text, short

HEADING_SIZE = 13
SMALL_SIZE = 11.5
ROW_HEIGHT = 16
PADDING = 11
_ADVANCE = 0.605  # the width of a character in the common monospaced fonts, in em
_LONGEST = 26
GAUGE_WIDTH = 68
SIZE_WIDTH = 60  # kept for the figure, so that the gauges of folded groups line up
_GAUGE_DECADES = -12, 3  # the same in every picture, so that any two can be compared

TAGS: dict[Health, str] = {
    "ok": "✓ ok",
    "none": "None",
    "nan": "NaN",
    "inf": "Inf",
    "zero": "zero",
    "untracked": "untracked",
    "unknown": "? unseen",
}
LANDMARKS = {
    Landmark.BACKWARD_STARTS: "backward starts here",
    Landmark.BACKWARD_RAISED: "backward raised here",
    Landmark.UNOBSERVED: "inside not observed",
    Landmark.EARLIER_STEP: "from an earlier step",
    Landmark.GIVES_NAN: "its backward gives NaN",
    Landmark.GIVES_INF: "its backward gives Inf",
    Landmark.GIVES_ZEROS: "its backward gives zeros",
    Landmark.SPOILT_BEFORE: "{health} already in .grad",
    Landmark.SPOILT_BY_ALL_REDUCE: "{health} after the all-reduce",
    Landmark.SPOILT_BY_ADDING: "{health} after adding to .grad",
}
_SEEN_THROUGH_GROUPS = (Landmark.BACKWARD_RAISED, Landmark.UNOBSERVED)
# Strong and pale, for files. The page has its own, in frontend/theme.css, for light and dark.
COLOURS: dict[Health, tuple[str, str]] = {
    "ok": ("#1d7a46", "#e2f4e8"),
    "none": ("#a35c00", "#fdf0d3"),
    "nan": ("#c5283d", "#fde4e6"),
    "inf": ("#7d3bc4", "#f0e5fc"),
    "zero": ("#1c66c2", "#e0edfd"),
    "untracked": ("#646c78", "#f2f3f5"),
    "unknown": ("#4d6b73", "#ffffff"),
}
# A comparison's tags, and the health whose colours each one borrows.
_CHANGES: dict[Change, tuple[str, Health]] = {
    "changed": ("≠ changed", "none"),
    "added": ("+ added", "ok"),
    "removed": ("− removed", "nan"),
    "gradient": ("≠ grad", "zero"),
    "unknown": ("?", "unknown"),
    "same": ("= same", "untracked"),
}
INK = "#1b1f27"
MUTED = "#565e6b"


@dataclass(frozen=True, slots=True)
class Card:
    kind: Literal["box", "group", "stub"]
    stands_for: str  # the id of the box or group
    role: Role | Literal["group"]
    health: Health
    strong: bool  # the fault starts here
    heading: str
    caption: str
    tooltip: str
    tag: str
    value: str = ""
    gradient: str = ""
    landmark: str = ""
    alarming: bool = False  # its value has NaN or Inf, which a gradient's green must not hide
    norm: float | None = None  # of its gradient, or that of a group's output, if that is healthy
    room: tuple[float, float] | None = None  # its width and height, if its words do not decide
    change: Change | None = None

    @property
    def size(self) -> str:
        """The norm as a figure. A scalar has its gradient written out instead."""
        return "" if self.norm is None or self.gradient else f"∇{short(self.norm, 2)}"

    @property
    def gauge(self) -> float:
        """The filled share of the gauge, on a log scale."""
        low, high = _GAUGE_DECADES
        share = (math.log10(self.norm) - low) / (high - low) if self.norm else 0
        return min(max(share, 0.03), 1)

    @property
    def figures(self) -> list[str]:
        both = {"value": self.value, "grad": self.gradient}
        return [f"{word} {figure}" for word, figure in both.items() if figure]

    @property
    def rows(self) -> int:
        captioned = bool(self.caption) and self.kind != "group"  # a group takes one line
        return 1 + captioned + bool(self.figures) + bool(self.landmark)

    @property
    def height(self) -> float:
        if self.room:
            return self.room[1]
        return self.rows * ROW_HEIGHT + 10 + 5 * (self.kind == "box" and self.norm is not None)

    @property
    def width(self) -> float:
        if self.room:
            return self.room[0]
        first = text_width(self.heading, HEADING_SIZE) + 14 + text_width(self.tag)
        if self.kind == "group":
            first += 24 + text_width(self.caption) + (GAUGE_WIDTH + SIZE_WIDTH) * bool(self.size)
        elif self.size:
            first += text_width(f"{self.size} ")
        last = text_width("   ".join(self.figures))
        widest = max(first, text_width(self.caption), text_width(self.landmark), last)
        return round(widest + 2 * PADDING)

    @property
    def colours(self) -> tuple[str, str, str]:
        """Of the outline, the fill and the text."""
        strong, pale = COLOURS[self.health]
        if not self.strong:
            return strong, pale, INK
        # An amber dark enough for white text would be brown.
        return (strong, "#f7b93e", INK) if self.health == "none" else (strong, strong, "#ffffff")


def text_width(text: str, size: float = SMALL_SIZE) -> float:
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return (len(text) + wide) * size * _ADVANCE


def printable(text: str) -> str:
    """Neither XML nor DOT can hold control characters."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "�" for c in text)


def clipped(text: str, longest: int = _LONGEST) -> str:
    """Keeps the end of a dotted path, and the start of anything else."""
    text = printable(text)
    if len(text) <= longest:
        return text
    tail = re.search(r"\.(\w.*)", text[-longest:])
    return f"…{tail[1]}" if tail else f"{text[: longest - 1]}…"


def group_heading(group: Group) -> tuple[str, str]:
    """Its name, and the smaller words that follow."""
    if group.kind == "expression":
        label = printable(group.label)
        return (label if len(label) <= _LONGEST else f"{label[: _LONGEST - 1]}…"), ""
    runs = "–".join(dict.fromkeys(f"{run:,}" for run in (*group.runs[:1], *group.runs[-1:])))
    if group.kind != "range":
        return clipped(group.label), f"#{runs}" if runs else clipped(group.detail)
    if group.label == group.detail:
        if group.repeats > 1:
            return f"{clipped(group.label)} × {group.repeats:,}", f"#{runs}" if runs else ""
        return f"{clipped(group.label, 20).lstrip('…')} …", ""
    dots = (end + 1 for end, character in enumerate(group.detail) if character == ".")
    shared = max((end for end in dots if group.label.startswith(group.detail[:end])), default=0)
    last = group.detail[shared:]
    return f"{clipped(group.label, 14).lstrip('…')} … {clipped(last, 16)}", ""


def group_crumb(group: Group, parent: Group) -> str:
    """Its heading in a trail of breadcrumbs, where the module around it is already named."""
    heading = group_heading(group)[0]
    one_name = group.kind != "range" or (group.label == group.detail and group.repeats > 1)
    in_full = one_name and len(group.label) <= _LONGEST
    return heading.removeprefix(f"{parent.label}.") if in_full else heading


def card_of(item: Item) -> Card:
    card = _group_card(item) if isinstance(item, Group) else _box_card(item)
    return _as_changed(card, item) if representative_of(item).change else card


def _as_changed(card: Card, item: Item) -> Card:
    boxes = list(boxes_in(item))
    changes = {box.change for box in boxes}
    change = next(change for change in get_args(Change) if change in changes)
    if change in ("added", "removed") and len(changes) > 1:
        change = "changed"
    tag, health = _CHANGES[change]
    if card.health in ("nan", "inf", "none", "zero") and change != "removed":
        tag = f"{card.tag} {tag}"
    is_cause = any(box.is_cause for box in boxes)
    return replace(card, change=change, tag=tag, health=health, strong=is_cause, norm=None)


def stub_of(card: Card) -> Card:
    heading = f"↑ {card.heading}"
    return Card(
        "stub", card.stands_for, card.role, card.health, False, heading, "", heading, card.tag
    )


def _group_card(group: Group) -> Card:
    box = representative_of(group)
    heading, detail = group_heading(group)
    about = " · ".join(filter(None, (detail, plural(group.size, "node"))))
    caption = clipped(detail, 16)
    tooltip = printable(f"{heading if group.kind == 'range' else group.label}: {about}")
    landmarks = {box.landmark for box in boxes_in(group)}
    landmark = next((LANDMARKS[mark] for mark in _SEEN_THROUGH_GROUPS if mark in landmarks), "")
    landmark = landmark or _loss_text(output_of(group))
    look = box.health, box.origin, heading, caption, tooltip, TAGS[box.health]
    return Card("group", group.id, "group", *look, landmark=landmark, norm=_norm(output_of(group)))


def _loss_text(box: Box) -> str:
    if box.landmark is not Landmark.BACKWARD_STARTS:
        return ""
    value = scalar_of(box.stats)
    equals = "" if value is None else f" = {short(value)}"
    return f"backward starts at {clipped(box.label, 14)}{equals}"


def _norm(box: Box) -> float | None:
    return box.gradient.norm if box.gradient and box.health == box.gradient.health == "ok" else None


def _non_finite_text(stats: Stats) -> str:
    counts = {"NaN": stats.nan, "Inf": stats.inf}
    if whole := [word for word, count in counts.items() if count == stats.count]:
        return f"all {whole[0]}"
    return "has " + ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def _box_card(box: Box) -> Card:
    names = list(dict.fromkeys(value.name for value in box.values if value.name))
    name = ", ".join(names[:3]) if len(names) > 1 else box.label
    said = name == box.title or (not box.node and f"{box.title}(" in name)
    title = "" if said else clipped(box.title, 40)
    shape = f"Python {box.values[0].dtype}" if box.outside_torch else shape_text(box.shape)
    words = [title, "" if box.shape == () else clipped(shape)]
    caption = " ".join(filter(None, words))
    stats = box.stats
    value, gradient = scalar_of(stats), scalar_of(box.gradient)
    value_text = "" if value is None else short(value)
    if value is None and stats and stats.non_finite:
        value_text = _non_finite_text(stats)
    return Card(
        "box",
        box.id,
        box.role,
        box.health,
        box.origin,
        clipped(name, _LONGEST if title else 40),
        caption,
        printable(" ".join(filter(None, (name, title, shape)))),
        "frozen" if box.role == "frozen" else TAGS[box.health],
        value_text,
        "" if gradient is None else short(gradient),
        LANDMARKS[box.landmark].format(health=TAGS[box.health]) if box.landmark else "",
        alarming=bool(stats and stats.non_finite),
        norm=_norm(box),
    )
