"""Work that cannot matter is not recorded, and nothing is read out of proportion to its use."""

import tracemalloc

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

import gradexplorer as gx
from gradexplorer.capture.stats.meter import Meter
from tests.diagnosis.harness import alarms, marked_lines
from tests.invisible.harness import assert_invisible

pytestmark = pytest.mark.slow


@pytest.fixture
def read(monkeypatch):
    """The size of each tensor that is measured."""
    sizes, measure = [], Meter.measure
    monkeypatch.setattr(Meter, "measure", lambda m, t: sizes.append(t.numel()) or measure(m, t))
    return sizes


def calls_in(run):
    return [call for step in run._report.traces[0].steps for call in step.calls]


class Standardised(Dataset):
    def __init__(self, rows, in_place=False):
        self.rows, self.in_place, self.squash = rows, in_place, nn.Tanh()

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index].float() / 255
        centred = row - row.mean()
        scaled = centred.div_(row.std()) if self.in_place else centred / row.std()  # at fault
        return self.squash(scaled * 2).flip(0)


def fit(data, model=None):
    model = model or nn.Linear(4, 1)
    for batch in DataLoader(data, 16):
        model.zero_grad()
        model(batch[0] if isinstance(batch, list) else batch).sum().backward()
    return model


def test_samples_are_not_recorded_one_by_one():
    rows = torch.arange(4 * 112).view(-1, 4)
    _, run = assert_invisible(lambda: fit(Standardised(rows)))
    assert sum(call.op == "std" for call in calls_in(run)) < 30
    run.assert_healthy()


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("bad", [0, 5, 105])
def test_a_transform_that_spoils_any_one_sample_keeps_its_line(bad, in_place):
    rows = torch.arange(4 * 112).view(-1, 4)
    rows[bad] = 0
    with gx.capture() as run:
        fit(Standardised(rows, in_place))
    assert run.findings[0].message.startswith("NaN starts at"), str(run)
    assert run.findings[0].location.lineno in marked_lines(Standardised)


@pytest.mark.parametrize("size", [112, 8000])
def test_one_nan_in_the_data_is_followed_to_where_it_was_made(size):
    with gx.capture() as run:
        raw = torch.ones(size, 4)
        raw[105, 2] = -1
        features = raw.sqrt()  # at fault
        fit(torch.utils.data.Subset(TensorDataset(features, torch.arange(size)), range(112)))
    assert run.findings[0].location.lineno in marked_lines(
        test_one_nan_in_the_data_is_followed_to_where_it_was_made
    )


def test_a_nan_in_samples_that_torch_never_touched_is_found():
    samples = [torch.ones(4) for _ in range(112)]
    samples[105][0] = torch.nan
    with gx.capture() as run:
        fit(samples)
    assert "came in with NaN" in run.findings[0].message
    assert "in row 9" in run.findings[0].message


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))


def test_a_long_evaluation_is_only_skimmed():
    def program():
        model = fit(torch.ones(16, 4), network())
        with torch.no_grad():
            return [model(torch.randn(3, 4)) for _ in range(500)]

    _, run = assert_invisible(program)
    assert sum(call.op == "tanh" for call in calls_in(run)) < 20
    assert "not observed" not in str(run)


@pytest.mark.parametrize("off", [torch.no_grad, torch.inference_mode])
def test_a_loss_on_a_late_evaluation_still_finds_its_cut(off):
    model = network()
    with pytest.raises(RuntimeError), gx.capture() as run:
        with torch.no_grad() if off is torch.no_grad else torch.inference_mode():  # at fault
            scores = [model(input=torch.randn(3, 4)) for _ in range(20)]
        scores[-1].sum().backward()
    assert run.findings[0].kind == "graph-cut"
    assert run.findings[0].location.lineno in marked_lines(
        test_a_loss_on_a_late_evaluation_still_finds_its_cut
    )


def test_a_module_that_turns_gradients_back_on_is_always_recorded():
    class Force(nn.Module):
        def forward(self, position):
            with torch.enable_grad():
                position.requires_grad_()
                return torch.autograd.grad(position.sqrt().sum(), position)[0]  # at fault

    force = Force()
    with gx.capture() as run, torch.no_grad():
        for distance in (4.0, 3.0, 2.0, 1.0, 0.0):
            force(torch.tensor([distance]))
    assert alarms(run)[0].location.lineno in marked_lines(Force)


def test_a_batch_does_not_cost_a_read_of_the_data_set(read):
    data, weight = torch.ones(5000, 100, dtype=torch.uint8), torch.ones(100, requires_grad=True)
    with gx.capture():
        (data[:32].float() * weight).sum().backward()
    assert max(read) == 3200


def test_writing_a_row_does_not_cost_a_read_of_the_buffer(read):
    buffer, model = torch.zeros(5000, 32), nn.Linear(32, 1)
    with gx.capture():
        for index in range(5):
            buffer[index] = torch.randn(32)
            model.zero_grad()
            model(buffer[torch.randint(index + 1, (16,))]).square().mean().backward()
    assert max(read) == 16 * 32


def test_a_nan_is_followed_through_a_large_buffer():
    buffer, model = torch.zeros(5000, 32), nn.Linear(32, 1)
    with gx.capture() as run:
        for index in range(5):
            buffer[index] = torch.full((32,), abs(index - 2.0)).reciprocal() * 0  # at fault
        model(buffer[:4]).sum().backward()
    assert run.findings[0].location.lineno in marked_lines(
        test_a_nan_is_followed_through_a_large_buffer
    )


def test_inputs_that_are_kept_are_not_looked_at_in_every_step():
    model, kept = nn.Linear(4, 1), []
    with gx.capture(every=1) as run:
        for _ in range(100):
            kept.append(torch.randn(4, requires_grad=True))
            model.zero_grad()
            model(kept[-1]).backward()
        kept[0].grad = None
        model(kept[0]).backward()
    steps = run._report.traces[0].steps
    assert len(steps[-1].leaves) < 25
    assert all(steps[-1].leaves[leaf].grad for leaf in steps[-1].backward.arrived)


def test_a_mask_is_not_copied_whole(monkeypatch):
    monkeypatch.setattr("gradexplorer.model.store.LIMIT", 0)  # to be measured, that is
    scores = torch.ones(4_000_000)
    scores[5] = -torch.inf
    tracemalloc.start()  # NumPy reports to it
    try:
        with gx.capture():
            scores.max()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < scores.nbytes / 2
