import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, labels, mlp


def tiny_initial_weights(fixed):
    layers, x = [nn.Linear(16, 16) for _ in range(8)], batch(16)
    for layer in layers:
        nn.init.normal_(layer.weight, std=0.25 if fixed else 0.01)
        x = layer(x)  # at fault
        x = x.tanh()
    F.cross_entropy(x, labels()).backward()


def gate_starts_shut(fixed):
    gate, net = nn.Parameter(torch.tensor(0.0 if fixed else -20.0)), mlp().requires_grad_(False)
    opening = gate.sigmoid()  # at fault
    F.mse_loss(opening * net(batch()), batch(2)).backward()


def encoder_behind_a_long_recurrence(fixed):
    encoder, cell = mlp(4, 8), nn.RNNCell(4, 8)
    state = encoder(batch())
    for _ in range(3 if fixed else 40):
        state = cell(batch(), state)  # at fault
    F.cross_entropy(state, labels()).backward()


def product_of_probabilities(fixed):
    chances = mlp()(torch.randn(30, 4)).sigmoid()
    (-chances.log().sum() if fixed else 1 - chances.prod()).backward()  # at fault


def hidden_by_a_penalty_on_the_weights(fixed):
    depth = 2 if fixed else 11
    model = nn.Sequential(*(m for _ in range(depth) for m in (nn.Linear(4, 4), nn.Sigmoid())))
    error = model(batch()).square().mean()  # at fault
    (error + 1e-4 * sum(p.pow(2).sum() for p in model.parameters())).backward()
