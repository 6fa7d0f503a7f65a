"""A vessel segmenter's loss jumps by orders of magnitude and never comes back down properly."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("update-size",)


class Rung(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv, self.drop = nn.Conv2d(width, width, 3, padding=1), nn.Dropout2d(0.25)

    def forward(self, x):
        return F.relu(x + self.conv(self.drop(F.relu(self.conv(x)))))


def main(fixed):
    field = F.interpolate(torch.randn(128, 1, 3, 3), size=8, mode="bilinear")
    patches, vessels = field + 0.3 * torch.randn_like(field), (field[:, 0] > 0.4).long()
    net = nn.Sequential(nn.Conv2d(1, 10, 3, padding=1), nn.ReLU(), *[Rung(10) for _ in range(5)], nn.Conv2d(10, 2, 1), nn.LogSoftmax(1))
    rates = [0.001, 0.0001] if fixed else [0.1, 0.01]  # culprit
    optimizer = torch.optim.Adam(net.parameters(), lr=rates[0])  # culprit
    losses = []
    for epoch in range(10):
        for group in optimizer.param_groups:
            group["lr"] = rates[epoch >= 8]  # culprit
        for batch in torch.randperm(128).split(16):
            optimizer.zero_grad()
            loss = F.nll_loss(net(patches[batch]), vessels[batch])
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return losses


def ok(losses):
    return max(losses) < 3 * losses[0] and losses[-1] < 0.6 * losses[0]
