import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

import gradexplorer as gx
from tests.comparison.programs import line_of

pytestmark = pytest.mark.slow


def gpt2(attention, scale=1):
    torch.manual_seed(0)
    sizes = {"n_layer": 12, "n_embd": 32, "n_head": 2, "vocab_size": 100, "n_positions": 16}
    config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, attn_implementation=attention)
    model, tokens = GPT2LMHeadModel(config).eval(), torch.randint(100, (2, 16))
    model.transformer.h[7].attn.scaling *= scale
    with gx.capture() as run:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
    return run


@pytest.fixture(scope="module")
def eager():
    return gpt2("eager")


def test_the_block_and_the_line_of_a_changed_scale_are_named(eager, tmp_path):
    runs = eager, gpt2("eager", scale=1.5)
    saved = [gx.load(run.save(tmp_path / f"{n}.json")) for n, run in enumerate(runs)]
    differences = gx.compare(*runs).differences
    assert len(differences) == 1, str(gx.compare(*runs))
    assert "h.7.attn" in differences[0].message
    assert "* scaling" in line_of(differences[0].related[0])
    (again,) = gx.compare(*saved).differences
    assert again.message.partition(". ")[0] == differences[0].message.partition(". ")[0]


def test_fused_attention_is_the_same_unless_its_scale_is_not(eager):
    gx.compare(eager, gpt2("sdpa")).assert_same()
    differences = gx.compare(eager, gpt2("sdpa", scale=4)).differences
    assert ["h.7.attn" in each.message for each in differences] == [True]
