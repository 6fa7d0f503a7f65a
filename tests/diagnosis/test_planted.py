"""Random programs with innocent look-alikes, and at most one planted fault."""

import random

import pytest

from tests.diagnosis.harness import alarms, record

pytestmark = pytest.mark.slow

# All are smooth and keep their values bounded, so only a planted line can do harm.
UNARY = [
    "{a}.tanh()",
    "{a}.sin()",
    "F.softplus({a})",
    "F.layer_norm({a}, (6,))",
    "{a}.T.contiguous().T",
    "{a}.roll(1, 1)",
    "{a} - {a}.amax(1, keepdim=True).detach()",
    "{a} + ({a}.round() - {a}).detach()",
    "{a} / (1 + abs({a}.mean().item()))",
    "{a} + {a}.masked_fill(torch.arange(6) == 5, -torch.inf).softmax(1)",
    "{a} + F.one_hot({a}.argmax(1), 6)",
]
BINARY = ["{a} + {b}", "{a} - 0.5 * {b}", "{a} * {b}.cos()", "torch.stack([{a}, {b}]).mean(0)"]
PLANTS = {
    "graph-cut": [
        "{a}.detach()",
        "{a}.data",
        "torch.tensor({a}.tolist())",
        "torch.from_numpy({a}.detach().numpy())",
        "torch.from_numpy({a}.detach().numpy() * 2)",
        "({a} > 0).float()",
        "torch.distributions.Normal({a}, 1.0).sample()",
        "{a}.detach().requires_grad_()",
    ],
    "non-finite-forward": ["({a} - 1e3).log()", "{a} / torch.zeros(6) * 0", "({a} - 1e3).sqrt()"],
    "non-finite-backward": [
        "{a} + ({a} - {a}.detach()).sqrt()",
        "torch.where({a} < 1e3, {a}, ({a} + 1e3).exp())",
    ],
    "zero-gradient": ["{a}.sign()", "({a} - 1e3).relu() + 1", "{a}.clamp(max=-1e3) / 1e3"],
}


def write_program(seed, kind):
    """The lines of a program, and the number of the planted one."""
    rng = random.Random(seed)
    count = rng.randint(3, 25)
    lines = [
        "import torch",
        "import torch.nn.functional as F",
        f"layers = torch.nn.ModuleList(torch.nn.Linear(6, 6) for _ in range({count}))",
    ]
    names, unused, planted = [], [], None
    site = rng.randrange(count)
    for index in range(count):
        name, fresh = f"v{index}", f"layers[{index}](torch.randn(5, 6))"
        lines.append(f"{name} = {fresh}")
        if names:
            other = rng.choice(names)
            unused = [n for n in unused if n != other]
            lines.append(f"{name} = " + rng.choice(BINARY).format(a=name, b=other))
        lines.append(f"{name} = " + rng.choice(UNARY).format(a=name))
        if rng.random() < 0.3:
            lines.append(f"logged = {name}.detach().abs().mean().item()")
        if index == site and kind is not None:
            lines.append(f"{name} = " + rng.choice(PLANTS[kind]).format(a=name))
            planted = len(lines)
        names.append(name)
        unused.append(name)
    lines.append(f"F.mse_loss({' + '.join(unused)}, torch.randn(5, 6)).backward()")
    return lines, planted


def diagnose(lines, folder):
    path = folder / "program.py"
    path.write_text("\n".join(lines) + "\n")
    return record(exec, compile(path.read_text(), str(path), "exec"), {})[0]


@pytest.mark.parametrize("kind", PLANTS)
@pytest.mark.parametrize("seed", range(25))
def test_planted_fault_is_found(seed, kind, tmp_path):
    lines, planted = write_program(seed, kind)
    run = diagnose(lines, tmp_path)
    found = [(finding.kind, finding.location.lineno) for finding in alarms(run)]
    assert found == [(kind, planted)], f"{lines[planted - 1]}\n{run}"


@pytest.mark.parametrize("seed", range(40))
def test_nothing_planted_nothing_found(seed, tmp_path):
    run = diagnose(write_program(seed, None)[0], tmp_path)
    assert run.verdict == "healthy"
