import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from tests.diagnosis.parts import batch, labels, mlp, sgd


def loss_for_each_sample(fixed):
    losses = F.cross_entropy(mlp()(batch()), labels(), reduction="none")  # at fault
    torch.amp.GradScaler("cpu").scale(losses.mean() if fixed else losses).backward()


def complex_loss(fixed):
    weight = torch.randn(3, dtype=torch.cfloat, requires_grad=True)
    error = (weight - 1j).sum()  # at fault
    (error.abs() if fixed else error).backward()


def weights_cast_to_half(fixed):
    model, scaler = mlp(), torch.amp.GradScaler("cpu", init_scale=8.0)
    model.to(torch.float32 if fixed else torch.float16)  # at fault
    optimizer = sgd(model)
    with torch.autocast("cpu", torch.float16):
        loss = F.cross_entropy(model(batch()), labels())
    scaler.scale(loss).backward()
    scaler.step(optimizer)


def checkpoint_with_a_growing_cache(fixed):
    layer, cache = nn.Linear(4, 4), []

    def attend(x):
        keys = [layer(x)] if fixed else cache
        keys.append(layer(x))
        return torch.cat(keys).tanh()  # at fault

    output = checkpoint(attend, batch(), use_reentrant=False)
    output.sum().backward()


def reentrant_checkpoint_under_autograd_grad(fixed):
    x = batch().requires_grad_()
    output = checkpoint(mlp(), x, use_reentrant=not fixed)  # at fault
    torch.autograd.grad(output.sum(), x)
