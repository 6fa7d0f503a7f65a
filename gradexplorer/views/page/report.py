"""All that the page can ask about a report."""

from __future__ import annotations

from collections.abc import Container, Sequence

from gradexplorer.model.finding import Finding, Report
from gradexplorer.model.trace import Trace, step_name
from gradexplorer.views import text
from gradexplorer.views.graph.boxes import Box
from gradexplorer.views.graph.build import build, default_step, step_key
from gradexplorer.views.page.findings import finding_data
from gradexplorer.views.page.history import history_data
from gradexplorer.views.page.reach import other_losses
from gradexplorer.views.page.schema import (
    Answer,
    FindingData,
    PageData,
    RankData,
    ReachData,
    Request,
)
from gradexplorer.views.page.step import StepView
from gradexplorer.views.page.tensor import Namer


class ReportView:
    """Builds the view of each step when it is first asked for."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._steps = {
            step_key(trace, step): (trace, step) for trace in report.traces for step in trace.steps
        }
        self._views: dict[str, StepView] = {}
        default = default_step(report)
        self.first = self.step(step_key(*default)) if default else None

    @property
    def keys(self) -> list[str]:
        return list(self._steps)

    def step(self, key: str) -> StepView:
        if key not in self._views:
            self._views[key] = StepView(build(*self._steps[key], self._report.findings))
        return self._views[key]

    def find(self, box_id: str) -> tuple[StepView, Box] | None:
        key = box_id.rpartition("n")[0]
        box = self.step(key).find(box_id) if key in self._steps else None
        return (self.step(key), box) if box else None

    def ranks(self, keys: Container[str]) -> list[RankData]:
        """They offer only the steps with these keys."""
        return [_rank(trace, keys, self._report.findings) for trace in self._report.traces]

    def around(self, key: str) -> list[str]:
        """That step on every rank, then the last that was kept before it."""
        trace, own = self._steps[key]
        before = max((s.index for s in trace.steps if s.index < own.index), default=None)
        steps = self._steps.items()
        return [other for n in (own.index, before) for other, (_, step) in steps if step.index == n]

    def text(self) -> str:
        return text.render(self._report)

    def caption(self) -> str:
        """One sentence, for a picture that stands alone."""
        report = self._report
        if report.verdict.level != "fault":
            sentence = str(report.verdict)
        else:
            finding = report.findings[0]
            sentence = f"{finding.severity}: {finding.message.partition(chr(10))[0]}"
            if finding.location:
                site = finding.location._site
                label = site.label if site else finding.location.filename
                sentence += f" ({label}, line {finding.location.lineno})"
        return sentence

    def page(self) -> PageData:
        report = self._report
        return {
            "verdict": str(report.verdict),
            "checks": [(each.name, each.result, each.detail) for each in report.verdict.checks],
            "healthy": report.verdict.level == "healthy",
            "remarks": " ".join(report.verdict.remarks),
            "findings": [self._finding(*numbered) for numbered in enumerate(report.findings)],
            "ranks": self.ranks(self._steps),
            "first": self.first.data() if self.first else None,
        }

    def reach(self, key: str) -> ReachData:
        view = self.step(key)
        others = (self._steps[each] for each in other_losses(view.graph) if each in self._steps)
        return view.reach([build(*each, self._report.findings) for each in others])

    def answer(self, request: Request, name_of: Namer = lambda store: "run") -> Answer:
        if request["ask"] == "step":
            return self.step(request["step"]).data()
        if request["ask"] == "picture":
            return self.step(request["step"]).refolded(request)
        if request["ask"] == "box" and (found := self.find(request["id"])):
            step, box = found
            return step.details([box])
        if request["ask"] == "reach":
            return self.reach(request["step"])
        if request["ask"] == "tensor" and (found := self.find(request["id"])):
            step, box = found
            return step.tensor(box, request, name_of)
        raise ValueError(f"The explorer cannot answer {request!r}.")

    def _finding(self, index: int, finding: Finding) -> FindingData:
        anchor = finding._anchor
        keys = (key for key, (_, step) in self._steps.items() if anchor and step is anchor.step)
        key = next(keys, None)
        culprit = self.step(key).graph.findings[index].culprit if key else None
        several_steps = any(trace.step_count > 1 for trace in self._report.traces)
        return finding_data(finding, key, culprit, several_steps)


def _rank(trace: Trace, keys: Container[str], findings: Sequence[Finding]) -> RankData:
    steps = {key: step for step in trace.steps if (key := step_key(trace, step)) in keys}
    return {
        "rank": trace.rank,
        "steps": [
            {
                "key": key,
                "index": step.index,
                "name": step_name(step.index, step.optimizer_step),
            }
            for key, step in steps.items()
        ],
        "stepCount": trace.step_count,
        "history": history_data(trace, steps, findings),
        "unobserved": list(trace.unobserved),
    }
