"""`gx.start()` and `%gradexplorer on` in real kernels."""

import pytest

from tests.notebook.steps import ALARMS, BACKWARD, CUT, FORWARD, MODEL, STEEP, STEP, TRAIN

either_way = pytest.mark.parametrize("start", ["%gradexplorer on run", "run = gx.start()"])


@pytest.fixture
def on(cell):
    assert cell("%gradexplorer on run").status == "ok"


@either_way
def test_three_cells_make_one_healthy_step(start, cell, quiet, value):
    cell(start)
    quiet(MODEL, FORWARD)
    assert value("run.verdict") == "check"
    quiet(BACKWARD, STEP)
    assert value("run.verdict, len(run.history), len(run.parameters)") == ("healthy", 1, 4)
    quiet(*[FORWARD, BACKWARD, STEP] * 3)
    assert value("run.verdict, list(run.history.step)") == ("healthy", [0, 1, 2, 3])
    assert cell("run").explorers == 1
    quiet("run.stop()", CUT, BACKWARD, STEP, "run.stop()")
    assert value("run.verdict, len(run.history)") == ("healthy", 4)


@either_way
@pytest.mark.parametrize("before", [[], [TRAIN], [FORWARD, BACKWARD, STEP]])
def test_a_cut_is_shown_once_and_leaves_when_it_is_cured(start, before, cell, quiet, value):
    cell(start)
    quiet(MODEL, *before)
    forward, backward = cell(CUT), cell(BACKWARD)
    assert (forward.explorers, backward.explorers) == (0, 1)
    assert f"Cell {forward.number}, line 3" in backward.told
    quiet(STEP, CUT, BACKWARD, STEP, "1 + 1")
    assert value(ALARMS) == [("graph-cut", 3)]
    quiet(FORWARD, BACKWARD, STEP)
    assert value("run.verdict, run.findings") == ("healthy", [])
    quiet(CUT)
    assert cell(BACKWARD).explorers == 1


def test_a_cell_that_is_run_again_keeps_its_explorer(on, cell, quiet):
    assert [cell(STEEP, cell_id="a").explorers for _ in range(2)] == [1, 1]
    quiet(STEEP, cell_id="b")


def test_a_fault_stands_through_other_work_until_its_own_is_cured(on, cell, quiet, value):
    assert cell(STEEP).explorers == 1
    quiet(MODEL, TRAIN)
    assert value(f"{ALARMS}, len(run.history)") == ([("non-finite-backward", 2)], 100)
    assert "earlier work" in " ".join(cell("run").told.split())
    quiet(STEEP.replace("zeros", "ones"))
    assert value("run.verdict") == "healthy"


def test_a_fault_goes_with_the_line_that_an_edit_removes(on, cell, quiet, value):
    cell(STEEP, cell_id="a")
    quiet(MODEL, TRAIN)
    quiet("print('never mind')", cell_id="a")
    assert value("run.verdict") == "healthy"


def test_a_missing_zero_grad_shows_in_the_second_round(on, cell, quiet, value):
    forward = FORWARD.replace("optimizer.zero_grad()\n", "")
    quiet(MODEL, forward, BACKWARD, STEP, "print(head.bias)", forward, BACKWARD)
    assert "never cleared" in cell(STEP).told
    quiet(forward, BACKWARD, STEP)
    assert value(ALARMS) == [("call-order", 1)]
    quiet(FORWARD, BACKWARD, STEP)
    assert value("run.verdict") == "healthy"


def test_backward_run_twice(on, cell, quiet, value):
    quiet(MODEL, FORWARD, BACKWARD)
    again = cell(BACKWARD)
    assert again.status == "error" and "backpropagated twice" in again.told
    assert "%gradexplorer last" not in again.text
    quiet(FORWARD, BACKWARD, STEP)
    assert value("run.verdict") == "healthy"


def test_cells_out_of_order(on, cell, quiet, value):
    assert cell(FORWARD).explorers == 0  # a NameError
    quiet(MODEL, CUT, FORWARD, FORWARD, "head(torch.ones(8)).shape", BACKWARD, STEP)
    assert value("run.verdict") == "healthy"
    quiet("hidden = encoder(x)\nloss = F.mse_loss(head(hidden), y)", STEP)
    assert "inplace-modified" in cell(BACKWARD).told


def test_a_model_that_is_made_again(on, cell, quiet, value):
    quiet(*[MODEL, TRAIN] * 3)
    assert value("run.verdict, len(run.history), run.parameters.name.nunique()") == (
        "healthy",
        100,
        4,
    )
    quiet("head = nn.Linear(8, 1)")
    assert "not-optimized" in cell(TRAIN).told
    quiet(MODEL, TRAIN)
    assert value("run.verdict") == "healthy"


def test_training_goes_on_from_cell_to_cell(on, quiet, value):
    quiet(MODEL, TRAIN, "spare = nn.Linear(3, 3); other = torch.optim.Adam(spare.parameters())")
    quiet("with torch.no_grad(): print(head(encoder(x)).mean())", TRAIN.replace("100", "50"), TRAIN)
    assert value("run.verdict, int(run.history.last_step.max())") == ("healthy", 249)


def test_an_interrupt(on, cell, quiet, value):
    quiet(MODEL)
    endless = TRAIN.replace("100", "10**9") + "    if step == 70: print('far', flush=True)"
    stopped = cell(endless, interrupt_at="far")
    assert "KeyboardInterrupt" in stopped.tracebacks[0] and not stopped.explorers
    assert value("run.verdict") == "healthy"
    quiet(TRAIN, CUT)
    assert cell(BACKWARD).explorers == 1


def test_plots_tables_and_slips_in_between(on, cell, quiet, value):
    quiet(MODEL, FORWARD, "import matplotlib.pyplot as plt, pandas as pd")
    quiet("plt.plot(hidden.detach().numpy()); plt.show()", BACKWARD)
    quiet("pd.DataFrame(head.weight.grad.numpy()).describe()", "torch.tensor([-1.0]).log()")
    assert cell("pd.DataFrame()['slip']").explorers == cell("1 +").explorers == 0
    quiet("%%capture\nprint(loss)", STEP, "run.history.plot(x='step', y='loss');")
    assert value("run.verdict, len(run.history)") == ("healthy", 1)


def test_an_error_outside_backward_leaves_with_its_cure(on, cell, quiet, value):
    quiet(MODEL, TRAIN)
    assert cell("head.weight.numpy()").explorers == 1
    assert value("run.verdict") == "fault"
    quiet("head.weight.detach().numpy()")
    assert value("run.verdict") == "healthy"


def test_a_block_inside_it(on, cell, quiet, value):
    quiet(MODEL, FORWARD, BACKWARD, STEP)
    block = "with gx.capture() as inner:\n" + "".join(
        f"    {x}\n" for x in [*CUT.splitlines(), BACKWARD]
    )
    assert cell(block).explorers == 1
    assert value("inner.verdict, run.verdict") == ("fault", "fault")
    quiet(STEP, FORWARD, BACKWARD, STEP)
    assert value("inner.verdict, run.verdict") == ("fault", "healthy")
    assert cell(f"%%gradexplorer\n{STEEP}").explorers == 1
    quiet(CUT)
    assert cell(BACKWARD).explorers == 1


def test_starting_again_stops_the_run_that_was_forgotten(cell, quiet, value):
    quiet("first = gx.start()", MODEL, TRAIN, "run = gx.start()", CUT)
    assert cell(BACKWARD).explorers == 1
    assert value("first.verdict, run.verdict") == ("healthy", "fault")
    assert "on already" in cell("%gradexplorer on").text


def test_a_fault_that_the_cell_shows_itself_is_not_shown_again(on, cell):
    assert cell(f"{STEEP}run").explorers == 1


def test_what_was_shown_stays_as_it_was(on, cell, quiet, value):
    quiet(MODEL, FORWARD, BACKWARD, "explorer, ids = run.widget(), list(run.nodes.id)")
    quiet(STEP, TRAIN, MODEL, TRAIN)
    assert value("all(explorer._view.answer({'ask': 'box', 'id': each}) for each in ids)")


def test_a_run_is_saved_while_it_records(on, cell, quiet, value, tmp_path):
    cell(STEEP)
    quiet(MODEL, CUT)
    cell(BACKWARD)
    quiet(*(f"run.save({str(tmp_path / name)!r});" for name in ("run.json", "run.html")))
    loaded = f"gx.load({str(tmp_path / 'run.json')!r})"
    assert value(f"[f.kind for f in {loaded}.findings]") == ["graph-cut", "non-finite-backward"]


@pytest.mark.parametrize("model", ["model = nn.Sequential(encoder, head)", ""])
def test_a_layer_that_ran_before_is_not_said_never_to_have_run(model, cell, quiet):
    quiet(MODEL, model, CUT, "run = gx.start()")
    told = cell(f"{BACKWARD}\n{STEP}\nprint(run)").text
    assert "0.weight`" in told and "before recording began" in " ".join(told.split())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("%gradexplorer off", "gradexplorer is not on"),
        ("%gradexplorer", "say on, off, last or fix"),
        ("%gradexplorer onn", "say on, off, last or fix"),
        ("%gradexplorer off now", "takes nothing"),
        ("%gradexplorer on 1st", "cannot be a variable name"),
        ("%gradexplorer on --every 0", "whole number"),
        ("%%gradexplorer\n%gradexplorer on", "already recording"),
        ("with gx.capture(): gx.start()", "already recording"),
    ],
)
def test_wrong_use_is_named(source, cause, cell, quiet):
    cell("%gradexplorer on")
    assert "is off" in cell("%gradexplorer off").text
    ran = cell(source)
    assert ran.status == "error" and cause in ran.text + "".join(ran.tracebacks)
    quiet(STEEP)


def test_looking_at_gradients_is_no_fault(on, quiet, value):
    quiet(MODEL, f"{FORWARD}print(head.bias.grad)", "head.weight.grad", BACKWARD, STEP)
    quiet("optimizer.zero_grad()\nprint(encoder[0].bias.grad)")
    quiet(*[f"{FORWARD}{BACKWARD}\nhead.bias.grad"] * 4, TRAIN)
    assert value("run.verdict") == "healthy"


def test_a_cut_through_numpy_is_followed_across_cells(on, cell, quiet):
    quiet(MODEL, "hidden = encoder(x)", "scaled = hidden.detach().numpy() * 2")
    quiet("loss = F.mse_loss(head(torch.tensor(scaled)), y)")
    assert "[graph-cut]" in cell(BACKWARD).told


def test_a_timed_cell_has_its_lines(on, cell):
    assert "2 | weight.sqrt().sum().backward()" in cell(f"%%time\n{STEEP}").told


def test_a_fault_gives_way_to_a_doubt_about_the_same_work(on, cell, quiet, value):
    quiet(MODEL, "optimizer.param_groups[0].update(maximize=True, lr=0.004)")
    assert "[not-learning]" in cell(TRAIN).told
    quiet(MODEL, "x, y = torch.randn(512, 4), torch.randn(512, 1)", TRAIN)
    assert value("run.verdict") == "check"


def test_a_fault_is_shown_although_its_cell_stops_the_run(cell):
    assert cell(f"run = gx.start()\n{STEEP}run.stop()").explorers == 1


def test_training_on_another_thread_is_not_passed_over(on, quiet, value):
    quiet(MODEL, TRAIN, "import threading\nthread = threading.Thread(target=optimizer.step)")
    quiet("thread.start(); thread.join(180)")
    assert value("run.verdict") == "check"
