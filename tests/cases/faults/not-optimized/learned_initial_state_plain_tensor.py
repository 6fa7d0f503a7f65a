"""A recurrent decoder's learned start vector is the same after training as before."""
import torch
import torch.nn.functional as F
from torch import nn

KINDS = ("not-optimized",)


def learned_constant(size, fixed):
    value = torch.zeros((1, size), requires_grad=True)  # culprit
    return nn.Parameter(value) if fixed else value  # culprit


class SkillDecoder(nn.Module):
    def __init__(self, fixed):
        super().__init__()
        self.start = learned_constant(16, fixed)  # culprit
        self.cell = nn.GRUCell(4, 16)
        self.out = nn.Linear(16, 2)

    def forward(self, z):
        h = self.start.repeat(len(z), 1)
        actions = []
        for _ in range(4):
            h = self.cell(z, h)
            actions.append(self.out(h))
        return torch.stack(actions, 1)


def main(fixed):
    decoder = SkillDecoder(fixed)
    opt = torch.optim.RAdam(filter(lambda p: p.requires_grad, decoder.parameters()), lr=3e-2)
    for _it in range(60):
        z = torch.randn(32, 4)
        target = z[:, None, :2] * torch.linspace(0.2, 1, 4)[:, None] + 0.5
        loss = F.mse_loss(decoder(z), target)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return decoder.start.abs().max().item()


def ok(size):
    return size > 0
