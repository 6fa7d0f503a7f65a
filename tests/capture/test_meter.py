"""Statistics match torch's own, whether read in place or reduced on an accelerator."""

import math

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal

import gradexplorer as gx
from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.stats.pieces import sample_positions
from gradexplorer.model.checksum import PERIOD, UNIT, units_at
from gradexplorer.model.trace import Trace
from tests.device.devices import ACCELERATORS
from tests.invisible.harness import assert_invisible, both_modes
from tests.invisible.programs import autograd


def spoiled(tensor):
    bad = torch.tensor([math.inf, math.nan, 0, -math.inf, math.nan], dtype=tensor.dtype)
    tensor.view(-1)[[3, 5, 6, 7, -1]] = bad.to(tensor.device)
    return tensor


TENSORS = {
    "scalar": lambda new: new(),
    "small": lambda new: new(3, 4),
    "several chunks": lambda new: new(300, 500).relu(),
    "several pieces": lambda new: 3 + new(3, 400_000),
    "several pieces, not finite": lambda new: spoiled(new(700, 1600).bfloat16()).t(),
    "several pieces, with gaps": lambda new: new(2, 600, 1000)[:, :, 1:].relu()[:, 1:],
    "several pieces, masked": lambda new: new(1100, 1000).tril().log(),
    "zeros": lambda new: new(200) * 0,
    "constant": lambda new: new(200).fill_(0.1),
    "far from zero": lambda new: 1000 + new(5000) / 100,
    "tiny": lambda new: new(500) * 1e-25,
    "huge": lambda new: new(500) * 1e20,
    "double": lambda new: new(500).double() * 1e100,
    "half": lambda new: (new(500) * 1e4).half(),
    "bfloat16": lambda new: new(500).bfloat16(),
    "integers": lambda new: (new(500) * 9).long(),
    "booleans": lambda new: new(500) > 0,
    "complex": lambda new: torch.view_as_complex(new(500, 2)).conj(),
    "tracked": lambda new: new(20, 30).requires_grad_().sin(),
    "not finite": lambda new: spoiled(new(20, 30)),
    "not finite, transposed": lambda new: spoiled(new(20, 30)).t(),
    "small, transposed": lambda new: spoiled(new(3, 4)).t(),
    "all NaN": lambda new: new(200) * math.nan,
    "every other row": lambda new: new(40, 30)[::2],
    "overlapping windows": lambda new: new(200).unfold(0, 5, 1),
    "small, expanded": lambda new: new(3, 1).expand(3, 4),
    "expanded scalar": lambda new: new().expand(20, 30),
    "expanded rows": lambda new: new(200).relu().expand(3, 200),
    "expanded columns, not finite": lambda new: spoiled(new(20, 1)).expand(20, 30),
    "expanded mask": lambda new: (new(2, 1, 90) > 0).expand(2, 4, 90),
}


def measured(tensor, full=True):
    meter = Meter(full, Gaps(Trace()))
    stats = meter.measure(tensor)
    meter.flush()
    assert stats.measured, stats.note
    return stats


def close_to(expected, scale=0.0):
    return pytest.approx(float(expected), rel=1e-4, abs=1e-6 * scale)


@both_modes
@pytest.mark.parametrize("device", ["cpu", *ACCELERATORS])
@pytest.mark.parametrize("kind", TENSORS)
def test_figures_match_torch(kind, device, stats):
    tensor = TENSORS[kind](lambda *shape: torch.randn(shape, device=device))
    found = measured(tensor, stats)
    flat = (tensor.abs() if tensor.is_complex() else tensor).detach().double().flatten().cpu()
    finite, bad = flat[flat.isfinite()], (~flat.isfinite()).nonzero().flatten().tolist()

    assert found.count == len(flat)
    assert found.nan == flat.isnan().sum()
    assert (found.posinf, found.neginf) == (flat.isposinf().sum(), flat.isneginf().sum())
    assert list(found.first_bad) == bad[: max(len(found.first_bad), 1)]
    assert found.norm == close_to(finite.norm())
    if not stats:
        return
    assert found.zeros == (flat == 0).sum()
    if len(flat) <= 128:
        np.testing.assert_array_equal(found.sample, flat.numpy())
    else:
        sample = torch.tensor(np.array(found.sample, float))
        assert len(sample) == 128 and torch.isin(sample[~sample.isnan()], flat).all()
    if len(finite):
        peak = float(finite.abs().max())
        assert (found.min, found.max) == (finite.min(), finite.max())
        assert found.mean == close_to(finite.mean(), peak)
    else:
        assert found.min is found.max is found.mean is None
    assert found.std == (close_to(finite.std(), peak / 5) if len(finite) > 1 else None)


@pytest.mark.parametrize("device", ["cpu", *ACCELERATORS])
def test_an_expanded_tensor_is_never_laid_out_in_full(device):
    found = measured(torch.tensor([1.0, 3.0], device=device).expand(10**14, 2))
    assert (found.count, found.min, found.max) == (2 * 10**14, 1, 3)
    assert (found.mean, found.std) == (close_to(2), close_to(1))


@both_modes
@pytest.mark.parametrize("device", ACCELERATORS)
def test_tables_and_findings_are_those_of_the_cpu(device, stats):
    def record(device):
        weight = torch.linspace(0, 1, 200).to(device).requires_grad_()
        with gx.capture(stats=stats) as run:
            for floor in (1, 0):
                weight.grad = None
                (weight + floor).sqrt().view(10, 20).sum(0).mean().backward()
        return run

    on_device = record(device)
    on_cpu = record("cpu")
    columns = ["step", "op", "health", *on_cpu.nodes.filter(regex="^(value|grad)_(m|std|norm)")]
    assert_frame_equal(on_device.nodes[columns], on_cpu.nodes[columns], rtol=1e-4, atol=1e-7)
    assert [(f.kind, f.location, f.step) for f in on_device.findings] == [
        ("non-finite-backward", on_cpu.findings[0].location, 1)
    ]


@pytest.mark.parametrize("device", ACCELERATORS)
@pytest.mark.parametrize(
    "program",
    [
        autograd.selective_checkpoint,
        autograd.double_backward,
        autograd.in_place_on_views,
        autograd.saved_tensor_hooks,
    ],
)
def test_reducing_on_a_device_changes_nothing(program, device):
    outcome, _ = assert_invisible(lambda: program(device))
    assert outcome.error is None


@pytest.mark.parametrize("device", ["cpu", *ACCELERATORS])
@pytest.mark.parametrize("name", TENSORS)
def test_the_fingerprint_is_of_the_elements_in_row_major_order(name, device):
    tensor = TENSORS[name](lambda *shape: torch.randn(shape).to(device))
    stats = measured(tensor)
    flat = tensor.detach().cpu().reshape(-1)
    flat = (flat.abs() if flat.is_complex() else flat).double().numpy()
    assert stats.ordered or "expanded" in name
    if stats.ordered:
        np.testing.assert_allclose(stats.sample, flat[sample_positions(flat.size)], rtol=1e-6)
    if stats.checksum is None:
        assert stats.whole or stats.non_finite or "expanded" in name
    else:
        expected = flat @ units_at(np.arange(flat.size) % PERIOD) * UNIT
        assert stats.checksum == pytest.approx(expected, abs=5e-6 * stats.norm)


def test_a_large_transposed_tensor_is_sampled_in_row_major_order():
    tensor = torch.randn(300, 400).t()
    assert list(measured(tensor).sample) == list(measured(tensor.contiguous()).sample)
