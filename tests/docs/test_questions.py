"""Each question's program has its symptom, prints what the page quotes, and is cured by the fix."""

import runpy

import pytest
import torch

from docs._site import REPOSITORY
from docs._site.blocks import blocks_of
from tests.diagnosis.harness import record
from tests.docs.reader import Terminal, patched

PAGES = {path.stem: path for path in sorted(REPOSITORY.glob("docs/questions/*.md"))}


def fits_the_true_targets(names):
    error = names["model"](names["x"]) - names["x"].sum(1, keepdim=True)
    return error.square().mean() < 2


def scales_alike(names):
    x = torch.randn(8, 2)
    return torch.allclose(names["old"](x), names["new"](x))


# What the asker wants, judged by plain torch from the script's variables.
GOALS = {
    "gradient-is-none": lambda names: names["weight"].grad is not None,
    "loss-is-nan": lambda names: names["loss"].isfinite() and names["logits"].grad.isfinite().all(),
    "does-not-learn": lambda names: names["loss"] < 0.01,
    "loss-spiked": fits_the_true_targets,
    "out-of-memory": lambda names: getattr(names["total"], "grad_fn", None) is None,
    "refactor": scales_alike,
}


def test_every_question_has_a_goal():
    assert set(PAGES) == set(GOALS)


@pytest.mark.parametrize("question", GOALS)
def test_the_output_is_as_quoted(question, tmp_path):
    blocks = blocks_of(PAGES[question])
    assert [block.language for block in blocks[:4]] == ["python", "sh", "text", "diff"]
    terminal = Terminal(tmp_path)
    for block in blocks:
        terminal.follow(block)


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")
@pytest.mark.parametrize("question", GOALS)
def test_the_fix_cures(question, tmp_path):
    script, _, _, diff, *_ = blocks_of(PAGES[question])
    broken, fixed = tmp_path / "broken.py", tmp_path / "fixed.py"
    broken.write_text(script.text, "utf-8")
    fixed.write_text(patched(script.text, diff.text), "utf-8")

    assert not GOALS[question](runpy.run_path(str(broken)))
    names = runpy.run_path(str(fixed))
    assert GOALS[question](names)
    if "comparison" in names:
        names["comparison"].assert_same()
    else:
        run, _ = record(runpy.run_path, str(fixed))
        run.assert_healthy()
