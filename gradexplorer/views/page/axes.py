"""What a tensor's axes show, in words and as figures for the page."""

from __future__ import annotations

from gradexplorer.model.axes import Oddity, Profile, bin_width
from gradexplorer.views.numbers import encode, short
from gradexplorer.views.page.schema import AxisData

_MOST_SENTENCES = 3


def axes_data(profile: Profile, scale: float = 1.0) -> list[AxisData]:
    return [
        {
            "size": axis.size,
            "width": bin_width(axis.size),
            "norms": [encode(norm / scale) for norm in axis.norms],
            "zeros": list(map(_share, axis.zeros)),
            "broken": list(map(_share, axis.broken)),
        }
        for axis in profile.axes
    ]


def in_words(profile: Profile | None, subject: str) -> list[str]:
    """`subject` is such as "The gradient"."""
    oddities, sentences = profile.oddities if profile else (), []
    for kind, word in (("nan", "NaN"), ("inf", "Inf")):
        if places := [_place(each) for each in oddities if each.kind == kind]:
            sentences.append(f"{subject} has {word} only at {', and '.join(places)}.")
    for each in oddities:
        if each.kind in ("zero", "not zero"):
            where = "at" if each.kind == "zero" else "except at"
            sentences.append(f"{subject} is zero {where} {_place(each)}.")
    for each in (each for each in oddities if each.kind == "large"):
        times = f"{each.factor:,.0f}" if each.factor < 1e6 else short(each.factor, 2)
        sentences.append(f"{subject} is {times} times as large at {_place(each)} as at any other.")
    return sentences[:_MOST_SENTENCES]


def differences(profile: Profile) -> list[str]:
    """Of a tensor that is 1 where two others differ."""
    places = [
        f"{'only' if each.kind == 'not zero' else 'everywhere but'} at {_place(each)}"
        for each in profile.oddities
        if each.kind in ("zero", "not zero")
    ]
    return [f"They differ {place}." for place in places[:_MOST_SENTENCES]]


def _place(oddity: Oddity) -> str:
    parts = []
    for first, last in oddity.runs:
        is_range = last - first > 1
        parts += (
            [f"{first:,} to {last:,}"] if is_range else [f"{n:,}" for n in range(first, last + 1)]
        )
    if more := oddity.count - sum(last - first + 1 for first, last in oddity.runs):
        parts.append(f"{more:,} more")
    listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
    return f"{'index' if oddity.count == 1 else 'indices'} {listed} of dimension {oddity.axis}"


def _share(share: float) -> float:
    """Only none is 0, and only all is 1."""
    return float(f"{share:.3g}") if share < 0.999 or share == 1 else 0.999
