"""The version is the same wherever it is told, and both kinds of CI run the same scripts."""

import re
from pathlib import Path

import pytest

import gradexplorer as gx
from gradexplorer import cli

ROOT = Path(__file__).parents[2]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_command_tells_the_packages_version(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["gradexplorer", "--version"])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert (ended.value.code, capsys.readouterr().out) == (0, f"{gx.__version__}\n")


def test_the_changelog_begins_with_this_version():
    assert re.findall(r"^## (.*)", read("CHANGELOG.md"), re.MULTILINE)[0] == gx.__version__


def test_the_workflow_runs_the_scripts_that_the_local_ci_does():
    local = re.findall(r"^scripts/.*", read(".ci/run"), re.MULTILINE)
    hosted = re.findall(r"run: (scripts/.*)", read(".github/workflows/ci.yml"))
    assert hosted == local
    assert local and all((ROOT / command.split()[0]).is_file() for command in local)
