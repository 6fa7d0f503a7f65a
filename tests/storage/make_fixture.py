"""Writes the record that pins the current format version: `python -m tests.storage.make_fixture`.

Run it after each change to the schema, and raise `RELEASED` at a release. A released version's file
stands for the records that users have saved, so it is never written again.
"""

import linecache
from pathlib import Path

import torch

import gradexplorer as gx
from gradexplorer.storage.migrations import VERSION

RELEASED = 3
FILENAME = "train.py"
PROGRAM = """\
import torch
from torch import nn

model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for floor in (1.0, 0.0):
    optimizer.zero_grad()
    score = model(torch.ones(2, 3))
    gap = score - score.amin() + floor
    distance = gap.sqrt()
    loss = distance.mean()
    loss.backward()
    optimizer.step()
loss.backward()
"""


def main():
    fixture = Path(__file__).with_name(f"version{VERSION}.json")
    if VERSION <= RELEASED:
        raise SystemExit(f"Version {VERSION} is released. Add a migration to start the next.")
    # The source exists only in memory, so the record names no real path and is its only copy.
    linecache.cache[FILENAME] = (len(PROGRAM), None, PROGRAM.splitlines(True), FILENAME)
    torch.manual_seed(0)
    try:
        with gx.capture() as run:
            exec(compile(PROGRAM, FILENAME, "exec"), {"__name__": "__main__"})
    except RuntimeError:  # the last line walks a freed graph
        print(run, run.save(fixture), sep="\n")


if __name__ == "__main__":
    main()
