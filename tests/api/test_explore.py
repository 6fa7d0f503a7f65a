import pytest
import torch

import gradexplorer as gx
from gradexplorer.capture.torch_api import internals
from tests.diagnosis.parts import batch, mlp


def test_explore_runs_no_backward_and_says_what_it_cannot_tell():
    model = mlp()
    loss = model(batch()).sum()
    run = gx.explore(loss, model)
    assert all(parameter.grad is None for parameter in model.parameters())
    assert set(run.parameters.name) == set(dict(model.named_parameters()))
    assert "TanhBackward0" in set(run.nodes.grad_fn)
    assert "use gx.capture()" in " ".join(str(run).split())
    loss.backward()


def test_explore_reads_the_gradients_of_leaves():
    model = mlp()
    loss = model(batch()).sum()
    loss.backward()
    norms = gx.explore(loss, model).parameters.set_index("name").grad_norm
    for name, parameter in model.named_parameters():
        assert norms[name] == pytest.approx(parameter.grad.norm().item(), rel=1e-5)


def test_explore_reports_a_gradient_that_is_not_finite():
    weight = torch.zeros(3, requires_grad=True)
    loss = weight.sqrt().sum()
    loss.backward()
    assert [finding.kind for finding in gx.explore(loss).findings] == ["non-finite-backward"]


def test_explore_of_an_untracked_tensor_says_that_it_has_no_graph():
    assert "does not require grad" in str(gx.explore(torch.ones(())))


@pytest.mark.parametrize("thing", [1.5, None, mlp()], ids=["float", "None", "module"])
def test_explore_needs_a_tensor(thing):
    with pytest.raises(TypeError, match=f"needs a tensor.*got a {type(thing).__name__}"):
        gx.explore(thing)


reads_saved = pytest.mark.skipif(
    not internals.TELLS_PACKED, reason="this torch does not tell which saved tensors have hooks"
)


def kinds_in(run):
    return [(finding.kind, finding.severity) for finding in run.findings]


@pytest.mark.parametrize("has_raised", [False, True])
@reads_saved
def test_explore_finds_a_saved_tensor_whose_version_has_moved(has_raised, tmp_path):
    grown = torch.ones(3, requires_grad=True).exp()
    loss = grown.square().sum()
    grown += 1
    if has_raised:
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()
    run = gx.explore(loss)
    assert kinds_in(run) == [("inplace-modified", "error")]
    assert "shape (3,)" in run.findings[0].message and "PowBackward0" in run.findings[0].message
    assert gx.load(run.save(tmp_path / "run.json")).findings == run.findings


@reads_saved
def test_explore_names_a_weight_that_a_step_has_moved():
    model = mlp()
    loss = model(batch()).sum()
    loss.backward(retain_graph=True)
    torch.optim.SGD(model.parameters()).step()
    assert "`2.weight` was changed in place" in gx.explore(loss, model).findings[0].message


@reads_saved
def test_explore_tells_a_graph_that_has_served_from_one_that_is_needed_again():
    hidden = torch.ones(3, requires_grad=True).exp()
    loss = hidden.sum()
    loss.backward()
    assert kinds_in(gx.explore(loss)) == [("graph-freed", "note")]
    assert kinds_in(gx.explore(hidden.sin().sum())) == [("graph-freed", "error")]
    try:
        loss.backward()
    except RuntimeError:
        run = gx.explore(loss)
    assert kinds_in(run) == [("graph-freed", "error")]


@pytest.mark.parametrize("is_hidden", [False, True])
@reads_saved
def test_explore_finds_the_first_nan_that_was_saved(is_hidden):
    root = (torch.tensor([1.0, 3.0], requires_grad=True) - 2).sqrt()
    later = root.tanh()
    (finding,) = gx.explore((later[1:] if is_hidden else later).sum()).findings
    assert finding.kind == "non-finite-forward" and "`SqrtBackward0`" in finding.message


def test_explore_takes_a_mask_for_no_fault_and_runs_no_hook():
    unpacked, weight = [], torch.ones(3, requires_grad=True)
    masked = weight.masked_fill(torch.tensor([True, False, False]), -torch.inf).logsumexp(0)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x, unpacked.append):
        loss = masked.exp()
    assert gx.explore(loss).findings == [] and not unpacked
