"""Does what a page of the manual says, block by block, as its reader would."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from docs._site.blocks import Block
from tests.commands.running import COMMAND, PYTHON, run

PROGRAMS = {"gradexplorer": COMMAND, "python": PYTHON}


def quotes(quoted: str, output: str) -> bool:
    """Whole lines, in order and with none between. `...` stands for any part of a line, or alone
    for any lines. The amount of white space, and where a long line wraps, do not count."""
    pattern = "^"
    for line in quoted.splitlines():
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            parts = (r"\s+".join(map(re.escape, part.split())) for part in line.split("..."))
            pattern += r" *" + r".*".join(parts) + r" *\n"
    return bool(re.search(pattern, output + "\n", re.MULTILINE))


def assert_quotes(quoted: str, output: str) -> None:
    assert quotes(quoted, output), f"The page quotes:\n{quoted}\nThe output is:\n{output}"


def patched(source: str, diff: str) -> str:
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] in kept) for kept in (" -", " +"))
    assert source.count(old) == 1, f"The script does not have this once:\n{old}"
    return source.replace(old, new)


@dataclass
class Terminal:
    folder: Path
    script: Path | None = None
    commands: str = ""
    output: str | None = None

    def follow(self, block: Block) -> None:
        if block.filename:
            self.script = self.folder / block.filename
            self.script.write_text(block.text, "utf-8")
        elif block.language == "sh":
            self.commands, self.output = block.text, None
            self._run()
        elif block.language == "diff":
            self.script.write_text(patched(self.script.read_text("utf-8"), block.text), "utf-8")
            self.output = None
        else:
            assert block.language == "text", f"Nothing checks this block:\n{block.text}"
            if self.output is None:  # after an edit, the reader runs the same again
                self._run()
            assert_quotes(block.text, self.output)

    def _run(self) -> None:
        for line in self.commands.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            done = run(self.folder, *PROGRAMS[program], *arguments)
            self.output = done.stdout + done.stderr
            assert done.returncode == 0, self.output


def follow_in_notebook(blocks: list[Block], folder: Path) -> list[nbformat.NotebookNode]:
    """Runs the Python in a real kernel, and checks each text against the cell before it."""
    cells = {b: nbformat.v4.new_code_cell(b.text) for b in blocks if b.language == "python"}
    notebook = nbformat.v4.new_notebook(cells=list(cells.values()))
    NotebookClient(notebook, timeout=180, resources={"metadata": {"path": folder}}).execute()
    ran = iter(notebook.cells)
    for block in blocks:
        if block in cells:
            printed = "".join(output.get("text", "") for output in next(ran).outputs)
        else:
            assert_quotes(block.text, printed)
    return notebook.cells
