"""Walks back from a value that depend on what each operation is like."""

from __future__ import annotations

from collections.abc import Iterable

from gradexplorer.model.trace import Call, Value
from gradexplorer.operations.lookup import has


def has_past(value: Value) -> bool:
    """False for a parameter that was only updated, frozen or thawed since the last step."""
    call, leaf = value.call, value.leaf
    if call is None or leaf is None:
        return call is not None
    through_view = len(call.inputs) == 1 and call.op.endswith("_") and value not in call.outputs
    is_own = through_view or (call.inputs and call.inputs[0].leaf is leaf)
    adjusted = is_own and not has(call, "replaces")
    return call.kind != "update" and not adjusted


def batch_of(values: Iterable[Value]) -> Value | None:
    """Whose samples their first dimension counts: a loader's batch, else the shortest data."""
    queue = [value for value in values if _rows(value) and not _is_parameter(value)]
    seen, found = set(queue), None
    for value in queue:
        if value.samples:
            return value
        if not value.node and (found is None or _rows(value) < _rows(found)):
            found = value
        for source in value.call.inputs if value.call else ():
            if source not in seen and _keeps_rows(source, value):
                seen.add(source)
                queue.append(source)
    return found or next(iter(queue), None)


def _rows(value: Value) -> int:
    return value.shape[0] if value.shape else 0


def _is_parameter(value: Value) -> bool:
    return value.leaf is not None and value.leaf.is_parameter


def _keeps_rows(source: Value, result: Value) -> bool:
    call, rows = result.call, _rows(source)
    if call is None or not rows or _is_parameter(source):
        return False
    if rows != _rows(result):  # as (batch, positions) becomes (batch * positions)
        is_flattened = has(call, "regroups") or call.op == "flatten"
        return is_flattened and _rows(result) % rows == 0 and bool(rows > 1 or source.samples)
    if has(call, "indexes"):
        return source is call.inputs[0] and dict(call.constants).get(1) in (":", "...")
    if not has(call, "reorders", "shuffles"):
        return True
    first, dims = (0, -len(source.shape or ())), _numbers_in(call)
    if call.op == "permute":
        return bool(dims) and dims[0] in first
    return bool(dims) and not any(dim in first for dim in dims)


def _numbers_in(call: Call) -> list[int]:
    given = (each if isinstance(each, tuple) else (each,) for _, each in call.constants)
    return [item for each in given for item in each if type(item) is int]
