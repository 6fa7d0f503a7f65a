"""One picture of two runs: that of `after`, with what was removed put back, and each box marked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gradexplorer.model.contrast import Difference, Gap, StepPair
from gradexplorer.model.trace import Call, Scope, Value
from gradexplorer.views.graph.boxes import Box, Change, Link
from gradexplorer.views.graph.build import build


@dataclass(frozen=True, slots=True)
class Sides:
    """A box's value in each run, and how far apart they are."""

    before: Value | None
    after: Value | None
    value_gap: Gap | None = None
    gradient_gap: Gap | None = None


class Changes:
    def __init__(self, pair: StepPair, differences: Sequence[Difference]) -> None:
        self.pair = pair
        self.before = build(pair.traces[0], pair.before, ())
        self.graph = build(pair.traces[1], pair.after, ())
        self._newer = {old: new for new, old in pair.values.items()}
        self._newer_calls = {old: new for new, old in pair.calls.items()}
        self._calls = {*pair.before.calls, *pair.after.calls}
        self._removed: set[Box] = set()
        if not pair.by_totals:
            self._restore_removed()
        for box in self.graph.boxes:
            self.mark(box)
        causes = [self.box_of(d._focus) for d in differences if d._pair is pair]
        for box in filter(None, causes):
            box.is_cause = True
            box.change = box.change if box.change in ("added", "removed") else "changed"
        self.graph.opens_on = next(filter(None, causes), None)

    def box_of(self, value: Value | None) -> Box | None:
        """For a value of either run."""
        return self.graph.box_of(self._newer.get(value, value)) if value else None

    def sides(self, box: Box) -> Sides:
        """An inner node of a call stands for the call's result."""
        pair, values = self.pair, box.values or (box.call.outputs if box.call else ())
        if box in self._removed:
            return Sides(box.value, None)
        if box.leaf and pair.by_totals:
            state = pair.before.leaves.get(pair.leaves.get(box.leaf, box.leaf))
            return Sides(
                (state.value if state else None), box.value, None, pair.grad_gaps.get(box.leaf)
            )
        found = [
            Sides(pair.values.get(v), v, pair.value_gaps.get(v), pair.gradient_gaps.get(v))
            for v in values
        ]
        return max(found, key=_interest, default=Sides(None, None))

    def mark(self, box: Box) -> None:
        box.change, box.origin = self._change(box), False

    def _change(self, box: Box) -> Change:
        pair, sides = self.pair, self.sides(box)
        if box in self._removed:
            return "removed"
        if box.leaf and not box.call:
            if box.leaf not in pair.leaves:
                return "added"
        elif box.call in self._calls and box.call not in pair.calls and not pair.by_totals:
            return "added" if box.inputs or sides.before is None else "same"
        if (sides.value_gap and sides.value_gap.differs) or box.leaf in pair.update_gaps:
            return "changed"
        if sides.gradient_gap and sides.gradient_gap.differs:
            return "gradient"
        return "same" if sides.value_gap or sides.gradient_gap else "unknown"

    def _restore_removed(self) -> None:
        graph, known = self.graph, set(self.pair.leaves.values())
        places = {box: (place, 0) for place, box in enumerate(graph.boxes)}
        gone = [
            box
            for box in self.before.boxes
            if (box.leaf not in known if box.leaf else self._was_removed(box))
        ]
        for old in gone:
            box = replace(old, inputs=[], uses=[], landmark=None)
            box.id = f"{graph.key}n{len(graph.boxes) + len(self._removed)}"
            self._removed.add(box)
            graph.index.update({key: box for key in (old.node, old.leaf, *old.values) if key})
            sources = self._sources(old.call if not old.leaf else None)
            for source in sources:
                self._link(source, box)
            latest = max((places[source][0] for source in sources), default=-1)
            places[box] = latest, len(self._removed)
            if old.call is not None:
                box.call = self._rehomed(old.call)
        for old in gone:
            self._link_uses(old, places)
        graph.boxes = sorted(places, key=places.__getitem__)

    def _was_removed(self, box: Box) -> bool:
        call = box.call
        feeds_the_same = not box.inputs and box.value in self._newer
        is_gone = call in self._calls and call not in self._newer_calls
        return bool(box.values) and is_gone and not feeds_the_same

    def _sources(self, call: Call | None) -> list[Box]:
        boxes = (self.box_of(value) for value in (call.inputs if call else ()))
        return list(dict.fromkeys(filter(None, boxes)))

    def _link_uses(self, old: Box, places: dict[Box, tuple[int, int]]) -> None:
        box = self.graph.box_of(old.value or old.leaf)
        for call in dict.fromkeys(link.target.call for link in old.uses):
            newer = self._newer_calls.get(call) if call else None
            target = self.graph.box_of(newer.outputs[0]) if newer and newer.outputs else None
            if box and target and places[box] < places[target]:
                self._link(box, target)

    def _link(self, source: Box, target: Box) -> None:
        link = Link(source, target)
        source.uses.append(link)
        target.inputs.append(link)
        self.graph.links.append(link)

    def _rehomed(self, call: Call) -> Call:
        """In the module of `after` that stands where its own did."""
        scope = call.scope
        while scope is not None and scope not in self._scopes:
            scope = scope.parent
        return replace(call, scope=self._scopes[scope] if scope else None)

    @cached_property
    def _scopes(self) -> dict[Scope, Scope]:
        scopes: dict[Scope, Scope] = {}
        for new, old in self.pair.calls.items():
            was, now = old.scope, new.scope
            while was is not None and now is not None and was not in scopes:
                if was.kind == now.kind:
                    scopes[was] = now
                    was, now = was.parent, now.parent
                elif was.kind == "function":
                    was = was.parent
                else:
                    now = now.parent
        return scopes


def _interest(sides: Sides) -> tuple[bool, bool]:
    gaps = sides.value_gap, sides.gradient_gap
    return bool(gaps[0] and gaps[0].differs), bool(gaps[1] and gaps[1].differs)
