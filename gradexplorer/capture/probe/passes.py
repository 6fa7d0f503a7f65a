"""Tapes the tracked work of one forward pass, and keeps it on the host until the block ends."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.tape.player import Player, conditions
from gradexplorer.capture.tape.script import Entry, Script, Slot
from gradexplorer.capture.tape.shedding import shed
from gradexplorer.capture.tape.spots import Visit
from gradexplorer.capture.tape.tape import Begun, Tape
from gradexplorer.capture.torch_api import devices, internals
from gradexplorer.model.trace import Call
from gradexplorer.operations import has

_MOST_ENTRIES = 20_000


@dataclass(slots=True)
class Kept:
    entries: list[Entry] = field(default_factory=list)
    obstacle: str = ""  # why it cannot be replayed
    whole: bool = True  # False if a tracked tensor came from work that is not on it
    size: int = 0  # of its copies, in bytes


class ForwardPass:
    def __init__(self, parts: Parts) -> None:
        self._spots, self._value_of = parts.spots, parts.tensors.current
        self._tape, self._obstacle = Tape(parts.tensors.leaves), ""
        self._tape.copies_weights, self._tape.is_probed = True, True
        self._nowhere = Visit(None, parts.spots.latest, None, None)  # so that no module is held

    def begin(
        self, args: Any, kwargs: Any, targets: list[Tensor], state: Tensor | None
    ) -> Begun | None:
        tape, traits = self._tape, self._spots.latest.op.traits
        tensors = tensors_in([*args, *kwargs.values()])
        is_taped = bool(tensors) and torch.is_grad_enabled() and "detaches" not in traits
        regroups = (
            is_taped
            and "regroups" in traits
            and tensors[0].ndim > 2
            and tensors[0].is_floating_point()
        )
        is_taped = is_taped and (regroups or any(each.requires_grad for each in tensors))
        if not is_taped or (targets and tensors[0].is_leaf and tensors[0].requires_grad):
            for target in targets:
                tape.before_write(target, is_replayed=False)
            return None
        self._obstacle = self._obstacle or _obstacle_in(traits, args, tensors)
        if self._obstacle:
            return None
        begun = tape.weakly(args), tape.weakly([kwargs])[0], (tensors, state)
        for target in targets:
            tape.before_write(target)
        return begun

    def end(self, begun: Begun, result: Any, call: Call | None) -> None:
        (args, kwargs, (tensors, state)), results = begun, tensors_in(result)
        is_needed = any(each.requires_grad for each in results) or result is None
        if is_needed or (call is not None and _swaps_sizes(call)):
            values = [[self._value_of(each) for each in side] for side in (tensors, results)]
            noted = args, kwargs, (call, *values, state)
            if self._tape.end(self._spots.latest, self._nowhere, noted, result):
                shed(self._tape, lambda entry: False)
                if len(self._tape.current.notes) > _MOST_ENTRIES:
                    self._obstacle = f"the forward pass has more than {_MOST_ENTRIES:,} operations"
            if self._obstacle:
                self._tape.clear()

    def keep(self) -> Kept:
        kept = Kept(
            Script([self._tape.current], self._tape.leaves, may_cut=True).entries, self._obstacle
        )
        for entry in kept.entries:
            entry.call, given, entry.values, state = entry.remark
            entry.note = (*entry.note[:5], state)
            for slots, values in ((entry.inputs, given), (entry.outputs, entry.values)):
                for slot, value in zip(slots, values, strict=False):
                    slot.value = slot.value or value
        made = {slot for entry in kept.entries for slot in entry.outputs if slot.given is None}
        with internals.without_dispatch_modes():
            for slot in {slot for entry in kept.entries for slot in entry.inputs} - made:
                _move_to_host(slot, kept)
        return kept


def play(player: Player, entry: Entry) -> None:
    with conditions(entry.spot):
        player.run(entry, *player.arguments(entry))


def _move_to_host(slot: Slot, kept: Kept) -> None:
    real, given = slot.real, slot.given
    kept.whole &= real is not None
    if given is None:
        kept.obstacle = "part of the forward pass was out of sight"
        return
    tracks = real is not None and real.requires_grad and real.is_leaf
    slot.is_weight = tracks or isinstance(real, nn.Parameter)
    slot.device, given = given.device, given.detach()
    # Frozen matrices are most of a fine-tuned model, and a replay only reads them.
    if not slot.is_weight or tracks or given.ndim < 2:
        given = given.to("cpu", copy=True).requires_grad_(tracks)
        kept.size += given.nbytes
    slot.real, slot.given, slot.saved = given, given, None


def _obstacle_in(traits: Any, args: Any, tensors: list[Tensor]) -> str:
    on_device = not tensors[0].is_cpu
    if "collective" in traits or (on_device and devices.is_capturing(tensors[0].device)):
        return "the forward pass uses a collective or a CUDA graph"
    if on_device and "recurrent" in traits and any(type(each) is float and each for each in args):
        return "the random state of an RNN's dropout cannot be restored"
    if not all(internals.is_readable(t) and t.layout is torch.strided for t in tensors):
        return "the forward pass uses sparse, nested or other special tensors"
    return ""


def _swaps_sizes(call: Call) -> bool:
    """A reshape of the data into the shape that a transpose would give."""
    if not (has(call, "regroups") and call.inputs and call.outputs):
        return False
    old, new = call.inputs[0].shape or (), call.outputs[0].shape or ()
    return old != new and sorted(old) == sorted(new)
