"""What can be said of a NaN in a step that was only taped, and could not be replayed."""

from __future__ import annotations

import math
from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.evidence import Evidence, is_finite
from gradexplorer.diagnosis.analysis.non_finite import is_broken
from gradexplorer.diagnosis.rule import Fault
from gradexplorer.diagnosis.words import names_of
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import TapedStep


def first_broken(evidence: Evidence) -> TapedStep | None:
    """Unless a step that was analysed had a NaN before it, and so can name its line."""
    for step in evidence.trace.unexplained:
        if step.has_broken_loss or (step.broken and step.scale is None):
            earlier = (
                each for s in evidence.trace.steps if s.index < step.index for each in s.passes
            )
            is_first = all(
                not any(map(is_broken, each.roots)) and (each.scaled or is_finite(each))
                for each in earlier
            )
            return step if is_first else None
    return None


def taped_faults(evidence: Evidence, in_loss: bool) -> Iterator[Fault]:
    step = evidence.shared(first_broken)
    if step is None or step.has_broken_loss != in_loss or not evidence.is_whole:
        return
    number = step.index if step.optimizer_step is None else step.optimizer_step
    headline, loss = "the loss is not finite", ""
    if step.broken:
        word = "NaN" if any(map(math.isnan, step.norms.values())) else "Inf"
        headline = f"the gradient of {names_of(step.broken)} turns {word}"
        loss = "The loss is not finite either. " if in_loss else "The loss is finite. "
    yield Fault(
        "error",
        f"{headline} in optimizer step {number}",
        f"{'' if step.loss is None else loss}That step was only taped, and a replay could not "
        "repeat it, so the operation that began it was not seen.",
        f"Run it again with the same seed and `start={number}` (`--start {number}` on the "
        "command line), which records that step and names the line.",
        (step.backward, "backward ran here"),
        anchor_near(evidence, step),
        explains=step.broken,
    )


def anchor_near(evidence: Evidence, step: TapedStep) -> Anchor:
    """It has no picture, so the last step before it stands in."""
    near = [each for each in evidence.steps if each.index < step.index] or evidence.steps[:1]
    return Anchor(near[-1], max((event.time for event in near[-1].events), default=0), taped=step)
