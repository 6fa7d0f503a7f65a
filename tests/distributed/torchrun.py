"""Starts two gloo ranks on loopback."""

import os
import sys
from pathlib import Path

from tests.commands.running import run

_LAUNCHER = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
_LOOPBACK = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def torchrun(folder, *arguments):
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    return run(folder, *_LAUNCHER, *_LOOPBACK, *arguments, env=environment)


def line_at(location, folder=Path(__file__).parent):
    """A record has no whole paths."""
    return (folder / Path(location.filename).name).read_text().splitlines()[location.lineno - 1]
