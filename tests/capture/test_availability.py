"""A later torch may drop any private name. The program must run on, and the run must say so."""

import subprocess
import sys

import pytest
import torch

import gradexplorer as gx
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.torch_api import availability

pytestmark = pytest.mark.slow

WITHOUT_EACH_NAME = """
import operator, os, sys
import torch
from gradexplorer.capture.torch_api.availability import NEEDED

del os.environ["GRADEXPLORER_STRICT"]
attrgetter = operator.attrgetter
for lost, needed_for in NEEDED.items():
    for name in [name for name in sys.modules if name.startswith("gradexplorer")]:
        del sys.modules[name]
    operator.attrgetter = lambda path: attrgetter("missing" if path == lost else path)
    import gradexplorer as gx
    operator.attrgetter = attrgetter

    model = torch.nn.Linear(2, 1)
    with gx.capture() as run:
        model(torch.ones(2)).relu().sum().backward()
    assert model.bias.grad is not None
    try:
        run.assert_healthy()
    except AssertionError as error:
        text = " ".join(str(error).split())
        assert f"Could not check {needed_for}" in text and lost in text, text
        assert "the recorder met" not in text, text
        print(lost)
"""


def test_this_torch_has_all_that_is_needed():
    assert not availability.MISSING


def test_each_missing_name_is_told():
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_EACH_NAME], capture_output=True, text=True, timeout=480
    )
    assert result.stdout.split() == list(availability.NEEDED), result.stderr


def test_a_recorder_that_failed_is_not_healthy(monkeypatch):
    monkeypatch.delenv("GRADEXPLORER_STRICT")
    monkeypatch.setattr(Meter, "measure", None)
    weight = torch.ones(2, requires_grad=True)
    with gx.capture() as run:
        weight.sum().backward()
    assert weight.grad.tolist() == [1, 1]
    with pytest.raises(AssertionError, match="the recorder met TypeError"):
        run.assert_healthy()
