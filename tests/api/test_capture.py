import pytest
import torch
from torch import nn

import gradexplorer as gx
from tests.diagnosis.parts import batch, mlp, sgd, update


def severed():
    loss = mlp()(batch()).detach().sum()
    loss.backward()


def test_exception_goes_on_with_the_diagnosis_as_a_note():
    with pytest.raises(RuntimeError, match="does not require grad") as raised, gx.capture() as run:
        severed()
    assert raised.value.__notes__ == [f"\n{run}"]
    assert [finding.kind for finding in run.findings] == ["graph-cut"]
    assert "detach" in set(run.nodes.op)


def test_unrelated_exception_gets_no_note_and_is_not_called_healthy():
    with pytest.raises(KeyError) as raised, gx.capture() as run:
        mlp()(batch()).sum().backward()
        raise KeyError("label")
    assert not hasattr(raised.value, "__notes__")
    assert str(run).startswith("Check this: The program raised KeyError")


def test_assert_healthy_raises_the_printed_text():
    with pytest.raises(RuntimeError), gx.capture() as run:
        severed()
    with pytest.raises(AssertionError) as raised:
        run.assert_healthy()
    assert str(raised.value) == str(run)


def test_passed_model_covers_parameters_that_never_ran():
    model = nn.ModuleDict({"used": mlp(), "spare": nn.Linear(2, 2)})
    with gx.capture(model) as run:
        model["used"](batch()).sum().backward()
    table = run.parameters.set_index("name")
    assert list(table.index.sort_values()) == sorted(dict(model.named_parameters()))
    assert tuple(table.loc["spare.weight", ["health", "why_none"]]) == ("none", "unused")


@pytest.mark.parametrize("ignore", ["graph-cut", ["non-leaf", "graph-cut"]])
def test_ignored_kind_is_left_out(ignore):
    model = mlp()
    with gx.capture(ignore=ignore) as run:
        update(sgd(model), model[2](model[:2](batch()).detach()).sum())
    assert run.findings == []


def test_comment_silences_its_own_kind_on_its_own_line():
    first, second, third, fourth, head = (nn.Linear(4, 4) for _ in range(5))
    optimizer, x = sgd(first, second, third, fourth, head), batch()
    with gx.capture() as run:
        a = first(x).detach()  # gradexplorer: ignore
        b = second(x).detach()  # gradexplorer: ignore[non-leaf, graph-cut]
        c = third(x).detach()  # gradexplorer: ignore[non-leaf]
        d = fourth(x).detach()
        update(optimizer, head(a * b * c * d).square().mean())
    named = [finding.message.partition(".")[0] for finding in run.findings]
    assert named == ["`third", "`fourth"]


def test_rule_that_fails_spares_the_program_and_is_reported(monkeypatch):
    monkeypatch.delenv("GRADEXPLORER_STRICT")
    monkeypatch.setattr("gradexplorer.diagnosis.kinds.vanishing_gradient.finite_norms", None)
    with gx.capture() as run:
        mlp()(batch()).sum().backward()
    assert "its health is not proven" in str(run)
    assert "The check for vanishing-gradient did not finish" in str(run)


def test_empty_block_says_so():
    with gx.capture() as run:
        pass
    assert "no PyTorch operation ran" in str(run)
    assert run.findings == []
    assert run.nodes.empty
    assert run.parameters.empty


def test_forward_alone_is_not_called_healthy():
    with gx.capture() as run:
        mlp()(batch())
    assert "no gradient was checked" in str(run)


def test_nested_capture_is_refused_and_the_outer_one_carries_on():
    with gx.capture() as run:
        with pytest.raises(RuntimeError, match="already recording"), gx.capture():
            pass
        mlp()(batch()).sum().backward()
    assert run.verdict == "healthy"


def test_bad_arguments_name_their_cause():
    with pytest.raises(TypeError, match=r"nn\.Module objects as models, but got a Tensor"):
        gx.capture(torch.ones(1))
    with pytest.raises(ValueError, match=r"Cannot ignore 'cut'\. The kinds are: graph-cut"):
        gx.capture(ignore="cut")


def test_unknown_suffix_writes_nothing(tmp_path):
    with gx.capture() as run:
        mlp()(batch()).sum().backward()
    with pytest.raises(ValueError, match=r"must end in one of \.html"):
        run.save(tmp_path / "run.pdf")
    assert list(tmp_path.iterdir()) == []
