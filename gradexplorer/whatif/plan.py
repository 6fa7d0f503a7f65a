"""Works out how a step's picture follows from its inputs and weights, or says why it cannot."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.keeping.copies import tensor_from
from gradexplorer.capture.recipes import Blank, Line, Recipe
from gradexplorer.capture.tape.script import mapped
from gradexplorer.experiments.rerun import Unrepeatable
from gradexplorer.model.store import Store
from gradexplorer.model.trace import Call, Value, scalar_of
from gradexplorer.operations import has
from gradexplorer.views.graph.boxes import Box, StepGraph

MOST_ELEMENTS = 5_000_000  # in all of its tensors together
_MOST_OPERANDS = 8


@dataclass(frozen=True, slots=True)
class Plan:
    work: list[Line | Call]  # in running order. A bare call hands on its input's numbers.
    sources: dict[Box, Tensor]  # that can be changed, as they were recorded
    homes: dict[Value, Box]  # the source that each of their values is
    constants: dict[Value, Tensor]
    repeats: dict[Value, list[Value]]  # a result, as later calls gave it back untouched


def plan_of(graph: StepGraph, recipe: Recipe, store: Store) -> Plan:
    lines = {line.call: line for line in (*recipe.lines, *recipe.asides)}
    work: dict[Call, Line | Call] = {}
    given: list[Box] = []
    # Data from which other data was made, in a way that cannot be repeated.
    pinned: set[Box] = set()
    for box in reversed(graph.boxes):
        call = box.call
        if box in pinned and all(link.target in pinned for link in box.uses):
            pinned.update(link.source for link in box.inputs)
            continue
        if call is not None and box.inputs and (piece := _repeat(call, box.inert, lines, store)):
            work[call] = piece
            if box in pinned:
                pinned.update(link.source for link in box.inputs)
        elif (box.node and not box.leaf) or not all(link.source.inert for link in box.inputs):
            raise Unrepeatable(_obstacle(box))
        else:
            given += [box] * bool(box.uses or box in graph.roots)
            pinned.update(link.source for link in box.inputs)
    ordered = [work[call] for call in sorted(work, key=lambda call: call.time)]
    made = {value for call in work for value in call.outputs}
    read = [value for piece in ordered for value in piece.inputs]
    wanted = [*read, *recipe.backward.roots, *recipe.backward.seeds]
    if sum(value.size for value in {*wanted, *made}) > MOST_ELEMENTS:
        raise Unrepeatable(f"its tensors have more than {MOST_ELEMENTS:,} elements")
    repeats: dict[Value, list[Value]] = {}
    constants: dict[Value, Tensor] = {}
    for value in dict.fromkeys(value for value in wanted if value not in made):
        if first := _first_made(value, graph, made):
            repeats.setdefault(first, []).append(value)
        else:
            constants[value] = _load(value, store)
    if recipe.backward.scaled:  # a GradScaler's factor is no input of the model's
        pinned.update(
            link.source for root in graph.roots for link in root.inputs if link.source.inert
        )
    free = {box for box in given if box not in pinned and len(box.values) == 1}
    boxes = {value: graph.box_of(value) for value in constants if _is_real(value)}
    homes = {value: home for value, home in boxes.items() if home and home in free}
    sources = {box: constants[value] for value, box in homes.items()}
    in_order = {box: sources[box] for box in graph.boxes if box in sources}
    return Plan(ordered, in_order, homes, constants, repeats)


def _first_made(value: Value, graph: StepGraph, made: set[Value]) -> Value | None:
    box = graph.box_of(value)
    own = (each for each in (box.values if box else ()) if each.output_nr == value.output_nr)
    return next((each for each in own if each in made), None)


def _repeat(call: Call, is_data: bool, lines: dict[Call, Line], store: Store) -> Line | Call | None:
    if call.inferred or any(
        value.call is None and value.ticket not in store for value in call.inputs
    ):
        return None
    if call in lines:
        return None if is_data and _gathers_a_batch(lines[call]) else _on_the_host(lines[call])
    is_copy = has(call, "transport") or call.kind == "alias" or not call.outputs[0].device
    return call if is_copy and _hands_on(call) else None


def _gathers_a_batch(line: Line) -> bool:
    """Then the batch is the input, not its data set. Not all the samples may be recorded."""
    items: list[Any] = []
    mapped(items.append, (line.args, line.kwargs))
    return len(line.inputs) > _MOST_OPERANDS or any(isinstance(item, Blank) for item in items)


def _hands_on(call: Call) -> bool:
    """As `.item()`, `nn.Parameter(t)` and a tensor that was written through a view do."""
    if call.kind == "alias":
        return bool(call.inputs)
    is_one_to_one = len(call.inputs) == len(call.outputs) == 1 and call.outputs[0].node is None
    return is_one_to_one and call.inputs[0].size == call.outputs[0].size


def _on_the_host(line: Line) -> Line | None:
    """A number that came out of a tensor follows that tensor, if it was passed as it was."""
    if line.random_state is not None and any(value.device != "cpu" for value in line.outputs):
        return None  # the CPU would draw other numbers
    escaped = [value for value in line.call.inputs if not value.device]
    found: list[Value] = []

    def own(item: Any) -> Any:
        if isinstance(item, Blank):
            return item._replace(device=torch.device("cpu"))
        if type(item) is float:
            origins = [value for value in escaped if scalar_of(value.stats) == item]
            found.extend(origins)
            return origins[0] if origins else item
        return item

    args, kwargs = mapped(own, line.args), mapped(own, line.kwargs)
    if len(found) != len(escaped) or set(found) != set(escaped):
        return None
    return replace(line, args=args, kwargs=kwargs, inputs=[*line.inputs, *found])


def _obstacle(box: Box) -> str:
    call = box.call
    if box.node and box.node.custom:
        return f"`{box.label}` comes from a custom Function, whose code is never run again"
    if call is None or not box.inputs or call.kind == "opaque":
        return f"`{box.label}` was made out of this step's sight"
    if call.inferred or not all(value.device for value in call.inputs):
        return f"`{box.label}` was worked out in Python or NumPy, which cannot be repeated"
    return f"the call that made `{box.label}` cannot be repeated"


def _load(value: Value, store: Store) -> Tensor:
    """On the CPU, where no wrong number can end in an assert that takes the program's GPU down."""
    if (held := store.get(value.ticket)) is None:
        name = f"`{value.name}`" if value.name else "one of its tensors"
        raise Unrepeatable(f"{name} was not kept. Record this step alone, with `stats=True`")
    return tensor_from(held, "K")


def _is_real(value: Value) -> bool:
    return bool(value.device) and "complex" not in value.dtype and value.size > 0
