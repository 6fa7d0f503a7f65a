"""Where a loss compares a prediction with its targets, and what guessing would score there."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gradexplorer.model.trace import Backward, Call, Value
from gradexplorer.operations.lookup import has
from gradexplorer.operations.operands import Array, constant
from gradexplorer.operations.summands import Part, amount_of, gradient_of, slope_of, summands_of

_FEWEST_TARGETS = 4
_FEW_CLASSES = 16  # the sample of the targets then tells how often each occurs


@dataclass(slots=True, eq=False)
class Fit:
    """A loss function, or a difference that is squared or made positive, and then added up."""

    backward: Backward
    part: Part
    call: Call
    prediction: Value
    target: Value
    squared: bool = False

    @property
    def result(self) -> Value:
        return self.part.value

    @property
    def is_distance(self) -> bool:
        return has(self.call, "distance", "subtracts")

    @property
    def sign(self) -> int:
        """1 if the loss grows with it and -1 if it falls. 0 for weights of both signs, or none."""
        weights = gradient_of(self.backward, self.result)
        if weights is None or weights.min is None or weights.max is None:
            return 0
        return (weights.max > 0) - (weights.min < 0)

    @property
    def score(self) -> float | None:
        """The loss of an average element that counts, whatever the reduction and the mask."""
        stats, weights = self.result.stats, gradient_of(self.backward, self.result)
        if stats is None or stats.mean is None or stats.non_finite or not self.sign:
            return None
        if weights is not None and weights.min != weights.max:
            return self._weighted_mean()
        is_sum = constant(self.call, "reduction") == "sum"
        if stats.count == 1 and (is_sum or constant(self.call, "size_average") is False):
            is_soft = has(self.call, "classifies") and self.target.differentiable
            rows = self.target.size / (self.classes if is_soft else 1) * self.counted.mean()
            return stats.mean / rows if rows else None
        return stats.mean

    def _weighted_mean(self) -> float | None:
        slope = slope_of(self.backward, self.result)
        for part in self.part.way[1:]:
            weights = gradient_of(self.backward, part.value)
            if weights is None or not slope or len(part.parts) > 1:
                break
            if weights.min == weights.max:  # the mask lies below this part
                return (amount_of(self.backward, part.value) or 0.0) / slope
        return None

    @property
    def classes(self) -> int:
        return (*(self.prediction.shape or ()), 0, 0)[1]

    @property
    def _sample(self) -> Array:
        return np.asarray(self.target.stats.sample if self.target.stats else (), float)

    @property
    def counted(self) -> Array:
        """For each element of the target's sample, 1 unless it is ignored or masked."""
        counted, weights = (
            np.ones(max(len(self._sample), 1)),
            gradient_of(self.backward, self.result),
        )
        if has(self.call, "classifies") and not self.target.differentiable and len(self._sample):
            counted *= self._sample != constant(self.call, "ignore_index")
        if weights and weights.count == self.target.size and len(weights.sample) == len(counted):
            counted *= np.asarray(weights.sample) != 0
        return counted

    @property
    def targets(self) -> Array:
        """A sample of those that count."""
        return self._sample[self.counted[: len(self._sample)] > 0]


def fits_of(backward: Backward, losses: Iterable[Value] = ()) -> list[Fit]:
    """Of these parts of its loss, or else of the whole."""
    parts = (part for loss in losses or backward.roots for part in summands_of(loss))
    found = (_fit_of(backward, part) for part in parts if part.value.node)
    return list({fit.call: fit for fit in found if fit is not None}.values())


def _fit_of(backward: Backward, part: Part) -> Fit | None:
    call = part.value.call
    if call is None or not call.inputs:
        return None
    squared = call.op == "mse_loss" or has(call, "square", "power", "multiplies")
    is_product = has(call, "multiplies") and call.inputs[1:] == call.inputs[:1]
    if has(call, "power", "square", "magnitude") or is_product:
        call = call.inputs[0].call
        if call is None or not has(call, "subtracts"):
            return None
    elif not has(call, "loss"):
        return None
    if len(call.inputs) < 2:
        return None
    prediction, target = call.inputs[:2]
    if has(call, "distance", "subtracts") and not prediction.requires_grad:
        prediction, target = target, prediction
    return (
        Fit(backward, part, call, prediction, target, squared) if prediction.requires_grad else None
    )


def against_guessing(fits: Sequence[Fit]) -> float | None:
    """For one fit over some batches: 1 at the best constant prediction, and 0 at a perfect one."""
    scores = [fit.score for fit in fits]
    known = [score for score in scores if score is not None]
    if not known or any(fit.target.stats is None or fit.target.stats.non_finite for fit in fits):
        return None
    targets = np.concatenate([fit.targets for fit in fits])
    if len(targets) < _FEWEST_TARGETS:
        return None
    guess, floor = _guess_and_floor(fits[-1], targets)
    return (sum(known) / len(known) - floor) / (guess - floor) if guess > 1.001 * floor else None


def _guess_and_floor(fit: Fit, targets: Array) -> tuple[float, float]:
    """Both are 0 where they are not known."""
    call, stats = fit.call, fit.target.stats
    if fit.is_distance:
        # A sample can miss the few large targets among many.
        is_masked = not fit.counted.all()
        spread = 0.0 if is_masked or stats is None or stats.whole else stats.std or 0.0
        return max(spread**2, targets.var()) if fit.squared else _mean_gap(call, targets), 0.0
    if has(call, "classifies") and fit.classes > 1:
        smoothing = constant(call, "label_smoothing")
        return _entropy_of_labels(fit, targets, smoothing if isinstance(smoothing, float) else 0.0)
    if call.op.startswith("binary_cross_entropy") and len(call.inputs) == 2 and stats:
        mean = stats.mean if fit.counted.all() and not stats.whole else targets.mean()
        soft = _entropy(np.concatenate([targets, 1 - targets])) / len(targets)
        return _entropy(np.array([mean or 0.0, 1 - (mean or 0.0)])), soft
    return 0.0, 0.0


def _mean_gap(call: Call, targets: Array) -> float:
    bend = constant(call, "beta", "delta")
    if not isinstance(bend, int | float) or not bend:
        return float(abs(targets - np.median(targets)).mean())
    gaps = abs(targets - np.array([[np.median(targets)], [targets.mean()]]))
    losses = np.where(gaps < bend, gaps**2 / (2 * bend), gaps - bend / 2)
    return float(losses.mean(1).min()) * (bend if call.op == "huber_loss" else 1)


def _entropy_of_labels(fit: Fit, labels: Array, smoothing: float) -> tuple[float, float]:
    count = fit.classes
    if fit.target.differentiable:  # each is a probability
        return math.log(count), _entropy(labels) * count / len(labels)
    floor = _entropy(smoothing / count + (1 - smoothing) * (np.arange(count) == 0))
    if count > _FEW_CLASSES or len(labels) < 4 * count or len(fit.call.inputs) > 2:
        return math.log(count), floor
    shares = (labels[:, None] == np.arange(count)).mean(0)
    return _entropy(smoothing / count + (1 - smoothing) * shares), floor


def _entropy(chances: Array) -> float:
    possible = chances[chances > 0]
    return float(-(possible * np.log(possible)).sum())


def maker_of(value: Value) -> Value:
    """The value whose elements these are, before they were moved, converted or dropped out."""
    while has(value.call, "transport", "drops-out") and value.call and value.call.inputs:
        if has(value.call, "joins", "replaces") or not value.call.inputs[0].requires_grad:
            break
        value = value.call.inputs[0]
    return value
