"""Walks over a trace's graphs that the recorder, the rules and the views have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from gradexplorer.model.trace import Backward, Call, Cut, Leaf, Node, Scope, Site, Value


def time_of(value: Value) -> int:
    return value.call.time if value.call is not None else 0


def made_at(value: Value) -> Site | None:
    return value.call.site if value.call is not None else None


def lines_of_loss(backward: Backward) -> tuple[Site | None, ...]:
    """What the passes of one loss have in common: where it is made, and where backward runs."""
    return backward.event.site, *map(made_at, backward.roots)


def cut_of(value: Value) -> Cut | None:
    """The cut that parted this value from autograd's graph, if its own call made one."""
    if value.call is None or value.node is not None:
        return None
    return value.call.cut


def inputs_of(value: Value) -> tuple[Value, ...]:
    return value.call.inputs if value.call is not None else ()


def scopes_of(call: Call | None) -> Iterator[Scope]:
    scope = call.scope if call is not None else None
    while scope is not None:
        yield scope
        scope = scope.parent


def depth_of(call: Call | None) -> int:
    """How many of the user's modules and functions lie around its line."""
    return sum(call is not None and scope.site is not call.site for scope in scopes_of(call))


def module_of(call: Call | None) -> Scope | None:
    """The innermost module in which a call ran."""
    return next((scope for scope in scopes_of(call) if scope.kind == "module"), None)


def model_of(call: Call | None) -> Scope | None:
    """The outermost one."""
    return next((s for s in reversed([*scopes_of(call)]) if s.kind == "module"), None)


def ancestors(
    roots: Iterable[Value], passable: Callable[[Value], bool] | None = None
) -> dict[Value, Value | None]:
    """The roots and all that flowed into them, nearest first, each with the value that it fed.

    A value that is not `passable` is listed, but not what lies behind it.
    """
    fed: dict[Value, Value | None] = dict.fromkeys(roots)
    queue = list(fed)
    expanded = set()
    for value in queue:
        call = value.call
        if call is None or call in expanded or (passable and not passable(value)):
            continue
        expanded.add(call)
        for source in call.inputs:
            if source not in fed:
                fed[source] = value
                queue.append(source)
    return fed


def path_to_root(value: Value, fed: dict[Value, Value | None]) -> tuple[Value, ...]:
    """The way from a value that `ancestors` listed back to its root."""
    path = [value]
    while (following := fed.get(path[-1])) is not None:
        path.append(following)
    return tuple(path)


def node_of(value: Value) -> Node | None:
    """The autograd node that receives this value's gradient."""
    if value.node is None and value.leaf is not None and value.requires_grad:
        return value.leaf.node
    return value.node


def nodes_behind(
    starts: Iterable[Node | None], onward: Callable[[Node], Iterable[Node]] | None = None
) -> list[Node]:
    """These autograd nodes and all that their gradients flow on to, nearest first.

    `onward` narrows the edges that are followed.
    """
    queue = list(dict.fromkeys(node for node in starts if node is not None))
    seen = set(queue)
    for node in queue:
        for following in onward(node) if onward else [each for each, _ in node.next]:
            if following is not None and following not in seen:
                seen.add(following)
                queue.append(following)
    return queue


def is_in_model(call: Call) -> bool:
    """Whether it takes a parameter, or a bare tensor that is trained as one."""
    return any(v.leaf is not None and (v.leaf.is_parameter or v.leaf.updates) for v in call.inputs)


def leaves_behind(values: Iterable[Value]) -> list[Leaf]:
    """The trainable leaves that a gradient of these values would reach."""
    values = list(values)
    own = [v.leaf for v in values if v.leaf is not None and v.requires_grad]
    reached = [node.leaf for node in nodes_behind(v.node for v in values) if node.leaf is not None]
    return list(dict.fromkeys(own + reached))


def is_weight(leaf: Leaf, has_parameters: bool) -> bool:
    """A tensor that requires grad is one if it is updated, or if the program has no other."""
    is_trained = leaf.placement != "input" and (leaf.updates or leaf.module or not has_parameters)
    return leaf.is_parameter or bool(is_trained)
