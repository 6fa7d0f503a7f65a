"""`gx.start()` outside a notebook, and reading a run while it records."""

import contextlib
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from gradexplorer.capture.torch_api import internals
from tests.commands.running import PYTHON, RAISES, run
from tests.diagnosis.harness import alarms

pytestmark = pytest.mark.slow


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(**options):
            started = gx.start(**options)
            stack.callback(started.stop)
            return started

        yield start
    assert not internals.modes()


def train(steps, look=lambda step: None, broken_at=None):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(steps):
        x = torch.randn(16, 4)
        look(3 * step)
        loss = F.mse_loss(model(x), x[:, :1] * torch.tensor(-1.0 + 2 * (step != broken_at)).sqrt())
        look(3 * step + 1)
        loss.backward()
        look(3 * step + 2)
        optimizer.step()
        optimizer.zero_grad()
    return [*model.state_dict().values(), torch.rand(1)]


@pytest.mark.parametrize("broken_at", [None, 50])
def test_it_is_capture_without_the_block(broken_at, start):
    with gx.capture() as block:
        train(80, broken_at=broken_at)
    started = start()
    train(80, broken_at=broken_at)
    started.stop()
    assert str(started) == str(block)
    assert started.history.equals(block.history)


@pytest.mark.parametrize("probe", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_reading_at_any_moment_changes_neither_the_program_nor_the_result(seed, probe):
    moments = set(torch.randperm(270, generator=torch.Generator().manual_seed(seed))[:12].tolist())
    verdicts = []
    with gx.capture() as unread:
        expected = train(90)
    with gx.capture(probe=probe) as read:
        weights = train(90, lambda moment: moment in moments and verdicts.append(read.verdict))
    assert all(map(torch.equal, weights, expected))
    assert len(verdicts) == 12 and "fault" not in verdicts and read.verdict == "healthy"
    assert read.history.step.equals(unread.history.step)
    assert list(read.history.loss) == pytest.approx(list(unread.history.loss), rel=1e-6)


def test_a_late_fault_can_be_read_as_soon_as_it_has_come(start):
    started, seen = start(), {}
    train(60, lambda moment: moment in (149, 152) and seen.update({moment: started.verdict}), 50)
    assert seen == {149: "healthy", 152: "fault"}
    assert (alarms(started)[0].step, repr(started)) == (50, "<Run, still recording>")


def test_a_table_follows_the_run_and_is_kept_while_nothing_happens(start):
    started = start()
    train(2)
    before = started.history
    assert started.history is before
    train(1)
    assert (len(before), len(started.history)) == (2, 3)


def test_stop_in_a_finally_explains_the_exception(start):
    started = start()
    with pytest.raises(RuntimeError, match="numpy"):
        try:
            torch.ones(2, requires_grad=True).numpy()
        finally:
            started.stop()
    assert [finding.kind for finding in started.findings] == ["graph-cut"]


def test_a_block_inside_it_hides_no_fault_before_or_after(start):
    started = start()
    first = torch.zeros(2, requires_grad=True)
    first.sqrt().sum().backward()
    with gx.capture() as inner:
        train(3)
    assert (inner.verdict, started.verdict) == ("healthy", "fault")
    second = torch.ones(2, requires_grad=True)
    (second - 2).log().sum().backward()
    assert {each.kind for each in alarms(started)} == {"non-finite-forward", "non-finite-backward"}


def test_another_thread_or_a_backward_hook_is_told_why_it_cannot(start):
    started, errors = start(), []

    def attempt(action):
        try:
            action()
        except RuntimeError as error:
            errors.append(str(error))

    for action in (started.stop, lambda: started.verdict):
        thread = threading.Thread(target=attempt, args=[action])
        thread.start()
        thread.join(180)
    weight = torch.ones(2, requires_grad=True)
    weight.register_hook(lambda grad: attempt(lambda: started.verdict))
    weight.exp().sum().backward()
    assert len(errors) == 3 and all("thread" in error for error in errors)
    assert started.verdict == "healthy"


def test_a_script_that_forgets_to_stop_ends_cleanly(tmp_path):
    source = "import torch, gradexplorer as gx\ngx.start()\n"
    source += "torch.ones(2, requires_grad=True).sum().backward()"
    ended = run(tmp_path, *PYTHON, "-c", source)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_script_that_raises_before_its_stop_ends_with_the_diagnosis(tmp_path):
    (tmp_path / "train.py").write_text(f"import gradexplorer as gx; gx.start(); {RAISES}")
    ended = run(tmp_path, *PYTHON, "train.py")
    assert ended.returncode == 1 and "error[graph-cut]" in ended.stderr.partition("RuntimeError")[2]


def test_a_stop_from_log_is_refused_and_training_goes_on(start):
    started = start(log=lambda row: started.stop())
    with pytest.warns(RuntimeWarning, match="cannot be stopped from `log`"):
        train(3)
    assert len(started.history) == 3
