"""Ctrl+C strikes where Python looks for signals: as a function starts, and as a C call returns."""

import contextlib
import random
import sys

import pytest
import torch
from torch import nn

import gradexplorer as gx
from tests.invisible.harness import installed

pytestmark = pytest.mark.slow


class Interrupter:
    def __init__(self, moment=None):
        self.moment, self.count = moment, 0

    def __call__(self, frame, event, argument):
        # An exception in a finalizer is only printed.
        if event in ("call", "c_return") and "weakref" not in frame.f_code.co_filename:
            self.count += 1
            if self.count == self.moment:
                raise KeyboardInterrupt


def interrupted(program, moment=None):
    """How many moments passed."""
    interrupter = Interrupter(moment)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            sys.setprofile(interrupter)
            program()
    finally:
        sys.setprofile(None)
    return interrupter.count


@pytest.fixture(autouse=True)
def as_for_users(monkeypatch):
    monkeypatch.delenv("GRADEXPLORER_STRICT")
    yield
    torch.set_grad_enabled(True)


def training():
    model = nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step():
        optimizer.zero_grad()
        nn.functional.mse_loss(model(torch.ones(2, 4)), torch.ones(2, 1)).backward()
        optimizer.step()

    return step


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("work", [lambda: lambda: None, training], ids=["edges", "training"])
def test_nothing_stays_installed_and_the_run_is_usable(work):
    step, runs = work(), []

    def program():
        with gx.capture() as run:
            runs.append(run)
            step()

    program()
    before, total = installed(), interrupted(program)
    for moment in random.sample(range(1, total), min(total - 1, 600)):
        runs.clear()
        interrupted(program, moment)
        torch.set_grad_enabled(True)  # plain torch can leave it off too
        assert installed() == before, moment
        assert all("still recording" not in repr(run) for run in runs), moment


def test_time_in_the_recorder_does_not_leave_grad_off():
    def count_left_off(block):
        def program():
            with torch.no_grad():
                pass

        left_off = 0
        with block:
            for moment in range(1, interrupted(program)):
                interrupted(program, moment)
                left_off += not torch.is_grad_enabled()
                torch.set_grad_enabled(True)
        return left_off

    # The recorder's function cannot guard its own first and last instruction.
    assert count_left_off(gx.capture()) <= count_left_off(contextlib.nullcontext()) + 2


def test_recording_goes_on_after_an_interrupted_fast_path():
    def interrupt(module, inputs, output):
        raise KeyboardInterrupt

    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    layer.linear1.register_forward_hook(interrupt)
    head = nn.Linear(2, 1)
    with gx.capture() as run:
        with contextlib.suppress(KeyboardInterrupt), torch.no_grad():
            layer(torch.ones(1, 3, 8))
        (head(torch.ones(2)) * 0).sqrt().backward()
    assert run.findings[0].kind == "non-finite-backward"
    assert set(run.nodes.module[run.nodes.op == "linear"]) == {"head"}
