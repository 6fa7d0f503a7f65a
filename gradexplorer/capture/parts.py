"""What all of the recorder's hooks share."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType

from gradexplorer.capture.closing import StepCloser
from gradexplorer.capture.failures import Failures
from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.gate import Gate
from gradexplorer.capture.identity.functions import UnclaimedFunctions
from gradexplorer.capture.identity.modules import ModuleNames
from gradexplorer.capture.identity.shards import Shards
from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.identity.values import Values
from gradexplorer.capture.idle import IdleLeaves
from gradexplorer.capture.learning.statistics import RunningStatistics
from gradexplorer.capture.learning.units import Activations
from gradexplorer.capture.learning.updates import Updates
from gradexplorer.capture.retention import Judge, Retention
from gradexplorer.capture.source.frames import Stack
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.tape.script import MODULE_CALL
from gradexplorer.capture.tape.spots import Spots
from gradexplorer.capture.tape.tape import Tape
from gradexplorer.model.trace import Trace


class Parts:
    def __init__(
        self, trace: Trace, entry: FrameType | None, judge: Judge, step_closed: Callable[[], None]
    ) -> None:
        """`entry` is the frame that begins the block."""
        self.trace = trace
        gaps = self.gaps = Gaps(trace)
        self.gate = Gate(gaps)
        meter = self.meter = Meter(trace.full_stats, gaps)

        stack = self.stack = Stack(entry)
        users = stack.user_frames(entry)
        outside = users[0].f_back if users else entry
        spots = self.spots = Spots(stack, outside, MODULE_CALL)

        shards = Shards(lambda: [visit.module for visit in reversed(spots.visit.path())])
        tensors = self.tensors = Tensors(f"gradexplorer.{trace.source}", shards.original_of)
        self.names = ModuleNames(tensors, shards, users[0].f_globals if users else {})
        self.unclaimed = UnclaimedFunctions(tensors)
        self.tape = Tape(tensors.leaves)

        self.idle, self.updates = IdleLeaves(tensors, meter), Updates(tensors.leaves, meter)
        self.activations = Activations(meter)
        statistics = self.statistics = RunningStatistics(trace.drifts, meter, tensors)
        self.tape.on_batch_norm = lambda *call: statistics.add_taped(spots.visit.module, *call)
        self.closer = StepCloser(trace, meter, tensors, self.names, stack, self.idle, self.updates)
        self.retention = Retention(trace, judge)
        log = self.log = StepLog(trace, self.retention, self.closer.complete, step_closed)
        self.values = Values(tensors, self.unclaimed, meter, stack, log, gaps)
        self.failures = Failures(log, stack.sites, meter)

    def forget(self) -> None:
        """Let go of the program's tensors, modules and frames."""
        self.tensors.forget_all()
        self.names.forget_statistics()
        self.updates.forget()
        self.tape.clear()
        self.spots.forget()
