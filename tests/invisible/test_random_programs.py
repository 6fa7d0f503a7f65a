"""Random programs, correct or not, have the same outcome with and without recording."""

import random

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from tests.invisible.harness import DEVICES, assert_invisible, both_modes
from tests.invisible.programs import parts

pytestmark = pytest.mark.slow

SIZE = 12  # squares of this side hold more elements than the recorder samples


def without_grad(a, b):
    with torch.no_grad():
        return a * b


def with_a_row_replaced(a, b):
    copy = a.clone()
    copy[1] = b[2]
    return copy


def with_a_view_scaled(a, b):
    total = a + b
    total[:, 2:5].mul_(0.5)
    return total


def in_autocast(a, b):
    with torch.autocast(a.device.type, dtype=torch.bfloat16):
        return (a @ b).float()


def slope_of(a, b):
    if not a.requires_grad:
        return b
    return torch.autograd.grad(a.sin().sum(), a, create_graph=True)[0] * b


OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: 1 - a / b,
    lambda a, b: a @ b / SIZE,
    lambda a, b: a.t(),
    lambda a, b: a.tanh(),
    lambda a, b: a.log(),  # NaN
    lambda a, b: a.relu().sqrt(),  # an infinite slope
    lambda a, b: a.prod(0) + b,
    lambda a, b: a.cumsum(1),
    lambda a, b: a.sort(dim=0).values,
    lambda a, b: a[torch.randperm(SIZE)],
    lambda a, b: torch.where(a > 0, a, b),
    lambda a, b: torch.cat([a, b]).chunk(2)[1],
    lambda a, b: torch.einsum("ij,kj->ik", a, b) / SIZE,
    lambda a, b: functional.dropout(a, 0.3),
    lambda a, b: functional.normalize(a),
    lambda a, b: functional.layer_norm(a, [SIZE]).softmax(1),
    lambda a, b: a + torch.randn_like(a),
    lambda a, b: a.double().exp().float(),
    lambda a, b: a.detach(),
    lambda a, b: b * a[0, 0].item(),
    lambda a, b: torch.from_numpy(a.detach().cpu().numpy() * 2).to(a.device),
    lambda a, b: (a * 1).add_(b).relu_(),
    lambda a, b: a.mul_(2),  # may spoil a saved tensor, or be refused on a leaf
    lambda a, b: checkpoint(lambda x: functional.dropout(x.sin()), a, use_reentrant=False),
    without_grad,
    with_a_row_replaced,
    with_a_view_scaled,
    in_autocast,
    slope_of,
]


def random_program(seed, device):
    rng = random.Random(seed)
    layer = nn.Linear(SIZE, SIZE, device=device)
    weights = [parts.leaf(device, SIZE, SIZE) for _ in range(2)]
    optimizer = rng.choice([torch.optim.SGD, torch.optim.Adam])([*weights, *layer.parameters()])
    results = []
    for _ in range(rng.randint(1, 3)):
        values = [*weights, layer(torch.randn(SIZE, SIZE, device=device))]
        for _ in range(rng.randint(3, 14)):
            values.append(rng.choice(OPERATIONS)(rng.choice(values[-4:]), rng.choice(values)))
        loss = sum(value.mean() for value in [values[-1], *rng.sample(values, 2)])
        loss.backward()
        optimizer.step()
        results += [value.detach().clone() for value in values]
        results += [
            weight.grad if weight.grad is None else weight.grad.clone() for weight in weights
        ]
        optimizer.zero_grad(set_to_none=rng.random() < 0.5)
    return layer, weights, results


@both_modes
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", range(60))
def test_same_outcome(seed, device, stats):
    outcome, run = assert_invisible(lambda: random_program(seed, device), stats)
    assert outcome.error is None or outcome.error[0] is RuntimeError
    assert str(run) and len(run.nodes)
