"""What one optimizer did to its weights over the recorded steps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence, size_of
from gradexplorer.diagnosis.analysis.losses import Progress, progress_of
from gradexplorer.diagnosis.rule import Fault, Mark
from gradexplorer.diagnosis.words import number, sentences
from gradexplorer.model.finding import Anchor
from gradexplorer.model.learning import Update
from gradexplorer.model.trace import Event, Leaf, Optimizer


@dataclass(slots=True)
class Weight:
    leaf: Leaf
    first: Update
    last: Update
    largest: Update

    @property
    def ratio(self) -> float:
        """Of its largest update, to its size at the start."""
        return self.largest.size / self.first.weight


@dataclass(slots=True)
class Training:
    evidence: Evidence
    optimizer: Optimizer  # for updates by hand, a stand-in with their leaves
    weights: list[Weight]  # not the biases and gains, whose sizes say little
    progress: Progress
    each: BackwardPass  # the latest that it stepped after
    stepped: Event

    @property
    def typical(self) -> Weight:
        return sorted(self.weights, key=lambda weight: weight.ratio)[len(self.weights) // 2]

    @property
    def share_changed(self) -> float:
        return median(weight.leaf.most_changed for weight in self.weights)

    @property
    def made(self) -> Mark:
        site = self.optimizer.site or self.optimizer.made_near
        return (site, "the optimizer is set up here") if site else self.applied

    def rate_set(self, rate: float | None) -> Mark:
        """The line to edit, for an update that was made at this rate."""
        optimizer = self.optimizer
        if optimizer.rate_set_at is not None:
            return optimizer.rate_set_at, "the learning rate is set here"
        return self.made if optimizer.given_rate in (None, rate) else self.applied

    @property
    def applied(self) -> Mark:
        return self.stepped, "the update is applied here"

    def fault(
        self,
        headline: str,
        why: str,
        cure: str,
        at: Mark,
        is_cause: bool,
        named: Weight | None = None,
    ) -> Fault:
        """Updates that do too little may be another fault's effect. Harmful ones are causes.

        The picture rings the weight that `why` names, or else a typical one.
        """
        leaves, each = self.optimizer.leaves, self.each
        values = [each.value_of(weight.leaf) for weight in (named or self.typical, *self.weights)]
        return Fault(
            "warning",
            headline,
            sentences(why, str(self.progress)),
            cure,
            at,
            Anchor(each.step, self.stepped.time, values[0], path=tuple(filter(None, values))),
            [self.made, self.applied],
            explains=leaves if is_cause else (),
            symptoms=[weight.leaf for weight in self.weights],
        )


def trainings_of(evidence: Evidence) -> Iterator[Training]:
    latest = {e.optimizer: (each, e) for each in evidence.completed for e in each.step.updates}
    for holder, (each, event) in latest.items():
        progress = progress_of(evidence, each)
        if not (progress and progress.is_long_enough):
            continue
        if progress.objective.optimizer and not holder:
            continue
        optimizer = holder or Optimizer("", 0, None, progress.objective.leaves)
        weights = [
            Weight(leaf, leaf.first_update, leaf.last_update, leaf.largest_update)
            for leaf in optimizer.leaves
            if leaf.first_update and leaf.last_update and leaf.largest_update and leaf.live_passes
            if leaf.first_update.weight > 0 and size_of(leaf.shape) > 1
        ]
        if weights := [w for w in weights if len(w.leaf.shape or ()) > 1] or weights:
            yield Training(evidence, optimizer, weights, progress, each, event)


def rate_in_words(rate: float | None) -> str:
    return f"a learning rate of {number(rate)}" if rate else "the learning rate"
