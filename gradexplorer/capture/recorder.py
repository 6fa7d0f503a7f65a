"""Puts the recorder's parts together, installs them for a block, and removes them afterwards."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType

import torch
from torch import Tensor, nn

from gradexplorer.capture.gate import State
from gradexplorer.capture.hooks.backward import Backwards
from gradexplorer.capture.hooks.calls import Calls
from gradexplorer.capture.hooks.checkpoints import Loads
from gradexplorer.capture.hooks.gradients import Gradients
from gradexplorer.capture.hooks.mode import Interceptor
from gradexplorer.capture.hooks.modules import Modules
from gradexplorer.capture.hooks.optimizers import Optimizers
from gradexplorer.capture.hooks.replays import Replays
from gradexplorer.capture.hooks.router import Router
from gradexplorer.capture.installation import Hooks, Installation
from gradexplorer.capture.nan_guard import NanGuard
from gradexplorer.capture.pacing.pacer import Pacer
from gradexplorer.capture.pacing.schedule import Schedule
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.probe.prober import Prober
from gradexplorer.capture.ranks import note_rank
from gradexplorer.capture.retention import Judge
from gradexplorer.capture.source.frames import Place
from gradexplorer.capture.torch_api import availability, frame_names, internals
from gradexplorer.model.trace import Backward, Trace

_recording: dict[int, Recorder] = {}  # by thread


@dataclass(frozen=True, slots=True)
class Options:
    models: tuple[nn.Module, ...] = ()
    stop_on_nan: bool = False
    schedule: Schedule = field(default_factory=Schedule)


class Recorder:
    def __init__(
        self,
        trace: Trace,
        entry: FrameType | None,
        judge: Judge,
        options: Options,
        step_closed: Callable[[], None] = lambda: None,
    ) -> None:
        trace.torch_version = str(torch.__version__)
        parts = self._parts = Parts(trace, entry, judge, step_closed)
        self._models, self._gaps, self._gate = options.models, parts.gaps, parts.gate
        installation = self._installation = Installation(parts.gate)
        pacer = self._pacer = Pacer(parts, options.schedule)
        prober = self._prober = Prober(parts)
        guard = NanGuard(options.stop_on_nan, parts)

        gradients = Gradients(parts)
        calls = Calls(parts, gradients)
        backwards = self._backwards = Backwards(parts, gradients, prober)
        modules = Modules(parts, calls, installation)
        optimizers = Optimizers(parts, pacer, installation, guard, calls.grad_mode)
        router = Router(parts, calls, gradients, backwards, optimizers, prober)
        pacer.analysis = Replays(parts, router, modules, optimizers, calls, gradients, prober)
        self._hooks = Hooks(
            mode=Interceptor(parts, pacer, router, calls.grad_mode, guard),
            enter_module=modules.enter,
            leave_module=modules.leave,
            register_parameter=modules.registered,
            before_step=optimizers.before_step,
            after_step=optimizers.after_step,
            load_ended=Loads(parts).ended,
        )

    def start(self) -> None:
        if _recording.setdefault(self._gate.thread, self) is not self:
            raise RuntimeError(
                "gradexplorer is already recording. Remove the inner capture() or "
                "%%gradexplorer: the outer one records everything inside it."
            )
        if self._prepare():
            self._installation.install(self._hooks)

    def stop(self, error: BaseException | None) -> None:
        """Safe to call again, and after a `start` that was cut short."""
        if not vars(self):
            return
        if error is not None:
            frame_names.resume_dispatch(error.__traceback__)
        state, running = self._gate.state, self._backwards.running
        is_lifted = self._parts.spots.visit.lifted or self._installation.lifted_by
        was_recording = self._gate.follows and not is_lifted
        is_stop = error is not None and not isinstance(error, Exception | SystemExit)  # a signal
        if not self._uninstall() and was_recording and not is_stop:
            self._gaps.failed("The program took the recorder off torch's stack of function modes.")
        if self._installation.lifted_by and error is None:
            self._gaps.missed("An optimizer's step raised, and what followed was not observed.")
        try:
            with internals.unobserved():
                self._finish(state, error, running.record if running else None)
        except Exception as trouble:
            self._gaps.trouble(trouble)
        self._release()

    def explore(self, tensor: Tensor) -> None:
        """Record a graph that already exists."""
        parts = self._parts
        meter, step = parts.meter, parts.log.step
        with internals.unobserved():
            if self._prepare():
                root = parts.tensors.register(tensor, None)
                root.stats = meter.measure(tensor)
                step.explored = (root,)
            for live, leaf in parts.tensors.leaves.alive():
                state = step.state_of(leaf)
                state.value = parts.values.used(live, Place())
                state.grad = None if live.grad is None else meter.measure(live.grad)
            parts.names.name_from_namespace()
            parts.closer.complete(step)
        parts.trace.step_count = 1
        self._release()

    def _prepare(self) -> bool:
        """Whether this torch can be recorded at all."""
        for sentence in availability.shortcomings():
            self._gaps.failed(sentence)
        if not availability.can_record():
            return False
        note_rank(self._parts.trace)
        with internals.unobserved():
            self._parts.names.adopt_models(self._models)
        return True

    def _uninstall(self) -> bool:
        """Whether the mode was still on the stack."""
        found = self._installation.uninstall()
        self._backwards.abandon()
        self._parts.spots.leave_all()
        if _recording.get(self._gate.thread) is self:
            del _recording[self._gate.thread]
        return found

    def _finish(
        self, state: State, error: BaseException | None, cut_short: Backward | None
    ) -> None:
        parts = self._parts
        self._pacer.finish(state, error)
        parts.activations.reduce()
        parts.closer.measure_final_state(parts.log.step)  # in one transfer with the last figures
        if error is not None:
            parts.trace.failure = parts.failures.ended_by(error)
        if cut_short is not None:
            cut_short.failure = parts.trace.failure
        self._prober.run()
        parts.names.name_from_namespace()
        parts.log.finish(failed=error is not None)
        self._pacer.drop_unwanted()

    def _release(self) -> None:
        """An optimizer may keep its closure, and with it our parts. They must hold no tensor."""
        self._gate.enter("off")
        self._pacer.forget()
        self._parts.forget()
        self._prober.forget()
        vars(self).clear()


def _abandon_in_child() -> None:
    """A forked DataLoader worker inherits the hooks, but must not record."""
    for recorder in list(_recording.values()):
        recorder._uninstall()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_in_child)
internals.hide_from_compiler(
    hook.__code__
    for hook in (
        Interceptor.__torch_function__,
        Modules.enter,
        Modules.leave,
        Modules.registered,
        Optimizers.before_step,
        Optimizers.after_step,
        Optimizers.step_let_go,
    )
)
