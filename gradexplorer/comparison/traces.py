"""Walks two traces step by step, until their training has parted."""

from __future__ import annotations

from gradexplorer.comparison import inner_passes
from gradexplorer.comparison.align import Alignment
from gradexplorer.comparison.backward import Backward
from gradexplorer.comparison.causes import Cause
from gradexplorer.comparison.endings import Left, blame_remnants, compare_remnants, first_other_loss
from gradexplorer.comparison.figures import tolerance_of
from gradexplorer.comparison.forward import Forward
from gradexplorer.comparison.leaves import match_leaves
from gradexplorer.comparison.ledger import Ledger
from gradexplorer.comparison.pairing import Pairing
from gradexplorer.comparison.side import Side
from gradexplorer.comparison.totals import compare_totals, passes_per_update, split_differently
from gradexplorer.comparison.turns import first_turn
from gradexplorer.comparison.updates import compare_grads, compare_updates
from gradexplorer.model.contrast import StepPair
from gradexplorer.model.trace import Failure, Leaf, Step, Trace

_AT_THE_END = "drift", "losses", "state", "length"


class TraceComparison:
    def __init__(self, before: Trace, after: Trace, rtol: float | None) -> None:
        self.before, self.after, self.ledger = before, after, Ledger(rtol)
        self.pairs: list[StepPair] = []
        self.remnants: list[Left] = []  # if nothing differed before the end
        self.by_create_graph: Cause | None = None  # beyond it, no step corresponds
        self._leaves: Pairing[Leaf] = Pairing()
        self._by_totals = bool(before.steps and after.steps) and split_differently(before, after)
        self.lengths = self._length(before), self._length(after)
        olds, news = self._numbered(before), self._numbered(after)
        for number in sorted(olds.keys() & news.keys()):
            self.ledger.stretch = max(number, 1) / max(len(self.pairs), 1)
            if self._compare(olds[number], news[number]):
                break
        self._compare_endings()

    @property
    def causes(self) -> list[Cause]:
        """Those that reach a result, in the order in which they took effect."""
        return [cause for cause in self.ledger.causes.found if cause.matters]

    def _stride(self, trace: Trace) -> int:
        return passes_per_update(trace) if self._by_totals else 1

    def _length(self, trace: Trace) -> int:
        """Work after the last backward pass, such as an evaluation, is no step of training."""
        trailing = trace.step_count > 1 and bool(trace.steps) and not trace.steps[-1].passes
        return (trace.step_count - trailing) // self._stride(trace)

    def _numbered(self, trace: Trace) -> dict[int, Step]:
        stride = self._stride(trace)
        return {
            step.index // stride: step for step in trace.steps if (step.index + 1) % stride == 0
        }

    def _compare(self, old: Step, new: Step) -> bool:
        """Whether the runs have parted for good, so that later steps would only follow."""
        if (position := inner_passes.parting(old, new)) is not None:
            old, new = (inner_passes.up_to(step, position) for step in (old, new))
        ledger, sides = self.ledger, (Side(self.before, old), Side(self.after, new))
        if not ledger.is_lenient:
            ledger.rtol = tolerance_of(sides[0].dtypes | sides[1].dtypes)
        match_leaves(old, new, self._leaves)
        pair = StepPair(old, new, (self.before, self.after), self._leaves.old)
        self.pairs.append(pair)
        if self._by_totals:
            pair.by_totals = True
            blame = compare_totals(pair, sides, ledger) or compare_updates(pair, sides, ledger)
        else:
            alignment = Alignment(*sides, self._leaves, ledger.rtol)
            pair.calls, pair.values = alignment.calls.old, alignment.values.old
            forward = Forward(alignment, pair, ledger)
            forward.up_to_backward()
            blame = compare_grads(pair, sides, ledger, Backward(alignment, pair, ledger).compare())
            blame = blame or self._compare_passes(pair, sides)
            blame = blame or compare_updates(pair, sides, ledger)
            forward.after_backward(blame)
        blame |= self._compare_parameters(pair, sides)
        if position is not None:
            calls = (inner_passes.call_of(step, position) for step in (old, new))
            self.by_create_graph = Cause("create-graph", pair, next(calls), next(calls))
            return True
        return bool(blame) or any(c.writes_weights or c.reason == "drift" for c in self.causes)

    def _compare_passes(self, pair: StepPair, sides: tuple[Side, Side]) -> int:
        old, new = (side.backward for side in sides)
        idle = sides[0] if old is None else sides[1]
        has_ended = idle.failure or (idle.step.index and idle.step is idle.trace.steps[-1])
        if (old is None) == (new is None) or has_ended:
            return 0
        cause = Cause("no-backward", pair, detail="before" if old else "after", matters=True)
        last = sides[1].calls[-1].site if sides[1].calls else None
        cause.sites = old.event.site if old else None, new.event.site if new else last
        return self.ledger.causes.add(cause)

    def _compare_parameters(self, pair: StepPair, sides: tuple[Side, Side]) -> int:
        """Those that only one run trains."""
        found = 0
        for side, which in zip(sides, ("before", "after"), strict=True):
            arrived = side.backward.arrived if side.backward else {}
            largest = max((stats.norm for stats in arrived.values()), default=0.0)
            leaves = [
                leaf
                for leaf, stats in arrived.items()
                if leaf.is_parameter
                and leaf not in self._leaves
                and not stats.norm <= self.ledger.rtol * largest
            ]
            if leaves:
                cause = Cause("parameters", pair, leaves=leaves, detail=which, matters=True)
                value = side.step.leaves[leaves[0]].value if leaves[0] in side.step.leaves else None
                use = next(iter(side.uses.get(value, ())), None) if value else None
                if which == "after":
                    cause.new, cause.values = use, (None, value)
                else:
                    cause.old, cause.values = use, (value, None)
                found |= self.ledger.causes.add(cause, which)
        return found

    def _compare_endings(self) -> None:
        failures = self.before.failure, self.after.failure
        last = self.pairs[-1] if self.pairs else self._empty_pair()
        if self.by_create_graph is not None:
            self._judge_parting(self.by_create_graph)
        if _gist(failures[0]) != _gist(failures[1]):
            old, new = ((failure.site if failure else None) for failure in failures)
            self.ledger.causes.add(Cause("raised", last, sites=(old, new), matters=True))
        if not self.causes and self.by_create_graph is None:
            self._compare_the_rest(last)
        self._find_the_turn(last)
        for cause in (each for each in self.causes if each.reason == "drift"):
            cause.parted = first_other_loss(last, self.ledger)

    def _find_the_turn(self, last: StepPair) -> None:
        """What differs in a step that both runs kept may only follow from one that they did not."""
        found = first_turn(last, self.ledger) if self.causes and not self._by_totals else None
        if found is None or found.turn is None:
            return
        step = found.turn.step
        later = [c for c in self.causes if c.pair.after.index > step or c.reason in _AT_THE_END]
        if later and all(c in later or c.reason in ("raised", "length") for c in self.causes):
            for cause in later:
                cause.matters = cause.reason in ("raised", "length")
            self.ledger.causes.add(found)

    def _compare_the_rest(self, last: StepPair) -> None:
        if self.lengths[0] != self.lengths[1]:
            detail = "after ran {1:,} where before ran {0:,}".format(*self.lengths)
            self.ledger.causes.add(Cause("length", last, detail=detail, matters=True))
        elif self.pairs:
            self._compare_ends(last)

    def _compare_ends(self, last: StepPair) -> None:
        """They vouch for the last update, and for the steps that were not kept."""
        self.ledger.stretch = max(self.lengths[1] / len(self.pairs), 1)
        self.remnants = compare_remnants(last, self.ledger)
        blame_remnants(last, self.ledger, self.remnants)
        has_drifted = any(each.reason == "drift" for each in self.causes)
        if not has_drifted and (parted := first_other_loss(last, self.ledger)) is not None:
            steps = last.before, last.after
            old, new = (step.backward.event.site if step.backward else None for step in steps)
            cause = Cause("losses", last, sites=(old, new), parted=parted, matters=True)
            self.ledger.causes.add(cause)

    def _judge_parting(self, cause: Cause) -> None:
        """Only what the runs leave can tell whether it mattered."""
        self.remnants = compare_remnants(cause.pair, self.ledger)
        cause.names = [each.name for each in self.remnants if each.gap.differs]
        cause.matters = bool(cause.names) or not self.remnants
        self.ledger.causes.add(cause)

    def _empty_pair(self) -> StepPair:
        old, new = (
            trace.steps[0] if trace.steps else Step(0) for trace in (self.before, self.after)
        )
        return StepPair(old, new, (self.before, self.after), {})


def _gist(failure: Failure | None) -> object:
    return failure and (failure.type_name, failure.refusal)
