"""Finds the step at which two runs part among those that they did not both keep, and why."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from gradexplorer.comparison.causes import Cause, Turn
from gradexplorer.comparison.ledger import Ledger
from gradexplorer.model.contrast import StepPair
from gradexplorer.model.trace import Journal, Site, Stroke, Trace

_SAME_RATE = 1e-6
_SUDDEN = 100  # times the error of any step before: rounding does not grow so fast
_OF_THE_UPDATE = "clip", "unscale", "assign", "update", "step"  # so they belong to the step before


class _Row(NamedTuple):
    step: int
    loss: float
    norm: float
    rate: float


def first_turn(pair: StepPair, ledger: Ledger) -> Cause | None:
    """`pair` is the last that was compared. Gives nothing where rounding may be the cause."""
    before, after = pair.traces
    olds, worst = {row.step: row for row in _rows(before.journal)}, 0.0
    for new in _rows(after.journal):
        if (old := olds.get(new.step)) is None:
            return None
        errors = _error(old.loss, new.loss), _error(old.norm, new.norm)
        if max(errors) > ledger.rtol:
            is_sudden = max(errors) > _SUDDEN * worst
            what, figures = ("loss", 1) if errors[0] > ledger.rtol else ("norm of the gradient", 2)
            turn = Turn(new.step, what, old[figures], new[figures])
            return _by_code(pair, turn) or (_unexplained(pair, turn) if is_sudden else None)
        if _error(old.rate, new.rate) > max(_SAME_RATE, ledger.rtol * ledger.is_lenient):
            turn = Turn(new.step, "learning rate", old.rate, new.rate)
            is_set = not math.isnan(old.rate + new.rate)
            return (
                _cause(pair, turn, _rate_site(before), _rate_site(after))
                if is_set
                else _by_code(pair, turn._replace(step=new.step + 1), new.step)
            )
        worst = max(worst, *errors)
    return None


def _rows(journal: Journal) -> Iterator[_Row]:
    columns = zip(journal.steps, journal.losses, journal.norms, journal.rates, strict=False)
    return (_Row(int(step), *map(float, figures)) for step, *figures in columns)


def _error(old: float, new: float) -> float:
    if old == new or (math.isnan(old) and math.isnan(new)):
        return 0.0
    return abs(old - new) / max(abs(old), abs(new)) if math.isfinite(old + new) else math.inf


def _by_code(pair: StepPair, turn: Turn, told: int | None = None) -> Cause | None:
    """What one run does in that step and the other does not, unless that was so all along."""
    old, new = (_strokes(trace, turn.step) for trace in pair.traces)
    was_old, was_new = (_strokes(trace, turn.step - 1) for trace in pair.traces)
    usual = was_old.keys() ^ was_new.keys()
    added = [new[key] for key in new if key not in old and key not in usual]
    removed = [old[key] for key in old if key not in new and key not in usual]
    if not (old and new) or not (added or removed):
        return None
    stroke = (added or removed)[-1 if added else 0]
    step = turn.step - (stroke.what in _OF_THE_UPDATE) if told is None else told
    turn = turn._replace(stroke=stroke, since=step)
    if not added:  # the other run's line for it, from when it still ran
        own = next((s for s in _all_strokes(pair.traces[1]) if _key(s) == _key(stroke)), None)
        site = own.site if own else _backward_site(pair.traces[1])
        return _cause(pair, turn._replace(change="removed"), stroke.site, site)
    twins = (s for s in (*removed, *was_new.values()) if s.what == stroke.what)
    twin = next(
        (
            s
            for s in twins
            if s.constant is not None
            and s.constant != stroke.constant
            and (s in removed or s.site is stroke.site)
        ),
        None,
    )
    if twin is None or stroke.constant is None:
        return _cause(pair, turn._replace(change="added"), None, stroke.site)
    return _cause(pair, turn._replace(change="constant", was=twin.constant), twin.site, stroke.site)


def _unexplained(pair: StepPair, turn: Turn) -> Cause:
    return _cause(pair, turn, *map(_backward_site, pair.traces))


def _cause(pair: StepPair, turn: Turn, old: Site | None, new: Site | None) -> Cause:
    return Cause("turn", pair, sites=(old, new), turn=turn, matters=True)


def _strokes(trace: Trace, step: int) -> dict[object, Stroke]:
    outlines = [outline for since, outline in trace.journal.outlines if since <= step]
    return {_key(each): each for each in outlines[-1].strokes} if outlines and outlines[-1] else {}


def _all_strokes(trace: Trace) -> Iterator[Stroke]:
    return (s for _, outline in trace.journal.outlines if outline for s in outline.strokes)


def _key(stroke: Stroke) -> object:
    """The same in a file whose lines have moved."""
    site = stroke.site
    return stroke.what, site.expression or site.lineno, stroke.constant


def _rate_site(trace: Trace) -> Site | None:
    setters = (each.rate_set_at or each.scheduler_at for each in trace.optimizers)
    updates = (event.site for step in reversed(trace.steps) for event in step.updates)
    return next(filter(None, setters), None) or next(updates, None)


def _backward_site(trace: Trace) -> Site | None:
    return next((step.backward.event.site for step in reversed(trace.steps) if step.backward), None)
