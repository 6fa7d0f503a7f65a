"""Tells when a cell of IPython or marimo begins and ends."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from traceback import walk_stack
from types import FrameType
from typing import Any, NamedTuple

from gradexplorer.capture.source.cells import ipython_shell
from gradexplorer.notebook import hosts


class Cell(NamedTuple):
    id: str | None  # the same for each run of it, if the front end tells
    source: str
    frame: FrameType | None  # that runs it


@dataclass(slots=True, eq=False)
class _Follower:
    began: Callable[[Cell], None]
    ended: Callable[[BaseException | None], None]
    thread: int


_followers: list[_Follower] = []
_hooked: weakref.WeakSet[Any] = weakref.WeakSet()
_turns = threading.local()


def follow_cells(
    began: Callable[[Cell], None], ended: Callable[[BaseException | None], None]
) -> Callable[[], None] | None:
    """From the end of the running cell on. Gives the way to stop, or None outside a notebook."""
    if not (_hook_marimo() if hosts.in_marimo() else _hook_ipython()):
        return None
    follower = _Follower(began, ended, threading.get_ident())
    _followers.append(follower)
    return lambda: _followers.remove(follower) if follower in _followers else None


def after_this_cell(action: Callable[[], None]) -> bool:
    """Whether there is one, as there is not for a widget's callback or another thread."""
    if not (hosts.in_marimo() or _is_inside_a_cell()):
        return False

    def ended(_: BaseException | None) -> None:
        assert unfollow is not None
        unfollow()
        action()

    unfollow = follow_cells(lambda cell: None, ended)
    return unfollow is not None


def turn() -> object:
    """The same throughout one run of a cell."""
    return hosts.request().get("header", {}).get("msg_id") or getattr(_turns, "count", 0)


def _began(cell: Cell) -> None:
    _turns.count = getattr(_turns, "count", 0) + 1
    for follower in _own_followers():
        follower.began(cell)


def _ended(error: object) -> None:
    for follower in _own_followers():
        follower.ended(error if isinstance(error, BaseException) else None)


def _own_followers() -> list[_Follower]:
    """A kernel may run cells on other threads too, as for a console beside the notebook."""
    return [each for each in _followers if each.thread == threading.get_ident()]


def _frames() -> Iterator[FrameType]:
    return (frame for frame, _ in walk_stack(sys._getframe(1)))


def _hook_ipython() -> bool:
    shell = ipython_shell()
    if shell and shell not in _hooked:
        _hooked.add(shell)
        shell.events.register("pre_run_cell", _before_ipython_cell)
        shell.events.register("post_run_cell", _after_ipython_cell)
    return bool(shell)


def _is_inside_a_cell() -> bool:
    return any(frame.f_code.co_qualname == "InteractiveShell.run_code" for frame in _frames())


def _before_ipython_cell(info: Any) -> None:
    if not _is_inside_a_cell():  # as are those that `%%capture` and `%run` run
        metadata = hosts.request().get("metadata", {})
        cell_id = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
        runner = (frame for frame in _frames() if frame.f_code.co_name == "run_cell_async")
        _began(Cell(cell_id, info.raw_cell, next(runner, None)))


def _after_ipython_cell(result: Any) -> None:
    if not _is_inside_a_cell():
        _ended(result and result.error_in_exec)


def _hook_marimo() -> bool:
    """It has no public way. Without its hooks, all cells are recorded as one program."""
    try:
        from marimo._runtime.context import get_context
        from marimo._runtime.runner.cell_runner import Runner
        from marimo._runtime.runner.hooks import Priority

        # The runner of the cells that are queued has a copy of the kernel's hooks.
        selves = (
            frame.f_locals.get("self") for frame in _frames() if "self" in frame.f_code.co_varnames
        )
        owners: list[Any] = [get_context()._kernel, *(x for x in selves if isinstance(x, Runner))]  # type: ignore[attr-defined]
        for hooks in (owner._hooks for owner in owners):
            if _before_marimo_cell not in hooks.pre_execution_hooks:
                hooks.add_pre_execution(_before_marimo_cell, Priority.LATE)
                hooks.add_post_execution(_after_marimo_cell, Priority.LATE)
    except (ImportError, AttributeError):
        return False
    return True


def _before_marimo_cell(cell: Any, _context: object) -> None:
    _began(Cell(cell.cell_id, cell.code, None))


def _after_marimo_cell(_cell: object, _context: object, result: Any) -> None:
    _ended(result.exception)
