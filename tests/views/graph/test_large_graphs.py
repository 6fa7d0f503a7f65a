"""Large graphs open folded and on the culprit, and groups open and close."""

import sys

import pytest
import torch
import transformers

import gradexplorer as gx
from gradexplorer.views.graph.folding import MOST_VISIBLE
from gradexplorer.views.page import archive
from gradexplorer.views.page.report import ReportView
from tests.views.looking import cards, cuts, with_class, words


def planted(module, inputs, output):
    return output.detach()


@pytest.fixture(scope="module")
def gpt2():
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=50, n_embd=8, n_layer=12, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = transformers.GPT2LMHeadModel(config)
    model.transformer.h[7].mlp.c_fc.register_forward_hook(planted)
    tokens = torch.randint(50, (2, 5))
    with gx.capture() as run:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
    return run


@pytest.fixture(scope="module")
def unrolled():
    """Deeper than Python's stack."""
    cell, hidden = torch.nn.RNNCell(2, 3), None
    with gx.capture() as run:
        for sample in torch.randn(sys.getrecursionlimit(), 1, 2):
            hidden = cell(sample, hidden)
        hidden.sum().backward()
    return run


def refolded(view, picture, action, target):
    request = {"step": view.first.graph.key, "open": picture["open"]}
    return view.answer({"ask": "picture", "action": action, "target": target, **request})


def test_a_transformer_opens_folded_on_the_planted_cut(gpt2):
    page = ReportView(gpt2._report).page()
    svg = page["first"]["picture"]["svg"]
    assert page["findings"][0]["place"]["site"]["line"] == planted.__code__.co_firstlineno + 1
    assert page["first"]["start"] == page["findings"][0]["box"]
    assert page["first"]["start"] in [node.get("data-id") for node in with_class(svg, "gx-node")]
    assert cuts(svg) == [".detach()"]
    assert len(with_class(svg, "gx-node")) <= 60 < page["first"]["size"]
    assert "model.transformer.h.6" in cards(svg)


def test_a_folded_group_shows_its_worst_health(gpt2):
    view = ReportView(gpt2._report)
    picture = view.page()["first"]["picture"]
    (block,) = [i for i, group in picture["groups"].items() if group["label"].endswith("h.7")]
    shown = cards(refolded(view, picture, "close", block)["svg"])
    assert shown["model.transformer.h.7"][0] == "None"
    assert shown["model.transformer.h.8"][0] == "✓ ok"


def test_opening_group_after_group_keeps_the_picture_bounded(gpt2):
    folding = ReportView(gpt2._report).first.folding
    opened = folding.initial
    for group in folding.groups.values():
        opened = folding.opening(opened, group)
        assert group in opened
        assert len(folding.visible(opened)) <= MOST_VISIBLE


def test_an_unrolled_cell_opens_folded_and_any_node_can_be_reached(unrolled):
    view = ReportView(unrolled._report)
    step = view.page()["first"]
    assert len(with_class(step["picture"]["svg"], "gx-node")) <= 40
    assert any(name.startswith("cell × ") for name in cards(step["picture"]["svg"]))
    middle = unrolled.nodes["id"][step["size"] // 2]
    (box,) = view.answer({"ask": "box", "id": middle})["boxes"]
    svg = refolded(view, step["picture"], "open", box["groups"][-1])["svg"]
    assert middle in [node.get("data-id") for node in with_class(svg, "gx-node")]
    assert any("cell.weight_hh" in words(stub)[0] for stub in with_class(svg, "gx-stub"))


def test_a_deep_graph_goes_through_torchviz_unfolded(unrolled):
    assert unrolled.to_dot().source.count("TanhBackward0") >= sys.getrecursionlimit()


def test_a_tight_budget_keeps_the_fault_and_says_what_is_missing(gpt2, monkeypatch):
    monkeypatch.setattr(archive, "LARGE_BUDGET", budget := 700_000)
    contents = archive.archive(ReportView(gpt2._report), overhead=0)
    assert len(archive.pack(contents)) * 4 / 3 <= budget
    assert cuts(contents["page"]["first"]["picture"]["svg"]) == [".detach()"]
    assert "leaves out the inside of" in contents["omitted"]
