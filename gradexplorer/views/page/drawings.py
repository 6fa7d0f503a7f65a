"""The pictures of one step, at any folding: for debugging, and for teaching."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gradexplorer.views.draw import layout, painter
from gradexplorer.views.draw.arrange import arrange
from gradexplorer.views.draw.scene import Scene, folded
from gradexplorer.views.draw.steady import Steady
from gradexplorer.views.graph.boxes import Box
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.graph.groups import Group, Item, Opened
from gradexplorer.views.page.details import group_data
from gradexplorer.views.page.schema import DetailsData, GroupData, PictureData, Refolding

Laid = tuple[Scene, layout.Geometry | layout.LayoutError]
Accompany = Callable[[Scene, list[Item]], DetailsData]


class Drawings:
    def __init__(self, folding: Folding, sizes: dict[Box, int], accompany: Accompany) -> None:
        """`accompany` gives the details that go with a picture."""
        self.folding = folding
        self._sizes, self._accompany = sizes, accompany
        self._groups: dict[Group, GroupData] = {}

    @property
    def first(self) -> Opened:
        return self.folding.initial

    def scene(self, opened: Opened) -> Scene:
        return folded(self.folding, opened)

    def after(self, change: Refolding) -> Opened:
        folding = self.folding
        opened = frozenset(folding.groups[group_id] for group_id in change["open"])
        refold = folding.closing if change["action"] == "close" else folding.opening
        return refold(opened, folding.groups[change["target"]])

    def picture(self, opened: Opened) -> PictureData:
        return self.painted(*laid_out([self.scene(opened)])[0])

    def pictures(self, foldings: Sequence[Opened]) -> list[PictureData]:
        scenes = [*map(self.scene, foldings)]
        return [self._picture(*laid) for laid in zip(scenes, arrange(scenes), strict=True)]

    def painted(self, scene: Scene, geometry: layout.Geometry | layout.LayoutError) -> PictureData:
        """A failed layout costs the drawing and nothing else."""
        if isinstance(geometry, layout.LayoutError):
            return self._picture(scene, None) | {"problem": str(geometry)}
        return self._picture(scene, geometry)

    def _picture(self, scene: Scene, geometry: layout.Geometry | None) -> PictureData:
        items = self.folding.visible(frozenset(scene.frames))
        groups = [*scene.frames, *(item for item in items if isinstance(item, Group))]
        details = self._accompany(scene, items)
        return {
            "svg": painter.serialised(painter.paint(scene, geometry)) if geometry else "",
            "open": [frame.id for frame in scene.frames],
            "groups": {group.id: self._group_data(group) for group in groups},
            "paths": {
                str(index): sorted({scene.holders[box] for box in placed.path})
                for index, placed in self.folding.graph.findings.items()
            },
            "boxes": details["boxes"],
            "sites": details["sites"],
        }

    def _group_data(self, group: Group) -> GroupData:
        if group not in self._groups:
            self._groups[group] = group_data(group, self.folding.parent[group], self._sizes)
        return self._groups[group]


class TeachingDrawings(Drawings):
    """Their groups and cards give away no gradient and no finding."""

    @property
    def first(self) -> Opened:
        unfolded = self.folding.unfolded
        return self.folding.initial if unfolded is None else unfolded

    def scene(self, opened: Opened) -> Scene:
        return Steady(self.folding.graph).prepare(super().scene(opened))


def laid_out(scenes: list[Scene]) -> list[Laid]:
    try:
        return list(zip(scenes, arrange(scenes), strict=True))
    except layout.LayoutError as error:
        return [(scene, error) for scene in scenes]
