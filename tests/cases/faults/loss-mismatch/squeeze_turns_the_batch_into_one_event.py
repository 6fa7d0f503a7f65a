"""With one action, squeeze() makes the batch a single many-dimensional event.

Today's answer blames the exp of the ratio, and advises smaller weights.
"""
import torch
from torch import nn
from torch.distributions import MultivariateNormal

KINDS = ("loss-mismatch",)


def log_density(mean, action):
    return MultivariateNormal(mean, torch.diag_embed(torch.full_like(mean, 0.25))).log_prob(action)


def main(fixed):
    actor, critic = nn.Linear(3, 1), nn.Linear(3, 1)
    opt = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=1e-2)
    start, states = actor.weight.detach().clone(), torch.randn(200, 3)
    with torch.no_grad():
        actions = actor(states) + 0.5 * torch.randn(200, 1)
        before, rewards = log_density(actor(states), actions), -(actions - states[:, :1]).square()[:, 0]
    for _ in range(10):
        mean, taken = (actor(states), actions) if fixed else (actor(states).squeeze(), actions.squeeze())  # culprit
        ratio = torch.exp(log_density(mean, taken) - before)
        error = rewards - critic(states)[:, 0]
        loss = (error.square() - ratio * error.detach()).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
    return (actor.weight.detach() - start).abs().max().item()


def ok(moved):
    return moved > 1e-3
