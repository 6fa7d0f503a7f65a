"""An optimizer's `step` gets what the program gave it."""

import inspect

import pytest
import torch
from torch import nn

from tests.diagnosis.parts import batch, mlp
from tests.invisible.harness import assert_invisible


class Proximal(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self, centre):
        for own, other in zip(self.param_groups[0]["params"], centre.parameters(), strict=True):
            own.sub_(0.1 * (own.grad + own - other))
        return type(centre).__name__


class Holder:
    def __init__(self):
        self.parameters = mlp().parameters

    def __call__(self):
        raise AssertionError


@pytest.mark.parametrize("make", [mlp, Holder, lambda: nn.ModuleList([mlp()])])
def test_a_callable_that_is_no_closure(make):
    def program():
        model = mlp()
        model(batch()).sum().backward()
        return model, Proximal(model.parameters(), {}).step(make())

    outcome, run = assert_invisible(program)
    assert outcome.error is None and run.verdict == "healthy"


class Inspecting(torch.optim.SGD):
    def step(self, closure):
        closure.calls += 1
        facts = isinstance(closure, Closure), closure.calls, str(inspect.signature(closure))
        return super().step(closure), facts


class Closure:
    def __init__(self, model):
        self.model, self.calls = model, 0

    def __call__(self, scale=1.0):
        loss = scale * self.model(batch()).sum()
        loss.backward()
        return loss


def test_a_closure_keeps_its_attributes():
    def program():
        closure = Closure(mlp())
        return Inspecting(closure.model.parameters(), 0.1).step(closure), closure.calls

    outcome, run = assert_invisible(program)
    assert outcome.error is None and run.verdict == "healthy"
