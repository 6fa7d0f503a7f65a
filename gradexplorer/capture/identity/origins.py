"""Notes where a leaf's values came from: a random draw, or another leaf."""

from __future__ import annotations

from gradexplorer.model.trace import Call, Leaf, Value
from gradexplorer.operations import has

_MOST_VALUES = 32  # an average or an initialisation takes a handful


def note_origin(leaf: Leaf, writer: Call) -> None:
    """This call made the leaf's values, or wrote into them."""
    calls, others, seen = [writer], list[Leaf](), set[Value]()
    for call in calls:
        if call.cut is not None and call.cut.cause == "no-create-graph":
            leaf.source = None  # it descends a gradient
            return
        for value in call.inputs:
            if (
                value.leaf is leaf
                and leaf.grad_handled
                and call is not writer
                and not has(call, "aliases")
            ):
                leaf.source = None  # as through a flat vector of all the weights
                return
            if value.leaf is not None:
                others += [value.leaf] * (value.leaf is not leaf)
            elif value.call and value not in seen and len(seen) < _MOST_VALUES:
                seen.add(value)
                calls.append(value.call)
    if others:
        leaf.source, leaf.random = (
            next((x for x in others if x.shape == leaf.shape), others[0]),
            False,
        )
    elif has(writer, "replaces", "zeroes", "fills"):
        leaf.random = False
    elif not leaf.used:
        leaf.random |= any(has(call, "random") for call in calls)
