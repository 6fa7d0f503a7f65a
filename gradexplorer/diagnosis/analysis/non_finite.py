"""Follows NaN and Inf back to where they began, among values and among gradients."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial

from gradexplorer.diagnosis.analysis.evidence import MAX_CAUSES, sent_by
from gradexplorer.model.dataflow import ancestors, inputs_of, nodes_behind, path_to_root, time_of
from gradexplorer.model.trace import Backward, Call, Leaf, Node, Stats, Value
from gradexplorer.operations import has
from gradexplorer.operations.lineage import has_past


def is_bad(stats: Stats | None) -> bool:
    return stats is not None and stats.non_finite > 0


def is_broken(value: Value) -> bool:
    return is_bad(value.stats)


def has_nan(value: Value) -> bool:
    return value.stats is not None and value.stats.nan > 0


def touches_broken(call: Call | None) -> bool:
    return call is not None and any(map(is_broken, (*call.inputs, *call.outputs)))


def origins_of(ends: list[Value]) -> list[tuple[Value, ...]]:
    """The way to these values from each line at which a NaN or Inf began anew, earliest first."""
    fed: dict[Value, Value | None] = dict.fromkeys(ends)
    queue, origins, conversions = list(fed), [], []
    for value in queue:
        sources = list(filter(is_broken, inputs_of(value)))
        if has_nan(value) and any(map(has_nan, sources)):
            sources = list(filter(has_nan, sources))
        elif has_nan(value) and sources:
            conversions.append(value)
        if not sources:
            origins.append(value)
        for source in sources:
            if source not in fed:
                fed[source] = value
                queue.append(source)
    accidents = [value for value in origins if not is_mask(value)]
    accidents = [value for value in accidents if not _is_stale(value)] or accidents
    chosen = _independent(accidents) or [
        min(conversions, key=time_of, default=None) or max(origins, key=time_of)
    ]
    return [path_to_root(value, fed) for value in chosen]


def _independent(origins: list[Value]) -> list[Value]:
    """One for each line, unless an earlier one led to it, as through a mask that NaN emptied."""
    by_line: dict[object, Value] = {}
    for value in sorted(origins, key=time_of):
        by_line.setdefault(value.call and value.call.site, value)
    first, later = list(by_line.values())[:1], list(by_line.values())[1:MAX_CAUSES]
    return first + [
        v for v in later if ancestors(inputs_of(v), has_past).keys().isdisjoint(origins)
    ]


def is_mask(value: Value) -> bool:
    """An infinity that the program wrote on purpose."""
    call, stats = value.call, value.stats
    if stats is None or stats.nan:
        return False
    if call is None:
        return not stats.posinf and value.leaf is None and stats.norm == 0
    return has(call, "transport", "fills") and has_infinite_constant(call)


def has_infinite_constant(call: Call) -> bool:
    groups = (given if isinstance(given, tuple) else (given,) for _, given in call.constants)
    return any(isinstance(c, float) and not math.isfinite(c) for group in groups for c in group)


def _is_stale(value: Value) -> bool:
    """Whether it may only show what lay in memory from `torch.empty`."""
    unmeasured = ancestors(inputs_of(value), lambda v: bool(v.stats and not v.stats.measured))
    return any(has(source.call, "uninitialised") for source in unmeasured)


def broken_leaves(backward: Backward) -> list[Leaf]:
    return [leaf for leaf, gradient in backward.arrived.items() if gradient.non_finite]


def gradient_origins(backward: Backward) -> list[Node]:
    """The nodes that turned a finite gradient into NaN or Inf in a leaf, as they ran."""
    leads = {leaf.node for leaf in broken_leaves(backward)}
    origins = []
    for node, flow in reversed(backward.flows.items()):
        if not leads.isdisjoint(_badly_fed(backward, node)):
            leads.add(node)
            if not any(map(is_bad, flow.incoming)):
                origins.append(node)
    return origins[::-1]


def spread_from(backward: Backward, origins: Iterable[Node]) -> list[Node]:
    """These nodes and all that their NaN or Inf went on to, nearest first."""
    return nodes_behind(origins, partial(_badly_fed, backward))


def _badly_fed(backward: Backward, node: Node) -> list[Node]:
    return [following for following, gradient in sent_by(backward, node) if is_bad(gradient)]
