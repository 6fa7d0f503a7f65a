"""What is kept when room is short, and what is said of the rest."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from gradexplorer.model import store as limits
from gradexplorer.model.store import Store

pytestmark = pytest.mark.slow

ROWS, WIDTH = 256, 64  # 65 kB an activation, and about 2 MB a step


@pytest.fixture
def limit(monkeypatch):
    """Sets it, and fails the test if the store is ever over it."""
    put, sizes = Store.put, []

    def watched(store, *args):
        put(store, *args)
        sizes.append(store.size)

    monkeypatch.setattr(Store, "put", watched)
    yield lambda size: monkeypatch.setattr(limits, "LIMIT", size)
    assert max(sizes) <= limits.LIMIT


def train(steps, spoil=lambda step, hidden: hidden, after=lambda model: None, **options):
    torch.manual_seed(0)
    layers = (nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(6))
    model, head = nn.Sequential(*layers), nn.Linear(WIDTH, 4)
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], 0.003)
    batches = []
    with gx.capture(**options) as run:
        for step in range(steps):
            x = torch.randn(ROWS, WIDTH)
            labels = x[:, :4].argmax(1)
            batches.append(x)
            hidden = model(x)
            changed = spoil(step, hidden)
            logits = head(changed)
            loss = F.cross_entropy(logits, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        after(model)
    return run, batches


def store_of(run):
    return run._report.traces[0].store


def is_whole(run, step):
    nodes = run.nodes[(run.nodes.step == step) & run.nodes.in_picture]
    values = [run.value(node) for node in nodes.id[nodes.value_nan.notna()]]
    grads = [run.grad(node) for node in nodes.id[nodes.grad_nan.notna()]]
    return len(values) > 25 and len(grads) > 25


@pytest.mark.parametrize("steps", [1, 2, 5, 40])
def test_the_last_step_is_whole_where_only_one_fits(limit, steps):
    limit(3_000_000)
    run, batches = train(steps)
    assert run.verdict == "healthy" and is_whole(run, steps - 1)
    assert torch.equal(run.value("x"), batches[-1])


@pytest.mark.parametrize("at", [0, 3, 30])
def test_a_faults_step_stays_whole_while_the_run_goes_on(limit, at):
    limit(3_000_000)
    run, _ = train(40, lambda step, hidden: (hidden + 2 * (step != at)).log())
    assert run.findings[0].step == at and is_whole(run, at)


@pytest.mark.parametrize("is_tracked", [True, False])
def test_an_evaluation_does_not_displace_the_last_step(limit, is_tracked):
    def evaluate(model):
        with torch.set_grad_enabled(is_tracked):
            for _ in range(20):
                model(torch.randn(ROWS, WIDTH))

    limit(5_000_000)
    assert is_whole(train(3, after=evaluate)[0], 2)


@pytest.mark.parametrize("options", [{}, {"stats": False}])
@pytest.mark.parametrize("at", [0, 30])
def test_a_step_that_does_not_fit_keeps_the_culprit_its_operand_and_the_batch(limit, at, options):
    def spoil(step, hidden):
        shifted = hidden + 2 * (step != at)
        logged = shifted.log()
        return logged

    limit(500_000)
    run, batches = train(36, spoil, **options)
    assert run.value("logged").isnan().equal(run.value("shifted") < 0)
    assert run.value("logged").isnan().any() and torch.equal(run.value("x"), batches[at])


def test_so_does_one_whose_fault_only_shows_in_backward(limit):
    def spoil(step, hidden):
        clipped = hidden * (hidden > 0)
        root = clipped.sqrt()
        return root

    limit(500_000)
    run, _ = train(2, spoil)
    assert torch.equal(run.value("root"), run.value("clipped").sqrt())
    assert run.grad("root").isfinite().all()


def test_keep_holds_the_rest_and_its_advice_works(monkeypatch):
    monkeypatch.setattr(limits, "LIMIT", 20_000)
    whole = train(2, keep=("model", "head"))[0]
    with pytest.raises(LookupError, match=r"did not fit.*keep=\['hidden'\]"):
        train(2)[0].value("hidden")
    run, _ = train(2, keep=["hidden", "model.2", "hiden"])
    inside = run.nodes[(run.nodes.step == 1) & (run.nodes.module == "model.2.1")].id.item()
    for node in ("hidden", inside, "model.2.0.weight"):
        assert torch.equal(run.value(node), whole.value(node))
        assert torch.equal(run.grad(node), whole.grad(node))
    assert run.value("hidden", step=0).shape == (ROWS, WIDTH)
    with pytest.raises(LookupError, match="Nothing was named 'hiden'"):
        run.value("model.1.0.weight")


@pytest.mark.parametrize("keep", [nn.Linear(1, 1), [torch.ones(2)], 3, [""]])
def test_keep_takes_names(keep):
    with pytest.raises(TypeError, match="names of variables or modules"):
        gx.capture(keep=keep)


def test_the_store_goes_with_the_run_at_once():
    run, _ = train(3)
    assert len(run.reach) and len(run.nodes)
    store = weakref.ref(store_of(run))
    gc.disable()
    try:
        del run
        assert store() is None
    finally:
        gc.enable()


def test_a_long_run_holds_only_its_kept_steps():
    run, _ = train(60, every=1)
    assert store_of(run).size < 1.2 * run.nodes.step.nunique() * store_of(train(1)[0]).size


def test_old_runs_make_way(monkeypatch):
    monkeypatch.setattr(limits, "_stores", [])
    monkeypatch.setattr(limits, "LIMIT", 3_000_000)
    monkeypatch.setattr(limits, "ALL_RUNS", 9_000_000)
    runs = [train(1)[0] for _ in range(6)]
    assert sum(store_of(run).size for run in runs) <= limits.ALL_RUNS
    assert is_whole(runs[-2], 0)
    with pytest.raises(LookupError, match="made way for newer runs"):
        runs[0].value("x")


def test_each_refusal_says_why(tmp_path):
    run, _ = train(40)
    inner = run.nodes.id[run.nodes.grad_fn == "TBackward0"].iloc[-1]
    for ask, why in (
        (lambda: run.value("logit"), "Those like it: 'logits'"),
        (lambda: run.value("x", step=25), "not kept.*`start=25`"),
        (lambda: run.value("s0n1", step=39), "is of step 0"),
        (lambda: run.grad("x"), "does not require grad"),
        (lambda: run.value(inner), "inside one call"),
        (lambda: gx.load(run.save(tmp_path / "run.json")).value("x"), "files never do"),
    ):
        with pytest.raises(LookupError, match=why):
            ask()
    with pytest.raises(TypeError, match="as a string"):
        run.value(torch.ones(1))


def test_a_tensor_is_as_it_was_and_is_the_callers_own():
    weight = torch.ones(4, requires_grad=True)
    with gx.capture() as run:
        data = torch.arange(4.0)
        left, right = (weight * data).chunk(2)
        (left.sum() + right.sum() * 2).backward()
        assert run.value("right").tolist() == [2, 3]
        with torch.no_grad():
            weight -= weight.grad
    data.zero_()
    run.value("data").zero_()
    assert run.value("data").tolist() == [0, 1, 2, 3] and run.value("weight").tolist() == [1] * 4
    assert run.grad("left").tolist() == [1, 1] and run.grad("right").tolist() == [2, 2]


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint8, torch.int64, torch.half, torch.bfloat16, torch.complex64]
)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4, 5)])
def test_any_dtype_and_layout(dtype, shape):
    given = (torch.randn(shape, dtype=torch.complex64) * 3).abs().to(dtype)
    given = given.conj().permute(*reversed(range(given.ndim))) if shape else given
    with gx.capture() as run:
        spread = given.expand((2, *shape[::-1]))
    for name, tensor in (("given", given), ("spread", spread)):
        assert run.value(name).dtype == dtype and torch.equal(run.value(name), tensor)


def test_a_long_loop_of_slight_tensors_leaves_room_for_its_culprit(limit):
    limit(200_000)
    weight = torch.ones(8, requires_grad=True)
    with gx.capture() as run:
        state = weight * 1
        for _ in range(1000):
            state = state * 0.999
        shifted = state - 5
        logged = shifted.log()
        logged.sum().backward()
    assert run.value("logged").isnan().all()
