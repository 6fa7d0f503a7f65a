"""What each leaf is for, decided once. No kind guesses that for itself.

trained   An optimizer holds it, or it is updated by hand. In a block with no update, any weight.
follower  It is written from other weights, as a target network or an average is.
fixed     The program shows that it is not meant to move.
input     It is data, and its gradient is wanted or is a by-product.
unknown   It gets gradients beside weights that train, and nothing is done with them.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache, cached_property
from itertools import pairwise
from typing import Literal

from gradexplorer.diagnosis.analysis.evidence import (
    BackwardPass,
    Evidence,
    in_eval_mode,
    size_of,
    trains_in_eval_mode,
)
from gradexplorer.model.dataflow import ancestors, inputs_of, nodes_behind, path_to_root
from gradexplorer.model.trace import Leaf, Value
from gradexplorer.operations import has
from gradexplorer.operations.lineage import has_past

Role = Literal["trained", "follower", "fixed", "input", "unknown"]

_BACKBONE = 2  # a backbone has at least half as many weights as what trains on top of it


def roles_of(evidence: Evidence) -> dict[Leaf, Role]:
    roles = _Roles(evidence)
    return {leaf: roles.of(leaf) for leaf in dict.fromkeys([*evidence.leaves, *evidence.held])}


class _Roles:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._held, leaves = evidence, evidence.held, evidence.leaves
        by_hand = {x for x in leaves if x.chain.whole or x.chain.broken} - self._held
        self._by_hand, self._updated = by_hand, evidence.stepped | by_hand
        self._sources = {leaf.source for leaf in leaves}
        self._libraries = {x.owner for x in leaves if x.passes and x.placement == "library"}
        self._models: defaultdict[object, list[Leaf]] = defaultdict(list)
        for leaf in leaves:
            self._models[leaf.owner].append(leaf)
        self._behind_a_loss = {value.leaf for value in evidence.trained_on}
        self._trains_a_layer = any(leaf.module for leaf in self._updated)
        self._judges, self._has_backbone = cache(self._is_judge), cache(self._leaves_out_a_backbone)

    def of(self, leaf: Leaf) -> Role:
        if leaf.source and leaf.updates and not leaf.chain.whole:
            return "follower"
        if not (leaf.trainable or leaf.passes or leaf.chain.whole):
            return "trained" if leaf in self._held and self._is_meant_to_thaw(leaf) else "fixed"
        if not leaf.passes and leaf.owner in self._libraries and self._is_spare(leaf):
            return "fixed"
        if leaf in self._updated or (leaf in self._held and leaf.used):
            return "trained"
        if not leaf.passes:
            return "trained" if self._awaits_a_gradient(leaf) else "fixed"
        each = self._applied.get(leaf)
        if each is None:
            return "trained" if leaf.is_parameter or not self._updated else "input"
        if not is_weight(self._evidence, each, leaf):
            return "unknown" if self._only_piles_up(leaf) else "input"
        if leaf.updates:
            return "follower"
        if leaf.module and not self._trains_a_layer:
            return "fixed"  # something else is optimised through it, such as a picture
        if leaf.owner is None:
            return "unknown"
        is_judge = self._judges(each, leaf.owner, in_eval_mode(each.first_uses.get(leaf)))
        is_backbone = self._has_backbone(each, leaf.owner) and not self._is_late(leaf)
        return "fixed" if is_judge or is_backbone else "unknown"

    @cached_property
    def _applied(self) -> dict[Leaf, BackwardPass]:
        """For each leaf, the first pass that reached it and was followed by an update."""
        evidence = self._evidence
        passes = (each for each in reversed(evidence.typical) if each.backward.accumulates)
        passes = (p for p in passes if p.backward.objective or evidence.stepped_after(p))
        return {leaf: each for each in passes for leaf in each.backward.arrived}

    def _is_meant_to_thaw(self, leaf: Leaf) -> bool:
        """An optimizer is often given a whole model, with parts that are frozen on purpose."""
        if leaf.false_thaw is not None or not leaf.is_parameter:
            return leaf.used
        return leaf in self._odd_ones_out

    @cached_property
    def _odd_ones_out(self) -> set[Leaf]:
        """A few frozen layers on top of those that train: no backbone, and no adapter's base."""
        frozen = [x for x in self._held if not x.trainable and x.used and len(x.shape or ()) > 1]
        if _weights_in(frozen) > _weights_in([leaf for leaf in self._held if leaf.trainable]):
            return set()
        calls = (call for _, call in self._evidence.calls if not any(v.leaf for v in call.outputs))
        first = (call for call in calls if not (has(call, "layer") and call.inputs[0].node))
        below = {value.leaf for call in first for value in call.inputs}
        on_top = (x for x in frozen if x not in below and x in self._behind_a_loss)
        return {leaf for leaf in on_top if leaf.random or not leaf.time}

    def _is_spare(self, leaf: Leaf) -> bool:
        """Such as BERT's pooler: a library's model has more outputs than a program needs."""
        return leaf.placement == "library" and leaf not in self._behind_a_loss

    def _awaits_a_gradient(self, leaf: Leaf) -> bool:
        """To leave a weight out of the optimizer and cut it off as well is to fix it."""
        takes_part = leaf.used or leaf.owner or leaf in self._behind_a_loss
        if self._held or (leaf.source and leaf.source.passes) or not takes_part:
            return False
        if (leaf in self._sources and not leaf.owner) or (leaf.in_graph and not leaf.grad_handled):
            return False  # it only gave another its values, or `autograd.grad` was not asked
        if self._asked_for and leaf not in self._asked_for:
            return False
        return not self._by_hand or not self._by_hand.isdisjoint(self._models[leaf.owner])

    @cached_property
    def _asked_for(self) -> set[Leaf | None]:
        """Empty unless each pass names what it wants, as an attribution does."""
        inputs = [each.backward.inputs for each in self._evidence.passes]
        return {value.leaf for values in inputs for value in values} if all(inputs) else set()

    def _only_piles_up(self, leaf: Leaf) -> bool:
        """One tensor gets a gradient in step after step, which nothing reads or clears."""
        is_ignored = not (leaf.grad_handled or leaf.updates or leaf.is_parameter)
        return is_ignored and leaf.passes > 1 and leaf.placement != "input"

    def _is_judge(self, each: BackwardPass, owner: object, is_in_eval_mode: bool) -> bool:
        """A network through which another model is trained."""
        siblings = self._updated.intersection(self._models[owner])
        if is_in_eval_mode:
            return not trains_in_eval_mode(each, siblings)
        # A loss that only maximises its output could not sensibly train it.
        scores = (part for part in each.summands if has(part.value.call, "layer"))
        negated = (p.value for p in scores if any(has(w.value.call, "negates") for w in p.way))
        makers = {v.leaf.owner for score in negated for v in inputs_of(score) if v.leaf}
        return owner in makers and not siblings

    def _leaves_out_a_backbone(self, each: BackwardPass, owner: object) -> bool:
        """Whether whole layers were left out, all of them before the layers that train."""
        model = [other for other in self._models[owner] if other.passes]
        held, left = ([x for x in model if (x in self._held) == k] for k in (True, False))
        inside = tuple({other.module + "." for other in left})
        if not held or any((x.module + ".").startswith(inside) for x in held):
            return False
        if _weights_in(left) * _BACKBONE < _weights_in(held) and len(left) < len(held):
            return False  # too small a part, such as an embedding that the groups' filters missed
        nodes = {other.node for other in left}
        users = (n for n in each.backward.flows if any(after in nodes for after, _ in n.next))
        return all(node.leaf not in self._held for node in nodes_behind(users))

    def _is_late(self, leaf: Leaf) -> bool:
        """Whether it came, or was thawed, after the optimizer."""
        made = max(optimizer.time for optimizer in self._evidence.trace.optimizers)
        return leaf.time > made or bool(leaf.switched_at and leaf.switched_at.time >= made)


def _weights_in(leaves: list[Leaf]) -> int:
    return sum(size_of(leaf.shape) for leaf in leaves)


def is_weight(evidence: Evidence, each: BackwardPass, leaf: Leaf) -> bool:
    """Inputs, and tensors rewrapped or copied for an inner loop, are not meant to be optimized."""
    value = each.value_of(leaf)
    is_summed = all(has(c, "adds", "average", "transport") for c in each.calls if value in c.inputs)
    if is_summed and not leaf.module and any(part.value.leaf is leaf for part in each.summands):
        return False  # a loss that was told to require grad, or the 0 that its terms are added to
    past = ancestors([value], has_past) if value is not None else {}
    if any(v.node is not None for v in past):
        # Unless a layer was tied to another by a new parameter, and no cut has told of it.
        sources_train = all(v.leaf in each.backward.arrived for v in past if v.leaf is not None)
        return bool(leaf.module) and not leaf.grad_handled and sources_train
    if leaf.is_parameter:
        return not (leaf.grad_handled and leaf.source)
    if leaf.passes == 1 and any(v.leaf and v.leaf.is_parameter for v in past):
        return False  # a frozen layer's result, given the flag for the sake of a checkpoint
    if leaf.grad_handled or leaf.placement == "input" or any(has(v.call, "detaches") for v in past):
        return False
    return leaf.placement == "attribute" or not (value and _is_data(evidence, each, value))


def _is_data(evidence: Evidence, each: BackwardPass, start: Value) -> bool:
    """Data first meets a weight, or is a target. A weight is applied to data, or broadcast."""
    for value, result in pairwise(path_to_root(start, each.lineage)):
        call, others = result.call, [other for other in inputs_of(result) if other is not value]
        is_broadcast = value.size < result.size or value.size == 1
        if is_broadcast and others and not has(call, "layer", "recurrent", "joins"):
            return False
        views = ancestors(others, lambda view: view.leaf is None and has(view.call, "transport"))
        if any(v.leaf and (v.leaf.is_parameter or v.leaf in evidence.held) for v in views):
            return True
        if has(call, "layer") or any(other.requires_grad for other in others):
            return has(call, "loss", "subtracts", "joins", "recurrent")
    return False
