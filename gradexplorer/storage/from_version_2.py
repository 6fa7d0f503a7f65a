"""What a record of version 2 needs, to mean the same in version 3."""

from __future__ import annotations

import math

from gradexplorer.model.finding import Anchor
from gradexplorer.model.learning import Curve
from gradexplorer.model.trace import (
    Failure,
    Objective,
    Remnant,
    TapedStep,
    Trace,
    norm_of,
    scalar_of,
)
from gradexplorer.storage.tables import Rows, Tables


def reshape(tables: Tables) -> None:
    tables.get("Verdict", {}).pop("summary", None)  # the checks are made from the same trace
    tables.get("Owner", {}).pop("training", None)  # each run of a module has its own mode
    tables.get("Step", {}).pop("watched", None)  # such a step is known by having no graph


def reinterpret(rows: Rows) -> None:
    for failure in rows[Failure]:
        raised_inside = failure.refusal or failure.call or failure.node
        failure.by_torch = bool(raised_inside) and failure.inner_site is None
    for trace in rows[Trace]:
        trace.missed = bool(trace.unobserved)  # it did not tell which gaps hid gradients
        _fill_chains(trace)
        _fill_objective(trace)
        leaves = dict.fromkeys(leaf for step in trace.steps for leaf in step.leaves)
        trace.remnants = [Remnant("weight", leaf.final, leaf) for leaf in leaves if leaf.final]
        _set_apart_watched_steps(trace, rows[Anchor])


def _set_apart_watched_steps(trace: Trace, anchors: list[Anchor]) -> None:
    """Version 2 made up a step for one that was only watched, and found not to be finite."""
    for step in trace.steps[1:] if trace.taped else ():
        backward = step.backward
        if step.calls or backward is None or backward.nodes or backward.failure:
            continue
        norms = {leaf: norm_of(gradient) for leaf, gradient in backward.arrived.items()}
        loss = next((scalar_of(root.stats) for root in backward.roots), None)
        taped = TapedStep(
            step.index, backward.event, loss, norms, optimizer_step=step.optimizer_step
        )
        taped.scale = backward.scale if backward.scaled else None
        taped.starved = [leaf for leaf in step.leaves if leaf not in norms]
        before = trace.steps[trace.steps.index(step) - 1]
        trace.steps.remove(step)
        trace.unexplained.append(taped)
        for anchor in (each for each in anchors if each.step is step):
            anchor.step, anchor.focus, anchor.taped = before, None, taped


def _fill_chains(trace: Trace) -> None:
    """Version 2 counted each leaf's updates, and kept no note of those that it missed."""
    held = {leaf for optimizer in trace.optimizers for leaf in optimizer.leaves}
    for step in trace.steps:
        for leaf, state in step.leaves.items():
            leaf.used |= leaf.ran or state.value is not None
            if leaf.updates and leaf.live_passes and (leaf in held or leaf.grad_handled):
                leaf.chain.whole, leaf.chain.updated = leaf.updates, step.index
            rates = [each.learning_rate for each in (leaf.first_update, leaf.last_update) if each]
            if rates == [0, 0] and not leaf.most_changed:
                leaf.chain.whole, leaf.chain.broken = 0, "moved"


def _fill_objective(trace: Trace) -> None:
    """A run with one loss has that loss's curve in its history."""
    passes = [step.backward for step in trace.steps if step.backward and step.updates]
    losses = [p.loss for p in trace.history.periods if p.loss is not None and math.isfinite(p.loss)]
    leaves = [leaf for each in passes[-1:] for leaf in each.arrived if leaf.chain.whole]
    if len(trace.history.losses) == 1 and leaves and losses:
        optimizer = next((each for each in trace.optimizers if leaves[0] in each.leaves), None)
        objective = Objective("", leaves, [], optimizer, Curve(losses[0], losses[0]))
        for loss in losses:
            objective.total.add(loss)
        for each in passes:
            each.objective = objective
        trace.objectives.append(objective)
