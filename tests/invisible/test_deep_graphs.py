"""A graph that plain torch can free must still be freed after it was recorded."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# The small stack makes a short chain as dangerous as a long one is on the main thread.
PROGRAM = """
import threading, weakref
import torch
import gradexplorer as gx

def chain(step):
    weight = torch.ones((), requires_grad=True)
    total = step(weight, weight)
    for _ in range(8000):
        total = step(total, weight)
    return total, weakref.ref(weight)

def main():
    for step in (torch.add, torch.mul, lambda total, weight: total.sin() + total):
        with gx.capture(stats=False):
            total, weight = chain(step)
        del total
        print(weight() is None)
    total, weight = chain(torch.add)
    gx.explore(total)
    del total
    print(weight() is None)

threading.stack_size(1 << 20)
thread = threading.Thread(target=main)
thread.start()
thread.join(180)
"""


def test_deep_graph_is_freed_at_once_without_overflowing_the_stack():
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=180
    )
    assert (result.returncode, result.stdout.split()) == (0, ["True"] * 4), result.stderr
