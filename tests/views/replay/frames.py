"""Reads a run's replay as the page would."""

import json

import torch

from gradexplorer.views.graph.build import build
from gradexplorer.views.graph.folding import Folding
from gradexplorer.views.replay.data import replay_data
from gradexplorer.views.sites import SiteTable


class Replayed:
    def __init__(self, run, step=-1):
        trace = run._report.traces[0]
        self.graph = build(trace, trace.steps[step], run._report.findings)
        sites = SiteTable()
        self.text = json.dumps(replay_data(Folding(self.graph), sites), allow_nan=False)
        data = json.loads(self.text)
        self.frames, self.tensors, self.grids = data["frames"], data["tensors"], data["grids"]
        self.wirings, self.sites = data["wirings"], sites.data()

    def of_kind(self, kind):
        return [frame for frame in self.frames if frame["kind"] == kind]

    def links_to(self, name):
        links = [link for frame in self.of_kind("backward") for link in frame["links"]]
        return [link for link in links if link["name"] == name]

    def leaf(self, name):
        (frame,) = [frame for frame in self.of_kind("leaf") if frame["op"] == name]
        return frame

    def grid(self, name, side):
        (box,) = [box for box in self.graph.boxes if box.name == name]
        return self.tensors[self.grids[box.id][0][side]]

    def numbers(self, index):
        return numbers(self.tensors[index])

    def marked_source(self, frame):
        return "".join(marked for _, marked, _ in self.sites[str(frame["site"])]["rows"])


def numbers(tensor):
    cells = [float(cell.replace("?", "0")) for cell in tensor["cells"].split()]
    return torch.tensor(cells).reshape(tensor["shape"])


def assert_shown(shown, expected):
    """The page has four significant digits."""
    expected = torch.as_tensor(expected).detach().float()
    torch.testing.assert_close(shown, expected, rtol=2e-3, atol=1e-5, equal_nan=True)
