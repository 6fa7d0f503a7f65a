"""The norms of many tensors at once: the cheapest look that notices a NaN."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from gradexplorer.capture.stats.meter import array_of
from gradexplorer.capture.torch_api import devices, internals

_STRIDED = torch.strided
_MANY, _SMALL = 8, 1 << 13  # tensors, and elements of each, that are quicker to reduce together
_TINY = 1e-26  # a sum of squares above this has not underflowed in float32


def norms_of(
    tensors: list[Tensor], scalars: Sequence[Tensor | None]
) -> tuple[list[float | None], list[float | None]]:
    """Each tensor's norm and each scalar's value, with one transfer from each device.

    A norm is None where this cannot take it.
    """
    if all(type(each) is Tensor and each.is_cpu and each.layout is _STRIDED for each in tensors):
        return _on_host(tensors), [_number_in(each) for each in scalars]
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
            if tensor.is_cpu:
                figures[index] = _on_host([tensor])[0]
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
    return figures[: len(tensors)], figures[len(tensors) :]


def _on_host(tensors: list[Tensor]) -> list[float | None]:
    """Through NumPy where it can, which costs a fraction of a torch call."""
    squares = _of_the_small(tensors) if len(tensors) >= _MANY else {}
    norms: list[float | None] = []
    for index, tensor in enumerate(tensors):
        total = squares.get(index)
        if (
            total is None
            and tensor.dtype is torch.float32
            and (array := array_of(tensor)) is not None
        ):
            total = float(np.vdot(flat := array.ravel("K"), flat))
        is_sure = total is not None and _TINY < total < math.inf
        norms.append(math.sqrt(total) if total and is_sure else _carefully(tensor))
    return norms


def _of_the_small(tensors: list[Tensor]) -> dict[int, float]:
    """Their sums of squares, by position, from one copy of them all."""
    sizes = {n: size for n, each in enumerate(tensors) if 0 < (size := each.numel()) <= _SMALL}
    flat = internals.flat_copy([tensors[index] for index in sizes]) if len(sizes) > 1 else None
    if flat is None or flat.dtype is not torch.float32:
        return {}
    starts = [0, *accumulate(sizes.values())][:-1]
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(np.square(array := flat.numpy(), out=array), starts)
    return dict(zip(sizes, sums.tolist(), strict=True))


def _carefully(tensor: Tensor) -> float:
    """Squares may underflow or overflow where the elements do not."""
    with torch.no_grad(), internals.without_dispatch_modes():
        peak = float(tensor.abs().max()) if tensor.numel() else 0.0
        return peak * float((tensor / peak).abs().float().norm()) if 0 < peak < math.inf else peak


def _number_in(scalar: Tensor | None) -> float | None:
    if scalar is None or not internals.is_readable(scalar) or scalar.is_complex():
        return None
    if not scalar.is_cpu and devices.is_capturing(scalar.device):
        return None
    with internals.without_dispatch_modes():
        return float(scalar.item())
