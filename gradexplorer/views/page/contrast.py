"""All that the page can ask about a comparison."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from functools import cached_property

from gradexplorer.model.contrast import Contrast, Difference, Gap
from gradexplorer.model.finding import Report
from gradexplorer.model.learning import Update
from gradexplorer.model.trace import Value
from gradexplorer.views import contrast_text
from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.graph.build import build, left_out, step_key
from gradexplorer.views.graph.changes import Changes
from gradexplorer.views.graph.learning import update_of
from gradexplorer.views.numbers import encode, shape_text, short
from gradexplorer.views.page.findings import place_data
from gradexplorer.views.page.report import ReportView
from gradexplorer.views.page.schema import (
    BoxData,
    ComparedData,
    FindingData,
    OpenedData,
    PageData,
    RankData,
    SideData,
    StepData,
    TensorRequest,
    UpdateData,
)
from gradexplorer.views.page.statistics import stats_data
from gradexplorer.views.page.step import StepView
from gradexplorer.views.page.tensor import (
    Namer,
    Place,
    code_for,
    describe_difference,
    difference,
    pictured,
)


def view_of(subject: Report | Contrast) -> ReportView:
    return ContrastView(subject) if isinstance(subject, Contrast) else ReportView(subject)


class ContrastView(ReportView):
    def __init__(self, contrast: Contrast) -> None:
        self._contrast = contrast
        self._pairs = {step_key(pair.traces[1], pair.after): pair for pair in contrast.pairs}
        self._report = contrast.after
        self._steps = {key: (pair.traces[1], pair.after) for key, pair in self._pairs.items()}
        self._views = {}
        keys = [key for d in contrast.differences if (key := self._key_of(d))] or self.keys
        self.first = self.step(keys[0]) if keys else None

    def step(self, key: str) -> ContrastStepView:
        view = self._views.get(key)
        if not isinstance(view, ContrastStepView):
            changes = Changes(self._pairs[key], self._contrast.differences)
            view = self._views[key] = ContrastStepView(changes)
        return view

    def text(self) -> str:
        return contrast_text.render(self._contrast)

    def caption(self) -> str:
        return self._contrast.headline

    def ranks(self, keys: Container[str]) -> list[RankData]:
        """The history is of one run only, and would not say which."""
        return [rank | {"history": None} for rank in super().ranks(keys)]

    def page(self) -> PageData:
        contrast = self._contrast
        changed = [("fixed", contrast.fixed), ("introduced", contrast.introduced)]
        return {
            "verdict": contrast.headline,
            "checks": [],
            "healthy": contrast.same,
            "remarks": " ".join(contrast.remarks),
            "findings": [self._difference(each) for each in contrast.differences],
            "ranks": self.ranks(self._steps),
            "first": self.first.data() if self.first else None,
            "faults": [
                {"fixed": word == "fixed", "headline": finding.message.partition("\n")[0]}
                for word, findings in changed
                for finding in findings
            ],
        }

    def _key_of(self, difference: Difference) -> str | None:
        return next((key for key, pair in self._pairs.items() if pair is difference._pair), None)

    def _difference(self, difference: Difference) -> FindingData:
        headline, _, body = difference.message.partition("\n")
        key, location = self._key_of(difference), difference.location
        box = self.step(key).box_of(difference._focus) if key else None
        return {
            "kind": f"{difference.kind} · void" if difference._voids else difference.kind,
            "severity": "warning",
            "headline": f"Void: {headline[:1].lower()}{headline[1:]}"
            if difference._voids
            else headline,
            "body": body,
            "help": difference._help,
            "fix": None,
            "place": place_data(location) if location else None,
            "related": [place_data(related) for related in difference.related],
            "timeline": [],
            "when": "",
            "step": key,
            "box": box.id if box else None,
        }


class ContrastStepView(StepView):
    def __init__(self, changes: Changes) -> None:
        super().__init__(changes.graph)
        self._changes = changes

    def box_of(self, value: Value | None) -> Box | None:
        others = (box for box in self._left_out.values() if value in box.values)
        return self._changes.box_of(value) or next(others, None)

    def data(self) -> StepData:
        counts = Counter(box.change for box in self.graph.boxes if box.change)
        data = super().data()
        for row, box in zip(data["parameters"], self._parameters, strict=True):
            row["compared"] = self._compared(box)
        return data | {"changes": dict(counts)}

    def tensor(self, box: Box, request: TensorRequest, name_of: Namer) -> OpenedData:
        sides, side = self._changes.sides(box), request["side"]
        before = _place_of(self._changes.before, sides.before)
        after = _place_of(self._after, sides.after)
        if place := {"before": before, "after": after}.get(request["run"]):
            return self._opened(place, request, name_of)
        if before is None or after is None:
            return {"problem": "Only one of the two runs has it."}
        try:
            change = difference(before, after, side)
        except LookupError as error:
            return {"problem": str(error)}
        if (box, side) not in self._described:
            self._described[box, side] = describe_difference(change)
        code = " - ".join(code_for(p, side, name_of(p.graph.trace.store)) for p in (after, before))
        return self._described[box, side] | pictured(change, request, True) | {"code": code}

    @cached_property
    def _after(self) -> StepGraph:
        """As its own run has it, without what the comparison put back."""
        return build(self.graph.trace, self.graph.step, ())

    @property
    def has_replay(self) -> bool:
        """There is no one backward pass to step through."""
        return False

    def _box_data(self, box: Box) -> BoxData:
        return super()._box_data(box) | {"compared": self._compared(box)}

    def _compared(self, box: Box) -> ComparedData:
        if box.change is None:
            self._changes.mark(box)
        changes, sides = self._changes, self._changes.sides(box)
        pair, leaf = changes.pair, box.leaf
        before = self._side(changes.before, sides.before) if sides.before else None
        after = self._side(self.graph, sides.after) if sides.after else None
        gradient = _in_words(sides.gradient_gap)
        if gradient and before and after and not (before["gradient"] and after["gradient"]):
            gradient = "is now None" if before["gradient"] else "was None"
        return {
            "change": box.change or "unknown",
            "before": before,
            "after": after,
            "value": _in_words(sides.value_gap),
            "gradient": gradient,
            "total": _in_words(pair.grad_gaps.get(leaf)) if leaf else "",
            "update": _in_words(pair.update_gaps.get(leaf)) if leaf else "",
        }

    def _side(self, graph: StepGraph, value: Value) -> SideData:
        box = _holder_of(graph, value)
        gradient = dict(zip(box.values, box.gradients, strict=False)).get(value) if box else None
        if box and box.leaf:
            gradient = box.total if self._changes.pair.by_totals and box.total else box.gradient
        call = None if value.leaf else value.call
        site = call.site if call else value.leaf.site if value.leaf else None
        return {
            "site": self._sites.optional_index(site),
            "librarySite": self._sites.optional_index(call.library_site if call else None),
            "facts": f"{shape_text(value.shape or None)} {value.dtype}".strip(),
            "value": (stats_data(value.stats) if value.stats else None),
            "gradient": (stats_data(gradient) if gradient else None),
            "total": stats_data(box.total) if box and box.total else None,
            "update": _update_data(update_of(box, graph.step) if box else None),
        }


def _holder_of(graph: StepGraph, value: Value) -> Box | None:
    return graph.box_of(value) or next((b for b in left_out(graph) if value in b.values), None)


def _place_of(graph: StepGraph, value: Value | None) -> Place | None:
    box = _holder_of(graph, value) if value else None
    if box is None:
        return None
    return Place(graph, box, box.values.index(value) if value in box.values else 0)


def _in_words(gap: Gap | None) -> str:
    if gap is None:
        return ""
    if not gap.differs:
        return "same" if not gap.error else "same, up to rounding"
    if gap.factor:
        return f"× {short(gap.factor, 3)}"
    if not 0 < gap.size <= 2:
        return "differs"
    bound = "at least " if gap.about is None else ""
    return f"differs by {bound}{short(100 * gap.size, 3 if gap.size >= 1 else 2)}%"


def _update_data(update: Update | None) -> UpdateData | None:
    if update is None:
        return None
    rate = update.learning_rate
    return {"size": encode(update.size), "rate": None if rate is None else encode(rate)}
