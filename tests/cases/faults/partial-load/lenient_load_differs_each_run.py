"""A checkpoint loaded with strict=False predicts something different on every run."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("partial-load",)


class Classifier(nn.Module):
    def __init__(self, head_name):
        super().__init__()
        self.backbone = nn.Sequential(nn.Linear(10, 32), nn.ReLU())
        self.head_name = head_name
        self.add_module(head_name, nn.Linear(32, 3))

    def forward(self, x):
        return getattr(self, self.head_name)(self.backbone(x))


def serve(checkpoint, x, fixed):
    model = Classifier("classifier")
    if fixed:
        checkpoint = {k.replace("fc.", "classifier."): v for k, v in checkpoint.items()}
    model.load_state_dict(checkpoint, strict=False)  # culprit
    model.eval()
    with torch.no_grad():
        return model(x)


def main(fixed):
    x = torch.randn(256, 10)
    y = x[:, :3].argmax(1)
    trained = Classifier("fc")
    opt = torch.optim.Adam(trained.parameters(), lr=1e-2)
    for _epoch in range(5):
        for xb, yb in zip(x.split(32), y.split(32)):
            opt.zero_grad()
            F.cross_entropy(trained(xb), yb).backward()
            opt.step()
    return serve(trained.state_dict(), x, fixed), serve(trained.state_dict(), x, fixed)


def ok(runs):
    return torch.allclose(*runs)
