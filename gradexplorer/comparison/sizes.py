"""Says how large a difference is, and what follows from it."""

from __future__ import annotations

import math

from gradexplorer.comparison.causes import Cause
from gradexplorer.diagnosis.words import counted, names_of, number, trouble
from gradexplorer.model.contrast import Gap
from gradexplorer.model.trace import Stats, scalar_of

_WORTH_QUOTING = 1e-6  # a lower bound that is smaller says nothing


def times(factor: float) -> str:
    """Such as "4 times" or "1/4 of"."""
    if 0 < factor < 0.75 and math.isclose(1 / factor, round(1 / factor), rel_tol=1e-3):
        return f"1/{round(1 / factor):,} of"
    digits = 3 if abs(factor - 1) > 0.05 else 2 - math.floor(math.log10(abs(factor - 1) or 1))
    return f"{factor:,.0f} times" if abs(factor) >= 1e3 else f"{factor:.{digits}g} times"


def by_how_much(gap: Gap | None, old: Stats | None, new: Stats | None) -> str:
    """What follows a subject in the singular, such as "is 4 times what it was"."""
    if old is None or new is None:
        return "differs" if old is new else "is now None" if old else "is no longer None"
    numbers = scalar_of(old), scalar_of(new)
    if numbers[0] is not None and numbers[1] is not None:
        was, now = two_numbers(numbers[0], numbers[1])
        return f"is {now} where it was {was}" + (
            f", {times(gap.factor)} that" if gap and gap.factor else ""
        )
    if old.count != new.count:
        return f"has {counted(new.count, 'element')} where it had {old.count:,}"
    if (old.nan, old.inf) != (new.nan, new.inf):
        return f"is {trouble(new)}" if new.non_finite else f"is no longer {trouble(old)}"
    if gap is None or math.isinf(gap.error):
        return "differs"
    if gap.factor:
        return f"is {times(gap.factor)} what it was"
    if not (old.norm and new.norm):
        return "is no longer all zeros" if new.norm else "is now all zeros"
    if gap.in_order and gap.error > 1e-3 and _same_spread(old, new):
        return "holds the same numbers in other places"
    if gap.about is not None:
        return f"differs by about {percent(gap.about)}"
    least = f"by at least {percent(gap.size)}" if gap.size >= _WORTH_QUOTING else ""
    is_sampled = gap.in_order and len(old.sample) and len(new.sample)
    parts = "in a few of its elements" if is_sampled else "", least
    return f"differs {', '.join(filter(None, parts))}".strip()


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def two_numbers(old: float, new: float) -> tuple[str, str]:
    """With enough digits to tell them apart."""
    for digits in range(4, 13):
        if (texts := (f"{old:.{digits}g}", f"{new:.{digits}g}"))[0] != texts[1]:
            return texts
    return number(old), number(new)


def _same_spread(old: Stats, new: Stats) -> bool:
    extremes = (old.min, old.max, old.zeros) == (new.min, new.max, new.zeros)
    return extremes and math.isclose(old.norm, new.norm, rel_tol=1e-5)


def common_factor(cause: Cause) -> float | None:
    """By which the cause multiplies all the parameters' gradients that it reaches."""
    factors = [gap.factor for gap in cause.reached.values()]
    known = sorted(filter(None, factors))
    # The gradient of a single number names a factor only if that is a whole one.
    lone = sum(math.prod(leaf.shape or ()) == 1 for leaf in cause.reached)
    if not known or len(known) < len(factors) - lone:
        return None
    return known[len(known) // 2] if math.isclose(known[0], known[-1], rel_tol=0.02) else None


def consequences(cause: Cause) -> str:
    parts = []
    if cause.loss and cause.loss[1] is not cause.values[1]:
        old, new = (scalar_of(value.stats) for value in cause.loss)
        if old is not None and new is not None:
            parts.append("The loss is {1} where it was {0}.".format(*two_numbers(old, new)))
    if cause.reached:
        parts.append(gradients_reached(cause))
    if later := cause.followers:
        parts.append(f"{counted(later, 'later value')} follow{'s' * (later == 1)} from it.")
    return " ".join(parts)


def gradients_reached(cause: Cause) -> str:
    leaves = list(cause.reached)[:: -1 if cause.reason != "totals" else 1]
    many = len(leaves) > 1
    subject = f"The gradient{'s' if many else ''} of {names_of(leaves)}"
    if factor := common_factor(cause):
        return f"{subject} {'are' if many else 'is'} {times(factor)} what {_were(many)}."
    if cause.reason in ("cut", "frozen"):
        states = cause.pair.after.leaves
        if all(leaf in states and states[leaf].grad is None for leaf in leaves):
            return f"{subject} {'are' if many else 'is'} now None."
        olds = (cause.pair.before.leaves.get(cause.pair.leaves[leaf]) for leaf in leaves)
        if all(state and state.grad is None for state in olds):
            return f"{subject} {'are' if many else 'is'} no longer None."
    return f"{subject} differ{'' if many else 's'}."


def _were(many: bool) -> str:
    return "they were" if many else "it was"
