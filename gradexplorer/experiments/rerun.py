"""Runs a recipe again, on tensors of its own and perhaps with some edits.

It calls torch's functions alone: no module, hook or other code of the program's.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from time import monotonic
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.keeping.copies import tensor_from
from gradexplorer.capture.recipes import Blank, Line, Recipe
from gradexplorer.capture.tape.isolation import isolated
from gradexplorer.capture.tape.player import conditions
from gradexplorer.capture.tape.script import VIEWS, mapped
from gradexplorer.capture.torch_api import devices
from gradexplorer.capture.torch_api.own_draws import own_draws, seeded_state
from gradexplorer.experiments.deadline import Deadline
from gradexplorer.model import edits
from gradexplorer.model.store import Store
from gradexplorer.model.trace import Call, Leaf, Value

Tensors = dict[Value, Tensor]
Weights = dict[Leaf, Tensor]
TROUBLE = RuntimeError, TypeError, ValueError, IndexError, MemoryError  # that torch may raise
_BACKWARD = 2.0  # times the forward pass, which a backward pass may take


class Unrepeatable(Exception):
    """Its message completes "since"."""


@contextmanager
def apart() -> Iterator[None]:
    """From whatever modes the program has left on."""
    with isolated(), torch.enable_grad(), ExitStack() as stack:
        for kind, _ in devices.autocasts():
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield


class Rerun:
    def __init__(
        self,
        recipe: Recipe,
        store: Store,
        deadline: Deadline | None = None,
        changes: Sequence[edits.Edit] = (),
    ) -> None:
        self.backward, self.root = recipe.backward, recipe.backward.roots[0]
        self._held, self._store, self._deadline = recipe.held, store, deadline
        self.lines, self._written = _needed(recipe.lines, self.root)
        made = {value for line in self.lines for value in line.outputs}
        self.given = [
            *dict.fromkeys(v for line in self.lines for v in line.inputs if v not in made)
        ]
        if self.root not in made or len(recipe.backward.roots) > 1 or recipe.backward.seeds:
            raise Unrepeatable("the loss was not made by calls that can be repeated")
        # A custom Function's result stands as a leaf, so the weights after it are still judged.
        self.is_whole = not any(value.node for value in self.given)
        self._loaded: Tensors = {}
        self._changes = _by_line(self.lines, changes)
        self._began = self._took = 0.0

    def load(self, value: Value) -> Tensor:
        """What it held. The result must not be changed."""
        if value not in self._loaded:
            if (held := self._held.get(value.ticket) or self._store.get(value.ticket)) is None:
                raise Unrepeatable("its tensors did not fit in the store, or could not be read")
            self._loaded[value] = tensor_from(held, "K").to(value.device)
        return self._loaded[value]

    def weights(self, leaves: Iterable[Leaf] | None = None) -> Weights:
        """Fresh copies of those that require grad, as they were in its step."""
        wanted = None if leaves is None else set(leaves)
        tracked = (v for v in reversed(self.given) if v.leaf and v.requires_grad)
        own = {v.leaf: v for v in tracked if v.leaf and (wanted is None or v.leaf in wanted)}
        return {leaf: self.load(v).clone().requires_grad_() for leaf, v in reversed(own.items())}

    def start(self, weights: Weights) -> Tensors:
        tensors, others = Tensors(), Weights()
        for value in self.given:
            leaf = value.leaf
            if leaf is not None and leaf in weights:
                tensors[value] = weights[leaf] if value.requires_grad else weights[leaf].detach()
            elif value.requires_grad:
                fresh = self.load(value).detach().requires_grad_()
                tensors[value] = others.setdefault(leaf, fresh) if leaf else fresh.clone()
            else:
                tensor = self.load(value)
                tensors[value] = tensor.clone() if value in self._written else tensor
        self._began = monotonic()
        return tensors

    def run(self, weights: Weights, seed: int | None = None) -> Tensors:
        """With a seed it draws anew, and else what the program drew."""
        tensors = self.start(weights)
        for position, line in enumerate(self.lines):
            self.play(line, tensors, None if seed is None else seed * len(self.lines) + position)
        return tensors

    def play(self, line: Line, tensors: Tensors, seed: int | None = None) -> None:
        if self._deadline is not None:
            self._deadline.check()
        play(line, tensors, self._changes.get(line), seed)
        self._took = monotonic() - self._began

    def gradients(self, outputs: Any, inputs: Any, seeds: Any = None, keeps: bool = True) -> Any:
        """A backward pass cannot be cut short, so it only begins if there is time for it."""
        if self._deadline is not None:
            self._deadline.check(_BACKWARD * self._took)
        return torch.autograd.grad(outputs, inputs, seeds, keeps, allow_unused=True)

    def loss_in(self, tensors: Tensors) -> float:
        return float(tensors[self.root].detach().sum()) / self.backward.scale


def play(
    line: Line, tensors: Tensors, edited: Function | None = None, seed: int | None = None
) -> None:
    """Adds its results to `tensors`."""
    spot, take, function = line.spot, partial(_tensor_of, tensors), edited or _as_recorded
    try:
        args = [tensors[x] if type(x) is Value else mapped(take, x) for x in line.args]
        kwargs = mapped(take, line.kwargs) if line.kwargs else {}
    except KeyError:
        raise Unrepeatable("part of the forward pass was out of sight") from None
    if spot.grad and not spot.casts and line.random_state is None:
        result = function(spot.op.function, args, kwargs, tensors)
    else:
        with conditions(spot), _drawing(line, seed):
            result = function(spot.op.function, args, kwargs, tensors)
    if type(result) is Tensor:
        tensors[line.outputs[0]] = result
    else:  # an indexed write gives nothing back
        tensors.update(zip(line.outputs, tensors_in(result) or args[:1], strict=False))


def _tensor_of(tensors: Tensors, item: Any) -> Any:
    if isinstance(item, Blank):
        return torch.ones(item.shape, dtype=item.dtype, device=item.device)
    return tensors[item] if isinstance(item, Value) else item


def _drawing(line: Line, seed: int | None) -> Any:
    if line.random_state is None:
        return ExitStack()
    if seed is None:
        return own_draws(torch.tensor(line.random_state, device="cpu"))
    return own_draws(seeded_state(torch.device(line.outputs[0].device), seed))


def _needed(lines: list[Line], root: Value) -> tuple[list[Line], set[Value]]:
    """Without what was only logged, and the values that those write into, also through a view."""
    bases: dict[Value, Value] = {}
    for line in lines:
        if line.inputs and (_writes(line) or not line.spot.op.traits.isdisjoint(VIEWS)):
            bases.update(dict.fromkeys(line.outputs, bases.get(line.inputs[0], line.inputs[0])))
    wanted, shared, found = {root}, {bases.get(root, root)}, list[Line]()
    for line in reversed(lines):
        is_seen = _writes(line) and bases.get(line.outputs[0]) in shared
        if is_seen or not wanted.isdisjoint(line.outputs):
            wanted.update(line.inputs)
            shared.update(bases.get(value, value) for value in line.inputs)
            found.append(line)
    written = {bases[line.outputs[0]] for line in found if _writes(line) and line.inputs}
    return found[::-1], written


def _writes(line: Line) -> bool:
    return line.spot.op.writes or bool(line.kwargs and line.kwargs.get("inplace") is True)


Function = Callable[[Any, list[Any], dict[str, Any], Tensors], Any]


def _as_recorded(function: Any, args: list[Any], kwargs: dict[str, Any], tensors: Tensors) -> Any:
    return function(*args, **kwargs)


def _place_of(call: Call) -> object:
    """An edit of the source changes each run of its line, in every step."""
    layer = call.scope if call.scope and call.scope.site is call.site else None
    return call.site, call.op, layer and layer.name


def _by_line(lines: list[Line], changes: Sequence[edits.Edit]) -> dict[Line, Function]:
    found: dict[Line, Function] = {}
    for edit in {_sameness(edit): edit for edit in changes}.values():
        place = _place_of(_call_of(edit))
        if not (own := [line for line in lines if _place_of(line.call) == place]):
            raise Unrepeatable("that call is not among those that can be repeated")
        for line in own:
            found[line] = partial(_edited, edit, _source(edit, line, lines), found.get(line))
    return found


def _call_of(edit: edits.Edit) -> Call:
    if isinstance(edit, edits.Wrap | edits.Replace | edits.OutOfPlace):
        return edit.call
    if isinstance(edit, edits.Argument) and isinstance(edit.at, Call) and edit.value:
        return edit.at
    raise Unrepeatable("that edit changes more than a call")


def _sameness(edit: edits.Edit) -> object:
    return type(edit), _place_of(_call_of(edit)), getattr(edit, "operand", None)


def _source(edit: edits.Edit, line: Line, lines: list[Line]) -> Value | None:
    if not (isinstance(edit, edits.Replace) and edit.source):
        return None
    earlier = reversed(lines[: lines.index(line)])
    found = next((each for each in earlier if _place_of(each.call) == _place_of(edit.source)), None)
    if found is None or not found.inputs:
        raise Unrepeatable("that call is not among those that can be repeated")
    return found.inputs[0]


def _edited(
    edit: edits.Edit,
    source: Value | None,
    inner: Function | None,
    function: Any,
    args: list[Any],
    kwargs: dict[str, Any],
    tensors: Tensors,
) -> Any:
    inner = inner or _as_recorded
    if isinstance(edit, edits.Replace):
        return _compiled(edit.form)(args[0] if source is None else tensors[source])
    if isinstance(edit, edits.Wrap) and edit.operand is None:
        return _compiled(edit.form)(inner(function, args, kwargs, tensors))
    if isinstance(edit, edits.Wrap) and edit.operand is not None:
        args[edit.operand] = _compiled(edit.form)(args[edit.operand])
    elif isinstance(edit, edits.Argument):
        value = ast.literal_eval(edit.value or "None")
        if edit.position is not None and edit.position < len(args):
            args[edit.position] = value
        else:
            kwargs[edit.name] = value
    else:
        args[0] = args[0].clone()
    result = inner(function, args, kwargs, tensors)
    return args[0] if result is None else result


@cache
def _compiled(form: str) -> Callable[[Tensor], Tensor]:
    """Forms are the rules' own, and hold numbers but no text of the user's."""
    body = form.format(x="x", torch="torch", nn="torch.nn", F="torch.nn.functional")
    function: Callable[[Tensor], Tensor] = eval(
        f"lambda x: {body}", {"torch": torch, "inf": math.inf}
    )
    return function
