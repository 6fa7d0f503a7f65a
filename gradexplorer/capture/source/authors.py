"""Whose code a file is: the user's, a library's, torch's or Python's own."""

from __future__ import annotations

import contextlib
import csv
import importlib.metadata
import os
import sys
import sysconfig
from functools import cache
from pathlib import PurePath
from types import CodeType
from typing import Literal

import torch

Author = Literal["user", "library", "torch", "python"]

_TORCH = os.path.dirname(torch.__file__) + os.sep
_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_PYTHON = os.path.normcase(sysconfig.get_path("stdlib") + os.sep)
# By name: on Windows `site.getsitepackages()` also lists the venv, which may be the project.
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


@cache
def author_of(filename: str) -> Author:
    if filename.startswith(_TORCH):
        return "torch"
    if filename.startswith((_OURS, "<frozen ", "<eval_with_key>")):
        return "python"
    if any(folder in filename for folder in _PACKAGE_FOLDERS):
        return "library"
    if os.path.normcase(filename).startswith(_PYTHON):
        return "python"
    return "library" if _was_installed(filename) else "user"


def _was_installed(filename: str) -> bool:
    """As by `pip install --target`, whose folder may hold the user's own files too."""
    path = PurePath(os.path.normpath(filename))
    with contextlib.suppress(OSError, ValueError):  # the working folder may have been deleted
        folders = {os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)}
        return any(
            path.relative_to(folder).as_posix() in _installed_in(folder)
            for folder in folders
            if path.is_relative_to(folder)
        )
    return False


@cache
def _installed_in(folder: str) -> frozenset[str]:
    packages = importlib.metadata.distributions(path=[folder])
    records = (package.read_text("RECORD") or "" for package in packages)
    return frozenset(row[0] for text in records for row in csv.reader(text.splitlines()) if row)


@cache
def author_of_class(module_name: str) -> Author:
    filename = getattr(sys.modules.get(module_name), "__file__", None)
    return author_of(filename) if filename and module_name != "__main__" else "user"


def author_of_code(code: CodeType, module: object) -> Author:
    """`module` is the `__name__` under which it runs."""
    filename, author = code.co_filename, author_of(code.co_filename)
    if code.co_qualname.startswith("__create_fn__.") or str(module).startswith("namedtuple_"):
        return "python"  # it writes the methods of dataclasses and named tuples
    if module == "__main__":  # `python -m package` runs the user's script, but no launcher does
        launched = getattr(sys.modules.get("__main__"), "__file__", None) == filename
        return "user" if launched and not filename.startswith(_OURS) else author
    # Code that is generated, as by Inductor or by PyG for its layers, lies outside its package.
    package, inside, _ = module.partition(".") if isinstance(module, str) else ("", "", "")
    maker = author_of_class(package) if author == "user" and inside else author
    return maker if maker in ("library", "torch") else author


def path_in_torch(filename: str, module: object) -> str:
    """For generated code, where its module would lie."""
    if filename.startswith(_TORCH):
        return filename.removeprefix(_TORCH)
    return os.path.join(*str(module).split(".")[1:], "")
