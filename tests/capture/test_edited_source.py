"""A file saved again while its code runs is quoted as it was compiled, or not at all."""

import importlib
import inspect
import sys
import uuid
from pathlib import Path

import pytest
import torch

import gradexplorer as gx
from gradexplorer.capture.source.texts import Text
from tests.commands.running import MODULE, PYTHON, run

pytestmark = pytest.mark.slow

LAYERS = """\
import torch

class Layers:
    @staticmethod
    def loss(w):
        fine = w.exp() + 1
        root = (w * 2).sqrt()
        return (fine + root).sum()
"""
FAULT = "   7 | root = (w * 2).sqrt()\n     |        ^^^^^^^^^^^^^^"
MOVES = [("import", "# a note\nimport"), ("import torch\n\n", "")]
CHANGES = [
    ("        fine =", "        # a note\n        fine ="),
    ("sqrt", "tanh"),
    ("* 2", "+ 2"),
    ("* 2", "* 3"),
    ("root", "stem"),
    ("return (", "return (("),
    (LAYERS, ""),
]


@pytest.fixture
def layers(tmp_path, monkeypatch):
    name = f"layers_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(LAYERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return importlib.import_module(name)  # left there, as a program would leave it


def edit(module, old, new):
    Path(module.__file__).write_text(LAYERS.replace(old, new))


def diagnosis(module, meanwhile=lambda: None):
    with gx.capture() as recorded:
        meanwhile()
        module.Layers.loss(torch.zeros(2, requires_grad=True)).backward()
    return str(recorded)


@pytest.mark.parametrize("change", MOVES + CHANGES)
def test_a_module_edited_during_the_block(layers, change):
    assert FAULT in diagnosis(layers, lambda: edit(layers, *change))


@pytest.mark.parametrize("change", MOVES)
def test_a_function_that_moved_before_it_was_read(layers, change):
    edit(layers, *change)
    assert FAULT in diagnosis(layers)


@pytest.mark.parametrize("change", CHANGES)
def test_a_function_that_changed_before_it_was_read_is_placed_but_not_quoted(layers, change):
    edit(layers, *change)
    printed = diagnosis(layers)
    assert f"{layers.__file__}:7" in printed and "   7 |" not in printed


def test_a_reloaded_module_is_quoted_afresh(layers):
    edit(layers, ".sqrt()", ".sqrt().clone()")
    assert "sqrt().clone()" in diagnosis(importlib.reload(layers))
    edit(layers, "", "")
    assert FAULT in diagnosis(importlib.reload(layers))


SCRIPT = """\
import torch, gradexplorer as gx
text = open(__file__).read(); open(__file__, "w").write("# an edit\\n" + text)
w = torch.zeros(2, requires_grad=True)
{block}
    fine = w.exp() + 1
    root = w.sqrt()
    (fine + root).sum().backward()
"""


@pytest.mark.parametrize(
    ("command", "block", "ending"),
    [
        ([*MODULE, "-o", "r.json"], "if True:", ""),
        (PYTHON, "with gx.capture() as run:", "print(run)"),
    ],
)
def test_a_script_edited_while_it_runs(tmp_path, command, block, ending):
    (tmp_path / "train.py").write_text(SCRIPT.format(block=block) + ending)
    ran = run(tmp_path, *command, "train.py")
    assert "   6 | root = w.sqrt()" in ran.stdout + ran.stderr


def codes_in(code):
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from codes_in(inner)


@pytest.mark.parametrize("name", ["argparse", "dataclasses", "typing", "torch.nn.modules.module"])
def test_real_code_fits_its_own_text(name):
    source = inspect.getsource(importlib.import_module(name))
    text = Text(name, tuple(source.splitlines(keepends=True)))
    assert [code for code in codes_in(compile(source, name, "exec")) if not text.fits(code)] == []
