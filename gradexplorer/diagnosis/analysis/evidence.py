"""Facts about a trace that several rules need, each worked out once and only when asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from gradexplorer.model.dataflow import ancestors, model_of, module_of
from gradexplorer.model.refusal import Refusal
from gradexplorer.model.trace import (
    Backward,
    Call,
    Event,
    Failure,
    Leaf,
    Node,
    Owner,
    Stats,
    Step,
    Trace,
    Value,
)
from gradexplorer.operations.fits import Fit, fits_of
from gradexplorer.operations.lineage import has_past
from gradexplorer.operations.summands import Part, summands_of

T = TypeVar("T")
MAX_CAUSES = 8  # of one kind in one pass: each costs a walk over the graph


@dataclass(eq=False)
class BackwardPass:
    """A backward pass, with the forward work behind it."""

    step: Step
    backward: Backward

    @cached_property
    def lineage(self) -> dict[Value, Value | None]:
        """All that flowed into the loss, tracked or not, each with the value that it fed."""
        return ancestors(self.backward.roots, has_past)

    @cached_property
    def calls(self) -> list[Call]:
        """The calls of the lineage, in the order in which they ran."""
        found = {value.call for value in self.lineage if value.call and has_past(value)}
        return sorted(found, key=lambda call: call.time)

    @cached_property
    def differentiated(self) -> list[Call]:
        """Those of them through which a gradient came back."""
        ran = {node.call for node in self.backward.flows}
        return [call for call in self.calls if call in ran]

    @cached_property
    def models_in_eval_mode(self) -> set[Owner]:
        calls = (c for c in self.differentiated if (model := model_of(c)) and not model.training)
        return {v.leaf.owner for call in calls for v in call.inputs if v.leaf and v.leaf.owner}

    @cached_property
    def began_unseen(self) -> bool:
        return any(v.node and v.call and v.call.kind == "opaque" for v in self.lineage)

    @cached_property
    def models_run(self) -> set[Owner]:
        return {leaf.owner for leaf in self.first_uses if leaf and leaf.owner}

    @cached_property
    def first_uses(self) -> dict[Leaf | None, Call]:
        """For each leaf, the first call of its step that reads it and does not write it."""
        calls = reversed(dict.fromkeys([*self.calls, *self.step.calls]))
        reads = (call for call in calls if not any(value.leaf for value in call.outputs))
        return {value.leaf: call for call in reads for value in call.inputs}

    @cached_property
    def summands(self) -> list[Part]:
        return [part for root in self.backward.roots for part in summands_of(root)]

    @cached_property
    def fits(self) -> list[Fit]:
        return fits_of(self.backward)

    @property
    def time(self) -> int:
        return self.backward.event.time

    @cached_property
    def asked_in_vain(self) -> list[Leaf]:
        """The leaves that it was asked about, but that are not in its graph."""
        reached = set(self.backward.nodes)
        return [v.leaf for v in self.backward.inputs if v.leaf and v.leaf.node not in reached]

    def nodes_that_reach(self, leaves: set[Leaf]) -> set[Node | None]:
        reach: set[Node | None] = {leaf.node for leaf in leaves if leaf.node is not None}
        for node in reversed(self.backward.flows):
            # A reentrant checkpoint reaches its parameters through a pass of its own.
            hidden = node.custom and node.call and any(v.leaf in leaves for v in node.call.inputs)
            if hidden or any(following in reach for following, _ in node.next):
                reach.add(node)
        return reach

    def value_of(self, leaf: Leaf) -> Value | None:
        state = self.step.leaves.get(leaf)
        return state.value if state is not None else None

    def refused(self, refusal: Refusal) -> Failure | None:
        failure = self.backward.failure
        return failure if failure is not None and failure.refusal == refusal else None


class Evidence:
    def __init__(self, trace: Trace, steps: list[Step]) -> None:
        self.is_whole = steps is trace.steps  # and not a few steps that are about to be dropped
        self.trace, self.steps = trace, steps
        self.passes = [BackwardPass(step, backward) for step in steps for backward in step.passes]
        self.completed = [p for p in self.passes if p.backward.failure is None]
        self._shared: dict[object, Any] = {}

    def shared(self, inquiry: Callable[[Evidence], T]) -> T:
        """The result of an inquiry that more than one rule reports on."""
        if inquiry not in self._shared:
            self._shared[inquiry] = inquiry(self)
        result: T = self._shared[inquiry]
        return result

    @cached_property
    def events(self) -> list[tuple[Step, Event]]:
        return [(step, event) for step in self.steps for event in step.events]

    @cached_property
    def calls(self) -> list[tuple[Step, Call]]:
        return [(step, call) for step in self.steps for call in step.calls]

    @cached_property
    def trained_on(self) -> set[Value]:
        """All that flowed into any loss, tracked or not."""
        return set(ancestors((root for p in self.passes for root in p.backward.roots), has_past))

    @cached_property
    def leaves(self) -> list[Leaf]:
        return list(dict.fromkeys(leaf for step in self.steps for leaf in step.leaves))

    @cached_property
    def starved(self) -> list[Leaf]:
        """Trainable leaves that had no gradient in the whole run."""
        return [leaf for leaf in self.leaves if leaf.trainable and not leaf.passes]

    @cached_property
    def held(self) -> set[Leaf]:
        return {leaf for optimizer in self.trace.optimizers for leaf in optimizer.leaves}

    @cached_property
    def stepped(self) -> set[Leaf]:
        """Held by an optimizer that has stepped."""
        optimizers = (optimizer for optimizer in self.trace.optimizers if optimizer.steps)
        return {leaf for optimizer in optimizers for leaf in optimizer.leaves}

    @cached_property
    def wanted(self) -> dict[Leaf, Event]:
        """Leaves whose gradient the program fetched after a backward pass, and found None."""
        first = self.passes[0].time if self.passes else None
        return {
            leaf: event
            for _, event in self.events
            if event.kind == "read" and first is not None and event.time > first
            if not event.leaves and not is_guard(event)
            for leaf in event.missing
        }

    @cached_property
    def has_cuts(self) -> bool:
        return any(call.cut for step in self.trace.steps for call in step.calls)

    @cached_property
    def typical(self) -> list[BackwardPass]:
        return typical_of(self.completed)

    @cached_property
    def unspoilt(self) -> list[BackwardPass]:
        """The passes whose sizes mean something: the finite ones, and the first that is not.

        Later ones only show its effects, and a scaler's overflows are skipped.
        """
        passes = (backward for step in self.trace.steps for backward in step.passes)
        first = next((each for each in passes if not each.scaled and not is_finite(each)), None)
        return [p for p in self.completed if p.backward is first or is_finite(p.backward)]

    def after(self, time: int) -> Iterator[Event]:
        return (event for _, event in self.events if event.time > time)

    def stepped_after(self, each: BackwardPass) -> set[Leaf]:
        """What this pass is for: the leaves of the optimizers that step next."""
        leaves: set[Leaf] = set()
        for event in self.after(each.time):
            if event.kind == "backward" and leaves:
                break
            if event.kind == "step" and event.optimizer is not None:
                leaves.update(event.optimizer.leaves)
        return leaves

    def raised(self, refusal: Refusal) -> Failure | None:
        """The exception that left the block, if it is this one."""
        failure = self.trace.failure
        return failure if failure is not None and failure.refusal == refusal else None


def latest_passes(evidence: Evidence) -> list[BackwardPass]:
    """The last of each line that calls backward, unless it was only kept from early in the run."""
    passes = [each for each in evidence.completed if each.backward is each.step.backward]
    late = (each for each in passes if 2 * each.step.index >= passes[-1].step.index)
    return list({each.backward.event.site: each for each in late}.values())


def typical_of(passes: list[BackwardPass]) -> list[BackwardPass]:
    """The first and the last pass of each phase, such as a GAN's two."""
    phases: dict[object, list[BackwardPass]] = {}
    for each in passes:
        steps = tuple(event.site for event in each.step.events if event.kind == "step")
        key = each.backward.event.site, steps, len(each.backward.arrived)
        phases.setdefault(key, []).append(each)
    chosen = {each for phase in phases.values() for each in (phase[0], phase[-1])}
    return [each for each in passes if each in chosen]


def is_finite(backward: Backward) -> bool:
    return not any(gradient.non_finite for gradient in backward.arrived.values())


def sent_by(backward: Backward, node: Node) -> list[tuple[Node, Stats]]:
    """The gradients that a node passed on, each with the node that it went to."""
    flow = backward.flows.get(node)
    edges = zip(node.next, flow.outgoing if flow else (), strict=False)
    return [(following, gradient) for (following, _), gradient in edges if following and gradient]


def may_have_run_unseen(each: BackwardPass, leaf: Leaf) -> bool:
    """It is older than the recording, which missed the start of the pass, or its whole model."""
    return not leaf.time and (each.began_unseen or leaf.owner not in each.models_run)


def operand_of(failure: Failure) -> Value | None:
    """The first tensor of the call that raised."""
    return failure.call.inputs[0] if failure.call and failure.call.inputs else None


def is_guard(event: Event) -> bool:
    """Whether a read of `.grad` only checks it, as in `if p.grad is not None`."""
    return event.site is not None and event.site.role in ("tested", "asserted")


def made_by_library(value: Value) -> bool:
    return value.call is not None and value.call.library_site is not None


def in_eval_mode(call: Call | None) -> bool:
    module = module_of(call)
    return module is not None and not module.training


def trains_in_eval_mode(each: BackwardPass, leaves: Container[Leaf]) -> bool:
    """`from_pretrained` leaves a whole model in eval mode, which then marks no part as fixed."""
    calls = (call for call in each.calls if in_eval_mode(call))
    return any(v.leaf in leaves for call in calls for v in call.inputs if v.leaf is not None)


def size_of(shape: tuple[int, ...] | None) -> int:
    return math.prod(shape or ())
