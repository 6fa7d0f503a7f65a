"""What the page knows about one box: its figures, its neighbours, and why it has no gradient."""

from __future__ import annotations

import math
from typing import get_args

from gradexplorer.model.axes import Profile
from gradexplorer.model.summaries import profile_for
from gradexplorer.model.trace import Backward, Event, Node, Scalar, Stats
from gradexplorer.views.draw.cards import group_crumb, group_heading
from gradexplorer.views.graph.boxes import Box, Landmark, Link, Reason, StepGraph
from gradexplorer.views.graph.gradients import CHANGES, clearings, later_changes
from gradexplorer.views.graph.groups import Group, boxes_in, output_of, representative_of
from gradexplorer.views.graph.learning import learning_remarks
from gradexplorer.views.graph.tensors import Side, ticket_of
from gradexplorer.views.numbers import bytes_text, plural, shape_text, short
from gradexplorer.views.page.axes import in_words
from gradexplorer.views.page.schema import (
    BoxData,
    GroupData,
    Neighbour,
    OutputData,
    ParameterRow,
    SavedTensor,
)
from gradexplorer.views.page.statistics import joint_norm, stats_data
from gradexplorer.views.sites import SiteTable, place

_MOST_OUTPUTS = 8
_MOST_NEIGHBOURS = 12
_LONGEST_ARGUMENT = 60

_ROLES = {
    "leaf": "trainable leaf",
    "frozen": "frozen",
    "tracked": "tracked",
    "untracked": "does not require grad",
}
_REASONS: dict[Reason, str] = {
    "backward never ran": "No gradient: `backward()` never ran in this step.",
    "backward raised": "No gradient: `backward()` raised before it got here.",
    "cut": "No gradient: autograd has no path from here to the loss.",
    "frozen": "No gradient: it is frozen (`requires_grad=False`).",
    "unused": "No gradient: it is unused. The loss does not depend on it.",
    "cleared": "A gradient arrived, but it was cleared before anything used it.",
    "not requested": "No gradient: backward was asked only about other tensors.",
    "dropped": "No gradient: a later node's backward returned None for it.",
}


class Details:
    def __init__(self, graph: StepGraph, sites: SiteTable, sizes: dict[Box, int]) -> None:
        self._graph, self._sites, self._sizes = graph, sites, sizes
        self._profiles: dict[int, Profile | None] = {}
        self._from_explore = graph.trace.source == "explore"
        self._step, self._backward = graph.step, graph.step.backward
        self._cleared = clearings(graph.step)
        self._changed = later_changes(graph.step)
        self._calls = set(graph.step.calls)

    def of(self, box: Box, groups: list[Group] | None) -> BoxData:
        """`groups` are those around it, or None if it is not in the picture."""
        count = max(len(box.values), 1)
        order = [box.output, *(i for i in range(min(count, _MOST_OUTPUTS)) if i != box.output)]
        data: BoxData = {
            "id": box.id,
            "name": box.label,
            "title": box.title,
            "health": box.health,
            "role": "outside torch" if box.outside_torch else _ROLES[box.role],
            "outputs": [self._output(box, index) for index in order],
            "outputCount": count,
            "inputs": [neighbour(link.source, link) for link in box.inputs[:_MOST_NEIGHBOURS]],
            "uses": [neighbour(link.target, link) for link in box.uses[:_MOST_NEIGHBOURS]],
            "inputCount": len(box.inputs),
            "useCount": len(box.uses),
        }
        if groups is not None:
            data["groups"] = [group.id for group in groups]
        if module := box.module:
            data["module"] = module
        if box.site:
            data["site"] = self._sites.index(box.site)
        if box.call and box.call.library_site:
            data["librarySite"] = self._sites.index(box.call.library_site)
        if why := self._why(box):
            data["why"] = why
        if remarks := self._remarks(box, drawn=groups is not None):
            data["remarks"] = remarks
        if sends := _sends(box):
            data["sends"] = sends
        if box.total:
            data["total"] = stats_data(box.total)
        if arguments := _arguments(box):
            data["arguments"] = arguments
        if box.node and box.node.saved:
            data["saved"] = _saved(box.node)
        if size := self._sizes.get(box):
            data["savedBytes"] = size
        return data

    def _output(self, box: Box, index: int) -> OutputData:
        data, words = _output(box, index), dict[Side, list[str]]()
        for side in get_args(Side):
            if (ticket := ticket_of(self._graph, box, index, side)) not in self._profiles:
                self._profiles[ticket] = profile_for(self._graph.trace, ticket)
            if sentences := in_words(self._profiles[ticket], f"The {side}"):
                words[side] = sentences
        if words:
            data["words"] = words
        if index:
            data["number"] = index
        return data

    def _why(self, box: Box) -> str | None:
        if box.landmark is Landmark.BACKWARD_RAISED and box.health == "none":
            return "No gradient was recorded: `backward()` raised at this node."
        if box.why == "cut" and box.cut_by:
            where = f" ({place(box.cut_by.site)})" if box.cut_by.site else ""
            return f"No gradient: the path to the loss is cut by `{box.cut_by.label}`{where}."
        if self._from_explore and box.health in ("none", "unknown"):
            if box.leaf:
                return "Its `.grad` is None. Record the run with `gx.capture()` to learn why."
            return "`explore` runs no backward. Record with `gx.capture()` to see this gradient."
        return _REASONS[box.why] if box.why else None

    def _remarks(self, box: Box, drawn: bool) -> list[str]:
        remarks = []
        if not drawn:
            remarks.append("It is not in the picture, because it does not lead to the loss.")
        cut = next((link.cut for link in box.inputs if link.cut), None)
        if cut:
            remarks.append(f"The graph is cut here by `{cut.label}`: no gradient flows back.")
        if any(link.inferred for link in box.inputs):
            remarks.append("The link to its input was inferred, not observed.")
        if box.node and box.call and box.call not in self._calls:
            remarks.append("It was computed in an earlier step.")
        if box.call and box.call.kind == "opaque":
            remarks.append("It stands for work that the recorder could not see into.")
        backward = self._backward
        if backward and backward.scaled and box.gradient:
            remarks.append(_scale_remark(backward, box.gradient))
        if box.stale:
            remarks.append("Its `.grad` is old: it was left by an earlier backward pass.")
        clearing = self._cleared.get(box.leaf) if box.leaf else None
        if clearing and box.gradient:
            where = f" ({place(clearing.site)})" if clearing.site else ""
            remarks.append(f"Its `.grad` was cleared after backward{where}.")
        if (change := self._changed.get(box.leaf) if box.leaf else None) and box.gradient:
            where = f" ({place(change.site)})" if change.site else ""
            remarks.append(f"These figures are from {CHANGES[change.kind]}{where}.")
        return [*remarks, *learning_remarks(box, self._step)]


def _sends(box: Box) -> list[str]:
    made = [link.health for link in box.inputs if link.slot is not None]
    return [
        f"Its backward passes {word} on to an input."
        for health, word in (("nan", "NaN"), ("inf", "Inf"), ("zero", "all zeros"))
        if health in made and box.health in ("ok", "inf") and box.health != health
    ]


def _scale_remark(backward: Backward, gradient: Stats) -> str:
    scale = f"the GradScaler's factor of {backward.scale:,g}"
    if gradient.non_finite:
        return f"This gradient is not finite at {scale}."
    return f"The gradient is shown at its true size, without {scale}."


def _arguments(box: Box) -> list[str]:
    """Those that autograd kept, else the constants that the call was given."""
    given = (box.node and box.node.arguments) or (
        box.call.constants if box.call and box.values else ()
    )
    return [
        _spelt(value) if isinstance(key, int) else f"{key}={_spelt(value)}" for key, value in given
    ]


def _spelt(value: Scalar | tuple[Scalar, ...]) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelt, value))})"
    return short(value) if isinstance(value, float) else str(value)[:_LONGEST_ARGUMENT]


def _saved(node: Node) -> list[SavedTensor]:
    seen: list[SavedTensor] = [
        {"name": name, "shape": f"{shape_text(shape)} {dtype}", "size": bytes_text(size)}
        for name, shape, dtype, size in node.saved_sizes
    ]
    unseen = [name for name in node.saved if all(name != each["name"] for each in seen)]
    return [*seen, *(SavedTensor(name=name, shape="", size="") for name in unseen)]


def group_data(group: Group, parent: Group, sizes: dict[Box, int]) -> GroupData:
    heading, detail = group_heading(group)
    boxes, output, worst = list(boxes_in(group)), output_of(group), representative_of(group)
    weights = sum(math.prod(box.shape or ()) for box in boxes if box.is_parameter)
    kind = group.detail if group.kind == "module" and group.runs else ""
    facts = kind, detail, plural(group.size, "node"), plural(weights, "weight") if weights else ""
    data: GroupData = {
        "label": group.label if group.kind == "module" else heading,
        "crumb": group_crumb(group, parent),
        "facts": " · ".join(filter(None, facts)),
        "output": output.id,
        "healths": sorted({box.health for box in boxes}),
        "savedBytes": sum(sizes.get(box, 0) for box in boxes),
    }
    if worst.health not in (output.health, "ok"):
        data["worst"] = neighbour(worst)
    return data


def neighbour(box: Box, link: Link | None = None) -> Neighbour:
    data: Neighbour = {"id": box.id, "label": box.label, "health": box.health}
    if link and (link.cut or link.inferred):
        data["note"] = link.cut.label if link.cut else "inferred"
    return data


def parameter_row(box: Box, change: Event | None) -> ParameterRow:
    gradient = box.total or box.gradient
    zeros = gradient.zeros / gradient.count if gradient and gradient.zeros and gradient.count else 0
    return {
        "id": box.id,
        "name": box.label,
        "shape": shape_text(box.shape),
        "size": math.prod(box.shape or ()),
        "health": box.health,
        "why": box.why or "",
        "valueNorm": joint_norm([box.stats]),
        "gradNorm": joint_norm([gradient]),
        "stale": box.stale,
        "before": CHANGES[change.kind] if change and gradient else "",
        "zeroShare": zeros if gradient and gradient.zeros is not None else None,
    }


def _output(box: Box, index: int) -> OutputData:
    value = box.values[index] if box.values else None
    shape = value.shape if value else box.shape
    data: OutputData = {
        "name": value.name if value else box.name,
        "shape": "scalar" if shape == () else shape_text(shape),
    }
    if typed := value or box.leaf:
        data["dtype"] = typed.dtype
    if value:
        data["device"] = value.device
    if stats := (value and value.stats) or box.idle:
        data["value"] = stats_data(stats)
    if box.gradients and (gradient := box.gradients[index]):
        data["gradient"] = stats_data(gradient)
    return data
