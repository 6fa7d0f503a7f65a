from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from gradexplorer.diagnosis.rule import Fault, Mark, Rule, graded
from gradexplorer.diagnosis.words import listing, names_of, number, sentences
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import Fingerprint, Leaf, Trace

_ROUNDING = 1e-6  # relative: replicas agree to the bit, but their figures may be summed otherwise
_Pair = tuple[Fingerprint, Fingerprint]


def compare(first: Trace, other: Trace) -> Iterator[Fault]:
    """Of the other rank, against the first."""
    theirs = {(each.step, *(x.name for x in each.leaves)): each for each in other.fingerprints}
    ours = {(each.step, *(x.name for x in each.leaves)): each for each in first.fingerprints}
    if not (pairs := [(ours[key], theirs[key]) for key in ours if key in theirs]):
        return
    ranks = f"ranks {first.rank} and {other.rank}"
    apart = [_differing(b, a.weights, b.weights) for a, b in pairs]
    if all(leaf.final for leaf in pairs[-1][1].leaves):  # unless the model was freed in the block
        apart.append(_differing(pairs[-1][1], *map(_final_weights, pairs[-1])))
    agreed = max((index for index, leaves in enumerate(apart) if not leaves), default=-1)
    a, b = pairs[min(max(agreed, 0), len(pairs) - 1)]
    steps = [step for step in other.steps if step.passes]
    anchor = Anchor(next((step for step in steps if step.index == b.step), steps[-1]), 0)
    # Ranks that average their weights now and then may end between two such rounds.
    if apart[-1] and not any(apart[: max(agreed, 0)]):
        why, cure, at = _cause(a, b, apart[agreed + 1], agreed < 0)
        headline = f"{names_of(apart[agreed + 1])} differ between {ranks} {_when(pairs, agreed)}"
        related = [(b.backward_at, "backward ran here")]
        fault = Fault("warning", headline, sentences(why), cure, at, anchor, related)
        yield graded(fault, agreed >= 0 or b.wrapped)
    elif len(pairs) > 1 and all(one.batch == two.batch != 0 for one, two in pairs):
        yield Fault(
            "warning",
            f"{ranks} are fed the same batches",
            f"In all {len(pairs):,} updates that were compared, so the further ranks add nothing.",
            "Give the `DataLoader` a `DistributedSampler`, or seed each rank's data with its rank.",
            (b.forward_at or b.backward_at, "each rank runs the same batch here"),
            anchor,
        )


def _final_weights(each: Fingerprint) -> list[float]:
    figures = (leaf.final for leaf in each.leaves)
    return [x.norm + (x.checksum or 0) if x and not x.note else np.nan for x in figures]


def _differing(each: Fingerprint, one: Sequence[float], two: Sequence[float]) -> list[Leaf]:
    """A figure that was not measured differs from none."""
    gaps = abs(np.subtract(one, two)) > _ROUNDING * np.abs(one)
    return [leaf for leaf, differs in zip(each.leaves, gaps, strict=True) if differs]


def _when(pairs: list[_Pair], agreed: int) -> str:
    if agreed < 0:
        return "from the start"
    steps = [each.step for each, _ in pairs]
    gaps = np.diff(steps)  # later updates are compared less often
    is_rough = agreed < len(gaps) and gaps[agreed] > gaps[0]
    return f"from the update of step {steps[agreed]:,}{' or soon after' if is_rough else ''}"


def _cause(
    a: Fingerprint, b: Fingerprint, leaves: list[Leaf], began_apart: bool
) -> tuple[str, str, Mark]:
    """From the last update before which the weights agreed."""
    unreduced = _differing(b, a.reduced, b.reduced)
    ours, theirs = ({site.lineno: site for site in each.changed_at} for each in (a, b))
    lone = next(((ours | theirs)[line] for line in ours.keys() ^ theirs.keys()), None)
    if b.unsynced_at:
        why = "the last backward call before the update runs under `no_sync()`"
        cure = "Run the last micro-batch of each update, forward and backward, outside `no_sync()`."
        return why, cure, (b.unsynced_at, "nothing is exchanged")
    if b.wrapped and unreduced and len(unreduced) < len(b.leaves):
        why = "DistributedDataParallel only averages what the model had when it was wrapped"
        cure = "Add the layer to the model before wrapping it."
        return why, cure, (unreduced[0].site or b.forward_at, "not averaged")
    if unreduced and not b.wrapped and not lone:
        why = "the model does not run through DistributedDataParallel, so nothing is averaged"
        cure = "Call the wrapper that `DistributedDataParallel(model)` returns, not the model."
        return why, cure, (b.forward_at or b.backward_at, "this passes the wrapper by")
    if began_apart:
        cure = "Load and initialise the weights before wrapping the model, or alike on every rank."
        return "they were never the same", cure, (leaves[0].site or b.forward_at, "these weights")
    if lone:
        why = "one rank changes its gradients or its weights where the other does not"
        return why, "Run this line on every rank.", (lone, "only one rank runs this")
    why = "their gradients differ" if unreduced else "they apply the same gradients differently"
    cure = "Look for `no_sync()`, and for a hook, a setting or a state that only one rank has."
    if a.learning_rate != b.learning_rate:
        why = f"their learning rates are {listing(number(x.learning_rate or 0) for x in (a, b))}"
        cure = "Step the scheduler alike on every rank, with a metric that is averaged over them."
    return why, cure, (b.changed_at[-1] if b.changed_at else b.backward_at, "this update differs")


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
