"""What the command prints and writes."""

import os
import pty
import signal
import subprocess
import threading

import pytest

import gradexplorer as gx
from tests.commands.running import (
    COMMAND,
    HEALTHY,
    RAISES,
    SILENT,
    data_in_page,
    gradexplorer,
    places,
)

pytestmark = pytest.mark.slow


def test_a_failing_script_gets_its_diagnosis_once_and_a_page(tmp_path):
    (tmp_path / "train.py").write_text(RAISES)
    result = gradexplorer(tmp_path, "train.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "does not require grad" in result.stderr
    assert result.stderr.count("| scaled = weight.detach() * 2") == 1
    assert "\x1b[" not in result.stderr
    assert "weight.detach()" in data_in_page(tmp_path / "gradexplorer-report.html")
    assert gx.load(tmp_path / "gradexplorer-report.json").findings[0].kind == "graph-cut"


def test_findings_alone_do_not_fail_and_are_coloured_on_a_terminal(tmp_path):
    (tmp_path / "train.py").write_text(SILENT)
    reader, terminal = pty.openpty()
    environment = {**os.environ, "NO_COLOR": ""}
    command = [*COMMAND, "-o", "run.json", "train.py"]
    subprocess.run(command, cwd=tmp_path, stderr=terminal, env=environment, check=True, timeout=180)
    shown = os.read(reader, 65536)
    os.close(reader)
    os.close(terminal)
    assert b"\x1b[" in shown and b"non-finite-backward" in shown


def test_fail_on_findings_passes_over_ignored_kinds(tmp_path):
    (tmp_path / "train.py").write_text(SILENT)
    flags = ["-o", "run.json", "--fail-on-findings"]
    assert gradexplorer(tmp_path, *flags, "train.py").returncode == 1
    flags += ["--ignore", "non-finite-backward"]
    assert gradexplorer(tmp_path, *flags, "train.py").returncode == 0


def test_stop_on_nan_without_statistics(tmp_path):
    (tmp_path / "train.py").write_text(f"{SILENT}torch.optim.SGD([weight]).step()\nprint('on')\n")
    result = gradexplorer(tmp_path, "-o", "run.json", "--stop-on-nan", "--no-stats", "train.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "stop_on_nan" in result.stderr and result.stderr.count("[non-finite-backward]") == 1
    recorded = gx.load(tmp_path / "run.json")
    assert places(recorded) == [("non-finite-backward", "train.py", 3)]
    assert recorded.nodes["value_std"].isna().all()


def test_outputs_stay_put_when_the_script_moves_and_one_failure_spares_the_rest(tmp_path):
    (tmp_path / "gone").mkdir()
    (tmp_path / "train.py").write_text(f"{HEALTHY}import os\nos.rename('gone', 'b')\nos.chdir('b')")
    result = gradexplorer(tmp_path, "-o", "gone/run.json", "-o", "run.json", "train.py")
    assert result.returncode == 2
    assert f"could not write {tmp_path / 'gone/run.json'}" in result.stderr
    assert "weight" in set(gx.load(tmp_path / "run.json").nodes["name"])


def test_an_interrupt_while_drawing_leaves_the_findings_and_the_record(tmp_path):
    interrupts_drawing = (
        "import signal\n"
        "from gradexplorer.views import export\n"
        "export.html = lambda report: signal.raise_signal(signal.SIGINT)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    )
    (tmp_path / "train.py").write_text(SILENT + interrupts_drawing)
    result = gradexplorer(tmp_path, "-o", "run.html", "-o", "run.json", "train.py")
    assert result.returncode == -signal.SIGINT
    assert "root = weight.sqrt()" in result.stderr and "Traceback" not in result.stderr
    assert f"interrupted while writing {tmp_path / 'run.html'}" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.json", "train.py"]


def test_files_are_written_when_nobody_reads_the_findings(tmp_path):
    (tmp_path / "train.py").write_text(SILENT)
    reader, pipe = os.pipe()
    os.close(reader)
    command = [*COMMAND, "-o", "run.json", "train.py"]
    subprocess.run(command, cwd=tmp_path, stderr=pipe, timeout=180)
    os.close(pipe)
    assert places(gx.load(tmp_path / "run.json")) == [("non-finite-backward", "train.py", 3)]


def test_findings_are_printed_in_an_encoding_that_lacks_their_letters(tmp_path):
    (tmp_path / "train.py").write_text(SILENT.replace("root", "корень"), encoding="utf-8")
    gradexplorer(tmp_path, "-o", "run.json", "train.py")
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = gradexplorer(tmp_path, "run.json", "-o", "run.svg", env=environment)
    assert (result.returncode, result.stderr) == (0, "")
    assert r"\u043d\u044c = weight.sqrt()" in result.stdout


def test_the_scripts_modules_log_and_output_do_not_disturb_the_report(tmp_path):
    (tmp_path / "graphviz.py").write_text("print('its own')")
    (tmp_path / "train.py").write_text(
        f"""{HEALTHY}
import atexit, logging, sys

class Tee:
    write = sys.stdout.write

def at_exit():
    sys.stdout = sys.__stdout__
    logging.debug("last words from %s", sys.path[0])

logging.basicConfig(level=logging.DEBUG)
sys.stdout = Tee()
atexit.register(at_exit)
"""
    )
    result = gradexplorer(tmp_path, "-o", "run.svg", "train.py")
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.startswith("Healthy") and result.stderr.count("DEBUG") == 1
    assert result.stderr.splitlines()[-2:] == [
        f"gradexplorer: wrote {tmp_path / 'run.svg'}",
        f"DEBUG:root:last words from {tmp_path}",
    ]


def test_training_out_of_sight_gets_a_hint(tmp_path):
    (tmp_path / "worker.py").write_text(SILENT)
    (tmp_path / "train.py").write_text(
        "import subprocess, sys\n"
        "subprocess.run([sys.executable, 'worker.py'], check=True, timeout=180)\n"
    )
    result = gradexplorer(tmp_path, "-o", "run.json", "train.py")
    assert result.returncode == 0
    assert "put `with gx.capture()` there" in result.stderr


LONG_RUN = """\
import sys, torch
weight = torch.ones(3, requires_grad=True)
optimizer = torch.optim.SGD([weight], 0.0001)
for step in range(30):
    optimizer.zero_grad()
    (weight * (step != 20)).sqrt().sum().backward()
    optimizer.step()
sys.stdin.read()  # it goes on for as long as the test likes
"""


@pytest.mark.parametrize("flags", [["--every", "5", "--start", "10"], ["--every", "50"]])
def test_a_long_run_tells_of_a_fault_before_it_ends(flags, tmp_path):
    (tmp_path / "train.py").write_text(LONG_RUN)
    command = [*COMMAND, *flags, "-o", "run.json", "train.py"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        giving_up = threading.Timer(120, process.kill)
        giving_up.start()
        early = next((line for line in process.stderr if line.startswith("gradexplorer")), "")
        giving_up.cancel()
        process.communicate("", timeout=180)
    assert early.startswith("gradexplorer: so far, error[non-finite-backward]")
    assert "gradient starts at" in early and "train.py:6, step 20" in early


WRONG_BACKWARD = """\
import torch
class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3
    @staticmethod
    def backward(ctx, incoming):
        return incoming * ctx.saved_tensors[0] ** 3
Cube.apply(torch.linspace(1, 2, 5, requires_grad=True)).sum().backward()
"""


def test_probe_checks_a_custom_backward(tmp_path):
    (tmp_path / "train.py").write_text(WRONG_BACKWARD)
    result = gradexplorer(tmp_path, "--probe", "--fail-on-findings", "-o", "run.json", "train.py")
    assert result.returncode == 1 and "[custom-function]" in result.stderr, result.stderr
