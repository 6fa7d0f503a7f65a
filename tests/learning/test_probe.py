"""What a probe finds, against plain autograd, and what it leaves alone."""

import contextlib
import random
import threading
from collections import Counter

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import gradexplorer as gx
from gradexplorer.experiments import leaks
from tests.device.devices import on_accelerators
from tests.diagnosis.harness import alarms, record
from tests.diagnosis.mistakes import custom_function, information_leak
from tests.diagnosis.parts import batch, fit, mlp, sgd
from tests.invisible.harness import assert_invisible, bits


def probe_detail(run):
    return run.checks.set_index("check").detail["probe"]


def first_terms(run):
    return {term.name: term for term in run._report.traces[0].steps[0].backward.terms}


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
def test_shares_match_autograd(scaled, in_place):
    trunk, head, x = mlp(), nn.Linear(2, 4), batch()
    scaler = torch.amp.GradScaler("cpu", enabled=scaled)

    def terms():
        code = trunk(x)
        error = F.mse_loss(head(code), x)
        size = code.square().sum()
        return error, size

    with gx.capture(probe=True) as run:
        loss, size = terms()
        loss = loss.add_(0.5 * size) if in_place else loss + 0.5 * size
        scaler.scale(loss).backward()
    gradients = [torch.autograd.grad(terms()[index], [*trunk.parameters()]) for index in (0, 1)]
    error, size = (nn.utils.parameters_to_vector(each).norm().item() for each in gradients)
    assert first_terms(run)["size"].share == pytest.approx(0.5 * size / (error + 0.5 * size), 1e-4)


def test_shares_reach_through_a_derivative():
    net, x = mlp(1, 1), batch(1).requires_grad_()
    with gx.capture(probe=True) as run:
        (slope,) = torch.autograd.grad(net(x).sum(), x, create_graph=True)
        residual = (slope - 1).square().mean()
        boundary = net(torch.zeros(1, 1)).square().mean()
        (residual + boundary).backward()
    assert sum(term.share for term in first_terms(run).values()) == pytest.approx(1)


def test_unread_columns_are_named():
    layer, x = nn.Linear(4, 2), batch()
    with gx.capture(probe=True) as run:
        F.mse_loss(F.linear(x, layer.weight * torch.tensor([1, 0, 1, 1])), batch(2)).backward()
    assert "column 1 of `x`" in probe_detail(run)


def noisy_training(device, counts):
    class Noisy(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * (1 + torch.rand_like(x) * random.random())

        @staticmethod
        def backward(ctx, incoming):
            counts["backward"] += 1
            return incoming

    body = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2)).to(
        device
    )
    body.register_forward_hook(lambda *_: counts.update(["module"]))
    body[0].weight.register_hook(lambda _: counts.update(["tensor"]))
    optimizer, generator = sgd(body), torch.Generator().manual_seed(0)
    for step in range(5):
        out = checkpoint(body, batch().to(device), use_reentrant=False)
        out.retain_grad()
        drawn = torch.normal(out.cpu(), 0.1, generator=generator).detach().to(device)
        out = Noisy.apply(out) if step % 2 else out
        optimizer.zero_grad()
        (F.mse_loss(out, drawn) + out.abs().mean()).backward()
        optimizer.step()
    return body, generator.get_state(), dict(counts)


def test_no_module_hook_or_backward_runs_again():
    _, run = assert_invisible(lambda: noisy_training("cpu", Counter()), probe=True)
    assert all(term.share for term in first_terms(run).values())
    assert "may keep state or draw" in probe_detail(run)


@on_accelerators
def test_a_probe_on_a_device(device):
    _, run = assert_invisible(lambda: noisy_training(device, Counter()), probe=True)
    assert all(term.share for term in first_terms(run).values())


@pytest.mark.parametrize(
    "program",
    [custom_function.factor_of_two_left_out, information_leak.no_causal_mask],
)
def test_without_a_probe_it_is_suggested(program):
    run, _ = record(program, False)
    assert not alarms(run)
    assert "`probe=True`" in probe_detail(run)


def test_a_leak_is_found_when_the_first_steps_are_skipped():
    def training():
        lstm, x = nn.LSTM(4, 2), torch.randn(6, 5, 4)
        fit(sgd(lstm), lambda: F.mse_loss(lstm(x)[0][:, -1], x[:, 0, :2]), steps=20)

    run, _ = record(training, probe=True, start=10, every=5)
    assert [finding.kind for finding in alarms(run)] == ["information-leak"]


def stateful_forward(state):
    generator, calls, peak, count = torch.Generator().manual_seed(1), [], torch.ones(()), 0

    def counted(ctx, x):
        nonlocal count
        count += 1
        return x * min(count / 20, 1)

    class Schedule:
        calls = 0

    def through_a_class(ctx, x):
        Schedule.calls += 1
        return x * min(Schedule.calls / 20, 1)

    def log():
        calls.append(1)
        return len(calls)

    return {
        "generator": lambda ctx, x: x + torch.rand(x.shape, generator=generator),
        "global generator": lambda ctx, x: x + torch.rand_like(x),
        "python's generator": lambda ctx, x: x * random.random(),
        "numpy's generator": lambda ctx, x: x * np.random.rand(),
        "buffer": lambda ctx, x: x * peak.mul_(0.9),
        "counter": counted,
        "class attribute": through_a_class,
        "helper": lambda ctx, x: x / log(),
    }[state]


@pytest.mark.parametrize(
    "state",
    [
        "generator",
        "global generator",
        "python's generator",
        "numpy's generator",
        "buffer",
        "counter",
        "class attribute",
        "helper",
    ],
)
def test_training_goes_on_unchanged_after_a_function_with_state(state):
    def weights(block):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(0)
        net, layer = mlp(), custom_function._function(stateful_forward(state), lambda ctx, g: g)
        for context in (block, contextlib.nullcontext()):
            with context:
                fit(sgd(net), lambda: layer.apply(net(batch())).square().mean(), steps=4)
        return bits(net)

    assert weights(gx.capture(probe=True)) == weights(contextlib.nullcontext())


def test_a_forward_in_numpy_is_still_checked():
    def forward(ctx, x):
        return torch.from_numpy(np.sin(x.detach().numpy()))

    with gx.capture(probe=True) as run:
        custom_function._function(forward, lambda ctx, g: -g).apply(mlp()(batch())).sum().backward()
    assert [finding.kind for finding in alarms(run)] == ["custom-function"]


@pytest.mark.parametrize(
    "draw", [random.random, np.random.rand, lambda: torch.rand(2).numpy().tobytes()]
)
def test_what_another_thread_draws_meanwhile_is_not_drawn_again(draw, monkeypatch):
    drawn, find_leaks = [], leaks.find_leaks

    def with_a_thread(*arguments):
        thread = threading.Thread(target=lambda: drawn.append(draw()))
        thread.start()
        thread.join(180)
        return find_leaks(*arguments)

    monkeypatch.setattr(leaks, "find_leaks", with_a_thread)
    net, x = nn.Sequential(nn.Dropout(), mlp(), nn.Dropout()), batch()
    with gx.capture(probe=True):
        F.mse_loss(net(x), x[:, :2]).backward()
    assert len(drawn) == 1 and draw() not in drawn


def test_frozen_statistics_and_saved_tensor_hooks_are_left_alone():
    def outcome(block):
        torch.manual_seed(0)
        mean, variance = (nn.Parameter(torch.ones(2), requires_grad=False) for _ in range(2))
        packed = []
        hooks = torch.autograd.graph.saved_tensors_hooks(
            lambda t: packed.append(1) or t, lambda t: t
        )
        with hooks, block:
            hidden = F.batch_norm(mlp()(batch()), mean, variance, training=True)
            (F.mse_loss(hidden, batch(2)) + hidden.abs().mean()).backward()
        return bits(variance), packed

    assert outcome(gx.capture(probe=True)) == outcome(contextlib.nullcontext())


def test_shares_are_of_the_weights_as_they_were_in_that_step():
    def share(steps):
        torch.manual_seed(0)
        net, x = mlp(), batch()

        def loss():
            out = net(x)
            error, size = F.mse_loss(out, x[:, :2]), out.abs().mean()
            return error + size

        with gx.capture(probe=True) as run:
            fit(sgd(net), loss, steps=steps)
            nn.init.zeros_(next(net.parameters()))
        return first_terms(run)["size"].share

    assert share(40) == share(1) > 0
