"""A 3D detector's logged total loss does not fall however long it trains."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("unused-result",)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Conv2d(9, 24, 1), nn.GroupNorm(4, 24), nn.ReLU())
        self.head = nn.Conv2d(24, 9, 1)

    def forward(self, grid):
        return torch.split(self.head(self.trunk(grid)), [1, 3, 3, 2], dim=1)


def compute_loss(pred, truth, fixed):
    score = F.smooth_l1_loss(pred[0], truth[0])
    position = F.smooth_l1_loss(pred[1], truth[1])
    size = F.smooth_l1_loss(pred[2], truth[2])
    angle = F.smooth_l1_loss(pred[3], truth[3])
    total = score + position + size + angle
    log = {"score": float(score), "position": float(position), "size": float(size), "angle": float(angle), "total": float(total)}
    if not fixed:
        total = score  # culprit
    return total, log


def main(fixed):
    model = Detector()
    opt = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    totals = []
    for _it in range(80):
        grid = torch.randn(4, 9, 6, 6)
        loss, log = compute_loss(model(grid), torch.split(grid.flip(1), [1, 3, 3, 2], dim=1), fixed)
        opt.zero_grad()
        loss.backward()
        opt.step()
        totals.append(log["total"])
    return totals[-1] / totals[0]


def ok(ratio):
    return ratio < 0.3
