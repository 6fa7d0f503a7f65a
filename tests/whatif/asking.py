"""Puts What if's questions as the page does, and reads the answers by name."""

import json

import numpy as np
import pytest
import torch

from gradexplorer.views.page.report import ReportView
from gradexplorer.whatif.desk import Desks


class Student:
    def __init__(self, run, step=0):
        view = ReportView(run._report)
        self.graph, self.desks, self.moves = view.step(view.keys[step]).graph, Desks(), []
        self.data = None
        self.problem = self.ask()

    def ask(self, *moves, check=None):
        """Returns the problem, if there is one."""
        request = {"ask": "whatIf", "step": self.graph.key, "open": None, "refold": None}
        request |= {"moves": [*self.moves, *moves], "check": check}
        answer = json.loads(json.dumps(self.desks.answer(self.graph, request), allow_nan=False))
        if "variant" in answer:
            self.data, self.moves = answer["variant"], request["moves"]
        return answer.get("problem")

    @property
    def sources(self):
        return {source["name"]: source for source in self.data["sources"]}

    @property
    def loss(self):
        return float(self.data["loss"]["trail"][-1])

    def box(self, name):
        (box,) = [box for box in self.data["boxes"] if box["name"] == name]
        return box

    def set(self, name, at, to):
        return self.ask({"move": "set", "box": self.sources[name]["box"], "at": at, "to": to})

    def snip(self, source, target):
        ends = source, self.box(target)["id"]
        edge = next(e for e in self.data["edges"] if (e["source"], e["target"]) == ends)
        return self.ask({"move": "snip", "handle": edge["handle"]})

    def descend(self, rate):
        return self.ask({"move": "step", "rate": rate})

    def check(self, name, at=0):
        assert self.ask(check={"box": self.sources[name]["box"], "at": at}) is None
        return self.data["slope"]

    def numbers(self, name, side):
        """The elements that the page shows, or None."""
        box, replay = self.box(name), self.data["replay"]
        stats = box["outputs"][0].get(side)
        if stats is None or stats["count"] == 1:
            return stats and [float(stats["number"])]
        (grid,) = replay["grids"][box["id"]]
        return [*map(float, replay["tensors"][grid[side]]["cells"].split())]


def as_shown(tensor):
    """To the page's four digits."""
    if tensor is None:
        return None
    numbers = tensor.detach().flatten().double().cpu().numpy()
    scale = np.abs(numbers[np.isfinite(numbers)]).max(initial=0)
    return pytest.approx(numbers.tolist(), rel=1e-3, abs=1e-6 * scale, nan_ok=True)


def health_of(tensor):
    gradient = tensor.grad if tensor.requires_grad else torch.ones(())
    faults = {"none": gradient is None} | (
        {}
        if gradient is None
        else {
            "nan": gradient.isnan().any(),
            "inf": gradient.isinf().any(),
            "zero": not gradient.any(),
        }
    )
    usual = "ok" if tensor.requires_grad else "untracked"
    return next((health for health, holds in faults.items() if holds), usual)
