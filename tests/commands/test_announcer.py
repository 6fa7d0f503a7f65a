"""Which warnings a run tells of while it is still going."""

import pytest
from torch import nn

import gradexplorer as gx
from gradexplorer.cli import announcer
from tests.diagnosis.parts import batch, sgd, update


class Immediately:
    """A timer with no delay."""

    def __init__(self, delay, function, args):
        self.start = lambda: function(*args)


@pytest.mark.parametrize(("first_use", "told"), [(3, 0), (100, 1)])
def test_only_a_warning_that_stands_is_told(first_use, told, monkeypatch):
    monkeypatch.setattr(announcer.threading, "Timer", Immediately)
    monkeypatch.setattr(announcer, "_HEAD_START", float("inf"))
    said, block = [], gx.capture()
    block.watcher = announcer.Announcer(said.append)
    first, second = nn.Linear(4, 4), nn.Linear(4, 4)
    optimizer = sgd(first, second)
    with block:
        for step in range(30):
            hidden = first(batch())
            update(optimizer, (second(hidden) if step >= first_use else hidden).square().mean())
    assert ["warning[unused-parameter]" in line for line in said] == [True] * told
