"""Joins the records of several ranks, and keeps the finding of the rank where a fault began."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gradexplorer.diagnosis.engine import findings_of, guarded
from gradexplorer.diagnosis.kinds.rank_drift import compare
from gradexplorer.diagnosis.registry import RULES
from gradexplorer.diagnosis.words import listing
from gradexplorer.model.finding import SEVERITIES, Finding, Report
from gradexplorer.model.trace import Trace


def merge_ranks(reports: Sequence[Report]) -> Report:
    traces = [trace for report in reports for trace in report.traces]
    ranks = [trace.rank for trace in traces]
    if None in ranks:
        raise ValueError("Only the records of a distributed run's ranks can be loaded together.")
    if len(set(ranks)) < len(ranks) or len({trace.world_size for trace in traces}) > 1:
        raise ValueError(
            "These records are not from one run: a rank appears twice, or their world sizes differ."
        )
    _check_launches(traces)
    traces.sort(key=lambda trace: trace.rank or 0)
    findings = [finding for report in reports for finding in report.findings]
    if not any(RULES[f.kind].spreads and f.severity != "note" for f in findings):
        findings = [finding for finding in findings if finding.kind != "rank-drift"]
        for trace in traces[1:]:
            with guarded(trace, "rank-drift"):
                findings += findings_of(
                    trace, [("rank-drift", f) for f in compare(traces[0], trace)]
                )
    findings.sort(key=lambda f: (SEVERITIES.index(f.severity), f.step, f.rank or 0))
    alike: dict[object, list[Finding]] = {}
    for finding in _without_spread(findings):
        alike.setdefault((finding.kind, finding.location, finding._key), []).append(finding)
    return Report(tuple(traces), tuple(map(_as_one, alike.values())))


def _check_launches(traces: list[Trace]) -> None:
    first_seen: dict[str, Trace] = {}
    for trace in traces:
        for fact, digest in trace.launch.items():
            other = first_seen.setdefault(fact, trace)
            if other.launch[fact] != digest:
                raise ValueError(
                    f"These records are not from one run: {_ranks({other.rank, trace.rank})} were "
                    "started by different launches. One may be left over from an earlier run."
                )


def _without_spread(findings: list[Finding]) -> list[Finding]:
    """After the all-reduce every rank has the NaN, but only some of them made it."""
    spreading = [finding for finding in findings if RULES[finding.kind].spreads]
    born = list(filter(_has_a_culprit, spreading))
    if not born:
        return findings
    first = min(finding.step for finding in born)
    origins = [finding for finding in born if finding.step == first]
    spread = [finding for finding in spreading if finding not in origins]
    reached = {f.rank for f in spread} - {f.rank for f in origins}
    suffix = f" The all-reduce then spread it to {_ranks(reached)}." if reached else ""
    return [
        replace(finding, message=finding.message + suffix) if finding in origins else finding
        for finding in findings
        if finding not in spread
    ]


def _has_a_culprit(finding: Finding) -> bool:
    """What only came with the all-reduce has no place in this rank's graph."""
    anchor = finding._anchor
    return anchor is None or anchor.node is not None or anchor.focus is not None


def _as_one(alike: list[Finding]) -> Finding:
    first, others = alike[0], {finding.rank for finding in alike[1:]} - {alike[0].rank}
    if not others:
        return first
    return replace(first, message=f"{first.message} The same holds on {_ranks(others)}.")


def _ranks(ranks: set[int | None]) -> str:
    numbers = sorted(rank or 0 for rank in ranks)
    return f"rank{'s' if len(numbers) > 1 else ''} {listing(map(str, numbers))}"
