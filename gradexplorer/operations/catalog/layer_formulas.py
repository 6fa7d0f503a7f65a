"""The derivatives of `layers.py`: normalisation, embedding and dropout."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gradexplorer.model.trace import Call
from gradexplorer.operations.derivative import (
    INCOMING,
    Factor,
    Formula,
    Rule,
    Rules,
    Wiring,
    constant_slope,
    elementwise,
    local,
    per_channel,
    wired,
)
from gradexplorer.operations.operands import Array, NoFormula, Operands, Shape, constant, numbered

_STATISTICS = {"result1": "the mean", "result2": "1 / spread"}


def _check_weight(v: Operands) -> None:
    """Tensors come without their keywords, so a lone bias would pass for the weight."""
    node, weight = v.tensors["y"].node, v.tensors.get("weight")
    if node is None or len(node.next) != 3:  # to the input, the weight and the bias
        return
    if (node.next[1][0] is not None) != bool(weight and weight.requires_grad):
        raise NoFormula
    # That misses a frozen one. What was saved tells, where torch lets it be seen.
    seen = [name for name, *_ in node.saved_sizes]
    if seen and ("weight" in seen) != bool(weight):
        raise NoFormula


def _normalisation(v: Operands, dims: Shape, shared: Shape, weight: Callable[[], Array]) -> Rules:
    """Statistics are taken along `dims`, and one weight serves all along `shared`."""
    _check_weight(v)
    eps = v.number("eps", 1e-5)
    # A weight that is the same all along `dims` can wait until the end, which saves a step.
    scales_first = "weight" in v.tensors and shared != dims
    scales_last = "weight" in v.tensors and shared == dims

    def spread(v: Operands) -> Array:
        return np.asarray(np.sqrt(v["x"].var(dims, keepdims=True) + eps))

    def normalised(v: Operands) -> Array:
        return np.asarray((v["x"] - v["x"].mean(dims, keepdims=True)) / spread(v))

    def scaled(v: Operands) -> Array:
        return v.gradient * weight() if scales_first else v.gradient

    def centred(v: Operands) -> Array:
        along = normalised(v) * (scaled(v) * normalised(v)).mean(dims, keepdims=True)
        return np.asarray(scaled(v) - scaled(v).mean(dims, keepdims=True) - along)

    before: tuple[Factor, ...]
    before, g = (INCOMING,), "{g}"
    if scales_first:
        before, g = (INCOMING, Factor("scaled", "{g} · {weight}", scaled)), "scaled"
    text = f"{g} − mean({g}) − normalised · mean({g} · normalised)"
    where = f"dim{'s' * (len(dims) > 1)} {', '.join(map(str, dims))}"
    words = f"normalised = ({{x}} − mean({{x}})) / spread. Means and spread are along {where}."
    left = Factor("centred", text, centred, along=dims)
    right = Factor("factor", "1 / spread", lambda v: 1 / spread(v))
    if scales_last:
        right = Factor("factor", "{weight} / spread", lambda v: weight() / spread(v))
    shape = v.shape("y")
    return {
        "x": Rule(left, "×", right, shape, before=before, words=words),
        "weight": Rule(
            INCOMING, "×", local("normalised", normalised), shape, summed=shared, words=words
        ),
        "bias": constant_slope(v, 1)._replace(summed=shared),
    }


def _layer_norm(v: Operands) -> Rules:
    given, rank = v.option("normalized_shape"), len(v.shape("x"))
    first = rank - (len(given) if isinstance(given, tuple) else 1)
    return _normalisation(v, tuple(range(first, rank)), tuple(range(first)), lambda: v["weight"])


def _batch_norm(v: Operands) -> Rules:
    shape = v.shape("x")
    dims = (0, *range(2, len(shape)))
    if ("weight" in v.tensors) != ("bias" in v.tensors):
        raise NoFormula

    def by_channel(name: str) -> Array:
        return np.expand_dims(v[name], dims) if name in v.tensors else np.ones(())

    if v.option("training", False):
        return _normalisation(v, dims, dims, lambda: by_channel("weight"))
    _check_weight(v)

    def spread() -> Array:
        return np.sqrt(by_channel("running_var") + v.number("eps", 1e-5))

    text = "{weight} / spread" if "weight" in v.tensors else "1 / spread"
    words = "In eval mode the mean and the spread are running statistics, and so constants."
    normalised = local("normalised", lambda v: (v["x"] - by_channel("running_mean")) / spread())
    return {
        "x": elementwise(v, text, lambda _: by_channel("weight") / spread())._replace(words=words),
        "weight": per_channel(v, normalised, 1)._replace(
            words=f"normalised = ({{x}} − mean) / spread. {words}"
        ),
        "bias": per_channel(v, local("1", lambda _: 1), 1),
    }


def _batch_norm_parameters(call: Call) -> str:
    """In training the running statistics are left out of the record, unless given as None."""
    is_left_out = constant(call, "training") and 1 not in dict(call.constants)
    statistics = "" if is_left_out else "running_mean running_var"
    return f"x {statistics} weight bias training momentum eps"


def _embedding(v: Operands) -> Rules:
    v.require_defaults(scale_grad_by_freq=False, sparse=False)
    if "x" not in v.tensors or v.tensors["x"].differentiable:
        raise NoFormula  # `torch.embedding` takes the table first
    table, words = v.shape("weight"), "Each incoming row is added to the row that it was read from."
    padding = v.option("padding_idx")
    skipped = padding % table[0] if isinstance(padding, int) else -1
    if skipped >= 0:
        words += f" Row {skipped} is padding, and gets nothing."

    def to_rows(v: Operands) -> Wiring:
        rows = v["x"].astype(int)
        read, index = numbered(table)[rows], numbered(rows.shape)[..., None]
        return wired(numbered(v.shape("y")), index, read, where=rows[..., None] != skipped)

    guide = Factor("indices", "{x}", lambda v: v["x"])
    return {"weight": Rule(INCOMING, "routed by", guide, wiring=to_rows, words=words)}


def _dropout(v: Operands) -> Rules:
    p = v.number("p", 0.5)
    if not v.option("training", True) or not 0 < p < 1:
        raise NoFormula

    def slope(v: Operands) -> Array:
        # The mask is not recorded. It shows in the result, or at an input of 0 in the gradient.
        kept = np.where(v["x"] != 0, v["y"] != 0, v.sent("x") != 0)
        return np.ma.masked_where((v["x"] == 0) & (v.gradient == 0), kept / (1 - p))

    return {"x": elementwise(v, f"1 / {1 - p:g} where kept, else 0", slope)}


LAYER_NORM = Formula("x normalized_shape weight bias eps", _layer_norm, _STATISTICS)
BATCH_NORM = Formula(_batch_norm_parameters, _batch_norm, _STATISTICS)
EMBEDDING = Formula("x weight padding_idx max_norm norm_type scale_grad_by_freq sparse", _embedding)
DROPOUT = Formula("x p training inplace", _dropout, {"other": "the mask"})
