"""An entropy bonus is computed from the noise, so it has no gradient."""
import torch
from torch import nn
from torch.distributions import Normal

KINDS = ("unused-result",)


def main(fixed):
    policy = nn.Linear(3, 2)
    opt = torch.optim.Adam(policy.parameters(), lr=5e-2)
    for _ in range(150):
        state = torch.randn(64, 3)
        mean, spread = policy(state).unbind(1)
        spread = nn.functional.softplus(spread)
        noise = torch.randn(64)
        action = mean + spread * noise
        density = Normal(mean, spread).log_prob(action) if fixed else Normal(0.0, 1.0).log_prob(noise)  # culprit
        loss = ((action - state[:, 0]).square() + 0.5 * density).mean()  # culprit
        opt.zero_grad()
        loss.backward()
        opt.step()
    return spread.mean().item()


def ok(spread):
    return spread > 0.3
