"""From two reports to their contrast."""

from __future__ import annotations

from gradexplorer.comparison import summary
from gradexplorer.comparison.causes import VOIDING
from gradexplorer.comparison.findings import fixed_and_introduced
from gradexplorer.comparison.traces import TraceComparison
from gradexplorer.comparison.wording import difference_of
from gradexplorer.model.contrast import Contrast, Difference
from gradexplorer.model.finding import Report

_LEAST_SHARED = 0.5  # of the smaller run's operations, where no weight or value is shared


def contrast(before: Report, after: Report, rtol: float | None) -> Contrast:
    for which, report in (("before", before), ("after", after)):
        if not any(trace.steps or trace.failure for trace in report.traces):
            raise ValueError(f"Cannot compare: `{which}` recorded no PyTorch operation.")
    ranks = len(before.traces) if len(before.traces) == len(after.traces) else 1
    compared = [TraceComparison(before.traces[i], after.traces[i], rtol) for i in range(ranks)]
    if _have_nothing_in_common(compared[0]):
        raise ValueError(
            "These runs have nothing in common: no parameter, no value and few operations match. "
            "compare() is for two versions of one program."
        )
    pairs = [pair for each in compared for pair in each.pairs]
    differences = _differences(compared)
    fixed, introduced = fixed_and_introduced(before, after, pairs)
    blind = list(dict.fromkeys(spot for each in compared for spot in summary.blind_spots(each)))
    headline = summary.of_differences(differences, bool(blind))
    if of_findings := summary.of_findings(before, after, fixed, introduced):
        is_void = bool(differences) and differences[0]._voids
        headline = f"{of_findings} {headline}" if is_void else of_findings
    remarks = (*blind, *summary.of_runs(before, after), *summary.remarks(compared[0]))
    same = not (differences or blind or fixed or introduced)
    return Contrast(
        before,
        after,
        pairs,
        differences,
        tuple(fixed),
        tuple(introduced),
        headline,
        remarks,
        same,
        rtol,
    )


def _differences(compared: list[TraceComparison]) -> tuple[Difference, ...]:
    """What makes the comparison void goes first. Ranks that differ at one line are told once."""
    causes = [cause for each in compared for cause in each.causes]
    causes.sort(key=lambda cause: (cause.reason != "weights", cause.reason not in VOIDING))
    told: dict[object, Difference] = {}
    for cause in causes:
        difference = difference_of(cause)
        told.setdefault((difference.location, difference.message.partition("\n")[0]), difference)
    return tuple(told.values())


def _have_nothing_in_common(compared: TraceComparison) -> bool:
    if not compared.pairs or compared.before.failure or compared.after.failure:
        return False
    pair = compared.pairs[0]
    if any(new.shape == old.shape for new, old in pair.leaves.items()):
        return False
    if any(not gap.differs and v.stats and v.stats.norm for v, gap in pair.value_gaps.items()):
        return False
    shared = len(pair.calls.keys() - pair.edited)
    return shared <= _LEAST_SHARED * min(len(pair.before.calls), len(pair.after.calls))
