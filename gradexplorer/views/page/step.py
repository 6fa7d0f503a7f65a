"""One step, ready to be drawn at any folding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import get_args

from gradexplorer.views.draw import layout, painter
from gradexplorer.views.draw.arrange import arrange
from gradexplorer.views.draw.scene import Scene, folded
from gradexplorer.views.draw.steady import Steady
from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.graph.build import left_out, parameter_boxes
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.graph.gradients import later_changes
from gradexplorer.views.graph.groups import Group, Item, Opened, output_of, representative_of
from gradexplorer.views.graph.memory import saved_bytes
from gradexplorer.views.graph.tensors import Side, ticket_of
from gradexplorer.views.page.details import Details, group_data, parameter_row
from gradexplorer.views.page.flow import flow_data
from gradexplorer.views.page.memory import memory_data
from gradexplorer.views.page.reach import reach_data
from gradexplorer.views.page.schema import (
    AxisData,
    BoxData,
    DetailsData,
    FlowData,
    GroupData,
    Match,
    MemoryData,
    OpenedData,
    PictureData,
    PictureRequest,
    ReachData,
    Refolding,
    StepData,
    TensorRequest,
)
from gradexplorer.views.page.search import matches
from gradexplorer.views.page.tensor import Namer, Place, code_for, figures_of, pictured
from gradexplorer.views.replay.data import elements_data, replay_data
from gradexplorer.views.sites import SiteTable

# Up to this many boxes the page gets every box's details at once, and replay with them.
_MOST_SENT = 1500

Laid = tuple[Scene, layout.Geometry | layout.LayoutError]


class StepView:
    def __init__(self, graph: StepGraph) -> None:
        self.graph = graph
        self.folding = Folding(graph)
        self._whole = len(graph.boxes) <= _MOST_SENT
        self._sites = SiteTable()
        self._sizes = saved_bytes(graph)
        self._details = Details(graph, self._sites, self._sizes)
        self._described: dict[object, OpenedData] = {}
        self._groups: dict[Group, GroupData] = {}
        self._drawn = {box.id: box for box in graph.boxes}

    @cached_property
    def _first_layouts(self) -> list[Laid]:
        scenes = [folded(self.folding, self.folding.initial)]
        if self.has_replay:
            scenes.append(self._steady(self.folding.for_teaching))
        return laid_out(scenes)

    @property
    def opening(self) -> Laid:
        """The first picture's layout, which the widget and its still copy share."""
        return self._first_layouts[0]

    @property
    def teaching(self) -> Laid:
        return self._first_layouts[-1]

    @property
    def has_replay(self) -> bool:
        return self._whole

    @cached_property
    def _left_out(self) -> dict[str, Box]:
        return {box.id: box for box in left_out(self.graph)}

    @cached_property
    def _parameters(self) -> list[Box]:
        return parameter_boxes(self.graph)

    @cached_property
    def _matches(self) -> list[Match]:
        return matches(self.folding, self._parameters, each_one=self._whole)

    @cached_property
    def _flow(self) -> FlowData:
        return flow_data(self.folding, self._sizes)

    @cached_property
    def _memory(self) -> MemoryData | None:
        return memory_data(self._sizes)

    def find(self, box_id: str) -> Box | None:
        return self._drawn.get(box_id) or self._left_out.get(box_id)

    def data(self) -> StepData:
        graph, has_replay = self.graph, self.has_replay
        parameters, changed = self._parameters, later_changes(graph.step)
        boxes = {box.id: box for box in (*(graph.boxes if self._whole else ()), *parameters)}
        return {
            "key": graph.key,
            "size": len(graph.boxes),
            "whole": self._whole,
            "start": graph.start.id if graph.start else None,
            "counts": dict(Counter(box.health for box in graph.boxes)),
            "changes": None,
            "parameters": [
                parameter_row(box, changed.get(box.leaf) if box.leaf else None)
                for box in parameters
            ],
            "matches": self._matches,
            "flow": self._flow,
            "memory": self._memory,
            "picture": self.painted(*self.opening),
            "teaching": self.painted(*self.teaching) if has_replay else None,
            "replay": replay_data(self.folding, self._sites) if has_replay else None,
            **self.details(list(boxes.values())),
        }

    def details(self, boxes: Sequence[Box]) -> DetailsData:
        described = [self._box_data(box) for box in boxes]
        return {"boxes": described, "sites": self._sites.data() if boxes else {}}

    def _box_data(self, box: Box) -> BoxData:
        drawn = box in self.folding.parent
        data = self._details.of(box, self.folding.around(box) if drawn else None)
        if not self._whole and (elements := elements_data(box)):
            data["elements"] = elements
        return data

    def reach(self, others: Sequence[StepGraph]) -> ReachData:
        return reach_data(self.folding, self._parameters, others)

    def tensor(self, box: Box, request: TensorRequest, name_of: Namer) -> OpenedData:
        return self._opened(Place(self.graph, box, request["output"]), request, name_of)

    def _opened(self, place: Place, request: TensorRequest, name_of: Namer) -> OpenedData:
        side = request["side"]
        try:
            array = place.numbers(side)
        except LookupError as error:
            return {"axes": figures_of(place, side), "problem": str(error)}
        if (place, side) not in self._described:
            self._described[place, side] = {"axes": figures_of(place, side)}
        code = code_for(place, side, name_of(place.graph.trace.store))
        return self._described[place, side] | pictured(array, request) | {"code": code}

    def kept_axes(self) -> dict[str, list[AxisData]]:
        """Those that a file has, for a page with no kernel."""
        boxes, sides = (*self.graph.boxes, *self._parameters), get_args(Side)
        places = (Place(self.graph, b, n) for b in boxes for n in range(len(b.values) or 1))
        profiles = self.graph.trace.profiles
        return {
            f"{place.box.id} {place.output} {side}": figures_of(place, side)
            for place in (places if profiles else ())
            for side in sides
            if (profile := profiles.get(ticket_of(*place, side))) and profile.axes
        }

    def further_details(self) -> DetailsData:
        """Of the boxes that the search and the flow view lead to, and `data` leaves out."""
        lines = self._memory["lines"] if self._memory else []
        targets = () if self._whole else (*self._matches, *self._flow["layers"], *lines)
        boxes = dict.fromkeys(self._drawn.get(target["box"]) for target in targets)
        return self.details([box for box in boxes if box and not box.leaf])

    def after(self, change: Refolding) -> Opened:
        folding = self.folding
        opened = frozenset(folding.groups[group_id] for group_id in change["open"])
        refold = folding.closing if change["action"] == "close" else folding.opening
        return refold(opened, folding.groups[change["target"]])

    def refolded(self, request: PictureRequest) -> PictureData:
        opened = self.after(request)
        if request.get("teaching"):
            return self.painted(*laid_out([self._steady(opened)])[0])
        return self.picture(opened)

    def _steady(self, opened: Opened) -> Scene:
        return Steady(self.graph).prepare(folded(self.folding, opened))

    def picture(self, opened: Opened) -> PictureData:
        if opened == self.folding.initial:
            return self.painted(*self.opening)
        return self.painted(*laid_out([folded(self.folding, opened)])[0])

    def pictures(self, foldings: Sequence[Opened]) -> list[PictureData]:
        scenes = [folded(self.folding, opened) for opened in foldings]
        return [self._picture(*laid) for laid in zip(scenes, arrange(scenes), strict=True)]

    def painted(self, scene: Scene, geometry: layout.Geometry | layout.LayoutError) -> PictureData:
        """A failed layout costs the drawing and nothing else."""
        if isinstance(geometry, layout.LayoutError):
            return self._picture(scene, None) | {"problem": str(geometry)}
        return self._picture(scene, geometry)

    def _picture(self, scene: Scene, geometry: layout.Geometry | None) -> PictureData:
        items = self.folding.visible(frozenset(scene.frames))
        groups = [*scene.frames, *(item for item in items if isinstance(item, Group))]
        details = self.details([] if self._whole else self._selectable(scene, items))
        return {
            "svg": painter.serialised(painter.paint(scene, geometry)) if geometry else "",
            "open": [frame.id for frame in scene.frames],
            "groups": {group.id: self._group_data(group) for group in groups},
            "paths": {
                str(index): sorted({scene.holders[box] for box in placed.path})
                for index, placed in self.graph.findings.items()
            },
            "boxes": details["boxes"],
            "sites": details["sites"],
        }

    def _group_data(self, group: Group) -> GroupData:
        if group not in self._groups:
            self._groups[group] = group_data(group, self.folding.parent[group], self._sizes)
        return self._groups[group]

    def _selectable(self, scene: Scene, items: list[Item]) -> list[Box]:
        """The boxes that a click can select in this picture, and the culprits."""
        stubs = [self._drawn[c.stands_for] for c in scene.cards.values() if c.kind == "stub"]
        outputs = map(output_of, (*items, *scene.frames))
        worst = map(representative_of, items)
        return list(dict.fromkeys([*outputs, *worst, *stubs, *self.graph.culprits]))


def laid_out(scenes: list[Scene]) -> list[Laid]:
    try:
        return list(zip(scenes, arrange(scenes), strict=True))
    except layout.LayoutError as error:
        return [(scene, error) for scene in scenes]
