"""The derivatives of attention: one head, and `nn.MultiheadAttention` with its projections."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from gradexplorer.model.trace import Call
from gradexplorer.operations.derivative import (
    INCOMING,
    Factor,
    Formula,
    Rule,
    Rules,
    constant_slope,
    local,
    operand,
    transposed,
    wired,
)
from gradexplorer.operations.operands import Array, NoFormula, Operands, constant, numbered

_TO_SCORES = "weights · (∂weights − sum(∂weights · weights, dim=-1))"
_SOURCES = {"Q": "query", "K": "key", "V": "value"}
_POSITIONAL = (
    "query key value embed_dim num_heads in_weight in_bias bias_k bias_v add_zero_attn dropout_p "
    "out_weight out_bias"
)
_OPTIONS = "training need_weights is_causal use_separate_proj_weight average_attn_weights"
_MASKS = "mask0", "mask1"


def _softmax(scores: Array) -> Array:
    top = scores.max(-1, keepdims=True)
    odds = np.exp(scores - top)
    return np.where(top == -np.inf, 0, odds / odds.sum(-1, keepdims=True))


def _causal(scores: Array) -> Array:
    return np.where(np.tril(np.ones(scores.shape)), scores, -np.inf)


def _through_softmax(weights: Array, slope: Array) -> Array:
    return np.asarray(weights * (slope - (slope * weights).sum(-1, keepdims=True)))


def _one_head(v: Operands) -> Rules:
    v.require_defaults(dropout_p=0, enable_gqa=False)
    shape = v.shape("query")
    if any(v.shape(name)[:-2] != shape[:-2] for name in ("key", "value", "y")) or not shape[-1]:
        raise NoFormula
    scale, last = v.number("scale", 1 / math.sqrt(shape[-1])), (len(shape) - 1,)

    def weights_of(v: Operands) -> Array:
        scores = v["query"] @ v["key"].swapaxes(-1, -2) * scale
        if v.option("is_causal"):
            scores = _causal(scores)
        if mask := v.tensors.get("attn_mask"):
            is_flags = mask.dtype == "bool"
            scores = scores + (np.where(v["attn_mask"], 0, -np.inf) if is_flags else v["attn_mask"])
        return _softmax(scores)

    def to_weights(v: Operands) -> Array:
        return v.gradient @ v["value"].swapaxes(-1, -2)

    def to_scores(v: Operands) -> Array:
        return _through_softmax(weights_of(v), to_weights(v))

    def scaled(name: str) -> Factor:
        return Factor("factor", f"{{{name}}} · {scale:.4g}", lambda v: v[name] * scale)

    mask = " + mask" if v.option("is_causal") or "attn_mask" in v.tensors else ""
    words = f"weights = softmax({{query}} @ {{key}}ᵀ · {scale:.4g}{mask})"
    before = INCOMING, Factor("∂weights", "{g} @ {value}ᵀ", to_weights, along=last)
    scores = Factor("∂scores", _TO_SCORES, to_scores, along=last)
    weights = local("weightsᵀ", lambda v: weights_of(v).swapaxes(-1, -2))
    return {
        "query": Rule(scores, "@", scaled("key"), before=before, words=words),
        "key": Rule(transposed(scores), "@", scaled("query"), before=before, words=words),
        "value": Rule(weights, "@", INCOMING, words=words),
    }


class _Heads:
    """The inside of one call of `nn.MultiheadAttention`, worked out again from its operands.

    Its arrays are laid out as the operands are, (position, sample, feature), or without a sample.
    """

    def __init__(self, v: Operands) -> None:
        self.v, self.count, self.width = v, int(v.number("num_heads")), v.shape("query")[-1]
        self.scale = 1 / math.sqrt(self.width / self.count)
        self.masks = [name for name in _MASKS if name in v.tensors]

    def rows(self, parts: str) -> slice:
        """Those of the packed weight and bias that make these parts, such as "KV"."""
        first = "QKV".index(parts)
        return slice(first * self.width, (first + len(parts)) * self.width)

    def layouts(self, mask: str) -> list[tuple[int, ...]]:
        """How it may line up with the scores. Its keyword, which would tell, is not recorded."""
        (queries, *samples, _), keys = self.v.shape("query"), self.v.shape("key")[0]
        meanings = [
            ((*samples, keys), (*samples, 1, 1, keys)),
            ((queries, keys), (queries, keys)),
        ]
        if keys * self.count != self.width:  # or it could be `static_k`
            for_each_head = math.prod(samples) * self.count, queries, keys
            meanings.append((for_each_head, (*samples, self.count, queries, keys)))
        return [layout for shape, layout in meanings if shape == self.v.shape(mask)]

    @cached_property
    def joined(self) -> Array:
        return self._join(self._weights @ self._projected("V"))

    @cached_property
    def gradients(self) -> dict[str, Array]:
        q, k, value = map(self._projected, "QKV")
        heads = self._split(self.v.gradient @ self.v["out_weight"])
        scores = _through_softmax(self._weights, heads @ value.swapaxes(-1, -2)) * self.scale
        by_head = scores @ k, scores.swapaxes(-1, -2) @ q, self._weights.swapaxes(-1, -2) @ heads
        return dict(zip("QKV", map(self._join, by_head), strict=True))

    @cached_property
    def _weights(self) -> Array:
        """Under the reading of the masks that comes nearest to the recorded result."""
        v, value = self.v, self._projected("V")
        wanted = v["y"] - (v["out_bias"] if "out_bias" in v.tensors else 0)

        def miss(weights: Array) -> float:
            result = self._join(weights @ value) @ v["out_weight"].T
            return float(np.nan_to_num(np.abs(result - wanted).sum(), nan=np.inf))

        return min(map(_softmax, self._possible_scores()), key=miss)

    def _possible_scores(self) -> Iterator[Array]:
        v = self.v
        scores = self._projected("Q") @ self._projected("K").swapaxes(-1, -2) * self.scale
        if v.option("is_causal"):  # a hint, which torch may follow in place of the mask
            yield _causal(scores)
        added = [
            np.where(v[name], -np.inf, 0) if v.tensors[name].dtype == "bool" else v[name]
            for name in self.masks
        ]
        for layouts in itertools.product(*map(self.layouts, self.masks)):
            yield scores + sum(map(np.reshape, added, layouts))

    def _projected(self, part: str) -> Array:
        v, own = self.v, f"{part.lower()}_weight"
        weight = v[own] if own in v.tensors else v["in_weight"][self.rows(part)]
        bias = v["in_bias"][self.rows(part)] if "in_bias" in v.tensors else 0
        return self._split(v[_SOURCES[part]] @ weight.T + bias)

    def _split(self, whole: Array) -> Array:
        return np.moveaxis(whole.reshape(*whole.shape[:-1], self.count, -1), 0, -2)

    def _join(self, by_head: Array) -> Array:
        rows = np.moveaxis(by_head, -2, 0)
        return rows.reshape(*rows.shape[:-2], self.width)


class _HeadRules:
    """The chain rule through the output projection, the heads, and the input projections."""

    def __init__(self, v: Operands) -> None:
        self.v, self.heads, self.rank = v, _Heads(v), len(v.shape("query"))
        to_heads = Factor(
            "∂heads",
            "{g} @ {out_weight}",
            lambda v: v.gradient @ v["out_weight"],
            along=(self.rank - 1,),
        )
        self.before = INCOMING, to_heads

    def of_output(self) -> Rules:
        words = f"heads = weights @ V, side by side. {self._words('')}"
        shape = self.v.shape("y")[:-2] + self.v.shape("out_weight")
        joined = local("heads", lambda _: self.heads.joined)
        return {
            "out_weight": Rule(transposed(INCOMING), "@", joined, shape, words=words),
            "out_bias": constant_slope(self.v, 1),
        }

    def of_source(self, parts: str) -> Rule:
        """To the tensor from which these parts were projected, in one product."""
        rows, own = self.heads.rows(parts), f"{parts.lower()}_weight"
        if own in self.v.tensors:
            weight = operand(own)
        else:
            chosen = "" if parts == "QKV" else f"[{rows.start}:{rows.stop}]"
            weight = local(f"{{in_weight}}{chosen}", lambda v: v["in_weight"][rows])
        rule = self._after(self._gradient(parts), parts)._replace(right=weight)
        return rule._replace(covers=tuple(_SOURCES[part] for part in parts[1:]))

    def of_weight(self, parts: str) -> Rule:
        """To the weight that projects one tensor into these parts."""
        source = _SOURCES[parts[0]]
        *others, _, features = self.v.shape(source)
        shape = *others, len(parts) * self.heads.width, features
        rule = self._after(transposed(self._gradient(parts)), parts)
        return rule._replace(right=operand(source), shape=shape)

    def of_shared_bias(self) -> Rule:
        shape = *self.v.shape("query")[:-1], 3 * self.heads.width
        rule = self._after(self._gradient("QKV"), "QKV")
        return rule._replace(operator="×", right=local("1", lambda _: 1), shape=shape)

    def stacked(self, name: str, text: str, block: Callable[[Array, str], Array]) -> Rule:
        """To a packed parameter whose thirds serve different tensors, in rows of all positions."""

        def compute(_: Operands) -> Array:
            gradients = self.heads.gradients
            return np.concatenate([block(_rows(gradients[p]), s) for p, s in _SOURCES.items()])

        thirds = ", ".join(text.format(f"∂{p}", f"{{{s}}}") for p, s in _SOURCES.items())
        left = Factor("thirds", f"cat({thirds})", compute, along=tuple(range(self.rank)))
        rule, shape = self._after(left, "QKV"), self.v.shape(name)
        return rule._replace(
            operator="→",
            wiring=lambda _: wired(numbered(shape), 0, numbered(shape), numbered(shape) >= 0),
            words=f"{rule.words} Each position of each sample is a row.",
        )

    def _after(self, left: Factor, parts: str) -> Rule:
        return Rule(left, "@", None, before=self.before, words=self._words(parts))

    def _gradient(self, parts: str) -> Factor:
        listed = ", ".join(f"∂{part}" for part in parts)
        return Factor(
            f"∂{parts}",
            f"cat({listed})" if len(parts) > 1 else listed,
            lambda _: np.concatenate([self.heads.gradients[part] for part in parts], -1),
            along=(0, self.rank - 1),
        )

    def _words(self, parts: str) -> str:
        scale = f"{self.heads.scale:.4g}"
        mask = " + mask" if self.heads.masks or self.v.option("is_causal") else ""
        steps = [f"weights = softmax(Q @ Kᵀ · {scale}{mask})"]
        if "Q" in parts or "K" in parts:
            steps += ["∂weights = ∂heads @ Vᵀ", f"∂scores = {_TO_SCORES}"]
        slopes = {
            "Q": f"∂scores @ K · {scale}",
            "K": f"∂scoresᵀ @ Q · {scale}",
            "V": "weightsᵀ @ ∂heads",
        }
        steps += [f"∂{part} = {slopes[part]}" for part in parts]
        sources = "{query}" if _is_self_attention(self.v) else "{query}, {key} and {value}"
        return f"Q, K and V are projections of {sources}. In each head: {'; '.join(steps)}."


def _rows(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def _is_self_attention(v: Operands) -> bool:
    return v.tensors["query"] is v.tensors["key"] is v.tensors["value"]


def _projected_together(v: Operands) -> list[str]:
    """torch makes one product of what it can, and then one edge carries the gradient of it all."""
    is_packed = "q_weight" not in v.tensors and len(v.shape("query")) == 3
    if not is_packed or v.tensors["key"] is not v.tensors["value"]:
        return ["Q", "K", "V"]
    return ["QKV"] if _is_self_attention(v) else ["Q", "KV"]


def _many_heads(v: Operands) -> Rules:
    v.require_defaults(bias_k=None, bias_v=None, add_zero_attn=False)
    if v.option("training", True):
        v.require_defaults(dropout_p=0)
    make = _HeadRules(v)
    separate = [f"{part}_weight" for part in "qkv" if f"{part}_weight" in v.tensors]
    are_weights = all(len(v.shape(name)) == 2 for name in separate)  # and not `static_k`
    if not are_weights or not all(map(make.heads.layouts, make.heads.masks)):
        raise NoFormula
    rules = make.of_output()
    rules |= {_SOURCES[parts[0]]: make.of_source(parts) for parts in _projected_together(v)}
    rules |= {name: make.of_weight(name[0].upper()) for name in separate}
    is_self = _is_self_attention(v)
    if "in_weight" in v.tensors:
        stacked = make.stacked("in_weight", "{}ᵀ @ {}", lambda slope, x: slope.T @ _rows(v[x]))
        rules["in_weight"] = make.of_weight("QKV") if is_self else stacked
    stacked = make.stacked("in_bias", "sum({}, dim=0)", lambda slope, _: slope.sum(0))
    return rules | {"in_bias": make.of_shared_bias() if is_self else stacked}


def _many_heads_parameters(call: Call) -> str:
    """Tensors that are given by keyword come in the signature's order: masks, then weights."""
    weights = ["q_weight", "k_weight", "v_weight"] * bool(
        constant(call, "use_separate_proj_weight")
    )
    positional = len(_POSITIONAL.split()) - sum(isinstance(key, int) for key, _ in call.constants)
    masks = _MASKS[: max(len(call.inputs) - positional - len(weights), 0)]
    return " ".join([_POSITIONAL, *masks, *weights, _OPTIONS])


ONE_HEAD = Formula(
    "query key value attn_mask dropout_p is_causal scale enable_gqa",
    _one_head,
    {"logsumexp": "the softmax's normalisers"},
)
MANY_HEADS = Formula(
    _many_heads_parameters, _many_heads, ONE_HEAD.saves, has_by_products=True, sends_last_first=True
)
