"""Random correct programs are healthy, and none is with one link of its chain broken."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx

pytestmark = pytest.mark.slow


class Program:
    """Trains on two terms. From the step `since` on, one thing may go wrong with one layer."""

    def __init__(self, seed, fault=None, split=None, rate=None):
        rng = random.Random(seed)
        torch.manual_seed(seed)
        self.steps, self.micro_batches = rng.choice([5, 9, 24]), rng.choice([1, 1, 2])
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(rng.randint(2, 3)))
        self.head, self.victim = nn.Linear(4, 3), rng.choice(self.layers)
        self.fault, self.since = fault, rng.randrange(self.steps - 1)
        self.split = rng.choice([False, True]) if split is None else split
        kind, usual = rng.choice([(torch.optim.SGD, 0.1), (torch.optim.Adam, 0.03)])
        own = list(self.victim.parameters())
        rest = [
            p for m in (*self.layers, self.head) if m is not self.victim for p in m.parameters()
        ]
        self.own, self.rest = (kind(each, lr=rate or usual) for each in (own, rest))
        self.to_none = rng.choice([False, True])
        self.options = rng.choice([{}, {}, {"stats": False}, {"every": 3}])
        self.x = torch.randn(32, 4)

    def forward(self, fault):
        x = self.x
        for layer in self.layers:
            broken = fault if layer is self.victim else None
            if broken != "skipped":
                change = layer(x).tanh()
                spoil = {
                    "cut": torch.Tensor.detach,
                    "zeroed": lambda t: 0 * t,
                    "nan": _with_nan_slope,
                }
                x = x + spoil.get(broken, lambda t: t)(change)
        return self.head(x)

    def backward(self, fault):
        output = self.forward(fault)
        labelled = F.cross_entropy(output, self.x[:, :3].argmax(1)) / self.micro_batches
        measured = F.mse_loss(output, 2 * self.x[:, :3]) / self.micro_batches
        if self.split:
            labelled.backward(retain_graph=True)
            measured.backward()
        else:
            (labelled + measured).backward()

    def run(self):
        with gx.capture(**self.options) as run:
            for step in range(self.steps):
                fault = self.fault if step >= self.since else None
                self.victim.requires_grad_(fault != "frozen" or not step)
                for optimizer in (self.own, self.rest):
                    optimizer.zero_grad(set_to_none=self.to_none or "every" in self.options)
                for _ in range(self.micro_batches):
                    self.backward(fault)
                if fault == "halted":
                    self.own.param_groups[0]["lr"] = 0.0
                if fault == "wiped":
                    self.own.zero_grad()
                if fault != "unstepped":
                    self.own.step()
                self.rest.step()
        return run


def _with_nan_slope(change):
    return torch.where(change > 9, (change - 9).sqrt(), change)


FAULTS = ["frozen", "skipped", "cut", "nan", "zeroed", "wiped", "halted", "unstepped"]


@pytest.mark.parametrize("seed", range(12))
def test_a_correct_program_is_healthy(seed):
    Program(seed).run().assert_healthy()


@pytest.mark.parametrize("fault", FAULTS)
def test_one_broken_link_is_never_healthy(fault):
    for seed in range(12):
        program = Program(seed, fault)
        run = program.run()
        assert run.verdict != "healthy", f"seed {seed}, from {program.since}, {program.options}"
        assert set(run.checks.result) & {"failed", "unsure"}


@pytest.mark.parametrize("seed", range(16))
def test_splitting_or_joining_backward_calls_changes_no_verdict(seed):
    fault, rate = random.Random(seed).choice(
        [(None, None), (None, 1e-8), *((f, None) for f in FAULTS)]
    )
    joined, split = (Program(seed, fault, split, rate).run() for split in (False, True))
    assert joined.verdict == split.verdict, f"{joined}\n\n{split}"
    if joined.verdict == "healthy":
        assert str(joined).splitlines()[0] == str(split).splitlines()[0]
