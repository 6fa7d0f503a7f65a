from __future__ import annotations

import math
from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.chains import SETTLED, VISIBLE, unmoved
from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence, is_finite
from gradexplorer.diagnosis.kinds.not_optimized import left_out
from gradexplorer.diagnosis.rule import Fault, Rule
from gradexplorer.diagnosis.words import names_of
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import Event

_PATIENCE = 6  # steps: rectified Adam may hold back its first five


def check(evidence: Evidence) -> Iterator[Fault]:
    yield from _standing_still(evidence)
    yield from _steps_without_effect(evidence)
    yield from left_out.check(evidence)


def _standing_still(evidence: Evidence) -> Iterator[Fault]:
    optimizers = [optimizer for optimizer in evidence.trace.optimizers if optimizer.steps]
    # One of several optimizers may be switched off on purpose.
    if all(optimizer.idle_steps == optimizer.steps >= SETTLED for optimizer in optimizers):
        updates = [(step, event) for step, event in evidence.events if event.kind == "step"]
        for step, update in updates[:1]:
            yield Fault(
                "warning",
                "the learning rate is 0 at every step",
                "The gradients arrive, but no update changes the weights.",
                "If a warm-up sets it, call `scheduler.step()` after each `optimizer.step()`.",
                (update.site, "this changes nothing"),
                Anchor(step, update.time),
                [(update.optimizer, "the optimizer is made here")],
                explains=evidence.stepped,
                cause="zero-rate",
            )


def _steps_without_effect(evidence: Evidence) -> Iterator[Fault]:
    """An optimizer is given usable gradients and a rate, and changes not one element."""
    for optimizer in evidence.trace.optimizers:
        leaves = [leaf for leaf in optimizer.leaves if leaf.measured_updates]
        is_unmoved = leaves and evidence.shared(unmoved).issuperset(leaves)
        if not is_unmoved or max(leaf.measured_updates for leaf in leaves) < _PATIENCE:
            continue
        latest = {e.optimizer: (p, e) for p in evidence.completed for e in p.step.updates}
        each, update = latest.get(optimizer, (None, None))
        if each is None or update is None or not _should_have_moved(each, update):
            continue
        clears = (event for _, event in evidence.events if event.kind == "clear")
        if sum(not set(leaves).isdisjoint(event.leaves) for event in clears) < 2:
            continue  # it may be one that accumulates, and steps later
        yield Fault(
            "warning",
            f"`{optimizer.name}.step()` leaves every weight as it was",
            f"It holds {names_of(leaves)}, with gradients that are finite and a learning rate "
            f"above 0. In {optimizer.steps:,} steps not one element changed.",
            "Look in its `step` for an early `return` or `continue`, and for an update that makes "
            "a new tensor, as `p = p - x` does for `p.sub_(x)`. To be sure, try `torch.optim.SGD`.",
            (update.site, "this changes nothing"),
            Anchor(each.step, update.time),
            [(optimizer, "the optimizer is made here")],
            explains=leaves,
            cause="no-effect",
        )


def _should_have_moved(each: BackwardPass, update: Event) -> bool:
    """Whether a plain step down the gradients, as the optimizer got them, would have shown."""
    between = [event for event in each.step.events if each.time < event.time < update.time]
    if any(event.kind in ("clear", "assign") for event in between) or not is_finite(each.backward):
        return False
    limit = min((event.limit or 0.0 for event in between if event.kind == "clip"), default=math.inf)
    arrived = each.backward.arrived
    share = min(limit / (math.hypot(*(gradient.norm for gradient in arrived.values())) or 1), 1)
    for leaf in update.leaves:
        made, gradient = leaf.last_update, arrived.get(leaf)
        if made and gradient and gradient.count and leaf.dtype in ("float32", "float64"):
            size = min(share * gradient.norm / math.sqrt(gradient.count), 1)
            if (made.learning_rate or 0) * size > VISIBLE * made.weight > 0:
                return True
    return False


RULE = Rule(
    "not-optimized",
    check,
    meaning="""
        A weight gets a gradient while others are updated, but nothing updates it. It was made after
        the optimizer or inside `forward`, kept in a plain list or as a plain tensor, moved with
        `.to()` after it was made, or left out.
        A learning rate that is 0 at every step is reported here too, and so is an optimizer
        whose steps change nothing although it has gradients and a rate.

        It is a note for a part that alone is in eval mode, for a backbone under a head
        that trains, for a reward model, and when only an input is optimized.
    """,
    location="made the optimizer without it, or created it out of its reach, else stepped",
    example="""
          model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
        - optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
          model[2] = nn.Linear(8, 3)  # at fault
        + optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
          model(torch.randn(8, 4)).square().mean().backward()
          optimizer.step()
    """,
    blind_spots=(
        "An optimizer made before the block is unknown until it steps or clears gradients.",
        "A plain tensor that does not require grad looks like a fixed table.",
    ),
    explains=("call-order", "unused-parameter", "zero-gradient", "vanishing-gradient"),
)
