"""Finds the lines of statements that torch never hears of. They locate a fault, and prove none."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_SCHEDULER = re.compile(r"(LR|Plateau|Restarts)$|schedule", re.IGNORECASE)
_STORING = ("append", "appendleft", "extend", "add", "insert", "put", "update")


@lru_cache(maxsize=64)
def lines_that_store(tree: ast.AST | None, name: str) -> tuple[int, ...]:
    """Such as `losses.append(loss)` or `log[step] = loss`."""
    lines = []
    for node in ast.walk(tree) if tree and name else ():
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _STORING:
            stored = node.args
        elif (isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript)) or (
            isinstance(node, ast.AugAssign) and isinstance(node.value, ast.List)
        ):
            stored = [node.value]
        else:
            continue
        if name in _held_by(stored):
            lines.append(node.lineno)
    return tuple(lines)


@lru_cache(maxsize=64)
def lines_of_eval(tree: ast.AST | None, module: str) -> tuple[int, ...]:
    """Those on this module, or else all: a helper knows it by another name."""
    calls = {
        node.lineno: ast.unparse(node.func.value)
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        if node.func.attr == "eval" and not node.args
    }
    return tuple([line for line, receiver in calls.items() if receiver == module] or calls)


@lru_cache(maxsize=64)
def lines_that_schedule(tree: ast.AST | None) -> tuple[tuple[int, ...], ...]:
    """Those that make a scheduler of the learning rate, that step one, and that write a rate."""
    nodes = list(ast.walk(tree)) if tree else []
    made = {
        ast.unparse(node.targets[0]): node.value.lineno
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
        if _SCHEDULER.search(ast.unparse(node.value.func))
    }
    steps = {f"{name}.step" for name in made}
    calls = (node for node in nodes if isinstance(node, ast.Call))
    stepped = tuple(call.lineno for call in calls if ast.unparse(call.func) in steps)
    stores = (n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    written = tuple(node.lineno for node in stores if getattr(node.slice, "value", "") == "lr")
    return tuple(made.values()), stepped, written


@lru_cache(maxsize=64)
def lines_that_set(tree: ast.AST | None, attribute: str) -> tuple[int, ...]:
    """To anything but False."""
    return tuple(
        node.lineno
        for node in _assignments(tree)
        if getattr(node.targets[0], "attr", "") == attribute
        if getattr(node.value, "value", True) is not False
    )


def line_that_makes(
    tree: ast.AST | None, variable: str, lines: range, kind: str, nth: int, by_name: bool
) -> int:
    """In the statement that assigns the variable, else the file's only one, else that statement."""
    own = [node for node in _assignments_by_name(tree).get(variable, ()) if node.lineno in lines]
    inside = _constructions(own[-1]).get(kind, []) if own else []
    if nth < len(inside):
        return inside[nth]
    found = set(inside or _constructions(tree).get(kind, []))
    found = found or {node.lineno for node in own[-1:] if not by_name}
    return found.pop() if len(found) == 1 else 0


def assigns(tree: ast.AST | None, variable: str, lines: range) -> bool:
    return any(node.lineno in lines for node in _assignments_by_name(tree).get(variable, ()))


def line_that_replaces(expression: Any) -> int:
    """The next that gives this expression's variable the value of another, as `total = part`."""
    statement = getattr(expression, "parent", None)
    if not isinstance(statement, ast.Assign):
        return 0
    later = _assignments_by_name(_function_of(statement)).get(ast.unparse(statement.targets[0]), [])
    following = next((node for node in later if node.lineno > statement.lineno), None)
    return following.lineno if following and isinstance(following.value, ast.Name) else 0


def is_returned(node: ast.AST | None, names: list[str]) -> bool:
    """Whether the function around the node returns one of these, alone or in a container."""
    inside = ast.walk(_function_of(node)) if node else ()
    results = [each.value for each in inside if isinstance(each, ast.Return) and each.value]
    return any(name in names for name in _held_by(results))


def _function_of(node: Any) -> ast.AST:
    while not isinstance(node, ast.FunctionDef | ast.Module):
        node = node.parent
    return node


def _assignments(tree: ast.AST | None) -> list[ast.Assign]:
    found = (node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.Assign))
    return sorted(found, key=lambda node: node.lineno)


@lru_cache(maxsize=256)
def _assignments_by_name(tree: ast.AST | None) -> dict[str, list[ast.Assign]]:
    found: dict[str, list[ast.Assign]] = {}
    for node in _assignments(tree):
        target = node.targets[0]
        for each in target.elts if isinstance(target, ast.Tuple) else [target]:
            found.setdefault(ast.unparse(each), []).append(node)
    return found


@lru_cache(maxsize=256)
def _constructions(tree: ast.AST | None) -> dict[str, list[int]]:
    """The lines of the calls, by the last name of what they call."""
    calls = (node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.Call))
    found: dict[str, list[int]] = {}
    for call in sorted(calls, key=lambda call: call.lineno):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        found.setdefault(name, []).append(call.lineno)
    return found


def _held_by(expressions: list[ast.expr]) -> Iterator[str]:
    for each in expressions:
        if isinstance(each, ast.Tuple | ast.List):
            yield from _held_by(each.elts)
        elif isinstance(each, ast.Dict):
            yield from _held_by(each.values)
        else:
            yield ast.unparse(each)
