"""What a notebook calls the cell that a made-up filename stands for."""

from __future__ import annotations

import difflib
import linecache
import os
import re
import sys
from typing import Any

# Names that tell their cell: marimo's, and those of a terminal and of VS Code's interactive window.
_TELLING_NAME = re.compile(r"__marimo__cell_(\w+?)_\.py|<ipython-input-(\d+)-\w+>")

_TIMED = "<timed exec>", "<timed eval>"

# `%%gradexplorer` compiles a text of its own, which the shell's history does not hold.
MAGIC_CELLS: dict[str, int] = {}


def label_of(filename: str) -> str:
    """Such as "Cell 4", or else the file's base name."""
    name = os.path.basename(filename)
    if told := _TELLING_NAME.fullmatch(name):
        return f"Cell {told[1] or told[2]}"
    shell = ipython_shell()
    number = _number_in(shell, filename) if shell else None
    return name if number is None else f"Cell {number}"


def is_cell(filename: str) -> bool:
    return label_of(filename) != os.path.basename(filename)


def timed_lines(filename: str) -> tuple[str, ...]:
    """`%%time` compiles the rest of its cell under a name that has no text."""
    if filename not in _TIMED or (shell := ipython_shell()) is None:
        return ()
    body = shell.history_manager.input_hist_raw[-1].lstrip().partition("\n")[2]
    return tuple(shell.transform_cell(body).splitlines(keepends=True))


def as_typed(filename: str, compiled: str, text: str) -> str:
    """Puts back into a text, made from a compiled cell, the magics that IPython rewrote."""
    shell = ipython_shell()
    number = str(_number_in(shell, filename)) if shell else ""
    history = shell.history_manager.input_hist_raw if number.isdigit() else []
    if not history or int(number) >= len(history):
        return text
    old, typed = compiled.splitlines(True), f"{history[int(number)].rstrip()}\n".splitlines(True)
    done = 0
    for tag, first, last, start, end in difflib.SequenceMatcher(None, old, typed).get_opcodes():
        rewritten, own = "".join(old[first:last]), "".join(typed[start:end])
        if tag == "replace" and (found := text.find(rewritten, done)) >= 0:
            text, done = text[:found] + own + text[found + len(rewritten) :], found + len(own)
    return text


def _number_in(shell: Any, filename: str) -> int | str | None:
    if hasattr(shell.compile, "format_code_name"):
        named = shell.compile.format_code_name(filename)
        return str(named[1]).removeprefix("In[").removesuffix("]") if named else None
    # IPython 7, which Colab runs, keeps each cell's text but not its number.
    if filename not in getattr(linecache, "_ipython_cache", ()):
        return None
    text = "".join(linecache.getlines(filename)).rstrip()
    history = shell.history_manager.input_hist_parsed
    runs = (n for n in reversed(range(len(history))) if history[n].rstrip() == text)
    return MAGIC_CELLS.get(filename) or next(runs, None)


def cells_so_far() -> list[str]:
    """The filenames of those that IPython has run, the latest first."""
    if (shell := ipython_shell()) is None:
        return []
    numbers = {filename: str(_number_in(shell, filename)) for filename in list(linecache.cache)}
    cells = (filename for filename, number in numbers.items() if number.isdigit())
    return sorted(cells, key=lambda filename: -int(numbers[filename]))


def ipython_shell() -> Any:
    # Another thread may be part-way through importing it.
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython and get_ipython()
