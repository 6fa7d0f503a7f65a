"""What is worked out from the stored tensors when it is asked for, and what of it a file holds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from gradexplorer.model.axes import Profile, profile_of
from gradexplorer.model.dataflow import made_at
from gradexplorer.model.finding import Report
from gradexplorer.model.learning import Pull
from gradexplorer.model.store import Pulls
from gradexplorer.model.trace import Backward, Stats, Step, Trace

_MOST_READ, _MOST_FIGURES = 4000, 128  # tensors of one file


def profile_for(trace: Trace, ticket: int, with_figures: bool = False) -> Profile | None:
    held = trace.store.get(ticket)
    return trace.profiles.get(ticket) if held is None else profile_of(held.numbers(), with_figures)


def pulls_for(trace: Trace, backward: Backward) -> Pulls:
    """A loss that is one term is set against the other losses that the same update applied."""
    if backward.pulls is None and backward.terms:
        split = trace.store.splits.get(backward.event.time)
        backward.pulls = split(trace.store) if split else None
    elif backward.pulls is None and (others := _applied_with(trace, backward)):
        backward.pulls = dict(_against(trace, backward, others))
    return backward.pulls or {}


def tickets_of(step: Step) -> Iterator[tuple[int, Stats | None]]:
    """Of its values and gradients, each with its figures. Some come more than once."""
    for backward in step.passes:
        for flow in backward.flows.values():
            yield from zip(flow.tickets, flow.incoming, strict=False)
        yield from ((ticket, backward.arrived.get(x)) for x, ticket in backward.tickets.items())
    for call in step.calls:
        yield from ((value.ticket, value.stats) for value in (*call.inputs, *call.outputs))
    yield from ((state.idle_ticket, state.idle) for state in step.leaves.values())


def summarised(report: Report) -> Report:
    """With what its tensors show, for a file. The findings' steps come first, then the latest."""
    anchored = [finding._anchor.step for finding in report.findings if finding._anchor]
    return replace(report, traces=tuple(_summarised(each, anchored) for each in report.traces))


def _summarised(trace: Trace, anchored: list[Step]) -> Trace:
    latest = sorted(trace.steps, key=lambda step: (not step.passes, -step.index))
    steps = [step for step in dict.fromkeys([*anchored, *latest]) if step in trace.steps]
    for backward in (each for step in steps[:2] for each in step.passes):
        pulls_for(trace, backward)
    tickets = (t for step in steps for t, stats in tickets_of(step) if stats and stats.count > 1)
    profiles = dict(trace.profiles)
    for ticket in islice(dict.fromkeys(t for t in tickets if t in trace.store), _MOST_READ):
        if profile := profile_for(trace, ticket):
            profiles[ticket] = profile
    first = (ticket for step in steps[:1] for ticket, _ in tickets_of(step))
    drawn = [t for t in dict.fromkeys(first) if t in profiles and len(profiles[t].shape) > 1]
    for ticket in sorted(drawn, key=lambda t: not profiles[t].oddities)[:_MOST_FIGURES]:
        profiles[ticket] = profile_for(trace, ticket, True) or profiles[ticket]
    return replace(trace, profiles={t: p for t, p in profiles.items() if p.oddities or p.axes})


def _applied_with(trace: Trace, backward: Backward) -> list[Backward]:
    """The passes of other losses that add to the same `.grad`. None, unless all were kept."""
    group, last = list[Backward](), -1
    for step in trace.steps:
        if step.index > last + 1 and group:
            if backward in group:
                return []
            group = []
        last = step.index
        passes = {each.event: each for each in step.passes if each.accumulates}
        for event in step.events:
            if event in passes:
                group.append(passes[event])
            elif event.kind in ("step", "update", "clear") and backward not in group:
                group = []
            elif event.kind in ("step", "update", "clear"):
                return _rivals(backward, group)
    return _rivals(backward, group)


def _rivals(backward: Backward, group: list[Backward]) -> list[Backward]:
    losses = {made_at(root) for each in group for root in each.roots}
    is_mixed = backward in group and len(losses) > 1
    return [each for each in group if each is not backward] if is_mixed else []


def _against(
    trace: Trace, backward: Backward, others: list[Backward]
) -> Iterator[tuple[int, tuple[Pull]]]:
    for leaf, ticket in backward.tickets.items():
        passes = [each for each in (backward, *others) if leaf in each.arrived]
        held = [trace.store.get(each.tickets.get(leaf, 0)) for each in passes]
        if len(held) > 1 and all(h and h.array.dtype.kind != "c" for h in held):
            pairs = zip(held, passes, strict=True)
            own, *rest = (h.numbers().astype(float).ravel() / p.scale for h, p in pairs if h)
            with np.errstate(all="ignore"):
                total = sum(rest[1:], rest[0])
                figures = np.linalg.norm(own), np.linalg.norm(total), own @ total
            yield ticket, (Pull(*map(float, figures)),)
