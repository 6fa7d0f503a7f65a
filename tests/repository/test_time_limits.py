"""Nothing waits for ever: not a test, and not a call that waits for a process or a thread."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ["benchmarks", "docs", "gradexplorer", "notebooks", "tests"]
RUNNERS = [f"subprocess.{name}" for name in ("run", "call", "check_call", "check_output")]
NOTEBOOK_RUNNERS = ["nbclient.execute", "nbclient.NotebookClient"]
NEED_A_TIMEOUT = {*RUNNERS, *NOTEBOOK_RUNNERS, "urllib.request.urlopen"}
TAKE_NONE = {"os.system", "os.popen", "subprocess.getoutput", "subprocess.getstatusoutput"}
# Methods, with the position at which they take it. `str.join` always has an argument there.
WAITING = {"wait": 0, "join": 0, "result": 0, "communicate": 1, "execute_interactive": 9}


def without_a_limit(source):
    """The line numbers of the calls that could wait for ever."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {each.asname or each.name: prefix + each.name for each in node.names}
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return sorted(call.lineno for call in calls if is_unlimited(call, imported))


def is_unlimited(call, imported):
    first, dot, rest = ast.unparse(call.func).partition(".")
    name = imported.get(first, first) + dot + rest
    limits = [keyword.value for keyword in call.keywords if keyword.arg == "timeout"]
    if (position := WAITING.get(getattr(call.func, "attr", ""))) is not None:
        limits += call.args[position:]
    elif name not in NEED_A_TIMEOUT:
        return name in TAKE_NONE
    return all(ast.unparse(limit) == "None" for limit in limits)


def test_every_call_that_waits_has_a_limit():
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in files
        if "node_modules" not in path.parts
        for line in without_a_limit(path.read_text(encoding="utf-8"))
    ]
    assert Path(__file__) in files
    assert found == []


@pytest.mark.parametrize(
    ("unlimited", "limited"),
    [
        ("subprocess.run(command)", "subprocess.run(command, timeout=5)"),
        ("subprocess.run(command, timeout=None)", "run(command)"),
        ("from subprocess import check_output as ask; ask(command)", "ask(command)"),
        ("import subprocess as sp; sp.call(command)", "sp.call(command)"),
        ("from nbclient import NotebookClient as C; C(book)", "nbclient.execute(book, timeout=5)"),
        ("subprocess.Popen(command).wait()", "subprocess.Popen(command).wait(5)"),
        ("child.communicate(text)", "child.communicate(text, 5)"),
        ("thread.join()", "', '.join(words)"),
        ("os.system(command)", "platform.system()"),
    ],
)
def test_the_scan_tells_them_apart(unlimited, limited):
    assert without_a_limit(f"{unlimited}\n") == [1]
    assert without_a_limit(f"{limited}\n") == []


def test_every_test_has_a_limit(pytestconfig):
    assert float(pytestconfig.getini("timeout")) > 0
