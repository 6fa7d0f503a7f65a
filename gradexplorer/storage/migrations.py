"""Brings the records of earlier releases up to date, one version at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gradexplorer.storage import from_version_1, from_version_2
from gradexplorer.storage.tables import Rows, Tables


class Migration(NamedTuple):
    """From one version to the next."""

    # Renames, drops or adds columns. Their cells have not been checked yet.
    reshape: Callable[[Tables], None]
    # Changes what fields mean, in today's objects, once they are known to be sound.
    reinterpret: Callable[[Rows], None]


# The first leads from version 1 to version 2.
MIGRATIONS = (
    Migration(from_version_1.reshape, from_version_1.reinterpret),
    Migration(from_version_2.reshape, from_version_2.reinterpret),
)
VERSION = len(MIGRATIONS) + 1
