"""A two-layer perceptron answers one half to all four XOR inputs."""
import torch
from torch import nn

KINDS = ("not-learning",)


def main(fixed):
    inputs = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    labels = torch.tensor([[0.0], [1], [1], [0]])
    model = nn.Sequential(  # culprit
        nn.Linear(2, 10),  # culprit
        *([nn.ReLU()] if fixed else []),
        nn.Linear(10, 1),  # culprit
        nn.Sigmoid(),
    )
    criterion = nn.BCELoss()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    for _epoch in range(400):
        optimizer.zero_grad()
        out = model(inputs)
        loss = criterion(out, labels)
        loss.backward()
        optimizer.step()
    return (out - labels).abs().max().item()


def ok(error):
    return error < 0.3
