"""The main job in a real kernel that has Colab's packages."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.hosts.kernels import COLAB_PINS, WIDGET, colab_packages, kernel

PINS = dict(line.split("==") for line in COLAB_PINS.read_text().splitlines() if "==" in line)

STEEP = """\
import torch, gradexplorer as gx
weight = torch.zeros(3, requires_grad=True)
with gx.capture() as run:
    root = weight.sqrt()
    root.sum().backward()
run
"""

# Colab draws a third-party widget only after this call, which anywidget makes if it sees Colab.
COLAB_OUTPUT = """\
import sys, types
output = sys.modules["google.colab.output"] = types.ModuleType("output")
output._widgets = types.SimpleNamespace(_installed_url=None)
output.enable_custom_widget_manager = lambda: setattr(output._widgets, "_installed_url", "manager")
"""


@pytest.fixture(scope="module")
def cell(pytestconfig):
    with kernel(colab_packages(pytestconfig.cache)) as cell:
        assert cell(COLAB_OUTPUT).status == "ok"
        for name in ("IPython", "ipykernel", "ipywidgets", "anywidget", "numpy", "pandas"):
            assert cell(f"import {name}; {name}.__version__").results == [repr(PINS[name.lower()])]
        yield cell


def test_installing_upgrades_nothing():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    required = {found.name: found.specifier for found in map(Requirement, project["dependencies"])}
    assert required.keys() - PINS.keys() == {
        "asttokens",
        "executing",
        "pygraphviz",
        "torch",
        "torchviz",
    }
    assert not [name for name in required.keys() & PINS.keys() if PINS[name] not in required[name]]


def test_a_fault_is_found_shown_and_asserted(cell):
    ran = cell(STEEP)
    assert (ran.status, ran.explorers) == ("ok", 1)
    assert cell("output._widgets._installed_url").results == ["'manager'"]
    (traceback,) = cell("run.assert_healthy()").tracebacks
    assert f"Cell {ran.number}, line 4" in traceback and "root = weight.sqrt()" in traceback
    assert cell("'root' in set(run.nodes.name), len(run.parameters)").results == ["(True, 1)"]


def test_a_block_that_raises_shows_the_explorer(cell):
    ran = cell(STEEP.replace("sqrt", "detach"))
    assert (ran.status, ran.explorers) == ("error", 1)


def test_a_function_is_placed_in_the_cell_that_last_defined_it(cell):
    definition = "\n%cd -q .\ndef steep(x):\n    return x.sqrt()\n\n"
    cell(definition)
    defined = cell(definition)
    cell(STEEP.replace("weight.sqrt()", "steep(weight)"))
    assert f"Cell {defined.number}, line 3" in cell("print(run)").text


def test_the_kernel_answers_the_page(cell):
    cell(STEEP)
    ran = cell("explorer = run.widget(); explorer")
    still, widget = (content["data"] for content in ran.shown)
    model = widget[WIDGET]["model_id"]
    assert f"gx-still-{model}" in still["text/html"]
    assert cell("explorer._token").results == [repr(model)]
    request = "{'ticket': 1, 'ask': 'box', 'id': explorer.selected}"
    (reply,) = cell(f"explorer._handle_custom_msg({request}, [])").contents("comm_msg")
    assert reply["comm_id"] == model and reply["data"]["content"]["answer"]
