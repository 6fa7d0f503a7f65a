"""Measures what each update, by an optimizer or by hand, does to the weights.

The weights are compared before and after, so it holds for any optimizer. Of a large parameter only
a sample is copied. Parameters of one shape are reduced together, to save calls and kernels.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.stats.on_host import Array
from gradexplorer.capture.torch_api import devices, internals
from gradexplorer.model.learning import UPDATE_SAMPLE, Group, Update
from gradexplorer.model.trace import Leaf, LeafState, Step

_PLAIN = (Tensor, nn.Parameter)
_Owner = tuple[Leaf, LeafState, Group]


@dataclass(slots=True)
class _Alike:
    """Parameters of one shape, dtype and device."""

    parameters: list[Tensor]
    groups: list[Group]
    before: Tensor  # a row for each
    by_hand: bool = False


class Updates:
    def __init__(self, leaves: Leaves, meter: Meter) -> None:
        self._leaves, self._meter = leaves, meter
        self._open: list[_Alike] = []
        self._by_hand: dict[Leaf, Tensor] = {}  # each one's sample, before this step's writes

    def before_step(self, optimizer: Any, has_closure: bool) -> None:
        self._open = []
        if not self._meter.full:
            return
        found: defaultdict[object, tuple[list[Tensor], list[Group]]] = defaultdict(lambda: ([], []))
        with internals.unobserved(), internals.without_dispatch_modes(), torch.no_grad():
            for settings in optimizer.param_groups:
                group = _group_of(settings)
                for parameter in settings["params"]:
                    if not parameter.is_leaf or not (has_closure or parameter.grad is not None):
                        continue
                    if (own := _own_elements(parameter)) is not None:
                        parameters, groups = found[own.shape, own.dtype, own.device]
                        parameters.append(parameter)
                        groups.append(group)
            for parameters, groups in found.values():
                if (rows := _rows_of(parameters)) is not None:
                    self._open.append(_Alike(parameters, groups, rows))

    def after_step(self, step: Step) -> None:
        opened, self._open = self._open, []
        with internals.without_dispatch_modes(), torch.no_grad():
            for alike in opened:
                after = _rows_of(alike.parameters)
                if after is not None and after.shape == alike.before.shape:
                    self._compare(alike, after, step)

    def before_write(self, leaf: Leaf | None) -> None:
        """A leaf whose gradient the program has fetched may be about to descend it by hand."""
        if leaf is None or not (leaf.grad_handled and self._meter.full) or leaf in self._by_hand:
            return
        tensor = self._leaves.tensor_of(leaf)
        if tensor is not None and _own_elements(tensor) is not None:
            with internals.without_dispatch_modes(), torch.no_grad():
                if (rows := _rows_of([tensor])) is not None:
                    self._by_hand[leaf] = rows

    def after_writes(self, step: Step) -> None:
        written, self._by_hand = self._by_hand, {}
        stepped = {leaf for event in step.updates if event.optimizer for leaf in event.leaves}
        opened, self._open = self._open, []  # a closure's steps close inside the optimizer's
        for leaf, before in written.items():
            tensor = self._leaves.tensor_of(leaf)
            if tensor is not None and leaf not in stepped and not leaf.source:
                self._open.append(_Alike([tensor], [Group(None)], before, by_hand=True))
        self.after_step(step)
        self._open = opened

    def forget(self) -> None:
        self._open, self._by_hand = [], {}

    def _compare(self, alike: _Alike, after: Tensor, step: Step) -> None:
        change = after.sub_(alike.before)
        norm = partial(torch.linalg.vector_norm, dim=1)
        figures = torch.stack([norm(alike.before), norm(change), change.ne_(0).sum(1)], 1)
        owners: list[_Owner | None] = []
        for parameter, group in zip(alike.parameters, alike.groups, strict=True):
            leaf = self._leaves.of(parameter)
            is_fed = alike.by_hand or parameter.grad is not None
            owners.append((leaf, step.state_of(leaf), group) if is_fed else None)
        count = after.shape[1]
        self._meter.read(
            figures, partial(_fill, owners, count, alike.parameters[0].numel() > count)
        )


def _fill(owners: list[_Owner | None], count: int, sampled: bool, figures: Array) -> None:
    root = math.sqrt(count)
    for owner, (weight, size, changed) in zip(owners, figures.tolist(), strict=True):
        if owner is not None:
            leaf, state, group = owner
            state.update = Update(group, weight / root, size / root, changed / count, sampled)
            _tally(leaf, state.update)


def _tally(leaf: Leaf, update: Update) -> None:
    leaf.first_update, leaf.last_update = leaf.first_update or update, update
    leaf.measured_updates += 1
    if update.changed > leaf.most_changed:
        leaf.most_changed = update.changed
    if leaf.largest_update is None or update.size > leaf.largest_update.size:
        leaf.largest_update = update


def largest_rate(groups: list[dict[str, Any]]) -> float | None:
    """NaN if any is."""
    rates = [rate for group in groups if (rate := _number(group.get("lr"))) is not None]
    return math.nan if any(map(math.isnan, rates)) else max(rates, default=None)


def _group_of(settings: dict[str, Any]) -> Group:
    return Group(
        *(_number(settings.get(key)) for key in ("lr", "initial_lr", "eps", "weight_decay"))
    )


def _number(setting: object) -> float | None:
    if isinstance(setting, Tensor) and setting.is_cpu and setting.numel() == 1:
        return float(setting.detach())  # on a device, reading it would wait for the device
    return float(setting) if isinstance(setting, int | float) else None


def _own_elements(parameter: Tensor) -> Tensor | None:
    """The parameter, or this rank's shard of it, if its elements can be read."""
    own = parameter if type(parameter) in _PLAIN else internals.local_shard(parameter)
    try:
        # Meta, empty and freed tensors have a null address.
        has_data = own is not None and own.data_ptr() > own.storage_offset() * own.itemsize
    except RuntimeError:  # a sparse one has none
        return None
    return own if has_data and own is not None and not own.is_nested else None


def _rows_of(parameters: list[Tensor]) -> Tensor | None:
    """A copy of each one's sample. None if the optimizer has reshaped or freed one."""
    own: list[Any] = parameters
    if any(type(parameter) not in _PLAIN for parameter in parameters):
        own = [_own_elements(parameter) for parameter in parameters]
    try:
        if own[0].is_complex():
            return None
        if not own[0].is_cpu and devices.is_capturing(own[0].device):
            return None
        if own[0].numel() > UPDATE_SAMPLE:
            own = [_sample_of(each) for each in own]
        rows = torch.stack(own).reshape(len(own), -1)
    except (AttributeError, RuntimeError):
        return None
    return rows if rows.dtype is torch.float64 else rows.float()


def _sample_of(weight: Tensor) -> Tensor:
    if not weight.is_contiguous():
        strides = weight.stride()
        weight = weight.permute(sorted(range(weight.ndim), key=lambda dim: -strides[dim]))
    return weight.view(-1)[:: _stride(weight.numel())]


@cache
def _stride(count: int) -> int:
    """One that shares no factor with the shape does not line up with rows or channels."""
    stride = math.ceil(count / UPDATE_SAMPLE)
    while math.gcd(stride, count) > 1:
        stride += 1
    return stride
