"""A whole-image classifier on patch features: backward reports a variable modified in place."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("inplace-modified",)


class ImageWise(nn.Module):
    def __init__(self, fixed):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(4, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.Conv2d(8, 1, 1))
        self.classifier = nn.Sequential(
            nn.Linear(64, 32),
            nn.ReLU(inplace=True),
            nn.Dropout(0.5, inplace=not fixed),  # culprit
            nn.Linear(32, 32),
            nn.ReLU(inplace=True),
            nn.Dropout(0.5, inplace=not fixed),  # culprit
            nn.Linear(32, 4),
        )

    def forward(self, x):
        x = self.features(x)
        x = self.classifier(x.view(x.size(0), -1))
        return F.log_softmax(x, dim=1)


def main(fixed):
    labels = torch.randint(4, (128,))
    images = torch.randn(128, 4, 8, 8) + F.one_hot(labels)[..., None, None]
    net = ImageWise(fixed)
    opt = torch.optim.Adam(net.parameters(), lr=5e-3)
    for _epoch in range(8):
        net.train()
        for xb, yb in zip(images.split(32), labels.split(32)):
            opt.zero_grad()
            loss = F.nll_loss(net(xb), yb)
            loss.backward()
            opt.step()
    return loss.item()


def ok(loss):
    return loss < 1.2
