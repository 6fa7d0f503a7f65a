"""Plans a replay, and runs it once unrecorded, to see that it gives what the program got."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.identity.leaves import Leaves
from gradexplorer.capture.pacing.lookout import Taped
from gradexplorer.capture.stats.norms import norms_of
from gradexplorer.capture.tape.player import Player, conditions
from gradexplorer.capture.tape.script import Entry, Script, Slot, is_spoilt
from gradexplorer.capture.tape.shedding import spoilt_among
from gradexplorer.capture.tape.spots import CALM, OPENING
from gradexplorer.capture.tape.tape import Note, Saved, Tape
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import NO_GRADIENT, Leaf

# Relative. Kernels may add in any order, and a replay casts each use of a weight on its own.
_SAME, _SAME_IN_16_BITS = 1e-3, 5e-2
_NOISE = 1e-2  # of the largest norm: a smaller one is held to the error of one that size
_CALM_CALLS = 32  # of a calm stretch, that are replayed for their own sake
_SHORT, _LONG = 64, 1024  # entries that are replayed to show where data came from: unasked, asked
_HALVES = torch.float16, torch.bfloat16


@dataclass(slots=True, eq=False)
class Plan:
    script: Script
    entries: list[Entry]
    passes: dict[Entry, Taped]  # the backward calls, with what each gave
    alive: dict[Slot, Tensor]  # the program's own tensors, which take over the replay's records
    checked: Iterable[Slot] = ()  # those of them that must agree
    error: BaseException | None = None  # that its last entry must raise
    # The passes whose `.grad` also held other passes' or other ranks' gradients.
    mixed: set[Entry] = field(default_factory=set)


def has_begun(tape: Tape) -> bool:
    """Whether the forward pass of a step is under way."""
    return any(note[0].weight == OPENING for note in tape.current.notes)


def plan_of_steps(
    tape: Tape, steps: Sequence[Taped], is_running: bool, is_cut_short: bool
) -> Plan | None:
    """For the latest finished steps, and all that has come since. A call or an error may cut in."""
    stretches = [*tape.earlier, tape.current]
    if len(steps) >= len(stretches):
        return None
    first = len(stretches) - len(steps) - 1
    start = sum(len(each.notes) for each in stretches[:first]) + _opening(stretches[first].notes)
    if any(_is_lost(saved) for each in stretches[first + 1 :] for saved in each.saved):
        return None
    shares_graphs = any(
        note[0].weight == OPENING and not note[0].opens_afresh for note in stretches[first].notes
    )
    skipped = 0 if shares_graphs else first
    start -= sum(len(each.notes) for each in stretches[:skipped])
    stretches = stretches[skipped:]
    notes = [note for each in stretches for note in each.notes]
    idle, since = _idle_positions(notes), len(notes) - len(tape.notes)
    epilogue = {
        n: notes[n]
        for n in range(since, len(notes))
        if notes[n][0].weight == CALM and n not in idle
    }
    if len(epilogue) > _CALM_CALLS and not (
        is_running or is_cut_short or spoilt_among(epilogue.values())
    ):
        idle.update(epilogue)  # an evaluation like one that was analysed
    ends_in_backward = any(note[0].op.handling == "backward" for note in tape.notes)
    script = Script(
        stretches,
        tape.leaves,
        start,
        idle.__contains__,
        lends_from=math.inf if ends_in_backward else since,
    )
    own = [entry for entry in script.entries if entry.position >= start]
    by_note = {id(each.note): each for each in steps}
    passes = {entry: by_note[id(entry.note)] for entry in own if id(entry.note) in by_note}
    alive = script.alive()
    made = (slot for entry in own for slot in entry.outputs if slot in alive)
    spoilt = spoilt_among(entry.note for entry in own if entry.spot.weight == CALM)
    wanted = [s for s in made if alive[s].requires_grad or any(alive[s] is x for x in spoilt)]
    # Until its backward pass, a step has no figures to go by but the tensors that it has made.
    running = (e for e in own if is_running and e.position >= since and e.spot.is_tracked)
    checked = [slot for entry in running for slot in entry.outputs if slot in alive]
    roots = {*_worth_replaying(own), *own[-1:]}
    return Plan(script, script.needed(roots, wanted), passes, alive, checked)


def plan_of_calm_work(tape: Tape, operands: list[Tensor], is_unseen: bool) -> Plan | None:
    """For what is spoilt, and for `operands`, which a call that is new or has raised takes.

    If none of the work was analysed, as it is when skimming begins, then for all, if that is short.
    """
    idle = _idle_positions(tape.notes)
    calm = {
        n: note for n, note in enumerate(tape.notes) if note[0].weight == CALM and n not in idle
    }
    spoilt, is_short = spoilt_among(calm.values()), is_unseen and 0 < len(calm) <= _SHORT
    asked = {id(each) for each in operands if each.is_floating_point()}
    results = (note[4]() if callable(note[4]) else note[4] for note in calm.values())
    if not (spoilt or is_short or (asked and not asked.isdisjoint(map(id, results)))):
        return None
    script = Script([tape.current], tape.leaves, 0, lambda position: position not in calm)
    alive = script.alive()
    urgent = [s for s, tensor in alive.items() if any(tensor is each for each in spoilt)]
    wanted = [*urgent, *(s for s, tensor in alive.items() if is_short or id(tensor) in asked)]
    if len(entries := script.needed((), wanted)) > _LONG:
        entries = script.needed((), urgent)
    return Plan(script, entries, {}, alive, urgent) if entries else None


def rehearse(plan: Plan, leaves: Leaves, is_distributed: bool) -> bool:
    """Whether it agrees with the program. Takes what cannot be run out of the plan."""
    player, played = Player(plan.entries, plan.alive), list[Entry]()
    hides_grads, tolerance = False, _SAME
    for entry in plan.entries:
        spot = entry.spot
        try:
            if hides_grads and spot.op.handling == "get-grad" and not spot.housekeeping:
                continue  # the copy's is not what the program read
            with conditions(spot):
                args, kwargs = player.arguments(entry)
                held = _norms(_grads(player, leaves)) if entry in plan.passes else {}
                result = None if spot.op.handling == "update" else player.run(entry, args, kwargs)
        except Exception as error:
            if plan.error is not None and entry is plan.entries[-1]:
                plan.entries = [*played, entry]
                return type(error) is type(plan.error) and _gist(error) == _gist(plan.error)
            if _is_essential(entry, plan):
                return False
            continue
        if any(each.dtype in _HALVES for each in tensors_in(result)):
            tolerance = _SAME_IN_16_BITS
        if (taped := plan.passes.get(entry)) is not None:
            grads = (
                _grads(player, leaves)
                if taped.accumulates
                else _results(player, leaves, args, result)
            )
            verdict = _compare(taped, args[0], grads, held, tolerance, is_distributed)
            if verdict is None:
                return False
            plan.mixed.update([] if verdict else [entry])
            hides_grads = not verdict or taped.step.scale is not None
        played.append(entry)
        player.release(entry)
    plan.entries = played
    plan.alive = _agreeing(plan.alive, player, tolerance)
    return plan.error is None and all(slot in plan.alive for slot in plan.checked)


def _opening(notes: list[Note]) -> int:
    spots = [note[0] for note in notes]
    opening = (place for place, spot in enumerate(spots) if spot.weight == OPENING)
    tracked = (place for place, spot in enumerate(spots) if spot.is_tracked)
    return next(opening, next(tracked, max(len(notes) - 1, 0)))


def _is_lost(saved: Saved) -> bool:
    return saved.how == "flat" and saved.copy is None and bool(saved.tensors)


def _idle_positions(notes: list[Note]) -> set[int]:
    """Those at which a loader made the samples of a batch that is finite, and is held."""
    idle, calm = set[int](), list[int]()
    for position, note in enumerate([*notes, None]):
        if note is not None and note[0].weight == CALM:
            calm.append(position)
            continue
        batches = [each for each in calm if notes[each][0].collates]
        if batches and not any(is_spoilt(notes[each][4]) for each in batches):
            fetched = (each for each in calm if each < batches[-1] and notes[each][0].in_loader)
            idle.update(each for each in fetched if not notes[each][0].collates)
        calm = []
    return idle


def _worth_replaying(entries: list[Entry]) -> Iterator[Entry]:
    calm = 0
    for entry in entries:
        calm = calm + 1 if entry.spot.weight == CALM else 0
        if calm <= _CALM_CALLS:
            yield entry


def _is_essential(entry: Entry, plan: Plan) -> bool:
    """Without it the step would seem not to have been trained."""
    deed = entry.spot.deed
    is_update = entry.spot.op.handling == "update" or bool(deed and deed.kind == "update")
    return entry in plan.passes or (is_update and bool(plan.passes))


def _gist(error: BaseException) -> str:
    return str(error)[:40]


def _grads(player: Player, leaves: Leaves) -> dict[Leaf | None, Tensor | None]:
    return {leaves.find(slot.real): copy.grad for copy, slot in player.weights.values()}


def _results(player: Player, leaves: Leaves, args: Any, result: Any) -> dict[Leaf | None, Any]:
    reals = {id(copy): slot.real for copy, slot in player.weights.values()}
    pairs = zip(tensors_in(args[1]), result, strict=False)
    return {leaves.find(reals[id(copy)]): grad for copy, grad in pairs if id(copy) in reals}


def _norms(tensors: dict[Any, Tensor | None]) -> dict[Any, float | None]:
    there = {key: tensor for key, tensor in tensors.items() if tensor is not None}
    return dict(zip(there, norms_of(list(there.values()), ())[0], strict=True))


def _compare(
    taped: Taped,
    roots: Any,
    grads: dict[Leaf | None, Tensor | None],
    held: dict[Leaf, float | None],
    tolerance: float,
    is_distributed: bool,
) -> bool | None:
    """True if the figures are the step's own, False if other gradients explain them, else None."""
    step, scale, norms = taped.step, taped.step.scale or 1.0, _norms(grads)
    root = next((each for each in tensors_in(roots) if each.numel() == 1), None)
    loss = norms_of([], [root])[1][0]
    if step.loss is not None and not _is_close(loss, step.loss * scale, tolerance, 1e-6):
        return None
    floor = _NOISE * scale * max(filter(math.isfinite, step.norms.values()), default=0.0)
    differing = [
        (leaf, norm * scale, norms.get(leaf) or 0.0)
        for leaf, norm in step.norms.items()
        if norm != NO_GRADIENT
        and not _is_close(norms.get(leaf, 0.0), norm * scale, tolerance, floor)
    ]
    if any(leaf in norms and leaf not in held for leaf in step.starved):
        return None
    for leaf, real, replayed in () if is_distributed else differing:
        slack = taped.earlier.get(leaf, 0.0) + (held.get(leaf) or 0.0)
        both_finite = math.isfinite(real + replayed)
        is_explained = abs(real - replayed) <= slack * (1 + tolerance) + tolerance * max(
            real, floor
        )
        if not (is_explained and both_finite) and not (
            math.isnan(slack) or (both_finite and math.isinf(slack))
        ):
            return None
    return not differing


def _is_close(one: float | None, other: float | None, tolerance: float, floor: float) -> bool:
    if one is None or other is None:
        return one is other
    if not (math.isfinite(one) and math.isfinite(other)):
        return not math.isfinite(one) and not math.isfinite(other)
    return abs(one - other) <= tolerance * max(abs(one), abs(other), floor)


def _agreeing(alive: dict[Slot, Tensor], player: Player, tolerance: float) -> dict[Slot, Tensor]:
    pairs = {
        s: (real, player.tensors[s])
        for s, real in alive.items()
        if s in player.tensors and internals.is_readable(real)
    }
    alike = {s: p for s, p in pairs.items() if (p[0].shape, p[0].dtype) == (p[1].shape, p[1].dtype)}
    one, other = (_norms({s: _as_floats(p[side]) for s, p in alike.items()}) for side in (0, 1))
    return {s: alive[s] for s in alike if _is_close(one[s], other[s], tolerance, 1e-6)}


def _as_floats(tensor: Tensor) -> Tensor:
    tensor = tensor.detach()
    return tensor if tensor.is_floating_point() or tensor.is_complex() else tensor.float()
