"""Follows values out of torch, as Python numbers, lists and NumPy arrays, and back in.

A number that comes back as the same object, or an array at the same address, is an observed link.
After arithmetic or a copy only the value and the order are left, and the link is marked inferred.
"""

from __future__ import annotations

import math
import weakref
from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Any

from torch import Tensor

from gradexplorer.model.dataflow import ancestors, made_at, time_of
from gradexplorer.model.trace import Call, Leaf, Value
from gradexplorer.operations import has

_MAX_NUMBERS = 20_000
_MAX_PER_LIST = 2048
_MAX_PENDING = 2048
_COMPARED = 64


class Escapes:
    def __init__(self) -> None:
        self._numbers: OrderedDict[int, tuple[float, Value]] = OrderedDict()
        self._arrays: deque[tuple[weakref.ref[object], int, int, Value]] = deque(maxlen=_COMPARED)
        self._entered: dict[object, object] = {}
        # Since the last backward pass, and not just printed or tested.
        self.pending: deque[tuple[Value, float | None]] = deque(maxlen=_MAX_PENDING)

    def __bool__(self) -> bool:
        return bool(self._numbers or self._arrays)

    def leave(self, tensor: Tensor, result: Any, value: Value, fresh: bool) -> None:
        if isinstance(result, float | list):
            for number in _floats_in(result):
                self._numbers[id(number)] = number, value
            while len(self._numbers) > _MAX_NUMBERS:
                self._numbers.popitem(last=False)
        elif value.dtype == "ndarray":
            storage = tensor.untyped_storage()
            start = storage.data_ptr()
            self._arrays.append((weakref.ref(storage), start, start + storage.nbytes(), value))
        site = made_at(value)
        if fresh and (site is None or site.role in ("", "returned")):
            self.pending.append((value, result if isinstance(result, float) else None))

    def at_address(self, address: int) -> Value | None:
        for storage, start, end, value in reversed(self._arrays):
            if start <= address < end and storage() is not None:
                return value
        return None

    def link(self, call: Call, carriers: list[Any], literals: tuple[Any, ...]) -> None:
        """Add the escaped values that these numbers and arrays came from to the call's inputs."""
        observed: dict[Value, None] = {}
        strangers = []
        for carrier in carriers:
            if (source := self._source_of(carrier)) is not None:
                observed[source] = None
            elif not isinstance(carrier, float) or not (
                (type(carrier) is float and carrier in literals) or _is_setting(carrier)
            ):
                strangers.append(carrier)
        call.inputs += tuple(observed)
        if strangers and self.pending:
            call.foreign = True
            self.link_by_value(call, [s for s in strangers if isinstance(s, float)], 1e-9)

    def link_by_value(self, call: Call, numbers: list[float], tolerance: float) -> None:
        recent = [(v, n) for v, n in list(self.pending)[-_COMPARED:] if n and not _is_round(n, 3)]
        matched: dict[Value, None] = {}
        for number in filter(math.isfinite, numbers[:_COMPARED] if recent else ()):
            matched.update(dict.fromkeys(_explain(number, recent, tolerance)))
        _infer(call, matched)

    def link_adjacent(self, call: Call, earlier: Iterable[Call]) -> None:
        """A lone number that enters straight after a value left was computed from that value."""
        previous = next((c for c in earlier if c is not call and not has(c, "hands-over")), None)
        if self.pending and previous is not None and previous is self.pending[-1][0].call:
            _infer(call, self._siblings(self.pending[-1][0], call.time))

    def link_starved(self, roots: Iterable[Value], starved: set[Leaf], patchy: set[Leaf]) -> None:
        """Explain leaves that took part in nothing but a value that left torch.

        A `patchy` leaf has some elements with no gradient, which may have left on their own.
        """
        feeding = ancestors(roots)
        starved = starved - {value.leaf for value in feeding}
        if not starved and not patchy:
            return
        escaped = [value for value, _ in self.pending if value not in feeding]
        explaining = _depending_on(escaped, starved)
        suspects = [v for v in escaped if v in explaining or _element_of(v) in patchy]
        entries = {v.call for v in feeding if v.call and v.call.foreign and not v.call.inferred}
        for call in sorted(entries, key=lambda call: call.time):
            before = 0
            while before < len(suspects) and time_of(suspects[before]) < call.time:
                before += 1
            if before:
                site = made_at(suspects[before - 1])
                _infer(call, [value for value in suspects[:before] if made_at(value) is site])
                del suspects[:before]

    def link_constant_terms(self, roots: Iterable[Value], calls: list[Call]) -> None:
        """Explain numbers from outside that are only added to the loss, which is of no use.

        They were computed from what had left, if it left just before or they change every step.
        """
        sums = ancestors(roots, lambda v: v.requires_grad and v.shape in ((), (1,)))
        terms = [v for v in sums if not v.requires_grad and _is_sum(sums[v])]
        added = [v for v in sums if v.shape in ((), (1,)) and _is_sum(v)]
        entries = {v.call for v in (*ancestors(terms), *added) if v.call and v.call.foreign}
        escaped = {value.call: value for value, _ in self.pending}
        latest, adjacent = None, False
        for call in calls if entries else ():
            if call in escaped:
                is_tracked = any(v.requires_grad for v in ancestors(call.inputs, _is_carried))
                latest, adjacent = (escaped[call], True) if is_tracked else (latest, adjacent)
            elif call in entries and not call.inferred and latest is not None:
                if self._has_changed(call) or (adjacent and latest.dtype != "float"):
                    _infer(call, self._siblings(latest, call.time))
            elif any(value.node for value in call.outputs):
                adjacent = False

    def _has_changed(self, entry: Call) -> bool:
        """Whether this line brought in another number the last time."""
        stats = entry.outputs[0].stats if entry.outputs and not entry.inputs else None
        number = stats.norm if stats is not None else entry.constants
        before, self._entered[entry.site] = self._entered.get(entry.site, number), number
        return before != number

    def _source_of(self, carrier: Any) -> Value | None:
        if type(carrier) is float:
            entry = self._numbers.get(id(carrier))
            return entry[1] if entry else None
        interface = getattr(carrier, "__array_interface__", None)
        return self.at_address(interface["data"][0]) if interface else None

    def _siblings(self, latest: Value, time: int) -> list[Value]:
        recent = list(self.pending)[-_COMPARED:]
        return [v for v, _ in recent if made_at(v) is made_at(latest) and time_of(v) < time]


def _explain(number: float, recent: list[tuple[Value, float]], tolerance: float) -> list[Value]:
    """The escaped numbers of which this is a copy, a round multiple, the sum or the mean."""
    for value, escaped in reversed(recent):
        if math.isclose(abs(number), abs(escaped), rel_tol=tolerance):
            return [value]
    same_line = [(v, n) for v, n in recent if made_at(v) is made_at(recent[-1][0])]
    for group in [*([entry] for entry in recent[:-4:-1]), same_line]:
        total = sum(escaped for _, escaped in group)
        ratio = number / total if total else 0.0
        if ratio and any(_is_round(r, 2, tolerance) for r in (ratio, 1 / ratio)):
            return [value for value, _ in group]
    return []


def _is_setting(number: float) -> bool:
    """People write round numbers, infinities, log(n) and a Gaussian's normaliser.

    A computation hardly ever gives one.
    """
    if not math.isfinite(number) or (type(number) is float and _is_round(number, 3, 1e-12)):
        return True
    counts = abs(number) / math.log(math.tau) * 2, math.exp(min(abs(number), 12))
    return number != 0 and any(math.isclose(n, round(n), rel_tol=1e-12) for n in counts)


def _is_round(number: float, digits: int, tolerance: float = 1e-7) -> bool:
    rounded = float(f"{number:.{digits}g}")
    return math.isfinite(number) and math.isclose(number, rounded, rel_tol=tolerance)


def _depending_on(values: list[Value], leaves: set[Leaf]) -> set[Value]:
    lineage = sorted(ancestors(values, lambda v: v.differentiable), key=time_of)
    tainted: set[Value] = set()
    for value in lineage:
        sources = value.call.inputs if value.call and value.differentiable else ()
        if value.leaf in leaves or not tainted.isdisjoint(sources):
            tainted.add(value)
    return tainted


def _element_of(escaped: Value) -> Leaf | None:
    piece = escaped.call.inputs[0].call if escaped.call and escaped.call.inputs else None
    return piece.inputs[0].leaf if piece and piece.inputs and has(piece, "piece") else None


def _infer(call: Call, values: Iterable[Value]) -> None:
    new = tuple(value for value in values if value not in call.inputs)
    call.inputs += new
    call.inferred += new


def _floats_in(result: float | list[Any]) -> list[float]:
    queue: list[Any] = [result]
    for item in queue:
        if isinstance(item, list) and len(queue) < _MAX_PER_LIST:
            queue.extend(item[:_MAX_PER_LIST])
    return [item for item in queue if isinstance(item, float)]


def _is_carried(value: Value) -> bool:
    return not value.requires_grad and has(value.call, "hands-over")


def _is_sum(value: Value | None) -> bool:
    return value is not None and has(value.call, "adds")
