"""The guide and the README's example do what they say. Installing is left out."""

import runpy

from docs._site import REPOSITORY
from docs._site.blocks import blocks_of
from tests.commands.running import PYTHON, data_in_page, run
from tests.docs.reader import Terminal, assert_quotes, follow_in_notebook

INSTALL, *STEPS = blocks_of(REPOSITORY / "docs/guide.md")
FIRST_CELL = next(at for at, b in enumerate(STEPS) if b.language == "python" and not b.filename)


def test_in_the_terminal_the_fault_is_found_and_fixed(tmp_path):
    assert "pip install" in INSTALL.text
    script, command, output, *fixing = STEPS[:FIRST_CELL]
    terminal = Terminal(tmp_path)
    for block in (script, command, output):
        terminal.follow(block)
    assert "graph-cut" in data_in_page(tmp_path / "gradexplorer-report.html")
    before = runpy.run_path(str(terminal.script))

    for block in fixing:
        terminal.follow(block)
    assert terminal.script.read_text("utf-8") == script.text.replace(".detach()", "")
    after = runpy.run_path(str(terminal.script))
    assert before["body"].weight.grad is None
    assert after["body"].weight.grad is not None
    assert after["loss"] < before["loss"] / 2


def test_in_the_notebook_the_explorer_shows(tmp_path):
    first, *_ = follow_in_notebook(STEPS[FIRST_CELL:], tmp_path)
    shown = [kind for output in first.outputs for kind in output.get("data", {})]
    assert "application/vnd.jupyter.widget-view+json" in shown


def test_the_example_of_the_readme_ends_as_quoted(tmp_path):
    blocks = blocks_of(REPOSITORY / "README.md")
    (script,) = (block for block in blocks if block.language == "python")
    (quoted,) = (block for block in blocks if block.language == "text")
    (tmp_path / "train.py").write_text(script.text, "utf-8")
    assert_quotes(quoted.text, run(tmp_path, *PYTHON, "train.py").stderr)

    (tmp_path / "train.py").write_text(script.text.replace(".sample(", ".rsample("), "utf-8")
    runpy.run_path(str(tmp_path / "train.py"))["run"].assert_healthy()
