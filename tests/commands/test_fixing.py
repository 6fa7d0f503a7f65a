"""`--diff` and `--fix` on real scripts, each run in processes of its own."""

import os

import pytest

from tests.commands.running import COMMAND, HEALTHY, gradexplorer, run

pytestmark = pytest.mark.slow

MODEL = """\
# coding: latin-1
from torch import nn


class Net(nn.Linear):
    def forward(self, x):  # à revoir
        return super().forward(x).detach()
"""
# It has a second fault, which the first hides, and would run for hours.
TRAIN = """\
import os, pathlib, shutil, torch
from safetensors.torch import save_file
from model import Net

net = Net(4, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.05)
shutil.rmtree("old")
os.makedirs("new/deep")
for step in range(10**7):
    torch.save(net.state_dict(), "draft.pt")
    os.replace("draft.pt", "best.pt")
    save_file(net.state_dict(), "best.safetensors")
    with open("log.txt", "a") as log:
        log.write("x")
    pathlib.Path("new/deep/note").write_text("y")
    assert torch.load("best.pt").keys() and open("log.txt").read() == "mine" + "x" * (step + 1)
    assert not os.path.exists("old") and "old" not in os.listdir() and "new" in os.listdir()
    x = torch.randn(32, 4)
    (net(x) - x[:, :1]).square().mean().backward()
    opt.step()
"""
ONE_FAULT = "import torch\nw = torch.ones(3, requires_grad=True)\n{}\nw.detach().sum().backward()\n"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_diff_cures_two_faults_in_two_files_and_changes_nothing(tmp_path):
    (tmp_path / "model.py").write_bytes(MODEL.replace("\n", "\r\n").encode("latin-1"))
    (tmp_path / "train it.py").write_text(TRAIN)
    (tmp_path / "old").mkdir()
    for name in ("old/kept", "best.pt", "best.safetensors", "log.txt"):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    result = gradexplorer(tmp_path, "--diff", "train it.py", encoding="latin-1")
    assert result.returncode == 0, result.stderr
    assert "will run now, and again" in result.stderr.splitlines()[0]
    assert "it cures" in result.stderr and "the loss falls to" in result.stderr
    assert contents(tmp_path) == before
    assert "+        return super().forward(x)\n" in result.stdout and "à revoir" in result.stdout
    assert "+    opt.zero_grad()\n" in result.stdout


def test_git_applies_the_patch_and_fix_writes_the_same(tmp_path):
    script = tmp_path / "é.py"
    broken = ONE_FAULT.format("# naïve").replace("\n", "\r\n").encode("utf-8-sig")
    script.write_bytes(broken)
    script.chmod(0o750)
    assert run(tmp_path, "sh", "-c", '"$0" --diff é.py | git apply', *COMMAND).returncode == 0
    assert script.read_bytes() == broken.replace(b".detach()", b"")
    script.write_bytes(broken)
    script.chmod(0o750)
    assert gradexplorer(tmp_path, "--fix", "é.py").returncode == 0
    assert script.read_bytes() == broken.replace(b".detach()", b"")
    assert script.stat().st_mode & 0o777 == 0o750 and os.listdir(tmp_path) == ["é.py"]


def test_fix_refuses_a_file_that_has_changed_meanwhile(tmp_path):
    script = tmp_path / "train.py"
    text = ONE_FAULT.format("") + "import os\nos.system('echo \"# saved again\" >> train.py')\n"
    script.write_text(text)
    result = gradexplorer(tmp_path, "--fix", "train.py")
    assert result.returncode == 2 and "has changed since it ran" in result.stderr
    assert script.read_text() == text + "# saved again\n"


def test_an_edit_that_does_not_cure_is_not_given(tmp_path):
    (tmp_path / "train.py").write_text(text := ONE_FAULT.format("") + "1 / 0\n")
    result = gradexplorer(tmp_path, "--fix", "train.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "then raised ZeroDivisionError" in result.stderr
    assert (tmp_path / "train.py").read_text() == text


def test_a_trial_that_hangs_is_stopped(tmp_path):
    (tmp_path / "train.py").write_text(ONE_FAULT.format("") + "import time\ntime.sleep(1000)\n")
    result = gradexplorer(tmp_path, "--diff", "--time-limit", "0.1", "train.py")
    assert (result.returncode, result.stdout) == (1, "") and "no answer" in result.stderr


def test_a_healthy_module_has_nothing_to_fix(tmp_path):
    (tmp_path / "fine.py").write_text(HEALTHY)
    result = gradexplorer(tmp_path, "--diff", "-m", "fine")
    assert (result.returncode, result.stdout) == (0, "") and "nothing to fix" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--diff", "missing.py"], "cannot read"),
        (["--diff", "-o", "a.html", "a.py"], "no report"),
        (["--fix", "run.json"], "not a record"),
        (["--time-limit", "5", "a.py"], "applies to the trials"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(arguments, told, tmp_path):
    result = gradexplorer(tmp_path, *arguments)
    assert result.returncode == 2 and told in result.stderr and "will run" not in result.stderr


def test_compiled_libraries_can_write_into_new_folders_and_workers_end_quietly(tmp_path):
    script = """\
import glob, os, sqlite3, torch
from tokenizers import Tokenizer, models

os.makedirs("out/words")
Tokenizer(models.BPE()).save("out/words/tokenizer.json")
assert glob.glob("out/*/*.json") and Tokenizer.from_file("out/words/tokenizer.json")
os.makedirs("logs", exist_ok=True)
sqlite3.connect("logs/runs.db").execute("create table if not exists runs (loss)")
w = torch.ones(3, requires_grad=True)
batches = iter(torch.utils.data.DataLoader(torch.ones(64, 3), num_workers=1))
(w.detach() * next(batches)).sum().backward()
"""
    (tmp_path / "train.py").write_text(script)
    result = gradexplorer(tmp_path, "--diff", "train.py")
    assert result.returncode == 0 and "FileNotFoundError" not in result.stderr, result.stderr
    assert {path.name for path in contents(tmp_path)} == {"train.py", "logs", "runs.db"}
