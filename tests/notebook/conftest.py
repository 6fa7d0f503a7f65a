"""Real kernels with the extension loaded: one with today's packages, and one with Colab's."""

import ast

import pytest

from tests.hosts.kernels import colab_packages, kernel

IMPORTS = """\
import time, torch, gradexplorer as gx
import torch.nn.functional as F
from torch import nn
torch.manual_seed(0);
"""


@pytest.fixture(scope="session", params=["current", "colab"])
def packages(request):
    return [colab_packages(request.config.cache)] if request.param == "colab" else []


@pytest.fixture(scope="session")
def running_kernel(packages):
    with kernel(*packages) as cell:
        assert cell("%load_ext gradexplorer").status == "ok"
        yield cell


@pytest.fixture
def cell(running_kernel):
    """Runs a cell, in a kernel that has no variables of other tests."""
    running_kernel("%reset -f")
    assert running_kernel(IMPORTS).status == "ok"
    yield running_kernel
    running_kernel("%gradexplorer off")


@pytest.fixture
def value(cell):
    def value(expression):
        ran = cell(f"print(repr(({expression})))")
        assert ran.status == "ok", ran.tracebacks
        return ast.literal_eval(ran.text)

    return value


@pytest.fixture
def quiet(cell):
    """Runs cells that must succeed, and to which we must add nothing."""

    def quiet(*sources, **options):
        for source in sources:
            ran = cell(source, **options)
            assert (ran.status, ran.told, ran.explorers) == ("ok", "", 0), (source, ran.tracebacks)
            assert "gradexplorer" not in ran.text, ran.text

    return quiet
