"""Leaves out the elements of inputs and labels, and of the tensors in which they show through.

`x + bias` may equal `x`, and so may the first weight's gradient. That of a prediction tells its
label. Their figures and a checksum stay, so that they still compare.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from gradexplorer.model.axes import Oddity, Profile
from gradexplorer.model.checksum import checksum_of
from gradexplorer.model.dataflow import is_weight
from gradexplorer.model.summaries import tickets_of
from gradexplorer.model.trace import (
    Backward,
    Burden,
    Call,
    Leaf,
    Remnant,
    Stats,
    Step,
    Trace,
    Value,
)
from gradexplorer.operations import Trait, entry_of, has
from gradexplorer.storage.tables import Rows

_FEW = 4  # elements, which their minimum, maximum, mean and norm would give away
_LAYERS: tuple[Trait, ...] = "layer", "recurrent", "sequence", "looks-up"
_NOTE = "its elements were left out of the file"


def leave_out(rows: Rows) -> None:
    calls = sorted(rows[Call], key=lambda call: call.time)
    has_parameters = any(leaf.is_parameter for leaf in rows[Leaf])
    inputs = {leaf for leaf in rows[Leaf] if not is_weight(leaf, has_parameters)}
    data = {value for value in rows[Value] if _is_brought_in(value, inputs)}
    telling = set(data)
    for call in calls:
        results = [value for value in call.outputs if value.leaf is None]
        if call.inputs and data.issuperset(call.inputs):
            data.update(results)
            telling.update(results)
        elif not _mixes(call, telling):
            telling.update(results)
        if has(call, "brings-data") or entry_of(call).cut == "constructor":
            call.constants = tuple(  # without the list of `torch.tensor([...])`
                (key, given)
                for key, given in call.constants
                if key not in (0, "data") and not isinstance(given, tuple)
            )
    gradients = set(_telling_gradients(rows, calls, telling))
    idle = (state.idle for step in rows[Step] for x, state in step.leaves.items() if x in inputs)
    left = (each for each in rows[Remnant] if each.kind == "buffer" or each.leaf in inputs)
    given = {*(value.stats for value in data), *idle, *(leaf.final for leaf in inputs)}
    revealing = {*given, *gradients, *(e.stats for e in left), *(v.stats for v in telling)}
    of_leaves = {stats for backward in rows[Backward] for stats in backward.arrived.values()}
    for trace in rows[Trace]:
        for ticket, stats in (each for step in trace.steps for each in tickets_of(step)):
            if stats in revealing and ticket in trace.profiles:
                _blur(trace.profiles[ticket], stats in given or stats in of_leaves)
    for burden in rows[Burden]:
        burden.outlier = None
    for stats in revealing:
        if stats is not None and stats.measured:
            _strip(stats, is_given=stats in given)


def _is_brought_in(value: Value, inputs: set[Leaf]) -> bool:
    if value.leaf is not None:
        return value.leaf in inputs
    return value.node is None and not (value.call and value.call.inputs)


def _mixes(call: Call, telling: set[Value]) -> bool:
    """Whether its result is a layer's or a sum over the telling operands, or it has none."""
    sizes = [value.size for value in call.inputs if value in telling]
    if not sizes or has(call, *_LAYERS):
        return True
    return not has(call, "transport") and all(value.size < min(sizes) for value in call.outputs)


def _telling_gradients(
    rows: Rows, calls: list[Call], telling: set[Value]
) -> Iterator[Stats | None]:
    """Those that a call makes from telling operands, back to the first layer that sums them."""
    reached: set[Value] = set()
    marked: set[Call | None] = set()
    for call in reversed(calls):
        is_direct = not telling.isdisjoint(call.inputs)
        if is_direct or not reached.isdisjoint(call.outputs):
            marked.add(call)
            goes_on = not has(call, *_LAYERS)
            reached.update(v for v in call.inputs if goes_on or v.leaf or v in telling)
    leaves = {value.leaf for value in reached}
    for backward in rows[Backward]:
        yield from (stats for leaf, stats in backward.arrived.items() if leaf in leaves)
        for node, flow in backward.flows.items():
            yield from (*flow.incoming, *flow.outgoing) if node.call in marked else ()
    for step in rows[Step]:
        for leaf in leaves.intersection(step.leaves):
            yield from (step.leaves[leaf].before, step.leaves[leaf].grad) if leaf else ()
    yield from (each.stats for each in rows[Remnant] if each.kind == "grad" and each.leaf in leaves)


def _blur(profile: Profile, is_direct: bool) -> None:
    """Where a gradient is large, or is not zero, may be a label or a token."""

    def is_harmless(oddity: Oddity) -> bool:
        is_wide = math.prod(profile.shape) > _FEW * profile.shape[oddity.axis]
        is_a_block = oddity.kind == "zero" and len(oddity.runs) == 1 and is_wide
        return oddity.kind in ("nan", "inf") or (is_a_block and not is_direct)

    profile.oddities, profile.axes = tuple(filter(is_harmless, profile.oddities)), ()


def _strip(stats: Stats, is_given: bool) -> None:
    """A single number that the model computed, such as the loss, stays."""
    if stats.count <= 1 and not is_given:
        return
    stats.checksum = checksum_of(stats) if stats.count > _FEW else None
    stats.ordered, stats.sample = stats.ordered and stats.checksum is not None, ()
    stats.note = stats.note or _NOTE
    if stats.count <= _FEW:
        stats.min = stats.max = stats.mean = stats.std = None
    if stats.count <= _FEW and is_given:
        stats.norm, stats.zeros, stats.measured = 0.0, None, bool(stats.non_finite)
