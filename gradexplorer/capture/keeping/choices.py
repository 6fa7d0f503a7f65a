"""Ranks a step's tensors as they come, since in a large step only the highest are kept."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from gradexplorer.capture.identity.tensors import Tensors, is_small
from gradexplorer.capture.keeping.keeper import Keeper
from gradexplorer.capture.keeping.shelves import ASKED, BATCH, CULPRIT, IDLE, NEAR, ORDINARY
from gradexplorer.model.dataflow import scopes_of
from gradexplorer.model.trace import Call, Flow, Leaf, Node, Stats, Value
from gradexplorer.operations import entry_of, has
from gradexplorer.operations.hazard import figures
from gradexplorer.operations.operands import tensor_at

_SUSPECTS = 8  # of one sort in a step
_STEEP = 1e3  # times, by which one node grows or shrinks a gradient
_HOPS = 4


class Choices:
    def __init__(self, keeper: Keeper, tensors: Tensors, names: tuple[str, ...]) -> None:
        self._keeper, self._tensors, self._names = keeper, tensors, names
        self.unmatched = set(names)
        self._modelled: set[Value] = set()  # untracked, but computed from weights
        self._suspects = Counter[str]()

    def used(self, value: Value, tensor: Tensor, in_part: bool = False) -> None:
        """Before anything can overwrite it."""
        keeper = self._keeper
        if value.ticket in keeper.shelves.current.ranks:
            return
        # A large table is copied once, unless it is forever being written.
        if not in_part or (value.call is None and not value.ticket and self._is_settled(tensor)):
            value.ticket = keeper.take(tensor, _rank_of(value), value.ticket)

    def made(self, call: Call, operands: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        keeper, source = self._keeper, call.inputs[0] if call.inputs else None
        is_modelled = any(map(self._is_modelled, call.inputs))
        for value, tensor in zip(call.inputs, operands, strict=False):
            if not value.ticket and is_small(tensor) and self._tensors.current(tensor) is value:
                self.used(value, tensor)
        for value, tensor in zip(call.outputs, results, strict=True):
            is_read = value.stats is not None and not value.stats.note.startswith("not measured")
            if is_read or (value.leaf is not None and is_small(tensor) and value.stats is None):
                shares = source and (source.memory, source.dtype) == (value.memory, value.dtype)
                base = source.ticket if source and shares else 0
                rank = _rank_of(value, is_modelled and torch.is_grad_enabled())
                value.ticket = keeper.take(tensor, rank, 0, base)
            if is_modelled and not value.requires_grad:
                self._modelled.add(value)
        if is_modelled and torch.is_grad_enabled():
            for value in call.inputs:
                is_data = not self._is_modelled(value) or (
                    value.leaf and value.leaf.placement == "input"
                )
                keeper.want(value.ticket, BATCH if is_data else ORDINARY)
            self._note_loss(call)
        self.suspect(call)
        if self._names:
            self.named([*call.inputs, *call.outputs])

    def named(self, values: Iterable[Value]) -> None:
        for value in values if self._names else ():
            if self._is_asked(value.name, value.library_name, *_modules_of(value)):
                self._keeper.want(value.ticket, ASKED)

    def idle(self, leaf: Leaf, tensor: Tensor, ticket: int) -> int:
        return self._keeper.take(tensor, ASKED if self._is_asked(leaf.name) else IDLE, ticket)

    def gradient(
        self, of: Node | Leaf | None, tensor: Tensor, output_nr: int = 0, source: int = 0
    ) -> int:
        """It ranks with its value. `source` is a gradient of which it may be a view."""
        values = of.values if isinstance(of, Node) else ()
        ranks = [self._keeper.rank_of(v.ticket) for v in values if v.output_nr == output_nr]
        is_asked = self._names and isinstance(of, Leaf) and self._is_asked(of.name)
        return self._keeper.take(tensor, ASKED if is_asked else max([ORDINARY, *ranks]), 0, source)

    def suspect(self, call: Call) -> None:
        """The first NaN or Inf, or a cut. On a device the figures only come later."""
        stats = call.outputs[0].stats if call.outputs else None
        if stats is not None and stats.non_finite:
            before = [value.stats for value in call.inputs if value.stats]
            if not any(each.nan if stats.nan else each.non_finite for each in before):
                self._keeper.shelves.current.is_urgent |= bool(stats.nan)
                if self._may_keep("nan" if stats.nan else "inf"):
                    self.blame(call, CULPRIT if stats.nan or stats.posinf else NEAR)
        elif call.cut and any(v.node for v in call.inputs) and self._may_keep("cut"):
            self.blame(call, NEAR)
        elif _may_blow_up(call) and self._may_keep("slope"):
            self.blame(call, NEAR)  # by its backward, its operand may be gone

    def flowed(self, node: Node, flow: Flow) -> None:
        """While the node still holds what it saved."""
        came = [stats for stats in flow.incoming if stats and stats.measured]
        if not came or node.call is None or not self._keeper.shelves.current.is_crowded:
            return
        for stats in flow.outgoing:
            if stats and (sort := _turn(came[0], stats)) and self._may_keep(sort):
                rank = CULPRIT if sort == "broken" else NEAR
                self.blame(node.call, rank)
                for ticket in flow.tickets:
                    self._keeper.want(ticket, rank)

    def blame(self, call: Call, rank: int) -> None:
        for value in (*call.outputs, *call.inputs):
            self._keeper.want(value.ticket, rank)

    def finish(self) -> None:
        self._modelled.clear()
        self._suspects.clear()

    def _note_loss(self, call: Call) -> None:
        """Keeps the prediction, as it was before it was reshaped for the loss."""
        if has(call, "loss", "average") and call.outputs[0].size == 1 and self._may_keep("loss"):
            value = call.inputs[0]
            for _ in range(_HOPS if has(call, "loss") else 0):
                if value.call and value.call.inputs and has(value.call, "transport"):
                    value = value.call.inputs[0]
            self._keeper.want(value.ticket, NEAR)

    def _is_modelled(self, value: Value) -> bool:
        return value.requires_grad or value.leaf is not None or value in self._modelled

    def _is_settled(self, tensor: Tensor) -> bool:
        store = self._tensors.storages.of(tensor)
        return store.checksums is None and store.writer is None

    def _may_keep(self, sort: str) -> bool:
        self._suspects[sort] += 1
        return self._suspects[sort] <= _SUSPECTS

    def _is_asked(self, *names: str) -> bool:
        """Whole parts of a dotted path count, so "attn" is in "model.h.0.attn.c_proj"."""
        paths = [f".{name.replace('[', '.[')}." for name in names if name]
        wanted = ((asked, f".{asked.replace('[', '.[')}.") for asked in self._names)
        matched = {asked for asked, part in wanted if any(part in path for path in paths)}
        self.unmatched -= matched
        return bool(matched)


def _rank_of(value: Value, is_training: bool = False) -> int:
    if value.samples:
        return BATCH
    return ORDINARY if is_training or value.node is not None else IDLE


def _modules_of(value: Value) -> list[str]:
    scopes = () if value.leaf else scopes_of(value.call)
    return [scope.name for scope in scopes if scope.kind == "module"]


def _may_blow_up(call: Call) -> bool:
    """Whether an operand shows the sign of a derivative that is not finite."""
    if not (call.outputs and call.outputs[0].node):
        return False
    hazards = (hazard for hazard in entry_of(call).hazards if hazard.effect == "slope")
    signs = ((each, figures(tensor_at(call, each.operand))) for each in hazards if each.when(call))
    return any(stats.measured and hazard.sign.holds(stats, call) for hazard, stats in signs)


def _turn(came: Stats, went: Stats) -> str:
    if came.non_finite or not (came.norm and went.measured):
        return ""
    if went.non_finite:
        return "broken"
    return "" if 1 / _STEEP < went.norm / came.norm < _STEEP else "steep" if went.norm else "zero"
