"""Learns from each call that is analysed in full how to tape the later ones from its spot."""

from __future__ import annotations

import math
import weakref
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np
from torch import Tensor, nn

from gradexplorer.capture.arguments import Op, tensors_in, written_by
from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.identity.tensors import grad_fn_of
from gradexplorer.capture.source.frames import Stack
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.tape.repeats import can_repeat, may_draw
from gradexplorer.capture.tape.script import VIEWS
from gradexplorer.capture.tape.spots import BACKWARD, CALM, OPENING, UNKNOWN, WEIGHTY, Spot, Visit
from gradexplorer.capture.tape.tape import pairing_of, size_of
from gradexplorer.capture.torch_api import frame_names, internals
from gradexplorer.model.dataflow import time_of
from gradexplorer.model.trace import Backward, Event, LossTerm, Value, scalar_of

_REPEATS, _CALM_CALLS = 3, 32  # after so many turns and calls, a calm loop is only skimmed
_MOST_SCALARS = 4096
_TAME = 1e6  # adding, multiplying or dividing by a literal up to this makes no NaN
_LIGHT = 1 << 15  # bytes
_MOST_SOURCES = 4  # as the tensors of a TensorDataset are
_ARITHMETIC = frozenset({"adds", "multiplies", "divides", "power"})
_PLAIN_WORK = "compute", "escape", "grad-mode"
_TAPED = "compute", "escape", "backward", "get-grad", "set-grad", "switch"
_DEEDS = "clear", "assign", "clip", "unscale", "update"


class Lessons:
    def __init__(self, stack: Stack, log: StepLog, leaves: Leaves) -> None:
        self._stack, self._log, self._leaves = stack, log, leaves
        self._sources: dict[Spot, set[int]] = {}  # the storages that it has indexed
        self._calm = 0  # calls in a row
        self._turns: Counter[object] = Counter()  # within those, of each outermost call
        self._outermost: Visit | None = None
        # The first tracked call of the step that seems to have begun, and the first on a leaf.
        self._openers: dict[bool, Spot] = {}
        self._false_openers: set[Spot] = set()
        self._scalars: dict[Value, Spot] = {}  # tracked ones, since the last backward pass
        self._deeds: dict[Spot, dict[Event, None]] = {}  # likewise
        self._last_backward = 0
        # Spots in a loader, and the results of those that are left off the tape.
        self._left_off, self._needed = set[Spot](), set[Spot]()
        self._clean: dict[int, Callable[[], Tensor | None]] = {}

    def is_routine(self, spot: Spot, visit: Visit, is_new: bool) -> bool:
        """Before a call: whether it goes on with a calm loop that has been seen enough."""
        if is_new or spot.weight != CALM:
            self.start_over()
            return False
        if spot.in_loader and self._log.step.index >= _REPEATS:
            return True
        self._calm += 1
        key: object = spot
        if path := visit.path():
            if path[0] is self._outermost:
                return False
            self._outermost, key = path[0], (path[0].spot, id(path[0].module))
        self._turns[key] += 1
        return self._turns[key] > _REPEATS and self._calm > _CALM_CALLS

    def start_over(self) -> None:
        if self._calm:
            self._calm, self._outermost = 0, None
            self._turns.clear()

    def learn(
        self, spot: Spot, visit: Visit, call: tuple[Any, Any, FrameType], result: Any
    ) -> None:
        """After a call."""
        (args, kwargs, caller), log = call, self._log
        if internals.is_transformed():  # even to ask a tensor's size would show in a trace
            spot.weight = WEIGHTY
            return
        if spot.weight == UNKNOWN:
            self.meet(spot, caller, args, kwargs, result)
        if (event := log.touched) is not None:
            log.touched = None
            if event.kind in _DEEDS:
                spot.deed, spot.weight = spot.deed or event, max(spot.weight, WEIGHTY)
                self._deeds.setdefault(spot, {})[event] = None
            if event.kind in ("clip", "update"):
                self.step_goes_on()
        if not spot.housekeeping and spot.op.handling in _PLAIN_WORK:
            self._learn_work(spot, visit, args, kwargs, result)
        if spot.in_loader and spot.weight == CALM:
            self._learn_loading(spot, call, result)
        if spot.is_light or spot.needs_care:
            self._choose_notes(spot, args, kwargs, result)

    def _learn_loading(self, spot: Spot, call: tuple[Any, Any, FrameType], result: Any) -> None:
        """A call on a sample is left off the tape if it can neither make a NaN nor carry one."""
        args, kwargs, caller = call
        floats = (
            each for each in tensors_in([*args, *kwargs.values()]) if each.is_floating_point()
        )
        is_clean = all(self._clean.get(id(each), _gone)() is each for each in floats)
        is_safe = _keeps_finite(spot.op, args, result, caller.f_code.co_consts)
        is_left_off = is_safe and (is_clean or not _is_float(result)) and not spot.collates
        if is_left_off and (spot.is_taped or spot in self._left_off) and spot not in self._needed:
            spot.is_taped = spot.is_light = False
            self._left_off.add(spot)
            if _is_float(result) and len(self._clean) < _MOST_SCALARS:
                self._clean[id(result)] = weakref.ref(result)
        else:
            spot.is_taped |= spot in self._left_off
            self._needed.add(spot)

    def _learn_work(self, spot: Spot, visit: Visit, args: Any, kwargs: Any, result: Any) -> None:
        log = self._log
        if not spot.is_tracked:
            self._weigh(spot, visit, args, kwargs, result)
        if spot.constant is not None:
            spot.take_constant(args)
        if spot.pairings is not None:
            spot.pairings.add(pairing_of(args))
        call = log.step.calls[-1] if spot.is_tracked and log.step.calls else None
        made = call.outputs if call else ()
        for value in call.inputs if call and not spot.carries else ():
            spot.carries |= value.node is not None and time_of(value) <= log.last_backward
        if made and made[0].shape in ((), (1,)) and len(self._scalars) < _MOST_SCALARS:
            self._scalars.setdefault(made[0], spot)
        may_open = (
            (spot.is_tracked or spot.in_function) and log.is_finished and True not in self._openers
        )
        if may_open and spot not in self._false_openers:
            operands = tensors_in([*args, *kwargs.values()])
            self._openers.setdefault(any(t.requires_grad and t.is_leaf for t in operands), spot)

    def meet(self, spot: Spot, caller: FrameType, args: Any, kwargs: Any, result: Any) -> None:
        op, place = spot.op, self._stack.place(caller)
        spot.site, spot.housekeeping = place.site, place.housekeeping
        spot.in_closure = self._log.in_closure
        is_plain = op.handling in _PLAIN_WORK and not (place.housekeeping or spot.in_function)
        is_calm = is_plain or place.housekeeping == "receive"
        spot.weight = BACKWARD if op.handling == "backward" else CALM if is_calm else WEIGHTY
        is_chore = place.housekeeping in ("convert", "plumbing", "optimizer", "receive") or (
            place.housekeeping == "unscale" and op.handling != "get-grad"
        )
        spot.is_taped = op.handling in _TAPED and not is_chore and can_repeat(op, args, kwargs)
        spot.device = next((each.device for each in tensors_in(result)), None)
        spot.draws = may_draw(op, kwargs)
        is_data = type(result) is Tensor and not result.requires_grad
        spot.collates = caller.f_code.co_name == frame_names.COLLATE and is_data
        # To convert a sequence again could run the program's code.
        spot.holds_result = spot.collates or ("brings-data" in op.traits and is_data)
        spot.makes_anew = op.traits.isdisjoint(VIEWS) and not op.writes
        spot.scales = place.via == frame_names.SCALING and "multiplies" in op.traits
        spot.writes = op.writes or "inplace" in kwargs or "out" in kwargs
        if is_plain and not op.traits.isdisjoint(_ARITHMETIC):
            spot.take_constant(args)
        if is_plain and not op.traits.isdisjoint(("loss", "subtracts")) and spot.grad:
            spot.pairings = set()
        spot.is_light = spot.is_taped and op.handling != "backward" and not spot.in_function

    def _choose_notes(self, spot: Spot, args: Any, kwargs: Any, result: Any) -> None:
        """How little will do to tape it, by what its calls have been like so far."""
        op = spot.op
        if spot.is_light:
            items = [*args, *kwargs.values(), *(result if type(result) is tuple else [result])]
            if "indexes" in op.traits and not args[0].requires_grad and spot.weight == CALM:
                # A data set lasts anyway, and so does whatever is a view of it.
                known = self._sources.setdefault(spot, set())
                known.add(internals.storage_id(args[0]))
                items = items[1:] if len(known) <= _MOST_SOURCES else items
            spot.is_light = all(self._is_light(each) for each in items)
        is_special = op.handling == "switch" or "rebinds" in op.traits or op.name == "batch_norm"
        is_watched = spot.is_tracked and (spot.constant is not None or spot.pairings is not None)
        spot.needs_care = bool(
            not spot.is_taped
            or spot.writes
            or is_special
            or is_watched
            or spot.draws
            or spot.scales
        )
        spot.is_quick = spot.is_light and not spot.needs_care

    def _is_light(self, item: object) -> bool:
        if not isinstance(item, Tensor):
            is_nested = type(item) is tuple and not all(map(self._is_light, item))
            return not is_nested and not isinstance(item, list | dict | np.ndarray)
        if self._leaves.find(item) is not None:
            return True
        return type(item) is Tensor and not item.requires_grad and size_of(item) <= _LIGHT

    def step_goes_on(self) -> None:
        """Its gradients were clipped or applied, so what seemed to open the next step did not."""
        for spot in self._openers.values():
            self._false_openers.add(spot)
            spot.weight = WEIGHTY
        self._openers.clear()

    def step_ended(self, backward: Backward) -> None:
        """In a backward pass, which shows that the step had begun."""
        if opener := self._openers.get(True) or self._openers.get(False):
            opener.weight = OPENING
            calls = (node.call for node in backward.nodes if node.call is not None)
            opener.opens_afresh = all(call.time > self._last_backward for call in calls)
        made = Counter(self._scalars.values())
        for term in backward.terms:
            self._learn_term(term, made)
        self._last_backward = backward.event.time
        self._clean.clear()
        self._sum_up_deeds()
        self._openers.clear()
        self._scalars.clear()

    def _learn_term(self, term: LossTerm, made: Counter[Spot]) -> None:
        """Its parts are copied as they are made, so that its curve goes on through taped steps.

        Their spots must make nothing else: that of a `sum()` also makes the running total.
        """
        for parts in (term.parts, *[(term.value,)] * (len(term.parts) == 1)):
            spots = Counter(self._scalars.get(part) for part in parts)
            total = sum(scalar_of(part.stats) or 0.0 for part in parts)
            is_own = all(spot and made[spot] == count for spot, count in spots.items())
            if is_own and term.amount is not None and 0 < abs(total) < math.inf:
                for spot in filter(None, spots):
                    spot.term = term.site, term.name, term.amount / total
                return

    def forget_step(self) -> None:
        self._openers.clear()
        self._scalars.clear()
        self._sum_up_deeds()
        self.start_over()

    def _sum_up_deeds(self) -> None:
        """A loop over the weights may have made an event for each."""
        for spot, events in self._deeds.items():
            last = next(reversed(events))
            leaves = [leaf for each in events for leaf in (*each.leaves, *each.missing)]
            spot.deed = Event(
                last.kind, 0, last.site, list(dict.fromkeys(leaves)), limit=last.limit
            )
        self._deeds.clear()

    def _weigh(self, spot: Spot, visit: Visit, args: Any, kwargs: Any, result: Any) -> None:
        targets = written_by(spot.op, args, kwargs)
        made = (each for each in targets or tensors_in(result) if each.requires_grad)
        spot.is_tracked = spot.grad and any(grad_fn_of(each) is not None for each in made)
        if spot.weight == CALM:
            is_evaluation = visit.parent is not None and not spot.grad
            operands = targets if is_evaluation else tensors_in([*args, *kwargs.values()])
            if any(each.requires_grad or isinstance(each, nn.Parameter) for each in operands):
                spot.weight = WEIGHTY


def _gone() -> None:
    return None


def _is_float(item: object) -> bool:
    return any(each.is_floating_point() for each in tensors_in(item))


def _keeps_finite(op: Op, args: Any, result: Any, literals: tuple[Any, ...]) -> bool:
    if result is None:  # it wrote into something
        return False
    if not _is_float(result):
        return True
    if "transport" in op.traits or not tensors_in(list(args)):
        return op.traits.isdisjoint(("brings-data", "uninitialised", "fills"))
    number = args[1] if len(args) == 2 and type(args[1]) in (int, float) else 0
    is_tame = 0 < abs(number) < _TAME and number in literals and "reflected" not in op.traits
    return is_tame and not op.traits.isdisjoint(("adds", "multiplies", "divides"))
