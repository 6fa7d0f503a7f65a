"""A fine-tuning runner hands back loss, gradients and weights; the optimizer steps but the model never changes."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("call-order",)


class Runner:
    def __init__(self, net):
        self.net = net

    def forward(self, x, y, clone_outputs=True):
        weights = list(self.net.parameters())
        loss = F.cross_entropy(self.net(x), y)
        outputs = [t.detach() for t in (loss, *torch.autograd.grad(loss, weights), *weights)]
        return [t.clone() for t in outputs] if clone_outputs else outputs  # culprit


def main(fixed):
    x = torch.randn(256, 8)
    y = (x[:, 0] + x[:, 1] > 0).long()
    runner = Runner(nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 2)))
    for _epoch in range(6):
        for xb, yb in zip(x.split(32), y.split(32)):
            out = runner.forward(xb, yb, clone_outputs=not fixed)  # culprit
            with torch.no_grad():
                for grad, weight in zip(out[1:5], out[5:]):
                    weight.sub_(0.3 * grad)
    with torch.no_grad():
        return F.cross_entropy(runner.net(x), y).item()


def ok(loss):
    return loss < 0.3
