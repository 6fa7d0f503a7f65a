"""`stop_on_nan`: raises at a loss or a gradient that is not finite, before the weights change."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any

from torch import Tensor

from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.source.frames import Stack
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.torch_api import frame_names, internals
from gradexplorer.model.trace import Leaf, Stats, Step


class NonFiniteGradient(FloatingPointError):
    """Raised for `stop_on_nan`."""


class NanGuard:
    def __init__(
        self, enabled: bool, log: StepLog, meter: Meter, leaves: Leaves, stack: Stack
    ) -> None:
        self._enabled, self._log, self._meter, self._leaves = enabled, log, meter, leaves
        self._stack = stack
        self._is_scaled = False  # past the limit of operations

    def after_backward(self) -> None:
        step = self._log.step
        backward = step.backward
        if not self._enabled or backward is None:
            return
        if backward.accumulates:
            grads = {leaf: step.state_of(leaf).grad for leaf in backward.arrived}
        elif backward.create_graph:  # which is part of the forward pass
            return
        else:
            grads = {leaf: grad for leaf, grad in backward.arrived.items() if leaf.is_parameter}
        self._check([root.stats for root in backward.roots], grads, backward.scaled, step.index)

    def after_unrecorded(self, is_backward: bool, operand: object, caller: FrameType) -> None:
        """After each call past the limit of operations, where nothing else is looked at."""
        if not self._enabled:
            return
        self._is_scaled |= self._stack.describe(caller).title == frame_names.SCALING
        if is_backward:
            with internals.unobserved():
                roots = operand if isinstance(operand, list | tuple) else [operand]
                losses = [self._meter.measure(root) for root in roots if isinstance(root, Tensor)]
                grads = self._measured(tensor for tensor, _ in self._leaves.alive())
            self._check(losses, grads, self._is_scaled, None)

    def before_update(self, optimizer: Any, is_recorded: bool) -> None:
        if not self._enabled:
            return
        with internals.unobserved():
            # A fused optimizer is told of an overflow, and skips it by itself.
            told = getattr(optimizer, "found_inf", None)
            overflow = self._meter.measure(told) if isinstance(told, Tensor) else None
            grads = self._measured(p for group in optimizer.param_groups for p in group["params"])
        step = self._log.step.index if is_recorded else None
        self._check((), grads, bool(overflow and overflow.norm), step)

    def after_watching(self, step: Step) -> None:
        if self._enabled:
            grads = {leaf: state.grad for leaf, state in step.leaves.items()}
            self._check([root.stats for root in step.passes[0].roots], grads, False, step.index)

    def _measured(self, tensors: Iterable[Tensor]) -> dict[Leaf, Stats]:
        fed = ((tensor, tensor.grad) for tensor in tensors if tensor.is_leaf)
        grads = {self._leaves.of(t): self._meter.measure(g) for t, g in fed if g is not None}
        self._meter.flush()
        return grads

    def _check(
        self,
        losses: Iterable[Stats | None],
        grads: Mapping[Leaf, Stats | None],
        may_overflow: bool,
        step: int | None,
    ) -> None:
        """A scaler skips an overflow and recovers. No scale cures a loss that is NaN."""
        spoilt = [loss for loss in losses if loss and (loss.nan or (loss.inf and not may_overflow))]
        broken = next((leaf for leaf, grad in grads.items() if grad and grad.non_finite), None)
        if spoilt:
            what = f"the loss is {'NaN' if spoilt[0].nan else 'Inf'}"
        elif broken is not None and not may_overflow:
            what = f"the gradient of {broken.name or 'a tensor'} is not finite"
        else:
            return
        when = "after recording had stopped" if step is None else f"in step {step}"
        raise NonFiniteGradient(f"stop_on_nan: {what} {when}. The weights were not updated.")
