"""Running a script or a module as `python` would, and ending the process as it would have."""

from __future__ import annotations

import builtins
import contextlib
import importlib.util
import logging
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.machinery import SourceFileLoader
from types import FrameType, ModuleType
from typing import NoReturn

Program = Callable[[], object]

# What `python -m` itself calls. The public `run_module` takes `__main__` away again when the code
# ends, which breaks pickling in its threads and exit handlers.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def script(path: str, arguments: list[str]) -> Program:
    """Raises if it cannot be read or compiled, before any of it has run."""
    filename = os.path.join(os.getcwd(), path)
    main = _become_main([path, *arguments])
    if importer := pkgutil.get_importer(filename):  # a folder or a zip file
        if importer.find_spec("__main__") is None:
            raise ImportError("it holds no __main__.py")
        _search_first(filename)
        return partial(_run_as_main, "__main__", alter_argv=False)
    _search_first(os.path.dirname(os.path.realpath(path)))
    with open(path, "rb") as file:
        code = compile(file.read(), filename, "exec", dont_inherit=True)
    loader = SourceFileLoader("__main__", filename)
    vars(main).update(__file__=filename, __cached__=None, __loader__=loader)
    return partial(exec, code, vars(main))


def module(name: str, arguments: list[str]) -> Program:
    """Raises if there is no such module, before it has run."""
    _become_main(["-m", *arguments])
    _search_first(os.getcwd())
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    if spec.submodule_search_locations is not None:
        return module(f"{name}.__main__", arguments)
    return partial(_run_as_main, name)


def _become_main(argv: list[str]) -> ModuleType:
    sys.argv = argv
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    return main


def _search_first(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder  # in place of the one that Python added for gradexplorer


def flush_output() -> None:
    # The program may have closed it, or replaced it with a logger that only writes.
    with contextlib.suppress(Exception):
        sys.stdout.flush()


@contextlib.contextmanager
def apart_from_program(own_path: list[str]) -> Iterator[None]:
    """Keeps the program's files out of our late imports, and those imports out of its log."""
    path, disabled = sys.path, logging.root.manager.disable
    sys.path = own_path
    logging.disable(max(disabled, logging.INFO))
    try:
        yield
    finally:  # its threads and exit handlers have yet to finish
        sys.path = path
        logging.disable(disabled)


def print_traceback(error: BaseException) -> None:
    """As Python would, from the program's first frame."""
    if isinstance(error, SystemExit):
        return
    entry = error.__traceback__
    while entry and _is_ours(entry.tb_frame):
        entry = entry.tb_next
    sys.excepthook(type(error), error.with_traceback(entry), entry)


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).partition(".")[0] == "gradexplorer"


def end_with(error: BaseException) -> NoReturn:
    """Exit with the status that `error` stands for. Its traceback has been printed."""
    # Left to Python, exit handlers run and an interrupt ends the process by SIGINT.
    sys.excepthook = lambda *_: None
    raise error
