"""All of replay is worked out here and sent with the step, so the page never needs the kernel."""

from __future__ import annotations

from gradexplorer.views.graph.boxes import Box
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.graph.groups import Group
from gradexplorer.views.replay.frames import frames_of
from gradexplorer.views.replay.schema import ElementsData, ReplayData, UnitData
from gradexplorer.views.replay.tensors import TensorTable, grids_of
from gradexplorer.views.sites import SiteTable

_SHORT = 60  # frames


def replay_data(folding: Folding, sites: SiteTable) -> ReplayData:
    graph, tensors = folding.graph, TensorTable()
    grids = grids_of(graph.boxes, tensors)  # first, so that the details get the element budget
    frames = frames_of(graph, sites, tensors)
    groups = folding.groups.values() if len(frames) > _SHORT else ()
    return {
        "tensors": tensors.rows,
        "grids": grids,
        "frames": frames,
        "units": {group.id: _unit(group) for group in groups},
        "wirings": tensors.wirings,
    }


def _unit(group: Group) -> UnitData:
    is_range = group.kind == "range"
    ends = dict.fromkeys([group.label, group.detail] if is_range else [group.label])
    detail = group.detail if group.kind == "module" else ""
    return {"label": " … ".join(ends), "detail": detail, "isRange": is_range}


def elements_data(box: Box) -> ElementsData | None:
    """The grids of one box, for a step that is too large to be sent whole."""
    tensors = TensorTable()
    grids = grids_of([box], tensors)
    return {"tensors": tensors.rows, "grids": grids} if grids else None
