"""Compares what two runs leave behind, and the losses of the steps that they did not both keep."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from gradexplorer.comparison.causes import Cause
from gradexplorer.comparison.figures import gradient_gap
from gradexplorer.comparison.ledger import Ledger
from gradexplorer.comparison.pairing import Pairing
from gradexplorer.comparison.updates import holds_nothing, states_of, update_site
from gradexplorer.model.contrast import Gap, StepPair
from gradexplorer.model.trace import Call, Remnant, Site, Step, Trace


class Left(NamedTuple):
    """One tensor, as each run left it."""

    old: Remnant
    new: Remnant
    gap: Gap

    @property
    def name(self) -> str:
        name = (self.new.leaf.name or "a tensor") if self.new.leaf else self.new.name
        return f"{name}.grad" if self.new.kind == "grad" else name


def compare_remnants(pair: StepPair, ledger: Ledger) -> list[Left]:
    """`pair` is the last that was compared."""
    found, in_weights = [], max(map(ledger.noise_in, ledger.update_noise), default=0.0)
    for old, new in _matched(pair):
        noise = in_weights  # of which buffers and averaged copies are made
        if new.leaf is not None and new.kind == "grad":
            noise = ledger.gradient_noise.get(new.leaf, 0.0)
        elif new.leaf is not None and new.leaf.passes:
            noise = ledger.noise_in(new.leaf)
        if new.kind == "grad" and _are_spent(old, new):
            found.append(Left(old, new, Gap(0.0, False, True)))
        elif gap := gradient_gap(old.stats, new.stats, ledger.allowed(noise)):
            found.append(Left(old, new, gap))
    return found


def blame_remnants(pair: StepPair, ledger: Ledger, remnants: list[Left]) -> None:
    """Other trained weights explain all else."""
    differing = [each for each in remnants if each.gap.differs]
    trained = [e for e in differing if e.new.kind == "weight" and e.new.leaf and e.new.leaf.passes]
    for each in trained or differing:
        cause = Cause("drift" if trained else "state", pair, gap=each.gap, matters=True)
        cause.figures, cause.names = (each.old.stats, each.new.stats), [each.name]
        if trained:
            cause.leaves, cause.detail = [each.new.leaf] if each.new.leaf else [], "at the end"
            cause.sites = None, update_site(pair.traces[1], pair.traces[1].step_count)
        else:
            cause.detail = each.new.kind
            cause.old, cause.new = (
                _writer(pair.traces[0], each.old),
                _writer(pair.traces[1], each.new),
            )
            cause.sites = _handled_at(pair.before, each.old), _handled_at(pair.after, each.new)
        ledger.causes.add(cause, each.new.kind)


def first_other_loss(pair: StepPair, ledger: Ledger) -> tuple[int, float, float] | None:
    """The step, and the loss in each run. A period of a long history holds its worst."""
    before, after = (trace.history for trace in pair.traces)
    if pair.by_totals or len(before.losses) != 1 or len(after.losses) != 1:
        return None  # a taped loss is not told from the others in the same way
    roots = pair.after.backward.roots if pair.after.backward else ()
    allowed = ledger.allowed(max((ledger.noise.get(root, 0.0) for root in roots), default=0.0))
    losses = {(period.first, period.last): period.loss for period in before.periods}
    for period in after.periods:
        old, new = losses.get((period.first, period.last)), period.loss
        if old is None or new is None or (math.isnan(old) and math.isnan(new)):
            continue
        if not math.isclose(old, new, rel_tol=allowed):
            return period.peak[0] if period.peak else period.first, old, new
    return None


def _are_spent(*grads: Remnant) -> bool:
    """Once a gradient is applied, it is all one whether the loop ends or begins by clearing it."""
    cleared = [holds_nothing(each.stats) for each in grads]
    applied = (each.leaf and each.leaf.updates and not each.leaf.chain.waiting for each in grads)
    return all(cleared) or (any(cleared) and all(applied))


def _matched(pair: StepPair) -> Iterator[tuple[Remnant, Remnant]]:
    olds, news = (trace.remnants for trace in pair.traces)
    known = {(old.kind, old.leaf): old for old in olds if old.leaf}
    weighed = set()
    for new in news:
        if new.leaf and (old := known.get((new.kind, pair.leaves.get(new.leaf, new.leaf)))):
            weighed |= {new.leaf} if new.kind == "weight" else set()
            yield old, new
    # A model may be gone by the end of the block. One that never runs was measured in each step.
    for leaf, was, now in states_of(pair):
        if leaf not in weighed and leaf.is_parameter and was.idle and now.idle:
            yield Remnant("weight", was.idle, pair.leaves[leaf]), Remnant("weight", now.idle, leaf)
    yield from _matched_buffers(
        *([each for each in side if not each.leaf] for side in (olds, news))
    )


def _matched_buffers(olds: list[Remnant], news: list[Remnant]) -> Iterator[tuple[Remnant, Remnant]]:
    """Under other paths, as of a renamed or wrapped module, they are matched in order."""
    buffers: Pairing[Remnant] = Pairing()

    def form(buffer: Remnant) -> tuple[str, int]:
        return buffer.name.rpartition(".")[2], buffer.stats.count if buffer.stats else 0

    same_paths = {each.name for each in olds} == {each.name for each in news}
    for key in (lambda each: each.name if same_paths else None, form, lambda each: each.name):
        for old, new in buffers.alike(olds, news, key):
            buffers.add(old, new)
    return ((old, new) for new, old in buffers.old.items())


def _writer(trace: Trace, remnant: Remnant) -> Call | None:
    """The latest write into a weight, or the latest call in a buffer's module."""
    calls = (call for step in reversed(trace.steps) for call in reversed(step.calls))
    for call in calls if remnant.kind != "grad" else ():
        if remnant.leaf is not None:
            if call.kind == "op" and any(value.leaf is remnant.leaf for value in call.outputs):
                return call
        elif call.scope and call.scope.name == remnant.name.rpartition(".")[0]:
            return call
    return None


def _handled_at(step: Step, remnant: Remnant) -> Site | None:
    """The last line that changed a `.grad`."""
    kinds = ("backward", "clip", "unscale", "assign", "clear") if remnant.kind == "grad" else ()
    events = (event for event in reversed(step.events) if event.kind in kinds)
    return next((event.site for event in events if remnant.leaf in event.leaves), None)
