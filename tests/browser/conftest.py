"""A real Jupyter server and a real Chromium. A script error on any page fails its test."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
import urllib.request
import uuid
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect, sync_playwright

from tests.browser.notebooks import notebook_of

REPOSITORY = Path(__file__).parents[2]
PATIENCE = 120  # seconds; a kernel has to import torch, perhaps on a busy machine
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}

expect.set_options(timeout=30_000)


@dataclass
class Server:
    url: str
    token: str
    folder: Path


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(playwright):
    # Without a Chromium on PATH, Playwright uses the one that it installed itself.
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    yield chromium
    chromium.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    page = context.new_page()
    page.set_default_timeout(PATIENCE * 1000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    # JupyterLab's own scripts are served from /static and /lab/extensions; ours never are.
    ours = [e for e in errors if "blob:" in (e.stack or "") or "file:" in (e.stack or "")]
    assert not ours


@pytest.fixture
def open_report(page, tmp_path):
    """Opens a run, or a saved HTML file, from file://."""

    def open_report(run_or_path, **options):
        path = run_or_path
        if not isinstance(path, Path):
            path = tmp_path / f"{uuid.uuid4().hex}.html"
            run_or_path.save(path, **options)
        page.goto(path.as_uri())
        page.wait_for_selector(".gx-root")
        return page

    return open_report


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    folder = home / "notebooks"
    folder.mkdir()
    (home / "data").mkdir()
    for plugin, values in SETTINGS.items():
        path = home / "settings" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex()
    environment = os.environ | {
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_TOKEN": token,
        "PYTHONPATH": str(REPOSITORY),
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={folder}"),
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",  # the default one contacts PyPI
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    log = home / "log.txt"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        info = home / "runtime" / f"jpserver-{process.pid}.json"
        while not info.exists() or not info.read_text().endswith("}"):
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield Server(f"http://127.0.0.1:{json.loads(info.read_text())['port']}", token, folder)
    finally:
        process.terminate()
        process.wait(PATIENCE)


def _api(server, path, method="GET"):
    headers = {"Authorization": f"token {server.token}"}
    request = urllib.request.Request(f"{server.url}/api/{path}", headers=headers, method=method)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=PATIENCE) as response:
        return response.read()


@pytest.fixture
def open_notebook(page, server):
    """Opens a notebook in JupyterLab or Notebook 7, and waits for its new kernel."""

    def open_notebook(notebook, app="lab"):
        name = uuid.uuid4().hex[:8]
        nbformat.write(notebook, server.folder / f"{name}.ipynb")
        with NotebookNotary(data_dir=str(server.folder.with_name("data"))) as notary:
            notary.sign(nbformat.read(server.folder / f"{name}.ipynb", 4))  # as its author's is
        route = {"lab": f"lab/workspaces/{name}/tree", "notebook": "notebooks"}[app]
        page.goto(f"{server.url}/{route}/{name}.ipynb?token={server.token}")
        page.wait_for_function(
            """() => window.jupyterapp?.shell.currentWidget?.sessionContext
                ?.session?.kernel?.status === "idle" """
        )
        page.evaluate(
            """async () => {
                await jupyterapp.restored;
                jupyterapp.shell.collapseLeft();
            }"""
        )
        return page

    yield open_notebook
    page.goto("about:blank")
    for session in json.loads(_api(server, "sessions")):
        _api(server, f"sessions/{session['id']}", "DELETE")


@pytest.fixture
def lab(open_notebook):
    """Opens a new notebook with these code cells, and runs them until one raises."""

    def lab(*cells, app="lab"):
        page = open_notebook(notebook_of(*cells), app)
        page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
        return page

    return lab
