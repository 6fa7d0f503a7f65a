"""`stop_on_nan`: raises at a loss or a gradient that is not finite, before the weights change."""

from __future__ import annotations

import math
from collections.abc import Iterable
from types import FrameType
from typing import Any

from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.stats.norms import norms_of
from gradexplorer.capture.torch_api import frame_names, internals
from gradexplorer.model.trace import Leaf, Stats, TapedStep


class NonFiniteGradient(FloatingPointError):
    """Raised for `stop_on_nan`."""


class NanGuard:
    def __init__(self, enabled: bool, parts: Parts) -> None:
        self._enabled, self._log, self._meter = enabled, parts.log, parts.meter
        self._leaves, self._stack = parts.tensors.leaves, parts.stack
        self._is_scaled = False  # past the limit of operations

    def after_backward(self, is_analysed: bool, taped: TapedStep | None) -> None:
        step = self._log.step
        backward = step.backward
        if self._enabled and taped is not None:
            self._check([taped.loss], taped.broken, taped.scale is not None, taped.index)
        if not (self._enabled and is_analysed) or backward is None:
            return
        if backward.accumulates:
            grads = {leaf: step.state_of(leaf).grad for leaf in backward.arrived}
        elif backward.create_graph:  # which is part of the forward pass
            return
        else:
            grads = {leaf: grad for leaf, grad in backward.arrived.items() if leaf.is_parameter}
        broken = [leaf for leaf, grad in grads.items() if grad and grad.non_finite]
        losses = [_worst_of(root.stats) for root in backward.roots]
        self._check(losses, broken, backward.scaled, step.index)

    def after_unrecorded(self, is_backward: bool, operand: object, caller: FrameType) -> None:
        """After each call past the limit of operations, where nothing else is looked at."""
        if not self._enabled:
            return
        self._is_scaled |= self._stack.describe(caller).title == frame_names.SCALING
        if is_backward:
            with internals.unobserved():
                losses = [self._meter.measure(root) for root in tensors_in(operand)]
                broken, _ = self._broken((tensor for tensor, _ in self._leaves.alive()), None)
                self._meter.flush()
            self._check(map(_worst_of, losses), broken, self._is_scaled, None)

    def before_update(self, optimizer: Any, step: int | None) -> None:
        if self._enabled:
            with internals.unobserved():
                # A fused optimizer is told of an overflow, and skips it by itself.
                tensors = (p for group in optimizer.param_groups for p in group["params"])
                broken, overflow = self._broken(tensors, getattr(optimizer, "found_inf", None))
            self._check((), broken, bool(overflow), step)

    def _broken(
        self, tensors: Iterable[Tensor], flag: Tensor | None
    ) -> tuple[list[Leaf], float | None]:
        """The leaves whose `.grad` is not finite, and the flag's value."""
        grads = {t: t.grad for t in tensors if t.is_leaf and t.grad is not None}
        norms, (figure,) = norms_of(list(grads.values()), [flag])
        # The elements may be finite although their norm is not.
        doubted = (
            t for t, n in zip(grads, norms, strict=True) if n is None or not math.isfinite(n)
        )
        measured = {tensor: self._meter.measure(grads[tensor]) for tensor in doubted}
        if measured:
            self._meter.flush()
        return [self._leaves.of(t) for t, stats in measured.items() if stats.non_finite], figure

    def _check(
        self,
        losses: Iterable[float | None],
        broken: list[Leaf],
        may_overflow: bool,
        step: int | None,
    ) -> None:
        """A scaler skips an overflow and recovers. No scale cures a loss that is NaN."""
        spoilt = [
            x for x in losses if x and (math.isnan(x) or (math.isinf(x) and not may_overflow))
        ]
        if spoilt:
            what = f"the loss is {'NaN' if math.isnan(spoilt[0]) else 'Inf'}"
        elif broken and not may_overflow:
            what = f"the gradient of {broken[0].name or 'a tensor'} is not finite"
        else:
            return
        when = "after recording had stopped" if step is None else f"in step {step}"
        raise NonFiniteGradient(f"stop_on_nan: {what} {when}. The weights were not updated.")


def _worst_of(stats: Stats | None) -> float:
    return 0.0 if stats is None or not stats.non_finite else math.nan if stats.nan else math.inf
