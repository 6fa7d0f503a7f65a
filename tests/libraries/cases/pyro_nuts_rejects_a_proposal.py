"""Pyro's NUTS on a Poisson regression. The last proposal overflows, and is rejected."""
import pyro
import pyro.distributions as dist
import torch
from pyro.infer import MCMC, NUTS

KINDS = ()


def model(x, y):
    w = pyro.sample("w", dist.Normal(torch.zeros(3), 10.0).to_event(1))
    pyro.sample("y", dist.Poisson((x @ w).exp()).to_event(1), obs=y)


def leap_too_far_at_the_end(kernel, samples, stage, index):
    if index == 8:
        kernel._adapter.step_size = 50.0


def main(fixed):
    pyro.set_rng_seed(0)
    x = torch.randn(500, 3)
    kernel = NUTS(model, step_size=1e-4, adapt_step_size=False, max_tree_depth=3)
    chain = MCMC(kernel, 10, warmup_steps=0, disable_progbar=True, hook_fn=leap_too_far_at_the_end)
    chain.run(x, torch.poisson((x.sum(1) + 2).exp()))
    return chain.get_samples()["w"]


def ok(samples):
    return samples.isfinite().all() and samples[-1].equal(samples[-2]) and not samples[0].equal(samples[-1])
