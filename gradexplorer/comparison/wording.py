"""Turns a cause into a `Difference`: a headline, its size, its lines and what to do."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from gradexplorer.comparison.causes import VOIDING, Cause, Reason
from gradexplorer.comparison.places import places_of
from gradexplorer.comparison.sizes import (
    by_how_much,
    common_factor,
    consequences,
    times,
    two_numbers,
)
from gradexplorer.comparison.suspects import changed_constants
from gradexplorer.comparison.totals import first_loss, passes_per_update
from gradexplorer.diagnosis import words
from gradexplorer.diagnosis.words import code, counted, names_of, quote, sentences
from gradexplorer.model.contrast import Difference, DifferenceKind
from gradexplorer.model.dataflow import module_of
from gradexplorer.model.trace import Call, Failure

_SEED = "Call `torch.manual_seed(0)` {} in both runs"


class Told(NamedTuple):
    kind: DifferenceKind
    headline: str
    detail: str = ""
    help: str = ""


def difference_of(cause: Cause) -> Difference:
    told, step = _TELLERS[cause.reason](cause), cause.pair.after.index
    new, related = places_of(cause)
    voids = cause.reason in VOIDING
    repeats = f"It recurs {counted(cause.repeats, 'time')} at this line" * (
        bool(cause.repeats)
        and not (cause.leaves or cause.names)
        and not voids
        and cause.reason != "totals"
    )
    detail = sentences(told.detail, repeats, "" if voids else consequences(cause))
    when = f" in step {step:,}" if step and cause.reason not in _OF_WHOLE_RUNS else ""
    calls = () if cause.reason == "state" else (cause.new, cause.old)
    focus = next((call.outputs[0] for call in calls if call and call.outputs), None)
    return Difference(
        told.kind,
        "\n".join(filter(None, [words.capital(told.headline) + when, detail])),
        new,
        related,
        told.help,
        voids,
        cause.pair,
        focus or cause.values[1] or cause.values[0],
    )


def _operation(call: Call | None) -> str:
    """Its text or name, and its module unless that is already said."""
    if call is None:
        return "an operation from before the block"
    scope, inner = module_of(call), call.library_site
    text = quote(inner, code(call.op)) if inner else words.operation(call)
    return f"{text} in {code(scope.name)}" if scope and code(scope.name) not in text else text


def _size(cause: Cause, subject: str = "") -> str:
    old, new = cause.values
    if old and new and old.shape != new.shape and None not in (old.shape, new.shape):
        return f"{subject or _result(cause)} has the shape {new.shape} where it had {old.shape}"
    return f"{subject or _result(cause)} {by_how_much(cause.gap, *cause.figures)}"


def _result(cause: Cause) -> str:
    new = cause.values[1]
    if new is not None and cause.new is not None and new.call is cause.new:
        return "its result"
    return words.name_of(new, "what is computed from it" if new and new.call else "")


def _weights(cause: Cause) -> Told:
    return Told(
        "value",
        "the runs start from other weights",
        sentences(
            f"{words.subject(cause.leaves, 'is', 'are')} not the same at first use",
            _size(cause, names_of(cause.leaves[:1])) if cause.gap and cause.gap.factor else "",
        ),
        f"{_SEED.format('before the model is made')}, or start both from one `state_dict()` or "
        "from `copy.deepcopy(model)`. A run that has trained a model leaves it changed.",
    )


def _input(cause: Cause) -> Told:
    new = cause.values[1]
    name = code(new.name) if new and new.name else "an input"
    return Told(
        "value",
        "the runs are given other data",
        _size(cause, name),
        "Make the batch once, and give it to both runs. With a shuffling `DataLoader`, call "
        "`torch.manual_seed(0)` before each loop.",
    )


def _draws(cause: Cause) -> Told:
    return Told(
        "value",
        f"the runs draw other random numbers at {_operation(cause.new)}",
        help=f"{_SEED.format('just before the block')}. If they draw in another order, dtype or "
        "device, make the random data once and turn dropout off.",
    )


def _added(cause: Cause) -> Told:
    return Told("structure", f"{_operation(cause.new)} was added", _size(cause))


def _removed(cause: Cause) -> Told:
    return Told("structure", f"{_operation(cause.old)} was removed", _size(cause))


def _replaced(cause: Cause) -> Told:
    old, new = _operation(cause.old), _operation(cause.new)
    if old == new and cause.old and cause.new:
        old, new = code(cause.old.op), f"{code(cause.new.op)} in {new}"
    return Told("structure", f"{new} takes the place of {old}", _size(cause))


def _rewired(cause: Cause) -> Told:
    old, new = (_operands(call) for call in (cause.old, cause.new))
    takes = f"It takes {new} where it took {old}" if old != new else ""
    headline = f"{_operation(cause.new)} is given other operands"
    return Told("structure", headline, sentences(takes, _size(cause)))


def _operands(call: Call | None) -> str:
    return words.listing(
        words.name_of(value, "a tensor") for value in (call.inputs if call else ())
    )


def _constant(cause: Cause) -> Told:
    assert cause.old is not None
    assert cause.new is not None
    changes = changed_constants(cause.old, cause.new)[:3]
    old, new = (
        ", ".join(_argument(change[0], change[side]) for change in changes) for side in (1, 2)
    )
    given = f"{new} where it was given {old}" if changes else "other arguments"
    return Told("value", f"{_operation(cause.new)} is given {given}", _size(cause))


def _argument(key: int | str, given: object) -> str:
    if given is None:
        return f"no {code(key)}" if isinstance(key, str) else "nothing"
    text = f"{given:.7g}" if isinstance(given, float) else str(given)
    return code(f"{key}={text}" if isinstance(key, str) else text)


def _other_result(cause: Cause) -> Told:
    call, pair = cause.new, cause.pair
    gaps = [pair.value_gaps.get(value) for value in (call.inputs if call else ())]
    old, new = (value.dtype if value else "" for value in cause.values)
    if old != new:
        why = f"It runs in {new} where it ran in {old}"
    elif None in gaps or not all(gap and gap.in_order for gap in gaps):
        why = "Its operands could not be compared in full, so one of them may be the cause"
    elif any(gap and gap.error for gap in gaps):
        why = "Its operands differ only by rounding, which it magnifies"
    elif call is not None and call.kind != "op":
        why = "Its operands agree, so its code or its state differs"
    else:
        why = "Its operands agree. It may draw random numbers, or use another kernel"
    headline = f"{_operation(call)} gives another result"
    return Told("value", headline, sentences(why, _size(cause)))


def _parameters(cause: Cause) -> Told:
    headline = f"{words.subject(cause.leaves, 'is', 'are')} trained only {cause.detail}"
    return Told("structure", headline, "No parameter of the other run corresponds")


def _raised(cause: Cause) -> Told:
    old, new = (trace.failure for trace in cause.pair.traces)
    if new is None:
        return Told("structure", "only before raised an exception", _exception(old))
    headline = "after raised another exception" if old else "only after raised an exception"
    return Told("structure", headline, _exception(new))


def _exception(failure: Failure | None) -> str:
    text = failure.message.partition("\n")[0].partition(". ")[0][:160] if failure else ""
    return f"{code(failure.type_name)}{': ' if text else ''}{text}" if failure else ""


def _no_backward(cause: Cause) -> Told:
    return Told("structure", f"only {cause.detail} runs a backward pass")


def _length(cause: Cause) -> Told:
    detail = f"{cause.detail}. Those that both kept agree" if cause.pair.leaves else cause.detail
    return Told("structure", "the number of steps is not the same", detail)


def _cut(cause: Cause) -> Told:
    now = bool(cause.new and cause.new.cut)
    call = cause.new if now else cause.old
    assert call is not None
    assert call.cut is not None
    verb = "now stops" if now else "no longer stops"
    return Told("gradient", f"{code(call.cut.label)} {verb} the gradient", _of_cut(call, now))


def _of_cut(call: Call, now: bool) -> str:
    source = next((value for value in call.inputs if value.requires_grad), None)
    name = code(source.name) if source and source.name else ""
    return name and f"The cut {'is' if now else 'was'} just after {name}"


def _frozen(cause: Cause) -> Told:
    new = cause.values[1]
    assert new is not None
    subject = names_of(cause.leaves) or words.name_of(new, "an input")
    verb = "require" if len(cause.leaves) > 1 else "requires"
    return Told("gradient", f"{subject} {'now' if new.requires_grad else 'no longer'} {verb} grad")


def _gradient_size(cause: Cause) -> str:
    name = words.name_of(cause.values[1], "its input")
    return f"The gradient of {name} {by_how_much(cause.gap, *cause.figures)}"


def _derivative(cause: Cause) -> Told:
    headline = f"the backward of {_operation(cause.new or cause.old)} passes on another gradient"
    why = "Its operands and the gradient that it is given agree"
    return Told("gradient", headline, sentences(why, _gradient_size(cause)))


def _hook(cause: Cause) -> Told:
    name = words.name_of(cause.values[1], "a tensor")
    why = "Each of its uses sends it the same, so a hook or the argument of `backward()` differs"
    detail = sentences(why, f"It {by_how_much(cause.gap, *cause.figures)}")
    return Told("gradient", f"{name} is given another gradient", detail)


def _leftover(cause: Cause) -> Told:
    old, new = (bool(stats and stats.norm) for stats in cause.figures)
    headline = f"the `.grad` of {names_of(cause.leaves)} differs, though backward brings the same"
    if old != new:
        return Told(
            "gradient", headline, f"Only {'before' if new else 'after'} is it cleared first"
        )
    why = "What it held beforehand differs" if new else "A hook or an all-reduce changes it"
    return Told("gradient", headline, why)


def _totals(cause: Cause) -> Told:
    old, new = map(passes_per_update, cause.pair.traces)
    factor = common_factor(cause)
    how = f"are {times(factor)} what they were" if factor else "differ"
    detail = f"After sums {counted(new, 'gradient')} for an update, and before {old:,}"
    return Told(
        "gradient", f"the accumulated gradients {how}", detail, _how_to_split(cause, factor)
    )


def _how_to_split(cause: Cause, factor: float | None) -> str:
    old, new = map(passes_per_update, cause.pair.traces)
    if factor and math.isclose(factor, new / old, rel_tol=0.02):
        which = "" if new > old else ", in the run that accumulates"
        return (
            f"Divide each micro-batch's loss by {max(old, new):,}, the number accumulated{which}."
        )
    return (
        "Check that both see the same samples, and that each micro-batch's loss is weighted by its "
        "share of them. Batch normalisation and dropout depend on how a batch is split."
    )


def _update(cause: Cause) -> Told:
    gap, names = cause.gap, names_of(cause.leaves)
    size = (
        f"That of {names_of(cause.leaves[:1])} is {times(gap.factor)} what it was"
        if (gap and gap.factor)
        else ""
    )
    if cause.detail.startswith("only"):
        which = cause.detail.split()[1]
        return Told("update", f"{words.subject(cause.leaves, 'is', 'are')} updated only {which}")
    if cause.detail:
        detail = sentences(f"The gradients agree, and the update of {names} differs", size)
        return Told("update", cause.detail, detail)
    why = "The gradients agree, so the optimizer's state or settings differ, or `.grad` was edited"
    return Told("update", f"the update of {names} differs", sentences(why, size))


def _drift(cause: Cause) -> Told:
    before, after = cause.pair.traces
    step = after.step_count if cause.detail else cause.pair.after.index
    when = cause.detail or f"by step {step:,}"
    kept = {each.index for each in before.steps} & {each.index for each in after.steps}
    size = _size(cause, names_of(cause.leaves[:1]))
    headline = f"the weights differ {when}"
    if cause.pair.by_totals:
        return _drift_of_totals(cause, headline, size)
    if kept >= set(range(min(step, len(kept) + 1))):
        why = "No gradient was seen to differ, so look at the optimizer and at writes to them"
        return Told("update", headline, sentences(size, why))
    why = "That began in steps that were not both kept, and may be rounding that has grown"
    return Told("update", headline, sentences(size, why, _parted(cause)), _to_see_more(cause))


def _parted(cause: Cause) -> str:
    if cause.parted is None:
        return ""
    step, old, new = cause.parted
    return "The loss first differs in step {2:,}: it is {1} where it was {0}".format(
        *two_numbers(old, new), step
    )


def _to_see_more(cause: Cause) -> str:
    when = "they part" if cause.parted is None else f"step {cause.parted[0]:,}"
    return f"End both runs just after {when}, and give `every=1`: the last eight steps are kept."


def _losses(cause: Cause) -> Told:
    why = "That step was not kept in both runs, and it may be rounding that has grown"
    detail = sentences(_parted(cause), why)
    return Told("value", "the losses part in mid-run", detail, _to_see_more(cause))


def _turn(cause: Cause) -> Told:
    turn = cause.turn
    assert turn is not None
    old, new = two_numbers(turn.old, turn.new)
    figure = f"the {turn.figure} is {new} where it was {old}"
    if turn.stroke is None or turn.since is None:
        if turn.figure == "learning rate":
            return Told("update", f"{figure} in step {turn.step:,}", "Until then the runs agree")
        why = "Until then the runs agree, and both run the same lines in it, so its data may differ"
        advice = f"Record both runs with `start={max(turn.step - 1, 0)}`, which keeps that step."
        return Told("value", f"{figure} in step {turn.step:,}", why, advice)
    what = quote(turn.stroke.site, code(turn.stroke.what))
    given, was = _argument(1, turn.stroke.constant), _argument(1, turn.was)
    headline = f"{what} was {turn.change}"
    if turn.change == "constant":
        headline = f"{what} is given {given} where it was given {was}"
    is_absent = turn.figure == "learning rate"  # since one run took no step
    effect = "" if is_absent else f"In step {turn.step:,} {figure}"
    kind: DifferenceKind = "value" if turn.change == "constant" else "structure"
    return Told(
        kind, f"{headline} in step {turn.since:,}", sentences("Until then the runs agree", effect)
    )


def _state(cause: Cause) -> Told:
    names, many = words.listing(map(code, cause.names)), len(cause.names) > 1
    headline = f"{names} differ{'' if many else 's'} at the end"
    changed = cause.old and cause.new and changed_constants(cause.old, cause.new)
    why = {
        "grad": "Backward brings the same, so it was clipped, cleared or changed afterwards",
        "weight": "No gradient trains it, so it started otherwise or is written otherwise",
        "buffer": "A buffer is no part of the gradient, but it changes what is computed later",
    }[cause.detail]
    given = _constant(cause).headline if changed else why
    return Told("update", headline, sentences(_size(cause, code(cause.names[0])), given))


def _create_graph(cause: Cause) -> Told:
    now = bool(cause.pair.after.backward and cause.pair.after.backward.create_graph)
    headline = f"`autograd.grad()` is {'now' if now else 'no longer'} given `create_graph=True`"
    why = f"So the gradient {'now' if now else 'no longer'} flows back through its result"
    names = words.listing(map(code, cause.names))
    return Told("gradient", headline, sentences(why, names and f"That changes {names}"))


def _drift_of_totals(cause: Cause, headline: str, size: str) -> Told:
    old, new = map(first_loss, cause.pair.traces)
    factor = new / old if old and new and not math.isclose(old, new, rel_tol=1e-3) else None
    losses = (
        f"The losses of the first update add up to {times(factor)} what they did" if factor else ""
    )
    why = "To see where that began, compare runs of one or two updates"
    return Told("update", headline, sentences(size, losses, why), _how_to_split(cause, factor))


_TELLERS: dict[Reason, Callable[[Cause], Told]] = {
    "weights": _weights,
    "input": _input,
    "draws": _draws,
    "added": _added,
    "removed": _removed,
    "replaced": _replaced,
    "rewired": _rewired,
    "constant": _constant,
    "result": _other_result,
    "parameters": _parameters,
    "raised": _raised,
    "length": _length,
    "no-backward": _no_backward,
    "cut": _cut,
    "frozen": _frozen,
    "derivative": _derivative,
    "hook": _hook,
    "leftover": _leftover,
    "totals": _totals,
    "update": _update,
    "drift": _drift,
    "losses": _losses,
    "turn": _turn,
    "state": _state,
    "create-graph": _create_graph,
}
_OF_WHOLE_RUNS = (
    "weights",
    "parameters",
    "raised",
    "length",
    "drift",
    "losses",
    "state",
    "totals",
    "turn",
)
