"""Asks a live graph for what it saved, as a backward pass would, and notes what is amiss."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from traceback import walk_tb
from typing import Any

from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.identity.leaves import shape_of
from gradexplorer.capture.identity.tensors import grad_fn_of
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.source.authors import author_of
from gradexplorer.capture.torch_api import internals
from gradexplorer.capture.torch_api.errors import failure_of
from gradexplorer.model.dataflow import nodes_behind
from gradexplorer.model.trace import Damage, Node, Stats

_RESULT = "result"


def damage_behind(root: Tensor, parts: Parts) -> tuple[Damage, ...]:
    if not internals.TELLS_PACKED:
        parts.gaps.not_observed("This torch is too old for its saved tensors to be read safely.")
        return ()
    found: list[Damage] = []
    saved: list[tuple[Node, str, Tensor]] = []
    for live in _in_running_order(root):
        node = parts.tensors.nodes.find(live)
        for slot in internals.saveable_names(type(live)) if node else ():
            assert node is not None
            try:
                saved += [(node, slot, tensor) for tensor in internals.unpacked(live, slot)]
            except RuntimeError as error:
                failure = failure_of(error, 0, None)
                if failure.refusal == "graph-freed":
                    found.append(Damage(node, "freed", slot))
                elif failure.refusal == "saved-tensor-modified":
                    found.append(Damage(node, "modified", slot, shape=failure.shape))
                    _identify(
                        found[-1], dict(internals.saved_tensors(live, (slot,))).get(slot), parts
                    )
    # Backward meets the last of each first.
    last = {each.kind: each for each in found}
    if "freed" in last:
        last["freed"].is_fatal = _was_refused(root) or _is_built_on(last["freed"].node, saved)
    return (*last.values(), *_first_non_finite(saved, parts))


def _in_running_order(root: Tensor) -> list[Any]:
    queue = [node for node in [grad_fn_of(root)] if node is not None]
    seen = set(queue)
    for node in queue:
        following = {each for each, _ in node.next_functions if each is not None} - seen
        seen |= following
        queue += following
    return sorted(queue, key=internals.sequence_nr)


def _first_non_finite(saved: list[tuple[Node, str, Tensor]], parts: Parts) -> Iterator[Damage]:
    """An Inf may be a mask, so it only counts where no NaN was saved."""
    measured = [(each, parts.meter.measure(each[2].detach())) for each in saved]
    parts.meter.flush()
    broken = [pair for pair in measured if pair[1].nan] or [p for p in measured if p[1].inf]
    if broken:
        node = broken[0][0][0]
        own = [pair for pair in broken if pair[0][0] is node]
        (_, slot, tensor), stats = min(own, key=lambda pair: pair[0][1].startswith(_RESULT))
        counts = Stats(stats.count, True, 0.0, stats.nan, stats.posinf, stats.neginf)  # no data
        damage = Damage(node, "non-finite", slot, stats=counts)
        _identify(damage, tensor, parts)
        yield damage


def _identify(damage: Damage, tensor: object, parts: Parts) -> None:
    """By the weight or the variable that has its memory."""
    if not isinstance(tensor, Tensor):
        return
    damage.shape, memory = shape_of(tensor), internals.storage_id(tensor)
    leaves = (x for t, x in parts.tensors.leaves.alive() if internals.storage_id(t) == memory)
    named = [pair for pair in parts.names.variables() if internals.storage_id(pair[1]) == memory]
    damage.leaf = next(leaves, None)
    damage.name, now = (damage.leaf.name, None) if damage.leaf else next(iter(named), ("", tensor))
    if damage.kind == "modified" and now is not None and (writer := grad_fn_of(now)) is not None:
        damage.writer = type(writer).__name__


def _is_built_on(freed: Node, saved: list[tuple[Node, str, Tensor]]) -> bool:
    """Whether a part that has had no backward pass leads into the freed one."""
    return freed in nodes_behind(node for node, _, _ in saved)


def _was_refused(root: Tensor) -> bool:
    """Whether the exception at hand, or a notebook's last, is torch's refusal of this graph."""
    error = sys.exception() or getattr(sys, "last_value", None)
    if error is None or failure_of(error, 0, None).refusal != "graph-freed":
        return False
    frames = (
        f for f, _ in walk_tb(error.__traceback__) if author_of(f.f_code.co_filename) == "torch"
    )
    return any(root is each for frame in frames for each in tensors_in([*frame.f_locals.values()]))
