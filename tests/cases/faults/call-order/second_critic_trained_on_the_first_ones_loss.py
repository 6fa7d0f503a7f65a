"""The second critic's loss is computed with the first critic.

Today's answer is "step() runs before backward()", which it does not.
"""
import torch
from torch import nn

KINDS = ("call-order",)


def judged(critic, real, fake):
    return (critic(real) - 1).square().mean() + critic(fake.detach()).square().mean()


def main(fixed):
    maker, first, second = nn.Linear(2, 2), nn.Linear(2, 1), nn.Linear(2, 1)
    maker_opt, first_opt, second_opt = (torch.optim.Adam(m.parameters(), lr=1e-2) for m in (maker, first, second))
    start = second.weight.detach().clone()
    for _ in range(20):
        real, fake = torch.randn(32, 2) + 2, maker(torch.randn(32, 2))
        maker_opt.zero_grad()
        ((first(fake) - 1).square().mean() + (second(fake) - 1).square().mean()).backward()
        maker_opt.step()
        first_opt.zero_grad()
        judged(first, real, fake).backward()
        first_opt.step()
        second_opt.zero_grad()
        loss = judged(second if fixed else first, real, fake)  # culprit
        loss.backward()  # culprit
        second_opt.step()
    return (second.weight.detach() - start).abs().max().item()


def ok(moved):
    return moved > 0
