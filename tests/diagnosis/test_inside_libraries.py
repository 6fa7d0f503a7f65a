"""What is said of code in an installed package. `tests/libraries` has the real ones."""

import importlib.util
import sys

import numpy as np
import pytest
import torch
from torch import nn

import gradexplorer as gx
from tests.diagnosis.harness import marked_lines, record

pytestmark = pytest.mark.slow

SOURCE = """
import torch
import torch.nn.functional as F


def normalise(weights):
    degree = weights.sum(1)
    inverse_root = degree.pow(
        -0.5
    )
    return inverse_root


def reinforce(scores, inputs):
    advantages = inputs["advantages"]
    (scores * advantages).mean().backward()


def act(policy, obs):
    return policy(torch.as_tensor(obs))


def token_loss(logits, labels):
    return F.cross_entropy(logits, labels, reduction="sum") / (labels >= 0).sum()


def bound(guess):
    return guess.square().sum() + (guess == guess).float().log().sum()


def chained(x):
    total = x * 2
    total += (total
        .exp())
    return total


@torch.no_grad()
def embed(model, x):
    return model(x)


def validate(step):
    with torch.no_grad():
        step()


def optimize(step):
    (step() / 2).backward()


class Learner:
    def __init__(self, online, target):
        self.online_net, self.target_net = online, target

    def loss(self, x):
        with torch.no_grad():
            wanted = self.target_net(x)
        return F.mse_loss(self.online_net(x), wanted)
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("env") / "site-packages" / "coach" / "__init__.py"
    path.parent.mkdir(parents=True)
    path.write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("coach", path)
    module = sys.modules["coach"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield module
    del sys.modules["coach"]


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.splitlines(), 1) if text in line)


def test_the_librarys_line_and_names_come_second(library, tmp_path):
    def program(cured):
        edges = nn.Parameter(-torch.ones(3, 2))
        given = edges.clamp(min=1e-8) if cured else edges
        loss = library.normalise(given).sum()  # at fault
        loss.backward()
        return loss

    run, _ = record(program, False)
    finding, inside = run.findings[0], (library.__file__, line_of("degree.pow"))
    assert finding.location.lineno in marked_lines(program)
    assert (finding.related[0].filename, finding.related[0].lineno) == inside
    assert finding.related[0].label == "inside coach"
    assert "in `normalise`\n`degree` goes down to -2" in finding.message
    assert "`.clamp(min=1e-8)`. That line is in `coach`, so do this" in finding.help
    assert record(program, True)[1].isfinite()

    row = run.nodes.set_index("name").loc["degree"]
    assert (row.library_file, row.library_line) == (library.__file__, line_of("degree ="))
    assert row.file == __file__
    saved = gx.load(run.save(tmp_path / "run.json")).findings[0]
    assert (saved.message, saved.related[0].lineno) == (finding.message, inside[1])
    assert saved.related[0].filename.startswith("coach")


def test_a_zero_factor_has_the_librarys_name(library):
    scores = torch.randn(4, requires_grad=True)
    run, _ = record(library.reinforce, scores, {"advantages": torch.zeros(4)})
    assert "`advantages` is all zeros" in run.findings[0].message


def test_data_has_the_librarys_name(library):
    data = np.array([[1, 2], [np.nan, 3]], dtype="float32")
    run, _ = record(lambda: library.act(nn.Linear(2, 1), data).sum().backward())
    assert run.findings[0].message.startswith("`obs` came in with NaN")
    assert "in row 1, column 0" in run.findings[0].message


def test_a_mean_over_no_labels_is_put_down_to_the_labels(library):
    logits, labels = torch.randn(4, 3, requires_grad=True), torch.full((4,), -100)
    run, _ = record(lambda: library.token_loss(logits, labels).backward())
    assert "Every label equals `ignore_index`" in run.findings[0].message
    assert "clamp" not in run.findings[0].help


def test_a_constant_that_a_library_adds_is_meant(library):
    run, _ = record(lambda: library.bound(torch.randn(3, requires_grad=True)).backward())
    assert not run.findings


@pytest.mark.parametrize("optimized", [False, True])
def test_a_librarys_target_network_is_meant_unless_it_is_optimized(library, optimized):
    def program():
        nets = nn.Linear(2, 1), nn.Linear(2, 1)
        optimizer = torch.optim.SGD(nn.ModuleList(nets[: 1 + optimized]).parameters())
        library.Learner(*nets).loss(torch.randn(4, 2)).backward()
        optimizer.step()

    run, _ = record(program)
    assert len(run.findings) == optimized
    if optimized:
        assert "`target_net.weight`" in run.findings[0].message
        assert run.findings[0].related[0].lineno == line_of("wanted =") - 1


def test_a_function_for_inference_is_replaced_by_the_module(library):
    model, x = nn.Linear(2, 1), torch.randn(4, 2)
    run, _ = record(lambda: library.embed(model, x).sum().backward())
    assert run.findings[0].help.startswith("Call the module itself in place of `.embed()`")
    assert run.findings[0].related[0].lineno == line_of("def embed")


def test_a_step_that_is_called_back_without_gradients_turns_them_on(library):
    def step():
        nn.Linear(2, 1)(torch.randn(4, 2)).sum().backward()

    run, _ = record(lambda: library.validate(step))
    assert "`torch.enable_grad()`" in run.findings[0].help
    assert record(lambda: library.validate(torch.enable_grad()(step)))[1] is None


def test_a_backward_call_that_the_trainer_repeats_is_removed(library):
    def step():
        loss = nn.Linear(2, 1)(torch.randn(4, 2)).square().sum()
        loss.backward()  # at fault
        return loss

    run, _ = record(library.optimize, step)
    assert run.findings[0].help.startswith("Remove this call: `coach` runs backward")
    assert run.findings[0].location.lineno in marked_lines(step)


def test_code_that_a_library_generates_is_its_own(library):
    space = {"__name__": "coach.generated"}
    exec(compile("def double(x):\n    return x * 2", "generated.py", "exec"), space)
    run, _ = record(lambda: space["double"](torch.ones(2, requires_grad=True)).sum().backward())
    row = run.nodes.set_index("op").loc["mul"]
    assert (row.file, row.library_file) == (__file__, "generated.py")


def test_a_statement_over_several_lines_gives_no_wrong_name(library):
    run, _ = record(lambda: library.chained(torch.ones(2, requires_grad=True)).sum().backward())
    assert run.nodes.set_index("op").name["exp"] == ""


def test_what_inductor_generates_is_not_the_users_code(monkeypatch):
    monkeypatch.setattr("torch._inductor.config.cpp.vec_isa_ok", False)  # spares a slow probe
    model, x = nn.Linear(4, 2), torch.randn(8, 4)
    compiled = torch.compile(model)
    with gx.capture() as run:
        with torch.no_grad():
            target = compiled(x + 1)
        (compiled(x) - target).square().mean().backward()
    assert set(run.nodes.file.dropna()) == {__file__}
    run.assert_healthy()
