"""Compares accumulation with one large batch. Only the sums that reach each update can agree."""

from __future__ import annotations

from gradexplorer.comparison.causes import Cause
from gradexplorer.comparison.figures import gap_between, gradient_gap
from gradexplorer.comparison.leaves import weights_in
from gradexplorer.comparison.ledger import Ledger
from gradexplorer.comparison.side import Side
from gradexplorer.comparison.updates import states_of
from gradexplorer.model.contrast import Gap, StepPair
from gradexplorer.model.trace import Step, Trace


def passes_per_update(trace: Trace) -> int:
    """1 unless the run accumulates gradients."""
    left = (state.before for step in trace.steps for state in step.leaves.values())
    if not any(stats and stats.norm for stats in left):
        return 1
    first = [period for period in trace.history.periods if not period.updates_before]
    updated = (step.index + 1 for step in trace.steps if step.updates)
    return min(max((period.last + 1 for period in first), default=1), next(updated, 2**63))


def split_differently(before: Trace, after: Trace) -> bool:
    """Whether the runs take batches of other sizes, and make up for it by accumulating."""
    if passes_per_update(before) == passes_per_update(after):
        return False
    return _first_layers_shape(before.steps[0]) != _first_layers_shape(after.steps[0])


def _first_layers_shape(step: Step) -> object:
    for call in step.calls:
        uses_weight = any(value.leaf for value in call.inputs)
        if uses_weight and any(not value.leaf for value in call.inputs) and call.outputs:
            return call.outputs[0].shape
    return None


def first_loss(trace: Trace) -> float | None:
    """Summed over the passes of the first update, if the history has each of them."""
    passes = passes_per_update(trace)
    losses = [p.loss for p in trace.history.periods[:passes] if p.first == p.last and p.loss]
    return sum(losses) if len(losses) == passes else None


def compare_totals(pair: StepPair, sides: tuple[Side, Side], ledger: Ledger) -> int:
    return _compare_weights(pair, ledger) or _compare_sums(pair, sides, ledger)


def _compare_weights(pair: StepPair, ledger: Ledger) -> int:
    found = 0
    is_first = pair.after.index < passes_per_update(pair.traces[1])
    for leaf, old, new in states_of(pair):
        figures = weights_in(pair.before, pair.leaves[leaf]), weights_in(pair.after, leaf)
        gap = gap_between(*figures, ledger.allowed(ledger.noise_in(leaf)))
        if gap and new.value:
            pair.value_gaps[new.value] = gap
        if gap and gap.differs:
            cause = Cause("weights" if is_first else "drift", pair, figures=figures, gap=gap)
            cause.values, cause.sites = (old.value, new.value), (None, leaf.site)
            cause.leaves, cause.matters = [leaf], True
            found = ledger.causes.add(cause, cause.reason)
    return found


def _compare_sums(pair: StepPair, sides: tuple[Side, Side], ledger: Ledger) -> int:
    found, states = 0, list(states_of(pair))
    largest = max((new.grad.norm for _, _, new in states if new.grad), default=0.0)
    for leaf, old, new in states:
        in_order = sides[0].gradient_in_order(old.grad) and sides[1].gradient_in_order(new.grad)
        allowed = ledger.allowed(max(ledger.noise_in(leaf), ledger.gradient_noise.get(leaf, 0.0)))
        if (gap := gradient_gap(old.grad, new.grad, allowed, in_order)) is None:
            continue
        cancels = (
            old.grad and new.grad and max(old.grad.norm, new.grad.norm) < ledger.rtol * largest
        )
        if not gap.differs or (cancels and not gap.factor):
            ledger.gradient_noise[leaf] = max(gap.error, ledger.gradient_noise.get(leaf, 0.0))
        if cancels and not gap.factor:
            gap = Gap(gap.error, False, gap.in_order)
        pair.grad_gaps[leaf] = gap
        if gap.differs:
            cause = Cause("totals", pair, values=(old.value, new.value), gap=gap, matters=True)
            old_site, new_site = (
                (side.backward.event.site if side.backward else None) for side in sides
            )
            cause.sites = old_site, new_site
            found = ledger.causes.add(cause, "totals")
            ledger.causes.first(found).reached[leaf] = gap
    return found
