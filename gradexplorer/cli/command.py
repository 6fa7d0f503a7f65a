"""The `gradexplorer` command: record an unedited program, or open saved records."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TextIO, cast

import gradexplorer as gx
from gradexplorer import compared
from gradexplorer.block import Block
from gradexplorer.cli import launch, termination
from gradexplorer.cli.announcer import Announcer
from gradexplorer.cli.outlets import FORMATS, Outlet, say, shows_colour
from gradexplorer.files import check_writable
from gradexplorer.options import CaptureOptions, add_capture_flags, capture_options
from gradexplorer.views import contrast_text

_USAGE = """\
gradexplorer [options] script.py [args ...]
       gradexplorer [options] -m module [args ...]
       gradexplorer [options] --diff | --fix script.py [args ...]
       gradexplorer [options] record.json [record.json ...]
       gradexplorer [options] --compare before.json after.json"""
_DEFAULT_STEM = "gradexplorer-report"
_COMPARISON_PAGE = "gradexplorer-comparison.html"
_SUFFIXES = (".html", ".json", ".svg", ".png")
_OUT_OF_SIGHT = (
    "gradexplorer: only the program's main thread is recorded. If it trains in another thread or\n"
    "process, as with mp.spawn, put `with gx.capture()` there and run it with python."
)


def main() -> NoReturn:
    parser = _parser()
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    command = flags.command[1:] if flags.command[:1] == ["--"] else flags.command
    if flags.compare:
        _compare_records(parser, flags, command)
    if not command:
        parser.error("name a script, a module after -m, or a saved record")
    if flags.diff or flags.fix:
        _fix_program(parser, flags, command)
    if flags.time_limit is not None:
        parser.error("--time-limit applies to the trials of --diff and --fix")
    if not flags.module and Path(command[0]).suffix.lower() == ".json":
        _open_records()
    _record_program(command[0], command[1:], flags)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gradexplorer",
        usage=_USAGE,
        description="Run a PyTorch program, say where its gradients go wrong, and write a report.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=gx.__version__)
    parser.add_argument("-m", dest="module", action="store_true", help="run a module, as python -m")
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        metavar="FILE",
        help=f"the file to write: {', '.join(_SUFFIXES)}; may be repeated "
        f"(default: {_DEFAULT_STEM}.html and .json, or one .json for each rank under torchrun)",
    )
    parser.add_argument(
        "--output-format",
        choices=FORMATS,
        default="full",
        help="how the findings are printed: json and github go to standard output",
    )
    parser.add_argument(
        "--data",
        action="store_true",
        help="also write the elements of inputs and labels into the files",
    )
    parser.add_argument(
        "--compare",
        nargs=2,
        metavar=("BEFORE", "AFTER"),
        help=f"say where two saved records first differ, and write {_COMPARISON_PAGE}",
    )
    parser.add_argument(
        "--fail-on-findings",
        action="store_true",
        help="exit with 1 on an error or a warning, even if the program succeeded; "
        "with --compare, unless the runs agree",
    )
    fixing = parser.add_mutually_exclusive_group()
    fixing.add_argument(
        "--diff",
        action="store_true",
        help="run the program again with each fix, and print the one that cures as a patch",
    )
    fixing.add_argument("--fix", action="store_true", help="as --diff, and write it to the source")
    parser.add_argument(
        "--time-limit",
        type=_seconds,
        metavar="SECONDS",
        help="for each trial of a fix (default: 30, or three times as long as the first run)",
    )
    add_capture_flags(parser)
    return parser


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1e6:
            return float(text)
    raise argparse.ArgumentTypeError(f"needs a number of seconds above 0, not {text!r}")


def _fix_program(
    parser: argparse.ArgumentParser, flags: argparse.Namespace, command: list[str]
) -> NoReturn:
    from gradexplorer.cli import fixing, trial

    if flags.output or flags.data or flags.output_format != "full":
        parser.error("--diff and --fix give a patch, and no report: leave out the output options")
    if os.environ.get("WORLD_SIZE", "1") != "1":
        parser.error("--diff and --fix run one process, so start them without torchrun")
    if not flags.module and Path(command[0]).suffix.lower() == ".json":
        parser.error("--diff and --fix need the program itself, and not a record of it")
    if not flags.module:  # to find a module may run its package
        own_path = sys.path.copy()
        _prepare(command[0], command[1:], False)
        sys.path = own_path
    plan = trial.Plan(command, flags.module, capture_options(flags))
    try:
        sys.exit(fixing.fix(plan, flags.fix, flags.time_limit))
    except fixing.Refusal as refusal:
        _refuse(str(refusal))
    except KeyboardInterrupt as interrupt:
        launch.end_with(interrupt)


def _open_records() -> NoReturn:
    # Parsed again because records have no arguments of their own: options may come after them.
    parser = _parser()
    parser.add_argument("records", nargs="+")
    flags = parser.parse_intermixed_args()
    if flags.compare:
        _compare_records(parser, flags, flags.records)
    _refuse_capture_flags(parser, flags)
    outputs = _checked_outputs(flags.output or [f"{_DEFAULT_STEM}.html"])
    sys.exit(_deliver(_load(*flags.records), outputs, Outlet(flags.output_format, False), flags))


def _compare_records(
    parser: argparse.ArgumentParser, flags: argparse.Namespace, rest: list[str]
) -> NoReturn:
    if rest or flags.module or flags.diff or flags.fix:
        parser.error("--compare takes two saved records, and nothing else to run or open")
    if flags.output_format != "full":
        parser.error("--output-format applies to the findings of one run, not to --compare")
    _refuse_capture_flags(parser, flags)
    outputs = _checked_outputs(flags.output or [_COMPARISON_PAGE], compared.SUFFIXES)
    for name in flags.compare:
        if Path(name).suffix.lower() != ".json":
            _refuse(f"{name} is not a .json record. Record a script with: -o run.json script.py")
    try:
        comparison = gx.compare(*map(_load, flags.compare))
    except ValueError as error:
        _refuse(str(error))
    say(contrast_text.render(comparison._contrast, shows_colour(sys.stdout)), sys.stdout)
    failed = flags.fail_on_findings and not comparison._contrast.same
    sys.exit(_write(comparison, outputs, sys.stdout, flags.data) or int(failed))


def _refuse_capture_flags(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> None:
    if capture_options(flags) != capture_options(_parser().parse_args([])):
        parser.error("flags such as --no-stats and --every apply to recording, not to a record")


def _load(*records: str) -> gx.Run:
    try:
        return gx.load(*records)
    except OSError as error:
        _refuse(f"cannot read {error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        _refuse(str(error))


def _record_program(target: str, arguments: list[str], flags: argparse.Namespace) -> NoReturn:
    # Only records can be put together afterwards, so that is what ranks write.
    suffixes = [".json", ".html"] if os.environ.get("WORLD_SIZE", "1") == "1" else [".json"]
    outputs = _checked_outputs(flags.output or [_DEFAULT_STEM + suffix for suffix in suffixes])
    own_path = sys.path.copy()
    outlet, process = Outlet(flags.output_format, True), os.getpid()
    program = _prepare(target, arguments, flags.module)

    def report(run: gx.Run) -> int:
        launch.flush_output()
        with launch.apart_from_program(own_path):
            return _deliver(run, outputs, outlet, flags)

    with contextlib.ExitStack() as afterwards:
        run, ending = _capture(program, capture_options(flags), report, afterwards)
        launch.print_traceback(ending)
        if os.getpid() == process:  # not a child that the program forked
            if _ended_well(ending) and _saw_no_backward(run):
                launch.flush_output()
                say(_OUT_OF_SIGHT, outlet.remarks)
            status = report(run)
            if _ended_well(ending):
                ending = SystemExit(status)
    launch.end_with(ending)


def _ended_well(ending: BaseException) -> bool:
    return isinstance(ending, SystemExit) and ending.code in (None, 0)


def _saw_no_backward(run: gx.Run) -> bool:
    steps = (step for trace in run._report.traces for step in trace.steps)
    return not run.findings and not any(step.passes for step in steps)


def _prepare(target: str, arguments: list[str], is_module: bool) -> launch.Program:
    """A program that cannot start ends here, so that an earlier report stays as it is."""
    if not is_module and Path(target).suffix.lower() == ".ipynb":
        _refuse(f"{target} is a notebook. Put %%gradexplorer at the top of a cell instead.")
    if not is_module and Path(target).suffix.lower() in _SUFFIXES:
        _refuse(f"{target} is neither a script nor a .json record. To write it, put -o before it.")
    try:
        return (launch.module if is_module else launch.script)(target, arguments)
    except OSError as error:
        _refuse(f"cannot read {error.filename or target}: {error.strerror or error}")
    except ImportError as error:
        _refuse(f"cannot run {target}: {error}")
    except Exception as error:  # a syntax error, or one in the module's package
        launch.print_traceback(error)
        launch.end_with(error)


def _capture(
    program: launch.Program,
    options: CaptureOptions,
    report: Callable[[gx.Run], int],
    afterwards: contextlib.ExitStack,
) -> tuple[gx.Run, BaseException]:
    """The run, and the exception that should end the process. On SIGTERM it reports and dies."""
    ending: BaseException = SystemExit(0)
    own_notes: list[str] = []
    own_args: tuple[object, ...] = ()
    block, stream = cast(Block, gx.capture(**options)), sys.stderr
    announcer = Announcer(lambda message: say(message, stream))
    block.watcher = announcer

    def report_now(stop: termination.Terminated) -> None:
        announcer.close()
        block.__exit__(type(stop), stop, stop.__traceback__)
        report(run)

    try:
        with block as run, contextlib.closing(announcer):
            try:
                termination.before_dying(report_now)
                program()
            except BaseException as error:
                ending, own_args = error, error.args
                own_notes = list(getattr(error, "__notes__", ()))
                if not _ended_well(error):
                    raise
            finally:
                afterwards.enter_context(termination.ignored())
    except BaseException as error:
        if error is not ending:
            raise
        # capture added the diagnosis to the exception, but it is about to be printed anyway.
        if isinstance(error, FloatingPointError):
            error.args = own_args
        vars(error)["__notes__"] = own_notes
    return run, ending


def _checked_outputs(names: list[str], suffixes: tuple[str, ...] = _SUFFIXES) -> list[Path]:
    """Checked before the program runs, which may take hours and may change directory."""
    for name in names:
        if Path(name).suffix.lower() not in suffixes:
            _refuse(f"cannot write {name}: its suffix must be one of {', '.join(suffixes)}")
        try:
            check_writable(name)
        except OSError as error:
            _refuse(f"cannot write {name}: {error.strerror}")
    return [Path(name).absolute() for name in names]


def _deliver(run: gx.Run, outputs: list[Path], outlet: Outlet, flags: argparse.Namespace) -> int:
    """Print the findings, write the files and return an exit status."""
    outlet.tell(run._report)
    failed = flags.fail_on_findings and any(f.severity != "note" for f in run.findings)
    return _write(run, outputs, outlet.remarks, flags.data) or int(failed)


def _write(result: gx.Run | gx.Comparison, outputs: list[Path], stream: TextIO, data: bool) -> int:
    status = 0
    # Records first: drawing is slower, and can be done later from a record.
    for output in sorted(outputs, key=lambda output: output.suffix.lower() != ".json"):
        try:
            say(f"gradexplorer: wrote {result.save(output, data)}", stream)
        except KeyboardInterrupt as interrupt:
            say(f"gradexplorer: interrupted while writing {output}", stream)
            launch.end_with(interrupt)
        except Exception as error:  # the other files must still get out
            say(f"gradexplorer: could not write {output}: {error}", stream)
            status = 2
    return status


def _refuse(message: str) -> NoReturn:
    print(f"gradexplorer: {message}", file=sys.stderr)
    sys.exit(2)
