import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import adam, classes, needs, sgd, update


@needs(stats=True)
def biases_that_start_far_below_zero(fixed):
    first, last, (x, y) = nn.Linear(8, 32), nn.Linear(32, 4), classes()
    nn.init.normal_(first.bias, 0 if fixed else -5, 0.1 if fixed else 2)  # at fault
    optimizer = sgd(first, last)
    for _ in range(20):
        hidden = first(x).relu()
        update(optimizer, F.cross_entropy(last(hidden), y))


@needs(stats=True)
def large_weights_saturate_a_tanh(fixed):
    first, last, (x, y) = nn.Linear(8, 32), nn.Linear(32, 4), classes()
    nn.init.normal_(first.weight, std=0.3 if fixed else 20)  # at fault
    optimizer = sgd(first, last, lr=0.005)
    for _ in range(20):
        hidden = first(x).tanh()
        update(optimizer, F.cross_entropy(last(hidden), y))


@needs(stats=True)
def saturated_from_the_start_and_half_learnt(fixed):
    first, last, x = nn.Linear(8, 32), nn.Linear(32, 1), torch.randn(256, 8)
    nn.init.normal_(first.weight, std=0.3 if fixed else 30)  # at fault
    optimizer = adam(first, last, lr=0.05)
    for _ in range(40):
        hidden = first(x).sigmoid()
        update(optimizer, F.mse_loss(last(hidden), x[:, :1]))
