"""Runs that differ in a `create_graph` divide their steps otherwise from that call on."""

from __future__ import annotations

from dataclasses import replace

from gradexplorer.model.trace import Call, Step


def parting(old: Step, new: Step) -> int | None:
    """The position of the first `autograd.grad` that builds a graph in only one of the steps."""
    for position, passes in enumerate(zip(old.passes, new.passes, strict=False)):
        if any(each.accumulates or each.failure for each in passes):
            break
        if passes[0].create_graph != passes[1].create_graph:
            return position
    return None


def up_to(step: Step, position: int) -> Step:
    """The step as if it had ended with that pass."""
    backward = step.passes[position]
    call = call_of(step, position)
    end = call.time if call else backward.event.time
    leaves = {
        leaf: replace(state, before=None, grad=backward.arrived.get(leaf), update=None)
        for leaf, state in step.leaves.items()
    }
    calls, events = (
        [c for c in step.calls if c.time <= end],
        [e for e in step.events if e.time <= end],
    )
    return replace(
        step, calls=calls, events=events, passes=step.passes[: position + 1], leaves=leaves
    )


def call_of(step: Step, position: int) -> Call | None:
    backward = step.passes[position]
    later = (call for call in step.calls if call.time > backward.event.time)
    return next((call for call in later if call.inputs == backward.roots), None)
