"""After any moves, each value, gradient and colour is what plain torch gives."""

import random
from contextlib import suppress

import pytest
import torch
import torch.nn.functional as F

import gradexplorer as gx
from tests.whatif.asking import Student, as_shown, health_of

SHAPES = {"w": (3, 3), "v": (3, 3), "s": (), "x": (3, 3)}
ONE = [
    "{}.tanh()",
    "{}.relu()",
    "{}.sqrt()",
    "{}.log()",
    "{}.softmax(-1)",
    "{}.t()",
    "{}.clamp(-1, 1)",
    "{}.cumsum(0)",
    "F.layer_norm({}, (3,))",
]
TWO = [
    "{} * {}",
    "{} + {}",
    "{} / {}",
    "{} @ {}",
    "torch.maximum({}, {})",
    "torch.where(x > 0, {}, {})",
]


class Program:
    """Each line has a name, and reads the one before it, so that all lead to the loss."""

    def __init__(self, rng):
        self.lines = {"h0": ("{} * {}", ["w", "x"]), "h1": ("{} + {}", ["h0", "s"])}
        for n in range(2, rng.randint(4, 8)):
            other = rng.choice(["w", "v", *list(self.lines)[:-1]])
            operands = [f"h{n - 1}", other][: rng.randint(1, 2)]
            self.lines[f"h{n}"] = rng.choice([ONE, TWO][len(operands) - 1]), operands
        self.lines["loss"] = "F.mse_loss({}, {})", [list(self.lines)[-1], "v"]
        self.numbers = {name: torch.rand(shape) + 0.1 for name, shape in SHAPES.items()}
        self.snipped = set()

    def spelt(self):
        for name, (form, operands) in self.lines.items():
            given = [each + ".detach()" * ((each, name) in self.snipped) for each in operands]
            yield f"{name} = {form.format(*given)}"

    def names(self):
        tensors = {n: t.clone().requires_grad_(n != "x") for n, t in self.numbers.items()}
        return {"torch": torch, "F": F, "gx": gx, **tensors}

    def recorded(self, path):
        body = "".join(f"    {line}\n" for line in [*self.spelt(), "loss.backward()"])
        path.write_text(f"with gx.capture() as run:\n{body}")
        exec(compile(path.read_text(), path, "exec"), names := self.names())
        return names

    def plain(self):
        exec("\n".join(self.spelt()), names := self.names())
        tensors = {name: names[name] for name in [*SHAPES, *self.lines]}
        for tensor in tensors.values():
            if tensor.grad_fn:
                tensor.retain_grad()
        with suppress(*[RuntimeError] * (not names["loss"].requires_grad)):
            names["loss"].backward()
        return tensors


def make_a_move(rng, program, student):
    move, plain = rng.choice(["set", "set", "snip", "step"]), program.plain()
    if move == "set":
        name = rng.choice(list(SHAPES))
        at = rng.randrange(plain[name].numel())
        to = rng.choice([0.0, -1.0, 1e30, rng.uniform(-3, 3), rng.uniform(0, 3)])
        program.numbers[name].view(-1)[at] = to
        return student.set(name, at, to)
    if move == "snip":
        target = rng.choice(list(program.lines))
        source = rng.choice([each for each in program.lines[target][1] if each != "x"])
        program.snipped ^= {(source, target)}
        return student.snip(source, target)
    rate = rng.choice([0.01, 0.5])
    torch.optim.SGD([plain[name] for name in "wvs"], rate).step()
    program.numbers = {name: plain[name].detach() for name in SHAPES}
    return student.descend(rate)


def assert_agrees(student, plain):
    assert [student.loss] == as_shown(plain["loss"])
    assert bool(student.data["raised"]) == (not plain["loss"].requires_grad)
    for name, tensor in plain.items():
        gradient = tensor.grad if tensor.requires_grad else None
        assert student.numbers(name, "value") == as_shown(tensor), name
        assert student.numbers(name, "gradient") == as_shown(gradient), name
        assert student.box(name)["health"] == health_of(tensor), name
    for name, source in student.sources.items():
        assert [*map(float, source["numbers"])] == as_shown(plain[name]), name
        assert ([*map(float, source["slopes"] or [])] or None) == as_shown(plain[name].grad), name


@pytest.mark.parametrize("seed", range(40))
def test_moves_give_what_plain_torch_gives(seed, tmp_path):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    program = Program(rng)
    as_recorded, names = program.plain(), program.recorded(tmp_path / "program.py")
    state, student = torch.get_rng_state(), Student(names["run"])
    assert student.problem is None
    for _ in range(6):
        assert make_a_move(rng, program, student) is None
        assert_agrees(student, program.plain())

    student.moves = []
    student.ask()
    assert_agrees(student, as_recorded)
    assert torch.equal(state, torch.get_rng_state())
    for name in SHAPES:
        own, untouched = ((t, t.grad) for t in (names[name], as_recorded[name]))
        torch.testing.assert_close(own, untouched, rtol=0, atol=0, equal_nan=True)
