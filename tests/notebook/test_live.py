"""The live view and `log=`, as a real kernel sends them."""

import pytest

from tests.notebook.steps import MODEL, TRAIN

SLOW = """\
for step in range(120):
    optimizer.zero_grad()
    scale = torch.tensor(-1.0 if step == broken_at else 1.0).sqrt()
    F.mse_loss(head(encoder(x)) * scale, y).backward()
    optimizer.step()
    time.sleep(0.04)
"""
IN_BLOCK = "with gx.capture() as run:\n" + "".join(f"    {x}\n" for x in SLOW.splitlines())


def frames_of(ran):
    """Of the one output that is updated."""
    sent = ran.contents("display_data") + ran.contents("update_display_data")
    own = [each for each in sent if each.get("transient", {}).get("display_id")]
    assert len({each["transient"]["display_id"] for each in own}) == 1
    return [each["data"] for each in own]


@pytest.mark.parametrize("broken_at", [20, 75])
def test_it_tells_of_a_nan_while_the_block_runs_and_gives_way_to_one_explorer(broken_at, cell):
    cell(f"{MODEL}broken_at = {broken_at}")
    ran = cell(f"{IN_BLOCK}run")
    *frames, last = frames_of(ran)
    assert len({frame["text/plain"] for frame in frames}) >= 3
    assert "non-finite-forward" in frames[-1]["text/plain"]
    assert f"Cell {ran.number}, line 4, step {broken_at}" in frames[-1]["text/html"]
    assert "encoder.0" in frames[0]["text/html"]
    assert not any(last.values()) and ran.explorers == 1


@pytest.mark.parametrize(("source", "explorers"), [(IN_BLOCK, 1), (SLOW, 0)], ids=["block", "on"])
def test_a_healthy_training_ends_in_the_explorer_only_in_a_block(source, explorers, cell):
    cell(f"%gradexplorer on\n{MODEL}broken_at = None")
    ran = cell(source)
    assert not any(frames_of(ran)[-1].values()) and ran.explorers == explorers


def test_a_short_block_has_none_however_long_it_prepares(cell):
    step = "head(encoder(x)).sum().backward()"
    assert cell(f"{MODEL}with gx.capture():\n    time.sleep(2.1)\n    {step}").shown == []


def test_log_numbers_the_updates_of_all_cells_and_survives_its_own_error(cell, quiet, value):
    quiet("rows = []\nrun = gx.start(log=rows.append)", MODEL, TRAIN, MODEL, TRAIN)
    assert value("[row['step'] for row in rows]") == list(range(200))
    ran = cell(f"run = gx.start(log=lambda row: 1 / 0)\n{TRAIN}")
    assert ran.status == "ok" and ran.text.count("`log` raised ZeroDivisionError") == 1
