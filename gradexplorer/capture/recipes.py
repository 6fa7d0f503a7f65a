"""Notes how each analysed step made its loss, so that the store's tensors can make it again.

A recipe holds no tensor of the program's, and costs no work until an experiment asks for it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gradexplorer.capture.arguments import Op
from gradexplorer.capture.keeping.shelves import ASKED
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.tape.repeats import can_repeat, random_state
from gradexplorer.capture.tape.script import mapped
from gradexplorer.capture.tape.spots import Spot
from gradexplorer.model.dataflow import module_of
from gradexplorer.model.store import Held, Store
from gradexplorer.model.trace import Backward, Call, Value
from gradexplorer.operations import has

MOST_LINES = 20_000  # of one recipe, and of a course's beyond its first
SMALL_STEP = 300  # calls. Up to so many, a student can change its numbers.
_COURSES, _BATCHES, _WITH_WEIGHTS = 4, 32, 3
HELD, HELD_IF_PROBED = 64_000_000, 1_000_000_000  # bytes beside the store, while it records


class Blank(NamedTuple):
    """A tensor whose values play no part, such as running statistics in training."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device


@dataclass(slots=True, eq=False)
class Line:
    spot: Spot
    call: Call
    args: Any  # with a `Value` or a `Blank` for each tensor
    kwargs: Any
    inputs: list[Value]
    outputs: tuple[Value, ...]
    random_state: Any  # as an array


@dataclass(slots=True, eq=False)
class Recipe:
    backward: Backward
    lines: list[Line]
    held: dict[int, Held] = field(default_factory=dict)  # by ticket: what the store may let go of
    # Of a small step: the calls that no weight feeds, or that its gradient does not pass.
    asides: list[Line] = field(default_factory=list)

    def copied(self, twin: Callable[[Any], Any]) -> Recipe:
        """For a copy of the trace, in which each record has a twin."""

        def own(item: Any) -> Any:
            return twin(item) if isinstance(item, Value | Call) else item

        def copy(line: Line) -> Line:
            return replace(
                line, **{name: mapped(own, getattr(line, name)) for name in _OF_THE_TRACE}
            )

        lines, asides = [*map(copy, self.lines)], [*map(copy, self.asides)]
        return Recipe(twin(self.backward), lines, self.held, asides)


_OF_THE_TRACE = "call", "args", "kwargs", "inputs", "outputs"


@dataclass(slots=True, eq=False)
class _Course:
    """The first steps of one loss on one model, with their batches and its first weights."""

    recipes: list[Recipe] = field(default_factory=list)
    held: dict[int, Held] = field(default_factory=dict)
    size: int = 0
    lines: int = 0


class Bench:
    """What a recording keeps for its experiments."""

    def __init__(self) -> None:
        self.kept: list[Recipe] = []  # of the steps that the trace keeps
        self.courses: dict[object, _Course] = {}
        self.seconds = 0.0  # for which the program has run
        self.results: dict[object, Any] = {}  # of trainings, for the next time that it is read

    @property
    def recipes(self) -> list[Recipe]:
        early = (recipe for course in self.courses.values() for recipe in course.recipes)
        return sorted({*early, *self.kept}, key=lambda recipe: recipe.backward.event.time)

    def small_recipes(self, twin: Callable[[Any], Any] | None) -> dict[Backward, Recipe]:
        """For a finished trace to keep. They take their tensors from its store alone."""
        small = (replace(each, held={}) for each in self.kept if len(each.lines) <= SMALL_STEP)
        own = (each.copied(twin) if twin else each for each in small)
        return {recipe.backward: recipe for recipe in own}

    def clear(self) -> None:
        self.kept, self.courses, self.seconds, self.results = [], {}, 0.0, {}


class Recipes:
    def __init__(self, parts: Parts, bench: Bench) -> None:
        self._spots, self._keeper, self._tensors = parts.spots, parts.keeper, parts.tensors
        self._trace, self._bench = parts.trace, bench
        self._passes = 0
        self.forget()

    def before_call(self, op: Op, operands: list[Tensor], kwargs: Any) -> Tensor | None:
        """The random state, if it draws."""
        played = self._spots.played
        return random_state(op, kwargs, operands) if played is None else played[1]

    def after_call(
        self, call: Call, args: Any, kwargs: Any, state: Tensor | None, written: dict[int, Value]
    ) -> None:
        """`written` has what its targets were before it, by their ids."""
        spot, tensors, made, inputs = self._spots.running, self._tensors, self._made, list[Value]()
        matters = self._matters(call, spot)
        if len(self._lines) >= (MOST_LINES if matters else SMALL_STEP) or not (
            matters or call.inputs
        ):
            return
        if not (spot.is_taped or can_repeat(spot.op, args, kwargs)):
            return

        positions = count()
        is_derivative = has(call, "differentiates")  # whose inputs are only what it starts from

        def value_of(item: Any) -> Any:
            if not isinstance(item, Tensor):
                return None if isinstance(item, torch.Generator) else item
            entry = tensors.entry(item)
            value = written.get(id(item)) or (entry.value if entry else None)
            position = next(positions)
            if value and value.call is call and position < len(call.inputs):  # given back as it is
                value = call.inputs[position]
            if value is None or not (value.node or value in call.inputs or is_derivative):
                return Blank(tuple(item.shape), item.dtype, item.device)
            # A write through one view shows in the others, there as it did here.
            while value.call and value.call.kind == "alias" and value.call.inputs and value.node:
                value = value.call.inputs[0]
            if matters and value not in made:
                self._given[value] = None
            inputs.append(value)
            return value

        numbers = state.numpy().copy() if isinstance(state, Tensor) else None
        given = mapped(value_of, args), kwargs and mapped(value_of, kwargs)
        line = Line(spot, call, *given, inputs, call.outputs, numbers)
        if not matters:
            return self._asides.append(line)
        self._lines.append(line)
        made.update(call.outputs)
        if self._trace.probed and self._passes < _WITH_WEIGHTS:
            for value in (value for value in inputs if value not in made):
                self._keeper.want(value.ticket, ASKED)

    def backward_ended(self, backward: Backward) -> None:
        asides = list(self._asides) if len(self._lines) <= SMALL_STEP else []
        recipe, bench = Recipe(backward, self._lines, asides=asides), self._bench
        passes = {each for step in self._trace.steps for each in step.passes}
        bench.kept = [*(each for each in bench.kept if each.backward in passes), recipe]
        if backward.failure is None and backward.arrived:
            self._add_to_its_course(recipe)
        self._passes += 1
        self.forget()

    def restart(self) -> None:
        self._bench.clear()
        self._passes = 0

    def forget(self) -> None:
        self._lines: list[Line] = []
        self._asides: deque[Line] = deque(maxlen=SMALL_STEP)
        self._made: set[Value] = set()
        self._given: dict[Value, None] = {}

    def _matters(self, call: Call, spot: Spot) -> bool:
        """All that follows from the weights, tracked or not, and how a model lays out its data."""
        if any(value.node for value in call.outputs) or not self._made.isdisjoint(call.inputs):
            return not spot.inference
        if call.cut is not None:
            return call.cut.cause in ("detach", "data")
        first = call.inputs[0] if call.inputs else None
        if first is None or first.leaf or not (spot.grad and "float" in first.dtype):
            return False
        return has(call, "transport") and (module_of(call) is not None or _swaps_sizes(call))

    def _add_to_its_course(self, recipe: Recipe) -> None:
        courses, backward, store = self._bench.courses, recipe.backward, self._keeper.store
        course = courses.setdefault((backward.event.site, next(iter(backward.arrived))), _Course())
        if len(courses) > _COURSES:
            del courses[next(iter(courses))]
        recipe.held = course.held
        if len(course.recipes) >= _BATCHES or course.lines > MOST_LINES:
            return
        has_weights = len(course.recipes) < _WITH_WEIGHTS
        room = HELD_IF_PROBED if self._trace.probed else HELD
        room -= sum(each.size for each in courses.values())
        for wants_weights in (True, False) if has_weights else (False,):
            given = (v for v in self._given if wants_weights or not _is_weight(v))
            found = _stored(store, {value.ticket for value in given} - course.held.keys())
            if (size := sum(held.array.nbytes for held in found.values())) <= room:
                course.held.update({t: _alone(store, t, held) for t, held in found.items()})
                course.recipes.append(recipe)
                course.size, course.lines = course.size + size, course.lines + len(recipe.lines)
                return


def _is_weight(value: Value) -> bool:
    return value.leaf is not None and (value.leaf.is_parameter or value.leaf.passes > 1)


def _stored(store: Store, tickets: set[int]) -> dict[int, Held]:
    return {ticket: held for ticket in tickets if (held := store.get(ticket)) is not None}


def _alone(store: Store, ticket: int, held: Held) -> Held:
    """A view would keep the whole of its base."""
    return Held(np.array(held.array, order="K"), held.dtype) if ticket in store.views else held


def _swaps_sizes(call: Call) -> bool:
    """A reshape of the data into the shape that a transpose would give."""
    old, new = call.inputs[0].shape or (), call.outputs[0].shape or ()
    return has(call, "regroups") and len(old) > 2 and old != new and sorted(old) == sorted(new)
