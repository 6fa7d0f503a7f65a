"""A physics-informed net for the heat equation: the second derivative is zero and the solution is poor."""
import math

import torch
from torch import nn

KINDS = ("unused-result",)


def main(fixed):
    act = nn.Tanh if fixed else nn.ReLU  # culprit
    mlp = nn.Sequential(nn.Linear(2, 24), act(), nn.Linear(24, 24), act(), nn.Linear(24, 1))  # culprit
    opt = torch.optim.Adam(mlp.parameters(), lr=1e-2)
    s = torch.linspace(0, 1, 24)[:, None]
    edge = torch.cat([torch.cat([s, 0 * s], 1), torch.cat([0 * s, s], 1), torch.cat([0 * s + 1, s], 1)])
    edge_value = torch.cat([torch.sin(math.pi * s), 0 * s, 0 * s])
    for _it in range(250):
        X = torch.rand(96, 2)
        X.requires_grad = True
        u = mlp(X)
        first, = torch.autograd.grad(u, X, grad_outputs=u.data.new(u.shape).fill_(1), create_graph=True)
        u_x, u_t = first[:, 0], first[:, 1]
        second, = torch.autograd.grad(u_x, X, grad_outputs=torch.ones_like(u_x), create_graph=True)
        u_xx = second[:, 0]
        loss = (u_t - 0.1 * u_xx).pow(2).mean() + (mlp(edge) - edge_value).pow(2).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
    return u_xx.abs().max().item(), mlp(torch.tensor([[0.5, 1.0]])).item()


def ok(result):
    curvature, middle = result
    return curvature > 0 and abs(middle - math.exp(-0.1 * math.pi**2)) < 0.15
