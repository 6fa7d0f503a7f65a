"""The text that a piece of the user's code was compiled from.

Python keeps no source, and a file may be saved again while its code runs. So files are read early,
and a text is used only if the code's instructions fit it. Without one, nothing is quoted.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import linecache
import sys
import tokenize
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import CodeType, FrameType, ModuleType

import executing

from gradexplorer.capture.source.authors import author_of
from gradexplorer.capture.source.cells import timed_lines

Lines = tuple[str, ...]

_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_DEREF")
_MAX_VERSIONS = 4
_VERSIONS: defaultdict[str, deque[Lines]] = defaultdict(lambda: deque(maxlen=_MAX_VERSIONS))
_SEEN_MODULES: set[str] = set()


class Text(executing.Source):
    """Source lines with their syntax. The compiler saw each without its first `indent` columns."""

    def __init__(self, filename: str, lines: Lines, indent: int = 0) -> None:
        margin = " " * indent
        super().__init__(filename, [line.removeprefix(margin) for line in lines])
        self.shown, self.indent = lines, indent

    @classmethod
    def for_frame(cls, frame: FrameType, use_cache: bool = True) -> Text:
        linecache.lazycache(frame.f_code.co_filename, frame.f_globals)  # as for a zipped module
        return text_of(frame.f_code)

    def fits(self, code: CodeType) -> bool:
        return self.tree is not None and not any(map(self._contradicts, dis.get_instructions(code)))

    def _contradicts(self, instruction: dis.Instruction) -> bool:
        """Compilers and pytest add instructions of their own, so only a clear mismatch counts."""
        if instruction.positions is None:
            return False
        first, last, start, end = instruction.positions
        if start is None or end is None:
            return False
        node = self._expressions.get((first, last, start, end))
        operation, value = instruction.opname, instruction.argval
        if operation in _LOADS:  # a store may be the compiler's, as after `except ... as error`
            if not (_is_plain_name(value) and first == last and end - start == len(value)):
                return False
            return not (isinstance(node, ast.Name) and node.id == value)
        if operation in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(node, ast.Attribute):
            return not value.endswith(node.attr)  # a private name gains its class's
        if operation in ("LOAD_CONST", "LOAD_SMALL_INT") and isinstance(node, ast.Constant):
            return type(value) in (int, float) and value != node.value
        if operation == "BINARY_OP" and isinstance(node, ast.BinOp):
            return f" {instruction.argrepr} " not in ast.unparse(ast.BinOp(_ANY, node.op, _ANY))
        return False

    @cached_property
    def _expressions(self) -> dict[tuple[int | None, ...], ast.expr]:
        return {
            (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset): node
            for node in ast.walk(self.tree or _ANY)
            if isinstance(node, ast.Name | ast.Attribute | ast.Constant | ast.BinOp)
        }


_ANY = ast.Name("_", ast.Load())


def _is_plain_name(value: object) -> bool:
    return isinstance(value, str) and value.isascii() and value.isidentifier() and "__" not in value


def read_new_modules() -> None:
    """Keep the text of the user's modules that have been imported since the last call."""
    main = _file_of(sys.modules.get("__main__"))  # a launcher replaces it under the same name
    if main and main not in _VERSIONS:
        _read_file(main)
    modules = sys.modules.copy()
    for name in modules.keys() - _SEEN_MODULES:
        if (filename := _file_of(modules[name])).endswith(".py") and author_of(filename) == "user":
            _read_file(filename)
    _SEEN_MODULES.update(modules)


def text_of_cell(filename: str) -> Text:
    return _parsed(filename, tuple(linecache.getlines(filename)))


def text_of(code: CodeType) -> Text:
    return _text_of(code, id(code))


@lru_cache(maxsize=1024)
def _text_of(code: CodeType, _identity: int) -> Text:  # code from two texts may be equal
    filename = code.co_filename
    fitting = (text for text in _candidates(code, filename) if text.fits(code))
    return next(fitting, None) or Text(filename, ())


def _candidates(code: CodeType, filename: str) -> Iterator[Text]:
    """Newest first, since a reloaded module may still fit the text that it had before."""
    _keep(filename, tuple(linecache.getlines(filename)))  # all there is of a cell
    _keep(filename, timed_lines(filename))
    _read_file(filename)
    versions = list(_VERSIONS[filename])
    for lines in versions:
        yield _parsed(filename, lines)
    for lines in versions:
        tree = _parsed(filename, lines).tree
        for statement in tree.body if tree else ():
            yield from _excerpts(code, statement, lines)


def _excerpts(code: CodeType, statement: ast.stmt, lines: Lines) -> Iterator[Text]:
    """Other ways in which the compiler may have seen one of a file's top-level statements."""
    filename, first, last = code.co_filename, _first_line(statement), statement.end_lineno or 0
    for node in ast.walk(statement):  # an edit above it has moved the function
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            above = first - 1 + code.co_firstlineno - _first_line(node)
            yield _parsed(filename, ("\n",) * above + lines[first - 1 : last])
    running = (line for _, _, line in code.co_lines() if line)
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.With) and any(
        first <= line <= last for line in running
    ):  # marimo compiles a cell's body on its own
        above, indent = _first_line(statement.body[0]) - 1, statement.body[0].col_offset
        yield _parsed(filename, ("\n",) * above + lines[above:last], indent)


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


@lru_cache(maxsize=256)
def _parsed(filename: str, lines: Lines, indent: int = 0) -> Text:
    return Text(filename, lines, indent)


def _file_of(module: object) -> str:
    if not issubclass(type(module), ModuleType):
        return ""
    # Asked in the usual way, a lazy module would load.
    filename = object.__getattribute__(module, "__dict__").get("__file__")
    return filename if isinstance(filename, str) else ""


def _read_file(filename: str) -> None:
    with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(filename) as file:
        _keep(filename, tuple(file))


def _keep(filename: str, lines: Lines) -> None:
    versions = _VERSIONS[filename]
    if lines in versions:  # an edit may have been undone
        versions.remove(lines)
    if lines:
        versions.appendleft(lines)


read_new_modules()  # a script may prepare for minutes between its imports and its block
