"""Puts the user's names and the recorded numbers into sentences."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable
from itertools import takewhile

import numpy as np

from gradexplorer.model.trace import Call, Leaf, Site, Stats, Value
from gradexplorer.operations import has
from gradexplorer.operations.lineage import batch_of
from gradexplorer.operations.spelling import operand_texts, plain_name

_LONGEST_QUOTE = 52
_NAMED = 2
_ROWS = 5
_LONGEST_PATH = 56


def code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def quote(site: Site | None, otherwise: str) -> str:
    """The expression at a site, if it is short enough for a sentence."""
    if site is not None and 0 < len(site.expression) <= _LONGEST_QUOTE:
        return code(site.expression)
    return otherwise


def operation(call: Call | None) -> str:
    if call is None:
        return "an operation that ran before the block"
    scope, inner = call.scope, call.library_site
    in_layer = scope is not None and scope.kind == "module" and call.site is scope.site
    if inner is not None and call.kind == "op" and (inner.operands or not in_layer):
        is_own_line = inner.operands or not inner.callee
        text = quote(inner, code(call.op)) if is_own_line else code(inner.callee)
        return f"{text} in {function_at(inner)}"
    if scope is not None and in_layer:
        kind = "" if scope.name == scope.type_name else f" ({scope.type_name})"
        return code(scope.name) + kind
    return quote(call.site, code(call.op))


def bare_name(call: Call | None) -> str:
    """Without the expression that it was applied to, for advice to take it out."""
    whole = operation(call)
    return code(call.op) if call is not None and whole == quote(call.site, "") else whole


def function_at(site: Site) -> str:
    return code(site.function.partition(".<")[0].removeprefix("<module>") or site.label)


def name_of(value: Value | None, otherwise: str = "") -> str:
    if value is None:
        return otherwise
    if name := value.name or value.library_name:
        return code(name)
    call = value.call
    if call is None or call.kind == "update":
        return otherwise or "its input"
    if not call.via and (quoted := quote(call.site, "")):
        return quoted
    if call.library_site and call.library_site.operands:
        if has(call, "brings-data") and (given := _data_given(call.library_site)):
            return code(given)
        if quoted := quote(call.library_site, ""):
            return quoted
    return otherwise or f"the result of {operation(call)}"


def _data_given(site: Site) -> str:
    """The `obs` of `torch.as_tensor(obs)`."""
    return plain_name(site.operands[1]) if site.callee and len(site.operands) > 1 else ""


def name_in(call: Call | None, value: Value, otherwise: str = "") -> str:
    """The user's name for an input of this call, else the one that a library's line has for it."""
    return (not value.name and operand_name(call, value)) or name_of(value, otherwise)


def operand_name(call: Call | None, value: Value) -> str:
    """The variable by which a library's line passed it to this call, or ""."""
    if call is None:
        return ""
    texts = zip(operand_texts(call, call.library_site, len(call.inputs)), call.inputs, strict=False)
    name = next((plain_name(text) for text, given in texts if given is value), "")
    return code(name) if name else ""


def loss_name(root: Value) -> str:
    return code(root.name) if root.name else "the loss"


def listing(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _NAMED + 1:
        names = [*names[:_NAMED], f"{len(names) - _NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def names_of(leaves: Iterable[Leaf]) -> str:
    return listing(code(_shortened(leaf.name) or "a tensor") for leaf in leaves)


def layers_of(leaves: Iterable[Leaf]) -> str:
    """Such as "`fc1` and `fc2` in `model`": the prefix that they share is said once."""
    layers = list(dict.fromkeys(leaf.module or leaf.name for leaf in leaves))
    parents = zip(*(layer.split(".")[:-1] for layer in layers), strict=False)
    shared = takewhile(lambda parts: len(set(parts)) == 1 < len(parts), parents)
    prefix = ".".join(parts[0] for parts in shared)
    names = [layer.removeprefix(f"{prefix}.") for layer in layers]
    if prefix and any(name[:1].isdigit() for name in names):  # a bare number names nothing
        return f"{counted(len(names), 'layer')} of {code(prefix)}"
    return listing(code(_shortened(name)) for name in names) + (prefix and f" in {code(prefix)}")


def _shortened(path: str) -> str:
    """Wrappers add to the front of a parameter's path, and the end is what tells it apart."""
    if len(path) <= _LONGEST_PATH:
        return path
    number = re.search(r"\w+\.\d+\.", path)  # as in "layers.3.", which must stay
    start = path.find(".", len(path) - _LONGEST_PATH) + 1
    start = min(start, number.start()) if number else start
    return "…" + path[start:] if start else path


def agree(leaves: Collection[Leaf], one: str, many: str) -> str:
    return one if len({leaf.name for leaf in leaves}) == 1 else many


def subject(leaves: Collection[Leaf], one: str, many: str) -> str:
    """The leaves' names, and the verb that agrees with them."""
    return f"{names_of(leaves)} {agree(leaves, one, many)}"


def capital(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def places(count: int, stats: Stats) -> str:
    if stats.count == 1:
        return ""
    return " everywhere" if count == stats.count else f" in {count:,} of {stats.count:,} places"


def trouble(stats: Stats) -> str:
    """Such as "NaN in 3 of 24 places"."""
    counts = {"NaN": stats.nan, "Inf": stats.posinf, "-Inf": stats.neginf}
    found = " or ".join(word for word, count in counts.items() if count)
    return found + places(stats.non_finite, stats)


def rows(value: Value, stats: Stats | None = None) -> str:
    """Where its NaN and Inf are, such as "in rows 3 and 7, column 2". "" if that tells nothing.

    `stats` are those of its gradient, if that is meant.
    """
    stats, shape = stats or value.stats, value.shape
    if not (stats and stats.first_bad and shape) or stats.count != value.size:
        return ""
    batch = batch_of([value])
    if stats.non_finite == stats.count and not (batch and len(batch.samples) == 1):
        return ""
    width = math.prod(shape[1:])
    found = sorted({position // width for position in stats.first_bad})
    inner = {position % width for position in stats.first_bad}
    complete = len(stats.first_bad) == stats.non_finite
    text = numbered("row", found[:_ROWS])
    if batch is not None and batch.samples:
        each = shape[0] // len(batch.samples)
        text += f" ({samples(batch, [row // each for row in found[:_ROWS]])})"
    if width > 1 and len(inner) == 1:
        index = ", ".join(map(str, np.unravel_index(min(inner), shape[1:])))
        text += f", column {index}" if len(shape) == 2 else f", position [{index}]"
    return f"in {text}" if complete and len(found) <= _ROWS else f"first in {text}"


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """Such as "rows 3 and 7"."""
    *before, last = (f"{each:,}" for each in dict.fromkeys(numbers))
    return f"{noun}s {', '.join(before)} and {last}" if before else f"{noun} {last}"


def samples(batch: Value, rows: Iterable[int]) -> str:
    """By their indices in the loader's data set."""
    return f"{numbered('sample', (batch.samples[row] for row in rows))} of the data set"


def extent(value: Value, otherwise: str = "", used_by: Call | None = None) -> str:
    """Such as "`x` runs from -1 to 2", or "" if that was not measured."""
    stats, name = value.stats, name_in(used_by, value, otherwise)
    if stats is None or not stats.measured:
        return ""
    if stats.non_finite:
        return f"{name} is {trouble(stats)}"
    if stats.count == 0:
        return f"{name} is empty"
    if stats.min is None or stats.max is None:
        return f"{name} has norm {number(stats.norm)}"
    if stats.min == stats.max:
        return f"{name} is {number(stats.min)}{places(stats.count, stats)}"
    return f"{name} runs from {number(stats.min)} to {number(stats.max)}"


def sentences(*parts: str) -> str:
    return " ".join(capital(part).rstrip(".") + "." for part in parts if part)
