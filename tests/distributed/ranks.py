"""What each rank runs: every scenario with and without recording, in one launch."""

import contextlib
from functools import partial

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

import gradexplorer as gx

STEPS, FAULTY_STEP, LATE_STEP = 3, 1, 9


class Net(nn.Module):
    def __init__(self, scenario):
        super().__init__()
        self.first = nn.Linear(4, 8)
        self.second = nn.Linear(8, 8)
        self.head = nn.Linear(8, 1)
        self.spare = nn.Linear(8, 1, bias=False) if scenario == "unused" else None

    def forward(self, x, fault):
        hidden = self.second(self.first(x).tanh())
        if fault == "non-finite-forward":
            hidden = (hidden - 9).log()
        if fault == "non-finite-backward":
            hidden = (hidden - hidden.amin()).sqrt()
        return self.head(hidden)


def with_ddp(model, **options):
    unused = model.spare is not None
    return DistributedDataParallel(model, find_unused_parameters=unused, **options)


def with_fsdp(model):
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    for part in (model.first, model.second, model):
        fully_shard(part, mesh=mesh)
    return model


WRAPPERS = {
    "ddp": with_ddp,
    "ddp-bucket-views": partial(with_ddp, gradient_as_bucket_view=True),
    "fsdp": with_fsdp,
}
if not hasattr(torch.cpu.Stream, "record_event"):  # older torch has FSDP2 for accelerators only
    del WRAPPERS["fsdp"]
LATE = {"late-forward": -1.0, "late-backward": 0.0}
SCENARIOS = ["healthy", "accumulating", "non-finite-forward", "non-finite-backward", "unused"]


def without_syncing(model):
    if isinstance(model, DistributedDataParallel):
        return model.no_sync()
    undo = contextlib.ExitStack()
    model.set_requires_gradient_sync(False)
    undo.callback(model.set_requires_gradient_sync, True)
    return undo


def train(wrap, scenario, steps):
    torch.manual_seed(0)
    model = wrap(Net(scenario))
    optimizer = torch.optim.AdamW(model.parameters())
    torch.manual_seed(1 + dist.get_rank())
    for step in range(steps):
        fault = scenario if (dist.get_rank(), step) == (1, FAULTY_STEP) else None
        optimizer.zero_grad()
        if scenario == "accumulating":
            with without_syncing(model):
                model(torch.randn(6, 4), fault).square().mean().backward()
        loss = model(torch.randn(6, 4), fault).square().mean()
        if scenario.startswith("late"):  # in the numbers alone, so that no new line runs
            is_now = (dist.get_rank(), step) == (1, LATE_STEP)
            loss = (loss * torch.tensor(LATE[scenario] if is_now else 1.0)).sqrt()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        dist.all_reduce(loss.detach().clone())  # as for logging
    return model


def outcome(block, wrap, scenario, steps=STEPS):
    collectives = dist.group.WORLD._get_sequence_number_for_group
    before = collectives()
    with block as run:
        model = train(wrap, scenario, steps)
    count = collectives() - before
    parts = [part for p in model.parameters() for part in (p.detach(), p.grad) if part is not None]
    local = [part.to_local() if hasattr(part, "to_local") else part for part in parts]
    return {"collectives": count, "tensors": local, "random": torch.get_rng_state()}, run


def main():
    dist.init_process_group("gloo")
    for wrapper, wrap in WRAPPERS.items():
        for scenario in SCENARIOS:
            plain, _ = outcome(contextlib.nullcontext(), wrap, scenario)
            recorded, run = outcome(gx.capture(), wrap, scenario)
            run.save(f"{wrapper}.{scenario}.json")
            torch.save([plain, recorded], f"{wrapper}.{scenario}.{dist.get_rank()}.pt")
        plain, _ = outcome(contextlib.nullcontext(), wrap, "accumulating", 8)
        sampled, run = outcome(gx.capture(every=3), wrap, "accumulating", 8)
        run.save(f"{wrapper}.sampled.json")
        torch.save([plain, sampled], f"{wrapper}.sampled.{dist.get_rank()}.pt")
        for scenario in LATE if wrapper != "fsdp" else ():
            plain, _ = outcome(contextlib.nullcontext(), wrap, scenario, 12)
            taped, run = outcome(gx.capture(every=100), wrap, scenario, 12)
            run.save(f"{wrapper}.{scenario}.json")
            torch.save([plain, taped], f"{wrapper}.{scenario}.{dist.get_rank()}.pt")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
