"""Chooses the backward passes to probe, gathers what that needs, and probes after the block."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from gradexplorer.capture.parts import Parts
from gradexplorer.capture.probe import leaks, shares, slopes
from gradexplorer.capture.probe.passes import ForwardPass, Kept
from gradexplorer.capture.probe.purity import keeps_state
from gradexplorer.capture.source.authors import author_of_class
from gradexplorer.capture.tape.isolation import isolated
from gradexplorer.capture.tape.tape import Begun
from gradexplorer.capture.torch_api import internals
from gradexplorer.capture.torch_api.own_draws import own_draws
from gradexplorer.model.trace import Backward, Call, Node, Probe, Step
from gradexplorer.operations import named

_FIRST, _GROWTH = 3, 4  # passes 0, 1 and 2 are probed, and then 4, 16, 64 and so on
_MAX_REASONS = 6
_BUDGET = 1 << 30  # bytes of copies, within which further passes are taped


class _Taped(NamedTuple):
    backward: Backward
    tape: Kept
    applied: list[slopes.Application]


class Prober:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._trace = parts, parts.trace
        self.tape = ForwardPass(parts) if self._trace.probed else None  # None between probed passes
        self._kept: Kept | None = None
        self._passes, self._due = 0, _GROWTH
        self._applied: dict[type, slopes.Application] = {}
        self._handles: list[Any] = []
        self._taped: list[_Taped] = []

    def before_call(
        self, args: Any, kwargs: Any, targets: list[Tensor], state: Tensor | None = None
    ) -> Begun | None:
        return None if self.tape is None else self.tape.begin(args, kwargs, targets, state)

    def after_call(self, begun: Begun, result: Any, call: Call | None) -> None:
        if self.tape is not None:
            self.tape.end(begun, result, call)

    def pause(self) -> None:
        """Steps are only taped from here, so the pass that was due waits for the next look."""
        self.tape, self._applied = None, {}

    def function_applied(self, function: Any, args: tuple[Any, ...], call: Call) -> None:
        if self.tape is None or function in self._applied:
            return
        if author_of_class(function.__module__) != "user" or self._trace.world_size > 1:
            return
        with internals.without_dispatch_modes():
            copies = slopes.copies_of(args)
        if copies is None:
            self._skipped(f"the backward of `{call.op}`, which takes more than tensors and numbers")
        elif keeps_state(function.forward):
            self._skipped(f"the backward of `{call.op}`, whose forward may keep state or draw")
        elif any(value.requires_grad for value in call.inputs):
            self._applied[function] = slopes.Application(function, call, copies)

    def ran_inside(self, call: Call, name: str) -> None:
        for applied in self._applied.values():
            if applied.call is call:
                applied.rounds |= "flat" in named(name).traits
                applied.draws |= "random" in named(name).traits

    def before_backward(self, live: dict[Node, Any], ends_step: bool) -> None:
        if self.tape is not None and ends_step:  # its hooks may already move the weights
            self._kept = self.tape.keep()
        for applied in self._applied.values():
            nodes = (live[value.node] for value in applied.call.outputs if value.node in live)
            if (grad_fn := next(nodes, None)) is not None:
                self._handles.append(grad_fn.register_prehook(applied.keep_incoming))
                self._handles.append(grad_fn.register_hook(applied.keep_gradients))

    def remove_hooks(self) -> None:
        while self._handles:
            self._handles.pop().remove()

    def after_backward(self, backward: Backward, step: Step) -> None:
        """After the last pass of a step."""
        if not self._trace.probed:
            return
        if self._kept is not None and backward.failure is None:
            self._taped.append(_Taped(backward, self._kept, list(self._applied.values())))
            self._parts.log.retention.hold(step)
            self._due *= _GROWTH if self._passes >= self._due else 1
        self.tape, self._kept, self._applied = None, None, {}
        self._passes = step.index + 1
        is_due = self._passes < _FIRST or self._passes >= self._due
        sizes = [each.tape.size for each in self._taped]
        has_room = sum(sizes) + max(sizes, default=0) <= _BUDGET
        if is_due and has_room and self._parts.gate.state != "replaying":
            self.tape = ForwardPass(self._parts)

    def run(self) -> None:
        """When the run ends or is read. It works on copies, which its training never sees."""
        taped, self._taped = self._taped, []
        if not taped:
            return
        with isolated(), own_draws():
            for backward, tape, applied in taped:
                self._probe(tape, applied, backward)
        shares: dict[object, list[float]] = {}
        for step in self._trace.steps:
            for backward in step.passes:
                _tally_shares(backward, shares)
        self._parts.log.retention.release()

    def begin_cell(self) -> None:
        """Its first pass may turn out to be the first of another piece of work."""
        if self._trace.probed and self.tape is None:
            self.tape = ForwardPass(self._parts)

    def restart(self) -> None:
        self._passes, self._due, self._taped = 0, _GROWTH, []

    def forget(self) -> None:
        self.tape, self._kept, self._applied, self._taped = None, None, {}, []

    def _probe(self, tape: Kept, applied: list[slopes.Application], backward: Backward) -> None:
        probe = backward.probe = Probe()
        for each in (each for each in applied if each.outgoing):
            checks = slopes.check_slopes(
                each, self._parts.stack.sites.definition(each.function.backward)
            )
            probe.slopes += tuple(checks or ())
            if checks is None:
                self._skipped(f"the backward of `{each.call.op}`, whose forward does not repeat")
        if tape.obstacle:
            self._skipped(f"leaks and the terms' shares, since {tape.obstacle}")
            return
        self._attempt("leaks", partial(leaks.find_leaks, tape, backward, probe))
        if backward.terms and not (tape.whole and len(backward.terms) <= shares.MAX_TERMS):
            self._skipped("the terms' shares, since they are many or not all work can be repeated")
        elif backward.terms:
            with internals.without_other_modes():  # each of its draws must be the program's own
                self._attempt("the terms' shares", partial(shares.split_gradient, tape, backward))

    def _attempt(self, what: str, probe: Callable[[], bool | None]) -> None:
        try:
            if probe() is False:
                self._skipped(f"{what}, since no batch of data was seen to make a prediction")
        except (RuntimeError, TypeError, ValueError, IndexError, MemoryError) as error:
            self._skipped(f"{what}, since repeating the forward pass met {type(error).__name__}")

    def _skipped(self, sentence: str) -> None:
        reasons = self._trace.unprobed
        if sentence not in reasons and len(reasons) < _MAX_REASONS:
            reasons.append(sentence)


def _tally_shares(backward: Backward, shares: dict[object, list[float]]) -> None:
    seen = Counter[object]()
    for term in backward.terms:
        key = backward.event.site, term.value.call and term.value.call.site
        seen[key] += 1
        earlier = shares.setdefault((key, seen[key]), [])
        earlier += [] if term.share is None else [term.share]
        term.shares = tuple(earlier)
