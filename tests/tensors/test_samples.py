"""Spikes, and the rows and samples that findings name."""

import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, dataloader

import gradexplorer as gx

pytestmark = pytest.mark.slow


def table(rows=1600):
    torch.manual_seed(0)
    x = torch.randn(rows, 8)
    return x, x.sum(1, keepdim=True)


def fit(batches, loss_of=F.mse_loss, rate=lambda step: 0.01, width=1, **options):
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, width))
    optimizer = torch.optim.Adam(model.parameters())
    with gx.capture(**options) as run:
        for step, (x, y) in enumerate(batches):
            optimizer.param_groups[0]["lr"] = rate(step)
            loss = loss_of(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return run


def spike_of(run):
    return next((finding for finding in run.findings if finding.kind == "loss-spike"), None)


def ahead(loader):
    """As accelerate does, it fetches each batch one step early."""
    held = None
    for batch in loader:
        if held is not None:
            yield held
        held = batch
    yield held


LOADERS = {
    "shuffled": lambda data: DataLoader(data, 16, shuffle=True),
    "workers": lambda data: DataLoader(data, 16, shuffle=True, num_workers=2),
    "ahead": lambda data: ahead(DataLoader(data, 16, shuffle=True)),
}


@pytest.mark.parametrize("every", [None, 1])
@pytest.mark.parametrize("loader", LOADERS)
def test_a_bad_target_is_named_by_its_index(loader, every):
    x, y = table()
    y[1237] = 4000
    run = fit(LOADERS[loader](TensorDataset(x, y)), every=every)
    spike = run.findings[0]
    assert (spike.kind, spike.severity) == ("loss-spike", "warning")
    assert "Sample 1,237" in spike.message and "over 99% of the loss" in spike.message
    assert "its target is 4,000 where the others lie within ±" in spike.message
    assert 4000 in run.value("y")


@pytest.mark.parametrize("loader", LOADERS)
def test_so_is_a_nan(loader):
    x, y = table()
    x[1237, 5] = torch.nan
    message = fit(LOADERS[loader](TensorDataset(x, y))).findings[0].message
    assert re.search(r"(in row 1,237|\(sample 1,237 of the data set\)), column 5", message)


def test_and_a_sample_whose_gradient_alone_is_not_finite():
    x, y = table(64)
    y = y.abs()
    y[41] = 0
    run = fit(DataLoader(TensorDataset(x, y), 16), lambda out, y: (out.exp() * y).sqrt().mean())
    assert "in row 9 (sample 41 of the data set)" in run.findings[0].message


def test_rows_that_were_shuffled_again_get_no_wrong_index():
    x, y = table()
    y[1237] = 4000

    def reversed_rows():
        for inputs, targets in DataLoader(TensorDataset(x, y), 16):
            yield inputs.flip(0), targets[torch.arange(15, -1, -1)]

    assert spike_of(fit(reversed_rows())).message.startswith("Row 10 of the batch")


@pytest.mark.parametrize("index", [3, 700])
def test_a_bad_input_under_a_loss_written_by_hand(index):
    x, y = table()
    x[index, 2] = 1e4
    run = fit(DataLoader(TensorDataset(x, y), 16), lambda out, y: (out - y).square().mean())
    assert f"Sample {index} " in spike_of(run).message
    assert "its input holds 10,000" in spike_of(run).message


def test_a_whole_batch_in_other_units():
    x, y = table()
    x[800:816] *= 255
    spike = spike_of(fit(DataLoader(TensorDataset(x, y), 16)))
    assert spike.step == 50 and "No sample stands out" in spike.message
    assert spike.severity == "warning" and "`x` is" in spike.message


@pytest.mark.parametrize("every", [None, 1])
def test_an_update_that_grew_first(every):
    batches = DataLoader(TensorDataset(*table()), 16)
    run = fit(batches, rate=lambda step: 3.0 if step == 80 else 0.01, every=every)
    spike = spike_of(run)
    assert run.verdict != "healthy" and spike is not None, str(run)
    assert "The update grew first" in spike.message and "No sample stands out" in spike.message
    assert "starts at `model." in spike.message


@pytest.mark.parametrize("size", [1, 2, 4, 32])
@pytest.mark.parametrize("noise", ["normal", "lognormal", "labels"])
def test_noise_is_no_spike(noise, size):
    x, y = table(200 * size)
    if noise == "labels":
        labels = (y[:, 0] > 0).long() ^ (torch.rand(len(y)) < 0.02)
        run = fit(DataLoader(TensorDataset(x, labels), size), F.cross_entropy, width=2)
    else:
        errors = torch.randn_like(y)
        y = y + (errors if noise == "normal" else (0.7 * errors).exp())
        run = fit(DataLoader(TensorDataset(x, y), size))
    assert spike_of(run) is None, str(run)


@pytest.mark.parametrize("is_spoilt", [True, False])
def test_a_garbage_sequence_barely_lifts_the_loss_and_is_still_named(is_spoilt):
    torch.manual_seed(0)
    tokens = (torch.randint(50, (1600, 1)) + torch.randint(4, (1600, 25)).cumsum(1)) % 50
    if is_spoilt:
        tokens[1237] = torch.randint(50, (25,))
    model = nn.Embedding(50, 50)
    optimizer = torch.optim.Adam(model.parameters(), 0.2)
    with gx.capture() as run:
        for (batch,) in DataLoader(TensorDataset(tokens), 16):
            logits = model(batch[:, :-1])
            loss = F.cross_entropy(logits.reshape(-1, 50), batch[:, 1:].reshape(-1))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    assert run.verdict == ("fault" if is_spoilt else "healthy")
    if is_spoilt:
        assert "Sample 1,237, in row 5," in run.findings[0].message
        assert torch.equal(run.value("batch")[5], tokens[1237])


def test_a_loader_is_left_as_it_was_and_raises_through_no_frame_of_ours():
    class Failing(TensorDataset):
        def __getitem__(self, index):
            raise KeyError(index)

    before = dict(vars(dataloader._BaseDataLoaderIter))
    with gx.capture(), pytest.raises(KeyError) as caught:
        next(iter(DataLoader(Failing(torch.ones(3)))))
    assert not any("gradexplorer" in entry.path.parts[-4:] for entry in caught.traceback[1:])
    assert dict(vars(dataloader._BaseDataLoaderIter)) == before
