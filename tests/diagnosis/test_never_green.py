"""Plain PyTorch's own gradients and weights say when a run must not be called healthy."""

import random

import pytest
import torch
from torch import nn

import gradexplorer as gx
from gradexplorer.diagnosis import engine

pytestmark = pytest.mark.slow


def under_no_grad(layer, x):
    with torch.no_grad():
        return layer(x)


def masked_root(layer, x):
    output = layer(x)
    return torch.where(output > 9, (output - 9).sqrt(), output)


SOUND = [lambda layer, x: layer(x).tanh(), lambda layer, x: x + layer(x), lambda layer, x: x]
UNSOUND = [
    lambda layer, x: x + layer(x).detach(),
    lambda layer, x: x + 0 * layer(x),
    lambda layer, x: x + layer(x).round(),
    lambda layer, x: x + (layer(x) - 99).relu(),
    lambda layer, x: (layer(x), x)[1],
    lambda layer, x: x + (0 * layer(x)).sqrt(),
    under_no_grad,
    masked_root,
]


class Chain(nn.Module):
    def __init__(self, rng, steps):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(3, 3) for _ in range(rng.randint(1, 3)))
        self.head = nn.Linear(3, 1)
        self.uses = [rng.choice(UNSOUND if rng.random() < 0.3 else SOUND) for _ in self.layers]
        # The first layer may run in one step only, which need not be among those kept.
        self.only_in = rng.randrange(steps) if rng.random() < 0.3 else None
        for layer in self.layers:
            layer.requires_grad_(rng.random() < 0.85)

    def forward(self, x, step):
        for layer, use in zip(self.layers, self.uses, strict=True):
            if layer is not self.layers[0] or self.only_in in (None, step):
                x = use(layer, x)
        return self.head(x)


def is_unsound(seed, keep=lambda model: None):
    """Trains a random model, and judges it by what torch itself shows."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    steps = rng.choice([1, 2, 5, 24])
    model, ran, fed = Chain(rng, steps).train(rng.random() < 0.5), set(), set()
    keep(model)
    for layer in (*model.layers, model.head):
        layer.register_forward_hook(lambda layer, *_: ran.update(layer.parameters()))
    held = [p for p in model.parameters() if rng.random() < 0.9] or list(model.parameters())
    optimizer = rng.choice([torch.optim.SGD, torch.optim.Adam])(held, lr=0.01)
    scaler = torch.amp.GradScaler("cpu", enabled=rng.random() < 0.25)
    spoilt_in = rng.choice([steps - 1, rng.randrange(steps)]) if rng.random() < 0.15 else None
    for step in range(steps):
        model.zero_grad()
        scaler.scale(model(torch.randn(4, 3), step).square().mean()).backward()
        grads = {p: p.grad for p in model.parameters() if p.grad is not None}
        fed.update(p for p, grad in grads.items() if grad.isfinite().all() and grad.any())
        if any(p in grads for p in held):
            scaler.step(optimizer)
            scaler.update()
        if step == spoilt_in:
            rng.choice(held).data.mul_(torch.inf)
    finite = all(p.isfinite().all() for p in ran)
    return not finite or any(p.requires_grad and p not in fed for p in ran)


def test_no_run_is_healthy_whose_parameters_get_nothing_or_go_non_finite(monkeypatch):
    outcomes, models, run_rules = [], [], engine._run_rules
    for seed in range(30, 90):
        # With no rule at work, the chain stands alone.
        monkeypatch.setattr(engine, "_run_rules", (lambda _: []) if seed % 2 else run_rules)
        with gx.capture(stats=seed % 5 > 0) as run:
            unsound = is_unsound(seed, models.append if seed % 5 < 2 else bool)
        outcomes.append((unsound, str(run).startswith("Healthy")))
        assert outcomes[-1] != (True, True), f"seed {seed}\n{run}"
    assert outcomes.count((False, True)) >= 10
    assert outcomes.count((True, False)) >= 10
