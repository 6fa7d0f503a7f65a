"""`--output-format json` and `github`."""

import dataclasses
import json
import re
from urllib.parse import unquote

import pytest

import gradexplorer as gx
from tests.commands.running import COMMAND, HEALTHY, RAISES, SILENT, run

pytestmark = pytest.mark.slow

CHATTY = "import os\nprint('epoch 1', end='')\nos.system('echo child')\n"


def told(folder, output_format, source, name="train.py"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(source, encoding="utf-8")
    return run(folder, *COMMAND, "--output-format", output_format, "-o", "run.json", name)


@pytest.mark.parametrize(
    ("source", "verdict", "status"),
    [(HEALTHY, "healthy", 0), (RAISES, "fault", 1), ("", "check", 0)],
)
def test_standard_output_holds_the_json_alone(source, verdict, status, tmp_path):
    ended = told(tmp_path, "json", CHATTY + source)
    account = json.loads(ended.stdout)
    assert (account["verdict"], ended.returncode) == (verdict, status)
    assert account["summary"].lower().startswith(verdict)
    assert "epoch 1" in ended.stderr and "child" in ended.stderr


def test_json_has_the_attributes_of_a_finding_also_for_a_record(tmp_path):
    (live,) = json.loads(told(tmp_path, "json", SILENT).stdout)["findings"]
    opened = run(tmp_path, *COMMAND, "run.json", "--output-format", "json")
    (saved,) = json.loads(opened.stdout)["findings"]
    (finding,) = gx.load(tmp_path / "run.json").findings
    public = [each.name for each in dataclasses.fields(finding) if not each.name.startswith("_")]
    assert list(live) == list(saved) == public
    plain = [name for name in public if name not in ("location", "related", "fixes")]
    assert [saved[name] for name in plain] == [getattr(finding, name) for name in plain]
    fixes = [{"title": fix.title, "diff": fix.diff, "tried": fix.tried} for fix in finding.fixes]
    assert fixes and saved["fixes"] == fixes
    assert live["location"] == {
        "filename": str(tmp_path / "train.py"),
        "lineno": finding.location.lineno,
        "label": finding.location.label,
    }


def test_an_annotation_keeps_the_users_text_as_text(tmp_path):
    name = "src/é 100%,title=x.py"
    source = SILENT.replace("weight.sqrt()", "(weight %1).sqrt()") + "print('done', end='')"
    first, annotation = told(tmp_path, "github", source, name).stdout.splitlines()
    listed, message = re.fullmatch(r"::error ([^:]*)::(.*)", annotation).groups()
    properties = dict(each.split("=", 1) for each in listed.split(","))
    line = source.splitlines().index("root = (weight %1).sqrt()") + 1
    assert (first, unquote(properties["file"]), properties["line"]) == ("done", name, str(line))
    assert "weight %251" in message and "\nhelp: " in unquote(message)


def test_an_exceptions_message_cannot_begin_a_command(tmp_path):
    source = HEALTHY + "raise ValueError('one\\n::error::two\\r::error::three')"
    (line,) = told(tmp_path, "github", source).stdout.strip().splitlines()
    assert line.startswith("::warning title=gradexplorer::Check this")


def test_a_comparison_has_no_other_format(tmp_path):
    ended = run(tmp_path, *COMMAND, "--output-format", "json", "--compare", "a.json", "b.json")
    assert ended.returncode == 2 and "not to --compare" in ended.stderr
