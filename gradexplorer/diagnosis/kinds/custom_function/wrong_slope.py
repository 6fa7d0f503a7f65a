"""A backward whose numbers disagree with the slope of its forward, as a probe measured it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence
from gradexplorer.diagnosis.analysis.losses import has_stalled
from gradexplorer.diagnosis.rule import Fault
from gradexplorer.diagnosis.words import code, name_of, number, sentences
from gradexplorer.model.dataflow import leaves_behind
from gradexplorer.model.finding import Anchor
from gradexplorer.model.trace import SlopeCheck

_DIFFERS = 0.1  # relative: an iterative or 16-bit backward comes closer than that
_WRONG = 0.25  # of the elements: a guard against overflow alters fewer


def check(evidence: Evidence) -> Iterator[Fault]:
    for each in evidence.completed:
        checks = each.backward.probe.slopes if each.backward.probe else ()
        # A forward that is flat in one input is a quantiser, whose other slopes are made up too.
        surrogates = {
            c.call for c in checks if c.unchanged or (any(c.returned) and not any(c.slopes))
        }
        for found in (found for found in checks if found.call not in surrogates):
            wrong = _disagreements(found)
            if len(wrong) > _WRONG * len(found.slopes):
                yield _describe(each, found, wrong, has_stalled(evidence, each))


def _disagreements(found: SlopeCheck) -> list[tuple[float, float]]:
    pairs = list(zip(found.returned, found.slopes, strict=True))
    noise = 0.02 * max((abs(each) for pair in pairs for each in pair), default=0.0)
    return [pair for pair in pairs if not math.isclose(*pair, rel_tol=_DIFFERS, abs_tol=noise)]


def _describe(
    each: BackwardPass, found: SlopeCheck, wrong: list[tuple[float, float]], stalled: bool
) -> Fault:
    call = found.call
    source = call.inputs[found.input] if found.input < len(call.inputs) else None
    returned, slope = max(wrong, key=lambda pair: abs(pair[0] - pair[1]))
    is_scaled = bool(slope) and all(
        math.isclose(a, b * returned / slope, rel_tol=0.02) for a, b in wrong
    )
    # Passing a gradient where the slope is 0, or holding one back, is how surrogates work.
    may_be_meant = found.rounds or all(a == 0 or b == 0 for a, b in wrong)
    return Fault(
        "note" if may_be_meant and not stalled else "warning",
        f"the `backward` of {code(call.op)} disagrees with its `forward`",
        sentences(
            f"for {name_of(source, 'one input')} it is off in {len(wrong)} of the "
            f"{len(found.slopes)} elements that were tried",
            f"for one it returns {number(returned)}, where finite differences give {number(slope)}",
            f"it is off by a factor of {number(returned / slope)} in each" if is_scaled else "",
        ),
        "Correct the formula in `backward`, and test it with `torch.autograd.gradcheck`.",
        (call.site, "applied here"),
        Anchor(each.step, call.time, next(iter(call.outputs), None), path=call.inputs),
        [(found.backward_at, "its backward")],
        explains=() if may_be_meant and not stalled else leaves_behind(each.backward.roots),
    )
