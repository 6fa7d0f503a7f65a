import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import adam, batch, classes, fit, mlp, needs, sgd, update


def dropout_made_inside_forward(fixed):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.drop = mlp(), nn.Dropout(0.3)

        def forward(self, x):
            return self.body(self.drop(x) if fixed else nn.Dropout(0.3)(x))  # at fault

    net = Net()
    update(sgd(net), net(batch()).square().mean())
    with torch.no_grad():
        net.eval()(batch())


def training_goes_on_in_eval_mode(fixed):
    net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 2))
    optimizer = sgd(net)
    for _ in range(3):
        if fixed:
            net.train()
        for _ in range(4):
            update(optimizer, net(batch()).square().mean())
        net.eval()  # at fault
        with torch.no_grad():
            net(batch())


@needs(stats=True)
def momentum_of_zero(fixed):
    norm = nn.BatchNorm1d(4, momentum=0.1 if fixed else 0.0)  # at fault
    fit(sgd(norm), lambda: norm(batch() + 3).square().mean(), steps=6)
    norm.train(False)
    with torch.no_grad():
        norm(batch())


def _scored(net, fixed):
    x, y = classes()
    optimizer = adam(net)
    for _ in range(2):
        fit(optimizer, lambda: F.cross_entropy(net.train()(x), y), steps=3)
        net.train(not fixed)
        with torch.no_grad():
            yield from zip(x.split(8), y.split(8), strict=True)


def accuracy_with_dropout_on(fixed):
    net = nn.Sequential(nn.Linear(8, 16), nn.Dropout(0.5), nn.Linear(16, 4))
    for x, y in _scored(net, fixed):
        (net(x).argmax(1) == y).sum().item()  # at fault


def validation_loss_with_batch_statistics(fixed):
    net = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Linear(16, 4))
    for x, y in _scored(net, fixed):
        F.cross_entropy(net(x), y).item()  # at fault


def first_state_drawn_at_inference(fixed):
    class Net(nn.GRUCell):
        def forward(self, x):
            state = torch.zeros(len(x), 4) if fixed else torch.randn(len(x), 4)  # at fault
            return super().forward(x, state)

    net = Net(8, 4)
    for x, _ in _scored(net, True):
        net(x)


def paths_dropped_at_inference(fixed):
    class Net(nn.Linear):
        def forward(self, x):
            if fixed and not self.training:
                return super().forward(x)
            kept = torch.rand(len(x), 1) > 0.2  # at fault
            return super().forward(x) * kept / 0.8

    net = Net(8, 4)
    for x, _ in _scored(net, True):
        net(x)


@needs(stats=True)
def running_statistics_lag_behind(fixed):
    net = nn.Sequential(
        nn.BatchNorm1d(8, momentum=0.5 if fixed else 0.01),  # at fault
        nn.Linear(8, 4),
    )
    x, y = classes()
    optimizer = adam(net)
    for _ in range(5):
        fit(optimizer, lambda: F.cross_entropy(net.train()(x / 50), y), steps=5)
        with torch.no_grad():
            for part in x.split(16):
                net.eval()(part / 50)
