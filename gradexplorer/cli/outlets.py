"""Where the command's words go, and in which format."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from pathlib import Path
from typing import TextIO

from gradexplorer.model.finding import Report
from gradexplorer.views import for_tools, text

FORMATS = "full", "json", "github"


class Outlet:
    """Made before the program runs, which may replace the streams and change directory."""

    def __init__(self, output_format: str, runs_a_program: bool) -> None:
        self._format, self._runs_a_program = output_format, runs_a_program
        self._root = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
        is_for_people = output_format == "full"
        self.remarks = sys.stdout if is_for_people and not runs_a_program else sys.stderr
        self._findings = self.remarks if is_for_people else sys.stdout
        if output_format == "json" and runs_a_program:
            self._findings = _standard_output_alone()

    def tell(self, report: Report) -> None:
        if self._format == "json":
            told = for_tools.as_json(report)
        elif self._format == "github":  # a command must begin a line, which the program may not end
            told = "\n" * self._runs_a_program + for_tools.as_annotations(report, self._root)
        else:
            told = text.render(report, shows_colour(self._findings)).rstrip("\n")
        say(told, self._findings)


def _standard_output_alone() -> TextIO:
    """All else that is written to it, also by child processes, goes to standard error."""
    own = open(os.dup(sys.stdout.fileno()), "w", encoding="ascii")  # noqa: SIM115
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    atexit.register(own.close)
    return own


def shows_colour(stream: TextIO) -> bool:
    return not stream.closed and stream.isatty() and not os.environ.get("NO_COLOR")


def say(message: str, stream: TextIO) -> None:
    """Never raises: the files are still wanted when the terminal or the pipe has gone."""
    encoding = stream.encoding or "utf-8"
    with contextlib.suppress(OSError, ValueError, RuntimeError):  # SIGTERM can come mid-write
        # One write, so that the ranks' lines do not mix.
        stream.write(f"{message}\n".encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
