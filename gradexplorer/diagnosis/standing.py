"""Keeps the faults of a notebook's earlier work in the verdict, until they are seen to be cured."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from gradexplorer.diagnosis.verdict import check_of, judged
from gradexplorer.model.finding import Finding, Report, Verdict
from gradexplorer.model.trace import Trace

_MOST = 8  # earlier faults


@dataclass(frozen=True, slots=True)
class _Work:
    """What a report is about, without its trace."""

    variables: frozenset[str]  # of its weights, so that a model which is made again is the same
    lines: frozenset[tuple[str, int, str]]
    has_passes: bool
    has_updates: bool


class Standing:
    def __init__(self) -> None:
        self._chapter: object = None
        self._latest = self.report = _nothing_yet()
        self._earlier: list[tuple[Finding, _Work]] = []
        self._left: list[tuple[Finding, _Work]] = []  # those that the latest does not supersede
        self._removed: set[Hashable] = set()  # faults whose lines have been edited away

    def add(self, chapter: object, report: Report) -> None:
        """A later report of the same chapter replaces the earlier."""
        if report is self._latest:
            return
        if chapter != self._chapter:
            if _says_little(report) and not _says_little(self._latest):
                return
            own = _work_of(self._latest)
            faults = filter(self._is_in_the_notebook, worth_telling(self._latest))
            retired = [(_retired(each), _about(each, own)) for each in faults]
            self._earlier, self._removed = [*retired, *self._left][:_MOST], set()
        self._chapter, self._latest, work = chapter, report, _work_of(report)
        self._left = [each for each in self._earlier if not _is_superseded(*each, report, work)]
        self._combine()

    def edited(self, before: str, after: str) -> None:
        """A cell's text has changed. An earlier fault goes with the line that it was at."""
        old, new = ({line.strip() for line in text.splitlines()} for text in (before, after))
        gone = old - new
        faults = [*alarms_of(self._latest), *(finding for finding, _ in self._earlier)]
        self._removed |= {identity_of(each) for each in faults if _line_of(each) in gone}
        self._removed &= set(map(identity_of, faults))
        self._earlier = [each for each in self._earlier if self._is_in_the_notebook(each[0])]
        if len(left := [each for each in self._left if each in self._earlier]) < len(self._left):
            self._left = left
            self._combine()

    def _is_in_the_notebook(self, finding: Finding) -> bool:
        return identity_of(finding) not in self._removed

    def _combine(self) -> None:
        latest = self.report = self._latest
        if self._left:
            notes = [each for each in latest.findings if each.severity == "note"]
            findings = *alarms_of(latest), *(finding for finding, _ in self._left), *notes
            self.report = judged(latest.traces, findings)


def alarms_of(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity != "note"]


def worth_telling(report: Report) -> list[Finding]:
    """To look at a `.grad` that is not there yet, or no longer, is how people use a notebook."""

    def is_a_look(finding: Finding) -> bool:
        event = finding._anchor.misplaced if finding._anchor else None
        return event is not None and event.kind == "read" and report.traces[0].failure is None

    return [finding for finding in alarms_of(report) if not is_a_look(finding)]


def identity_of(finding: Finding) -> Hashable:
    """The same when its cell is run again, with other numbers or other lines around it."""
    headline = re.sub(r"\b\d[\d.,e+-]*", "", finding.message.partition("\n")[0])
    return finding.kind, _line_of(finding), headline


def _line_of(finding: Finding) -> str | None:
    site = finding.location._site if finding.location else None
    return (site and site.line) or None


def _nothing_yet() -> Report:
    report, headline = judged((Trace(),), ()), "No cell has run a model or a backward pass."
    checks = (
        replace(c, detail=headline) if c.result == "unsure" else c for c in report.verdict.checks
    )
    return replace(report, verdict=Verdict("check", headline, (), tuple(checks)))


def _says_little(report: Report) -> bool:
    """A forward pass that is fine is no reason to put the last training out of sight."""
    trace = report.traces[0]
    is_whole = trace.complete and not (trace.impaired or trace.missed)
    return is_whole and report.verdict.level != "fault" and not _work_of(report).has_passes


def _is_superseded(finding: Finding, then: _Work, report: Report, now: _Work) -> bool:
    if identity_of(finding) in map(identity_of, alarms_of(report)):
        return True
    is_other_work = then.variables and then.variables.isdisjoint(now.variables)
    if is_other_work or then.has_passes > now.has_passes:
        return False
    results = {check.name: check.result for check in report.verdict.checks}
    # One step cannot show that a fault of two is gone, but an edit to its lines does.
    is_edited = now.lines != then.lines and now.has_updates >= then.has_updates
    return is_edited or results[check_of(finding)] != "not checked"


def _work_of(report: Report) -> _Work:
    steps = report.traces[0].steps
    passes = [each for step in steps for each in step.passes]
    events = (e for step in steps for e in step.events if e.kind not in ("read", "forward"))
    calls = (node.call for each in passes for node in each.nodes if node.call)
    sites = {*(event.site for event in events), *(call.site for call in calls)}
    return _Work(
        _variables_in(leaf.name for step in steps for leaf in step.leaves),
        frozenset((site.filename, site.lineno, site.expression) for site in sites if site),
        bool(passes),
        any(step.updates for step in steps),
    )


def _retired(finding: Finding) -> Finding:
    joint = " " if "\n" in finding.message else "\n"
    told = "This is from earlier work, whose graph is no longer kept."
    return replace(finding, message=f"{finding.message}{joint}{told}", _anchor=None)


def _about(finding: Finding, work: _Work) -> _Work:
    """The cure may make a weight of the very tensor that is at fault."""
    own = _variables_in(re.findall("`([^`]+)`", finding.message.partition("\n")[0]))
    return replace(work, variables=work.variables and work.variables | own)


def _variables_in(names: Iterable[str]) -> frozenset[str]:
    """Such as `model` for `model.0.weight`. A made-up name, such as "tensor 1", has none."""
    heads = (re.split(r"[.\[]", name)[0] for name in names)
    return frozenset(filter(str.isidentifier, heads))
