"""Real kernels: this environment's, and one with Colab's packages over it."""

import contextlib
import functools
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

COLAB_PINS = Path(__file__).with_name("colab-pins.txt")
WIDGET = "application/vnd.jupyter.widget-view+json"


class Cell:
    def __init__(self, manager, client, source, cell_id=None, interrupt_at=None):
        """With `interrupt_at`, the kernel is interrupted once the cell has printed that."""
        self.messages = []

        def take(message):
            self.messages.append(message)
            if interrupt_at and interrupt_at in message["content"].get("text", ""):
                manager.interrupt_kernel()

        client.session.metadata = {"cellId": cell_id} if cell_id else {}
        reply = client.execute_interactive(
            source, output_hook=take, stop_on_error=False, timeout=180
        )
        self.status = reply["content"]["status"]
        self.number = reply["content"]["execution_count"]
        offers = (p["text"] for p in reply["content"].get("payload", ()) if "text" in p)
        self.next_input = next(offers, None)
        self.text = "".join(content["text"] for content in self.contents("stream"))
        assert "Error in callback" not in self.text, self.text
        self.shown = self.contents("display_data") + self.contents("execute_result")
        self.explorers = sum(WIDGET in content["data"] for content in self.shown)
        self.results = [c["data"]["text/plain"] for c in self.contents("execute_result")]
        self.tracebacks = [
            re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
            for content in self.contents("error")
        ]
        plain = (content["data"].get("text/plain", "") for content in self.contents("display_data"))
        self.told = "\n".join(text for text in plain if "= help:" in text)  # by the explorers

    def contents(self, kind):
        return [message["content"] for message in self.messages if message["msg_type"] == kind]


@contextlib.contextmanager
def kernel(*packages):
    """Gives a function that runs a cell. These folders are searched before the environment."""
    path = os.pathsep.join(map(str, (*packages, Path(__file__).parents[2])))
    manager, client = start_new_kernel(startup_timeout=180, env=os.environ | {"PYTHONPATH": path})
    try:
        yield functools.partial(Cell, manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def colab_packages(cache):
    """A folder in pytest's cache that holds Colab's pins, installed on first use."""
    if sys.version_info >= (3, 14):
        pytest.skip("Colab's NumPy and pandas have no wheels for this Python")
    digest = hashlib.sha256(COLAB_PINS.read_bytes()).hexdigest()[:12]
    folder = cache.mkdir("colab") / f"{sys.implementation.cache_tag}-{digest}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            target = Path(scratch, "packages")
            install = ["install", "--quiet", "--no-deps", "--no-compile", "--target", target]
            command = [sys.executable, "-m", "pip", *install, "-r", COLAB_PINS]
            subprocess.run(command, check=True, timeout=480)
            with contextlib.suppress(OSError):  # another worker was quicker
                target.rename(folder)
    return folder
