"""What only goes wrong when tensors live on another device."""

import contextlib
import gc

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from benchmarks import device as cost
from tests.device import stand_in
from tests.device.devices import on_accelerators
from tests.diagnosis.harness import alarms, marked_lines
from tests.invisible.harness import both_modes
from tests.invisible.programs import parts

only_simulated = pytest.mark.stand_in


class Scaled(nn.Module):
    def __init__(self, device, fixed):
        super().__init__()
        self.layer = nn.Linear(2, 2)
        if fixed:
            self.gain = nn.Parameter(torch.ones(2).to(device))
        else:
            self.gain = nn.Parameter(torch.ones(2)).to(device)  # at fault

    def forward(self, x):
        return self.layer(x) * self.gain  # first used


@on_accelerators
@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("made_before", [False, True])
def test_parameter_moved_after_it_was_made(device, made_before, fixed):
    model = Scaled(device, fixed).to(device) if made_before else None
    with gx.capture() as run:
        model = model or Scaled(device, fixed).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.ones(2, device=device)).sum().backward()
            optimizer.step()
    assert bool((model.gain != 1).any()) == fixed
    assert len(alarms(run)) == (0 if fixed else 1), str(run)
    for finding in alarms(run):
        assert "gain`" in finding.message and ".to(" in finding.help
        mark = "# first used" if made_before else "# at fault"
        assert finding.location.lineno in marked_lines(Scaled, mark)


@on_accelerators
@pytest.mark.parametrize("faulty_on_device", [True, False])
def test_blame_across_two_queues(device, faulty_on_device):
    here, there = (device, "cpu") if faulty_on_device else ("cpu", device)
    with pytest.raises(RuntimeError, match="inplace"), gx.capture() as run:
        grown = torch.ones(2, device=here, requires_grad=True).exp()
        grown += 1  # at fault
        slow = torch.ones(1000, 500, device=there, requires_grad=True)
        for _ in range(30):
            slow = slow.sin()
        (grown.sum().cpu() + slow.sum().cpu()).backward()
    assert run.findings[0].location.lineno in marked_lines(test_blame_across_two_queues)


@only_simulated
@both_modes
def test_figures_leave_the_device_once_a_step(stats):
    model, batches = parts.mlp("gpu"), torch.randn(5, 3, 4, device="gpu")
    syncs = stand_in.variable("syncs")
    before = syncs.value
    parts.train(model, batches)
    plain, before = syncs.value - before, syncs.value
    with gx.capture(stats=stats) as run:
        parts.train(model, batches)
    assert syncs.value - before == plain + 5 + 1  # the last update is read at the end
    assert set(run.parameters["health"]) == {"ok"}


@only_simulated
def test_a_device_without_float64_measures_integers():
    with stand_in.switched_on("refuses_float64"), gx.capture() as run:
        tokens = torch.tensor([3, 0, 7]).to("gpu")
        F.embedding(tokens, torch.ones(8, 2, device="gpu", requires_grad=True)).sum().backward()
    row = run.nodes.set_index("name").loc["tokens"]
    assert (row.value_max, row.value_zeros) == (7, 1)
    run.assert_healthy()


@only_simulated
def test_counts_are_exact_beyond_float32():
    count = 2**24 + 1
    with stand_in.switched_on("refuses_float64"), gx.capture(stats=False) as run:
        torch.full((count,), torch.nan, device="gpu")
    assert run.nodes.value_nan.max() == count


@only_simulated
@both_modes
def test_a_nan_is_traced_although_the_device_has_asserted(stats):
    weight = torch.tensor([-1.0, 0.25], device="gpu", requires_grad=True)
    try:
        with pytest.raises(RuntimeError, match="device-side"), gx.capture(stats=stats) as run:
            chances = weight.sqrt()  # at fault
            loss = F.binary_cross_entropy(chances, torch.ones(2, device="gpu"))
            (2 * loss).backward()
    finally:
        stand_in.variable("asserted").value = 0
    finding = run.findings[0]
    assert finding.kind == "non-finite-forward"
    assert finding.location.lineno in marked_lines(
        test_a_nan_is_traced_although_the_device_has_asserted
    )


@only_simulated
def test_figures_lost_with_the_device_are_no_all_clear():
    weight = torch.ones(2, device="gpu", requires_grad=True)
    with contextlib.ExitStack() as until_the_end, gx.capture() as run:
        weight.exp()
        until_the_end.enter_context(stand_in.switched_on("asserted"))
    with pytest.raises(AssertionError, match="figures were lost"):
        run.assert_healthy()


@only_simulated
def test_nothing_is_added_to_a_captured_graph():
    model, batch = parts.mlp("gpu"), torch.randn(3, 4, device="gpu")
    kernels = stand_in.variable("kernels")

    def captured():
        model.zero_grad()
        model(batch)  # leaves figures on the device
        with stand_in.switched_on("capturing"):
            before = kernels.value
            model(batch).sum().backward()
            return kernels.value - before

    plain = captured()
    with gx.capture() as run:
        assert captured() == plain
    assert "captured in a CUDA graph" in str(run)
    assert run.verdict == "check"


@on_accelerators
@pytest.mark.parametrize(
    "copy",
    [
        lambda x: x.to("cpu", non_blocking=True),
        lambda x: x.to("cpu", torch.float64, True)[1:],
        lambda x: torch.zeros(4).copy_(x, non_blocking=True).view(2, 2),
    ],
)
def test_a_non_blocking_copy_is_not_read_before_it_arrives(device, copy):
    weight = torch.ones(4, device=device, requires_grad=True)
    with gx.capture() as run:
        logged = copy(weight.exp().detach())
        weight.sum().backward()
    weight.cpu()
    assert logged.allclose(torch.ones_like(logged).exp())
    assert not run.nodes.value_nan.any()
    assert set(run.nodes.value_max.dropna().round(3)) <= {0, 1, 2.718, 4}


@only_simulated
@pytest.mark.parametrize(("stats", "most"), [(True, 12), (False, 5)])
def test_kernels_stay_in_proportion(stats, most):
    assert cost.kernels(gx.capture(stats=stats)) <= most * cost.kernels(contextlib.nullcontext())


@only_simulated
def test_a_large_tensor_is_measured_in_less_memory_than_it_takes():
    assert cost.memory(gx.capture()) <= 1


@only_simulated
def test_a_taped_step_waits_for_the_device_once():
    model, syncs = parts.mlp("gpu"), stand_in.variable("syncs")
    optimizer, counts = torch.optim.SGD(model.parameters(), 0.01), []
    with gx.capture(every=100) as run:
        for _ in range(6):
            before = syncs.value
            optimizer.zero_grad()
            model(torch.ones(3, 4, device="gpu")).square().mean().backward()
            optimizer.step()
            counts.append(syncs.value - before)
    assert counts[2:] == [1] * 4
    assert all(period.loss > 0 for period in run._report.traces[0].history.periods)


@on_accelerators
def test_figures_reach_log_and_a_run_that_is_read_while_it_records(device):
    model, rows, expected = parts.mlp(device), [], []
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with gx.capture(log=rows.append) as run:
        for step in range(40):
            optimizer.zero_grad()
            loss = model(torch.ones(3, 4, device=device)).square().mean()
            loss.backward()
            optimizer.step()
            expected.append(loss.item())
            if step in (1, 30):
                assert list(run.history.loss) == pytest.approx(expected, rel=1e-5)
    assert [row["loss"] for row in rows] == pytest.approx(expected, rel=1e-5)


@on_accelerators
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_come_to_the_host_whole(device, dtype):
    weight = torch.randn(40, 30).to(device, dtype).requires_grad_()
    before = weight.detach().cpu()
    with gx.capture() as run:
        turned = (weight * 2).t()
        turned.square().sum().backward()
        with torch.no_grad():
            weight -= weight.grad
    assert torch.equal(run.value("weight"), before)
    assert torch.equal(run.value("turned"), before.t() * 2)
    assert torch.equal(run.grad("weight"), weight.grad.cpu())


@only_simulated
def test_a_run_holds_no_memory_of_the_device():
    def two_terms():
        weight = torch.ones(64, 64, device="gpu", requires_grad=True)
        with gx.capture() as run:
            fit = (weight - 3).square().sum()
            size = weight.square().sum()
            (fit + size).backward()
        return run

    gc.collect()
    before, run = stand_in.variable("live_bytes").value, two_terms()
    assert list(run.reach.cosine) == pytest.approx([-1, -1])
    gc.collect()
    assert stand_in.variable("live_bytes").value == before and run.value("weight").all()
