"""Puts the recorder's parts together, installs them for a block, and removes them afterwards."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType

import torch
from torch import Tensor, nn

from gradexplorer.capture.closing import StepCloser
from gradexplorer.capture.failures import Failures
from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.gate import Gate
from gradexplorer.capture.hooks.backward import Backwards
from gradexplorer.capture.hooks.calls import Calls
from gradexplorer.capture.hooks.checkpoints import Loads
from gradexplorer.capture.hooks.functions import Functions
from gradexplorer.capture.hooks.gradients import Gradients
from gradexplorer.capture.hooks.loading import Loading
from gradexplorer.capture.hooks.mode import Interceptor
from gradexplorer.capture.hooks.modules import Modules, RunningModules
from gradexplorer.capture.hooks.optimizers import Optimizers
from gradexplorer.capture.hooks.router import Router
from gradexplorer.capture.identity.functions import UnclaimedFunctions
from gradexplorer.capture.identity.modules import ModuleNames
from gradexplorer.capture.identity.shards import Shards
from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.identity.values import Values
from gradexplorer.capture.idle import IdleLeaves
from gradexplorer.capture.installation import Hooks, Installation
from gradexplorer.capture.learning.hoards import Hoards
from gradexplorer.capture.learning.statistics import RunningStatistics
from gradexplorer.capture.learning.units import Activations
from gradexplorer.capture.learning.updates import Updates
from gradexplorer.capture.nan_guard import NanGuard
from gradexplorer.capture.probe.prober import Prober
from gradexplorer.capture.ranks import note_rank
from gradexplorer.capture.retention import Judge, Retention
from gradexplorer.capture.sampling.backward_counter import BackwardCounter
from gradexplorer.capture.sampling.sampler import Sampler
from gradexplorer.capture.sampling.schedule import Schedule
from gradexplorer.capture.sampling.watcher import Watcher
from gradexplorer.capture.source.frames import Place, Stack
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.stats.results import Results
from gradexplorer.capture.steps import StepLog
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
        self._trace, self._models = trace, options.models
        gaps = self._gaps = Gaps(trace)
        gate = self._gate = Gate(gaps)
        meter = self._meter = Meter(trace.full_stats, gaps)
        stack = Stack(entry)
        running = RunningModules(stack)
        shards = Shards(running.modules)
        tensors = self._tensors = Tensors(f"gradexplorer.{trace.source}", shards.original_of)
        users = stack.user_frames(entry)
        names = self._names = ModuleNames(tensors, shards, users[0].f_globals if users else {})
        idle, updates = IdleLeaves(tensors, meter), Updates(tensors.leaves, meter)
        closer = self._closer = StepCloser(trace, meter, tensors, names, stack, idle, updates)
        retention = Retention(trace, judge)
        log = self._log = StepLog(trace, retention, closer.complete, step_closed)
        failures = self._failures = Failures(log, stack.sites, meter)
        guard = NanGuard(options.stop_on_nan, log, meter, tensors.leaves, stack)

        installation = self._installation = Installation(gate, running.clear)
        counter = BackwardCounter(gate.thread, stack, gaps)
        watcher = Watcher(counter, tensors.leaves, meter, log)
        sampler = self._sampler = Sampler(
            options.schedule,
            installation,
            counter,
            watcher,
            guard,
            tensors,
            retention,
            log,
            gate,
            gaps,
        )

        unclaimed = UnclaimedFunctions(tensors)
        values = self._values = Values(tensors, unclaimed, meter, stack, log, gaps)
        gradients = Gradients(tensors, values, stack, log)
        activations = Activations(meter)
        self._updates, self._activations = updates, activations
        hoards = Hoards(trace, tensors, stack.sites)
        prober = self._prober = Prober(trace, tensors, stack.sites, retention)
        calls = Calls(
            tensors,
            values,
            gradients,
            Results(meter),
            activations,
            RunningStatistics(trace.drifts, meter),
            stack,
            log,
            gate,
            gaps,
        )
        optimizers = Optimizers(
            trace,
            tensors,
            values,
            stack,
            log,
            gate,
            gaps,
            sampler,
            failures,
            updates,
            calls.grad_mode,
        )
        backwards = Backwards(
            trace,
            tensors,
            values,
            gradients,
            idle,
            activations,
            hoards,
            prober,
            meter,
            log,
            gate,
            gaps,
        )
        functions = Functions(stack, values, unclaimed, prober)
        loading = Loading()
        router = Router(
            calls,
            backwards,
            gradients,
            optimizers,
            functions,
            failures,
            loading,
            tensors,
            stack,
            gaps,
            prober,
            updates,
        )
        mode = Interceptor(router, loading, stack, gate, gaps, guard)
        modules = Modules(running, names, values, calls, mode, loading, stack, log, gate, gaps)
        self._running, self._backwards = running, backwards
        self._hooks = Hooks(
            mode,
            modules.enter,
            modules.leave,
            modules.registered,
            optimizers.before_step,
            optimizers.after_step,
            Loads(trace.loads, tensors.leaves, stack, gate, gaps).ended,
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
        was_recording = self._gate.open and not self._running.lifted
        running = self._backwards.running
        is_stop = error is not None and not isinstance(error, Exception | SystemExit)  # a signal
        if not self._uninstall() and was_recording and not is_stop:
            self._gaps.failed("The program took the recorder off torch's stack of function modes.")
        try:
            with internals.unobserved():
                self._finish(error, running.record if running else None)
        except Exception as trouble:
            self._gaps.trouble(trouble)
        self._release()

    def explore(self, tensor: Tensor) -> None:
        """Record a graph that already exists."""
        meter, step = self._meter, self._log.step
        with internals.unobserved():
            if self._prepare():
                root = self._tensors.register(tensor, None)
                root.stats = meter.measure(tensor)
                step.explored = (root,)
            for live, leaf in self._tensors.leaves.alive():
                state = step.state_of(leaf)
                state.value = self._values.used(live, Place())
                state.grad = None if live.grad is None else meter.measure(live.grad)
            self._names.name_from_namespace()
            self._closer.complete(step)
        self._trace.step_count = 1
        self._release()

    def _prepare(self) -> bool:
        """Whether this torch can be recorded at all."""
        for sentence in availability.shortcomings():
            self._gaps.failed(sentence)
        if not availability.can_record():
            return False
        note_rank(self._trace)
        with internals.unobserved():
            self._names.adopt_models(self._models)
        return True

    def _uninstall(self) -> bool:
        """Whether the mode was still on the stack."""
        found = self._installation.uninstall()
        self._backwards.abandon()
        self._sampler.stop_counting()
        if _recording.get(self._gate.thread) is self:
            del _recording[self._gate.thread]
        return found

    def _finish(self, error: BaseException | None, cut_short: Backward | None) -> None:
        self._activations.reduce()
        self._closer.measure_final_state(self._log.step)  # in one transfer with the last figures
        if error is not None:
            self._trace.failure = self._failures.ended_by(error)
        if cut_short is not None:
            cut_short.failure = self._trace.failure
        self._prober.run()
        self._names.name_from_namespace()
        self._sampler.finish(error)
        self._log.finish(failed=error is not None)
        self._sampler.drop_unwanted()

    def _release(self) -> None:
        """An optimizer may keep its closure, and with it our parts. They must hold no tensor."""
        self._tensors.forget_all()
        self._names.forget_statistics()
        self._updates.forget()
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
        Sampler.before_update,
    )
)
