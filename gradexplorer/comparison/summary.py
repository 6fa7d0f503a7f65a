"""The headline of a comparison, and what it says of its own limits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gradexplorer.comparison.findings import faults_of, stopped_short
from gradexplorer.comparison.traces import TraceComparison
from gradexplorer.diagnosis.words import capital, code, counted, listing
from gradexplorer.model.contrast import Difference
from gradexplorer.model.finding import Finding, Report
from gradexplorer.model.trace import Trace

_ALL_NOISE = 0.5  # an error that only passes where the gradient's terms cancel
_FAULTS = {
    "graph-cut": "cut",
    "non-finite-forward": "NaN or Inf",
    "non-finite-backward": "NaN or Inf gradient",
    "zero-gradient": "zero gradient",
    "vanishing-gradient": "vanishing gradient",
    "exploding-gradient": "exploding gradient",
}


def of_findings(
    before: Report, after: Report, fixed: Sequence[Finding], introduced: Sequence[Finding]
) -> str:
    """Such as "The cut is gone: 6 more parameters get gradients." """
    parts = []
    if fixed:
        gone = f"the {_fault(fixed[0])} is" if len(fixed) == 1 else f"{len(fixed)} faults are"
        parts.append(f"{gone} gone")
    if introduced:
        one = len(introduced) == 1
        parts.append(
            f"there is a new {_fault(introduced[0])}" if one else f"{len(introduced)} are new"
        )
        parts[-1] = parts[-1] if one or fixed else f"{len(introduced)} faults are new"
    if not parts:
        return ""
    headline = capital(", but ".join(parts))
    if gained := _getting_gradients(after) - _getting_gradients(before):
        many = abs(gained) > 1
        which = "more" if gained > 0 else "fewer"
        getting = "parameters get gradients" if many else "parameter gets a gradient"
        if "non-finite" in (fixed or introduced)[0].kind:
            getting = getting.replace("gradient", "finite gradient")
        headline += f": {abs(gained):,} {which} {getting}"
    remaining = len(faults_of(after)) - len(introduced)
    remains = f" {counted(remaining, 'fault')} remain{'s' * (remaining == 1)}." if remaining else ""
    return f"{headline}.{remains}"


def _fault(finding: Finding) -> str:
    return _FAULTS.get(finding.kind, f"{code(finding.kind)} fault")


def _getting_gradients(report: Report) -> int:
    """How many leaves get one that is finite and not all zeros, in some kept step."""
    return len(
        {
            leaf.name or leaf
            for step in report.traces[0].steps
            for backward in step.passes
            for leaf, stats in backward.arrived.items()
            if stats.health == "ok" and (leaf.is_parameter or not leaf.placement)
        }
    )


def of_differences(differences: Sequence[Difference], blind: bool) -> str:
    if not differences:
        return "The runs could not be compared in full." if blind else "The runs agree."
    first = differences[0]
    headline = first.message.partition("\n")[0]
    headline = headline[:1].lower() + headline[1:]
    if first._voids:
        return f"The comparison is void: {headline}."
    where = f"in {len(differences):,} places. First, " if len(differences) > 1 else ""
    return f"The runs differ {where}{headline}." if where else f"The runs differ: {headline}."


def blind_spots(compared: TraceComparison) -> Iterator[str]:
    """Why agreement would not show that the runs are the same."""
    for which, trace in (("Before", compared.before), ("After", compared.after)):
        if trace.source == "explore":
            yield f"{which} is from `explore()`, which sees no intermediate values or gradients."
        elif trace.impaired or not trace.complete:
            yield f"{which} was not recorded whole. Print that run to see why."
    if not compared.pairs:
        yield "The runs recorded no step in common. Give both the same `every=` and `start=`."
    elif not any(p.value_gaps or p.gradient_gaps or p.grad_gaps for p in compared.pairs):
        yield "No tensor was measured in both runs."


def remarks(compared: TraceComparison) -> Iterator[str]:
    pairs, traces = compared.pairs, (compared.before, compared.after)
    if not pairs:
        return
    gaps = sum(len(pair.value_gaps) for pair in pairs)
    gradients = sum(len(pair.gradient_gaps) or len(pair.grad_gaps) for pair in pairs)
    steps = "update" if pairs[0].by_totals else "step"
    left = f", and {counted(len(compared.remnants), 'tensor')} at the end" * bool(compared.remnants)
    total = max(*compared.lengths, len(pairs))
    among = (
        counted(total, steps)
        if total == len(pairs)
        else f"{len(pairs):,} of {counted(total, steps)}"
    )
    yield (
        f"Compared {counted(gaps, 'value')} and {counted(gradients, 'gradient')} in {among}{left}, "
        f"to a relative tolerance of {compared.ledger.rtol:g}."
    )
    yield from _of_rounding(_beyond_tolerance(compared))
    if compared.by_create_graph is not None:
        yield "From where `create_graph` differs, only what the runs leave could be compared."
    if pairs[0].by_totals:
        yield "The runs split their batches differently, so only the sums in `.grad` can agree."
    elif not compared.causes and (rewritten := _rewritten(compared)):
        yield f"The code differs in {counted(rewritten, 'operation')}, to no effect."
    if not all(trace.full_stats for trace in traces):
        yield (
            "With `stats=False` only norms can be compared: not the weights, the size of an "
            "update, a change of sign, or elements that have moved."
        )
    elif not all(map(_has_fingerprints, traces)):
        yield (
            "A record of version 1 has no fingerprints or sizes of updates, so a transposition or "
            "a few changed elements in a large tensor may show late, or not at all."
        )
    elif not all(any(each.kind == "grad" for each in trace.remnants) for trace in traces):
        yield (
            "The last `.grad` was not compared: the model was gone by the end of the block, or the "
            "record is from an earlier release."
        )


def _of_rounding(errors: dict[str, float]) -> Iterator[str]:
    names = sorted(errors, key=errors.__getitem__, reverse=True)
    idle = [name for name in names if name.endswith(".grad") and errors[name] > _ALL_NOISE]
    if idle:
        yield f"Both runs have nothing but rounding error in {listing(map(code, idle))}."
    if loose := [name for name in names if name not in idle]:
        bound = 1.05 * errors[loose[0]]  # so that it is not rounded down
        yield f"Rounding has grown in {listing(map(code, loose))}, to a tolerance of {bound:.2g}."


def _beyond_tolerance(compared: TraceComparison) -> dict[str, float]:
    """The results that pass for the same although their error is larger, each with its largest."""
    gaps = [(each.name, each.gap) for each in compared.remnants]
    for pair in compared.pairs:
        roots = pair.after.backward.roots if pair.after.backward else ()
        results = (value for value in pair.value_gaps if value.leaf or value in roots)
        gaps += [(value.name or "loss", pair.value_gaps[value]) for value in results]
        gaps += [(f"{leaf.name}.grad", gap) for leaf, gap in pair.grad_gaps.items()]
    errors = sorted((gap.error, name) for name, gap in gaps if not gap.differs)
    return {name: error for error, name in errors if error > compared.ledger.rtol}


def of_runs(before: Report, after: Report) -> Iterator[str]:
    if len(before.traces) != len(after.traces):
        yield "The runs hold other numbers of ranks, so only the first of each was compared."
    if stopped_short(before, after) and faults_of(before):
        yield "After raised before any backward pass, so it cannot show that a fault is gone."


def _rewritten(compared: TraceComparison) -> int:
    pair = compared.pairs[0]
    matched = {*pair.calls, *pair.calls.values()}
    calls = (*pair.before.calls, *pair.after.calls)
    return sum(call not in matched and any(v.node for v in call.outputs) for call in calls)


def _has_fingerprints(trace: Trace) -> bool:
    figures = [v.stats for call in trace.steps[0].calls for v in call.outputs if v.stats]
    return any(stats.ordered for stats in figures) or not any(s.measured for s in figures)
