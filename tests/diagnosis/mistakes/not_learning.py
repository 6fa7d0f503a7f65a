import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import adam, classes, fit, needs, relu_net


@needs(stats=True)
def loss_maximised(fixed):
    net, (x, y) = relu_net(), classes()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, maximize=not fixed)  # at fault
    fit(optimizer, lambda: F.cross_entropy(net(x), y), steps=25)


@needs(stats=True)
def gradient_added_by_hand(fixed):
    net, (x, y) = nn.Linear(8, 4), classes()
    for _ in range(30):
        net.zero_grad()
        F.cross_entropy(net(x), y).backward()
        for weight in net.parameters():
            weight.data.add_(weight.grad, alpha=-0.3 if fixed else 0.3)  # at fault


@needs(stats=True)
def prices_in_their_own_units(fixed):
    net, x = relu_net(8, 1), torch.randn(64, 8)
    y = x[:, :1] if fixed else 3e5 + 1e5 * x[:, :1]
    fit(adam(net), lambda: F.mse_loss(net(x), y), steps=25)  # at fault
