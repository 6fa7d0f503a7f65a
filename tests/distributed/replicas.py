"""What each rank runs: ways for replicas to part, and ways that only look like it."""

import contextlib
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import gradexplorer as gx
from gradexplorer.diagnosis import RULES
from tests.diagnosis.reference import IMPORTS, example

LATE = 5  # the step at which the faults that come late begin
FAULTS = ["inner", "no_sync", "late layer", "clipping", "rate", "same batches"]
CORRECT = ["plain", "averaged by hand", "averaged now and then"]


def train(scenario):
    rank = dist.get_rank()
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
    wrapper = DistributedDataParallel(net)
    if scenario == "late layer":
        net.append(nn.Linear(2, 2))  # late layer
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    torch.manual_seed(0 if scenario == "same batches" else rank)
    for step in range(10):
        optimizer.zero_grad()
        x = torch.randn(16, 4)
        with wrapper.no_sync() if scenario == "no_sync" else contextlib.nullcontext():  # no_sync
            model = net if scenario == "inner" or "averaged" in scenario else wrapper
            (model(x) - x[:, :2]).square().mean().backward()  # inner, same batches
        for weight in net.parameters() if scenario == "averaged by hand" else ():
            dist.all_reduce(weight.grad)
        if scenario == "clipping" and rank == 0 and step >= LATE:
            nn.utils.clip_grad_norm_(net.parameters(), 0.01)  # clipping
        if scenario == "rate" and rank == 1 and step >= LATE:
            optimizer.param_groups[0]["lr"] = 0.05
        optimizer.step()  # rate
        for weight in net.parameters() if scenario == CORRECT[2] and step % 4 == 3 else ():
            dist.all_reduce(weight.data.div_(2))
    return net


def main():
    dist.init_process_group("gloo")
    for scenario in (*FAULTS, *CORRECT):
        with gx.capture() as run:
            net = train(scenario)
        run.save(f"{scenario}.json")
        torch.save(net.state_dict(), f"{scenario}.{dist.get_rank()}.pt")
    for fixed in (False, True):
        path = Path(f"example{fixed:d}{dist.get_rank()}.py").absolute()
        path.write_text(IMPORTS + example(RULES["rank-drift"], fixed))
        with gx.capture() as run:
            exec(compile(path.read_text(), str(path), "exec"), names := {})
        names.clear()
        run.save(f"example{fixed:d}.json")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
