import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import adam, batch, fit, labels, mlp, sgd


def activation_called_for_nothing(fixed):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.bend, self.last = nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)

        def forward(self, x):
            x = self.first(x)
            bent = self.bend(x)  # at fault
            return self.last(bent if fixed else x)

    net = Net()
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def quantiser_of_several_operations_passed_by(fixed):
    class Round(nn.Module):
        def forward(self, x):
            x = 2 * x.tanh()
            return x + (x.round() - x).detach()

    encoder, bottleneck, decoder = nn.Linear(4, 3), Round(), nn.Linear(3, 4)

    def loss():
        code = encoder(x := batch())
        rounded = bottleneck(code)  # at fault
        return F.mse_loss(decoder(rounded if fixed else code), x)

    fit(sgd(encoder, decoder), loss)


def total_replaced_by_one_term(fixed):
    net = mlp(4, 3)

    def loss():
        score, size, angle = (net(x := batch()) - x[:, :3]).square().unbind(1)
        score, size, angle = score.mean(), size.mean(), angle.mean()
        total = score + size + angle
        if not fixed:
            total = score  # at fault
        return total

    fit(sgd(net), loss)


def penalty_only_in_the_logged_total(fixed):
    net = mlp()
    optimizer = sgd(net)
    for _ in range(3):
        optimizer.zero_grad()
        error = F.cross_entropy(net(batch()), labels())
        total = error + 0.1 * net[0].weight.square().sum()
        (total if fixed else error).backward()  # at fault
        optimizer.step()
        total.item()


def entropy_bonus_of_the_noise(fixed):
    policy = nn.Linear(4, 2)

    def loss():
        mean, spread = policy(batch()).unbind(1)
        noise = torch.randn(16)
        action = mean + spread.exp() * noise
        law = (mean, spread.exp()) if fixed else (0.0, 1.0)
        density = torch.distributions.Normal(*law).log_prob(action if fixed else noise)  # at fault
        return (action.square() + 0.5 * density).mean()

    fit(adam(policy), loss)


def curvature_of_a_piecewise_linear_network(fixed):
    net = nn.Sequential(
        nn.Linear(1, 8),
        nn.Tanh() if fixed else nn.ReLU(),  # at fault
        nn.Linear(8, 1),
    )

    def loss():
        x = torch.rand(16, 1, requires_grad=True)
        (slope,) = torch.autograd.grad(net(x).sum(), x, create_graph=True)
        (bend,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
        return (bend + net(x) - 1).square().mean()

    fit(adam(net), loss)
