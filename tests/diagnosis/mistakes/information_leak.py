import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import mlp, needs


@needs(probe=True)
def attention_across_the_batch(fixed):
    attention, x = nn.MultiheadAttention(4, 2, batch_first=fixed), torch.randn(6, 5, 4)
    mixed, _ = attention(x, x, x)  # at fault
    F.mse_loss(mixed.mean(1), torch.randn(6, 4)).backward()


@needs(probe=True)
def view_in_place_of_a_transpose(fixed):
    gru, x = nn.GRU(4, 3), torch.randn(6, 5, 4)
    states, _ = gru(x.transpose(0, 1))
    states = states.transpose(0, 1) if fixed else states.view(6, 5, 3)  # at fault
    F.mse_loss(states.mean(1), torch.randn(6, 3)).backward()


@needs(probe=True)
def pooling_weights_over_the_batch(fixed):
    states = mlp()(torch.randn(6, 5, 4))
    weights = nn.Linear(2, 1)(states).softmax(1 if fixed else 0)  # at fault
    F.mse_loss((weights * states).sum(1), torch.randn(6, 2)).backward()


@needs(probe=True)
def no_causal_mask(fixed):
    tokens, table, head = torch.randint(20, (4, 9)), nn.Embedding(20, 8), nn.Linear(8, 20)
    x = table(tokens[:, :-1])
    scores = x @ x.mT  # at fault
    if fixed:
        scores = scores.masked_fill(torch.ones(8, 8).triu(1).bool(), -torch.inf)
    mixed = scores.softmax(-1) @ x
    F.cross_entropy(head(mixed).flatten(0, 1), tokens[:, 1:].flatten()).backward()


@needs(probe=True)
def convolution_that_is_not_causal(fixed):
    series, conv = torch.randn(4, 1, 13), nn.Conv1d(1, 1, 3, padding=2)
    guess = conv(series[..., :-1])  # at fault
    F.mse_loss(guess[..., :-2] if fixed else guess[..., 1:-1], series[..., 1:]).backward()


@needs(probe=True)
def targets_never_shifted(fixed):
    tokens, table = torch.randint(20, (4, 9)), nn.Embedding(20, 8)
    states, _ = nn.GRU(8, 20, batch_first=True)(table(tokens[:, :-1]))
    F.cross_entropy(states.mT, tokens[:, 1:] if fixed else tokens[:, :-1]).backward()  # at fault
