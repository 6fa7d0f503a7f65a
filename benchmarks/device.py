"""Counts what recording adds on the stand-in accelerator: `python -m benchmarks.device`."""

import contextlib

import torch
from torch import nn

import gradexplorer as gx
from tests.device import stand_in


def mlp():
    return nn.Sequential(*(m for _ in range(10) for m in (nn.Linear(64, 64), nn.Tanh()))).to("gpu")


def kernels(block):
    model = mlp()
    batch, launched = torch.randn(32, 64).to("gpu"), stand_in.variable("kernels")
    before = launched.value
    with block:
        model(batch).square().mean().backward()
    return launched.value - before


def taped_step(make_optimizer):
    """The kernels of a taped step over a plain one's, and how often it waits for the device."""
    counters, costs = [stand_in.variable(name) for name in ("kernels", "syncs")], []
    for block in (contextlib.nullcontext(), gx.capture()):
        model = mlp()
        optimizer, batch = make_optimizer(model.parameters(), 1e-3), torch.randn(32, 64).to("gpu")
        with block:
            for _ in range(30):
                before = [counter.value for counter in counters]
                optimizer.zero_grad()
                model(batch).square().mean().backward()
                optimizer.step()
                last = [counter.value - n for counter, n in zip(counters, before, strict=True)]
        costs.append(last)
    return costs[1][0] / costs[0][0], costs[1][1] - costs[0][1]


def memory(block):
    """The rise to the peak, in sizes of the tensor."""
    logits, peak = torch.ones(2048, 4096).bfloat16().to("gpu"), stand_in.variable("peak_bytes")
    before = peak.value = stand_in.variable("live_bytes").value
    with block:
        logits.max()
    return (peak.value - before) / logits.nbytes


if __name__ == "__main__":
    stand_in.install()
    plain = kernels(contextlib.nullcontext())
    for stats in (True, False):
        launched, extra = kernels(gx.capture(stats=stats)), memory(gx.capture(stats=stats))
        print(f"stats={stats}: {launched / plain:.1f} × the kernels, {extra:.1f} tensors of memory")
    for optimizer in (torch.optim.SGD, torch.optim.AdamW):
        launched, waits = taped_step(optimizer)
        print(f"a taped step of {optimizer.__name__}: {launched:.2f} × the kernels, {waits} sync")
