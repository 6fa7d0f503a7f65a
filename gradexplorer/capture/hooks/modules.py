"""Follows module calls through global hooks."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.gate import Gate
from gradexplorer.capture.hooks.arguments import tensors_in
from gradexplorer.capture.hooks.calls import Calls
from gradexplorer.capture.hooks.evaluations import Evaluations, Streak, is_routine
from gradexplorer.capture.hooks.loading import Loading
from gradexplorer.capture.identity.modules import ModuleNames
from gradexplorer.capture.identity.values import Values
from gradexplorer.capture.source import names
from gradexplorer.capture.source.frames import Place, Stack
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Scope

# In eval mode these take a fused path, with other results, unless a function mode is on.
_FAST_PATH = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)


@dataclass(slots=True)
class _Running:
    module: nn.Module
    outer_base: Place
    outer_stop: int
    direct: bool  # called by the user's own line
    lifted: TorchFunctionMode | None = None  # our mode, if it is off while this runs
    streak: Streak | None = None  # if it was called with gradients off
    keywords: list[Tensor] = field(default_factory=list)  # the tensors that a lifted one was given


class RunningModules:
    """The modules whose forward is running, outermost first."""

    def __init__(self, stack: Stack) -> None:
        self.calls: list[_Running] = []
        self._stack = stack

    @property
    def lifted(self) -> bool:
        return bool(self.calls and self.calls[-1].lifted)

    def modules(self) -> Iterator[nn.Module]:
        return (call.module for call in reversed(self.calls))

    def pop(self) -> _Running:
        call = self.calls.pop()
        self._stack.base, self._stack.stop = call.outer_base, call.outer_stop
        if call.lifted is not None:
            internals.push_mode(call.lifted)
        return call

    def drop_interrupted(self, entering: FrameType) -> None:
        """Torch runs no hook when an interrupt ends a forward, so look for its frame."""
        while self.calls and self._stack.stop:
            frame = entering.f_back
            while frame is not None and id(frame) != self._stack.stop:
                frame = frame.f_back
            if frame is not None:
                return
            self.pop()

    def clear(self) -> None:
        self.calls.clear()
        self._stack.base, self._stack.stop = Place(), 0


class Modules:
    def __init__(
        self,
        running: RunningModules,
        module_names: ModuleNames,
        values: Values,
        calls: Calls,
        mode: TorchFunctionMode,
        loading: Loading,
        stack: Stack,
        log: StepLog,
        gate: Gate,
        gaps: Gaps,
    ) -> None:
        self._running, self._names, self._values, self._calls = running, module_names, values, calls
        self._loading, self._evaluations = loading, Evaluations(log)
        self._mode, self._stack, self._log, self._gate, self._gaps = mode, stack, log, gate, gaps

    def registered(self, module: nn.Module, name: str, parameter: Tensor | None) -> None:
        if torch.compiler.is_compiling() or parameter is None or not self._gate.admits():
            return
        try:
            with internals.unobserved():
                place = self._stack.place(sys._getframe(1))
                if not place.housekeeping:
                    self._names.born(module, name, parameter, place.site, self._log.time + 1)
        except Exception as error:
            self._gaps.trouble(error)

    def enter(self, module: nn.Module, args: tuple[Any, ...]) -> None:
        if torch.compiler.is_compiling() or not self._gate.admits():
            return
        if self._loading.active and self._loading.repeats_module(module):
            return
        try:
            with internals.unobserved():
                self._enter(module, args, sys._getframe(1))
        except Exception as error:
            self._gaps.trouble(error)

    def leave(self, module: nn.Module, args: tuple[Any, ...], result: Any) -> None:
        if torch.compiler.is_compiling():
            return
        running = self._running.calls
        if not running or running[-1].module is not module or not self._gate.on_own_thread():
            return
        place = self._stack.base
        call = self._running.pop()
        if (call.lifted or call.direct or call.streak) and self._gate.open:
            try:
                with internals.unobserved():
                    self._take_result(call, args, result, place)
            except Exception as error:
                self._gaps.trouble(error)

    def _enter(self, module: nn.Module, args: tuple[Any, ...], frame: FrameType) -> None:
        self._running.drop_interrupted(frame)
        if self._running.lifted:
            return
        stack = self._stack
        place = stack.place(frame)
        site, kind = place.site, type(module).__name__
        by_user = not place.via or place.via == kind + ".__call__"
        direct = by_user and site is not None and site is not stack.base.site
        known = self._names.find(module)
        if known is None:
            callee = stack.name_outside(frame, site) if direct and site else _library_name(place)
            known = self._names.introduce(module, callee, next(self._running.modules(), None))
        if not (known.located or self._running.calls or site is None):
            self._names.locate(module, site, stack.sites)
        if not self._running.calls and torch.is_grad_enabled():
            self._log.forward_runs(site, self._log.time + 1)
        if direct and site is not None and internals.forward_grad_enabled():
            for argument, text in zip(args, site.operands[1:], strict=False):
                if isinstance(argument, Tensor) and not internals.is_transformed():
                    self._note_argument(argument, text, place)
        scope = Scope(place.scope, "module", known.path or known.owner.name, kind, site)
        scope.training, scope.made_at = module.training, known.made_at
        scope.unsynced = vars(module).get("require_backward_grad_sync") is False
        if not (module.training or self._running.calls) and site and torch.is_grad_enabled():
            scope.eval_at = stack.sites.where_set_to_eval(site)
        call = _Running(module, stack.base, stack.stop, direct)
        self._running.calls.append(call)
        if not internals.inside_function():  # whose work is all put down to its `apply`
            stack.base = Place(
                scope, site, place.library_site, place.via or kind, place.housekeeping
            )
            stack.stop = id(frame)
        if len(self._running.calls) == 1 and _is_evaluation():
            call.streak = self._evaluations.enter((id(module), site, module.training))
        is_fused = isinstance(module, _FAST_PATH) and _may_take_fast_path(module, args)
        if is_fused or (call.streak and not self._is_wanted_in_full(call.streak, module)):
            call.keywords = _tensors_among(frame.f_locals.get("kwargs"))
            call.lifted = self._mode if internals.remove_mode(self._mode) else None

    def _is_wanted_in_full(self, streak: Streak, module: nn.Module) -> bool:
        """An evaluation's first batch shows whether running statistics fit, or dropout is on."""
        is_due = streak.rounds.bit_count() == 1 or (
            self._calls.statistics.due and not module.training
        )
        return bool(streak.is_first and is_due) or not is_routine(streak)

    def _note_argument(self, argument: Tensor, text: str, place: Place) -> None:
        value = self._values.of(argument, place)
        if not value.name:
            names.give_name(value, text)
        if value.leaf is not None and not value.leaf.is_parameter and not self._running.calls:
            value.leaf.placement = "input"

    def _take_result(self, call: _Running, args: Any, result: Any, place: Place) -> None:
        broken = call.lifted is not None and self._record_as_one(call, args, result, place)
        if call.streak is not None:
            self._evaluations.leave(call.streak, broken)
        site, scope = place.site, place.scope
        if not call.direct or not internals.forward_grad_enabled() or internals.is_transformed():
            return
        # Finding them now also puts a custom Function's or a compiled module's down to this line.
        results = [self._values.of(tensor, place) for tensor in tensors_in(result)]
        targets = self._stack.sites.targets(site, scope.parent if scope else None)
        names.name_results([value for value in results if value.leaf is None], targets)

    def _record_as_one(self, call: _Running, args: Any, result: Any, place: Place) -> bool:
        """Tells whether it gave a NaN."""
        if call.streak is None or self._is_wanted_in_full(call.streak, call.module):
            self._gaps.not_observed(
                "Transformer modules in eval mode were recorded as one operation each, so that "
                "they kept their fused path."
            )
        inputs = [*_tensors_among(args), *call.keywords, *call.module.parameters()]
        name, outputs = type(call.module).__name__, _tensors_among(result)
        whole = self._calls.opaque(name, inputs, outputs, place, sys._getframe(1))
        return any(value.stats and value.stats.nan for value in whole.outputs)


def _is_evaluation() -> bool:
    is_plain = not (internals.inside_function() or internals.is_transformed())
    return not torch.is_grad_enabled() and is_plain and internals.mode_count() == 1


def _tensors_among(items: Any) -> list[Tensor]:
    """Models also take and give dicts."""
    parts = items if isinstance(items, list | tuple) else [items]
    return tensors_in([list(part.values()) if isinstance(part, dict) else part for part in parts])


def _library_name(place: Place) -> str:
    """A library's attribute, such as `self.target_net`, names a module. Its locals seldom do."""
    callee = place.library_site.callee if place.library_site else ""
    return callee if callee.startswith("self.") and not callee.startswith("self._") else ""


def _may_take_fast_path(module: nn.Module, args: tuple[Any, ...]) -> bool:
    if module.training or internals.mode_count() > 1:  # the program's own mode rules it out too
        return False
    tracked = any(tensor.requires_grad for tensor in tensors_in(args[:1])) or all(
        parameter.requires_grad for parameter in module.parameters()
    )
    return not (tracked and torch.is_grad_enabled())
