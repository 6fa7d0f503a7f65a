"""What is asked of a comparison, and what it refuses."""

import contextlib
import math
from pathlib import Path

import pytest
import torch
from torch import nn

import gradexplorer as gx
from tests.commands.running import MODULE, data_in_page, run
from tests.comparison.training import network, train

pytestmark = pytest.mark.slow

VERSION_1 = Path(__file__).parents[1] / "storage" / "version1.json"


def cut(model, x):
    return model[2](model[:2](x).detach())


def test_the_headline_says_what_a_fix_did():
    before = train(forward=cut)
    comparison = gx.compare(before, train())
    assert [finding.kind for finding in comparison.fixed] == ["graph-cut"]
    assert str(comparison).startswith("The cut is gone: 2 more parameters get gradients.\n")
    assert list(comparison.parameters.health_before) == ["none", "none", "ok", "ok"]
    assert list(comparison.parameters.status) == ["changed", "changed", "same", "same"]
    unseeded = str(gx.compare(before, train(seed=1)))
    assert unseeded.startswith("The cut is gone") and "void" in unseeded


def test_a_fault_that_stays_is_neither_fixed_nor_introduced():
    def nested():
        return nn.Sequential(nn.Sequential(network()[0]), *network()[1:])

    def moved(model, x):
        hidden = model[1](model[0](x))
        return model[2](hidden.detach() * 2)

    comparison = gx.compare(train(forward=cut), train(nested, moved))
    assert (comparison.fixed, comparison.introduced) == ([], [])


def test_a_run_that_raised_first_has_fixed_nothing():
    with contextlib.suppress(KeyError), gx.capture() as crashed:
        network()(torch.ones(32, 16))
        raise KeyError("labels")
    comparison = gx.compare(train(forward=cut), crashed)
    assert comparison.fixed == []
    assert "KeyError" in comparison.differences[-1].message


def test_it_says_what_it_could_not_compare():
    old = gx.compare(gx.load(VERSION_1), gx.load(VERSION_1))
    assert (old.differences, old.fixed, old.introduced) == ([], [], [])
    assert "version 1" in str(old)
    light = gx.compare(train(stats=False), train(stats=False, divisor=2))
    assert "stats=False" in str(light)
    assert "/ divisor" in light.differences[0].message
    loss = network()(torch.ones(16)).sum()
    with pytest.raises(AssertionError, match=r"explore\(\)"):
        gx.compare(gx.explore(loss), gx.explore(loss)).assert_same()


def test_bad_arguments():
    good = train()
    with pytest.raises(TypeError, match=r"`after` is a str. Open a record with `gx.load`"):
        gx.compare(good, "run.json")
    with pytest.raises(TypeError, match="`before` is a Sequential"):
        gx.compare(network(), good)
    for rtol, error in ((-1, ValueError), (math.nan, ValueError), ("1e-3", TypeError)):
        with pytest.raises(error, match="rtol"):
            gx.compare(good, good, rtol=rtol)
    with gx.capture() as empty:
        pass
    with pytest.raises(ValueError, match="`after` recorded no PyTorch operation"):
        gx.compare(good, empty)
    with gx.capture() as unrelated:
        nn.Conv1d(2, 3, 5)(torch.ones(2, 9)).relu().sum().backward()
    with pytest.raises(ValueError, match="nothing in common"):
        gx.compare(good, unrelated)
    with pytest.raises(ValueError, match=r"\.html"):
        gx.compare(good, good).save("comparison.json")
    gx.compare(good, train(), rtol=0).assert_same()


@pytest.mark.parametrize("change", [{"forward": cut}, {"batches": 4}, {"seed": 1}, {}])
def test_each_sort_of_comparison_is_drawn(change, tmp_path):
    comparison = gx.compare(train(**change), train())
    assert "data-change" in comparison.save(tmp_path / "both.svg").read_text()
    assert '"compared"' in data_in_page(comparison.save(tmp_path / "both.html"))


def test_the_command_prints_the_differences_and_writes_the_page(tmp_path):
    train().save(tmp_path / "a.json")
    train(divisor=4).save(tmp_path / "b.json")
    done = run(tmp_path, *MODULE, "--compare", "a.json", "b.json", "--fail-on-findings")
    assert done.returncode == 1, done.stderr
    assert "`loss / divisor` was added" in done.stdout
    assert "was added" in data_in_page(tmp_path / "gradexplorer-comparison.html")
    missing = run(tmp_path, *MODULE, "--compare", "a.json", "c.json")
    assert (missing.returncode, "cannot read c.json" in missing.stderr) == (2, True)
