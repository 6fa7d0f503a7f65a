"""Each lesson with every weight changed: by What if, and by running its cell in plain torch."""

import copy
from contextlib import contextmanager, nullcontext, suppress

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import gradexplorer as gx
from tests.teaching import scenes
from tests.teaching.test_notebooks import NOTEBOOKS
from tests.whatif.asking import Student, as_shown

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.slow]

SHIFT = 0.25  # of each weight's first element
REFUSALS = "custom Function", "no backward pass"


class FirstBackward(Exception):
    pass


class Shifting(TorchFunctionMode):
    """Knows a weight by its numbers, shifts it as it is first used, and stops after backward."""

    def __init__(self, recorded):
        super().__init__()
        self.recorded, self.weights = recorded, {}

    def __torch_function__(self, function, types, args=(), kwargs=None):
        for tensor in tree_leaves((args, kwargs)):
            is_weight = isinstance(tensor, torch.Tensor) and tensor.is_leaf and tensor.requires_grad
            if is_weight and tensor not in self.weights and self.find(tensor):
                self.weights[tensor] = self.find(tensor)
                tensor.data.view(-1)[0] += SHIFT
                tensor.grad = None
        if function is not torch.Tensor.backward:
            return function(*args, **kwargs or {})
        with suppress(*[RuntimeError] * (not args[0].requires_grad)):
            function(*args, **kwargs)
        raise FirstBackward(args[0])

    def find(self, tensor):
        def is_it(source):
            first = tensor.flatten()[: len(source["numbers"])]
            return source["shape"] == [*tensor.shape] and source["numbers"] == as_shown(first)

        return [name for name, source in self.recorded.items() if is_it(source)]


def snapshot(names):
    kinds = nn.Module | torch.optim.Optimizer
    own = {
        k: v for k, v in names.items() if isinstance(v, kinds) or getattr(v, "is_leaf", 0) is True
    }
    return names | copy.deepcopy(own), torch.get_rng_state()


def plainly(source, before, mode, monkeypatch, earlier):
    """The loss of the block that has this many before it in the cell."""
    modes = iter([*[nullcontext()] * earlier, mode])

    @contextmanager
    def capture(*_, **__):
        with next(modes):
            yield

    with monkeypatch.context() as patch, torch.random.fork_rng([]):
        patch.setattr(gx, "capture", capture)
        torch.set_rng_state(before[1])
        with pytest.raises(FirstBackward) as stop:
            exec(source, before[0])
    return stop.value.args[0]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_changed_lesson_is_what_plain_torch_makes_of_it(path, tmp_path, monkeypatch):
    checked = 0
    for source, before, run in scenes.cells_of(path, tmp_path, snapshot):
        student = Student(run)
        if student.problem:
            assert any(reason in student.problem for reason in REFUSALS), student.problem
            continue
        recorded = {n: each for n, each in student.sources.items() if each["slopes"] is not None}
        for name, each in recorded.items():
            assert student.set(name, 0, each["numbers"][0] + SHIFT) is None
        mode = Shifting(recorded)
        loss = plainly(source, before, mode, monkeypatch, earlier="before, run =" in source)
        assert [student.loss] == as_shown(loss), source
        assert len(mode.weights) == len(recorded), source
        for weight, alike in mode.weights.items():
            shown = [[*map(float, student.sources[name]["slopes"])] or None for name in alike]
            count = len(recorded[alike[0]]["numbers"])
            gradient = None if weight.grad is None else weight.grad.flatten()[:count]
            assert as_shown(gradient) in shown, (source, alike)
        checked += 1
    assert checked >= 3
