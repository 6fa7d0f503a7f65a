"""Tells apart the tensors that go by one name, as both sides of `loss = loss / 4` do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from gradexplorer.model.trace import Value
from gradexplorer.views.graph.boxes import Key, StepGraph, key_of

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Namesakes:
    """Numbers them in running order. An expression that recurs only counts if it feeds itself."""

    def __init__(self, graph: StepGraph, name_of: Callable[[Value], str]) -> None:
        bearers: defaultdict[str, list[Value]] = defaultdict(list)
        for box in graph.boxes:
            for value in box.values:
                bearers[name_of(value)].append(value)
        self.names = bearers.keys()
        self._marks: dict[tuple[Key, int], str] = {}
        for name, values in bearers.items():
            calls = (value.call for value in values if value.call)
            is_fed = any(name_of(each) == name for call in calls for each in call.inputs)
            if name and len(values) > 1 and (is_fed or any(value.name for value in values)):
                for number, value in enumerate(values, 1):
                    self._marks[_identity(value)] = str(number).translate(_LOWERED)

    def mark(self, value: Value | None) -> str:
        """A subscript, or nothing."""
        return self._marks.get(_identity(value), "") if value else ""


def _identity(value: Value) -> tuple[Key, int]:
    return key_of(value), value.output_nr
