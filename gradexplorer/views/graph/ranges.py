"""Gathers a crowded group's children into ranges, such as `model.0 … 9`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile

from gradexplorer.views.graph.boxes import Box
from gradexplorer.views.graph.groups import UNNAMED, Group, Item, boxes_in, bulk_of, is_bulky

ROWS = 10  # of folded groups and frames, that a laptop's screen shows below the input
_CROWDED = 24
_RANGE = 10
_LONGEST_PATTERN = 4
_MOST_INPUTS = 4


def condense(top: Group, roots: set[Box], rows: int) -> None:
    """Makes ranges until the model's own layers, with all around them, take this many rows."""
    spine = [top]
    for group in spine:
        inner = [child for child in group.children if isinstance(child, Group)]
        spine += [each for each in inner if each.bulk * 2 >= top.bulk and not is_bulky(each)][:1]

    def excess() -> float:
        return sum(height(group.children) for group in spine) - rows

    for group in spine:
        if excess() > 0:
            group.children = _with_small_runs_joined(group.children, roots)
    longest = max(spine, key=lambda group: height(group.children))
    if excess() > 0 and sum(map(_takes_a_row, longest.children)) > 3:
        parts = max(int(height(longest.children) - excess()), 3)
        longest.children = _in_equal_parts(longest.children, parts, roots)


def height(items: Iterable[Item]) -> float:
    """In rows, were they all stacked. A box is taller than a folded group."""
    return sum(1 if isinstance(item, Group) else 1.5 for item in items if _takes_a_row(item))


def _takes_a_row(item: Item) -> bool:
    return item.kind != "unused" if isinstance(item, Group) else bool(item.inputs)


def _stays_apart(item: Item, roots: set[Box]) -> bool:
    return item in roots or (isinstance(item, Group) and item.kind in ("unused", "penalty"))


def _with_small_runs_joined(children: list[Item], roots: set[Box]) -> list[Item]:
    """A stem and a head fold before the blocks between them do."""
    largest = max(map(bulk_of, children))
    joined: list[Item] = []
    for small, items in groupby(
        children, lambda item: bulk_of(item) * 3 <= largest and not _stays_apart(item, roots)
    ):
        run = list(items)
        joined += [_range(run)] if small and sum(map(_takes_a_row, run)) > 1 else run
    return joined


def _in_equal_parts(children: list[Item], parts: int, roots: set[Box]) -> list[Item]:
    """A range at either end stays as it is, and no part splits a Linear from its activation."""
    apart = list(takewhile(lambda child: _stays_apart(child, roots), reversed(children)))[::-1]
    units: list[list[Item]] = [[]]  # each a row, after the constants and weights that it takes
    for child in children[: len(children) - len(apart)]:
        units[-1].append(child)
        units += [[]] if _takes_a_row(child) else []
    trailing = units.pop()
    if len(units) < 3:
        return children
    head = units.pop(0) if _is_range(units[0][-1]) else []
    tail = units.pop() if _is_range(units[-1][-1]) else []
    period = _period([_sort_of(unit[-1]) for unit in units])
    length = period * math.ceil(len(units) / max(parts - bool(head) - bool(tail), 2) / period)
    middle: list[Item] = []
    for start in range(0, len(units), length):
        chunk = [item for unit in units[start : start + length] for item in unit]
        middle += [_range(chunk)] if sum(map(_takes_a_row, chunk)) > 1 else chunk
    return [*head, *middle, *tail, *trailing, *apart]


def _is_range(item: Item) -> bool:
    return isinstance(item, Group) and item.kind == "range"


def _sort_of(item: Item) -> str:
    return item.detail if isinstance(item, Group) else item.title


def _period(sorts: list[str]) -> int:
    lengths = range(1, min(_LONGEST_PATTERN, len(sorts) // 3) + 1)
    return next((length for length in lengths if sorts[length:] == sorts[:-length]), 1)


def ranged(children: list[Item], roots: set[Box]) -> list[Item]:
    if len(children) <= _CROWDED:
        return children
    last = children[-1:] if children[-1] in roots else []  # the loss stays in sight
    children = children[: len(children) - len(last)]
    # First the loose operations between modules, so that the modules stay in sight.
    runs = [(key, list(run)) for key, run in groupby(children, _is_scope)]
    children = []
    for scoped, run in runs:
        if not scoped and len(run) > 3 and len(runs) > 1:
            children.append(_range(_chunked(run)))
        else:
            children += run
    return _chunked(children) + last


def _is_scope(item: Item) -> bool:
    return isinstance(item, Group) and item.kind in ("module", "function")


def _chunked(items: list[Item]) -> list[Item]:
    while len(items) > _CROWDED:
        length = min(_RANGE, math.ceil(math.sqrt(len(items))))
        chunks = [items[start : start + length] for start in range(0, len(items), length)]
        items = [_range(chunk) if len(chunk) > 1 else chunk[0] for chunk in chunks]
    return items


def _range(items: list[Item]) -> Group:
    first, last = _end_label(items, 0), _end_label(items, -1)
    groups = [item for item in items if isinstance(item, Group) and item.label == first]
    repeats = sum(group.repeats for group in groups)
    runs = [run for group in groups if first == last for run in group.runs]
    span = range(runs[0], runs[-1] + 1) if runs else range(0)
    bulk = sum(map(bulk_of, items))
    return Group("range", first, last, items, bulk=bulk, runs=span, repeats=repeats)


def lift_inputs(group: Group) -> None:
    """The few tensors that the user named and fed in stay in sight, before their range."""
    if group.kind == "range":
        return
    inputs = {child: list(_inputs_in(child)) for child in group.children if _is_range(child)}
    if not 0 < sum(map(len, inputs.values())) <= _MOST_INPUTS:
        return
    lifted = {box for boxes in inputs.values() for box in boxes}
    parts = ((*inputs.get(child, ()), _without(child, lifted)) for child in group.children)
    group.children = [
        item for part in parts for item in part if isinstance(item, Box) or item.children
    ]


def _inputs_in(item: Item) -> Iterator[Box]:
    if isinstance(item, Box):
        is_named = item.value is not None and item.value.name.isidentifier()
        if is_named and item.uses and not item.inputs and not item.is_parameter:
            yield item
    elif item.kind == "range":
        for child in item.children:
            yield from _inputs_in(child)


def _without(item: Item, lifted: set[Box]) -> Item:
    if isinstance(item, Box) or item.kind != "range":
        return item
    rest = (_without(child, lifted) for child in item.children if child not in lifted)
    item.children = [child for child in rest if isinstance(child, Box) or child.children]
    return item.children[0] if len(item.children) == 1 else item


def _end_label(items: list[Item], end: int) -> str:
    """A range is named after its ends: modules if it has any, else the tensors it makes."""
    groups = [item for item in items if isinstance(item, Group) and item.kind not in UNNAMED]
    # The loose operations between two modules do not name a range that holds the modules.
    groups = [group for group in groups if group.repeats] or groups
    if groups:
        group = groups[end]
        return group.detail if group.kind == "range" and end else group.label
    boxes = [box for item in items for box in boxes_in(item)]
    boxes = [box for box in boxes if box.inputs and box.values] or boxes
    box = ([box for box in boxes if box.name] or boxes)[end]
    return box.label
