"""Random programs, at every level of folding: no false loop, no false edge, no false figure."""

import graphlib
import random
import runpy

import pytest

import gradexplorer as gx
from gradexplorer.views.draw.scene import folded
from gradexplorer.views.graph.groups import Group, boxes_in
from gradexplorer.views.page.report import ReportView

PRELUDE = """\
import torch
from torch import nn
torch.manual_seed(0)

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
        self.register_buffer("scale", torch.rand(4))

    def forward(self, x, other):
        out = x + self.inner(x) * self.scale + other
        self.seen = out.detach().abs().mean()
        return out

def mixed(a, b):
    noise = torch.rand(3, 4)
    return (a * noise + b).tanh()

def with_a_view_scaled(a, b):
    total = a + b
    left = total[:, :2]
    total[:, 2:].mul_(0.5)
    return total + left.sum()

def slope(a):
    return torch.autograd.grad(a.sin().sum(), a, create_graph=True)[0] if a.requires_grad else a + 1

def unrolled(a):
    state = torch.zeros(3, 4)
    for t in range(14):
        state = cell(a[:, t % 4, None], state)
    return state

layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))
stack = nn.Sequential(*(m for _ in range(7) for m in (nn.Linear(4, 4), nn.Softsign())))
block, cell = Block(), nn.RNNCell(1, 4)
weight = torch.rand(4, requires_grad=True)
x0, x1 = torch.randn(3, 4), torch.randn(3, 4)

def program(watch):
"""
STATEMENTS = [
    "layers[{k}]({a})",
    "stack({a})",
    "block({a}, {b})",
    "mixed({a}, {b})",
    "unrolled({a})",
    "with_a_view_scaled({a}, {b})",
    "slope({a})",
    "({a} - {b}) ** 2 / 9",
    "{a} * weight + layers[{k}].bias",
    "{a} + {b}.detach()",
    "torch.cat([{a}, {b}]).chunk(2)[1] + 0",
    "torch.randn(3, 4)",
    "layers[{k}]({a}).tanh() + layers[{k}]({b})",
]
PENALTY = "1e-3 * sum(p.pow(2).sum() for p in [*stack.parameters(), *layers.parameters()])"


def write_program(seed, path):
    """Gives the variables that each variable is computed from."""
    rng = random.Random(seed)
    behind = {"x0": set(), "x1": set(), "v": {"x0"}}
    lines = ["v = watch('v', layers[0](x0))"]
    for number in range(rng.randint(2, 16)):
        names, statement = list(behind), rng.choice(STATEMENTS)
        used = {"a": rng.choice(names[-2:]), "b": rng.choice(names)}
        operands = [name for key, name in used.items() if f"{{{key}}}" in statement]
        behind[f"v{number}"] = {each for name in operands for each in (name, *behind[name])}
        lines += [f"v{number} = {statement.format(k=rng.randrange(3), **used)}"]
        lines += [f"watch('v{number}', v{number})"]
    lines.insert(rng.randint(0, len(lines)), f"decay = {rng.choice([PENALTY, '0'])}")
    lines += [f"loss = (({list(behind)[-1]} + v - x1) ** 2).mean() + decay", "loss.backward()"]
    path.write_text(PRELUDE + "".join(f"    {line}\n" for line in lines))
    return behind


def true_norms(path):
    norms = {}

    def watch(name, tensor):
        if tensor.requires_grad:  # the last call is that of the last pass
            tensor.register_hook(lambda grad: norms.update({name: grad.norm().item()}))
        return tensor

    runpy.run_path(path)["program"](watch)
    return norms


def foldings(folding, rng):
    groups = list(folding.groups.values())
    yield from (frozenset(), folding.initial, frozenset(groups))
    for depth in range(1, 6):
        yield frozenset(group for group in groups if len(folding.around(group)) < depth)
    for share in (0.3, 0.6, 0.8, 0.9):
        yield folding.consistent(frozenset(group for group in groups if rng.random() < share))


def ancestry(graph):
    behind = {}
    for box in graph.boxes:
        behind[box] = {each for link in box.inputs for each in (link.source, *behind[link.source])}
    return behind


@pytest.mark.parametrize("seed", range(40))
def test_the_picture_is_true_at_every_folding(seed, tmp_path):
    path = tmp_path / "program.py"
    computed_from = write_program(seed, path)
    norms, program = true_norms(path), runpy.run_path(path)["program"]
    with gx.capture() as run:
        program(lambda name, tensor: tensor)
    folding = ReportView(run._report).first.folding
    graph = folding.graph
    behind = ancestry(graph)
    assert sorted(map(id, boxes_in(folding.top))) == sorted(map(id, graph.boxes))

    # The links are the program's own.
    for box in (box for box in graph.boxes if box.name in computed_from):
        named = {each.name for each in behind[box]} & computed_from.keys()
        assert named - {box.name} <= computed_from[box.name]

    to_loss = {each for root in graph.roots for each in (root, *behind[root])}
    for group in folding.groups.values():
        inside = set(boxes_in(group))
        onward = to_loss - inside
        leaving = [b for b in inside if b in graph.roots or onward & {u.target for u in b.uses}]
        # By id and role, since a failure would print a box with all that it is linked to.
        roles, output = {box.id: box.role for box in leaving or inside}, group.output.id
        assert output in roles
        assert roles[output] == "tracked" or not leaving or "tracked" not in roles.values()

    for opened in foldings(folding, random.Random(seed)):
        scene = folded(folding, opened)
        real = {(scene.holders[link.source], scene.holders[link.target]) for link in graph.links}
        fed = {(link.source.id, scene.holders[link.target]) for link in graph.links}
        order = graphlib.TopologicalSorter()
        for edge in scene.edges:
            card = scene.cards[edge.source]
            assert (card.stands_for, edge.target) in (fed if card.kind == "stub" else real)
            order.add(edge.target, edge.source)
        order.prepare()  # which raises on a cycle
        for item in folding.visible(opened):
            shown, norm = (
                item.output if isinstance(item, Group) else item,
                scene.cards[item.id].norm,
            )
            if shown.name in norms and norm is not None:
                assert norm == pytest.approx(norms[shown.name], rel=1e-3)
