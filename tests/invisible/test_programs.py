"""Each correct program gives the same bits with and without recording, and raises no alarm."""

import inspect
from functools import partial

import pytest
import torch

import gradexplorer as gx
from tests.invisible.harness import DEVICES, alarms, assert_invisible, bits, both_modes
from tests.invisible.programs import autograd, modules, tensors

pytestmark = pytest.mark.slow

PROGRAMS = [
    function
    for module in (autograd, modules, tensors)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
]


@both_modes
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("program", PROGRAMS)
def test_same_outcome_and_no_alarm(program, device, stats):
    outcome, run = assert_invisible(partial(program, device), stats)
    assert outcome.error is None
    assert not alarms(run), run


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_probe_changes_nothing_either(program, device):
    outcome, run = assert_invisible(partial(program, device), probe=True)
    assert outcome.error is None
    assert not alarms(run), run


@pytest.mark.parametrize(
    ("program", "admission"),
    [
        (autograd.torch_func_inside_a_loss, "torch.func"),
        (modules.compiled_module, "compiled"),
        (modules.torchscript_module, "scripted"),
        (modules.forward_pass_on_another_thread, "other threads"),
        (modules.head_on_a_frozen_transformer_in_eval, "fused path"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_was_not_observed_is_said(program, admission):
    with gx.capture() as run:
        program("cpu")
    assert admission in str(run)


def test_a_tensor_with_no_data_is_not_called_healthy():
    with gx.capture() as run:
        tensors.meta_tensors("cpu")
    assert len(run.parameters) == 4 and run.parameters["health"].isna().all()


def test_the_comparison_is_bit_for_bit():
    one = torch.ones(2)
    assert bits(torch.tensor(torch.nan)) == bits(torch.tensor(torch.nan))
    assert bits(torch.tensor(0.0)) != bits(torch.tensor(-0.0))
    assert bits(one) != bits(one.nextafter(one * 2))
    assert bits(one) != bits(torch.ones(2, requires_grad=True))
