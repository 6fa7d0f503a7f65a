"""Updates that wreck the weights: a learning rate that overshoots, or decay that erases them."""

from __future__ import annotations

from statistics import median

from gradexplorer.diagnosis.analysis.inputs import STANDARDISE, unscaled_input
from gradexplorer.diagnosis.kinds.update_size.training import Training, rate_in_words
from gradexplorer.diagnosis.mends.training import advised, other_rate
from gradexplorer.diagnosis.rule import Fault
from gradexplorer.diagnosis.words import extent, names_of, number

_WRECKING = 0.5  # of the weights' own size, in one step
_SWAMPING = 2.0  # times that size, after which little is left of the weights
_JUMP = 2.0  # times the first loss, which noise between batches does not reach
_GENTLE = 0.05  # what the advice aims for
_ERASED = 0.25  # of their first size


def overshooting(training: Training) -> Fault | None:
    progress, worst = training.progress, max(training.weights, key=lambda weight: weight.ratio)
    curve = progress.objective.total
    has_jumped = curve.peak > curve.first + (_JUMP - 1) * abs(curve.first)
    # A loss that need not fall, such as a critic's, also grows with its targets.
    has_jumped &= progress.has_to_fall or worst.ratio > _SWAMPING
    # The early losses are those of the jump, so falling from them is no progress.
    is_wrecked = (
        progress.is_guessing if progress.against_guessing else progress.trend.late > curve.first
    )
    has_killed = progress.is_guessing and all(
        each.leaf.zero_streak for each in training.weights[:1]
    )
    if worst.ratio < _WRECKING or not (has_jumped or has_killed) or not is_wrecked:
        return None
    rate, name = worst.largest.learning_rate, names_of([worst.leaf])
    why = (
        f"one update of {name} was {number(worst.ratio)} times the size of its first weights, and "
        f"the loss rose as high as {number(curve.peak)}"
    )
    raw = unscaled_input(training.each.backward.roots)
    if raw is not None and worst.largest.group.eps is None:  # Adam's steps ignore the data's scale
        fault = training.fault(
            "unscaled data makes the updates far too large",
            f"{extent(raw.inputs[0], 'the data')}. So {why}",
            STANDARDISE,
            (raw.site, "the data enters here"),
            is_cause=True,
            named=worst,
        )
        return advised(fault, progress)
    gentler = worst.first.size / worst.first.weight if worst.first.learning_rate == rate else 0
    factor = min(_GENTLE / (gentler or worst.ratio), 0.1)
    fault = training.fault(
        f"{rate_in_words(rate)} is far too large for these weights",
        why,
        f"Lower the learning rate to about {(rate or 1) * factor:.0e}"
        + ("." if rate else " of what it is."),
        training.rate_set(rate),
        is_cause=True,
        named=worst,
    )
    fault.mends = other_rate(training.optimizer, rate, (rate or 1) * factor)
    return advised(fault, progress)


def decaying(training: Training) -> Fault | None:
    decayed = [weight for weight in training.weights if weight.last.group.weight_decay]
    if not decayed or not training.progress.has_stalled:
        return None
    left = median(weight.last.weight / weight.first.weight for weight in decayed)
    decay = max(weight.last.group.weight_decay or 0.0 for weight in decayed)
    if left > _ERASED:
        return None
    return training.fault(
        f"a weight decay of {number(decay)} erases the weights",
        f"the typical one has shrunk to {left:.2g} of its first size",
        f"Lower `weight_decay` to about {min(decay / 1000, 0.01):.0e}.",
        training.made,
        is_cause=True,
    )
