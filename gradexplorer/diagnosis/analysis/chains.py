"""The first broken link of each leaf that should train. A healthy run has none."""

from __future__ import annotations

import math
from collections import Counter
from typing import Literal, NamedTuple

from gradexplorer.diagnosis.analysis.evidence import Evidence, may_have_run_unseen
from gradexplorer.diagnosis.analysis.non_finite import is_broken
from gradexplorer.diagnosis.analysis.roles import roles_of
from gradexplorer.diagnosis.analysis.zeros import dead_ends, is_live
from gradexplorer.model.dataflow import module_of
from gradexplorer.model.learning import Link
from gradexplorer.model.trace import Leaf, Stats
from gradexplorer.operations import has

SETTLED = 3  # updates, by which a warm-up has left 0 and a coincidence is ruled out
VISIBLE = 1e-5  # of a weight's size: a hundred times the rounding of its float32 figures


class Break(NamedTuple):
    link: Link
    cause: Literal["", "spoilt", "unmeasured", "waits", "undone", "remade", "unseen"] = ""
    since: int | None = None  # the step, if it held until then
    mended: bool = False


def breaks_of(evidence: Evidence) -> dict[Leaf, Break | None]:
    roles = evidence.shared(roles_of)
    leaves = [leaf for leaf in roles if roles[leaf] in ("trained", "unknown")]
    found = {leaf: _first_break(evidence, leaf, roles[leaf] == "unknown") for leaf in leaves}
    harmless = {x for end in evidence.shared(dead_ends) if end.is_harmless for x in end.leaves}
    harmless |= _cancelled_biases(evidence)
    # A point that is made anew for each pass, as by a sampler, is one leaf with its namesakes.
    whole = {leaf.site for leaf, broken in found.items() if broken is None} - {None}
    for leaf, broken in found.items():
        is_a_point = not leaf.is_parameter and leaf.passes <= 1 and leaf not in evidence.held
        is_zero = broken is not None and broken.link == "not zero"
        if (is_zero and leaf in harmless) or (is_a_point and leaf.site in whole):
            found[leaf] = None
    return found | dict.fromkeys(spoilt(evidence), Break("finite", "spoilt"))


def _cancelled_biases(evidence: Evidence) -> set[Leaf]:
    """Two backward calls may cancel in a critic's last bias, as they would in their sum."""
    steps = ((step, step.backward.arrived) for step in evidence.steps if step.backward)
    fed = ((x, step.leaves.get(x)) for step, got in steps for x in got if is_live(got[x]))
    zero = (leaf for leaf, state in fed if state and state.grad and state.grad.health == "zero")
    return {leaf for leaf in zero if len(leaf.shape or ()) < 2}


def _first_break(evidence: Evidence, leaf: Leaf, is_unheld: bool) -> Break | None:
    chain = leaf.chain
    if leaf in evidence.shared(_unmeasured):
        return Break("finite", "unmeasured")
    if chain.whole:
        return _lapse(evidence, leaf) or _in_vain(evidence, leaf)
    if not leaf.passes:
        passes = evidence.passes
        if leaf.trainable and not leaf.used and passes and may_have_run_unseen(passes[0], leaf):
            return Break("used", "unseen")
        return Break("reached" if leaf.used else "used") if leaf.trainable else Break("trainable")
    if not leaf.last_finite or not leaf.live_passes:
        return Break("finite" if leaf.live_passes else "not zero")
    if is_unheld or chain.broken:
        return Break(chain.broken or "held")
    is_passed_over = leaf in evidence.held and evidence.stepped and leaf not in evidence.stepped
    return Break("moved", "waits") if is_passed_over and leaf.passes >= SETTLED else None


def _lapse(evidence: Evidence, leaf: Leaf) -> Break | None:
    """A link that breaks now and then is the program's way, as with experts or a hinge."""
    chain = leaf.chain
    # One backward call may end the run, with a `break` or an interrupt before its update.
    is_overdue = chain.waiting >= 2 * max(chain.longest_wait, 1)
    if is_overdue and not _handed_over(evidence, chain.updated + 1):
        return Break("moved", "waits", chain.updated + 1)
    if (link := chain.broken) is not None:
        lapse = chain.lapses[link]
        allowed = 1 if link == "moved" else 0  # a schedule ends at 0
        lasts = lapse.length > max(2 * lapse.longest_before, allowed)
        if link == "used":
            lasts &= chain.whole + lapse.length > SETTLED + 1 and not evidence.shared(branches)
        if lasts and not _handed_over(evidence, lapse.step):
            return Break(link, since=lapse.step)
    for link, once in chain.lapses.items():
        is_grave = link in ("reached", "finite") and link != chain.broken
        if is_grave and once.times == 1 and not once.longest_before:
            return Break(link, since=once.step, mended=True)
    return None


def _handed_over(evidence: Evidence, step: int) -> bool:
    """Whether a new phase began then, with other weights or another optimizer."""
    return step <= evidence.shared(_last_phase)


def _last_phase(evidence: Evidence) -> int:
    optimizers = (optimizer.began for optimizer in evidence.trace.optimizers)
    return max([*optimizers, *(leaf.chain.began for leaf in evidence.leaves)], default=0)


def _in_vain(evidence: Evidence, leaf: Leaf) -> Break | None:
    """Its updates were made, and it is none the better for them."""
    if leaf in evidence.shared(unmoved):
        return Break("moved")
    is_fresh = leaf.updates == 1 and leaf.random
    if is_fresh and evidence.shared(_remade)[leaf.site, leaf.name] >= SETTLED:
        return Break("moved", "remade")
    states = (step.leaves[leaf] for step in evidence.steps if leaf in step.leaves)
    moving = (state.value for state in states if state.update and state.update.changed)
    figures = [value.stats for value in moving if value and value.stats and value.stats.measured]
    shows = leaf.last_update and leaf.last_update.size > VISIBLE * leaf.last_update.weight
    is_same = len({(each.norm, each.mean, each.checksum) for each in figures}) == 1
    return Break("moved", "undone") if shows and is_same and len(figures) >= SETTLED else None


def _remade(evidence: Evidence) -> Counter[object]:
    return Counter((x.site, x.name) for x in evidence.leaves if x.site and x.updates == 1)


def _unmeasured(evidence: Evidence) -> set[Leaf]:
    return {x for p in evidence.passes for x, g in p.backward.arrived.items() if not g.measured}


def unmoved(evidence: Evidence) -> set[Leaf]:
    """The leaves of each objective whose measured updates changed not one element.

    A sample alone can miss the few rows of a table that were updated.
    """
    found = set[Leaf]()
    for leaves in (objective.leaves for objective in evidence.trace.objectives):
        ends = [(x.first_update, x.last_update) for x in leaves if x.first_update and x.last_update]
        is_same = all(first.weight == last.weight for first, last in ends)
        is_told = any(not last.sampled and last.learning_rate != 0 for _, last in ends)
        if is_same and is_told and not any(leaf.most_changed for leaf in leaves):
            found.update(leaves)
    return found


def branches(evidence: Evidence) -> bool:
    """Whether a model chooses its path from the data: another batch may use other layers."""
    return any(
        has(call, "branches") or (has(call, "branches-alone") and len(call.inputs) == 1)
        for _, call in evidence.calls
        if call.inputs and module_of(call)
    )


def spoilt(evidence: Evidence) -> list[Leaf]:
    """The weights that hold a NaN, or an Inf that they did not start with."""
    steps, found = evidence.trace.steps, []
    by_hand = {event.site for step in steps[-2:] for event in step.updates if not event.optimizer}
    writes = (call for step in steps[-2:] for call in step.calls if call.site in by_hand)
    overwritten = {value.shape for call in writes for value in call.outputs if is_broken(value)}
    for leaf in (leaf for leaf in evidence.leaves if leaf.is_parameter or leaf.updates):
        values = (state.value for step in steps if (state := step.leaves.get(leaf)) and state.value)
        seen: list[Stats | None] = [*(value.stats for value in values), leaf.final]
        figures = [stats for stats in seen if stats is not None and stats.measured]
        allowed, last = figures[0].inf if len(figures) > 1 else 0, leaf.last_update
        # If it was freed before the block ended, only its last update can tell.
        jumped = last and math.isfinite(last.weight) and not math.isfinite(last.size)
        is_suspect = leaf.updates and not leaf.final and (jumped or leaf.shape in overwritten)
        if is_suspect or any(stats.nan or stats.inf > allowed for stats in figures):
            found.append(leaf)
    return found
