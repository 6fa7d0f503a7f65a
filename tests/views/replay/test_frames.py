"""The order and contents of a replay, against plain PyTorch."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from gradexplorer.views.replay import tensors
from tests.views.replay.frames import Replayed, assert_shown, numbers


def leaf(*values):
    return torch.tensor(values[0] if len(values) == 1 else values, requires_grad=True)


def outline(replayed):
    return [f"{frame['kind']} {frame.get('op', '')}".strip() for frame in replayed.frames]


def test_forward_then_backward_with_each_expression_marked():
    a, b = leaf(2.0), leaf(-0.75)
    with gx.capture() as run:
        loss = (a * b + a).tanh()
        loss.backward()
    replayed = Replayed(run)
    assert outline(replayed)[:8] == [
        "start",
        *("forward mul", "forward add", "forward tanh"),
        "seed backward",
        *("backward tanh", "backward add", "backward mul"),
    ]
    assert sorted(outline(replayed)[8:]) == ["end", "leaf a", "leaf b"]
    marked = [replayed.marked_source(frame) for frame in replayed.frames[1:8]]
    forward = ["a * b", "a * b + a", "(a * b + a).tanh()"]
    assert marked == [*forward, "loss.backward()", *reversed(forward)]


def test_backward_follows_autograds_own_order():
    def program(a, b, c):
        left = a.sin()
        right = (b * c).exp()
        return left, right, left.cos() * right + c

    order = []
    inputs = a, b, c = leaf(0.1), leaf(0.2), leaf(0.3)
    pending, seen = [(loss := program(*inputs)[-1]).grad_fn], set()
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
            name = node.name().removesuffix("Backward0").lower()
            if hasattr(node, "variable"):
                name = next(n for n, t in zip("abc", inputs, strict=True) if t is node.variable)
            node.register_prehook(lambda _, name=name: order.append(name))
    loss.backward()

    a, b, c = leaf(0.1), leaf(0.2), leaf(0.3)
    with gx.capture() as run:
        program(a, b, c)[-1].backward()
    frames = Replayed(run).frames
    assert [frame["op"] for frame in frames if frame["kind"] in ("backward", "leaf")] == order


def test_each_box_gets_its_value_before_its_gradient():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
    with gx.capture() as run:
        F.cross_entropy(model(torch.randn(5, 3)), torch.randint(2, (5,))).backward()
    replayed = Replayed(run)
    valued = [box for frame in replayed.frames for box in frame.get("values", ())]
    reached = [box for frame in replayed.frames for box in frame.get("gradients", ())]
    boxes = replayed.graph.boxes
    assert sorted(reached) == sorted(box.id for box in boxes if box.health == "ok")
    assert sorted(valued) == sorted(box.id for box in boxes if box.call and not box.leaf)
    ops = [frame["op"] for frame in replayed.of_kind("backward")]
    assert ops == ["cross_entropy", "linear", "tanh", "linear"]


def test_contributions_add_up_in_a_leaf_and_in_an_intermediate():
    a = leaf(0.5)
    with gx.capture() as run:
        hidden = a * a
        hidden.retain_grad()
        loss = hidden.sin() + 3 * hidden
        loss.backward()
    replayed = Replayed(run)
    (total,) = replayed.of_kind("backward")[-1]["sums"]
    parts = {part["source"]: replayed.numbers(part["tensor"]) for part in total["parts"]}
    assert_shown(parts["3 * hidden"], 3.0)
    assert_shown(parts["hidden.sin()"], hidden.cos())
    assert_shown(replayed.numbers(total["total"]), hidden.grad)
    first, second = replayed.links_to("a")
    assert (first["part"], second["part"]) == (1, 2)
    assert_shown(torch.tensor(float(first["soFar"])), a.grad / 2)
    assert "soFar" not in second


def test_the_sum_that_undoes_broadcasting():
    x, scale = torch.randn(2, 4, 3), torch.randn(4, 1, requires_grad=True)
    with gx.capture() as run:
        (x * scale).sum().backward()
    replayed = Replayed(run)
    (link,) = replayed.links_to("scale")
    assert link["rule"]["summed"] == [0, 2]
    assert_shown(replayed.numbers(link["rule"]["product"]), x)
    assert_shown(replayed.numbers(link["tensor"]), scale.grad)


def test_saved_tensors_go_by_the_users_names():
    a, b = leaf(2.0), leaf(3.0)
    with gx.capture() as run:
        product = a * b
        shifted = product + 1
        loss = shifted.exp()
        loss.backward()
    replayed = Replayed(run)
    saved = [frame["saved"] for frame in replayed.of_kind("forward")]
    assert saved == [
        ["MulBackward0 saved `a`, `b`"],
        ["AddBackward0 saved no tensor"],
        ["ExpBackward0 saved `loss`"],
    ]
    assert [frame["saved"] for frame in replayed.of_kind("backward")] == saved[::-1]


@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 2, 3)], ids=str)
def test_linear_saves_its_input_and_its_weight(shape):
    x, w = torch.ones(shape, requires_grad=True), torch.ones(4, 3, requires_grad=True)
    with gx.capture() as run:
        F.linear(x, w, torch.ones(4)).sum().backward()
    (sentence,) = Replayed(run).of_kind("forward")[-2]["saved"]
    assert sentence.endswith(" saved `w`, `x`")


@pytest.mark.parametrize(
    ("program", "op", "operands", "settings"),
    [
        (lambda w: w - 1, "sub", ["input 4", "constant 1"], []),
        (lambda w: 1 - w, "sub", ["constant 1", "input 4"], []),
        (lambda w: 2 / w, "div", ["constant 2", "input 4"], []),
        (lambda w: w * w, "mul", ["input 4", "input 4"], []),
        (lambda w: w * w.item(), "mul", ["input 4", "input 4"], []),
        (lambda w: w.clamp(0, max=2), "clamp", ["input 4"], ["min=0", "max=2"]),
        (lambda w: w.view(1, -1), "view", ["input 4"], ["1", "-1"]),
    ],
)
def test_a_forward_frame_lists_its_constants_as_written(program, op, operands, settings):
    w = leaf(4.0)
    with gx.capture() as run:
        program(w).backward()
    replayed = Replayed(run)
    frame = replayed.of_kind("forward")[-1]
    shown = [f"{x['role']} {replayed.tensors[x['tensor']]['cells']}" for x in frame["inputs"]]
    assert (frame["op"], shown, frame["settings"]) == (op, operands, settings)
    assert replayed.of_kind("backward")[0]["op"] == op


def test_no_frame_shows_torchs_inner_names():
    model = nn.Sequential(nn.BatchNorm1d(2), nn.MaxPool1d(2), nn.GroupNorm(1, 2), nn.Flatten())
    with gx.capture() as run:
        F.cross_entropy(1 - 2 / model(torch.randn(3, 2, 4)), torch.arange(3)).backward()
    text = Replayed(run).text
    assert not [name for name in ("rsub", "rdiv", "result1", "total_weight") if name in text]
    assert "where each maximum was" in text


def test_a_custom_function_shows_the_numbers_alone():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, incoming):
            return incoming * 3 * ctx.saved_tensors[0] ** 2

    w = leaf(2.0)
    with gx.capture() as run:
        Cube.apply(w).backward()
    replayed = Replayed(run)
    (frame,) = replayed.of_kind("backward")
    assert frame["saved"] == ["CubeBackward saved what was passed to `save_for_backward`"]
    assert not frame["links"][0].get("rule")
    assert_shown(replayed.numbers(frame["links"][0]["tensor"]), w.grad)


@pytest.mark.parametrize("retained", [False, True], ids=["two graphs", "one graph"])
def test_grad_accumulates_over_two_backward_calls(retained):
    w = leaf(2.0)
    with gx.capture() as run:
        loss = w * 3
        loss.backward(retain_graph=True)
        first = w.grad.item()
        (loss if retained else w * 4).backward()
    assert Replayed(run, 0).leaf("w")["stored"]["before"] is None
    assert "choose Step 1" in Replayed(run, 0).frames[-1]["text"]
    replayed = Replayed(run, 1)
    assert "choose" not in replayed.frames[-1]["text"]
    frame = replayed.leaf("w")
    assert_shown(replayed.numbers(frame["stored"]["before"]), first)
    assert_shown(replayed.numbers(frame["sums"][0]["total"]), w.grad - first)
    assert_shown(replayed.numbers(frame["stored"]["after"]), w.grad)
    assert replayed.links_to("w")[0]["rule"]["right"]["text"] == ("3" if retained else "4")
    assert len(replayed.of_kind("forward")) == (0 if retained else 1)


def test_autograd_grad_stores_nothing():
    w = leaf(2.0)
    with gx.capture() as run:
        (slope,) = torch.autograd.grad(w**3, w)
    replayed = Replayed(run)
    assert_shown(replayed.numbers(replayed.links_to("w")[0]["tensor"]), slope)
    assert replayed.links_to("w")[0]["caption"] == "∂(w**3)/∂w"
    assert not any("stored" in frame for frame in replayed.frames)


def test_a_gradient_penalty_replays_both_passes():
    w = leaf(2.0)
    with gx.capture() as run:
        (slope,) = torch.autograd.grad(w**3, w, create_graph=True)
        slope.square().backward()
    replayed = Replayed(run)
    steps = outline(replayed)
    assert steps.index("seed autograd.grad") < steps.index("forward square")
    assert steps.index("forward square") < steps.index("seed backward")
    assert_shown(replayed.numbers(replayed.of_kind("leaf")[-1]["stored"]["after"]), w.grad)


def test_a_reused_name_is_not_both_operand_and_result():
    x = leaf(0.5)
    with gx.capture() as run:
        x = x.tanh()
        x = x.tanh()
        x.backward()
    link = Replayed(run).of_kind("backward")[0]["links"][0]
    assert (link["caption"], link["rule"]["right"]["text"]) == ("∂x₃/∂x₂", "1 − x₃²")


def test_two_operands_that_read_the_same_are_told_apart():
    weight = leaf(0.5, 2.0)
    with gx.capture() as run:
        torch.dot(*[(weight * factor).sin() for factor in (2, 3)]).backward()
    first, second = Replayed(run).of_kind("backward")[0]["links"]
    assert first["caption"] != second["caption"]


def test_in_place_operations_use_the_value_before_the_write():
    a, b = leaf(2.0, -1.0), leaf(3.0, 5.0)
    with gx.capture() as run:
        total = a * 2
        total *= b
        total.sum().backward()
    replayed = Replayed(run)
    (link,) = replayed.links_to("b")
    assert_shown(replayed.numbers(link["rule"]["right"]["tensor"]), b.grad)


def test_a_cut_is_announced_and_a_missing_backward_is_said():
    a = leaf(2.0)
    with pytest.raises(RuntimeError, match="does not require grad"), gx.capture() as run:
        (a * 3).detach().square().backward()
    replayed = Replayed(run)
    assert [frame["cut"] for frame in replayed.of_kind("forward")] == [None, ".detach()", None]
    assert "RuntimeError: element 0" in replayed.frames[-1]["text"]

    with gx.capture() as run:
        a.exp()
    assert outline(Replayed(run)) == ["start", "forward exp", "end"]


def test_backward_that_raises_ends_at_the_node():
    a = leaf(2.0)
    with pytest.raises(RuntimeError, match="inplace"), gx.capture() as run:
        grown = a.exp()
        grown += 1
        grown.backward()
    replayed = Replayed(run)
    (box,) = [box for box in replayed.graph.boxes if box.id == replayed.frames[-1]["box"]]
    assert box.title == "ExpBackward0"


def test_explore_and_no_statistics_still_give_frames():
    a = torch.randn(3, requires_grad=True)
    assert "`capture`" in Replayed(gx.explore(a.exp().sum())).frames[0]["text"]
    with gx.capture(stats=False) as run:
        a.exp().sum().backward()
    assert Replayed(run).links_to("a")[0]["rule"]["right"]["text"] == "exp(a)"


def test_small_tensors_show_every_element():
    x = torch.tensor([[4.0, 0.0, -1.0], [math.inf, 1.0, 9.0]], requires_grad=True)
    with gx.capture() as run:
        x.sqrt().sum().backward()
    replayed = Replayed(run)
    assert_shown(numbers(replayed.grid("x", "value")), x)
    assert_shown(numbers(replayed.grid("x", "gradient")), x.grad)


def test_large_tensors_give_the_first_bad_positions():
    x = torch.ones(7, 30, 5)
    x[2, 11, 4], x[5, 0, 1] = -1, 0
    x.requires_grad_()
    with gx.capture() as run:
        x.sqrt().sum().backward()
    shown = Replayed(run).grid("x", "gradient")
    assert shown["firstBad"] == (~x.grad.isfinite()).nonzero().tolist()
    assert shown["summary"] == "1 NaN, 1 Inf"


def chain_of(length):
    weight = torch.randn(100, requires_grad=True)
    with gx.capture() as run:
        state = torch.randn(100)
        for _ in range(length):
            state = (state + weight).tanh()
        state.sum().backward()
    return Replayed(run)


def test_the_payload_grows_linearly_and_elements_are_bounded():
    short, long = chain_of(150), chain_of(600)
    assert len(long.text) < 4.2 * len(short.text)
    elements = sum(len(tensor.get("cells", "").split()) for tensor in long.tensors)
    assert elements < 1.05 * tensors.ELEMENT_BUDGET
    assert sum(map(len, long.wirings)) <= 3 * tensors.PRODUCT_BUDGET
    (total,) = long.leaf("weight")["sums"]
    assert (total["partCount"], len(total["parts"])) == (600, 8)
