"""Times a program under several blocks at once, on one core, so that noise slows them all alike.

It forks and pins processes, and so needs Linux.
"""

import contextlib
import multiprocessing
import os
import time

import torch
from torch.overrides import TorchFunctionMode

import gradexplorer as gx


class Bare(TorchFunctionMode):
    """Sees each call and does nothing, which no recorder in Python can undercut."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **kwargs) if kwargs else func(*args)


def ratios(program, *blocks):
    """Its CPU time under each block, over that with none."""
    forks = multiprocessing.get_context("fork")
    blocks = contextlib.nullcontext, *blocks
    seconds = [forks.Value("d", float("nan")) for _ in blocks]
    pairs = zip(blocks, seconds, strict=True)
    runs = [forks.Process(target=_timed, args=(program, *pair)) for pair in pairs]
    for run in runs:
        run.start()
    for run in runs:
        run.join(1800)
        run.kill()  # if it is still running, its time stays NaN
    return [each.value / seconds[0].value for each in seconds[1:]]


def prepare():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    weight = torch.ones(1, requires_grad=True)
    with gx.capture():  # imports are no part of a step
        weight.sum().backward()
        torch.optim.SGD([weight]).step()


def _timed(program, block, seconds):
    torch.manual_seed(0)
    start = time.process_time()
    with block():
        program()
    seconds.value = time.process_time() - start
