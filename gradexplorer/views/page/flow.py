"""The flow view: the sizes at each layer, from input to loss."""

from __future__ import annotations

import math
from collections import Counter

from gradexplorer.model.trace import Step
from gradexplorer.views.graph.boxes import Box, badness
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.graph.groups import output_of
from gradexplorer.views.graph.layers import Layer, layers_of
from gradexplorer.views.graph.learning import update_of
from gradexplorer.views.numbers import Figure, encode
from gradexplorer.views.page.schema import FlowData, LayerData
from gradexplorer.views.page.statistics import joint_norm

_MOST_LAYERS = 128


def flow_data(folding: Folding, sizes: dict[Box, int]) -> FlowData:
    layers = layers_of(folding.graph)
    length = max(math.ceil(len(layers) / _MOST_LAYERS), 1)
    runs = (layers[start : start + length] for start in range(0, len(layers), length))
    saved = _saved_by(layers, sizes)
    shown = [
        _layer(
            max(run, key=lambda each: badness(each.health)),
            folding,
            sum(map(saved.__getitem__, run)),
        )
        for run in runs
    ]
    return {"layers": shown, "count": len(layers)}


def _saved_by(layers: list[Layer], sizes: dict[Box, int]) -> Counter[Layer]:
    """An activation's bytes go to the layer before it, so that the column adds up to the whole."""
    starts = {link.target: layer for layer in layers for link in layer.feeds}
    saved, layer = Counter[Layer](), next(iter(layers), None)
    for box, size in sizes.items():
        if (layer := starts.get(box, layer)) is not None:
            saved[layer] += size
    return saved


def _layer(layer: Layer, folding: Folding, saved: int) -> LayerData:
    modules = (group for group in folding.around(layer.output) if group.kind == "module")
    own = next((group for group in modules if group.label == layer.name), None)
    output = output_of(own or layer.output)
    elements = output.stats.count if output.stats else 1
    data: LayerData = {
        "box": output.id,
        "name": layer.name,
        "run": layer.run,
        "health": layer.health,
        "groups": [group.id for group in folding.around(output)],
        "weights": [box.id for box in layer.weights],
        "gradient": joint_norm(layer.gradients),
        "arriving": joint_norm([output.gradient]),
        "activation": joint_norm([output.stats], over=math.sqrt(elements or 1)),
        "update": _update(layer, folding.graph.step),
        "saved": saved,
    }
    if own:
        data["group"] = own.id
    return data


def _update(layer: Layer, step: Step) -> Figure | None:
    change = weight = 0.0
    for box in layer.weights:
        if update := update_of(box, step):
            root = math.sqrt(math.prod(box.shape or ()))
            change = math.hypot(change, update.size * root)
            weight = math.hypot(weight, update.weight * root)
    return encode(change / weight) if weight else None
