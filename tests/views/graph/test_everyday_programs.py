"""What the first picture, the flow view and the table say of programs that everyone writes."""

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

import gradexplorer as gx
from tests.views.looking import cards, details, first_step


def shown(run):
    return list(cards(first_step(run)["picture"]["svg"]))


@pytest.mark.parametrize("depth", [3, 6, 20])
def test_a_hand_written_loss_shows_the_input_the_model_and_the_loss(depth):
    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(depth)))
    x, t = torch.randn(8, 4), torch.randn(8, 4)
    with gx.capture(ignore=["vanishing-gradient"]) as run:
        pred = model(x)
        loss = ((pred - t) ** 2).mean()
        loss.backward()
    names = shown(run)
    assert (names[0], names[-1]) == ("x", "loss") and "t" in names
    assert names[1].startswith("model.0")


@pytest.fixture(scope="module")
def unrolled():
    cell, x, states = nn.RNNCell(3, 8), torch.randn(4, 200, 3), [torch.zeros(4, 8)]
    nn.init.eye_(cell.weight_hh)
    for small in (cell.weight_ih, cell.bias_ih, cell.bias_hh):
        nn.init.normal_(small, std=0.01)
    with gx.capture() as run:
        for t in range(200):
            states.append(cell(x[:, t], states[-1]))
            states[-1].retain_grad()
        states[-1].sum().backward()
    return run, cell, x, states[1:]


def test_a_range_of_an_unrolled_cell_is_described_by_its_hidden_state(unrolled):
    run, _, _, states = unrolled
    groups = run.widget()._view.first.folding.groups.values()
    ranges = [group for group in groups if group.runs and group.runs[-1] < 199]
    assert ranges
    for group in ranges:
        truth = states[group.runs[-1]].grad.norm().item()
        assert group.output.gradient.norm == pytest.approx(truth, rel=1e-4)


def test_each_row_of_an_unrolled_cell_has_its_time_and_its_own_gradient(unrolled):
    run, cell, x, states = unrolled
    rows = first_step(run)["flow"]["layers"]
    assert [row["run"] for row in rows] == list(range(0, 200, 2))
    for row in rows[1::20]:
        t = row["run"]
        state = cell(x[:, t], states[t - 1].detach())
        parts = torch.autograd.grad(state, list(cell.parameters()), states[t].grad)
        truth = nn.utils.parameters_to_vector(parts).norm().item()
        assert row["gradient"] == pytest.approx(truth, rel=1e-3)


def test_the_embeddings_of_distilbert_are_described_by_their_result():
    config = transformers.DistilBertConfig(vocab_size=9, dim=8, n_layers=5, n_heads=2, hidden_dim=8)
    model, tokens = (
        transformers.DistilBertForSequenceClassification(config),
        torch.randint(9, (2, 5)),
    )
    with gx.capture() as run:
        model(
            tokens, torch.arange(5) < torch.tensor([[3], [5]]), labels=torch.arange(2)
        ).loss.backward()
    groups = run.widget()._view.first.folding.groups.values()
    holders = [group for group in groups if group.label == "model.distilbert.embeddings"]
    assert holders and all(group.output.health == "ok" for group in holders)


@pytest.mark.parametrize("anchored", [False, True])
def test_a_penalty_on_the_weights_adds_no_layer_and_leaves_the_model_open(anchored):
    model = nn.Sequential(*(m for _ in range(11) for m in (nn.Linear(8, 8), nn.Sigmoid())))
    x, old = torch.randn(16, 8), {p: p.detach() + 1 for p in model.parameters()}
    with gx.capture() as run:
        decay = sum((p - old[p] if anchored else p).pow(2).sum() for p in model.parameters())
        (F.mse_loss(model(x), x) + 1e-4 * decay).backward()
    with gx.capture() as inline:
        (
            F.mse_loss(model(x), x) + 1e-4 * sum(p.pow(2).sum() for p in model.parameters())
        ).backward()
    for each in (run, inline):
        rows = first_step(each)["flow"]["layers"]
        assert [row["name"] for row in rows] == [f"model.{index}" for index in range(0, 22, 2)]
        assert sum(name.startswith("model.") for name in shown(each)) >= 3


def test_a_weight_of_the_loss_itself_is_a_layer():
    model, log_scale = nn.Linear(4, 1), nn.Parameter(torch.zeros(()))
    with gx.capture() as run:
        (model(torch.randn(8, 4)).square().mean() * log_scale.exp()).backward()
    assert [row["name"] for row in first_step(run)["flow"]["layers"]] == ["model", "log_scale"]


def test_a_gradient_that_was_then_clipped_says_so():
    model = nn.Linear(4, 1)
    with gx.capture() as run:
        model(torch.randn(8, 4)).sum().backward()
        nn.utils.clip_grad_norm_(model.weight, 0.01)
    notes = run.parameters.set_index("name").note
    assert "before clipping" in notes["model.weight"] and not notes["model.bias"]
    assert [row["before"] for row in first_step(run)["parameters"]] == ["before clipping", ""]
    assert "before clipping" in str(details(run, "model.weight")["remarks"])


@pytest.mark.parametrize("rows", [[1, 7, 7], []])
def test_a_sparse_gradient_has_the_figures_of_its_dense_twin(rows):
    table = nn.Embedding(100, 4, sparse=True)
    with gx.capture() as run:
        table(torch.tensor(rows, dtype=torch.long)).exp().sum().backward()
    dense, row = table.weight.grad.to_dense(), run.parameters.iloc[0]
    assert row.grad_zeros == (dense == 0).sum()
    for figure in ("min", "max", "mean", "std", "norm"):
        assert row[f"grad_{figure}"] == pytest.approx(getattr(dense, figure)().item(), rel=1e-5)


def test_a_tied_weight_has_the_name_that_torch_gives_it():
    config = transformers.GPT2Config(
        vocab_size=9, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model, tokens = transformers.GPT2LMHeadModel(config), torch.randint(9, (2, 5))
    with gx.capture(model) as run:
        model(tokens, labels=tokens).loss.backward()
    assert sorted(run.parameters.name) == sorted(dict(model.named_parameters()))
