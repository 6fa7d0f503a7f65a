import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import adam, classes, needs, relu_net, update


@needs(probe=True, stats=True)
def prices_beside_classes(fixed):
    trunk, price, kind, (x, y) = relu_net(8, 2), nn.Linear(2, 1), nn.Linear(2, 4), classes()
    optimizer, prices = adam(trunk, price, kind), x[:, -1:] * (1 if fixed else 1e4)
    for _ in range(30):
        features = trunk(x)
        loss = F.mse_loss(price(features), prices)
        loss += F.cross_entropy(kind(features), y)  # at fault
        update(optimizer, loss)


@needs(stats=True)
def boundary_condition_given_up(fixed):
    net = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
    optimizer, inside = adam(net), torch.linspace(-1, 1, 16)[:, None]
    for _ in range(40):
        error = (net(inside) - 5).square().mean()
        boundary = net(torch.zeros(1, 1)).square().mean()
        update(optimizer, error + (300 if fixed else 0.1) * boundary)  # at fault
