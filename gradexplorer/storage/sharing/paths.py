"""Takes the names of folders out of a report."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path, PurePath, PureWindowsPath

from gradexplorer.model.finding import Location
from gradexplorer.model.trace import Site
from gradexplorer.storage.sharing.texts import edit_texts
from gradexplorer.storage.tables import Rows


def make_relative(rows: Rows) -> None:
    home, base = os.path.expanduser("~"), _base()
    libraries = {site.filename: site.label for site in rows[Site] if site.package}
    for place in (*rows[Site], *rows[Location]):
        name = libraries.get(place.filename) or _relative(place.filename, base)
        object.__setattr__(place, "filename", name)  # a location is frozen
    if len(home) > 1:
        edit_texts(rows, lambda text: text.replace(home + os.sep, "~" + os.sep))


def _base() -> Path | None:
    """A path that is relative to a folder above the home would still spell out the home."""
    home = Path(os.path.expanduser("~"))
    with contextlib.suppress(OSError):  # the working folder may have been deleted
        if (here := Path.cwd()) not in home.parents and here != here.parent:
            return here
    return None


def _relative(filename: str, base: Path | None) -> str:
    """Of a file outside the working folder, or from another machine, only its own name is kept."""
    if not PureWindowsPath(filename).root and ".." not in PureWindowsPath(filename).parts:
        return filename
    path = PurePath(os.path.normpath(filename))
    if base is not None and path.is_relative_to(base):
        return path.relative_to(base).as_posix()
    return PureWindowsPath(filename).name
