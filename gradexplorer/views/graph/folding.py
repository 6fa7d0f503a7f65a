"""Nests a step's boxes in groups, and decides which groups are open.

Groups are modules and user functions, then the user's expressions, then single operations that make
several autograd nodes. Crowded groups are cut into ranges. A picture depends only on the set of
open groups.
"""

from __future__ import annotations

from functools import cached_property
from itertools import groupby

from gradexplorer.views.graph.boxes import (
    Box,
    PlacedFinding,
    StepGraph,
    badness,
)
from gradexplorer.views.graph.groups import (
    TINY,
    UNNAMED,
    Group,
    Item,
    Opened,
    boxes_in,
    bulk_of,
    is_bulky,
    outer_first,
    representative_of,
)
from gradexplorer.views.graph.nesting import nested
from gradexplorer.views.graph.outputs import choose_outputs
from gradexplorer.views.graph.ranges import ROWS, condense, height, lift_inputs, ranged

UNFOLDED = 20  # a graph of this many boxes opens unfolded, but for modules that do not fit
SMALL = 40  # one of this many needs no ranges
MOST_VISIBLE = 150
_UNFOLDED_ROWS = 8  # of boxes and frames, that a laptop's screen shows
_BANNER_ROWS = 2  # the room that a finding's banner takes
_GRADUAL = ("vanishing-gradient", "exploding-gradient")
_COMFORTABLE = 36  # beyond the culprit's groups, others open only up to this many nodes


class Folding:
    def __init__(self, graph: StepGraph, heeds_findings: bool = True) -> None:
        self.graph = graph
        self._heeds_findings = heeds_findings
        self.top = nested(graph)
        self.groups: dict[str, Group] = {}  # outer before inner
        self.parent: dict[Item, Group] = {}
        self._tidy()

    def _tidy(self) -> None:
        roots = set(self.graph.roots)
        for group in reversed(outer_first(self.top)):
            group.children = [item for child in group.children for item in _simplified(child)]
            _dissolve_lone_call(group)
        _dissolve_outer_functions(self.top)
        holders = [self.top]
        for group in holders:
            group.children = _with_penalties_joined(group.children)
            holders += [c for c in group.children if isinstance(c, Group) and c.kind != "penalty"]
        self._count()
        if self._shows_whole_model and not self._opens_unfolded:
            condense(self.top, roots, ROWS - _BANNER_ROWS * bool(self._faults))
        for group in outer_first(self.top):
            if len(self.graph.boxes) > SMALL:
                group.children = ranged(group.children, roots)
        for group in outer_first(self.top):
            lift_inputs(group)
        self._count()
        for number, group in enumerate(outer_first(self.top)[1:]):
            group.id = f"{self.graph.key}g{number}"
            self.groups[group.id] = group
        self._sum_up()

    def _count(self) -> None:
        for group in reversed(outer_first(self.top)):
            group.size = sum(c.size if isinstance(c, Group) else 1 for c in group.children)
            group.bulk = 1 if group.kind == "penalty" else sum(map(bulk_of, group.children))

    def _sum_up(self) -> None:
        for group in reversed(outer_first(self.top)):
            self.parent.update(dict.fromkeys(group.children, group))
        self.choose_representatives()
        choose_outputs(self.top, self.graph)

    def choose_representatives(self) -> None:
        for group in reversed(outer_first(self.top)):
            candidates = map(representative_of, reversed(group.children))
            group.representative = max(candidates, key=_urgency, default=None)

    @property
    def _faults(self) -> list[PlacedFinding]:
        findings = self.graph.findings.values() if self._heeds_findings else ()
        return [placed for placed in findings if placed.is_fault]

    @property
    def _shows_whole_model(self) -> bool:
        """Unless there is a culprit. A gradient that fades or swells does so all the way."""
        gradual = all(fault.finding.kind in _GRADUAL for fault in self._faults[:1])
        return gradual and not (self._heeds_findings and self.graph.opens_on)

    def around(self, item: Item) -> list[Group]:
        """The groups that hold an item, outermost first."""
        groups = []
        while (item := self.parent[item]) is not self.top:
            groups.append(item)
        return groups[::-1]

    def visible(self, opened: Opened) -> list[Item]:
        """The boxes and folded groups in sight."""
        items: list[Item] = []
        pending: list[Item] = self.top.children[::-1]
        while pending:
            item = pending.pop()
            if isinstance(item, Group) and item in opened:
                pending += item.children[::-1]
            else:
                items.append(item)
        return items

    @cached_property
    def initial(self) -> Opened:
        """The groups that are open in the first picture."""
        start = None if self._shows_whole_model else self.graph.start
        opened = frozenset(self._to_show(start) if start else ())
        if self.unfolded is not None and self._opens_unfolded:
            return self.consistent(opened | self.unfolded)
        opened = self._with_main_groups(opened)
        # Of a small graph, the user's own expressions stay open if there is room.
        plain = (group for group in self.unfolded or () if group.kind != "module")
        more = self.consistent(opened.union(plain))
        fits = height(self.visible(more)) + len(more) <= ROWS
        return more if fits or not self._shows_whole_model else opened

    @cached_property
    def _opens_unfolded(self) -> bool:
        """A small graph that fits, or one with no module, where every node is the user's own."""
        if len(self.graph.boxes) > UNFOLDED:
            return False
        modules = sum(group.kind == "module" for group in outer_first(self.top))
        return not modules or _depth(self.graph) + modules <= _UNFOLDED_ROWS

    def _with_main_groups(self, opened: Opened) -> Opened:
        """A group that is most of the graph says nothing while it is folded."""
        while True:
            items = self.visible(opened)
            largest = max((i for i in items if isinstance(i, Group)), key=bulk_of, default=None)
            if largest is None or largest.bulk * 2 < self.top.bulk:
                return self.consistent(opened)
            if len(items) + len(largest.children) > _COMFORTABLE or is_bulky(largest):
                return self.consistent(opened)
            opened |= {largest}

    @cached_property
    def unfolded(self) -> Opened | None:
        """The groups that show each node, if the graph is small enough for that."""
        if len(self.graph.boxes) > UNFOLDED:
            return None
        return self.consistent(frozenset(g for g in self.groups.values() if not is_bulky(g)))

    def _to_show(self, box: Box) -> list[Group]:
        """The groups to open for a culprit. A cut shows both its sides, but no library's inside."""
        groups = self.around(box)
        beyond = [link.source for link in box.inputs if link.cut]
        while beyond and groups and groups[-1].kind in UNNAMED:
            groups.pop()
        for source in beyond:
            if all(group in groups or group.size <= TINY for group in self.around(source)):
                groups += self.around(source)
        return groups

    def opening(self, opened: Opened, target: Item) -> Opened:
        """Brings an item into sight, and folds other groups if the picture grows too large."""
        needed = self.around(target) + ([target] if isinstance(target, Group) else [])
        opened = self.consistent(opened.union(needed))
        # The groups that branch off the farthest from the target go first.
        spare = [group for group in self.groups.values() if group in opened and group not in needed]
        for group in spare:
            if len(self.visible(opened)) <= MOST_VISIBLE:
                break
            opened = self.closing(opened, group)
        return opened

    def closing(self, opened: Opened, target: Group) -> Opened:
        return self.consistent(opened - {target})

    def consistent(self, opened: Opened) -> Opened:
        """Without the groups that lie inside a folded one."""
        return frozenset(group for group in opened if opened.issuperset(self.around(group)))


def _depth(graph: StepGraph) -> int:
    depths: dict[Box, int] = {}
    for box in graph.boxes:
        depths[box] = 1 + max((depths.get(link.source, 0) for link in box.inputs), default=0)
    return max(depths.values(), default=0)


def _urgency(box: Box) -> tuple[int, bool]:
    return badness(box.health), box.origin


def _simplified(item: Item) -> list[Item]:
    """Drops a group that only wraps one thing, unless it is a module around a box."""
    if isinstance(item, Box) or item.kind == "unused":
        return [item]
    only = item.children[0] if len(item.children) == 1 else None
    if only and (item.kind != "module" or (isinstance(only, Group) and only.kind == "module")):
        return [only]
    # One operation and its constants need no frame.
    working = sum(isinstance(child, Group) or bool(child.inputs) for child in item.children)
    return item.children if item.kind == "expression" and working <= 1 else [item]


def _dissolve_lone_call(group: Group) -> None:
    """A Linear module needs no `linear` group inside it."""
    working = [child for child in group.children if isinstance(child, Group) or child.inputs]
    if group.kind in ("module", "expression") and len(working) == 1:
        only = working[0]
        if isinstance(only, Group) and only.kind == "call":
            position = group.children.index(only)
            group.children[position : position + 1] = only.children


def _dissolve_outer_functions(top: Group) -> None:
    """A frame around the whole picture, such as `main()` or `trainer.fit()`, tells nothing."""
    while True:
        working = [child for child in top.children if isinstance(child, Group) or child.inputs]
        groups = [child for child in working if isinstance(child, Group)]
        spare = [group for group in groups if group.kind == "unused"]
        if len(working) != len(spare) + 1 or not groups:
            return
        if groups[0].kind not in ("function", "expression"):
            return
        position = top.children.index(groups[0])
        top.children[position : position + 1] = groups[0].children


def _with_penalties_joined(children: list[Item]) -> list[Item]:
    joined: list[Item] = []
    for is_penalty, items in groupby(children, _is_penalty):
        run = list(items)
        boxes = [box for item in run for box in boxes_in(item)] if is_penalty else []
        if len(boxes) > TINY:
            joined.append(Group("penalty", boxes[-1].name or "penalty", "on the weights", run))
        else:
            joined += run
    return joined


def _is_penalty(item: Item) -> bool:
    def only_serves_one(box: Box) -> bool:
        return not box.inputs and bool(box.uses) and all(use.target.is_penalty for use in box.uses)

    return all(box.is_penalty or only_serves_one(box) for box in boxes_in(item))
