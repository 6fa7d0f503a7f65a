"""The frame of `nn.MultiheadAttention` against autograd: its numbers, and its words as Python."""

import re

import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.views.replay import chain
from tests.views.replay.frames import Replayed

OPERATION = "multi_head_attention_forward"
FUTURE = torch.ones(3, 3).triu(1).bool()
PADDING = torch.tensor([[False, False, True], [False, False, False], [False, True, True]])
# The layer's options, the call's, the tensors that are query, key and value, and the batch.
CASES = {
    "self": ({}, {}, "xxx", (2,)),
    "one head": ({"num_heads": 1}, {}, "xxx", (2,)),
    "no weights": ({}, {"need_weights": False}, "xxx", (2,)),
    "weights of each head": ({}, {"average_attn_weights": False}, "xxx", (2,)),
    "batch first": ({"batch_first": True}, {}, "xxx", (2,)),
    "no batch": ({}, {}, "xxx", ()),
    "no bias": ({"bias": False}, {}, "xxx", (2,)),
    "cross": ({}, {}, "xmm", (2,)),
    "cross, batch first": ({"batch_first": True}, {"need_weights": False}, "xmm", (2,)),
    "cross, no batch": ({}, {}, "xmm", ()),
    "three tensors": ({}, {}, "xmn", (2,)),
    "query as key": ({}, {}, "xxz", (2,)),
    "separate weights": ({"kdim": 3, "vdim": 3, "bias": False}, {}, "xmm", (2,)),
    "dropout in eval": ({"dropout": 0.5}, {}, "xxx", (2,)),
    "causal": ({}, {"attn_mask": FUTURE, "is_causal": True, "need_weights": False}, "xxx", (2,)),
    # With three samples of three positions, both masks have one shape.
    "mask": ({}, {"attn_mask": FUTURE}, "xxx", (3,)),
    "padding": ({}, {"key_padding_mask": PADDING}, "xxx", (3,)),
    "both masks": ({}, {"attn_mask": FUTURE, "key_padding_mask": PADDING}, "xxx", (3,)),
    "mask for each head": ({}, {"attn_mask": torch.linspace(-2, 2, 36).view(4, 3, 3)}, "xxx", (2,)),
}


class Attention:
    def __init__(self, options, arguments, sources, batch, width=4, uses_weights=False):
        attend = nn.MultiheadAttention(width, **{"num_heads": 2} | options)
        attend.train(attend.dropout != 0.5)
        for parameter in attend.parameters():
            nn.init.normal_(parameter, std=width**-0.5)

        def sequence(length, features):
            shape = (*batch, length) if attend.batch_first else (length, *batch)
            return torch.randn(*shape, features, requires_grad=True)

        x, z = sequence(3, width), sequence(3, width)
        m, n = sequence(5, attend.kdim), sequence(5, attend.vdim)
        self.incoming = torch.randn_like(x)
        tensors = {"x": x, "z": z, "m": m, "n": n}
        with gx.capture() as run:
            -x, -z, -m, -n  # noqa: B018  # so that they have their names
            y, weights = attend(*(tensors[name] for name in sources), **arguments)
            ((y * self.incoming).sum() + (weights.square().sum() if uses_weights else 0)).backward()
        self.layer, self.arguments, self.sources = attend, arguments, sources
        self.replayed = Replayed(run)
        (self.frame,) = [f for f in self.replayed.of_kind("backward") if f["op"] == OPERATION]
        self.tensors = {name: tensors[name] for name in sources}

    def sequence_first(self, tensor):
        return tensor.transpose(0, 1) if self.layer.batch_first else tensor

    def expected(self):
        """torch's gradient of each operand, under the name that the frame must give it."""
        suffix = ".transpose(…)" * self.layer.batch_first
        return {f"attend.{name}": p.grad for name, p in self.layer.named_parameters()} | {
            name + suffix: self.sequence_first(tensor.grad) for name, tensor in self.tensors.items()
        }

    def gradients(self, terms_of):
        totals = {}
        for link in self.frame["links"]:
            rule, (left, right) = link["rule"], terms_of(link["rule"])
            result = {"@": torch.matmul, "×": torch.mul, "→": lambda a, _: a}[rule["operator"]]
            result = result(left, right)
            result = result.sum(rule["summed"]) if "summed" in rule else result
            totals[link["name"]] = totals.get(link["name"], 0) + result
        return totals

    def shown(self, rule):
        terms = rule["left"], rule["right"]
        return [term and self.replayed.numbers(term["tensor"]) for term in terms]

    @torch.no_grad()
    def read(self, rule):
        """The two factors, as a student would work them out from the page's words."""
        names = {name: self.sequence_first(tensor) for name, tensor in self.tensors.items()}
        names |= {"attend": self.layer, "incoming": self.sequence_first(self.incoming)}
        for step in rule.get("before", [])[1:]:
            names[step["role"].replace("∂", "d_")] = evaluate(step["text"], names)
        if words := rule.get("words"):
            names |= self.inside_the_heads(words, names)
        joined = {"cat": lambda *parts: torch.cat(parts, -1)}
        if "Each position of each sample is a row." in rule.get("words", ""):
            names |= {k: t.flatten(0, -2) for k, t in names.items() if torch.is_tensor(t)}
            joined = {"cat": lambda *parts: torch.cat(parts), "sum": torch.sum}
        terms = rule["left"], rule["right"]
        return [term and evaluate(term["text"] or "incoming", names | joined) for term in terms]

    def inside_the_heads(self, words, names):
        layer = self.layer
        sources, steps = re.search(
            r"projections of (.*?)\. In each head: (.*?)\.( E|$)", words
        ).group(1, 2)
        sources = [evaluate(text, names) for text in re.split(", | and ", sources)]
        separate = layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight
        weights = separate if layer.in_proj_weight is None else layer.in_proj_weight.chunk(3)
        biases = [None] * 3 if layer.in_proj_bias is None else layer.in_proj_bias.chunk(3)
        projected = map(nn.functional.linear, sources * 3, weights, biases)
        whole = dict(zip("QKV", projected, strict=True))
        whole |= {name: names[name] for name in ["d_heads"] if name in names}
        head = {k: t.unflatten(-1, (layer.num_heads, -1)).movedim(0, -2) for k, t in whole.items()}
        head |= {"mask": self.mask(), "softmax": lambda scores: scores.softmax(-1)}
        head["sum"] = lambda tensor, dim: tensor.sum(dim, keepdim=True)
        for step in steps.split("; ") + re.findall(r"^(heads = .*?), side by side", words):
            name, text = step.split(" = ")
            head[name.replace("∂", "d_")] = evaluate(text, head)
        results = head.keys() & {"heads", "d_Q", "d_K", "d_V"}
        return {name: head[name].movedim(-2, 0).flatten(-2) for name in results}

    def mask(self):
        def added(name):
            mask = self.arguments.get(name, torch.zeros(1, 1))
            return torch.where(mask, -torch.inf, 0.0) if mask.dtype == torch.bool else mask

        by_position = added("attn_mask")
        by_position = by_position.unflatten(0, (-1, 2)) if by_position.ndim == 3 else by_position
        is_padded = "key_padding_mask" in self.arguments
        return by_position + (added("key_padding_mask")[:, None, None] if is_padded else 0)


def evaluate(text, names):
    notation = {"∂": "d_", "·": "*", "−": "-", "ᵀ": ".mT", ".transpose(…)": ""}
    for written, python in notation.items():
        text = text.replace(written, python)
    return torch.as_tensor(eval(text, dict(names)))


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_numbers_and_the_words_give_autograds_gradients(case):
    attention = Attention(*case)
    assert_same(attention.gradients(attention.shown), attention.expected())
    assert_same(attention.gradients(attention.read), attention.expected())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_words_hold_where_the_layer_is_too_large_to_check(case):
    attention = Attention(*case, width=48)
    assert any(link["rule"]["left"]["tensor"] is None for link in attention.frame["links"])
    assert_same(attention.gradients(attention.read), attention.expected())


@pytest.mark.parametrize(
    ("options", "uses_weights"),
    [
        ({"dropout": 0.3}, False),
        ({"add_bias_kv": True}, False),
        ({"add_zero_attn": True}, False),
        ({}, True),
    ],
    ids=["dropout", "bias_k", "zero attention", "loss on the weights"],
)
def test_variants_show_the_numbers_alone(options, uses_weights, monkeypatch):
    monkeypatch.setattr(chain.Derivative, "_agrees", lambda *_: True)  # as if too large to check
    links = Attention(options, {}, "xxx", (2,), uses_weights=uses_weights).frame["links"]
    assert "x" in [link["name"] for link in links]
    assert not any(link.get("rule") for link in links)


def test_the_forward_frame_lists_tensors_and_names_its_settings():
    (frame,) = [
        f for f in Attention(*CASES["cross"]).replayed.of_kind("forward") if f["op"] == OPERATION
    ]
    assert [each["name"] for each in frame["inputs"]][:4] == [
        "x",
        "m",
        "m",
        "attend.in_proj_weight",
    ]
    assert "num_heads=2" in frame["settings"]
    assert len(frame["saved"]) == 1
