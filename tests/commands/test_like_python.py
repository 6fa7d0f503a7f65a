"""A program cannot tell `gradexplorer` from `python`, which is the oracle here."""

import signal

import pytest

import gradexplorer as gx
from tests.commands.running import COMMAND, MODULE, PYTHON, SILENT, gradexplorer, places, run

pytestmark = pytest.mark.slow

INTROSPECTION = """\
import atexit, pickle, sys
import sibling

class Point: ...

print(sys.argv, sys.path, __name__, __file__, __package__, __spec__ and __spec__.name)
print(sorted(globals()), input())
atexit.register(lambda: print(pickle.loads(pickle.dumps(Point())).__class__))
"""


@pytest.mark.parametrize(
    ("launcher", "target"),
    [
        (COMMAND, ["app/__main__.py"]),
        (MODULE, ["app/__main__.py"]),
        (COMMAND, ["-m", "app"]),
        (COMMAND, ["app"]),
    ],
    ids=["script", "python -m gradexplorer", "module", "folder"],
)
def test_arguments_path_globals_and_input(launcher, target, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(INTROSPECTION)
    (tmp_path / "app/sibling.py").touch()
    (tmp_path / "sibling.py").touch()
    arguments = [*target, "--", "-o", "mine.txt", "--help", "two words"]

    expected = run(tmp_path, *PYTHON, *arguments, input="typed")
    actual = run(tmp_path, *launcher, "-o", "run.json", *arguments, input="typed")
    assert expected.returncode == actual.returncode == 0, actual.stderr
    assert actual.stdout == expected.stdout


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(7)", 7),
        ("sys.exit('no data')", 1),
        ("def load(): raise OSError('no data')\nload()", 1),
        ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT),
        ("signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM),
    ],
    ids=["status", "message", "exception", "interrupt", "terminated"],
)
def test_it_ends_as_python_would_and_still_writes_the_record(ending, status, tmp_path):
    # The oracle has no use for torch, and starts far sooner without it.
    script = tmp_path / "train.py"
    script.write_text("\n" * SILENT.count("\n") + f"import signal, sys\n{ending}\n")
    expected = run(tmp_path, *PYTHON, "train.py")
    script.write_text(f"{SILENT}import signal, sys\n{ending}\n")
    actual = gradexplorer(tmp_path, "-o", "run.json", "--fail-on-findings", "train.py")

    assert actual.returncode == expected.returncode == status
    assert expected.stderr in actual.stderr
    assert actual.stderr.count("Traceback") == expected.stderr.count("Traceback")
    assert places(gx.load(tmp_path / "run.json")) == [("non-finite-backward", "train.py", 3)]


SIGTERM_PROGRAMS = {
    "a handler that chains the earlier one": """
earlier = signal.getsignal(signal.SIGTERM)
signal.signal(signal.SIGTERM, lambda *given: callable(earlier) and earlier(*given))
signal.raise_signal(signal.SIGTERM)
print("checkpoint saved after", repr(earlier))
""",
    "a bare except": """
try:
    signal.raise_signal(signal.SIGTERM)
except:
    print("still training", flush=True)
finally:
    print("cleaning up", flush=True)
""",
    "an exit handler": """
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
atexit.register(signal.raise_signal, signal.SIGTERM)
""",
}


@pytest.mark.parametrize("program", SIGTERM_PROGRAMS.values(), ids=SIGTERM_PROGRAMS)
def test_sigterm_does_what_it_does_under_python(program, tmp_path):
    (tmp_path / "train.py").write_text(f"import atexit, signal\n{program}")
    expected = run(tmp_path, *PYTHON, "train.py")
    actual = gradexplorer(tmp_path, "-o", "run.json", "train.py")
    assert (actual.returncode, actual.stdout) == (expected.returncode, expected.stdout)
    assert gx.load(tmp_path / "run.json").verdict == "check"


def test_sigterm_in_the_middle_of_backward_invents_no_fault(tmp_path):
    (tmp_path / "train.py").write_text(
        """\
import signal, torch
model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
hidden = model[0](torch.ones(2))
hidden.register_hook(lambda _: signal.raise_signal(signal.SIGTERM))
model[1](hidden).sum().backward()
"""
    )
    result = gradexplorer(tmp_path, "-o", "run.json", "-o", "run.html", "train.py")
    assert result.returncode == -signal.SIGTERM and (tmp_path / "run.html").exists()
    recorded = gx.load(tmp_path / "run.json")
    assert not recorded.findings and "SIGTERM at train.py, line 4" in str(recorded)


@pytest.mark.parametrize(
    ("first_line", "encoding"), [("import torch", "utf-8-sig"), ("# coding: latin-1", "latin-1")]
)
def test_a_script_saved_on_windows(first_line, encoding, tmp_path):
    source = f"{first_line}\n{SILENT}print('été')\n".replace("weight", "poids_é")
    (tmp_path / "mon modèle (2).py").write_text(source, encoding, newline="\r\n")
    result = gradexplorer(tmp_path, "-o", "résultat 2.json", "mon modèle (2).py")

    assert (result.returncode, result.stdout) == (0, "été\n")
    assert "root = poids_é.sqrt()\n" in result.stderr
    recorded = gx.load(tmp_path / "résultat 2.json")
    assert places(recorded) == [("non-finite-backward", "mon modèle (2).py", 4)]
    assert "root" in set(recorded.nodes["name"])


def test_child_processes_run_the_script_and_write_no_report(tmp_path):
    (tmp_path / "train.py").write_text(
        """\
import multiprocessing, os, signal, sys

def default_termination():
    return signal.getsignal(signal.SIGTERM) is signal.SIG_DFL

if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(default_termination), flush=True)
    if os.fork() == 0:
        sys.exit()
    os.wait()
"""
    )
    result = gradexplorer(tmp_path, "-o", "run.json", "train.py")
    assert (result.returncode, result.stdout) == (0, "True\nTrue\n")
    assert result.stderr.count("gradexplorer: wrote") == 1


def test_a_syntax_error_is_pythons_own_and_spares_the_last_report(tmp_path):
    (tmp_path / "train.py").write_text("x = (1,\n")
    (tmp_path / "report.html").write_text("earlier")
    expected = run(tmp_path, *PYTHON, "train.py")
    actual = gradexplorer(tmp_path, "-o", "report.html", "train.py")
    assert (actual.returncode, actual.stderr) == (expected.returncode, expected.stderr)
    assert (tmp_path / "report.html").read_text() == "earlier"
