"""How long the kernel takes to answer What if, on each run that the lessons record.

python -m benchmarks.what_if
"""

import gc
import io
import statistics
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import torch

from gradexplorer.whatif.desk import Desks
from tests.teaching import scenes
from tests.teaching.test_notebooks import NOTEBOOKS
from tests.whatif.asking import Student


def timed(action, *arguments):
    began = time.perf_counter()
    result = action(*arguments)
    return 1000 * (time.perf_counter() - began), result


def measure(run):
    """In ms, by the kind of move. Each answer includes its picture, and is made into JSON."""
    student = Student(run)  # builds the step's graph, as the widget has done already
    if student.problem:
        return {}
    student.desks = Desks()
    gc.collect()  # what the lesson's cell left
    times = {"open": timed(student.ask)[0]}
    weight = next(name for name, each in student.sources.items() if each["slopes"] is not None)
    times["set"] = timed(student.set, weight, 0, 0.5)[0]
    times["check"] = timed(student.check, weight)[0]
    times["step"] = timed(student.descend, 0.01)[0]
    for edge in student.data["edges"][:1]:
        times["snip"] = timed(student.ask, {"move": "snip", "handle": edge["handle"]})[0]
    return times


def main():
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        runs = [measure(run) for path in NOTEBOOKS for run in scenes.runs_of(path, Path(folder))]
    print(f"{sum(map(bool, runs))} of {len(runs)} runs can be run again")
    for move in ("open", "set", "check", "step", "snip"):
        times = [each[move] for each in runs if move in each]
        print(f"{move:6} median {statistics.median(times):4.0f} ms, most {max(times):4.0f} ms")


if __name__ == "__main__":
    main()
