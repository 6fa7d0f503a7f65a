import torch
from torch import nn

from tests.diagnosis.parts import batch, mlp, sgd


def recurrence_with_large_weights(fixed):
    weight = (torch.eye(4) * (1.0 if fixed else 1.5)).requires_grad_()
    state = batch()
    for _ in range(40):
        state = state @ weight  # at fault
    state.abs().mean().backward()


def divided_by_a_tiny_target(fixed):
    targets = torch.rand(16, 2)
    targets[0, 0] = 0
    errors = (mlp()(batch()) - targets).abs()
    (errors / (targets + (0.1 if fixed else 1e-9))).mean().backward()  # at fault


def log_of_almost_nothing(fixed):
    scale = torch.tensor(1.0 if fixed else 1e-9, requires_grad=True)
    scale.log().backward()  # at fault


def learning_rate_too_high(fixed):
    net, x = nn.Linear(4, 1), batch() * 10
    optimizer = sgd(net, lr=1e-3 if fixed else 1.0)
    for _ in range(30):
        optimizer.zero_grad()
        net(x).square().mean().backward()
        optimizer.step()  # at fault
