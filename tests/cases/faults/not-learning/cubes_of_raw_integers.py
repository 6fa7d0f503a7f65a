"""A one-hidden-layer net asked for the cubes of the first few thousand integers: the loss does not move."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("not-learning",)


class Curve(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.last = nn.Linear(1, 50), nn.Linear(50, 1)

    def forward(self, x):
        return self.last(F.relu(self.hidden(x)))


def main(fixed):
    numbers = torch.arange(1, 3000, 5).float().unsqueeze(1)  # culprit
    cubes = numbers**3  # culprit
    if fixed:
        numbers, cubes = (numbers - numbers.mean()) / numbers.std(), (cubes - cubes.mean()) / cubes.std()
    model = Curve()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    criterion = nn.MSELoss()
    for _epoch in range(200):
        optimizer.zero_grad()
        guess = model(numbers)  # culprit
        loss = criterion(guess, cubes)  # culprit
        loss.backward()
        optimizer.step()
    return loss.item() / cubes.var().item()


def ok(unexplained):
    return unexplained < 0.05
