"""One run of a program for `--diff` or `--fix`, in its own process, over a scratch folder."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, cast

import numpy as np
import torch

import gradexplorer as gx
from gradexplorer.block import Block
from gradexplorer.cli import launch
from gradexplorer.cli.outlets import shows_colour
from gradexplorer.fixes.outcome import Outcome
from gradexplorer.fixes.scratch import Scratch, remove_empty_folders, shadow_of
from gradexplorer.model.reading import Reading
from gradexplorer.model.trace import Trace
from gradexplorer.options import CaptureOptions
from gradexplorer.outlook import Allowance, Outlook
from gradexplorer.views import text

_FIRST_LOOK, _GROWTH = 128, 4  # steps: a warning is about the run as a whole, so it takes many
_START = "import sys; from gradexplorer.cli.trial import main; main(sys.argv[1])"
_GRACE = 15.0  # seconds beyond its limit, to start and to report, after which it is killed


@dataclass(frozen=True, slots=True)
class Plan:
    command: list[str]
    is_module: bool
    options: CaptureOptions
    files: dict[str, bytes] = field(default_factory=dict)  # the edited ones, by their real paths
    steps: int | None = None  # after which it has its answer
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Result:
    outcome: Outcome
    text: str
    seconds: float
    is_whole: bool  # the program came to its own end, and did not raise


def run(plan: Plan) -> Result | None:
    """None if it was killed, or could not start. Only the unedited program's output is shown."""
    with tempfile.TemporaryDirectory(prefix="gradexplorer-", ignore_cleanup_errors=True) as name:
        root = Path(name).resolve()
        for path, data in plan.files.items():
            shadow_of(root, path).parent.mkdir(parents=True, exist_ok=True)
            shadow_of(root, path).write_bytes(data)
        (root / "plan").write_bytes(pickle.dumps(plan))
        (root / "tmp").mkdir()
        output = subprocess.DEVNULL if plan.files else sys.stderr
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(root)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, "TMPDIR": str(root / "tmp")},
        )
        try:
            _wait_for(child, plan)
        finally:
            child.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # it may be stuck in a driver
                child.wait(_GRACE)
            remove_empty_folders(root)
        with contextlib.suppress(FileNotFoundError):
            return cast(Result, pickle.loads((root / "result").read_bytes()))
    return None


def _wait_for(child: subprocess.Popen[bytes], plan: Plan) -> None:
    limit = plan.seconds and plan.seconds + _GRACE  # or as long as the user's program takes
    with contextlib.suppress(subprocess.TimeoutExpired):
        try:
            child.wait(limit)
        except KeyboardInterrupt:
            if plan.files:
                raise
            child.wait(limit)  # it got the signal too, and is judged on what ran


class _Umpire:
    """Ends the program as soon as it has shown enough."""

    def __init__(self, plan: Plan, root: Path) -> None:
        self._plan, self._root, self._began = plan, root, time.monotonic()
        self._outlook, self._look = Outlook(Allowance(0.05, 0.2)), _FIRST_LOOK
        self._process, self._path = os.getpid(), sys.path.copy()
        self.run: gx.Run | None = None

    def step_closed(self, trace: Trace) -> None:
        self._outlook.look(trace)

    def passed(self, trace: Trace, reading: Reading) -> None:
        plan, alarm, steps = self._plan, self._outlook.alarm, reading.step + 1
        is_over = plan.seconds is not None and time.monotonic() - self._began > plan.seconds
        if is_over or (plan.steps is not None and steps > plan.steps):
            self.finish(False)
        is_due = not plan.files and steps >= self._look
        if self.run and (is_due or (alarm and alarm.severity == "error")):
            self._look *= _GROWTH if is_due else 1
            self._outlook.alarm = None
            if self.run.verdict == "fault":
                self.finish(False)

    def finish(self, is_whole: bool) -> NoReturn:
        if os.getpid() == self._process and self.run is not None:  # and no child that it forked
            seconds = time.monotonic() - self._began
            with launch.apart_from_program(self._path):
                report = self.run._report
                told = text.render(report, shows_colour(sys.__stderr__ or sys.stderr))
                outcome = Outcome.of(report)
            result = Result(outcome, told, seconds, is_whole and not outcome.raised)
            (self._root / "result").write_bytes(pickle.dumps(result))
        launch.flush_output()
        try:
            for worker in multiprocessing.active_children():
                worker.kill()  # it would outlive the scratch folder
        finally:
            os._exit(0)  # its `finally` blocks and exit handlers would only save and clean up


def main(folder: str) -> NoReturn:
    root = Path(folder)
    plan: Plan = pickle.loads((root / "plan").read_bytes())
    Scratch(root).install()
    umpire = _Umpire(plan, root)
    # `-P` kept the user's files out of our own imports. The program needs them as usual.
    folder = os.getcwd() if plan.is_module else os.path.dirname(os.path.realpath(plan.command[0]))
    sys.path.insert(0, folder)
    start = launch.module if plan.is_module else launch.script
    program = start(plan.command[0], plan.command[1:])
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)  # so that two runs differ by the edit alone
    block = cast(Block, gx.capture(**plan.options))
    block.watcher = umpire
    try:
        with block as umpire.run:
            program()
    except BaseException as error:
        vars(error).pop("__notes__", None)
        launch.print_traceback(error)
        umpire.finish(isinstance(error, SystemExit))
    umpire.finish(True)
