"""The picture, details and frames of a sandbox. Its layout is made once for each folding."""

from __future__ import annotations

from gradexplorer.views.draw.steady import Steady
from gradexplorer.views.graph.boxes import Link, worst
from gradexplorer.views.graph.groups import Opened
from gradexplorer.views.page.drawings import Drawings, Laid, laid_out
from gradexplorer.views.page.schema import PictureData
from gradexplorer.views.page.step import StepView
from gradexplorer.views.replay.data import replay_data
from gradexplorer.views.replay.schema import ReplayData
from gradexplorer.whatif.sandbox import Sandbox


class SandboxView(StepView):
    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__(sandbox.graph)
        self._steady_cards = Steady(sandbox.graph, is_live=True)
        self._numbers = {link: str(number) for number, link in sandbox.snippable.items()}
        self._layouts: dict[Opened, Laid] = {}

    def handle_of(self, links: list[Link]) -> str:
        return " ".join(self._numbers[link] for link in links if link in self._numbers)

    def is_laid_out(self, opened: Opened) -> bool:
        return opened in self._layouts

    def lay_out(self, opened: Opened) -> None:
        """While nothing is snipped, so that the picture has every edge and all its room."""
        scene = self._steady_cards.prepare(self.drawings.scene(opened))
        for edge in scene.edges:
            edge.handle = self.handle_of(edge.links)
        (self._layouts[opened],) = laid_out([scene])

    def current(self, opened: Opened) -> PictureData:
        scene, geometry = self._layouts[opened]
        self.folding.choose_representatives()
        self._steady_cards.refresh(scene)
        for edge in scene.edges:
            edge.health = worst(link.health for link in edge.links)
            if edge.handle:
                cuts = [link.cut for link in edge.links if link in self._numbers]
                edge.cut = edge.blamed = all(cuts)
                edge.label = cuts[0].label if edge.cut and cuts[0] else ""
        # Made anew, since it keeps the health of each group.
        return Drawings(self.folding, self._sizes, self._accompanying).painted(scene, geometry)

    def replay(self) -> ReplayData:
        return replay_data(self.folding, self._sites)
