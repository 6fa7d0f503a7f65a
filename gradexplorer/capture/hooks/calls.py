"""Records the operations of the forward pass."""

from __future__ import annotations

from types import FrameType
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.arguments import Arguments, Op, tensors_in
from gradexplorer.capture.hooks.grad_mode import GradMode
from gradexplorer.capture.hooks.gradients import Gradients
from gradexplorer.capture.hooks.recomputed import Recomputed
from gradexplorer.capture.identity import saved
from gradexplorer.capture.identity.leaves import is_parameter
from gradexplorer.capture.identity.tensors import is_small
from gradexplorer.capture.parts import Parts
from gradexplorer.capture.retention import MAX_CALLS
from gradexplorer.capture.source import names
from gradexplorer.capture.source.frames import Place
from gradexplorer.capture.stats.results import Results
from gradexplorer.model.trace import Call, Cut, CutCause, Value
from gradexplorer.operations import Trait, has

_ACTIVATIONS: tuple[Trait, ...] = "clipping", "saturating", "leaky", "exponential"


class Calls:
    def __init__(self, parts: Parts, gradients: Gradients) -> None:
        self.grad_mode, self._results = GradMode(parts.stack), Results(parts.meter)
        self._tensors, self._values, self._gradients = parts.tensors, parts.values, gradients
        self._stack, self._log, self._gate, self._gaps = (
            parts.stack,
            parts.log,
            parts.gate,
            parts.gaps,
        )
        self._activations, self._statistics = parts.activations, parts.statistics
        self._spots, self._choices = parts.spots, parts.choices
        self._recomputed = Recomputed(parts.tensors.storages)
        self._provisional: Call | None = None

    def inputs(self, op: Op, arguments: Arguments, place: Place, writes: bool) -> list[Value]:
        tensors, values = arguments.tensors, self._values
        if op.ignored_input is not None and op.ignored_input < len(tensors):
            del tensors[op.ignored_input]
        # As `nn.init.orthogonal_` and `nn.Embedding` take a view of a weight to fill it.
        prepares = not self._stack.stop and place.via and _is_untracked_view(op)
        if not writes and "aliases" not in op.traits and not prepares:
            if "running-statistics" in op.traits and _is_training(arguments):
                self._set_aside_statistics(tensors)
            if "reads-part" in op.traits and tensors and not is_small(tensors[0]):
                return [values.used(t, place, in_part=t is tensors[0]) for t in tensors]
            return [values.used(tensor, place) for tensor in tensors]
        # Initialising or copying a parameter is no use of it, and not worth measuring.
        found = [values.of(tensor, place) for tensor in tensors]
        in_part = "writes-part" in op.traits and not is_small(tensors[0])
        return [
            value if index == 0 and (value.leaf or in_part) else values.used(tensor, place)
            for index, (tensor, value) in enumerate(zip(tensors, found, strict=True))
        ]

    def fetch_figures(self, op: Op, arguments: Arguments, place: Place) -> None:
        """Get them off the device while it still answers."""
        self.inputs(op, arguments, place, writes=False)
        self._results.fetch()

    def begin(self, op: Op, arguments: Arguments, inputs: list[Value], place: Place) -> Call:
        call = self._values.new_call(op.name, "op", place)
        call.inputs, call.constants = tuple(inputs), tuple(arguments.constants)
        return call

    def record(
        self,
        op: Op,
        arguments: Arguments,
        result: Any,
        place: Place,
        caller: FrameType,
        targets: list[Tensor],
        inputs: list[Value] | None,
    ) -> Call | None:
        """`targets` are the tensors written in place, and `inputs` were then found beforehand."""
        tensors = targets or tensors_in(result)
        if not tensors:
            return None
        if inputs is None:
            if len(tensors) == 1 and id(tensors[0]) in map(id, arguments.tensors):
                return None  # unchanged, as by .contiguous() or dropout in eval
            inputs = self.inputs(op, arguments, place, writes=False)
        if targets and inputs and inputs[0].node is not None and not torch.is_grad_enabled():
            cut = self.grad_mode.cut(place, caller)
            inputs[1:] = [self._values.untracked(source, place, cut) for source in inputs[1:]]
        call = self.begin(op, arguments, inputs, place)
        if "renormalises-table" in op.traits and dict(call.constants).get("max_norm") is not None:
            self._tensors.storages.overwrite(arguments.tensors[1], call)[0].writer = None
        if targets:
            call.op = op.name if op.name.endswith(("_", "=")) else op.name + "_"
            call.outputs = tuple(self._write(tensor, call) for tensor in targets)
        else:
            call.outputs = tuple([self._tensors.register(tensor, call) for tensor in tensors])
        self._results.measure(call, op.traits, tensors, arguments.tensors)
        if "reads-part" in op.traits and (stats := call.outputs[0].stats) and stats.non_finite:
            # What it was taken from was not read, or may have been refilled since.
            call.inputs = (self._values.used(arguments.tensors[0], place), *call.inputs[1:])
        tracked = False
        for value in call.outputs:
            if value.node is not None:
                tracked = True
                self._log.forward_runs(call.site, call.time)
        if op.plateau is not None and tracked:
            self._activations.add(call, tensors[0], op.plateau)
        if op.name == "batch_norm" and self._gate.state != "replaying":
            self._statistics.add(call, self._spots.visit.module, arguments.tensors)
        if not tracked or len(tensors) > 1:
            # Beside a tracked output, a plain float came from a plain input: broadcast_tensors.
            plain = [v for v in call.outputs if not (v.node or (tracked and v.differentiable))]
            if any(_parts_from_graph(value, inputs) for value in plain):
                call.cut = self._cut(op, call, place, caller)
        if arguments.numbers and self._values.escapes:
            self._link_escapes(call, arguments, caller)
        if not place.via or place.scope is None or place.scope.kind == "function":
            self._name(call, len(inputs), direct=self._is_direct(caller))
        self._choices.made(call, arguments.tensors, tensors)
        if (spot := self._spots.running).is_checkpointed:
            self._recomputed.note(call, spot, arguments.tensors, caller)
        else:
            self._recomputed.left()
        if len(self._log.step.calls) >= self._log.crowded_at:
            self._make_room()
        return call

    def escape(self, op: Op, tensor: Tensor, result: Any, place: Place) -> None:
        source = self._values.used(tensor, place)
        call = self._values.new_call(op.name.removesuffix("()"), "op", place)
        kind = type(result).__name__
        if not source.differentiable and kind in ("list", "ndarray"):
            kind = "integers"
        value = Value(call, source.shape, kind, "", False, source.stats, ticket=source.ticket)
        call.inputs, call.outputs = (source,), (value,)
        if source.requires_grad:
            cause: CutCause = "python" if value.differentiable else "discrete"
            label = op.name if op.name.endswith("()") else f".{op.name}()"
            callee = call.site.callee if call.site else ""
            if callee.endswith("Tensor") and not place.via:  # which converts each element
                cause, label = "constructor", callee + "()"
            elif kind == "ndarray":
                cause = "numpy"
            call.cut = Cut(cause, label, call.site)
        if not place.via and (call.cut is None or call.cut.cause != "constructor"):
            self._values.name_outputs(call)
        if "to-numpy" in op.traits:
            self._tensors.storages.expose(tensor)
        if value.differentiable:
            fresh = source.call is None or source.call.time > self._log.last_backward
            self._values.escapes.leave(tensor, result, value, fresh)

    def switch(self, tensor: Tensor, old: Value, place: Place) -> None:
        """`requires_grad` was set."""
        if tensor.requires_grad == old.requires_grad:
            return
        call = self._values.new_call("requires_grad_", "op", place)
        call.inputs, call.constants = (old,), ((1, tensor.requires_grad),)
        value = self._tensors.register(tensor, call)
        call.outputs, value.stats, value.variable = (value,), old.stats, old.variable
        value.ticket = old.ticket
        leaf = value.leaf = value.leaf or old.leaf
        if leaf is not None:
            leaf.trainable, leaf.switched_at = tensor.requires_grad, call
            leaf.name = leaf.name or old.variable
            if not leaf.is_parameter and old.leaf is None:
                leaf.site, leaf.time = call.site, call.time
        if not place.via:
            self._name(call, 1, direct=True)

    def opaque(
        self,
        name: str,
        inputs: list[Tensor],
        tensors: list[Tensor],
        place: Place,
        caller: FrameType,
    ) -> Call:
        """A module that ran with the recorder lifted."""
        sources = tuple(self._values.used(tensor, place) for tensor in inputs)
        call = self._values.new_call(name, "opaque", place)
        tensors = [tensor for tensor in tensors if id(tensor) not in map(id, inputs)]
        call.inputs = sources
        call.outputs = tuple(self._tensors.register(tensor, call) for tensor in tensors)
        self._results.measure(call, frozenset(), tensors, inputs)
        if any(source.requires_grad for source in sources):
            call.cut = self.grad_mode.cut(place, caller)
        self._choices.made(call, inputs, tensors)
        if len(self._log.step.calls) >= self._log.crowded_at:
            self._make_room()
        return call

    def _set_aside_statistics(self, tensors: list[Tensor]) -> None:
        """In training they play no part in the result, and change with no new version."""
        buffers = [t for t in tensors[1:] if not (t.requires_grad or is_parameter(t))]
        for buffer in buffers:
            self._tensors.forget(buffer)
        tensors[1:] = [t for t in tensors[1:] if t.requires_grad or is_parameter(t)]

    def _write(self, tensor: Tensor, call: Call) -> Value:
        entry, storages = self._tensors.entry(tensor), self._tensors.storages
        self._tensors.batches.forget(tensor)  # its rows are then known by how it was written
        stores = [storages.of(tensor)] if has(call, "rebinds") else storages.overwrite(tensor, call)
        value = stores[0].written = self._tensors.register(tensor, call)
        value.variable = entry.value.variable if entry is not None else ""
        if value.node is not None and has(call, *_ACTIVATIONS):
            saved.note_hidden_result(value.node, tensor, storages)
        for store in stores:
            self._gradients.written(store, call)
        return value

    def _cut(self, op: Op, call: Call, place: Place, caller: FrameType) -> Cut:
        label = op.cut_label
        if "deepcopy" in place.via or op.cut == "copy":
            return Cut("copy", "deepcopy()", call.site)
        if op.cut is not None:
            if self._stack.describe(caller).author != "user" and place.via:
                by = place.via.rpartition(".")[2]
                return Cut(op.cut, f".{by}()", call.site, by)
            return Cut(op.cut, label, call.site)
        if any(value.differentiable for value in call.outputs):
            mode = self.grad_mode.cut(place, caller)
            if mode is not None:
                return mode
            if call.op.endswith("_"):  # into the `.data` of a parameter
                return Cut("data", ".data", call.site)
        return Cut("discrete", label, call.site)

    def _link_escapes(self, call: Call, arguments: Arguments, caller: FrameType) -> None:
        escapes = self._values.escapes
        count = len(call.inputs)
        escapes.link(call, arguments.numbers, caller.f_code.co_consts)
        if not self._is_direct(caller):
            call.foreign = False  # a library's own constant, such as an epsilon
        lone = all(value.shape in ((), (1,)) for value in call.outputs)
        joins = has(call, "adds") or count == 0
        if call.foreign and lone and joins and len(call.inputs) == count:
            escapes.link_adjacent(call, reversed(self._log.step.calls))

    def _is_direct(self, caller: FrameType) -> bool:
        return self._stack.describe(caller).author == "user"

    def _name(self, call: Call, tensor_inputs: int, direct: bool) -> None:
        """Of all the calls that a library makes for one line, the last gives its result."""
        previous = self._provisional
        if previous is not None and previous.site is call.site:
            for value in previous.outputs:
                value.variable = ""
        self._provisional = None if direct else call
        if direct:
            names.name_operands(call, tensor_inputs)
        if direct or all(value.leaf is None for value in call.outputs):
            self._values.name_outputs(call)

    def _make_room(self) -> None:
        self._log.shed_dead_calls(self._tensors.live_values())
        if len(self._log.step.calls) >= MAX_CALLS:
            self._gate.enter("overrun")
            self._gaps.stopped_at_limit(self._log.step.index, MAX_CALLS)


def _is_untracked_view(op: Op) -> bool:
    return "transport" in op.traits and not torch.is_grad_enabled()


def _is_training(arguments: Arguments) -> bool:
    flags = (given for key, given in arguments.constants if key in ("training", "use_input_stats"))
    return next(flags, False) is True


def _parts_from_graph(output: Value, inputs: list[Value]) -> bool:
    # What even frozen weights make in inference mode can never join a graph.
    for_good = torch.is_inference_mode_enabled()
    return any(
        (source.requires_grad or (for_good and source.leaf is not None))
        and (source.leaf is None or source.leaf is not output.leaf)
        for source in inputs
    )
