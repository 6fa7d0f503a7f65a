"""The test accuracy printed in training cannot be reproduced from the saved checkpoint."""
import copy

import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("wrong-mode",)


def domain(n, shift):
    y = torch.randint(2, (n,))
    return torch.randn(n, 8) + y[:, None] + shift, y


def accuracy(model, data):
    right = 0
    with torch.no_grad():
        for xb, yb in zip(data[0].split(32), data[1].split(32)):
            right += (model(xb).argmax(1) == yb).sum().item()  # culprit
    return right / len(data[1])


def main(fixed):
    train, test = domain(256, 0.0), domain(128, 0.7)
    model = nn.Sequential(nn.Linear(8, 24), nn.BatchNorm1d(24), nn.ReLU(), nn.Linear(24, 2))
    opt = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for _epoch in range(5):
        model.train()
        for xb, yb in zip(train[0].split(32), train[1].split(32)):
            opt.zero_grad()
            F.cross_entropy(model(xb), yb).backward()
            opt.step()
        if fixed:
            model.eval()
        printed = accuracy(model, test)  # culprit
    restored = copy.deepcopy(model).eval()
    return printed, accuracy(restored, test)


def ok(result):
    return result[0] == result[1]
