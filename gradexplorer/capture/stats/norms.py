"""The norms of many tensors at once: the cheapest look that notices a NaN."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from gradexplorer.capture.torch_api import devices, internals

_DOT_FROM = 1 << 14  # elements: on a CPU, BLAS then reads several times faster than `norm`


def norms_of(
    tensors: list[Tensor], scalars: Sequence[Tensor | None]
) -> tuple[list[float | None], list[float | None]]:
    """Each tensor's norm and each scalar's value, with one transfer from each device.

    A norm is None where this cannot take it.
    """
    figures: list[float | None] = [None] * (len(tensors) + len(scalars))
    fused: defaultdict[torch.device, dict[int, Tensor]] = defaultdict(dict)
    ready: defaultdict[torch.device, dict[int, Tensor]] = defaultdict(dict)
    with torch.no_grad(), internals.without_dispatch_modes():
        for index, given in enumerate(tensors):
            tensor = given if type(given) is Tensor else internals.local_shard(given)
            if tensor is not None and tensor.is_sparse:
                tensor = internals.stored_values(tensor)
            if tensor is None or tensor.layout is not torch.strided or tensor.is_meta:
                continue
            if tensor.is_cpu and tensor.numel() >= _DOT_FROM and _suits_blas(tensor):
                figures[index] = math.sqrt(torch.dot(flat := tensor.view(-1), flat))
            else:
                fused[tensor.device][index] = tensor
        for index, scalar in enumerate(scalars, len(tensors)):
            if isinstance(scalar, Tensor) and internals.is_readable(scalar):
                ready[scalar.device][index] = scalar.reshape(()) if scalar.ndim else scalar
        for device in {*fused, *ready}:
            if device.type != "cpu" and devices.is_capturing(device):
                continue
            norms = internals.foreach_norm(list(fused[device].values())) if fused[device] else ()
            numbers = torch.stack([*norms, *ready[device].values()]).tolist()
            for index, number in zip([*fused[device], *ready[device]], numbers, strict=True):
                figures[index] = number
    for index, tensor in enumerate(tensors):
        if figures[index] in (0, math.inf) and type(tensor) is Tensor and tensor.is_cpu:
            figures[index] = _carefully(tensor)
    return figures[: len(tensors)], figures[len(tensors) :]


def _carefully(tensor: Tensor) -> float:
    """Squares may underflow or overflow where the elements do not."""
    with torch.no_grad(), internals.without_dispatch_modes():
        values = internals.stored_values(tensor) if tensor.is_sparse else tensor
        peak = float(values.abs().max()) if values.numel() else 0.0
        return peak * float((values / peak).abs().float().norm()) if 0 < peak < math.inf else peak


def _suits_blas(tensor: Tensor) -> bool:
    return tensor.dtype is torch.float32 and tensor.is_contiguous()
