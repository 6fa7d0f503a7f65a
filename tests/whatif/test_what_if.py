"""What if on everyday programs: what it shows, what it leaves alone, and what it refuses."""

import copy
import gc
import math
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import gradexplorer as gx
from tests.whatif.asking import Student, as_shown


def leaf(*numbers):
    return torch.tensor(numbers).squeeze(0).requires_grad_()


def test_a_relu_below_zero_kills_the_path_and_a_root_at_zero_gives_inf():
    a, b = leaf(2.0), leaf(4.0)
    with gx.capture() as run:
        loss = (a * 3).relu() + b.sqrt()
        loss.backward()
    student = Student(run)
    student.set("a", 0, -1.0)
    student.set("b", 0, 0.0)
    assert [student.box(name)["health"] for name in ("a", "b", "loss")] == ["zero", "inf", "ok"]
    assert (student.data["loss"]["recorded"], student.loss) == (8, 0)


def test_the_picture_holds_still():
    a = leaf(2.0)
    with gx.capture() as run:
        loss = (a * a).log()
        loss.backward()
    student = Student(run)

    def places():
        parts = student.data["picture"]["svg"].split("<g ")
        return [part.split('transform="')[1].split('"')[0] for part in parts if "gx-node" in part]

    before = places()
    student.set("a", 0, 0.0)
    student.snip("a", "a * a")
    assert places() == before and len(before) == 3


def test_steps_follow_sgd_through_dropout_and_batch_norm_and_touch_nothing():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5), nn.Linear(4, 2))
    twin, optimizer = copy.deepcopy(model), torch.optim.SGD(model.parameters(), 0.05)
    x, labels, state = torch.randn(6, 3), torch.randint(2, (6,)), torch.get_rng_state()
    with gx.capture() as run:
        F.cross_entropy(model(x), labels).backward()
        optimizer.step()
    left = copy.deepcopy(model.state_dict()), [p.grad.clone() for p in model.parameters()]
    student, losses = Student(run), []
    assert student.data["rate"] == 0.05
    for _ in range(4):
        student.descend(0.2)
    for _ in range(5):
        torch.set_rng_state(state)  # the mask stays as it was drawn
        twin.zero_grad()
        losses.append(F.cross_entropy(twin(x), labels))
        losses[-1].backward()
        torch.optim.SGD(twin.parameters(), 0.2).step()
    assert student.data["loss"]["trail"] == as_shown(torch.stack(losses))
    now = model.state_dict(), [p.grad for p in model.parameters()]
    torch.testing.assert_close(now, left, rtol=0, atol=0)


def test_a_loader_s_batch_under_autocast_and_a_scaler():
    model, scaler = nn.Linear(2, 1), torch.amp.GradScaler("cpu", init_scale=8.0)
    loader = DataLoader(TensorDataset(torch.randn(40, 2), torch.randn(40, 1)), 40, shuffle=True)

    def backward(x, y):
        with torch.autocast("cpu", dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        return loss

    with gx.capture() as run:
        for x, y in loader:
            backward(x, y)
    student = Student(run)
    assert student.set("x", 1, 5.0) is None and len(student.sources) == 4
    x[0, 1] = 5.0
    model.zero_grad()
    assert [student.loss] == as_shown(backward(x, y))
    assert student.numbers("model.weight", "gradient") == as_shown(model.weight.grad / 8)


def test_a_step_moves_only_what_the_optimizer_holds():
    weight, x = leaf(1.0), leaf(2.0)
    optimizer = torch.optim.SGD([weight], 0.1)
    with gx.capture() as run:
        (weight * x).backward()
        optimizer.step()
    student = Student(run)
    student.descend(0.25)
    assert [student.sources[name]["numbers"] for name in ("weight", "x")] == [[0.5], [2.0]]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_check_measures_the_slope_that_autograd_has(seed, dtype):
    torch.manual_seed(seed)
    weight, x = torch.randn(2, 3, dtype=dtype, requires_grad=True), torch.randn(3, dtype=dtype)
    with gx.capture() as run:
        (weight @ x).tanh().sum().backward()
    slope, true = Student(run).check("weight", 4), weight.grad[1, 1].item()
    assert (slope["name"], slope["agrees"]) == ("weight[1, 1]", True)
    assert float(slope["autograd"]) == pytest.approx(true, rel=1e-3)
    assert float(slope["measured"]) == pytest.approx(true, rel=1e-2, abs=3e-4)


def test_check_tells_a_snip_from_a_corner():
    a = leaf(3.0)
    with gx.capture() as run:
        size = a.abs()
        loss = size + a
        loss.backward()
    student = Student(run)
    student.snip("a", "loss")
    slope = student.check("a")
    assert (float(slope["measured"]), slope["autograd"], slope["agrees"]) == (
        pytest.approx(2, 1e-3),
        "1",
        False,
    )
    student.snip("a", "loss")
    student.set("a", 0, 0.0)
    assert student.check("a")["agrees"] is not False


def test_a_branch_stays_as_it_ran_and_a_mask_follows():
    a = leaf(2.0, 1.0)
    with gx.capture() as run:
        kept = a * 2 if a.sum() > 0 else a * 100
        loss = torch.where(a > 0, kept, 0.0).sum()
        loss.backward()
    student = Student(run)
    student.set("a", 0, -5.0)
    assert (student.loss, student.sources["a"]["slopes"]) == (2, ["0", "2"])


def test_a_write_in_place_and_through_a_view():
    def work(a):
        total = a * 2
        total[0] = a[1] * a[0]
        total.relu_()
        return total.square().sum()

    a, changed = leaf(2.0, 1.0, -1.0), leaf(2.0, 3.0, -1.0)
    with gx.capture() as run:
        work(a).backward()
    student, loss = Student(run), work(changed)
    student.set("a", 1, 3.0)
    loss.backward()
    assert (student.loss, student.numbers("a", "gradient")) == (loss.item(), as_shown(changed.grad))


@pytest.mark.parametrize("made", [torch.exp, lambda a: a.detach().exp()])
@pytest.mark.parametrize(
    "untouched",
    [
        torch.Tensor.contiguous,
        torch.Tensor.float,
        lambda t: torch.broadcast_tensors(torch.ones(2), t)[1],
        lambda t: F.dropout(t, training=False),
        lambda t: t.split(1)[1],
    ],
)
def test_a_tensor_that_a_call_hands_back_follows_too(made, untouched):
    a, changed = leaf(1.0, 2.0), leaf(1.0, -1.0)
    with gx.capture() as run:
        (untouched(made(a)) * a).sum().backward()
    student, loss = Student(run), (untouched(made(changed)) * changed).sum()
    student.set("a", 1, -1.0)
    loss.backward()
    assert [student.loss, student.numbers("a", "gradient")] == [
        pytest.approx(loss.item(), 1e-5),
        as_shown(changed.grad),
    ]


def test_it_starts_from_the_weights_of_its_own_step():
    weight = leaf(4.0)
    optimizer = torch.optim.SGD([weight], 0.25)
    with gx.capture() as run:
        for _ in range(3):
            optimizer.zero_grad()
            weight.square().backward()
            optimizer.step()
    assert [Student(run, step).sources["weight"]["numbers"] for step in range(3)] == [[4], [2], [1]]


def test_a_move_that_torch_refuses_is_told_and_loses_nothing():
    scores, labels = torch.zeros(2, 3, requires_grad=True), torch.tensor([0, 1])
    with gx.capture() as run:
        F.cross_entropy(scores, labels).backward()
    student = Student(run)
    student.set("scores", 0, 1.0)
    assert "torch raises IndexError" in student.set("labels", 0, 7)
    assert student.ask() is None and student.sources["scores"]["changed"] == [0]


def test_it_works_under_no_grad_and_inside_another_capture():
    a = leaf(3.0)
    with gx.capture() as run:
        a.square().backward()
    with gx.capture() as outer, torch.no_grad():
        student = Student(run)
        student.set("a", 0, 5.0)
    assert student.sources["a"]["slopes"] == ["10"] and outer.nodes.empty


def test_a_default_device_does_not_reach_it():
    a = leaf(3.0)
    with gx.capture() as run:
        (a * torch.ones(2)).sum().backward()
    with torch.device("meta"):
        student = Student(run)
        student.set("a", 0, 5.0)
    assert student.loss == 10


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, incoming):
        return incoming * 2


def hooked(a):
    hidden = a.exp()
    hidden.register_hook(lambda gradient: gradient * 2)
    hidden.sin().backward()


def long(a):
    for _ in range(400):
        a = a.sin()
    a.backward()


@pytest.mark.parametrize(
    "work, reason",
    [
        (lambda a: Double.apply(a).backward(), "custom Function"),
        (hooked, "a hook may have changed them"),
        (lambda a: a.exp(), "no backward pass"),
        (long, "more than 300 operations"),
    ],
)
def test_what_cannot_be_repeated_is_refused_with_its_reason(work, reason):
    a = leaf(0.5)
    with gx.capture() as run:
        work(a)
    assert reason in Student(run).problem


def test_a_number_that_left_torch_follows_its_tensor():
    a = leaf(2.0)
    with gx.capture() as run:
        (a * a.exp().item()).backward()
    student = Student(run)
    student.set("a", 0, 1.0)
    assert student.loss == pytest.approx(math.e)


def test_a_loaded_record_says_that_it_has_no_tensors(tmp_path):
    with gx.capture() as run:
        leaf(1.0).exp().backward()
    run.save(tmp_path / "run.json")
    assert "recorded in this process" in Student(gx.load(tmp_path / "run.json")).problem


def test_a_run_that_can_be_asked_keeps_no_tensor_of_the_program():
    model, x = nn.Linear(2, 2), torch.ones(2)
    with gx.capture() as run:
        model(x).sum().backward()
    alive = [weakref.ref(each) for each in (model.weight, x)]
    student = Student(run)
    del model, x
    gc.collect()
    assert student.descend(0.1) is None and [each() for each in alive] == [None, None]
