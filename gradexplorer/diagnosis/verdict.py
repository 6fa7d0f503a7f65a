"""Answers every check, and makes the verdict from those answers alone."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from gradexplorer.diagnosis.analysis.chains import breaks_of
from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.diagnosis.analysis.losses import objectives_of
from gradexplorer.diagnosis.checks import CHECKS, Answer, weights
from gradexplorer.diagnosis.engine import diagnose, guarded
from gradexplorer.diagnosis.words import counted, number, sentences
from gradexplorer.model.finding import Check, Finding, Report, Result, Verdict
from gradexplorer.model.trace import Failure, Trace

_WORST_FIRST = "unsure", "broken", "not checked", "passed"
_CHECK_OF = {kind: name for name, (_, kinds) in CHECKS.items() for kind in kinds}


def judged(
    traces: tuple[Trace, ...], findings: tuple[Finding, ...], is_old: bool = False
) -> Report:
    """A record of an earlier release keeps its findings. What today's rules add are doubts."""
    ranks = [Evidence(trace, trace.steps) for trace in traces]
    alarms = [finding for finding in findings if finding.severity != "note"]
    told = alarms + [finding for finding in findings if finding._unsure]
    for finding in (f for trace in traces if is_old and not alarms for f in diagnose(trace)):
        if finding._unsure or finding.severity != "note":
            told.append(replace(finding, severity="note"))
    checks = {name: _answer(name, ranks, told) for name in CHECKS}
    doubts = [check.detail for check in checks.values() if check.result == "unsure"]
    if alarms:
        unexplained = (each for each in ranks if not _is_explained(each.trace.failure, alarms))
        endings = [_ask("program", each)[1] for each in unexplained if each.trace.failure]
        verdict = Verdict("fault", _headline(alarms[0]), tuple(endings))
    elif doubts:
        verdict = Verdict("check", doubts[0], tuple(doubts[1:]))
    else:
        verdict = _healthy(ranks[0], checks, findings)
    return Report(traces, findings, replace(verdict, checks=tuple(checks.values())))


def check_of(finding: Finding) -> str:
    return finding._check or _CHECK_OF[finding.kind]


def _answer(name: str, ranks: list[Evidence], told: list[Finding]) -> Check:
    for finding in told:
        if check_of(finding) == name:
            result: Result = "unsure" if finding.severity == "note" else "failed"
            return Check(name, result, sentences(_headline(finding)))
    trace = ranks[0].trace
    if name == "ranks" and len(ranks) < trace.world_size:
        held = f"This run holds only {len(ranks)} of the {trace.world_size} ranks."
        result = "not checked" if "rank-drift" in trace.ignored else "unsure"
        return Check(name, result, f"{held} Open their records together, with `gx.load`.")
    answers = (_ask(name, evidence) for evidence in ranks)
    answer, detail = min(answers, key=lambda each: _WORST_FIRST.index(each[0]))
    if answer == "broken" and any(finding.severity != "note" for finding in told):
        return Check(name, "failed", detail)
    if answer == "broken" or (answer == "passed" and set(CHECKS[name][1]) & set(trace.ignored)):
        return Check(name, "not checked", f"Silenced. {detail}")
    return Check(name, answer, detail)


def _ask(name: str, evidence: Evidence) -> Answer:
    answer: Answer = "unsure", f"the check of {name} did not finish"
    with guarded(evidence.trace, name):
        answer = CHECKS[name][0](evidence)
    is_own = evidence.trace.rank is not None and (answer[0] == "unsure" or name == "program")
    return answer[0], f"Rank {evidence.trace.rank}: " * is_own + sentences(answer[1])


def _healthy(evidence: Evidence, checks: dict[str, Check], notes: tuple[Finding, ...]) -> Verdict:
    """The headline claims what was shown, and no more."""
    breaks = evidence.shared(breaks_of)
    whole = [leaf for leaf, broken in breaks.items() if broken is None]
    if not whole:
        return Verdict("check", "No weight was seen to train, and the reasons are silenced.")
    headline = f"Gradients reach {weights(evidence, whole)}"
    learning = evidence.shared(objectives_of).values()
    fallen = [each for each in learning if each.trend.has_fallen and each.has_to_fall]
    if fallen and (curve := fallen[-1].objective.total).last < curve.first:
        span = f"from {number(curve.first)} to {number(curve.last)}"
        headline += f", and {fallen[-1].name} fell {span}"
    results = Counter(check.result for check in checks.values())
    tally = f"{results['passed']} checks passed, {results['not checked']} not checked"
    remarks = f", and {counted(len(notes), 'note')} in `run.findings`" if notes else ""
    tally += f": see `run.checks`{remarks}."
    if evidence.trace.taped or evidence.trace.unobserved or evidence.trace.remarks:
        tally += " " + checks["recording"].detail
    trains = checks["held" if checks["held"].result == "passed" else "trainable"].detail
    failure = evidence.trace.failure
    stopped = checks["program"].detail if failure and failure.type_name != "SystemExit" else ""
    spikes = (sentences(_headline(each)) for each in notes if each.kind == "loss-spike")
    remarks_on = f"{trains} {stopped}".strip(), *spikes, tally
    return Verdict("healthy", f"{headline}.", remarks_on)


def _headline(finding: Finding) -> str:
    return finding.message.partition("\n")[0]


def _is_explained(failure: Failure | None, alarms: list[Finding]) -> bool:
    """Whether an error is about the line that raised. None explains a stop."""
    if not (failure and failure.site) or failure.type_name in ("KeyboardInterrupt", "Terminated"):
        return False
    site = failure.site
    places = [p for f in alarms if f.severity == "error" for p in (f.location, *f.related) if p]
    return failure.type_name == "NonFiniteGradient" or any(
        p.filename == site.filename and site.lineno <= p.lineno <= max(site.end_lineno, site.lineno)
        for p in places
    )
