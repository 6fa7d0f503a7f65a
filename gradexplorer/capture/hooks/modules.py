"""Follows module calls through global hooks."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.hooks.calls import Calls
from gradexplorer.capture.installation import Installation
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.source import names
from gradexplorer.capture.source.frames import Place
from gradexplorer.capture.tape.spots import Visit
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Scope

# In eval mode these take a fused path, with other results, unless a function mode is on.
_FAST_PATH = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)


@dataclass(slots=True)
class _Running:
    visit: Visit
    outer_base: Place
    outer_stop: int
    direct: bool  # called by the user's own line
    keywords: list[Tensor] = field(default_factory=list)  # the tensors that a lifted one was given


class Modules:
    def __init__(self, parts: Parts, calls: Calls, installation: Installation) -> None:
        self._names, self._values, self._stack = parts.names, parts.values, parts.stack
        self._spots, self._tape, self._log = parts.spots, parts.tape, parts.log
        self._gate, self._gaps, self._choices = parts.gate, parts.gaps, parts.choices
        self._calls, self._installation = calls, installation
        self._running: list[_Running] = []  # those that are being analysed, outermost first

    def registered(self, module: nn.Module, name: str, parameter: Tensor | None) -> None:
        if is_compiling() or parameter is None or not self._gate.admits():
            return
        try:
            with internals.unobserved():
                place = self._stack.place(sys._getframe(1))
                if not place.housekeeping:
                    self._spots.is_new = True  # no step that was analysed has had it
                    self._names.born(module, name, parameter, place.site, self._log.time + 1)
        except Exception as error:
            self._gaps.trouble(error)

    def enter(self, module: nn.Module, args: tuple[Any, ...]) -> None:
        if is_compiling() or not self._gate.admits():
            return
        try:
            hook = sys._getframe(1)
            if self._installation.lifted_by is not None:
                self._installation.recover(hook)
            if (visit := self._spots.enter(module, hook)) is None:
                return
            if self._gate.analyses:
                with internals.unobserved():
                    while self._running and self._running[-1].visit is not visit.parent:
                        self._pop()  # an interrupt ended it
                    self._enter(visit, args, hook)
            elif visit.spot.is_direct and visit.spot.grad:
                visit.args = self._tape.made_among(args)
            if isinstance(module, _FAST_PATH):
                self._lift_for_fast_path(visit, args, hook)
        except Exception as error:
            self._gaps.trouble(error)

    def leave(self, module: nn.Module, args: tuple[Any, ...], result: Any) -> None:
        if is_compiling():
            return
        visit = self._spots.visit
        if visit.module is not module or not self._gate.on_own_thread():
            return
        self._spots.leave()
        try:
            if self._running and self._running[-1].visit is visit:
                with internals.unobserved():
                    self._leave(args, result)
            elif visit.spot.is_direct and visit.spot.grad and self._gate.tapes:
                visit.result = self._tape.made_among(tensors_in(result))
        except Exception as error:
            self._gaps.trouble(error)

    def follow(self, visit: Visit, copies_of: Callable[[Any], list[Any]]) -> None:
        """In a replay: leave and enter modules until this one is running."""
        path, running = visit.path(), self._running
        while running and running[-1].visit not in path:
            self._leave((), copies_of(running[-1].visit.result))
        for each in path[len(running) :]:
            self._enter(each, copies_of(each.args), each.spot.frame)

    def resume(self) -> None:
        """The modules that are running now are analysed from here on."""
        self.follow(self._spots.visit, lambda items: [])
        stop = 0
        for call in self._running:  # a replay knew them by stills of their frames
            call.outer_stop, stop = (
                stop,
                stop if call.visit.spot.in_function else id(call.visit.frame),
            )
        self._stack.stop = stop

    def forget_running(self) -> None:
        self._running.clear()
        self._stack.base, self._stack.stop = Place(), 0

    def _enter(self, visit: Visit, args: Sequence[Any], frame: FrameType) -> None:
        stack, module, spot, running = self._stack, visit.module, visit.spot, self._running
        place = stack.place(frame)
        site, kind = place.site, type(module).__name__
        by_user = not place.via or place.via == kind + ".__call__"
        direct = by_user and site is not None and site is not stack.base.site
        known = self._names.find(module)
        if known is None:
            callee = stack.name_outside(frame, site) if direct and site else _library_name(place)
            inside = running[-1].visit.module if running else None
            known = self._names.introduce(module, callee, inside)
        if not (known.located or running or site is None):
            self._names.locate(module, site, stack.sites)
        if not running and spot.grad:
            self._log.forward_runs(site, self._log.time + 1)
        if direct and site is not None and internals.forward_grad_enabled():
            for argument, text in zip(args, site.operands[1:], strict=False):
                if isinstance(argument, Tensor) and not internals.is_transformed():
                    self._note_argument(argument, text, place)
        scope = Scope(place.scope, "module", known.path or known.owner.name, kind, site)
        scope.training, scope.made_at, scope.unsynced = spot.training, known.made_at, spot.unsynced
        if not (spot.training or running) and site and spot.grad:
            scope.eval_at = stack.sites.where_set_to_eval(site)
        running.append(_Running(visit, stack.base, stack.stop, direct))
        if not spot.in_function:  # whose work is all put down to its `apply`
            stack.base = Place(
                scope, site, place.library_site, place.via or kind, place.housekeeping
            )
            stack.stop = id(frame)

    def _leave(self, args: Any, result: Any) -> None:
        place, call = self._stack.base, self._pop()
        if not self._gate.analyses:
            return
        if call.visit.lifted and self._gate.state == "full":
            self._record_as_one(call, args, result, place)
        site, scope = place.site, place.scope
        if not call.direct or not internals.forward_grad_enabled() or internals.is_transformed():
            return
        # Finding them now also puts a custom Function's or a compiled module's down to this line.
        results = [self._values.of(tensor, place) for tensor in tensors_in(result)]
        targets = self._stack.sites.targets(site, scope.parent if scope else None)
        names.name_results([value for value in results if value.leaf is None], targets)
        self._choices.named(results)

    def _pop(self) -> _Running:
        call = self._running.pop()
        self._stack.base, self._stack.stop = call.outer_base, call.outer_stop
        return call

    def _lift_for_fast_path(self, visit: Visit, args: tuple[Any, ...], hook: FrameType) -> None:
        with internals.unobserved():
            if _may_take_fast_path(visit.module, args):
                if self._running:
                    self._running[-1].keywords = _tensors_among(hook.f_locals.get("kwargs"))
                visit.lifted = self._installation.take_mode_off()

    def _note_argument(self, argument: Tensor, text: str, place: Place) -> None:
        value = self._values.of(argument, place)
        if not value.name:
            names.give_name(value, text)
        if value.leaf is not None and not value.leaf.is_parameter and not self._running:
            value.leaf.placement = "input"

    def _record_as_one(self, call: _Running, args: Any, result: Any, place: Place) -> None:
        self._gaps.not_observed(
            "Transformer modules in eval mode were recorded as one operation each, so that "
            "they kept their fused path."
        )
        module = call.visit.module
        inputs = [*_tensors_among(args), *call.keywords, *module.parameters()]
        name, outputs = type(module).__name__, _tensors_among(result)
        self._calls.opaque(name, inputs, outputs, place, sys._getframe(1))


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
