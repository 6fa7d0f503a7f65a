"""Compares the gradients of two aligned steps, and finds the first node that passes on another."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gradexplorer.comparison.align import Alignment
from gradexplorer.comparison.causes import Cause
from gradexplorer.comparison.figures import gap_between, gradient_gap
from gradexplorer.comparison.ledger import GROWTH, Ledger
from gradexplorer.comparison.side import Side
from gradexplorer.comparison.suspects import library_call_before, site_left_by
from gradexplorer.model.contrast import Gap, StepPair
from gradexplorer.model.trace import Call, Value
from gradexplorer.operations import has

_SLIGHT = 0.1  # an error that a lingering cause can explain
_AT_A_KINK = 0.25  # the error where rounding has put a few elements on its other side


@dataclass(slots=True)
class _Uses:
    """The calls between a value and the matched values that it feeds, in both runs."""

    calls: list[tuple[Side, Call]] = field(default_factory=list)
    blame: int = 0  # for the gradients that they were given


class Backward:
    def __init__(self, alignment: Alignment, pair: StepPair, ledger: Ledger) -> None:
        self._aligned, self._pair, self._ledger = alignment, pair, ledger
        self._before, self._after, self._causes = alignment.before, alignment.after, ledger.causes
        self._blame: dict[Value, int] = {}
        self._noise: dict[Value, float] = {}
        self._severed = {**self._sever(self._before), **self._sever(self._after)}
        self._cuts: dict[Call | Value, int] = {}

    def compare(self) -> int:
        """Gives the causes of the leaves' gradients differing."""
        found = 0
        if self._before.backward is None or self._after.backward is None:
            return found
        for new in reversed(self._after.values):
            blame, noise = 0, 0.0
            for call in self._after.uses.get(new, ()):
                for output in call.outputs:
                    blame |= self._blame.get(output, 0)
                    noise = max(noise, self._noise.get(output, 0.0))
            old = self._aligned.values.old.get(new)
            gap = self._gap(old, new, noise) if old else None
            if old is None or gap is None:
                if new.requires_grad or old is None:
                    self._blame[new], self._noise[new] = blame, noise
                continue
            self._pair.gradient_gaps[new] = gap
            if gap.differs:
                found |= self._follow(old, new, gap, blame)
            else:
                self._noise[new] = gap.error
                self._ledger.fades(blame, gap)
                if new.leaf is not None:
                    known = self._ledger.gradient_noise
                    known[new.leaf] = max(known.get(new.leaf, 0.0), gap.error)
        self._causes.reach_a_result(found)
        return found

    def _follow(self, old: Value, new: Value, gap: Gap, blame: int) -> int:
        if old.requires_grad != new.requires_grad:
            blame = self._cut(new if old.requires_grad else old) or blame
        blame = self._blame[new] = blame or self._explain(old, new, gap)
        if old.requires_grad != new.requires_grad and new in self._after.roots:
            return blame  # one of the passes cannot even start
        if new.leaf is None or new.leaf not in self._aligned.leaves.old:
            asked = self._after.backward.inputs if self._after.backward else ()
            return blame if new in asked else 0
        self._causes.first(blame).reached[new.leaf] = gap
        return blame

    def _gap(self, old: Value, new: Value, noise: float) -> Gap | None:
        before, after = self._before, self._after
        was, now = before.gradient(old), after.gradient(new)
        if old.requires_grad == new.requires_grad and (
            (was is None and not before.has_gradients) or (now is None and not after.has_gradients)
        ):
            return None  # backward raised before it got here
        same_order = before.gradient_in_order(was) and after.gradient_in_order(now)
        gap = gradient_gap(was, now, self._ledger.allowed(noise), same_order)
        if gap and gap.differs and was and now and self._is_rounding(old, new, gap):
            return Gap(gap.error, False, gap.in_order)
        return gap

    def _is_rounding(self, old: Value, new: Value, gap: Gap) -> bool:
        """Torch's own operations can magnify errors, at a kink or where a sum cancels."""
        was, now = self._before.gradient(old), self._after.gradient(new)
        uses = self._after.uses.get(new, [])
        if not (was and now and math.isfinite(gap.error)) or any(
            c.kind == "function" for c in uses
        ):
            return False
        outputs = [output for call in uses for output in call.outputs]
        if any(self._blame.get(output) for output in outputs):
            return False
        given = [stats.norm for output in outputs if (stats := self._after.gradient(output))]
        noise = [self._noise.get(output, 0.0) for output in outputs]
        forward = max(self._ledger.noise.get(value, 0.0) for value in (new, *outputs))
        if not (forward or any(noise) or any(call not in self._aligned.calls for call in uses)):
            return False
        # As with a bias that a normalisation or a softmax takes out again.
        if (
            max(was.norm, now.norm) <= self._ledger.rtol * max(given, default=0.0)
            and not gap.factor
        ):
            return True
        if (
            self._ledger.is_lenient
            or gap.factor
            or any(self._ledger.blame.get(value) for value in (new, *outputs))
        ):
            return False
        if not all(call in self._aligned.calls and call not in self._pair.edited for call in uses):
            return False
        kinked = forward and any(has(call, "clipping", "leaky", "selects") for call in uses)
        # The share of elements that change sides goes with the error in the operands.
        return gap.error <= max(_AT_A_KINK if kinked else 0.0, 2 * GROWTH * math.sqrt(forward))

    def _explain(self, old: Value, new: Value, gap: Gap) -> int:
        uses = self._uses(old, new)
        cuts = (self._cut(output) for _, call in uses.calls for output in call.outputs if call.cut)
        if blame := uses.blame or next(filter(None, cuts), 0) or self._from_forward(new, uses):
            return blame
        is_slight = gap.error < _SLIGHT and not any(c.kind == "function" for _, c in uses.calls)
        if self._ledger.lingering and is_slight:
            return self._ledger.lingering
        cause = self._choose(old, new, uses)
        cause.values, cause.gap = (old, new), gap
        cause.figures = self._before.gradient(old), self._after.gradient(new)
        return self._causes.add(cause)

    def _uses(self, old: Value, new: Value) -> _Uses:
        aligned, uses, seen = self._aligned, _Uses(), set()
        queue = [(self._after, new), (self._before, old)]
        for side, value in queue:
            for call in side.uses.get(value, ()):
                if call in seen or call.time > side.backward_time:
                    continue
                seen.add(call)
                is_idle = call.cut is None and not any(map(side.gradient, call.outputs))
                if is_idle and call not in aligned.calls:
                    continue  # a branch that leads to no loss
                uses.calls.append((side, call))
                for output in call.outputs:
                    if output not in aligned.values:
                        queue.append((side, output))
                    else:
                        uses.blame |= self._blame.get(aligned.values.new.get(output, output), 0)
        return uses

    def _from_forward(self, new: Value, uses: _Uses) -> int:
        """A derivative depends on the values at which it is taken."""
        blame = self._ledger.blame.get(new, 0)
        for _, call in uses.calls:
            blame |= self._ledger.blamed_calls.get(call, 0)
            for value in (*call.inputs, *call.outputs):
                blame |= self._ledger.blame.get(self._aligned.values.new.get(value, value), 0)
        return blame

    def _choose(self, old: Value, new: Value, uses: _Uses) -> Cause:
        calls, pair = self._aligned.calls, self._pair

        def suspicion(use: tuple[Side, Call]) -> tuple[bool, ...]:
            side, call = use
            differs = call not in calls or self._passes_another(old, new, calls.new.get(call, call))
            return differs, call.kind == "function", side is self._after

        passing = [use for use in uses.calls if use[1].cut is None]
        if not passing or not suspicion(use := max(passing, key=suspicion))[0]:
            use_site = next((call.site for side, call in passing if side is self._after), None)
            made_by = self._after.maker(new)
            sites = None, None if made_by else use_site
            return Cause("hook", pair, self._before.maker(old), made_by, sites=sites)
        side, call = use
        if side is self._after:
            gone = (c for s, c in passing if s is self._before and c not in calls)
            return Cause("derivative", pair, calls.old.get(call) or next(gone, None), call)
        others = (c for s, c in passing if s is self._after and c not in calls)
        came = calls.new.get(call) or next(others, None)
        return Cause(
            "derivative", pair, call, came, sites=(None, site_left_by(self._aligned, call))
        )

    def _passes_another(self, old: Value, new: Value, call: Call) -> bool:
        was = self._before.passed_to(old, self._aligned.calls.old[call])
        now = self._after.passed_to(new, call)
        gaps = (gap_between(*pair, self._ledger.rtol) for pair in zip(was, now, strict=False))
        return len(was) != len(now) or any(gap and gap.differs for gap in gaps)

    def _sever(self, side: Side) -> dict[Value, Call | Value]:
        """For each value that only this run leaves untracked: the cut, or the frozen leaf."""
        aligned = self._aligned
        calls = aligned.calls.old if side is self._after else aligned.calls.new
        values = aligned.values.old if side is self._after else aligned.values.new
        severed: dict[Value, Call | Value] = {}
        for value in side.values:
            other, call = values.get(value), side.maker(value)
            if value.requires_grad:
                continue
            if call is not None and call.cut and not (call in calls and calls[call].cut):
                if value.differentiable:
                    severed[value] = call
            elif call is not None and (found := [v for v in call.inputs if v in severed]):
                if not call.cut:
                    severed[value] = severed[found[0]]
            elif other is not None and other.requires_grad:
                severed[value] = value
        return severed

    def _cut(self, value: Value) -> int:
        if (origin := self._severed.get(value)) is None:
            return 0
        if origin not in self._cuts:
            self._cuts[origin] = self._add_cut(origin)
        return self._cuts[origin]

    def _add_cut(self, origin: Call | Value) -> int:
        aligned = self._aligned
        if isinstance(origin, Value):
            new = aligned.values.new.get(origin, origin)
            cause = Cause("frozen", self._pair, values=(aligned.values.old[new], new))
            cause.leaves = [new.leaf] if new.leaf else []
            switch = new.leaf.switched_at if new.leaf else None
            call = switch or next(iter(self._after.uses.get(new, ())), None)
            cause.sites = None, call.site if call else None
            return self._causes.add(cause, ("frozen", new.requires_grad))
        site = origin.cut.site if origin.cut else None
        if self._after.maker(origin.outputs[0]):
            cause = Cause("cut", self._pair, aligned.calls.old.get(origin), origin)
            other = library_call_before(aligned, origin)
            cause.sites = other.site if other else None, site
        else:
            cause = Cause("cut", self._pair, origin, aligned.calls.new.get(origin))
            cause.sites = site, None if cause.new else site_left_by(aligned, origin)
        return self._causes.add(cause, site)
