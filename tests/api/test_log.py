"""What `log=` is handed, against plain torch."""

import math
import warnings

import pytest
import torch
import torch.nn.functional as F
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.utils.tensorboard import SummaryWriter

import gradexplorer as gx

pytestmark = pytest.mark.slow

UPDATES = 70  # most of which are only taped


def figures_of(model, loss, prefix=""):
    with torch.no_grad():
        layers = ((name, list(m.parameters(False))) for name, m in model.named_modules())
        norms = {n: math.hypot(*(p.grad.norm().item() for p in own)) for n, own in layers if own}
    named = {f"grad_norm/{prefix}{name}": norm for name, norm in norms.items()}
    return {"loss": loss, "grad_norm": math.hypot(*norms.values()), **named}


def train(model, way, note=lambda figures: None):
    torch.manual_seed(1)
    optimizer = (torch.optim.LBFGS if way == "closure" else torch.optim.SGD)(
        model.parameters(), 0.05
    )
    scaler = torch.amp.GradScaler("cpu", 256.0, enabled=way == "scaled")
    parts = 3 if way == "accumulated" else 1

    def evaluate():
        model.zero_grad(set_to_none=way != "zeroed")
        total = 0.0
        for x in batches:
            loss = F.mse_loss(model(x), x[:, :1]) / parts
            scaler.scale(loss).backward()
            total += loss.item()
        return total

    for _ in range(UPDATES):
        batches = torch.randn(parts, 8, 4)
        if way == "closure":
            optimizer.param_groups[0]["max_iter"] = 1
            loss = optimizer.step(evaluate)
        elif way == "by hand":
            loss = evaluate()
            with torch.no_grad():
                for weight in model.parameters():
                    weight -= 0.05 * weight.grad
        else:
            loss = evaluate()
            scaler.step(optimizer)
            scaler.update()
        note(loss)


def mlp():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))


@pytest.mark.parametrize("every", [None, 1, 7])
@pytest.mark.parametrize("way", ["plain", "zeroed", "accumulated", "scaled", "closure", "by hand"])
def test_each_update_gives_its_loss_and_norms(way, every):
    twin, model, expected, rows = mlp(), mlp(), [], []
    train(twin, way, lambda loss: expected.append(figures_of(twin, loss)))
    with gx.capture(model, log=rows.append, every=every):
        train(model, way)
    assert [row.pop("step") for row in rows] == list(range(UPDATES))
    assert {type(figure) for row in rows for figure in row.values()} == {float}
    assert {row.pop("learning_rate", None) for row in rows} == {None if way == "by hand" else 0.05}
    for row, figures in zip(rows, expected, strict=True):
        assert row == pytest.approx(figures, rel=1e-4)


def test_a_row_comes_with_its_step_and_the_run_can_be_read_there():
    seen, counts = [], []
    with gx.capture(log=lambda row: seen.append(row["step"] == 50 and run.verdict)) as run:
        train(mlp(), "plain", lambda loss: counts.append(len(seen)))
    assert counts == list(range(1, UPDATES + 1)) and seen[50] == "healthy"


def test_rivals_each_give_their_own_loss_and_layers():
    maker, critic, rows, losses = nn.Linear(2, 4), nn.Linear(4, 1), [], []
    optimizers = [torch.optim.SGD(each.parameters(), 0.01) for each in (critic, maker)]
    with gx.capture(log=rows.append):
        for _ in range(40):
            fake = maker(torch.randn(8, 2))
            critic.zero_grad()
            judged = F.softplus(critic(fake.detach())).mean()
            judged.backward()
            optimizers[0].step()
            maker.zero_grad()
            fooled = F.softplus(-critic(fake)).mean()
            fooled.backward()
            optimizers[1].step()
            losses += [judged.item(), fooled.item()]
    assert [row["loss"] for row in rows] == pytest.approx(losses)
    assert [{key for key in row if "/" in key} for row in rows[-2:]] == [
        {"loss/judged", "grad_norm/critic"},
        {"loss/fooled", "grad_norm/maker"},
    ]


def test_tensorboard_gets_every_curve(tmp_path):
    twin, model, expected = mlp(), mlp(), []
    train(twin, "plain", lambda loss: expected.append(figures_of(twin, loss, "model.")))
    with SummaryWriter(tmp_path) as writer:

        def to_tensorboard(figures):
            for name, figure in figures.items():
                writer.add_scalar(name, figure, figures["step"])

        with gx.capture(log=to_tensorboard) as run:
            train(model, "plain")
    events = EventAccumulator(str(tmp_path)).Reload()
    for name in expected[0]:
        assert [each.step for each in events.Scalars(name)] == list(range(UPDATES))
        curve = [each.value for each in events.Scalars(name)]
        assert curve == pytest.approx([figures[name] for figures in expected], rel=1e-4)
    run.assert_healthy()


@pytest.mark.parametrize("action", ["always", "error"])
def test_a_log_that_raises_is_reported_once_and_training_goes_on(action, capsys):
    twin, model, calls = mlp(), mlp(), []
    train(twin, "plain")

    def log(row):
        calls.append(row)
        if row["step"] % 2:
            raise ConnectionError("the tracker is down")

    with warnings.catch_warnings(record=True) as caught, gx.capture(log=log) as run:
        warnings.simplefilter(action, RuntimeWarning)
        train(model, "plain")
    told = capsys.readouterr().err + "".join(str(each.message) for each in caught)
    assert told.count("ConnectionError: the tracker is down") == 1
    assert len(calls) == UPDATES and all(map(torch.equal, model.parameters(), twin.parameters()))
    assert "`log` raised in 35 of 70 calls" in str(run)


def test_log_must_be_a_function():
    with pytest.raises(TypeError, match=r"log needs a function.*got a str"):
        gx.capture(log="runs/")
