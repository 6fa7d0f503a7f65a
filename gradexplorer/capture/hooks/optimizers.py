"""Records optimizers: what they are given, and each of their steps."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.failures import Failures
from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.gate import Gate
from gradexplorer.capture.hooks.closures import StandIn, closure_among
from gradexplorer.capture.hooks.grad_mode import GradMode
from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.identity.values import Values
from gradexplorer.capture.learning.updates import Updates
from gradexplorer.capture.sampling.sampler import Sampler
from gradexplorer.capture.source.frames import Place, Stack
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Optimizer, Step, Trace

_MAX_OPTIMIZERS = 64
_Fed = dict[int, int]  # for the id of each tensor that had a gradient, that gradient's version


class Optimizers:
    def __init__(
        self,
        trace: Trace,
        tensors: Tensors,
        values: Values,
        stack: Stack,
        log: StepLog,
        gate: Gate,
        gaps: Gaps,
        sampler: Sampler,
        failures: Failures,
        updates: Updates,
        grad_mode: GradMode,
    ) -> None:
        self._updates, self._grad_mode = updates, grad_mode
        self._kept, self._leaves, self._tensors = trace.optimizers, tensors.leaves, tensors
        self._values, self._stack, self._log = values, stack, log
        self._gate, self._gaps, self._sampler, self._failures = gate, gaps, sampler, failures
        self._records: weakref.WeakKeyDictionary[Any, Optimizer] = weakref.WeakKeyDictionary()
        self._stepping: list[tuple[int, Any]] = []  # the frames of running steps, by id and code
        self._clearing: weakref.WeakSet[Any] = weakref.WeakSet()
        self._rescheduled: set[Optimizer] = set()  # whose rate has changed
        self._in_backward: list[tuple[Any, _Fed]] = []  # steps taken in the running pass's hooks
        self._leader: Callable[[], Any] = lambda: None  # the first of those, which counts for all

    def is_stepping(self, frame: FrameType | None) -> bool:
        if not self._stepping:
            return False
        frame_id, code = self._stepping[0]
        while frame is not None:
            if id(frame) == frame_id and frame.f_code is code:
                return True
            frame = frame.f_back
        self._stepping.clear()  # the step raised, so its second hook never ran
        return False

    def asked_if_leaf(self, tensor: Tensor, caller: FrameType) -> None:
        """That is how an optimizer's constructor shows itself."""
        if self._stack.describe(caller).housekeeping != "optimizer":
            return
        place = self._stack.place(caller)
        optimizer = caller.f_locals["self"]
        record = self._record_of(optimizer, made_at=place)
        if not record.leaves:
            rate = internals.group_being_added(caller).get("lr", optimizer.defaults.get("lr"))
            record.given_rate = float(rate) if isinstance(rate, int | float) else None
        if not tensor.is_leaf:
            self._failures.refused = self._values.of(tensor, place)
            return
        leaf = self._leaves.of(tensor)
        record.leaves.append(leaf)
        if (value := self._tensors.current(tensor)) is not None:
            value.leaf, leaf.name = leaf, leaf.name or value.variable

    def before_step(self, optimizer: Any, args: Any, kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or not self._gate.admits_updates():
            return None
        frame = sys._getframe(1)
        nested = self.is_stepping(frame.f_back)
        self._stepping.append((id(frame), frame.f_code))
        closure = closure_among(optimizer, args, kwargs)
        if self._gate.open and not nested:
            self._note_weights(optimizer, closure is not None)
        if closure is not None and not nested:
            watched = StandIn(closure, self._watched(closure, optimizer))
            if "closure" in kwargs:
                return args, {**kwargs, "closure": watched}
            return (args[0], watched, *args[2:]), kwargs
        if not nested:
            self._sampler.before_update(optimizer)
        return None

    def after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if torch.compiler.is_compiling() or not self._gate.admits_updates() or not self._stepping:
            return
        frame = sys._getframe(1)
        self._stepping.pop()
        if not self._stepping and not self._gate.overrun:
            try:
                with internals.unobserved():
                    self._stepped(optimizer, frame)
            except Exception as error:
                self._gaps.trouble(error)

    def backward_ended(self, place: Place) -> None:
        """Optimizers that stepped in its hooks make one update, which follows it."""
        taken, self._in_backward = self._in_backward, []
        for optimizer, fed in taken:
            self._record_update(optimizer, fed, place)
        for optimizer, fed in taken:
            cleared = [p for p in _tensors_of(optimizer) if _was_cleared(p, fed)]
            if cleared:
                self._log.event("clear", place.site).leaves += map(self._leaves.of, cleared)
        if taken:
            self._leader = weakref.ref(taken[0][0])
            self._sampler.stepped(taken[0][0])

    def cleared_by(self, caller: FrameType) -> None:
        """One that was made before the block, and never steps, shows itself only by this."""
        optimizer = caller.f_locals.get("self")
        if isinstance(optimizer, torch.optim.Optimizer) and not self._is_known(optimizer):
            leaves = [self._leaves.of(tensor) for tensor in _tensors_of(optimizer)]
            # A wrapper, such as accelerate's, may clear what the optimizer inside it steps.
            if all(set(leaves).isdisjoint(other.leaves) for other in self._kept):
                self._record_of(optimizer, None).leaves = leaves
            self._clearing.add(optimizer)

    def _is_known(self, optimizer: Any) -> bool:
        return optimizer in self._records or optimizer in self._clearing

    def _stepped(self, optimizer: Any, frame: FrameType) -> None:
        self._count_step(optimizer)
        if not self._gate.watching:
            self._updates.after_step(self._step_for(optimizer, frame))
        if not self._gate.runs_backward() or (self._gate.watching and optimizer is self._leader()):
            self._sampler.stepped(optimizer)

    def _step_for(self, optimizer: Any, frame: FrameType) -> Step:
        """Records the update, or in a backward pass puts that off. Gives the step that it is in."""
        grads = {id(tensor): tensor.grad for tensor in _tensors_of(optimizer)}
        fed = {key: internals.version_of(grad) for key, grad in grads.items() if grad is not None}
        if self._gate.in_backward:
            self._in_backward.append((optimizer, fed))
        else:
            self._record_update(optimizer, fed, self._stack.place(frame))
        return self._log.step

    def _note_weights(self, optimizer: Any, has_closure: bool) -> None:
        try:
            self._updates.before_step(optimizer, has_closure)
        except Exception as error:
            self._gaps.trouble(error)

    def _note_grad_off(self, caller: FrameType) -> None:
        try:
            self._grad_mode.off_for_closure(caller)
        except Exception as error:
            self._gaps.trouble(error)

    def _watched(self, closure: Callable[..., Any], optimizer: Any) -> Callable[..., Any]:
        """The optimizer's own work is skipped, but its closure is the program's."""
        was_tracking = torch.is_grad_enabled()

        def watched(*args: Any, **kwargs: Any) -> Any:
            if was_tracking and self._gate.open and not torch.is_grad_enabled():
                self._note_grad_off(sys._getframe(2))
            stepping, self._stepping, self._log.in_closure = self._stepping, [], True
            try:
                loss = closure(*args, **kwargs)
            finally:
                self._stepping, self._log.in_closure = stepping, False
            if self._gate.admits_updates():
                self._sampler.before_update(optimizer)
            return loss

        return watched

    def _count_step(self, optimizer: Any) -> None:
        record, first = self._record_of(optimizer, None), optimizer.param_groups[0]
        if not (self._gate.watching and record.steps):
            record.leaves = [self._leaves.of(tensor) for tensor in _tensors_of(optimizer)]
        if not record.steps:
            record.began, record.maximises = self._log.step.index, first.get("maximize") is True
            # What only cleared these leaves was a wrapper around this one.
            wrappers = [o for o in self._kept if not (o.steps or o.time or o is record)]
            for wrapper in (o for o in wrappers if o.leaves == record.leaves):
                self._kept.remove(wrapper)
        rate = float(first["lr"]) if isinstance(first.get("lr"), int | float) else None
        if rate != (record.learning_rate if record.steps else record.given_rate or rate):
            self._rescheduled.add(record)
        record.steps, record.learning_rate = record.steps + 1, rate
        record.idle_steps += all(map(internals.is_halted, optimizer.param_groups))

    def _record_update(self, optimizer: Any, fed: _Fed, place: Place) -> None:
        record, groups = self._record_of(optimizer, None), optimizer.param_groups
        if place.site and (record in self._rescheduled or "initial_lr" in groups[0]):
            self._rescheduled.discard(record)
            found = self._stack.sites.where_scheduled(place.site)
            record.scheduler_at, record.scheduled_at, record.rate_set_at = found
        event = self._log.event("step", place.site, record)
        halted = (p for group in filter(internals.is_halted, groups) for p in group["params"])
        event.halted = [self._leaves.of(tensor) for tensor in halted if tensor.is_leaf]
        update = self._values.new_call(f"{record.name}.step", "update", place)
        storages = self._tensors.storages
        for tensor, leaf in zip(_tensors_of(optimizer), record.leaves, strict=True):
            if id(tensor) in fed:
                leaf.updates += 1
                event.leaves.append(leaf)
                storages.overwrite(tensor, update)
            elif tensor.requires_grad:
                event.missing.append(leaf)
        updated = set(event.leaves)
        for gathered in self._leaves.stand_ins():
            if self._leaves.find(gathered) in updated:
                storages.overwrite(gathered, update)

    def _record_of(self, optimizer: Any, made_at: Place | None) -> Optimizer:
        record = self._records.get(optimizer)
        if record is None:
            time, site = (self._log.time + 1, made_at.site) if made_at else (0, None)
            record = self._records[optimizer] = Optimizer(type(optimizer).__name__, time, site)
            self._kept.append(record)
            if len(self._kept) > _MAX_OPTIMIZERS:  # one made afresh in every iteration
                del self._kept[_MAX_OPTIMIZERS // 2]
        return record


def _tensors_of(optimizer: Any) -> list[Tensor]:
    return [p for group in optimizer.param_groups for p in group["params"] if p.is_leaf]


def _was_cleared(tensor: Tensor, fed: _Fed) -> bool:
    grad = tensor.grad
    return id(tensor) in fed and (grad is None or internals.version_of(grad) != fed[id(tensor)])
