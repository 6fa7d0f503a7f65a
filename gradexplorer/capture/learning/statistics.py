"""Sets a batch norm's running statistics against the first batch of each evaluation."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.stats.on_host import Array
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.dataflow import module_of
from gradexplorer.model.trace import Call, Drift, Scope
from gradexplorer.operations import constant

_FEWEST_ROWS = 16  # values of each channel, for their spread to mean something
_MOST_ELEMENTS = 1 << 20


class RunningStatistics:
    def __init__(self, drifts: dict[str, Drift], meter: Meter, tensors: Tensors) -> None:
        self._drifts, self._meter, self._tensors = drifts, meter, tensors
        self._batches: Counter[str] = Counter()  # that each layer was trained on
        self._due: set[str] = set()  # the layers that have been trained since they were measured
        self._layers: dict[str, Scope] = {}
        self._names: dict[int, str] = {}  # by the id of the module

    def add(self, call: Call, module: object, tensors: list[Tensor]) -> None:
        if (layer := module_of(call)) is not None:
            self._layers[layer.name], self._names[id(module)] = layer, layer.name
            self._add(layer, constant(call, "training"), constant(call, "eps"), tensors)

    def add_taped(self, module: object, args: Any, kwargs: Any) -> None:
        tensors = tensors_in(list(args))
        for statistic in tensors[1:3] if kwargs.get("training") else ():
            if not statistic.requires_grad:
                self._tensors.forget(statistic)
        if (name := self._names.get(id(module))) is not None:
            self._add(self._layers[name], kwargs.get("training"), kwargs.get("eps"), tensors)

    def restart(self) -> None:
        self._batches.clear()
        self._due.clear()

    def _add(self, layer: Scope, training: object, eps: object, tensors: list[Tensor]) -> None:
        if training is True:
            self._batches[layer.name] += 1
            self._due.add(layer.name)
        elif layer.name in self._due and len(tensors) > 2 and self._meter.full:
            self._due.remove(layer.name)
            self._measure(layer, eps, *tensors[:3])

    def _measure(self, layer: Scope, eps: object, x: Tensor, mean: Tensor, var: Tensor) -> None:
        is_plain = all(type(each) is Tensor and not each.is_meta for each in (x, mean, var))
        if not is_plain or not isinstance(eps, float) or x.numel() < _FEWEST_ROWS * len(mean):
            return
        with internals.without_dispatch_modes(), torch.no_grad():
            part = x[:: min(x.numel() // _MOST_ELEMENTS + 1, max(len(x) // 2, 1))].float()
            own = torch.var_mean(part, [0, *range(2, x.ndim)])
            figures = torch.stack([own[0] + eps, own[1], var.float() + eps, mean.float()])
        self._meter.read(figures, partial(self._fill, layer, self._batches[layer.name]))

    def _fill(self, layer: Scope, batches: int, figures: Array) -> None:
        if np.isfinite(figures).all() and (figures[::2] > 0).all():
            (own, running), gap = np.sqrt(figures[::2]), abs(figures[1] - figures[3])
            spread, shift = np.median([running / own, gap / np.maximum(own, running)], 1).tolist()
            is_initial = not figures[3].any() and np.allclose(figures[2], 1, atol=1e-2)
            self._drifts[layer.name] = Drift(layer, batches, spread, shift, is_initial)
