"""The layers of a step: wherever weights join the data on its way to the loss."""

from __future__ import annotations

from dataclasses import dataclass, field

from gradexplorer.model.dataflow import module_of
from gradexplorer.model.trace import Call, Health, Scope, Stats
from gradexplorer.views.graph.boxes import Box, Link, StepGraph, worst


@dataclass(slots=True, eq=False)
class Layer:
    """One run of a module that holds weights, or one operation on a weight outside any."""

    name: str
    output: Box  # of the last operation on its weights
    feeds: list[Link] = field(default_factory=list)  # from its weights
    run: int | None = None  # which of its runs, if it has several

    @property
    def weights(self) -> list[Box]:
        return list(dict.fromkeys(link.source for link in self.feeds))

    @property
    def health(self) -> Health:
        if self.run is None:
            return worst(box.health for box in self.weights)
        return worst(link.health for link in self.feeds)

    @property
    def gradients(self) -> list[Stats | None]:
        """Of its weights. Each of several runs gives them only a part, which shows how it fades."""
        if self.run is None:
            return [box.total if box.spoilt_elsewhere else box.gradient for box in self.weights]
        are_whole = len(self.feeds) == len(self.weights)  # norms do not add up
        return [link.gradient for link in self.feeds if are_whole]


def layers_of(graph: StepGraph) -> list[Layer]:
    """In running order."""
    has_parameters = any(box.is_parameter for box in graph.boxes)
    containers = {box.module.rpartition(".")[0] for box in graph.boxes if box.leaf}
    layers: dict[Scope | Call, Layer] = {}
    for box in graph.boxes:
        of_leaves = (link for link in box.inputs if link.source.leaf)
        feeds = [link for link in of_leaves if link.source.is_parameter or not has_parameters]
        if not feeds or box.call is None or box.is_penalty:
            continue
        output = graph.box_of(next(iter(box.call.outputs), None)) or box
        scope, weight = module_of(box.call), feeds[0].source
        # A container's own weight, such as a position embedding, does not stand for all of it.
        own = scope and weight.module and scope.name not in containers
        key, name = (scope, scope.name) if scope and own else (box.call, weight.label)
        layer = layers.setdefault(key, Layer(name, output))
        layer.output = output
        layer.feeds += feeds
    namesakes: dict[str, list[Layer]] = {}
    for layer in layers.values():
        namesakes.setdefault(layer.name, []).append(layer)
    for runs in (runs for runs in namesakes.values() if len(runs) > 1):
        for run, layer in enumerate(runs):
            layer.run = run
    return list(layers.values())
