"""Measures resident memory with and without recording. Linux only.

    python benchmarks/memory.py

Each figure comes from a fresh process, whose allocator hands freed blocks straight back.
"""

import os
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import torch
from torch import nn
from workloads import WORKLOADS

import gradexplorer as gx

RECORDERS = {
    "plain": nullcontext,
    "full": gx.capture,
    "no_stats": lambda: gx.capture(stats=False),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def rise_of(work):
    """How far the work lifts the peak above what was resident before it."""
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    work()
    return megabytes("VmHWM") - before


def one_step(workload, recorder):
    step = WORKLOADS[workload]()
    step()  # loads the kernels
    step.model.zero_grad()

    def work():
        with RECORDERS[recorder]():
            step()

    return rise_of(work)


def long_loop(steps):
    model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())
    model.append(nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters())

    def work():
        with gx.capture():
            for _ in range(int(steps)):
                inputs = torch.randn(32, 16)
                optimizer.zero_grad()
                nn.functional.mse_loss(model(inputs), inputs[:, :1].sin()).backward()
                optimizer.step()

    return rise_of(work)


def in_fresh_process(job, *arguments):
    environment = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536"}
    command = [sys.executable, __file__, job.__name__, *arguments]
    return float(subprocess.check_output(command, env=environment, timeout=1800))


def main():
    for workload in ("resnet", "gpt2"):
        rises = {name: in_fresh_process(one_step, workload, name) for name in RECORDERS}
        plain = rises.pop("plain")
        ratios = ", ".join(f"{name} {rise / plain:.2f} ×" for name, rise in rises.items())
        print(f"{workload}: a plain step adds {plain:.0f} MB at its peak; {ratios}")
    for steps in ("10000", "100000"):
        print(f"{steps} recorded steps add {in_fresh_process(long_loop, steps):.1f} MB")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        torch.set_num_threads(1)
        torch.manual_seed(0)
        print({"one_step": one_step, "long_loop": long_loop}[sys.argv[1]](*sys.argv[2:]))
