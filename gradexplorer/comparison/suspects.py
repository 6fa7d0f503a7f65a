"""Picks the operation to blame for a value that differs although all before it agreed."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field

from gradexplorer.comparison.align import Alignment, name_of
from gradexplorer.comparison.causes import Cause, Reason
from gradexplorer.comparison.figures import gap_between
from gradexplorer.comparison.ledger import Ledger
from gradexplorer.comparison.side import Side
from gradexplorer.model.contrast import Gap, StepPair
from gradexplorer.model.trace import Call, Scalar, Site, Value
from gradexplorer.operations import has

_MOST_DOUBTS = 64  # matched calls that are looked behind, because their results may yet differ
_SAME_NUMBER = 1e-6  # 0.1 and float32's 0.1, or 1 / sqrt(d) and d ** -0.5

Constant = Scalar | tuple[Scalar, ...]


def changed_constants(old: Call, new: Call) -> list[tuple[int | str, Constant, Constant]]:
    """By position or keyword: what each was, and is. None where it was left out."""
    olds, news = dict(old.constants), dict(new.constants)
    if len(olds) == len(news) and olds.keys() != news.keys():
        olds = dict(zip(news, olds.values(), strict=True))
    keys = (key for key in {**olds, **news} if key != "inplace")
    return [(key, olds.get(key), news.get(key)) for key in keys if olds.get(key) != news.get(key)]


def changed_numbers(old: Call, new: Call) -> bool:
    """Whether the same operation was given another real number, and that is all."""
    changes = changed_constants(old, new) if name_of(old) == name_of(new) else []
    # A number that came out of a tensor carries that tensor's rounding.
    written = all(value.device for value in new.inputs)
    return written and any(
        isinstance(was, int | float)
        and isinstance(now, int | float)
        and float in (type(was), type(now))
        and not math.isclose(was, now, rel_tol=_SAME_NUMBER)
        for _, was, now in changes
    )


@dataclass(slots=True)
class _Trail:
    """What lies between a value that differs and the values behind it that surely agree."""

    added: list[Call] = field(default_factory=list)
    removed: list[Call] = field(default_factory=list)
    edited: list[Call] = field(default_factory=list)
    rewired: list[Call] = field(default_factory=list)
    blame: int = 0


class Suspects:
    def __init__(self, alignment: Alignment, pair: StepPair, ledger: Ledger) -> None:
        self._alignment, self._pair, self._ledger = alignment, pair, ledger
        self._blamed = ledger.blamed_calls

    def explain(self, old: Value, new: Value, gap: Gap) -> int:
        trail = self._follow(old, new)
        if trail.blame:
            return trail.blame
        cause = self._choose(trail, old, new)
        is_torchs = cause.new is not None and cause.new.kind == "op"
        if cause.reason == "result" and is_torchs and self._ledger.lingering:
            return self._ledger.lingering
        cause.values, cause.figures, cause.gap = (old, new), (old.stats, new.stats), gap
        blame = self._ledger.causes.add(cause, "input" if cause.reason == "input" else None)
        self._blamed.update(dict.fromkeys([*trail.added, *trail.removed, *trail.edited], blame))
        return blame

    def _follow(self, old: Value, new: Value) -> _Trail:
        aligned, trail, doubts = self._alignment, _Trail(), 0
        queue = deque([(aligned.before, old), (aligned.after, new)])
        seen: set[Call] = set()
        while queue:
            side, value = queue.popleft()
            known = value if side is aligned.after else aligned.values.new.get(value)
            is_start = value in (old, new) and aligned.values.old.get(new) is old
            if known is not None and not is_start:
                trail.blame |= self._ledger.blame.get(known, 0)
                if trail.blame or self._surely_agrees(known):
                    continue
            if (call := side.maker(value)) is None or call in seen:
                continue
            seen.add(call)
            trail.blame |= self._blamed.get(call, 0)
            if trail.blame:
                break
            if call not in aligned.calls:
                (trail.added if side is aligned.after else trail.removed).append(call)
                queue.extend((side, source) for source in call.inputs)
            elif (doubts := doubts + 1) <= _MOST_DOUBTS:
                made_by = call if side is aligned.after else aligned.calls.new[call]
                seen.update((made_by, aligned.calls.old[made_by]))
                queue.extend(self._look_into(made_by, trail))
        return trail

    def _look_into(self, call: Call, trail: _Trail) -> list[tuple[Side, Value]]:
        """Notes how a matched call was changed, and gives the operands that are in doubt."""
        aligned, partner = self._alignment, self._alignment.calls.old[call]
        if call in self._pair.edited:
            trail.edited.append(call)
        olds, news = list(partner.inputs), list(call.inputs)
        if operands := aligned.operands(partner, call):
            doubted = [pair for pair in operands if not self._equal(*pair)]
            olds, news = [old for old, _ in doubted], [new for _, new in doubted]
        if [aligned.values.old.get(value) for value in news] != olds:
            trail.rewired.append(call)
        return [*((aligned.before, v) for v in olds), *((aligned.after, v) for v in news)]

    def _equal(self, old: Value, new: Value) -> bool:
        """Two operands in the same slot, however they were made."""
        aligned = self._alignment
        if aligned.values.old.get(new) is old:
            return False  # the walk judges these
        same_order = aligned.before.in_order(old) and aligned.after.in_order(new)
        allowed = self._ledger.allowed(self._ledger.noise.get(new, 0.0))
        return _is_sure(gap_between(old.stats, new.stats, allowed, same_order), old, new)

    def _surely_agrees(self, new: Value) -> bool:
        old = self._alignment.values.old.get(new)
        return old is not None and _is_sure(self._pair.value_gaps.get(new), old, new)

    def _choose(self, trail: _Trail, old: Value, new: Value) -> Cause:
        aligned, pair = self._alignment, self._pair
        ranked = [
            (_innocence(call), group, call.time, call)
            for group, calls in enumerate((trail.edited, trail.added, trail.removed))
            for call in calls
        ] + [(1.5, 3, -call.time, call) for call in trail.rewired]
        if not ranked:
            maker, made_by = aligned.before.maker(old), aligned.after.maker(new)
            return Cause(_why_unchanged(made_by), pair, maker, made_by)
        *_, call = min(ranked, key=lambda entry: entry[:3])
        if call in trail.removed:
            return Cause("removed", pair, call, None, sites=(None, self._site_left_by(call, new)))
        if call in trail.added:
            alike = [c for c in trail.removed if has(c, "transport") == has(call, "transport")]
            gone = min(alike, key=lambda c: (_innocence(c), c.time), default=None)
            replaces = gone is not None and _innocence(gone) <= _innocence(call)
            if not replaces and (other := library_call_before(aligned, call)):
                gone, replaces = other, True
            return Cause(
                "replaced" if replaces else "added", pair, gone if replaces else None, call
            )
        partner = aligned.calls.old[call]
        return Cause(self._how_changed(partner, call), pair, partner, call)

    def _how_changed(self, old: Call, new: Call) -> Reason:
        if name_of(old) != name_of(new):
            return "replaced"
        if new not in self._pair.edited:
            return "rewired"
        same_text = old.site and new.site and old.site.expression == new.site.expression
        from_data = new.inputs and not any(v.requires_grad or v.leaf for v in new.inputs)
        return "input" if same_text and from_data and has(new, "piece") else "constant"

    def _site_left_by(self, removed: Call, new: Value) -> Site | None:
        return site_left_by(self._alignment, removed) or (new.call.site if new.call else None)


def site_left_by(aligned: Alignment, removed: Call) -> Site | None:
    """Where a removed call would be: beside what shared its line, or at its next use."""
    before = aligned.before
    makers = [call for value in removed.inputs if (call := before.maker(value))]
    users = [call for value in removed.outputs for call in before.uses.get(value, ())]
    near = [call for call in (*users, *makers) if call in aligned.calls.new]
    near.sort(key=lambda call: _line(call.site) != _line(removed.site))
    return aligned.calls.new[near[0]].site if near else None


def library_call_before(aligned: Alignment, call: Call) -> Call | None:
    """What gave the result of this call's expression, where `rsample()` stands for `sample()`."""
    uses = aligned.after.uses
    inside = [call] if call.via else []
    for made, value in ((each, value) for each in inside for value in each.outputs):
        for user in uses.get(value, ()):
            if user.site is made.site:
                inside += [user] if user not in inside else []
            elif user in aligned.calls.old:
                olds = (
                    old
                    for old, new in aligned.operands(aligned.calls.old[user], user)
                    if new is value
                )
                maker = next(map(aligned.before.maker, olds), None)
                return maker if maker and maker.via and maker.via != call.via else None
    return None


def _line(site: Site | None) -> object:
    return site and (site.filename, site.lineno)


def _is_sure(gap: Gap | None, old: Value, new: Value) -> bool:
    return gap is not None and not gap.differs and gap.in_order and old.shape == new.shape


def _innocence(call: Call) -> float:
    """A reshape, a copy or a fresh tensor is seldom the point of an edit that also computes."""
    if not call.inputs:
        return 1
    if has(call, "transport", "detaches") and not has(call, "reorders"):
        return 0.5 if has(call, "piece") else 1.25
    return 0 if any(value.requires_grad for value in call.inputs) else 0.25


def _why_unchanged(call: Call | None) -> Reason:
    if has(call, "random"):
        return "draws"
    return "result" if call is not None and call.inputs else "input"
