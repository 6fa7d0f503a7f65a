"""Compares what two runs do once their gradients agree: what is in `.grad`, and the update."""

from __future__ import annotations

import math
from collections.abc import Iterator

from gradexplorer.comparison.causes import Cause
from gradexplorer.comparison.figures import gradient_gap, share_of_noise
from gradexplorer.comparison.ledger import GROWTH, Ledger
from gradexplorer.comparison.side import Side
from gradexplorer.diagnosis.words import number
from gradexplorer.model.contrast import Gap, StepPair
from gradexplorer.model.learning import Update
from gradexplorer.model.trace import Event, Leaf, LeafState, Site, Stats, Step, Trace

_SPACING = {"bfloat16": 2**-7, "float16": 2**-10, "float64": 2**-52}  # of numbers near 1
_FLOAT32_SPACING = 2**-23
_ADAPTIVE_SIZE_ERROR = 0.2
_SAMPLING_ERROR = 0.1  # of an update's size, where the two layouts gave other samples
_SETTINGS = {"learning_rate": "the learning rate", "eps": "`eps`", "weight_decay": "weight decay"}


def states_of(pair: StepPair) -> Iterator[tuple[Leaf, LeafState, LeafState]]:
    for new, old in pair.leaves.items():
        if old in pair.before.leaves and new in pair.after.leaves:
            yield new, pair.before.leaves[old], pair.after.leaves[new]


def compare_grads(pair: StepPair, sides: tuple[Side, Side], ledger: Ledger, blame: int) -> int:
    """`.grad` also holds what earlier passes left. `blame` is for what this pass brought."""
    if not all(side.has_gradients for side in sides):
        return blame
    found = 0
    for leaf, old, new in states_of(pair):
        allowed = ledger.allowed(ledger.gradient_noise.get(leaf, 0.0))
        in_order = sides[0].gradient_in_order(old.grad) and sides[1].gradient_in_order(new.grad)
        if (gap := gradient_gap(old.grad, new.grad, allowed, in_order)) is None:
            continue
        if holds_nothing(old.grad) and holds_nothing(new.grad):
            gap = Gap(0.0, False, True)
        pair.grad_gaps[leaf] = gap
        if gap.differs and not blame:
            cause = Cause("leftover", pair, figures=(old.before, new.before), leaves=[leaf])
            cause.sites = (
                _site_of(pair.before, "clear", "backward"),
                _site_of(pair.after, "backward"),
            )
            cause.gap, cause.values, cause.matters = gap, (old.value, new.value), True
            found = ledger.causes.add(cause, "leftover")
    return blame | found


def compare_updates(pair: StepPair, sides: tuple[Side, Side], ledger: Ledger) -> int:
    if any(side.failure for side in sides):
        return 0
    found, steps = 0, (_optimizer_steps(pair.before), _optimizer_steps(pair.after))
    for leaf, old, new in states_of(pair):
        events = steps[0].get(pair.leaves[leaf]), steps[1].get(leaf)
        cause = _of_presence(pair, *events) or _of_size(pair, leaf, old, new, events, ledger)
        if cause is not None:
            cause.leaves, cause.values, cause.matters = [leaf], (old.value, new.value), True
            pair.update_gaps[leaf] = cause.gap or Gap(math.inf, True, False)
            found |= ledger.causes.add(cause, (cause.sites, cause.detail))
    return found


def update_site(trace: Trace, by_step: int) -> Site | None:
    """The line of the latest update that was kept."""
    events = [event for step in trace.steps if step.index <= by_step for event in step.updates]
    return events[-1].site if events else None


def holds_nothing(grad: Stats | None) -> bool:
    return grad is None or grad.health == "zero"


def _site_of(step: Step, *kinds: str) -> Site | None:
    sites = (event.site for kind in kinds for event in step.events if event.kind == kind)
    return next(sites, None)


def _optimizer_steps(step: Step) -> dict[Leaf, Event]:
    return {leaf: event for event in step.updates for leaf in event.leaves}


def _of_presence(pair: StepPair, old: Event | None, new: Event | None) -> Cause | None:
    if (old is None) == (new is None):
        return None
    sites = (
        (old.site if old else None),
        new.site if new else _site_of(pair.after, "step", "backward"),
    )
    detail = "only after is it updated" if new else "only before is it updated"
    return Cause("update", pair, sites=sites, detail=detail)


def _of_size(
    pair: StepPair,
    leaf: Leaf,
    old: LeafState,
    new: LeafState,
    events: tuple[Event | None, Event | None],
    ledger: Ledger,
) -> Cause | None:
    if events[0] is None or events[1] is None:
        return None
    setting, sites = _setting_changed(pair, old, new, (events[0], events[1]))
    if old.update is None or new.update is None:
        # A clip that never bites changes nothing, and here the size cannot tell.
        counts = setting and "clip" not in setting
        return Cause("update", pair, sites=sites, detail=setting) if counts else None
    noise = ledger.gradient_noise.get(leaf, 0.0)
    # Adam takes a whole step on an element whose gradient is only rounding error.
    adapts = noise and new.update.group.eps is not None
    error = math.sqrt(max(noise, share_of_noise(old.grad, new.grad))) if adapts else noise
    moved = new.update.size / (max(new.update.weight, new.update.size) or 1.0)
    ledger.update_noise[leaf] = ledger.update_noise.get(leaf, 0.0) + min(error, 0.5) * moved
    allowed = ledger.allowed(noise)
    if not setting or "clip" in setting:
        allowed = max(allowed, min(GROWTH * error, _ADAPTIVE_SIZE_ERROR) if adapts else 0.0)
        allowed = max(allowed, _SAMPLING_ERROR if new.update.sampled and not setting else 0.0)
    elif not ledger.is_lenient:
        allowed = GROWTH * noise
    dtypes = leaf.dtype, pair.leaves[leaf].dtype
    gap = _gap(old.update, new.update, allowed, 0.0 if setting and not noise else _spacing(dtypes))
    return Cause("update", pair, gap=gap, sites=sites, detail=setting) if gap.differs else None


def _spacing(dtypes: tuple[str, ...]) -> float:
    return max(_SPACING.get(dtype, _FLOAT32_SPACING) for dtype in dtypes)


def _gap(old: Update, new: Update, allowed: float, spacing: float) -> Gap:
    """A small update is rounded to the spacing of its weight."""
    if not (math.isfinite(old.size) and math.isfinite(new.size)):
        return Gap(math.inf, math.isfinite(old.size) or math.isfinite(new.size), False)
    offset, size = abs(new.size - old.size), max(old.size, new.size)
    differs = offset > allowed * size + spacing * new.weight
    return Gap(size and offset / size, differs, False, new.size / old.size if old.size else None)


def _setting_changed(
    pair: StepPair, old: LeafState, new: LeafState, events: tuple[Event, Event]
) -> tuple[str, tuple[Site | None, Site | None]]:
    """What is known to differ about two updates, and the lines that set it."""
    steps = events[0].site, events[1].site
    was, now = events[0].optimizer, events[1].optimizer
    if was is None or now is None:
        return "", steps
    made = was.site or steps[0], now.site or steps[1]
    if was.name != now.name:
        return f"the optimizer is `{now.name}` where it was `{was.name}`", made
    for setting, words in _SETTINGS.items():
        if old.update and new.update:
            values = getattr(old.update.group, setting), getattr(new.update.group, setting)
        elif setting == "learning_rate" and was.steps == now.steps:
            values, words = (was.learning_rate, now.learning_rate), "the last learning rate"
        else:
            continue
        if None not in values and not math.isclose(values[0], values[1], rel_tol=1e-6):
            scheduled = setting == "learning_rate" and was.given_rate == now.given_rate
            scheduled &= pair.after.index > 0
            change = f"{words} is {values[1]:g} where it was {values[0]:g}"
            return change, steps if scheduled else made
    clips = [
        next((e for e in s.events if e.kind == "clip"), None) for s in (pair.before, pair.after)
    ]
    limits = ["not clipped" if e is None else f"clipped to {number(e.limit or 0)}" for e in clips]
    if limits[0] != limits[1]:
        sites = clips[0].site if clips[0] else steps[0], clips[1].site if clips[1] else steps[1]
        return f"the gradients are {limits[1]} where they were {limits[0]}", sites
    return "", made
