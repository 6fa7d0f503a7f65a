"""A rounding layer runs, but its output is dropped."""
import torch
from torch import nn

KINDS = ("unused-result",)


class Round(nn.Module):
    def forward(self, x):
        x = 2 * x.tanh()
        return x + (x.round() - x).detach()


def main(fixed):
    encoder, bottleneck, decoder = nn.Linear(8, 3), Round(), nn.Linear(3, 8)
    opt = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=1e-2)
    mix = torch.randn(3, 8)
    for _ in range(40):
        x = torch.randn(32, 3) @ mix
        code = encoder(x)
        rounded = bottleneck(code)  # culprit
        sent = rounded if fixed else code  # culprit
        loss = nn.functional.mse_loss(decoder(sent), x)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return sent.detach()


def ok(sent):
    return torch.allclose(sent, sent.round(), atol=1e-5)
