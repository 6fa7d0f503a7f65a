"""Runs the manual's programs and the rules' examples, and saves their explorer pages."""

import contextlib
import io
import os
import runpy
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch

import gradexplorer as gx
from docs._site import REPOSITORY, SITE, exhibits
from docs._site.blocks import blocks_of
from docs._site.exhibits import Exhibit
from gradexplorer.diagnosis import RULES
from gradexplorer.diagnosis.rule import Rule
from gradexplorer.experiments import deadline

_TWO_RANKS = [
    *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
    *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
]
_IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n\n"
_JOIN = 'torch.manual_seed(0)\ntorch.distributed.init_process_group("gloo")\n'


def record_scripts() -> None:
    deadline.LEAST = 30.0  # so that no finding depends on how busy the machine is
    # Reports name files from the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for exhibit in (exhibits.guide(), *exhibits.questions()):
            _save(_run_of_page(exhibit), exhibit)
        for rule, exhibit in zip(RULES.values(), exhibits.kinds(), strict=True):
            _save(_run_of_rule(rule, exhibit), exhibit)


def _run_of_page(exhibit: Exhibit) -> gx.Run | gx.Comparison:
    script = next(b for b in blocks_of(REPOSITORY / f"{exhibit.page}.md") if b.filename)
    path = Path(str(script.filename)).absolute()
    path.write_text(script.text, "utf-8")
    if "gx.compare" in script.text:  # it does its own recording
        with contextlib.redirect_stdout(io.StringIO()):
            comparison: gx.Comparison = runpy.run_path(str(path))["comparison"]
        return comparison
    run = _run_of_script(path)
    if run.verdict != "fault":
        raise SystemExit(f"The program of {exhibit.page}.md shows no fault:\n{run}")
    return run


def _run_of_rule(rule: Rule, exhibit: Exhibit) -> gx.Run:
    example, *_ = blocks_of(REPOSITORY / f"{exhibit.page}.md")
    # A report would mask the comment with asterisks.
    source = example.text.replace("  # at fault", "")
    path = Path(f"{rule.kind.replace('-', '_')}.py").absolute()
    path.write_text(_IMPORTS + _JOIN * rule.needs_ranks + source, "utf-8")
    run = _run_of_ranks(path) if rule.needs_ranks else _run_of_script(path, rule.needs_probe)
    if [finding.kind for finding in run.findings if finding.severity != "note"] != [rule.kind]:
        raise SystemExit(f"The example of {rule.kind} does not show just that:\n{run}")
    return run


def _run_of_script(script: Path, probe: bool = False) -> gx.Run:
    torch.manual_seed(0)
    with (
        contextlib.suppress(Exception),  # some faults raise; the callers check the findings
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
        torch.enable_grad(),  # puts the mode back, if a script leaves it off
        gx.capture(probe=probe) as run,
    ):
        runpy.run_path(str(script))
    return run


def _run_of_ranks(script: Path) -> gx.Run:
    saved = script.with_suffix(".json")
    command = [*_TWO_RANKS, "-m", "gradexplorer", "--data", "-o", str(saved), str(script)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    done = subprocess.run(
        command, env=os.environ | loopback, capture_output=True, text=True, timeout=300
    )
    if done.returncode:
        raise SystemExit(f"{script.name} failed under torchrun:\n{done.stderr}")
    return gx.load(saved)


def _save(result: gx.Run | gx.Comparison, exhibit: Exhibit) -> None:
    for path in (exhibit.report, exhibit.picture):
        result.save(SITE / path, data=True)
