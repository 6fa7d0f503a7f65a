"""The explorer in a real marimo, as an editor and as an app."""

import contextlib
import os
import re
import socket
import subprocess
import sys
import time

from playwright.sync_api import expect

from tests.browser.conftest import PATIENCE, REPOSITORY
from tests.browser.looking import (
    assert_keys_stay_in,
    chosen,
    figures,
    fill_of,
    go_to,
    is_in_sight,
    node,
)

NOTEBOOK = """\
import marimo

app = marimo.App(width="medium")

with app.setup:
    import torch
    import gradexplorer as gx


@app.cell
def _():
    weight = torch.tensor([0.0, 1.0, 4.0], requires_grad=True)
    model = torch.nn.Sequential(*(torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Tanh()) for _ in range(40)))
    with gx.capture() as run:
        root = weight.sqrt()
        model(root).sum().backward()
    run
    return


@app.cell
def _():
    _bias = torch.ones(3, requires_grad=True)
    with gx.capture():
        hidden = _bias.exp()
        hidden.detach().sum().backward()
    return
"""  # noqa: E501

ACROSS_CELLS = """\
import marimo

app = marimo.App(width="medium")

with app.setup:
    import torch
    import gradexplorer as gx


@app.cell
def _():
    run = gx.start()
    encoder, head = torch.nn.Linear(4, 4), torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], 0.1)
    return encoder, head, optimizer, run


@app.cell
def _(encoder, head, optimizer):
    optimizer.zero_grad()
    loss = head(encoder(torch.ones(4)).detach()).square().sum()
    return (loss,)


@app.cell
def _(loss):
    went_back = loss.backward()
    return (went_back,)


@app.cell
def _(optimizer, went_back):
    stepped = optimizer.step(went_back)
    return (stepped,)


@app.cell
def _(run, stepped):
    print("verdict:", run.verdict, len(run.history), stepped)
    return
"""

SETTINGS = """\
[runtime]
auto_instantiate = true
[display]
theme = "dark"
"""


@contextlib.contextmanager
def marimo(command, folder, page, notebook=NOTEBOOK):
    (folder / "notebook.py").write_text(notebook)
    (folder / ".marimo.toml").write_text(SETTINGS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {
        "PYTHONPATH": str(REPOSITORY),
        "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1",
        **{f"XDG_{kind}_HOME": str(folder / "home") for kind in ("CONFIG", "STATE", "CACHE")},
    }
    arguments = [command, "notebook.py", "--headless", "--no-token", f"--port={port}"]
    process = subprocess.Popen(
        [sys.executable, "-m", "marimo", *arguments], cwd=folder, env=environment
    )
    try:
        deadline = time.monotonic() + PATIENCE
        while not is_listening(port):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        page.goto(f"http://127.0.0.1:{port}")
        page.wait_for_selector(".gx-root")
        yield
    finally:
        page.goto("about:blank")
        process.terminate()
        process.wait(PATIENCE)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def check_steep(explorer):
    expect(explorer.locator("mark").first).to_have_text("weight.sqrt()")
    expect(node(explorer, "root")).to_be_visible()
    node(explorer, "weight").click()
    expect(figures(explorer, "max").first).to_have_text("4")
    assert max(fill_of(node(explorer, "root"))) < 80  # the dark theme
    # The kernel answers a search, and lays out the group that opens.
    go_to(explorer, "model.17.1")
    expect(chosen(explorer)).to_have_text("tanh")
    expect(explorer.locator(".gx-frame-title", has_text="model.17").last).to_be_visible()


def test_the_editor(page, tmp_path):
    with marimo("edit", tmp_path, page):
        expect(page.locator(".gx-root")).to_have_count(2)
        steep, severed = page.locator(".gx-root").all()
        expect(steep.locator(".gx-place").first).to_have_text(re.compile(r"^Cell \w+, line 4$"))
        check_steep(steep)
        for box in page.locator(".output-area, .console-output-area").all():
            assert box.evaluate("box => box.scrollHeight - box.clientHeight") <= 1

        expect(severed.locator(".gx-cut")).to_have_text(".detach()")
        assert is_in_sight(severed, severed.locator(".gx-culprit"))
        node(severed, "_bias").click()
        expect(chosen(severed)).to_have_text("_bias")
        go_to(severed, "hidden")
        expect(chosen(severed)).to_have_text("hidden")

        go_to(steep, "weight")
        assert_keys_stay_in(steep, page, page.locator(".cm-content", has_text="weight.sqrt()"))
        expect(page.locator(".gx-root")).to_have_count(2)


def test_the_app(page, tmp_path):
    with marimo("run", tmp_path, page):
        steep = page.locator(".gx-root").first
        expect(steep.locator(".gx-place").first).to_contain_text("notebook.py")
        expect(steep.locator(".gx-place").first).to_contain_text("15")
        check_steep(steep)


def test_start_follows_the_cells_and_an_edit_cures_the_fault(page, tmp_path):
    with marimo("edit", tmp_path, page, ACROSS_CELLS):
        expect(page.get_by_text("verdict: fault 1")).to_be_visible()
        expect(page.locator(".gx-root")).to_have_count(1)
        expect(page.locator(".gx-cut")).to_have_text(".detach()")

        editor = page.locator(".cm-content", has_text="detach")
        editor.click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(
            "optimizer.zero_grad(); loss = head(encoder(torch.ones(4))).sum()"
        )
        page.keyboard.press("ControlOrMeta+Enter")
        expect(page.get_by_text("verdict: healthy 1")).to_be_visible()
        expect(page.locator(".gx-root")).to_have_count(0)
