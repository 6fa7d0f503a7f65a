"""The frames of a replay, in the order in which the work ran.

A frame is one operation as the user wrote it, so the three autograd nodes of `linear` share one.
Each frame lists the boxes whose value or gradient is known from then on.
"""

from __future__ import annotations

from collections import defaultdict
from textwrap import shorten

from gradexplorer.model.trace import Call, Value
from gradexplorer.views.graph.boxes import Box, StepGraph
from gradexplorer.views.replay.arguments import inputs_of, settings_of
from gradexplorer.views.replay.backward import BackwardFrames
from gradexplorer.views.replay.names import MOST_LISTED, Names, op_name
from gradexplorer.views.replay.saved import saved_sentences
from gradexplorer.views.replay.schema import ForwardFrame, Frame, NoteFrame, OperandData
from gradexplorer.views.replay.tensors import TensorTable
from gradexplorer.views.sites import SiteTable


def frames_of(graph: StepGraph, sites: SiteTable, tensors: TensorTable) -> list[Frame]:
    boxes: defaultdict[Call, list[Box]] = defaultdict(list)
    for box in graph.boxes:
        if box.call is not None and box.leaf is None:
            boxes[box.call].append(box)
    names = Names(graph)
    calls = [call for call in graph.step.calls if call in boxes]
    timed: list[tuple[int, list[Frame]]] = [
        (call.time, [_forward(graph, call, boxes[call], names, sites, tensors)]) for call in calls
    ]
    for backward in graph.step.passes:
        frames = BackwardFrames(graph, backward, names, sites, tensors).frames()
        timed.append((backward.event.time, list(frames)))
    timed.sort(key=lambda entry: entry[0])
    start: NoteFrame = {"kind": "start", "text": _opening(graph, bool(calls))}
    return [start, *(frame for _, frames in timed for frame in frames), _ending(graph, sites)]


def _opening(graph: StepGraph, has_forward: bool) -> str:
    if graph.trace.source == "explore":
        return "`explore` sees only the finished graph. Record with `capture` to replay it."
    if has_forward:
        return "Only the inputs have values so far. Step forward to run the first operation."
    return "The forward pass ran earlier, so the values are already there."


def _ending(graph: StepGraph, sites: SiteTable) -> NoteFrame:
    backward = graph.step.backward
    if backward is None:
        return {"kind": "end", "text": "No backward pass was recorded in this step."}
    if failure := backward.failure:
        message = shorten(failure.message, width=200)
        return {
            "kind": "end",
            "text": f"Backward stopped with {failure.type_name}: {message}",
            "box": graph.id_of(failure.node),
            "site": sites.optional_index(failure.site),
        }
    count = len(backward.arrived)
    leaves = "1 leaf" if count == 1 else f"{count:,} leaves"
    text = f"Backward is complete. A gradient reached {leaves}."
    index = graph.step.index
    later = [step for step in graph.trace.steps if step.index > index and step.backward]
    if later:
        text += f" To go on, choose Step {later[0].index:,} above."
    return {"kind": "end", "text": text}


def _forward(
    graph: StepGraph,
    call: Call,
    boxes: list[Box],
    names: Names,
    sites: SiteTable,
    tensors: TensorTable,
) -> ForwardFrame:
    def describe(value: Value) -> OperandData:
        return {
            "role": "result" if value.call is call else "input",
            "name": names(value),
            "box": graph.id_of(value),
            "tensor": tensors.value(value),
        }

    return {
        "kind": "forward",
        "op": op_name(call),
        "box": next((box.id for box in reversed(boxes) if box.values), boxes[-1].id),
        "site": sites.optional_index(call.site),
        "values": [box.id for box in boxes],
        "inputs": inputs_of(call, describe, tensors),
        "outputs": [describe(value) for value in call.outputs[:MOST_LISTED]],
        "settings": settings_of(call),
        "saved": saved_sentences(call, [box.node for box in boxes if box.node], names),
        "cut": call.cut.label if call.cut else None,
    }
