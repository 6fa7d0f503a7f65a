"""An edit that takes effect in a step which the runs did not both keep."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from tests.diagnosis.harness import marked_lines, record

pytestmark = pytest.mark.slow


def train(edit):
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    factor = 0.1 if edit == "schedule" else 0.5
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 33, factor)  # schedule
    for step in range(70):
        now, x = edit if step >= 33 else "", torch.randn(16, 8)
        loss = F.mse_loss(model(x), x.sum(1, keepdim=True))
        loss = loss * (3 if now == "constant" else 1)  # constant
        if now == "triple":
            loss = 3 * loss  # triple
        if now != "uncleared":
            optimizer.zero_grad()  # uncleared
        loss.backward()
        if now == "clip":
            nn.utils.clip_grad_norm_(model.parameters(), 0.01)  # clip
        if now != "unstepped":
            optimizer.step()  # unstepped
        scheduler.step()


@pytest.mark.parametrize("every", [None, 1, 50])
@pytest.mark.parametrize(
    "edit", ["schedule", "constant", "triple", "uncleared", "clip", "unstepped"]
)
def test_its_first_step_and_its_line_are_named(edit, every, tmp_path):
    before, after = (record(train, each, every=every)[0] for each in ("", edit))
    saved = gx.load(before.save(tmp_path / "before.json"))
    for comparison in (gx.compare(before, after), gx.compare(saved, after)):
        [difference] = comparison.differences
        assert difference.message.partition("\n")[0].endswith("in step 33"), comparison
        assert {difference.location.lineno} == marked_lines(train, f"# {edit}")
    assert comparison.save(tmp_path / "comparison.html").stat().st_size


def test_runs_agree_however_they_were_thinned():
    runs = [record(train, "", every=every)[0] for every in (None, 1, 50)]
    for other in runs[1:]:
        gx.compare(runs[0], other).assert_same()
