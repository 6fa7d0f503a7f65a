"""What trains what, and what holds the memory."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import gradexplorer as gx
from gradexplorer.capture.torch_api import internals
from gradexplorer.model import store


def line_of(text):
    with open(__file__, encoding="utf-8") as source:
        return next(n for n, line in enumerate(source, 1) if line.strip().startswith(text))


@pytest.mark.parametrize("is_second_order", [True, False])
def test_maml_is_second_order_where_no_cut_lies_between(is_second_order):
    w, x = nn.Parameter(torch.randn(4)), torch.randn(8, 4)
    with gx.capture() as run:
        inner = (x @ w).square().mean()
        (slope,) = torch.autograd.grad(inner, w, create_graph=is_second_order)
        outer = (x @ (w - 0.1 * slope)).square().mean()
        outer.backward()
    row = run.reach.set_index("term").loc["outer"]
    assert row.reaches and row.grad_norm == pytest.approx(w.grad.norm().item())
    assert row.file is None if is_second_order else row.line == line_of("(slope,) =")


def two_terms(join, **options):
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 1)), torch.randn(16, 4)
    with gx.capture(**options) as run:
        out = model(x)
        up = (out - 9).square().mean()
        down = (out + 5).square().mean()
        join(up, down)
    return run


def together(up, down):
    (up + down).backward()


def apart(up, down):
    up.backward(retain_graph=True)
    down.backward()


def scaled(up, down):
    torch.amp.GradScaler("cpu").scale(up + down).backward()


@pytest.mark.parametrize("join", [apart, scaled])
def test_equivalent_programs_pull_alike(join):
    expected, found = (two_terms(each).reach for each in (together, join))
    assert (expected.cosine < -0.5).all() and list(found.term) == list(expected.term)
    for column in ("grad_norm", "cosine"):
        assert list(found[column]) == pytest.approx(list(expected[column]), rel=1e-4)


def test_a_probe_sizes_the_terms_of_a_step_that_does_not_fit(monkeypatch):
    expected = two_terms(together).reach
    monkeypatch.setattr(store, "LIMIT", 1000)
    assert two_terms(together).reach.pipe(lambda r: r.reaches & r.grad_norm.isna()).all()
    found = two_terms(together, probe=True).reach
    assert list(found.cosine) == pytest.approx(list(expected.cosine), rel=1e-4)


def test_asking_changes_nothing_and_a_file_keeps_the_answer(tmp_path):
    run = two_terms(together)
    state = torch.get_rng_state()
    assert gx.load(run.save(tmp_path / "run.json")).reach.cosine.equals(run.reach.cosine)
    assert torch.equal(state, torch.get_rng_state())


def test_no_size_is_given_that_a_hook_has_made_untrue():
    first, second, x = nn.Linear(4, 4), nn.Linear(4, 1), torch.randn(8, 4)
    with gx.capture() as run:
        hidden = first(x)
        hidden.register_hook(lambda grad: grad * 10)
        out = second(hidden)
        together((out - 1).square().mean(), out.abs().mean())
    sized = run.reach.groupby("parameter").grad_norm.count()
    assert (sized["first.weight"], sized["second.weight"]) == (0, 2)


def test_a_gradient_penalty_and_a_write_through_a_view():
    layer, x = nn.Linear(4, 4), torch.randn(8, 4, requires_grad=True)

    def terms():
        out = layer(x) * 1
        out[:, :2].mul_(3)
        score = out.tanh().sum()
        (slope,) = torch.autograd.grad(score, x, create_graph=True)
        return score, slope.square().sum()

    with gx.capture() as run:
        critic, penalty = terms()
        loss = critic + penalty
        loss.backward()
    rows = run.reach[run.reach.parameter == "layer.weight"].tail(2)
    norms = [torch.autograd.grad(t, layer.weight, retain_graph=True)[0].norm() for t in terms()]
    assert list(rows.grad_norm) == pytest.approx([norm.item() for norm in norms], rel=1e-4)


@pytest.mark.skipif(not internals.SHOWS_SAVED, reason="this torch does not show what a node saved")
@pytest.mark.parametrize(
    ("how", "activations"), [("plain", 7), ("autocast", 3.5), ("checkpoint", 4), ("reentrant", 4)]
)
def test_memory_follows_checkpointing_and_autocast(how, activations):
    blocks = [nn.Sequential(nn.Linear(8, 8), nn.GELU()) for _ in range(3)]
    x = torch.randn(4096, 8, requires_grad=True)
    with gx.capture(*blocks) as run:
        with torch.autocast("cpu", enabled=how == "autocast"):
            h = x * 2
            for block in blocks:
                is_plain = how in ("plain", "autocast")
                h = block(h) if is_plain else checkpoint(block, h, use_reentrant=how == "reentrant")
            loss = F.silu(h).sum()
        loss.backward()
    assert run.nodes.saved_bytes.sum() == pytest.approx(activations * x.nbytes, rel=0.01)
