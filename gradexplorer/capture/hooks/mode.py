"""Intercepts every torch call and runs it untouched, as if from the caller's own line."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.gate import Gate
from gradexplorer.capture.hooks.arguments import Op, describe
from gradexplorer.capture.hooks.loading import Loading
from gradexplorer.capture.hooks.router import Args, Kwargs, Router, Sequel
from gradexplorer.capture.nan_guard import NanGuard
from gradexplorer.capture.source.frames import Stack
from gradexplorer.capture.torch_api import internals
from gradexplorer.capture.torch_api.frame_names import DISPATCH

Relay = Callable[[Any, Args, Kwargs], Any]

_RELAY = (lambda func, args, kwargs: func(*args, **kwargs)).__code__
_OPS: dict[Any, Op] = {}
_RELAY_LEVEL = 3
_ADDED = 5  # frames: the relay, ours, two of dispatch, and the one that runs a module's hooks


class Interceptor(TorchFunctionMode):
    def __init__(
        self,
        router: Router,
        loading: Loading,
        stack: Stack,
        gate: Gate,
        gaps: Gaps,
        guard: NanGuard,
    ) -> None:
        super().__init__()
        self._router, self._stack, self._gate, self._gaps = router, stack, gate, gaps
        self._guard, self._loading = guard, loading
        self._relays: dict[tuple[int, int], tuple[Relay, object]] = {}

    def __torch_function__(
        self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        sequel = None
        try:
            if kwargs is None:
                kwargs = {}
            if torch.compiler.is_compiling():
                return func(*args, **kwargs)
            op = _OPS.get(func) or _OPS.setdefault(func, describe(func))
            if op.handling == "ignore":
                return func(*args, **kwargs)
            caller, loading = sys._getframe(1), self._loading
            if caller.f_code is DISPATCH:
                caller = _past_dispatch(caller)
            elif op.handling == "set-grad" and self._stack.describe(caller).housekeeping:
                return func(*args, **kwargs)
            location = id(caller.f_code), caller.f_lasti
            if self._gate.open and not (loading.active and location in loading.unchecked):
                try:
                    with internals.unobserved():
                        sequel = self._router.prepare(op, args, kwargs, caller)
                except Exception as error:
                    self._gaps.trouble(error)
            if kwargs and internals.STACK_LEVEL in kwargs:
                kwargs = _past_our_frames(kwargs)
            relay = self._relays.get(location) or self._relay(caller)
        except KeyboardInterrupt:
            # The time spent here must not be what keeps a `finally` from turning grad back on.
            if func is internals.set_grad_enabled and args[0]:
                func(True)
            raise
        try:
            result = relay[0](func, args, kwargs)
        except BaseException as error:
            self._conclude(sequel, None, error)
            sequel = None
            # Our two frames are no part of the program's traceback.
            ours = error.__traceback__
            BaseException.with_traceback(error, ours and ours.tb_next and ours.tb_next.tb_next)
            del ours
            raise
        if sequel is not None:
            self._conclude(sequel, result, None)
            if op.handling == "backward":
                self._guard.after_backward()
        elif self._gate.overrun and args:
            self._guard.after_unrecorded(op.name == "backward", args[0], caller)
        return result

    def _relay(self, caller: FrameType) -> tuple[Relay, object]:
        """A function that poses as the caller's line, so that warnings still point there."""
        source = caller.f_code
        code = _RELAY.replace(
            co_filename=source.co_filename,
            co_name=source.co_name,
            co_firstlineno=caller.f_lineno or source.co_firstlineno,
        )
        relay = FunctionType(code, caller.f_globals), source
        self._relays[id(source), caller.f_lasti] = relay
        return relay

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
