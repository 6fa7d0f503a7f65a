"""The four ways to get a `Run`, and the way to compare two."""

from __future__ import annotations

import glob
import math
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from numbers import Integral, Real
from pathlib import Path

from torch import Tensor, nn

from gradexplorer.block import Block
from gradexplorer.capture.pacing.schedule import Schedule
from gradexplorer.capture.parts import Origin
from gradexplorer.capture.recorder import Observers, Options, Recorder
from gradexplorer.compared import Comparison
from gradexplorer.diagnosis import diagnose, judged, merge_ranks
from gradexplorer.model.finding import KINDS
from gradexplorer.model.trace import Trace
from gradexplorer.recording import Settings
from gradexplorer.run import Run
from gradexplorer.session import Session


def capture(
    *models: nn.Module,
    stats: bool = True,
    stop_on_nan: bool = False,
    ignore: str | Iterable[str] = (),
    every: int | None = None,
    start: int = 0,
    probe: bool = False,
    log: Callable[[dict[str, float]], object] | None = None,
    keep: str | Iterable[str] = (),
) -> AbstractContextManager[Run]:
    """Record the code in a `with` block, and yield the `Run` that explains its gradients.

    Args:
        models: Optional. Adds their names, and covers parameters that never ran.
        stats: False keeps only gradient health and origins, which is quicker.
        stop_on_nan: Raise `FloatingPointError` before a NaN or Inf gradient reaches the weights.
        ignore: Kinds of finding to leave out.
        every: Analyse one optimizer step in so many, and tape the others. By default the recorder
            chooses. Either way it analyses each step that turns out to matter.
        start: The first optimizer step to analyse, counted from 0. It is always kept.
        probe: Allow extra forward and backward work in a few steps, for the checks that need it.
        log: Called after each update with a dict of the loss and the gradient norms by layer.
        keep: Names of variables or modules whose tensors are kept, whatever their size.
    """
    return Block(
        settings_of("capture", models, stats, stop_on_nan, ignore, every, start, probe, log, keep)
    )


def start(
    *models: nn.Module,
    stats: bool = True,
    stop_on_nan: bool = False,
    ignore: str | Iterable[str] = (),
    every: int | None = None,
    start: int = 0,
    probe: bool = False,
    log: Callable[[dict[str, float]], object] | None = None,
    keep: str | Iterable[str] = (),
) -> Run:
    """Record from here until `run.stop()`, across a notebook's cells. Takes `capture`'s arguments.

    It stops the run of an earlier `start`, if that still records.
    """
    settings = settings_of(
        "start", models, stats, stop_on_nan, ignore, every, start, probe, log, keep
    )
    return Session(settings, Origin(sys._getframe(1), may_return=True)).run


def settings_of(
    function: str,
    models: tuple[nn.Module, ...],
    stats: bool,
    stop_on_nan: bool,
    ignore: str | Iterable[str],
    every: int | None,
    start: int,
    probe: bool,
    log: Callable[[dict[str, float]], object] | None = None,
    keep: str | Iterable[str] = (),
) -> Settings:
    _check_models(models, function)
    if log is not None and not callable(log):
        raise TypeError(
            f"log needs a function that takes a dict, such as `wandb.log`, but got a "
            f"{type(log).__name__}."
        )
    ignored = frozenset([ignore] if isinstance(ignore, str) else ignore)
    if unknown := sorted(map(repr, ignored - set(KINDS))):
        raise ValueError(f"Cannot ignore {', '.join(unknown)}. The kinds are: {', '.join(KINDS)}.")
    every = None if every is None else _whole_number("every", every, 1)
    schedule = Schedule(every, _whole_number("start", start, 0))
    options = Options(models, stop_on_nan, schedule, log, _names_to_keep(keep))
    return Settings(options, stats, ignored, probe)


def _names_to_keep(keep: str | Iterable[str]) -> tuple[str, ...]:
    is_one = isinstance(keep, str | Tensor | nn.Module) or not isinstance(keep, Iterable)
    names: tuple[object, ...] = (keep,) if is_one else tuple(keep)
    for name in names:
        if not isinstance(name, str) or not name:
            raise TypeError(
                'keep needs names of variables or modules, such as "logits" or "model.fc", but got '
                f"{'an empty one' if isinstance(name, str) else f'a {type(name).__name__}'}."
            )
    return tuple(map(str, names))


def explore(tensor: Tensor, *models: nn.Module) -> Run:
    """Show the graph that a tensor already has. Runs no backward."""
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"explore() needs a tensor, such as the loss, but got a {type(tensor).__name__}. "
            "To record a model at work, use `with gx.capture() as run:`."
        )
    _check_models(models, "explore")
    trace = Trace(source="explore")
    trace.unobserved.append(
        "explore() sees only the finished graph and the leaves' .grad. For source lines, "
        "intermediate values and gradients, and what lies behind a cut, use gx.capture()."
    )
    Recorder(trace, Origin(sys._getframe(1)), Options(models), Observers()).explore(tensor)
    return Run(judged((trace,), diagnose(trace)))


def load(path: str | os.PathLike[str], *more_paths: str | os.PathLike[str]) -> Run:
    """Open a record saved as `.json`, or the records of several ranks together."""
    from gradexplorer import storage

    paths = [found for given in (path, *more_paths) for found in _with_ranks(Path(given))]
    reports = [storage.read(found) for found in paths]
    is_old = not all(report.verdict.checks for report in reports)
    if len(reports) == 1 and not is_old:  # it was judged on more than its file holds
        return Run(reports[0])
    report = reports[0] if len(reports) == 1 else merge_ranks(reports)
    return Run(judged(report.traces, report.findings, is_old))


def compare(before: Run, after: Run, *, rtol: float | None = None) -> Comparison:
    """Find where two runs of a program first differ, and which faults went or came.

    Args:
        before: The run to compare against, such as the version that trains.
        after: The run of the changed program. Each difference's `location` is in this one.
        rtol: The relative error up to which tensors agree. By default it follows their dtypes.
    """
    from gradexplorer.comparison import contrast

    for name, run in (("before", before), ("after", after)):
        if not isinstance(run, Run):
            is_path = isinstance(run, str | os.PathLike)
            way = "Open a record with `gx.load`" if is_path else "Get one from `with gx.capture()`"
            raise TypeError(
                f"compare() takes two Runs, but `{name}` is a {type(run).__name__}. {way}."
            )
    if rtol is not None and (isinstance(rtol, bool) or not isinstance(rtol, Real)):
        raise TypeError(f"rtol must be a number, such as 1e-3, but got a {type(rtol).__name__}.")
    if rtol is not None and not 0 <= rtol < math.inf:
        raise ValueError(f"rtol must be finite and not negative, but got {rtol}.")
    return Comparison(contrast(before._looked_at(), after._looked_at(), rtol and float(rtol)))


def _check_models(models: tuple[object, ...], function: str) -> None:
    for model in models:
        if not isinstance(model, nn.Module):
            raise TypeError(
                f"{function}() takes nn.Module objects as models, but got a "
                f"{type(model).__name__}. Tensors and optimizers are found without being passed."
            )


def _whole_number(name: str, given: int, least: int) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral):
        raise TypeError(
            f"{name} counts optimizer steps, so it needs a whole number, not {given!r}."
        )
    if given < least:
        raise ValueError(f"{name} must be at least {least}, but is {given}.")
    return int(given)


def _with_ranks(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    return sorted(path.parent.glob(f"{glob.escape(path.stem)}.rank[0-9]*{path.suffix}")) or [path]
