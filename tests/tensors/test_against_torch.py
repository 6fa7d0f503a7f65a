"""Random programs, held against hooks, `autograd.grad` and `saved_tensors_hooks`."""

import random
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import gradexplorer as gx
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.axes import profile_of
from gradexplorer.views.graph.tensors import fetch

pytestmark = pytest.mark.slow

MOVES = (
    lambda h, layer: layer(h),
    lambda h, layer: layer(h).relu_(),
    lambda h, layer: layer(h.tanh()) + h,
    lambda h, layer: F.dropout(layer(h), 0.3),
    lambda h, layer: layer(h.transpose(0, 1)).transpose(0, 1),
    lambda h, layer: layer(h) * h.detach() * 0.5,
    lambda h, layer: torch.cat(layer(h).chunk(2, -1)[::-1], -1),
    lambda h, layer: layer(h).softmax(-1) - h.mean(1, keepdim=True).expand_as(h),
    lambda h, layer: F.layer_norm(layer(h), (6,)).masked_fill(h > 0.5, 0),
    lambda h, layer: checkpoint(lambda x: layer(x + 1).sigmoid().exp(), h, use_reentrant=False),
)
STEPS = 30  # so that the last is taped, and replayed


class Program:
    def __init__(self, seed):
        draw = random.Random(seed)
        torch.manual_seed(seed)
        self.moves = draw.choices(MOVES, k=3)
        self.is_cast, self.is_cut = seed % 4 == 1, draw.random() < 0.5
        dtype = torch.float64 if seed % 4 == 2 else torch.float32
        self.model = nn.ModuleList(nn.Linear(6, 6, dtype=dtype) for _ in range(4))
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 0.01)
        self.batches = [torch.randn(4, 5, 6, dtype=dtype) for _ in range(STEPS)]

    def train(self, look):
        model = self.model
        for batch in self.batches:
            x = batch.clone()
            with look(self) as seen, torch.autocast("cpu", enabled=self.is_cast):
                first = self.moves[0](x, model[0]) * 1
                second = self.moves[1](first, model[1]) * 1
                third = self.moves[2](second, model[2]) * 1
                side = model[3](first.detach() if self.is_cut else first)
                fit = (third - x).square().mean()
                extra = side.sin().mean()
                loss = fit + 0.3 * extra
            if seen is not None:
                seen(x=x, first=first, second=second, third=third, fit=fit, extra=extra, loss=loss)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()


class Oracle:
    """What plain torch says of one step."""

    def __init__(self, program):
        self.weights = dict(program.model.named_parameters())
        self.values = {name: p.detach().clone() for name, p in self.weights.items()}
        self.grads, self.saved = {}, []
        self._hooks = torch.autograd.graph.saved_tensors_hooks(self._pack, lambda x: x)

    def _pack(self, tensor):
        self.saved.append(tensor.untyped_storage())
        return tensor

    def __enter__(self):
        self._hooks.__enter__()
        return self.see

    def __exit__(self, *error):
        self._hooks.__exit__(*error)

    def see(self, **tensors):
        own = {p.untyped_storage().data_ptr() for p in self.weights.values()}
        sizes = {each.data_ptr(): each.nbytes() for each in self.saved}
        self.bytes = sum(size for address, size in sizes.items() if address not in own)
        self.values |= {name: tensor.detach().clone() for name, tensor in tensors.items()}
        tracked = {n: t for n, t in (tensors | self.weights).items() if t.requires_grad}
        grads = torch.autograd.grad(tensors["loss"], list(tracked.values()), retain_graph=True)
        self.grads = dict(zip(tracked, grads, strict=True))
        self.pulls = {
            name: torch.autograd.grad(
                term, list(self.weights.values()), retain_graph=True, allow_unused=True
            )
            for name, term in (("fit", tensors["fit"]), ("extra", 0.3 * tensors["extra"]))
        }


@pytest.fixture(scope="module", params=range(24))
def pair(request):
    oracles = []

    def look(program):
        oracles.append(Oracle(program))
        return oracles[-1]

    Program(request.param).train(look)
    program = Program(request.param)
    model = program.model
    with gx.capture(model) as run:
        program.train(lambda _: nullcontext())
    steps = sorted(set(run.reach.step))
    assert {0, STEPS - 1} <= set(steps)
    return run, {step: oracles[step] for step in (steps[0], *steps[-2:])}, program


def same_bits(one, other):
    return one.dtype == other.dtype and torch.equal(one, other)


def test_values_and_gradients(pair):
    run, oracles, _ = pair
    for step, oracle in oracles.items():
        for name, value in oracle.values.items():
            assert same_bits(run.value(name, step), value), (step, name)
        for name, grad in oracle.grads.items():
            assert same_bits(run.grad(name, step), grad), (step, name)


def test_every_node_agrees_with_its_figures(pair):
    run, _, _ = pair
    nodes = run.nodes[run.nodes.step == STEPS - 1]
    for node in nodes.itertuples():
        for get, norm in ((run.value, node.value_norm), (run.grad, node.grad_norm)):
            if not np.isnan(norm):
                assert get(node.id).double().norm() == pytest.approx(norm, rel=1e-4), node


def test_axis_figures(pair):
    run, oracles, _ = pair
    for step, oracle in oracles.items():
        axes = profile_of(fetch(run._report, "second", step, "value").numbers(), True).axes
        for dim, axis in enumerate(axes):
            rows = oracle.values["second"].double().movedim(dim, 0).flatten(1)
            assert axis.norms == pytest.approx(rows.norm(dim=1).tolist())
            assert axis.zeros == pytest.approx((rows == 0).double().mean(1).tolist())
        assert len(axes) == 3


def test_reach(pair):
    run, oracles, program = pair
    close = {"rel": 0.05, "abs": 0.02} if program.is_cast else {"rel": 1e-3, "abs": 1e-4}
    for step, oracle in oracles.items():
        rows = run.reach[run.reach.step == step].set_index(["term", "parameter"])
        for term, other in (("fit", "extra"), ("extra", "fit")):
            each = zip(oracle.weights, oracle.pulls[term], oracle.pulls[other], strict=True)
            for name, own, rest in each:
                row = rows.loc[term, name]
                assert row.reaches == (own is not None)
                if own is not None:
                    assert row.grad_norm == pytest.approx(own.norm().item(), **close)
                if own is not None and rest is not None and min(own.norm(), rest.norm()) > 1e-5:
                    cosine = F.cosine_similarity(own.flatten(), rest.flatten(), 0, 1e-20)
                    assert row.cosine == pytest.approx(cosine.item(), **close)
        assert rows.line.notna()["extra", "0.weight"] == program.is_cut


def test_saved_bytes(pair):
    run, oracles, _ = pair
    for step, oracle in oracles.items():
        sizes = run.nodes.saved_bytes[run.nodes.step == step]
        if internals.SHOWS_SAVED:
            assert sizes.sum() == oracle.bytes, step
        else:
            assert sizes.isna().all()


@pytest.mark.parametrize("seed", range(20))
def test_axis_figures_of_any_size_and_scale(seed):
    draw = np.random.default_rng(seed)
    shape = [(300, 7, 41), (5, 20000), (90000,), (3, 4)][seed % 4]
    array = (draw.normal(size=shape) * [1, 1e-25, 1e25][seed % 3]).astype(np.float32)
    array[draw.random(shape) < 0.2] = 0
    array.flat[draw.integers(array.size, size=seed % 5)] = np.nan
    tensor = torch.from_numpy(array).double()
    for dim, axis in enumerate(profile_of(array, True).axes):
        rows = tensor.movedim(dim, 0).reshape(axis.size, -1)
        bins = rows.split(-(-axis.size // 48))
        norms = [each.nan_to_num().norm(dim=1).max().item() for each in bins]
        assert axis.norms == pytest.approx(norms, rel=1e-4, abs=0)
        assert axis.zeros == pytest.approx([(each == 0).double().mean().item() for each in bins])
        assert axis.broken == pytest.approx([each.isnan().double().mean().item() for each in bins])
