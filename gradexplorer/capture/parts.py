"""What all of the recorder's hooks share."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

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
from gradexplorer.capture.keeping.burdens import Burdens
from gradexplorer.capture.keeping.choices import Choices
from gradexplorer.capture.keeping.keeper import Keeper
from gradexplorer.capture.keeping.stocktaking import Stocktaking
from gradexplorer.capture.learning.statistics import RunningStatistics
from gradexplorer.capture.learning.units import Activations
from gradexplorer.capture.learning.updates import Updates
from gradexplorer.capture.retention import Judge
from gradexplorer.capture.source.frames import Stack
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.tape.script import MODULE_CALL
from gradexplorer.capture.tape.spots import Spots
from gradexplorer.capture.tape.tape import Tape
from gradexplorer.model.trace import Step, Trace


class Origin(NamedTuple):
    """Where the recording begins."""

    frame: FrameType | None
    may_return: bool = False  # before the recording ends, as the frame of a block cannot
    namespace: dict[str, Any] | None = None  # the user's variables, if the frame is not theirs


class Parts:
    def __init__(
        self,
        trace: Trace,
        origin: Origin,
        judge: Judge,
        step_closed: Callable[[], None],
        keep: tuple[str, ...],
    ) -> None:
        self.trace = trace
        gaps = self.gaps = Gaps(trace)
        self.gate = Gate(gaps)
        meter = self.meter = Meter(trace.full_stats, gaps)

        stack = self.stack = Stack(origin.frame)
        users = stack.user_frames(origin.frame)
        outside = users[-1 if origin.may_return else 0].f_back if users else origin.frame
        spots = self.spots = Spots(stack, outside, MODULE_CALL)

        shards = Shards(lambda: [visit.module for visit in reversed(spots.visit.path())])
        tensors = self.tensors = Tensors(f"gradexplorer.{trace.source}", shards.original_of)
        namespace = origin.namespace or (users[0].f_globals if users else {})
        self.names = ModuleNames(tensors, shards, namespace)
        self.unclaimed = UnclaimedFunctions(tensors)
        self.tape = Tape(tensors.leaves)

        keeper = self.keeper = Keeper(trace.store, tensors.storages, meter)
        choices = self.choices = Choices(keeper, tensors, keep)
        self.burdens = Burdens(keeper)
        self.idle, self.updates = (
            IdleLeaves(tensors, meter, choices),
            Updates(tensors.leaves, meter),
        )
        self.activations = Activations(meter)
        statistics = self.statistics = RunningStatistics(trace.drifts, meter, tensors)
        self.tape.on_batch_norm = lambda *call: statistics.add_taped(spots.visit.module, *call)
        self.closer = StepCloser(trace, meter, tensors, self.names, stack, self.idle, self.updates)
        log = self.log = StepLog(trace, judge, self._complete, step_closed)
        self.stocktaking = Stocktaking(keeper, choices, log, judge)
        self.values = Values(tensors, self.unclaimed, meter, stack, log, gaps)
        self.values.on_use = choices.used
        self.failures = Failures(log, stack.sites, meter)

    def _complete(self, step: Step) -> None:
        self.closer.complete(step)
        self.stocktaking.step_closed(step)

    def restart(self) -> None:
        """The trace has been cleared, and the leaves that its next steps need are awake."""
        self.gaps.restart()
        self.stocktaking.restart()
        self.names.keep_only({leaf.owner for _, leaf in self.tensors.leaves.alive()})
        self.activations.forget_streaks()
        self.statistics.restart()

    def forget_code(self, outside: FrameType | None) -> None:
        """Each run of a cell is compiled anew, so what is known of the last would only pile up."""
        self.spots.restart(outside)
        self.stack.forget_code()
        self.failures.refused = None
        self.tensors.sweep()
        self.names.sweep()

    def forget(self) -> None:
        """Let go of the program's tensors, modules and frames."""
        self.tensors.forget_all()
        self.names.forget_statistics()
        self.updates.forget()
        self.tape.clear()
        self.spots.forget()
        self.keeper.forget()
