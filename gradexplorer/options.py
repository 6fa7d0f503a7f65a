"""The options of `capture` as flags, for the command line and the magic alike."""

from __future__ import annotations

import argparse
from functools import partial
from typing import TypedDict

from gradexplorer.model.finding import KINDS, Kind


class CaptureOptions(TypedDict):
    stats: bool
    stop_on_nan: bool
    ignore: tuple[Kind, ...]
    every: int | None
    start: int
    probe: bool
    keep: tuple[str, ...]


def add_capture_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-stats",
        action="store_true",
        help="record health and origins only, which is faster",
    )
    parser.add_argument(
        "--stop-on-nan",
        action="store_true",
        help="raise before an optimizer writes NaN or Inf into the weights",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        choices=KINDS,
        metavar="KIND",
        help="leave out findings of this kind, such as zero-gradient; may be repeated",
    )
    parser.add_argument(
        "--every",
        type=partial(_whole_number, 1),
        metavar="N",
        help="analyse one optimizer step in N and tape the others; by default the recorder chooses",
    )
    parser.add_argument(
        "--start",
        type=partial(_whole_number, 0),
        default=0,
        metavar="N",
        help="the first optimizer step to analyse, counted from 0",
    )
    parser.add_argument(
        "--probe",
        action="store_true",
        help="do extra work in a few steps to check custom backwards, loss terms and leaks",
    )


def _whole_number(least: int, text: str) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"needs a whole number from {least} up, not {text!r}")
    return int(text)


def capture_options(flags: argparse.Namespace) -> CaptureOptions:
    return {
        "stats": not flags.no_stats,
        "stop_on_nan": flags.stop_on_nan,
        "ignore": tuple(flags.ignore),
        "every": flags.every,
        "start": flags.start,
        "probe": flags.probe,
        "keep": tuple(getattr(flags, "keep", ())),
    }
