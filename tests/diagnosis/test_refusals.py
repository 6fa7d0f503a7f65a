"""Torch's errors are provoked for real, so that a release which rewords one is noticed."""

import inspect
from pathlib import Path
from typing import get_args

import pytest
import torch
import torch.distributed as dist

import gradexplorer as gx
from gradexplorer.model.refusal import Refusal
from tests.diagnosis import refusals
from tests.diagnosis.harness import alarms, marked_lines, outcome, record
from tests.diagnosis.parts import batch, mlp

PROGRAMS = {
    name: program
    for name, program in inspect.getmembers(refusals, inspect.isfunction)
    if list(inspect.signature(program).parameters) == ["fixed"]
}
# These need a GPU or several ranks, so torch's whole message stands in for them.
QUOTED = {
    "cudnn-in-eval-mode": "cudnn RNN backward can only be called in training mode",
    "cudnn-twice": "the derivative for '_cudnn_rnn_backward' is not implemented. Double backwards "
    "is not supported for CuDNN RNNs due to limitations in the CuDNN API. To run double backwards, "
    "please disable the CuDNN backend temporarily while running the forward pass of your RNN. For "
    "example: \nwith torch.backends.cudnn.flags(enabled=False):\n    output = model(inputs)",
    "attention-twice__on_a_gpu": "derivative for "
    "aten::_scaled_dot_product_efficient_attention_backward is not implemented",
    "after-fork": "Unable to handle autograd's threading in combination with fork-based "
    "multiprocessing. See https://github.com/pytorch/pytorch/wiki/Autograd-and-Fork",
    "scaler-bfloat16": '"_amp_foreach_non_finite_check_and_unscale_cuda" not implemented for '
    "'BFloat16'",
    "ddp-models-differ": "DDP expects same model across all ranks, but Rank 0 has 2 params, while "
    "rank 1 has inconsistent 4 params.",
    "ddp-bucket-view": "Detected at least one parameter gradient is not the expected DDP bucket "
    "view with gradient_as_bucket_view=True. This may happen (for example) if multiple allreduce "
    "hooks were registered onto the same parameter. If you hit this error, please file an issue "
    "with a minimal repro.",
}


def refusal_of(name):
    return name.partition("__")[0].rstrip("_").replace("_", "-")


@pytest.fixture
def program(name, monkeypatch):
    if not name.startswith("ddp") or name == "ddp_no_group":
        yield PROGRAMS[name]
        return
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if Path("/sys/class/net/lo").exists() else "lo0")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield PROGRAMS[name]
    dist.destroy_process_group()


def test_every_refusal_is_tried():
    assert {"", *map(refusal_of, [*PROGRAMS, *QUOTED])} == set(get_args(Refusal))


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_is_explained_at_its_line_and_the_advice_cures(name, program):
    run, error = record(program, False)
    assert type(error) is type(outcome(program, False)), repr(error)
    assert run._report.traces[0].failure.refusal == refusal_of(name), repr(error)
    (finding,) = alarms(run)
    lines = marked_lines(program) or marked_lines(refusals._Branches)
    assert (finding.severity, finding.location.lineno in lines) == ("error", True), str(run)
    assert "The program raised" not in str(run)
    cured, result = record(program, True)
    assert result is None
    assert not alarms(cured), str(cured)


@pytest.mark.parametrize("name", QUOTED)
def test_what_a_cpu_cannot_provoke_is_known_by_its_words(name):
    with pytest.raises(RuntimeError), gx.capture() as run:
        mlp()(batch())
        raise RuntimeError(QUOTED[name])
    assert run._report.traces[0].failure.refusal == refusal_of(name)
    assert [finding.kind for finding in run.findings] == ["backward-refused"]


def test_an_unknown_error_in_backward_is_shown_at_its_operation():
    def program():
        scores = torch.ones(2, requires_grad=True).exp()  # at fault
        scores.register_hook(lambda gradient: 1 / 0)
        scores.sum().backward()

    (finding,) = record(program)[0].findings
    assert finding.location.lineno in marked_lines(program)
    assert "Division by zero" in finding.message
