"""Draws ahead what an HTML report will need, since it has no kernel to ask.

Steps and pictures are taken in order of importance until the file's budget is spent.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from gradexplorer.views.draw.layout import LayoutError
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.graph.groups import Opened
from gradexplorer.views.numbers import plural
from gradexplorer.views.page.drawings import Drawings
from gradexplorer.views.page.report import ReportView
from gradexplorer.views.page.schema import (
    ArchiveData,
    AxisData,
    DetailsData,
    PageData,
    PictureData,
    ReachData,
    StepData,
)
from gradexplorer.views.page.step import StepView

SMALL_BUDGET = 1_000_000  # bytes in the whole file
LARGE_BUDGET = 10_000_000
_SMALL_GRAPH = 100  # nodes
# These bound the time that saving takes. A picture costs more in a larger graph, and for each card.
_MOST_PICTURES = 300
_MOST_NODE_VISITS = 1_500_000
_MOST_CARDS = 8_000
_BATCH = 25


def pack(data: object) -> bytes:
    return zlib.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())


def archive(view: ReportView, overhead: int) -> ArchiveData:
    """`overhead` is the size of the rest of the file."""
    page = view.page()
    first = [view.first.graph.key] if view.first else []
    faulty = [finding["step"] for finding in page["findings"] if finding["step"]]
    nearby = [near for key in faulty for near in view.around(key)]
    urgent = [view.step(key) for key in dict.fromkeys([*first, *nearby])]
    others = [step for step in map(view.step, view.keys) if step not in urgent]
    small = all(len(step.graph.boxes) <= _SMALL_GRAPH for step in (*urgent, *others))
    packer = _Packer(urgent[:1], (SMALL_BUDGET if small else LARGE_BUDGET) - overhead, page)
    urgent = [step for step in urgent if packer.add_step(step)]
    for step in urgent[:1]:
        packer.add_extras(view, step)
    with suppress(LayoutError):  # what was not drawn is reported below
        for step in urgent:
            packer.add_pictures(step, _fault_foldings(step.folding))
        if view.first and view.first.has_replay:
            packer.add_teaching(view.first.teacher)
        # In turns, so that the step before a fault unfolds as far as the fault's own.
        rest = {step: _other_foldings(step.drawings) for step in urgent}
        while rest := {s: left for s, left in rest.items() if packer.add_some(s, left)}:
            pass
    added = [step for step in others if packer.add_step(step)]
    with suppress(LayoutError):
        for step in added:
            packer.add_pictures(step, _other_foldings(step.drawings))
    for step in packer.drawn:
        packer.add_extras(view, step)
    return {
        "page": _offering(page, view, {step.graph.key for step in packer.drawn}),
        "steps": packer.steps,
        "pictures": packer.pictures,
        "teaching": packer.teaching,
        "details": packer.details,
        "reaches": packer.reaches,
        "axes": packer.axes,
        "omitted": _omitted(len(view.keys), packer.drawn),
    }


def _offering(page: PageData, view: ReportView, keys: set[str]) -> PageData:
    """The page with no way to a step that was left out."""
    for finding in page["findings"]:
        if finding["step"] not in keys:
            finding["step"] = finding["box"] = None
    return page | {"ranks": view.ranks(keys)}


class _Packer:
    def __init__(self, included: list[StepView], budget: int, page: PageData) -> None:
        self.steps: dict[str, StepData] = {}
        self.pictures: dict[str, list[PictureData]] = {}
        self.teaching: list[PictureData] = []
        self.details: dict[str, DetailsData] = {}
        self.reaches: dict[str, ReachData] = {}
        self.axes: dict[str, list[AxisData]] = {}
        self.drawn: dict[StepView, set[Opened]] = {
            step: {step.folding.initial} for step in included
        }
        self._room = budget * 3 // 4 - len(pack(page))  # base64 adds a third
        size = max((len(step.graph.boxes) for step in included), default=0)
        self._pictures_left = min(_MOST_PICTURES, _MOST_NODE_VISITS // (size + 5000))
        self._cards_left = _MOST_CARDS

    def add_step(self, step: StepView) -> bool:
        key = step.graph.key
        if step not in self.drawn and self._room > 0 and self._fits(data := step.data()):
            self.steps[key] = data
            self.drawn[step] = {step.folding.initial}
        if step in self.drawn and self._fits(details := step.further_details()):
            self.details[key] = details
        return step in self.drawn

    def add_extras(self, view: ReportView, step: StepView) -> None:
        """What the page only shows when it is asked to."""
        key = step.graph.key
        if key not in self.reaches and self._room > 0 and self._fits(reach := view.reach(key)):
            self.reaches[key] = reach
            if (axes := step.kept_axes()) and self._fits(axes):
                self.axes |= axes

    def add_pictures(self, step: StepView, wanted: Iterator[Opened]) -> None:
        drawn = self.drawn[step]
        new = self._affordable(step, (opened for opened in wanted if opened not in drawn))
        while self._room > 0 and self._pictures_left:
            batch = list(dict.fromkeys(islice(new, min(_BATCH, self._pictures_left))))
            if not batch:
                return
            self._pictures_left -= len(batch)
            for opened, picture in zip(batch, step.drawings.pictures(batch), strict=True):
                if self._fits(picture):
                    self.pictures.setdefault(step.graph.key, []).append(picture)
                    drawn.add(opened)

    def add_teaching(self, teacher: Drawings) -> None:
        """The outermost groups. Replay can still step inside those that have no picture."""
        if batch := list(islice(_other_foldings(teacher), _BATCH)):
            self.teaching = [picture for picture in teacher.pictures(batch) if self._fits(picture)]

    def add_some(self, step: StepView, wanted: Iterator[Opened]) -> bool:
        """Whether there may be more to add."""
        some = list(islice(wanted, _BATCH))
        self.add_pictures(step, iter(some))
        return bool(some) and self._room > 0 and self._pictures_left > 0 and self._cards_left > 0

    def _affordable(self, step: StepView, wanted: Iterator[Opened]) -> Iterator[Opened]:
        for opened in wanted:
            if self._cards_left <= 0:
                return
            self._cards_left -= len(step.folding.visible(opened))
            yield opened

    def _fits(self, data: object) -> bool:
        self._room -= len(pack(data))
        return self._room >= 0


def _fault_foldings(folding: Folding) -> Iterator[Opened]:
    """Each culprit, then the path from it, nearest first."""
    graph = folding.graph
    order = {box: place for place, box in enumerate(graph.boxes)}
    targets = graph.culprits
    for placed in graph.findings.values():
        centre = order[placed.culprit] if placed.culprit else len(order) - 1
        targets += sorted(placed.path, key=lambda box: (abs(order[box] - centre), order[box]))
    homes = dict.fromkeys(folding.parent[box] for box in targets)
    # A path through thousands of groups must leave room for the top of the hierarchy.
    for home in islice(homes, _MOST_PICTURES // 2):
        if home is not folding.top:
            yield folding.opening(folding.initial, home)


def _other_foldings(drawings: Drawings) -> Iterator[Opened]:
    folding, first = drawings.folding, drawings.first
    for group in folding.groups.values():
        yield (folding.closing if group in first else folding.opening)(first, group)


def _omitted(step_count: int, drawn: dict[StepView, set[Opened]]) -> str:
    left_out = step_count - len(drawn)
    groups = sum(
        len(step.folding.groups) - len(frozenset().union(*foldings))
        for step, foldings in drawn.items()
    )
    missing = [plural(left_out, "step")] if left_out else []
    missing += [f"the inside of {plural(groups, 'group')}"] if groups else []
    if not missing:
        return ""
    return (
        f"To stay small, this report leaves out {' and '.join(missing)}. "
        "To see everything, save each run as `.json` and open it with `gx.load`."
    )
