"""Forms of one program that the rewrites of `test_metamorphic` do not reach."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.harness import alarms, record
from tests.diagnosis.parts import batch, fit, mlp, sgd, update
from tests.diagnosis.scoring import CASES, load

pytestmark = pytest.mark.slow


def kinds(program, *args):
    run, result = record(program, *args)
    assert result is None
    return [finding.kind for finding in alarms(run)]


SQUARES = {
    "power": lambda e: (e**2).mean(),
    "product": lambda e: (e * e).mean(),
    "halved first": lambda e: (0.5 * e * e).mean(),
    "computed twice": lambda e: (e.abs() * e.abs()).mean(),
    "dot": lambda e: e.dot(e) / len(e),
    "einsum": lambda e: torch.einsum("i,i->", e, e),
    "norm": lambda e: e.norm() ** 2,
    "one by one": lambda e: sum(one * one for one in e),
}


@pytest.mark.parametrize("square", SQUARES.values(), ids=SQUARES)
def test_large_error_is_no_explosion_however_it_is_squared(square):
    assert kinds(lambda: square(mlp(outputs=1)(batch())[:, 0] - 3e5).backward()) == []


@pytest.mark.parametrize("width", [1, 4, 5, 64])
def test_bare_weight_is_told_from_data_by_its_use(width):
    def program(left_out):
        shapes = {"x": (8, width), "first": (width, 6), "bias": (6,), "last": (6, 1), "y": (8, 1)}
        t = {name: torch.randn(shape, requires_grad=True) for name, shape in shapes.items()}
        t["x"].requires_grad_(left_out != "first")
        optimizer = sgd(*(t[name] for name in ("first", "bias", "last") if name != left_out))
        fit(
            optimizer,
            lambda: F.mse_loss((t["x"] @ t["first"] + t["bias"]).tanh() @ t["last"], t["y"]),
        )

    assert kinds(program, None) == []
    for name in "first", "bias", "last":
        assert kinds(program, name) == ["not-optimized"]


def accumulate(count, mistake):
    model, spare = nn.Linear(4, 1), nn.Linear(1, 1)
    optimizer = sgd(model, lr=50 if mistake == "diverges" else 0.01)
    if mistake != "not-held":
        optimizer.add_param_group({"params": spare.parameters(), "lr": 0.0})
    for micro in range(4 * count + count // 2):
        if mistake == "cleared-each-time":
            optimizer.zero_grad()
        (F.mse_loss(spare(model(batch())), batch(1)) / count).backward()
        if mistake == "clipped-each-time":
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        if (micro + 1) % count == 0:
            optimizer.step()
            if mistake != "never-cleared":
                optimizer.zero_grad()


@pytest.mark.parametrize("count", [2, 8, 16, 37])
@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        (None, []),
        ("never-cleared", ["call-order"]),
        ("cleared-each-time", ["call-order"]),
        ("clipped-each-time", ["call-order"]),
        ("not-held", ["not-optimized"]),
        ("diverges", ["exploding-gradient"]),
    ],
)
def test_length_of_an_accumulation_does_not_matter(count, mistake, expected):
    assert kinds(accumulate, count, mistake) == expected


@pytest.mark.parametrize("folder", sorted(CASES.glob("faults/*")), ids=lambda path: path.name)
def test_keys_survive_moved_lines(folder, tmp_path):
    path = min(folder.glob("*.py"))
    moved = tmp_path / "moved.py"
    moved.write_text("\n" * 7 + path.read_text())
    before, after = (record(load(each).main, False)[0].findings for each in (path, moved))
    assert before[0].location.lineno != after[0].location.lineno
    assert [finding._key for finding in before] == [finding._key for finding in after]


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = mlp(), mlp(), mlp()

    def forward(self, x, cured):
        a = self.a(x) if cured else self.a(x).detach()
        b = self.b(x).detach()
        return (a * b * self.c(x)).sum()


def test_key_survives_a_new_name_and_the_cure_of_another_fault():
    def two_cuts():
        net = Branches()
        update(sgd(net), net(batch(), cured=False))

    def one_cut():
        model = Branches()
        update(sgd(model), model(batch(), cured=True))

    before, after = ([f._key for f in record(p)[0].findings] for p in (two_cuts, one_cut))
    assert len(set(before)) == 2
    assert after == before[1:]
