"""Sums up what ran between two backward passes, which is the signature of a step."""

from __future__ import annotations

from dataclasses import dataclass, field

from gradexplorer.capture.tape.spots import Spot, Spots
from gradexplorer.model.trace import Journal, Outline, Site, Stroke

_MOST_ROUTINES, _MOST_OUTLINES, _MOST_TURNS = 256, 64, 4096


@dataclass(slots=True, eq=False)
class Routine:
    """Steps that run the same spots."""

    spots: list[Spot]
    series: int | None = None  # of its loss, once such a step has been analysed
    # The spots that have a constant, and an outline for each choice of those.
    variable: list[Spot] = field(default_factory=list)
    outlines: dict[object, Outline] = field(default_factory=dict)

    @property
    def handling(self) -> frozenset[Spot]:
        """How it treats the gradients and the weights, which the rules of order ask about."""
        return frozenset(s for s in self.spots if s.deed or s.op.handling in ("update", "backward"))


class Outlines:
    def __init__(self, journal: Journal, spots: Spots) -> None:
        self._journal, self._spots = journal, spots
        self._routines: dict[frozenset[Spot], Routine] = {}
        self._handlings: set[frozenset[Spot]] = set()  # of steps that were analysed
        self._strokes: dict[tuple[str, Site, float | None], Stroke] = {}
        self._count = 0

    def routine(self) -> Routine:
        """Of the step that is calling backward."""
        key = frozenset(self._spots.passed)
        if (routine := self._routines.get(key)) is None:
            if len(self._routines) >= _MOST_ROUTINES:
                del self._routines[next(reversed(self._routines))]
            spots = sorted(key, key=lambda spot: spot.number)
            routine = self._routines[key] = Routine(spots)
            routine.variable = [
                spot for spot in spots if spot.is_tracked and spot.constant is not None
            ]
        return routine

    def is_familiar(self, routine: Routine) -> bool:
        return routine.series is not None or routine.handling in self._handlings

    def analysed(self, routine: Routine, series: int) -> None:
        if routine.series is None and len(self._handlings) < _MOST_TURNS:
            self._handlings.add(routine.handling)
        routine.series = series

    def close(self, routine: Routine, index: int) -> None:
        """Its backward pass has ended."""
        self._spots.passed.clear()
        turns = self._journal.outlines
        if len(turns) < _MOST_TURNS:
            outline = self._outline(routine) if len(turns) < _MOST_TURNS - 1 else None
            if not turns or turns[-1][1] is not outline:
                turns.append((index, outline))

    def _outline(self, routine: Routine) -> Outline | None:
        constants = tuple([spot.constant for spot in routine.variable])
        if constants not in routine.outlines and self._count < _MOST_OUTLINES:
            self._count += 1
            strokes = dict.fromkeys(filter(None, map(self._stroke, routine.spots)))
            routine.outlines[constants] = Outline(tuple(strokes))
        return routine.outlines.get(constants)

    def _stroke(self, spot: Spot) -> Stroke | None:
        computes = spot.op.handling in ("compute", "switch", "update") and not spot.housekeeping
        if spot.site is None or not (computes or spot.deed):
            return None
        key = (
            spot.op.name if computes or not spot.deed else spot.deed.kind,
            spot.site,
            spot.constant if spot.is_tracked else None,
        )
        return self._strokes.get(key) or self._strokes.setdefault(key, Stroke(*key))
