"""Adding a positivity constraint to a Pyro parameter makes Adam refuse it as a non-leaf tensor."""
import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from torch.distributions import constraints

KINDS = ("non-leaf",)


def model():
    centre = pyro.param("centre", torch.tensor(1.0), constraint=constraints.greater_than(0))
    return pyro.sample("reading", dist.Normal(centre, 1))


def main(fixed):
    pyro.clear_param_store()
    model()
    observed = poutine.condition(model, {"reading": torch.tensor(4.0)})
    opt = torch.optim.Adam([pyro.param("centre").unconstrained() if fixed else pyro.param("centre")], lr=0.05)  # culprit
    for _ in range(120):
        nll = -poutine.trace(observed).get_trace().log_prob_sum()
        nll.backward()
        opt.step()
        opt.zero_grad()
    return pyro.param("centre").item()


def ok(centre):
    return abs(centre - 4) < 0.2
