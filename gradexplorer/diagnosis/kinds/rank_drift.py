from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from gradexplorer.diagnosis.rule import Fault, Mark, Rule, graded
from gradexplorer.diagnosis.words import names_of, number, sentences
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import Fingerprint, Leaf, Trace

_ROUNDING = 1e-6  # relative: replicas agree to the bit, but their figures may be summed otherwise


def compare(first: Trace, other: Trace) -> Iterator[Fault]:
    """Of the other rank, against the first."""
    theirs = {each.step: each for each in other.fingerprints}
    pairs = [
        (a, b) for a in first.fingerprints if (b := theirs.get(a.step)) and _names(a) == _names(b)
    ]
    if not pairs:
        return
    ranks = f"ranks {first.rank} and {other.rank}"
    ends = [
        [
            x.final.norm + (x.final.checksum or 0) if x.final and not x.final.note else np.nan
            for x in each.leaves
        ]
        for each in pairs[-1]
    ]
    apart = [
        *(_differing(b, a.weights, b.weights) for a, b in pairs),
        _differing(pairs[-1][1], *ends),
    ]
    if any(leaf.final is None for leaf in pairs[-1][1].leaves):
        apart.pop()  # the model was freed before the block ended
    agreed = max((index for index, leaves in enumerate(apart) if not leaves), default=-1)
    step = next(step for step in reversed(other.steps) if step.passes)
    # Ranks that average their weights now and then may end between two such rounds.
    if apart[-1] and not any(apart[: max(agreed, 0)]):
        a, b = pairs[max(agreed, 0)]
        why, cure, at = _cause(a, b, apart[agreed + 1], agreed < 0)
        when = "from the start" if agreed < 0 else f"from the update of step {b.step:,}"
        if (
            0 <= agreed < len(pairs) - 1
            and pairs[agreed + 1][1].step - b.step > pairs[1][1].step - pairs[0][1].step
        ):
            when += " or soon after"
        headline = f"{names_of(apart[agreed + 1])} differ between {ranks} {when}"
        anchor = Anchor(next((s for s in other.steps if s.index == b.step), step), 0)
        fault = Fault(
            "warning",
            headline,
            sentences(why),
            cure,
            at,
            anchor,
            [(b.backward_at, "backward ran here")],
        )
        yield graded(fault, agreed >= 0 or b.wrapped)
    elif len(pairs) > 1 and all(a.batch == b.batch != 0 for a, b in pairs):
        yield Fault(
            "warning",
            f"{ranks} are fed the same batches",
            f"In all {len(pairs):,} updates that were compared, so the further ranks add nothing.",
            "Give the `DataLoader` a `DistributedSampler`, or seed each rank's data with its rank.",
            (
                pairs[0][1].forward_at or pairs[0][1].backward_at,
                "each rank runs the same batch here",
            ),
            Anchor(step, 0),
        )


def _names(each: Fingerprint) -> list[str]:
    return [leaf.name for leaf in each.leaves]


def _differing(each: Fingerprint, one: Sequence[float], two: Sequence[float]) -> list[Leaf]:
    """A figure that was not measured differs from none."""
    gaps = abs(np.subtract(one, two)) > _ROUNDING * np.abs(one)
    return [leaf for leaf, differs in zip(each.leaves, gaps, strict=True) if differs]


def _cause(
    a: Fingerprint, b: Fingerprint, leaves: list[Leaf], began_apart: bool
) -> tuple[str, str, Mark]:
    """From the last update before which the weights agreed."""
    unreduced, lines = (
        _differing(b, a.reduced, b.reduced),
        [{s.lineno: s for s in x.changed_at} for x in (a, b)],
    )
    lone = next(iter((lines[0] | lines[1])[n] for n in lines[0].keys() ^ lines[1].keys()), None)
    if b.unsynced_at:
        return (
            "the last backward call before the update runs under `no_sync()`, so the gradients are never averaged",
            "Run the last micro-batch of each update, forward and backward, outside `no_sync()`.",
            (b.unsynced_at, "nothing is exchanged"),
        )
    if b.wrapped and unreduced and len(unreduced) < len(b.leaves):
        return (
            "DistributedDataParallel only averages the parameters that the model had when it was wrapped",
            "Add the layer to the model before wrapping it.",
            (unreduced[0].site or b.forward_at, "not averaged"),
        )
    if unreduced and not b.wrapped and not lone:
        return (
            "the model does not run through DistributedDataParallel, so each rank keeps its own gradients",
            "Call the wrapper that `DistributedDataParallel(model)` returns, not the module inside it.",
            (b.forward_at or b.backward_at, "this passes the wrapper by"),
        )
    if began_apart:
        return (
            "they were never the same",
            "Load and initialise the weights before wrapping the model, or alike on every rank.",
            (leaves[0].site or b.forward_at, "these weights"),
        )
    if lone:
        return (
            "one rank changes its gradients or its weights where the other does not",
            "Run this line on every rank.",
            (lone, "only one rank runs this"),
        )
    at: Mark = b.changed_at[-1] if b.changed_at else b.backward_at, "this update differs"
    if a.learning_rate != b.learning_rate:
        return (
            f"their learning rates are {number(a.learning_rate or 0)} and {number(b.learning_rate or 0)}",
            "Step the scheduler alike on every rank, with a metric that is averaged over them.",
            at,
        )
    return (
        "their gradients differ after `backward()`"
        if unreduced
        else "they apply the same gradients differently",
        "Look for `no_sync()`, and for a hook, a setting or a loaded state that only one rank has.",
        at,
    )


RULE = Rule(
    "rank-drift",
    lambda evidence: (),  # one rank's record shows nothing: see `compare`
    meaning="""
        The ranks of a distributed run end with different weights, or are fed the same batches. The
        finding names the update at which they parted, and why. It shows when the records of the
        ranks are [loaded together](../distributed.md).
    """,
    location="passes the wrapper by, skips the exchange, made the layer, or runs on one rank only",
    example="""
          wrapper = nn.parallel.DistributedDataParallel(nn.Linear(4, 1))
          optimizer = torch.optim.SGD(wrapper.parameters(), lr=0.1)
          torch.manual_seed(torch.distributed.get_rank())
          for x in torch.randn(3, 8, 4):
              optimizer.zero_grad()
        -     wrapper.module(x).square().mean().backward()  # at fault
        +     wrapper(x).square().mean().backward()
              optimizer.step()
    """,
    blind_spots=("Buffers, and batches that only overlap or come in another order.",),
    needs_ranks=True,
)
