"""Takes the names of folders out of a report."""

from __future__ import annotations

import contextlib
import os
from functools import cache, partial
from pathlib import Path, PureWindowsPath

from gradexplorer.model.finding import Location
from gradexplorer.model.trace import Site
from gradexplorer.storage.sharing.texts import edit_texts
from gradexplorer.storage.tables import Rows


def make_relative(rows: Rows) -> None:
    home = Path(os.path.expanduser("~"))
    libraries = {site.filename: site.label for site in rows[Site] if site.package}
    relative = cache(partial(_relative, home=home))
    for place in (*rows[Site], *rows[Location]):
        name = libraries.get(place.filename) or relative(place.filename)
        object.__setattr__(place, "filename", name)  # a location is frozen
    if home != home.parent:
        edit_texts(rows, lambda text: text.replace(f"{home}{os.sep}", f"~{os.sep}"))


def _relative(filename: str, home: Path) -> str:
    """Only its own name, where the way to it would spell out the home or another whole path."""
    if not PureWindowsPath(filename).root:  # which reads either system's paths
        return filename
    with contextlib.suppress(OSError):  # the working folder may have been deleted
        path, here = Path(os.path.normpath(filename)), Path.cwd()
        shared = home if here.is_relative_to(home) and home != home.parent else here
        if path.is_relative_to(shared) and shared not in (*home.parents, shared.parent):
            return Path(os.path.relpath(path, here)).as_posix()
    return PureWindowsPath(filename).name
