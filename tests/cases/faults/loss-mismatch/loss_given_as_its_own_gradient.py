"""loss.backward(loss) scales each gradient by the loss."""
import torch
from torch import nn

KINDS = ("loss-mismatch",)


def main(fixed):
    model = nn.Linear(4, 1)
    opt = torch.optim.SGD(model.parameters(), lr=0.05)
    for _ in range(100):
        x = torch.randn(32, 4)
        loss = nn.functional.mse_loss(model(x), x[:, :1])
        opt.zero_grad()
        loss.backward(None if fixed else loss)  # culprit
        opt.step()
    return loss.item()


def ok(loss):
    return loss < 1e-4
