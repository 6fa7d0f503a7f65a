"""One step, ready to be drawn at any folding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import get_args

from gradexplorer.views.draw.scene import Scene
from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.graph.build import left_out, parameter_boxes
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.graph.gradients import later_changes
from gradexplorer.views.graph.groups import Item, output_of, representative_of
from gradexplorer.views.graph.memory import saved_bytes
from gradexplorer.views.graph.tensors import Side, ticket_of
from gradexplorer.views.page.details import Details, parameter_row
from gradexplorer.views.page.drawings import Drawings, Laid, TeachingDrawings, laid_out
from gradexplorer.views.page.flow import flow_data
from gradexplorer.views.page.memory import memory_data
from gradexplorer.views.page.reach import reach_data
from gradexplorer.views.page.schema import (
    AxisData,
    BoxData,
    DetailsData,
    FlowData,
    Match,
    MemoryData,
    OpenedData,
    PictureData,
    PictureRequest,
    ReachData,
    StepData,
    TeachingData,
    TensorRequest,
)
from gradexplorer.views.page.search import matches
from gradexplorer.views.page.tensor import Namer, Place, code_for, figures_of, pictured
from gradexplorer.views.replay.data import elements_data, replay_data
from gradexplorer.views.sites import SiteTable

# Up to this many boxes the page gets every box's details at once, and replay with them.
_MOST_SENT = 1500


class StepView:
    def __init__(self, graph: StepGraph) -> None:
        self.graph = graph
        self.folding = Folding(graph)
        self._whole = len(graph.boxes) <= _MOST_SENT
        self._sites = SiteTable()
        self._sizes = saved_bytes(graph)
        self._details = Details(graph, self._sites, self._sizes)
        self._described: dict[object, OpenedData] = {}
        self.drawings = Drawings(self.folding, self._sizes, self._accompanying)
        self._drawn = {box.id: box for box in graph.boxes}

    @cached_property
    def teacher(self) -> Drawings:
        folding = Folding(self.graph, heeds_findings=False)
        return TeachingDrawings(folding, self._sizes, self._accompanying)

    @cached_property
    def _first_layouts(self) -> list[Laid]:
        wanted = [self.drawings, self.teacher] if self.has_replay else [self.drawings]
        return laid_out([drawings.scene(drawings.first) for drawings in wanted])

    @property
    def opening(self) -> Laid:
        """The first picture's layout, which the widget and its still copy share."""
        return self._first_layouts[0]

    @property
    def teaching(self) -> Laid:
        if self.has_replay:
            return self._first_layouts[1]
        return laid_out([self.teacher.scene(self.teacher.first)])[0]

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
            "picture": self.drawings.painted(*self.opening),
            "teaching": self._teaching_data() if has_replay else None,
            "replay": replay_data(self.teacher.folding, self._sites) if has_replay else None,
            **self.details(list(boxes.values())),
        }

    def _teaching_data(self) -> TeachingData:
        around = self.teacher.folding.around
        return {
            "picture": self.teacher.painted(*self.teaching),
            "homes": {box.id: [group.id for group in around(box)] for box in self.graph.boxes},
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

    def refolded(self, request: PictureRequest) -> PictureData:
        drawings = self.teacher if request.get("teaching") else self.drawings
        return drawings.picture(drawings.after(request))

    def _accompanying(self, scene: Scene, items: list[Item]) -> DetailsData:
        return self.details([] if self._whole else self._selectable(scene, items))

    def _selectable(self, scene: Scene, items: list[Item]) -> list[Box]:
        """The boxes that a click can select in this picture, and the culprits."""
        stubs = [self._drawn[c.stands_for] for c in scene.cards.values() if c.kind == "stub"]
        outputs = map(output_of, (*items, *scene.frames))
        worst = map(representative_of, items)
        return list(dict.fromkeys([*outputs, *worst, *stubs, *self.graph.culprits]))
