"""Updates that do nothing, and what swallows them."""

from __future__ import annotations

import math

from gradexplorer.diagnosis.analysis.evidence import size_of
from gradexplorer.diagnosis.kinds.update_size.training import Training, Weight, rate_in_words
from gradexplorer.diagnosis.mends.training import advised, other_rate
from gradexplorer.diagnosis.rule import Fault, Mark
from gradexplorer.diagnosis.words import names_of, number
from gradexplorer.model.trace import LEARNING_RATE, Site
from gradexplorer.model.trend import fall_of

# Of the weights' size, in the largest step. Fine-tuning at a rate of 1e-6 lies above the first.
_NEGLIGIBLE, _SLIGHT = 3e-5, 1e-3
_BRISK = 0.01  # what the advice aims for
_SWALLOWED = 30  # a factor by which a setting shrinks the step
_TINY_RATE, _HIGHEST_RATE = 1e-5, 1.0
_USUAL_EPS, _TINY_LOSS = 1e-6, 1e-3
_FEW_CHANGED = 0.3
_DENSE = 0.5  # of a gradient's elements, which are not 0
_COLLAPSED = 1e-3  # of the highest rate
_FEWEST_LEVEL = 3  # updates, in which a loss can be seen to be level
_SIXTEEN_BITS = ("bfloat16", "float16")


def rounded_away(training: Training) -> Fault | None:
    weights = [weight for weight in training.weights if weight.leaf.dtype in _SIXTEEN_BITS]
    gradients = [training.each.backward.arrived.get(weight.leaf) for weight in weights]
    dense = [g for g in gradients if g is not None and (g.zeros or 0) < _DENSE * g.count]
    if 2 * len(dense) <= len(training.weights) or training.share_changed > _FEW_CHANGED:
        return None
    rate = max(weight.last.learning_rate or 0.0 for weight in weights)
    if training.progress.is_warming_up or not rate:
        return None
    fault = training.fault(
        f"most updates round away in {weights[0].leaf.dtype}",
        f"at a learning rate of {number(rate)}, no recorded step changed more than "
        f"{training.share_changed:.0%} of the elements of a typical weight",
        "Keep the weights in float32, and use `torch.autocast` for the speed of 16 bits.",
        training.applied,
        is_cause=False,
    )
    if not (training.progress.has_stalled or not training.progress.trend.has_fallen):
        fault.severity = "note"
    return fault


def decayed_early(training: Training) -> Fault | None:
    rates, progress = training.progress.rates, training.progress
    if not rates:
        return None
    top = max(rates)
    late = rates[len(rates) // 2 :]
    if not top or max(late) > _COLLAPSED * top or progress.has_learnt:
        return None
    cure = (
        "If the schedule is counted in epochs, call the scheduler's `step()` once an epoch, not "
        "once a batch. Otherwise make it decay more slowly."
    )
    if training.typical.last.group.initial_rate is None:
        # It is set by hand or follows the loss, and so may be the stall's effect.
        if not progress.has_stalled or not _was_cut_too_soon(training, top):
            return None
        cure = (
            "Lower the rate once an epoch at most, not once a batch. If `ReduceLROnPlateau` does "
            'it, give that `mode="min"` for a loss, and `mode="max"` for an accuracy.'
        )
    return training.fault(
        "the scheduler brings the learning rate to nothing early in the run",
        f"from {number(top)} it had fallen to {number(max(late))} by the middle of the run, and "
        f"ended at {number(rates[-1])}",
        cure,
        _or_applied(
            training,
            training.optimizer.scheduled_at or training.optimizer.rate_set_at,
            "the rate is lowered here",
        ),
        is_cause=False,
    )


def _was_cut_too_soon(training: Training, top: float) -> bool:
    """While the loss was still falling, or before a plateau could have shown."""
    periods = training.evidence.trace.history.periods
    peak = next(p.first for p in periods if p.figures.get(LEARNING_RATE) == top)
    cuts = (p for p in periods if p.first > peak and p.figures.get(LEARNING_RATE, top) < top)
    cut = next(cuts, periods[-1])
    losses = [p.loss for p in periods if p.first <= cut.first and p.loss is not None]
    return cut.updates_before < _FEWEST_LEVEL or fall_of(losses[-max(len(losses) // 2, 5) :]) > 0


def negligible(training: Training) -> Fault | None:
    progress, most = training.progress, max(training.weights, key=lambda weight: weight.ratio)
    rate, group = most.largest.learning_rate, most.largest.group
    if not progress.has_stalled or progress.trend.has_fallen or training.progress.is_warming_up:
        return None
    if most.ratio > _SLIGHT or rate == 0:
        return None
    why = (
        f"the largest recorded update, of {names_of([most.leaf])}, was {most.ratio:.0e} of the "
        "weights' size"
    )
    if (
        rate
        and group.initial_rate
        and group.initial_rate > _SWALLOWED * max(training.progress.rates, default=rate)
    ):
        return training.fault(
            f"the scheduler holds the learning rate at {number(rate)}",
            f"the optimizer was given {number(group.initial_rate)}, and {why}",
            "A scheduler's function gives a factor for the optimizer's rate, not the rate itself: "
            "make it reach 1. If it warms up, call its `step()` after every update.",
            _or_applied(training, training.optimizer.scheduler_at, "the scheduler is made here"),
            is_cause=False,
            named=most,
        )
    if swallowed := _swallowed(training, most, why):
        return swallowed
    factor = _BRISK / (most.ratio or 1e-12)
    # At an ordinary rate, such updates mean that the gradients have vanished, or converged.
    is_low = progress.is_guessing and (rate or 0) * factor < _HIGHEST_RATE
    if most.ratio > _NEGLIGIBLE or not (is_low or (rate or 1) < _TINY_RATE):
        return None
    fault = training.fault(
        f"{rate_in_words(rate)} is far too small for these gradients",
        why,
        f"Raise the learning rate to about {min(rate * factor, 0.1):.0e}."
        if rate
        else f"Raise the learning rate about {float(f'{factor:.0e}'):,.0f} times.",
        training.rate_set(rate),
        is_cause=False,
        named=most,
    )
    fault.mends = other_rate(training.optimizer, rate, min((rate or 1) * factor, 0.1))
    return advised(fault, progress)


def _or_applied(training: Training, site: Site | None, label: str) -> Mark:
    return (site, label) if site is not None else training.applied


def _swallowed(training: Training, most: Weight, why: str) -> Fault | None:
    backward, eps = training.each.backward, training.typical.last.group.eps
    gradients = [backward.arrived[w.leaf] for w in training.weights if w.leaf in backward.arrived]
    norm = math.hypot(*(gradient.norm for gradient in gradients))
    size = norm / math.sqrt(sum(size_of(weight.leaf.shape) for weight in training.weights))
    for event in training.each.step.events:
        if event.kind != "clip" or not event.limit or norm < _SWALLOWED * event.limit:
            continue
        if eps is None or eps > size * event.limit / norm:  # else Adam makes up for it
            return training.fault(
                f"clipping to {number(event.limit)} swallows the update",
                f"the gradient's norm is {number(norm)} before it, and {why}",
                f"Raise the limit to about {norm:.0e}, so that it only catches spikes.",
                (event, "clipped here"),
                is_cause=False,
                named=most,
            )
    has_vanished = (eps or 0) <= _USUAL_EPS and abs(
        training.progress.objective.total.first
    ) > _TINY_LOSS
    if eps and size and eps > _SWALLOWED * size and not has_vanished:
        return training.fault(
            f"the optimizer's `eps` of {number(eps)} swallows the update",
            f"it is added to the gradients' size, which is only {number(size)}, and {why}",
            f"Lower `eps` to {min(size / 1000, 1e-8):.0e}, or scale the loss up.",
            training.made,
            is_cause=False,
            named=most,
        )
    return None
