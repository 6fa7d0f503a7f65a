"""The live view, and recording across cells, in a real JupyterLab."""

import json
import re

from playwright.sync_api import expect

from tests.browser.notebooks import notebook_of
from tests.browser.test_lab import command
from tests.notebook.conftest import IMPORTS
from tests.notebook.steps import BACKWARD, CUT, MODEL

# The test lets it go on by making files, so that no result depends on the machine's speed.
TRAINING = """\
import pathlib
with gx.capture() as run:
    step = 0
    while not pathlib.Path("end").exists():
        scale = torch.tensor(-1.0 if pathlib.Path("break").exists() else 1.0).sqrt()
        optimizer.zero_grad()
        loss = F.mse_loss(head(encoder(x)) * scale, y)
        loss.backward()
        optimizer.step()
        time.sleep(0.02)
run"""


def test_it_changes_while_the_cell_runs_and_tells_of_the_nan_before_the_end(open_notebook, server):
    page = open_notebook(notebook_of(IMPORTS + MODEL, TRAINING))
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    view = page.locator(".gx-live")
    view.wait_for()
    title = view.locator(".gx-live-title").first
    expect(title).not_to_have_text(title.inner_text())
    expect(view.locator(".gx-live-layers > [data-health=ok]")).to_have_count(2)
    expect(view.locator(".gx-live-finding")).to_have_count(0)

    (server.folder / "break").touch()
    expect(view.locator(".gx-live-finding")).to_contain_text(re.compile(r"NaN.*Cell 2, line 5"))
    expect(view.locator(".gx-live-layers > [data-health=nan]")).to_have_count(2)
    expect(page.locator(".jp-InputPrompt").nth(1)).to_have_text("[*]:")

    (server.folder / "end").touch()
    expect(page.locator(".jp-InputPrompt").nth(1)).to_have_text("[2]:")
    expect(page.locator(".gx-root")).to_have_count(1)
    expect(view).to_have_count(0)
    command(page, "docmanager:save")
    path = server.folder / page.evaluate("jupyterapp.shell.currentWidget.context.path")
    saved = [json.dumps(each) for each in json.loads(path.read_text())["cells"][1]["outputs"]]
    assert sum("= help:" in each for each in saved) == 1
    assert not any("Training" in each for each in saved)


def test_a_new_fault_shows_under_its_cell_also_when_that_is_run_again(lab):
    page = lab(f"%load_ext gradexplorer\n%gradexplorer on\n{IMPORTS}{MODEL}", CUT, BACKWARD, "1")
    for number in (2, 5):
        backward = page.locator(".jp-CodeCell").nth(2)
        expect(page.locator(".gx-root")).to_have_count(1)
        expect(backward.locator(".gx-place").first).to_have_text(f"Cell {number}, line 3")
        expect(backward.locator(".gx-cut")).to_have_text(".detach()")
        page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 1")
        command(page, "notebook:run-all-below")
