"""Intercepts every torch call and runs it untouched, as if from the caller's own line."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from sys import _getframe
from types import FrameType, FunctionType
from typing import Any

from torch import is_grad_enabled
from torch.compiler import is_compiling
from torch.overrides import TorchFunctionMode

from gradexplorer.capture.arguments import Op, describe, tensors_in
from gradexplorer.capture.hooks.grad_mode import GradMode
from gradexplorer.capture.hooks.router import Args, Kwargs, Router, Sequel
from gradexplorer.capture.nan_guard import NanGuard
from gradexplorer.capture.pacing.pacer import Pacer
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.tape.spots import UNKNOWN, Spot
from gradexplorer.capture.tape.tape import Begun
from gradexplorer.capture.torch_api import internals
from gradexplorer.capture.torch_api.frame_names import DISPATCH

Call = tuple[Args, Kwargs, FrameType]
Relay = Callable[[Any, Args, Kwargs], Any]

_RELAY = (lambda func, args, kwargs: func(*args, **kwargs)).__code__
_OPS: dict[Any, Op] = {}
_NO_KEYWORDS: Kwargs = {}
_RELAY_LEVEL = 3
_ADDED = 5  # frames: the relay, ours, two of dispatch, and the one that runs a module's hooks


class Interceptor(TorchFunctionMode):
    def __init__(
        self, parts: Parts, pacer: Pacer, router: Router, grad_mode: GradMode, guard: NanGuard
    ) -> None:
        super().__init__()
        self._gate, self._gaps, self._spots, self._tape = (
            parts.gate,
            parts.gaps,
            parts.spots,
            parts.tape,
        )
        self._pacer, self._router, self._grad_mode, self._guard = pacer, router, grad_mode, guard
        self._relays: dict[tuple[int, int], tuple[Relay, object]] = {}

    def __torch_function__(
        self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        sequel = begun = spot = None
        try:
            if is_compiling():
                return func(*args, **(kwargs or {}))
            op = _OPS.get(func) or _OPS.setdefault(func, describe(func))
            if op.handling == "ignore":
                return func(*args, **kwargs) if kwargs else func(*args)
            if kwargs is None:
                kwargs = _NO_KEYWORDS
            caller = _getframe(1)
            if caller.f_code is DISPATCH:
                caller = _past_dispatch(caller)
            spots, relay = self._spots, None
            try:
                # This is nearly every call of a long run, so the commonest cases are spelt out.
                key = op, spots.visit.spot, id(caller.f_code), caller.f_lasti, is_grad_enabled()
                spot = spots.latest.neighbours.get(key)
                if spot is not None and spot.weight < self._pacer.alert and not spots.is_new:
                    spots.latest, relay = spot, spot.relay
                    spots.passed.add(spot)
                    if spot.is_quick:
                        begun = args
                    elif spot.is_taped:
                        begun = self._tape.begin(spot, args, kwargs)
                elif self._gate.follows:
                    spot = spots.next(op, caller)
                    relay = spot.relay
                    if spot.weight < self._pacer.alert and not spots.is_new:
                        begun = self._tape.begin(spot, args, kwargs)
                    else:
                        with internals.unobserved():
                            sequel = self._prepare(spot, args, kwargs, caller)
                else:
                    spot = None
            except Exception as error:
                self._gaps.trouble(error)
            if kwargs and internals.STACK_LEVEL in kwargs:
                kwargs = _past_our_frames(kwargs)
            relay = relay or self._relay(caller, spot)
        except KeyboardInterrupt:
            # The time spent here must not be what keeps a `finally` from turning grad back on.
            if func is internals.set_grad_enabled and args[0]:
                func(True)
            raise
        try:
            result = relay(func, args, kwargs)
        except BaseException as error:
            if sequel is None and spot is not None:
                sequel = partial(self._taped, spot, None, (args, kwargs, caller))
            self._conclude(sequel, None, error)
            sequel = None
            # Our two frames are no part of the program's traceback.
            ours = error.__traceback__
            BaseException.with_traceback(error, ours and ours.tb_next and ours.tb_next.tb_next)
            del ours
            raise
        if begun is args:
            tape = self._tape
            tape.notes.append((spot, spots.visit, args, kwargs, result, None))  # type: ignore[arg-type]
            if len(tape.notes) > tape.most_notes:
                self._conclude(lambda *_: self._pacer.make_room(), None, None)
        elif begun is not None:
            try:
                if self._tape.end(spot, spots.visit, begun, result):  # type: ignore[arg-type]
                    self._pacer.make_room()
            except Exception as error:
                self._gaps.trouble(error)
        elif sequel is not None:
            self._conclude(sequel, result, None)
            if op.handling == "backward":
                self._pacer.progress.deliver()
                self._guard.after_backward(self._gate.analyses, self._pacer.latest)
        elif spot is None and args and self._gate.state == "overrun":
            self._guard.after_unrecorded(op.name == "backward", args[0], caller)
        return result

    def forget_code(self) -> None:
        self._relays.clear()

    def _prepare(self, spot: Spot, args: Args, kwargs: Kwargs, caller: FrameType) -> Sequel | None:
        self._pacer.before(spot, args, kwargs)
        call = args, kwargs, caller
        if self._gate.tapes:
            return partial(self._taped, spot, self._tape.begin(spot, args, kwargs), call)
        if not self._gate.analyses:
            return None
        sequel = self._router.prepare(spot.op, args, kwargs, caller)
        if spot.op.handling == "grad-mode":  # an interrupt just after it would leave grad off
            self._analysed(spot, sequel, call, None, None)
            return None
        return partial(self._analysed, spot, sequel, call)

    def _analysed(
        self,
        spot: Spot,
        sequel: Sequel | None,
        call: Call,
        result: Any,
        error: BaseException | None,
    ) -> None:
        if sequel is not None:
            sequel(result, error)
        if error is None:
            was_unknown, spot.grad_off = spot.weight == UNKNOWN, self._grad_mode.off
            self._pacer.lessons.learn(spot, self._spots.visit, call, result)
            self._pacer.analysed(spot, was_unknown, call[1])

    def _taped(
        self, spot: Spot, begun: Begun | None, call: Call, result: Any, error: BaseException | None
    ) -> None:
        args, kwargs, _ = call
        is_backward = spot.op.handling == "backward"
        if begun is not None and (error is None or is_backward):
            self._tape.end(spot, self._spots.visit, begun, result)
        if is_backward:
            self._pacer.taped_backward(spot, (args, kwargs, result), error, begun is not None)
        elif isinstance(error, Exception) and self._gate.tapes:
            self._pacer.raised(spot, tensors_in([*args, *kwargs.values()]))
            if self._gate.analyses and (sequel := self._router.prepare(spot.op, *call)):
                sequel(None, error)

    def _relay(self, caller: FrameType, spot: Spot | None) -> Relay:
        """A function that poses as the caller's line, so that warnings still point there."""
        source = caller.f_code
        if (known := self._relays.get((id(source), caller.f_lasti))) is None:
            code = _RELAY.replace(
                co_filename=source.co_filename,
                co_name=source.co_name,
                co_firstlineno=caller.f_lineno or source.co_firstlineno,
            )
            known = FunctionType(code, caller.f_globals), source
            self._relays[id(source), caller.f_lasti] = known
        if spot is not None:
            spot.relay = known[0]
        return known[0]

    def _conclude(self, sequel: Sequel | None, result: Any, error: BaseException | None) -> None:
        if sequel is not None:
            try:
                with internals.unobserved():
                    sequel(result, error)
            except Exception as trouble:
                self._gaps.trouble(trouble)


def _past_dispatch(frame: FrameType) -> FrameType:
    """The frame that called one of torch's Python functions."""
    return (frame.f_back and frame.f_back.f_back) or frame


def _past_our_frames(kwargs: Kwargs) -> Kwargs:
    """`nn.Softmax` and its kin aim their warning further up than the relay reaches."""
    level = kwargs[internals.STACK_LEVEL]
    return kwargs if level <= _RELAY_LEVEL else {**kwargs, internals.STACK_LEVEL: level + _ADDED}
