"""All that a watched step costs: one norm of each gradient, just before the update."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

from torch import Tensor

from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.sampling.backward_counter import BackwardCounter, WatchedCall
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.stats.norms import norms_of
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.torch_api.internals import is_halted
from gradexplorer.model.trace import Backward, Event, Leaf, LeafState, Site, Stats, Step, Value

_DRY_SPELL = 8  # updates with no gradient, or only zeros, for a parameter that has had a real one
_Figures = list[float | None]


class Watcher:
    def __init__(
        self, counter: BackwardCounter, leaves: Leaves, meter: Meter, log: StepLog
    ) -> None:
        self.found = False  # a loss or a gradient that was not finite
        self.dried_up = False  # some parameter has stopped learning
        self._missed: dict[Leaf, int] = {}  # updates in a row
        self._skips = 0  # of a fused optimizer, in a row
        self._latest_site: Site | None = None
        self._counter, self._leaves, self._meter, self._log = counter, leaves, meter, log

    def check(self, optimizer: Any) -> Step | None:
        """Add the step to the history. Gives it, if it is the first that is not finite."""
        tensors = (p for group in optimizer.param_groups for p in group["params"])
        held = {self._leaves.of(p): p.grad for p in tensors if p.requires_grad and p.is_leaf}
        grads = {leaf: grad for leaf, grad in held.items() if grad is not None}
        # A second optimizer may step on the same backward call, which is then not counted again.
        own_calls = self._counter.take()
        calls = own_calls or [WatchedCall(self._latest_site)]
        self._latest_site = calls[-1].site
        # A fused optimizer is handed scaled gradients, and told whether to skip them.
        fused = [getattr(optimizer, name, None) for name in ("grad_scale", "found_inf")]
        scalars = [*fused, *(each for call in calls for each in (call.loss, call.scale))]
        norms, (unscale, skipped, *figures) = norms_of(list(grads.values()), scalars)
        losses, scales = figures[::2], figures[1::2]
        # A scaler backs off after each step that it skips.
        applied = [not skipped and scale == scales[-1] for scale in scales]
        broken = self._add_skipped(own_calls, losses, scales, applied)
        self._skips = self._skips + 1 if skipped else 0
        self.dried_up |= self._skips == _DRY_SPELL
        if skipped:
            return broken
        arrived = {
            leaf: self._stats(grad, norm, unscale or 1.0)
            for (leaf, grad), norm in zip(grads.items(), norms, strict=True)
        }
        for leaf, gradient in arrived.items():
            leaf.in_graph, leaf.updates = True, leaf.updates + 1
            leaf.count_gradient(gradient, self._log.time)
        # The history needs only the leaves that got nothing.
        starved = {leaf: LeafState(True) for leaf, grad in held.items() if grad is None}
        self._note_dry_spells(starved, arrived)
        steps = [
            _step(call, loss, scale, arrived, starved)
            for call, loss, scale in compress(zip(calls, losses, scales, strict=True), applied)
        ]
        if not self.found and (broken := _first_broken(steps)) is not None:
            self.found = True
            broken.leaves = {leaf: LeafState(True, grad=arrived.get(leaf)) for leaf in held}
        for step in steps:
            self._log.add_watched(step, keep=step is broken, again=not own_calls)
        gradients = {leaf: arrived.get(leaf) for leaf in self._leaves_of(optimizer.param_groups)}
        halted = set(self._leaves_of(filter(is_halted, optimizer.param_groups)))
        own_steps = steps if own_calls else []
        self._log.chains.add_watched(own_steps, gradients, halted, self._log.step.index - 1)
        return broken

    def _add_skipped(
        self, calls: list[WatchedCall], losses: _Figures, scales: _Figures, applied: list[bool]
    ) -> Step | None:
        """An overflow is no fault, but a loss that is NaN is. Gives the first step with one."""
        broken = None
        for call, loss, scale, was_applied in zip(calls, losses, scales, applied, strict=False):
            if was_applied:
                continue
            if loss is not None and math.isnan(loss) and not self.found:
                broken, self.found = _step(call, loss, scale, {}, {}), True
                self._log.add_watched(broken, keep=True, again=False)
            else:
                self._log.skip_steps(1)
        return broken

    def _leaves_of(self, groups: Iterable[dict[str, Any]]) -> Iterator[Leaf]:
        for tensor in (p for group in groups for p in group["params"] if p.is_leaf):
            leaf = self._leaves.of(tensor)
            leaf.trainable = tensor.requires_grad
            yield leaf

    def _note_dry_spells(self, starved: Iterable[Leaf], arrived: dict[Leaf, Stats]) -> None:
        for leaf in self._missed.keys() & arrived.keys() if self._missed else ():
            if not leaf.zero_streak:
                del self._missed[leaf]
        for leaf in (*starved, *(leaf for leaf in arrived if leaf.zero_streak)):
            self._missed[leaf] = self._missed.get(leaf, 0) + 1
            self.dried_up |= self._missed[leaf] == _DRY_SPELL and leaf.live_passes > 0

    def _stats(self, grad: Tensor, norm: float | None, scale: float) -> Stats:
        if norm is not None and math.isfinite(norm):
            return Stats(grad.numel(), True, norm / scale)
        if self.found and norm is not None:  # the weights are spoilt by now: a count is of no use
            return Stats(1, True, nan=int(math.isnan(norm)), posinf=int(math.isinf(norm)))
        stats = self._meter.measure(grad)  # its elements may be finite, with too large a sum
        self._meter.flush()
        return stats


def _step(
    call: WatchedCall,
    loss: float | None,
    scale: float | None,
    arrived: dict[Leaf, Stats],
    starved: dict[Leaf, LeafState],
) -> Step:
    event = Event("backward", 0, call.site)
    roots = () if loss is None else (_loss_value(loss / (scale or 1.0)),)
    backward = Backward(event, roots, True, arrived=arrived)
    backward.scaled, backward.scale = scale is not None, scale or 1.0
    return Step(0, events=[event], passes=[backward], leaves=starved, watched=True)


def _first_broken(steps: list[Step]) -> Step | None:
    """Of several micro-batches, the first with a broken loss. They share their gradients."""
    for step in steps:
        if any(root.stats and root.stats.non_finite for root in step.passes[0].roots):
            return step
    last = steps[-1]
    return last if any(g.non_finite for g in last.passes[0].arrived.values()) else None


def _loss_value(loss: float) -> Value:
    stats = Stats(1, True, nan=math.isnan(loss), posinf=loss == math.inf, neginf=loss == -math.inf)
    if math.isfinite(loss):
        stats.norm, stats.min, stats.max, stats.mean = abs(loss), loss, loss, loss
    return Value(None, (), "float32", "cpu", True, stats, variable="loss")
