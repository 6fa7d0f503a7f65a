"""Tells apart the tensors that go by one name, as both sides of `loss = loss / 4` do."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable

from gradexplorer.model.trace import Call, Value
from gradexplorer.views.graph.boxes import Key, StepGraph, key_of

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Namesakes:
    """Numbers them in running order. An expression counts only where it meets itself."""

    def __init__(self, graph: StepGraph, name_of: Callable[[Value], str]) -> None:
        bearers: defaultdict[str, list[Value]] = defaultdict(list)
        for box in graph.boxes:
            for value in box.values:
                bearers[name_of(value)].append(value)
        calls = {box.call for box in graph.boxes if box.call}
        meeting = {name for call in calls for name in _repeated(call, name_of)}
        self.names = bearers.keys()
        self._marks: dict[tuple[Key, int], str] = {}
        for name, values in bearers.items():
            if name and len(values) > 1 and (name in meeting or any(v.name for v in values)):
                for number, value in enumerate(values, 1):
                    self._marks[_identity(value)] = str(number).translate(_LOWERED)

    def mark(self, value: Value | None) -> str:
        """A subscript, or nothing."""
        return self._marks.get(_identity(value), "") if value else ""


def _repeated(call: Call, name_of: Callable[[Value], str]) -> list[str]:
    distinct = {_identity(value): value for value in (*call.inputs, *call.outputs[:1])}
    return [name for name, count in Counter(map(name_of, distinct.values())).items() if count > 1]


def _identity(value: Value) -> tuple[Key, int]:
    return key_of(value), value.output_nr
