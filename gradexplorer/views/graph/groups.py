"""A group of boxes, which a picture shows folded or open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from gradexplorer.views.graph.boxes import Box

TINY = 4  # boxes
UNNAMED = ("call", "expression")
GroupKind = Literal["module", "function", "expression", "call", "range", "penalty", "unused"]


@dataclass(slots=True, eq=False)
class Group:
    kind: GroupKind
    label: str
    detail: str = ""
    children: list[Item] = field(default_factory=list)
    id: str = ""
    size: int = 0  # the boxes inside, at any depth
    bulk: int = 0  # likewise, but a penalty on the weights counts as one
    runs: range = range(0)  # which runs it holds of a module that ran more than once
    repeats: int = 1  # of a range: how often the module or function that names it ran
    # The worst box inside; among equals, where the fault starts, or the last.
    representative: Box | None = None
    output: Box | None = None  # what it hands on towards the loss


Item = Box | Group
Opened = frozenset[Group]


def output_of(item: Item) -> Box:
    output = item.output if isinstance(item, Group) else item
    assert output is not None
    return output


def representative_of(item: Item) -> Box:
    representative = item.representative if isinstance(item, Group) else item
    assert representative is not None
    return representative


def boxes_in(item: Item) -> Iterator[Box]:
    pending = [item]
    while pending:
        item = pending.pop()
        if isinstance(item, Group):
            pending += item.children[::-1]
        else:
            yield item


def is_bulky(group: Group) -> bool:
    """Open, an LSTM is wider than the screen, and idle parameters push the graph aside."""
    weights = sum(isinstance(child, Box) and child.leaf is not None for child in group.children)
    is_aside = group.kind == "penalty" or (group.kind == "unused" and weights > 1)
    return is_aside or (group.kind == "module" and weights >= TINY)


def bulk_of(item: Item) -> int:
    return item.bulk if isinstance(item, Group) else 1


def outer_first(top: Group) -> list[Group]:
    groups = [top]
    for group in groups:
        groups += [child for child in group.children if isinstance(child, Group)]
    return groups
