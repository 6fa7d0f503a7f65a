from __future__ import annotations

from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.diagnosis.kinds.call_order import by_hand, clearing, clipping, reads, updates
from gradexplorer.diagnosis.kinds.call_order.audit import Audit
from gradexplorer.diagnosis.rule import Fault, Rule

_CHECKS = (
    updates.idle_steps,
    updates.idle_updates,
    clipping.idle_clips,
    clipping.empty_clips,
    clipping.clips_to_zero,
    clipping.partial_sums,
    updates.still_scaled,
    clearing.spoilt_beforehand,
    clearing.not_cleared,
    clearing.thrown_away,
    updates.never_stepped,
    by_hand.discarded_updates,
    updates.scale_never_falls,
    clearing.leaked_between_optimizers,
    reads.empty_reads,
)


def check(evidence: Evidence) -> Iterator[Fault]:
    audit = Audit(evidence)
    for each_check in _CHECKS:
        yield from each_check(audit)


RULE = Rule(
    "call-order",
    check,
    meaning="""
        The calls of a training step are in the wrong order, or one is missing. The order is
        `zero_grad()`, forward, `backward()`, `unscale_` under a GradScaler, clip, `step()`.
        The explorer shows the calls on a timeline, with the misplaced one marked.

        An update by hand that makes a new tensor and drops it, as `p = p - rate * p.grad` does in
        a loop over the parameters, counts as a missing step. So does one that goes into a clone.

        Accumulating several backward calls for one step is not reported.
    """,
    location="clipped, stepped, cleared, read or accumulated gradients at the wrong moment",
    example="""
          model = nn.Linear(4, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
          loss = model(torch.randn(8, 4)).square().mean()
        - nn.utils.clip_grad_norm_(model.parameters(), 1.0)  # at fault
          loss.backward()
        + nn.utils.clip_grad_norm_(model.parameters(), 1.0)
          optimizer.step()
    """,
    blind_spots=(
        "A missing `zero_grad()` or `step()` only shows in a block that has two iterations.",
        "A backward call that was only meant for an input's gradient, as in an attack, but also "
        "adds to the next update. It looks like training on both losses.",
        "Steps that come at the wrong batches of an accumulation, if each has new gradients.",
        "When clipping by hand takes place, and the order of a scheduler's `step()`.",
    ),
    explains=("unused-parameter",),
    spoils_weights=True,
)
