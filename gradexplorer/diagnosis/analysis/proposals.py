"""Tells a sampler's rejected proposal from a NaN that does harm."""

from __future__ import annotations

import math

from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence, is_finite
from gradexplorer.diagnosis.analysis.non_finite import is_bad, is_broken
from gradexplorer.model.dataflow import ancestors, cut_of, time_of
from gradexplorer.model.trace import Backward
from gradexplorer.operations import has


def is_rejected(evidence: Evidence, each: BackwardPass) -> bool:
    """Whether a walk that follows gradients went wrong here, and the program backed out of it.

    With no optimizer, a NaN would stay in such a walk for good, unless the program discards it.
    """
    trace, backward = evidence.trace, each.backward
    if evidence.stepped or trace.failure or not _follows_gradients(each):
        return False
    if any(is_bad(leaf.final) for leaf in backward.arrived):
        return False
    later = (other for step in trace.steps for other in step.passes if other.event.time > each.time)
    if any(_is_sound(other) for other in later if other.event.site is backward.event.site):
        return True
    periods = (period for period in trace.history.periods if period.first > each.step.index)
    if any(p.loss is not None and all(map(math.isfinite, [p.loss, *p.norms])) for p in periods):
        return True
    return _is_put_to_the_test(evidence, each)


def _follows_gradients(each: BackwardPass) -> bool:
    if any((cut := cut_of(value)) and cut.cause == "no-create-graph" for value in each.lineage):
        return True
    # The way back may end at a step that was dropped.
    is_a_point = not any(leaf.is_parameter for leaf in each.backward.arrived)
    return is_a_point and any(value.call and value.call.forgotten for value in each.lineage)


def _is_sound(backward: Backward) -> bool:
    return is_finite(backward) and not any(map(is_broken, backward.roots))


def _is_put_to_the_test(evidence: Evidence, each: BackwardPass) -> bool:
    """The last proposal has no successor, but its energy is weighed against a random draw."""
    later = (call for call in evidence.trace.steps[-1].calls if call.time > each.time)
    tests = [call for call in later if any(value.dtype == "bool" for value in call.outputs)]
    tested = [value for call in tests if any(map(is_broken, call.inputs)) for value in call.inputs]
    began = evidence.passes[0].time  # a draw before that is only where a descent starts
    is_drawn = any(has(v.call, "random") and time_of(v) > began for v in ancestors(tested))
    return is_drawn and any(
        _is_sound(p.backward) and _follows_gradients(p) for p in evidence.passes
    )
