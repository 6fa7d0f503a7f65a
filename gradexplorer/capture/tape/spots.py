"""Tells apart the places from which a program calls torch, and notices a path that is new.

A spot is a function together with the whole stack that calls it. What the recorder learns of a spot
once serves every later call from it, so a taped call only has to say which spot it was.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any, cast

import torch
from torch import is_grad_enabled, nn
from torch.overrides import TorchFunctionMode

from gradexplorer.capture.arguments import Op
from gradexplorer.capture.source.frames import Stack
from gradexplorer.capture.torch_api import devices, frame_names, internals
from gradexplorer.capture.torch_api.frame_names import Housekeeping
from gradexplorer.capture.torch_api.internals import any_autocast
from gradexplorer.model.trace import Cut, Event, Site

# How much a call has to do with training. A calm one reads data, or runs a model under no_grad.
CALM, WEIGHTY, OPENING, BACKWARD, UNKNOWN = range(5)

_MOST_CHANGES = 4  # of a constant, after which it counts as a variable
_MOST = 100_000  # spots: only a program that makes new code as it runs has more


class _Still:
    """A frame as it was at one moment, without its variables, which hold tensors."""

    __slots__ = ("f_back", "f_code", "f_globals", "f_lasti", "f_lineno", "f_locals")

    def __init__(self, frame: FrameType, back: FrameType | None, keeps_numbers: bool) -> None:
        self.f_code, self.f_globals, self.f_back = frame.f_code, frame.f_globals, back
        self.f_lasti, self.f_lineno = frame.f_lasti, frame.f_lineno
        variables = frame.f_locals.items() if keeps_numbers else ()
        self.f_locals = {name: item for name, item in variables if type(item) in (int, float)}


@dataclass(slots=True, eq=False)
class Spot:
    op: Op
    frame: FrameType  # a still of the caller, and through it of the stack
    number: int  # in the order in which they were met
    is_direct: bool = False  # called by the user's own line
    # The conditions under which it runs.
    grad: bool = True
    training: bool = True  # of a module
    unsynced: bool = False  # of DistributedDataParallel, under `no_sync()`
    inference: bool = False
    in_function: bool = False  # the forward of a custom Function
    casts: tuple[tuple[str, torch.dtype], ...] = ()  # autocast, by the type of device
    # The spots that have come after it, and the same by the quick keys that have led to them.
    followers: set[Spot] = field(default_factory=set)
    shortcuts: dict[object, Spot] = field(default_factory=dict)
    # Those that their innermost frame tells apart, which spares a walk up the stack.
    neighbours: dict[object, Spot] = field(default_factory=dict)
    line: object = None  # the innermost position in the user's code
    is_users: bool = False  # which is that of the caller

    # The rest is learnt while it is recorded in full.
    weight: int = UNKNOWN
    is_tracked: bool = False
    is_taped: bool = False  # False if it cannot be repeated, or need not be
    is_light: bool = False  # its tensors are small and untracked, so a note may hold them
    needs_care: bool = True  # one of the next few calls for more than a note
    is_quick: bool = False  # it is light, and needs no care
    writes: bool = False
    makes_anew: bool = False  # its result shares no memory with another tensor
    holds_result: bool = False  # a replay takes that from the tape
    draws: bool = False
    in_loader: bool = False
    is_checkpointed: bool = False  # what its nodes save is dropped, and computed again
    entrants: set[int] | None = None  # then the operands that the checkpoint keeps in its place
    collates: bool = False  # it makes a batch of a loader's samples
    scales: bool = False  # it is a GradScaler's multiplication
    constant: float | None = (
        None  # the number that it adds or multiplies by, if that seldom changes
    )
    changes: int = 0  # of that, or of the flag that it sets
    pairings: set[object] | None = None  # for a loss, how its operands' shapes have met
    term: tuple[Site | None, str, float] | None = None  # of the loss: its line, name and factor
    carries: bool = False  # it has taken a tracked tensor from before the last backward pass
    opens_afresh: bool = True  # the steps that it opens use no graph of the step before
    deed: Event | None = None  # what it last did to gradients or weights
    site: Site | None = None
    housekeeping: Housekeeping = ""
    in_closure: bool = False
    device: torch.device | None = None  # of its result
    grad_off: Cut | None = None  # the line that had last turned gradients off
    errors: int = 0
    relay: Any = None

    def take_constant(self, args: Any) -> None:
        number = args[1] if len(args) == 2 and type(args[1]) in (int, float) else None
        if number != self.constant:
            self.changes += 1
            self.constant = number if self.changes <= _MOST_CHANGES else None


_AMBIGUOUS = Spot(cast(Op, None), cast(FrameType, None), -1)


class Visit:
    """One call of a module."""

    __slots__ = ("args", "frame", "lifted", "module", "parent", "result", "spot")

    def __init__(self, module: Any, spot: Spot, parent: Any, frame: FrameType | None) -> None:
        self.module: nn.Module = module
        self.parent: Visit | None = parent
        self.spot, self.frame = spot, frame  # the frame only while it runs
        self.lifted: TorchFunctionMode | None = None  # our mode, if it is off while this runs
        self.args: Any = ()  # on the tape, where the user's line names them
        self.result: Any = None

    def path(self) -> list[Visit]:
        """Outermost first."""
        visit, path = self, []
        while visit.parent is not None:
            path.append(visit)
            visit = visit.parent
        return path[::-1]


class Spots:
    def __init__(self, stack: Stack, outside: FrameType | None, module_call: Op) -> None:
        """`outside` is the frame at which the stack stops being of interest."""
        self._stack, self._module_call = stack, module_call
        self._known: dict[object, Spot] = {}
        self._begin(outside)

    def restart(self, outside: FrameType | None) -> None:
        self.forget()
        self._begin(outside)

    def _begin(self, outside: FrameType | None) -> None:
        self.latest = Spot(self._module_call, cast(FrameType, self._stills(outside, None, None)), 0)
        self.visit = Visit(None, self.latest, None, outside)
        self.is_new = False  # the latest spot never came after the one before it
        self.before_new = self.latest  # the spot after which a new one last came
        self.passed: set[Spot] = set()  # since the last backward pass
        self.played: tuple[Spot, Any] | None = None  # in a replay: the call's spot and remark

    @property
    def running(self) -> Spot:
        return self.latest if self.played is None else self.played[0]

    def next(self, op: Op, caller: FrameType) -> Spot:
        visit, frame = self.visit, cast(Any, caller)
        key: object = op, visit.spot, is_grad_enabled(), any_autocast()
        stop = visit.frame
        try:
            while frame is not stop:
                key = key, id(frame.f_code), frame.f_lasti
                frame = frame.f_back
        except AttributeError:  # the top of the stack
            self._drop_interrupted()
            return self.next(op, caller)
        spot = self.latest.shortcuts.get(key)
        if spot is None:
            spot = self._find(op, caller)
            if spot in self.latest.followers:
                self.latest.shortcuts[key] = spot
                self._befriend(spot, caller)
            else:
                self.latest.followers.add(spot)
                self.is_new, self.before_new = True, self.latest
        self.latest = spot
        self.passed.add(spot)
        return spot

    def _befriend(self, spot: Spot, caller: FrameType) -> None:
        latest = self.latest
        # No finding names the line that turns gradients back on.
        is_told_apart = (
            spot.is_users
            or spot.line == latest.line
            or (spot.op.handling == "grad-mode" and not spot.grad)
        )
        if (
            is_told_apart
            and spot.weight <= WEIGHTY
            and not (spot.is_tracked and (spot.casts or self.visit.parent is None))
        ):
            key = spot.op, self.visit.spot, id(caller.f_code), caller.f_lasti, is_grad_enabled()
            # One that two paths lead to needs the walk.
            is_taken = latest.neighbours.get(key, spot) is not spot
            latest.neighbours[key] = _AMBIGUOUS if is_taken else spot

    def enter(self, module: nn.Module, hook: FrameType) -> Visit | None:
        """`hook` is the frame that runs its hooks. Gives None inside a module that is lifted."""
        visit, frame = self.visit, cast(Any, hook).f_back.f_back
        syncs = vars(module).get(internals.SYNCS_GRADIENTS)
        kind = type(module), module.training, syncs, is_grad_enabled(), any_autocast()
        key: object = kind
        stop = visit.frame
        try:
            while frame is not stop:
                key = key, id(frame.f_code), frame.f_lasti
                frame = frame.f_back
        except AttributeError:
            self._drop_interrupted()
            return self.enter(module, hook)
        if visit.lifted:
            return None
        spot = visit.spot.shortcuts.get(key)
        if spot is None:
            spot = self._find(self._module_call, hook, *kind)
            spot.training, spot.unsynced = module.training, syncs is False
            visit.spot.shortcuts[key] = spot
        visit = self.visit = Visit(module, spot, visit, hook)
        return visit

    def leave(self) -> None:
        visit = self.visit
        visit.frame, self.visit = None, visit.parent or visit
        if visit.lifted is not None:
            internals.push_mode(visit.lifted)

    def leave_all(self) -> None:
        """The block has ended, so the mode stays off."""
        while self.visit.parent is not None:
            self.visit.lifted = None
            self.leave()

    def forget(self) -> None:
        """Spots point at each other, and through their stills at the program's globals."""
        for spot in (self.visit.spot, *self._known.values()):
            spot.followers.clear()
            spot.shortcuts.clear()
            spot.neighbours.clear()
            spot.frame = spot.relay = cast(FrameType, None)
        self._known.clear()
        self.visit.frame = None

    def _drop_interrupted(self) -> None:
        """Torch runs no hook when an interrupt ends a forward."""
        visit = self.visit
        if visit.parent is None:  # the block was entered by a function that has since returned
            visit.spot.frame = cast(FrameType, None)
        self.leave()

    def _find(self, op: Op, caller: FrameType, *kind: object) -> Spot:
        """By positions in the source, since Python moves a hot call to another instruction."""
        visit, frames = self.visit, _frames(caller, self.visit.frame)
        places = [(id(each.f_code), _position(each.f_code, each.f_lasti)) for each in frames]
        key = op, visit.spot, kind or (is_grad_enabled(), any_autocast()), *places
        if (spot := self._known.get(key)) is None:
            still = cast(FrameType, self._stills(caller, visit.frame, visit.spot.frame))
            spot = Spot(op, still, len(self._known) + 1)
            authors = (self._stack.describe(each).author for each in frames[3:4])
            spot.is_direct = "user" in authors
            users = [
                n for n, each in enumerate(frames) if self._stack.describe(each).author == "user"
            ]
            spot.line = (visit.spot, *places[users[0] :]) if users else visit.spot.line
            names = (each.f_code.co_qualname for each in frames)
            spot.in_loader = visit.spot.in_loader or frame_names.FETCH in names
            is_inside = any(each.f_code is frame_names.CHECKPOINT for each in frames)
            spot.is_checkpointed = visit.spot.is_checkpointed or is_inside
            spot.is_users = users[:1] == [0]
            spot.grad, spot.inference = is_grad_enabled(), torch.is_inference_mode_enabled()
            spot.in_function, spot.casts = internals.inside_function(), devices.autocasts()
            if len(self._known) >= _MOST:
                self._known.clear()
            self._known[key] = spot
        return spot

    def _stills(
        self, innermost: FrameType | None, stop: FrameType | None, back: FrameType | None
    ) -> FrameType | None:
        for frame in reversed(_frames(innermost, stop)):
            is_clip = self._stack.describe(frame).housekeeping == "clip"  # whose limit is read
            back = cast(FrameType, _Still(frame, back, is_clip))
            self._stack.stands_for(back, frame)
        return back


def _frames(frame: FrameType | None, stop: FrameType | None) -> list[FrameType]:
    frames = []
    while frame is not None and frame is not stop:
        frames.append(frame)
        frame = frame.f_back
    return frames


@lru_cache(maxsize=1 << 14)
def _position(code: CodeType, lasti: int) -> object:
    return next(islice(code.co_positions(), lasti // 2, None))
