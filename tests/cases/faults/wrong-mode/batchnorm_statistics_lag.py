"""A batch-normalised regressor has a small training error and a large one under eval(), on the same data."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("wrong-mode",)


def block(n_in, n_out, fixed):
    return nn.Sequential(nn.Conv2d(n_in, n_out, 3, padding=1), nn.BatchNorm2d(n_out, momentum=0.9 if fixed else 0.1), nn.ReLU())  # culprit


def main(fixed):
    clean = F.interpolate(torch.rand(128, 1, 3, 3), size=8, mode="bilinear")
    noisy = 0.02 * (clean + 0.05 * torch.randn_like(clean))
    net = nn.Sequential(block(1, 8, fixed), block(8, 8, fixed), nn.Conv2d(8, 1, 1))
    opt = torch.optim.Adam(net.parameters(), lr=2e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(opt, 25)
    for _epoch in range(25):
        net.train()
        for xb, yb in zip(noisy.split(64), clean.split(64)):
            loss = F.mse_loss(net(xb), yb)
            opt.zero_grad()
            loss.backward()
            opt.step()
        schedule.step()
        net.eval()
        with torch.no_grad():
            tested = F.mse_loss(net(noisy), clean)
    return tested.item() / loss.item()


def ok(ratio):
    return ratio < 2
