"""Explains a NaN that an update writes into weights whose loss and gradients were finite."""

from __future__ import annotations

import math
from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.chains import spoilt
from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.diagnosis.analysis.non_finite import is_bad, is_broken
from gradexplorer.diagnosis.rule import Fault
from gradexplorer.diagnosis.taped_steps import anchor_near, first_broken
from gradexplorer.diagnosis.words import names_of
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import (
    LEARNING_RATE,
    Call,
    Leaf,
    Optimizer,
    Site,
    Step,
    TapedStep,
    Value,
)

_ROUND = 3  # steps, in which each of a program's optimizers has had its turn


def spoilt_by_the_last_update(evidence: Evidence) -> Iterator[Fault]:
    """No forward pass follows it, to carry the NaN to a loss."""
    trace = evidence.trace
    steps: list[Step | TapedStep] = [*evidence.steps, *(trace.unexplained * evidence.is_whole)]
    latest = sorted(
        (s for s in steps if s.index >= trace.step_count - _ROUND), key=lambda s: s.index
    )
    updates = [] if evidence.shared(first_broken) else [(s, e) for s in latest for e in s.updates]
    broken = spoilt(evidence) if updates else []
    passes = [backward for step in trace.steps for backward in step.passes]
    if not broken or any(is_broken(root) for backward in passes for root in backward.roots):
        return
    for step, update in reversed(updates):
        if not (leaves := [leaf for leaf in broken if leaf in update.leaves]):
            continue
        if isinstance(step, TapedStep):
            anchor = anchor_near(evidence, step)
        elif any(is_bad(state.grad) for state in step.leaves.values()):
            return
        else:
            anchor = Anchor(step, update.time, node=leaves[0].node)
        yield spoilt_rate(evidence, update.site, anchor, broken) or Fault(
            "error",
            f"this update leaves NaN or Inf in {names_of(leaves)}",
            "The loss was finite, and so were the gradients that backward gave.",
            _cure(update.optimizer, leaves[0].dtype),
            (update, "the weights are spoilt here"),
            anchor,
            explains=broken,
        )
        return


def spoilt_rate(
    evidence: Evidence, update: Site | None, anchor: Anchor, leaves: list[Leaf]
) -> Fault | None:
    periods = evidence.trace.history.periods
    first = next((p for p in periods if not math.isfinite(p.figures.get(LEARNING_RATE, 0))), None)
    holders = (
        each for each in evidence.trace.optimizers if not set(leaves).isdisjoint(each.leaves)
    )
    optimizer = next(holders, None)
    if first is None or optimizer is None or first.first > (anchor.taped or anchor.step).index:
        return None
    word = "NaN" if math.isnan(first.figures[LEARNING_RATE]) else "Inf"
    setter = optimizer.rate_set_at or optimizer.scheduler_at
    return Fault(
        "error",
        f"the learning rate turns {word}, and the update spoils {names_of(leaves)}",
        "Until then the loss and the gradients were finite.",
        "Mend what computes the rate. Past its last step, a schedule may divide by 0 or take the "
        "root of a negative number: clamp its progress to between 0 and 1.",
        (setter, "the rate is set here") if setter else (update, "the weights are spoilt here"),
        anchor,
        [(update, "the weights are spoilt here"), (optimizer.scheduled_at, "it is stepped here")],
        leaves,
    )


def spoilt_gradient(evidence: Evidence, update: Call) -> tuple[Step, Value] | None:
    """What the program wrote into a `.grad` between its backward pass and this update."""
    step = next((each for each in evidence.trace.steps if update in each.calls), None)
    if step is None or step.backward is None:
        return None
    since = step.backward.event.time
    sites = {event.site for event in step.events if event.kind == "assign" and event.time > since}
    lines = {(site.filename, site.lineno) for site in sites if site}
    writes = (
        value
        for call in step.calls
        if since < call.time < update.time
        if call.site and (call.site.filename, call.site.lineno) in lines
        for value in call.outputs
    )
    return next(((step, value) for value in writes if is_broken(value)), None)


def _cure(optimizer: Optimizer | None, dtype: str) -> str:
    if dtype == "float16":
        return "Keep the weights in float32, and use autocast. In float16 an `eps` of 1e-8 is 0."
    cure = "Lower the learning rate, and check any code that changes `.grad` before the update."
    if optimizer is not None and not optimizer.time:
        return f"If an earlier run went NaN, its state holds that: make the optimizer anew. {cure}"
    return cure
