"""Finds the `Value` of any tensor, and accounts for those that were made or changed unseen."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.identity.escapes import Escapes
from gradexplorer.capture.identity.functions import UnclaimedFunctions
from gradexplorer.capture.identity.leaves import is_parameter
from gradexplorer.capture.identity.nodes import boundary
from gradexplorer.capture.identity.storages import Store
from gradexplorer.capture.identity.tensors import Entry, Tensors, grad_fn_of
from gradexplorer.capture.source import names
from gradexplorer.capture.source.frames import Place, Stack
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.dataflow import cut_of
from gradexplorer.model.trace import Call, Cut, Node, Site, Value

_WRAPPERS = ("Parameter", "Variable")


class Values:
    def __init__(
        self,
        tensors: Tensors,
        functions: UnclaimedFunctions,
        meter: Meter,
        stack: Stack,
        log: StepLog,
        gaps: Gaps,
    ) -> None:
        self.escapes = Escapes()
        self.on_use: Callable[[Value, Tensor, bool], None] = lambda value, tensor, in_part: None
        self._tensors, self._functions, self._meter = tensors, functions, meter
        self._stack, self._log, self._gaps = stack, log, gaps

    def of(self, tensor: Tensor, place: Place) -> Value:
        return self._tensors.current(tensor) or self._discover(tensor, place)

    def used(self, tensor: Tensor, place: Place, in_part: bool = False) -> Value:
        """The value of a tensor that something is computed from, measured.

        To take a part of it must not cost a read of the whole each time.
        """
        known = self._tensors.current(tensor) if in_part else self._tensors.unchanged(tensor)
        value = known or self._discover(tensor, place)
        if value.leaf is not None:
            self._log.used[value.leaf], value.leaf.used = value, True
        if known is None and not in_part:
            self._tensors.unchanged(tensor)  # so that a later change shows
        if value.stats is None and not (in_part and value.leaf is None):
            meter = self._meter
            # Without statistics, weights are only read once an output has gone wrong.
            if meter.full or not (value.leaf and value.leaf.is_parameter and tensor.is_cpu):
                value.stats = meter.measure(tensor)
        self.on_use(value, tensor, in_part)
        return value

    def new_call(self, op: str, kind: Any, place: Place, site: Site | None = None) -> Call:
        call = Call(0, op, kind, site or place.site, place.scope)
        call.via, call.library_site = place.via, place.library_site
        self._log.add_call(call)
        return call

    def untracked(self, source: Value, place: Place, cut: Cut | None) -> Value:
        """What a tracked tensor receives of a value that is written into it unseen by autograd."""
        if not source.requires_grad:
            return source
        call = self.new_call("copy", "op", place, cut.site if cut and cut.cause == "data" else None)
        copy = Value(call, source.shape, source.dtype, source.device, False, source.stats)
        call.inputs, call.outputs, call.cut, copy.ticket = (source,), (copy,), cut, source.ticket
        return copy

    def name_outputs(self, call: Call) -> None:
        if targets := self._stack.sites.targets(call.site, call.scope):
            names.name_results(call.outputs, targets)

    def _discover(self, tensor: Tensor, place: Place) -> Value:
        entry, store = self._tensors.entry(tensor), self._tensors.storages.of(tensor)
        grad_fn = grad_fn_of(tensor)
        if (call := self._functions.claim(tensor, grad_fn)) is not None:
            value = self._add_output(tensor, call)
            self.name_outputs(call)
            if value.node is None and any(source.requires_grad for source in call.inputs):
                label = call.op if call.library_site else call.via or call.op
                call.cut = Cut("function", label, call.site)
            return value
        if entry is not None:
            return self._changed(tensor, entry, store, place)
        if grad_fn is not None:
            return self._unobserved(tensor, grad_fn, place)
        if store.grad_of is not None:
            return self._gradient(tensor, store, place)
        if not is_parameter(tensor) and (call := self._from_outside(tensor, place)):
            return self._add_output(tensor, call)
        if store.latest is not None and (store.latest.call or store.latest.requires_grad):
            return self._rewrapped(tensor, store.latest, place)
        return self._tensors.register(tensor, store.writer, store)

    def _add_output(self, tensor: Tensor, call: Call) -> Value:
        value = self._tensors.register(tensor, call)
        call.outputs += (value,)
        if value.node is not None:
            self._log.forward_runs(call.site, call.time)
        return value

    def _changed(self, tensor: Tensor, entry: Entry, store: Store, place: Place) -> Value:
        old, written = entry.value, store.written
        if entry.value.memory is store.memory:  # by something that the recorder cannot see
            writer, written = None, None
        else:
            writer = store.writer
        if old.leaf is not None and (written is None or not _has_other_sources(written)):
            value = self._tensors.register(tensor, writer)
        elif writer is None and store.checksums is not None and _is_plain_data(old):
            value = self._tensors.register(tensor, None)  # refilled from outside
        else:
            site = writer.site if writer is not None else None
            if written is not None and old.node is self._node_of(tensor):  # through `.data`
                written = self.untracked(written, place, Cut("data", ".data", site))
            call = self.new_call(writer.op if writer else "changed", "alias", place, site)
            call.inputs = (old,) if written is None else (old, written)
            value = self._add_output(tensor, call)
        value.variable = old.variable
        return value

    def _node_of(self, tensor: Tensor) -> Node | None:
        grad_fn = grad_fn_of(tensor)
        return None if grad_fn is None else self._tensors.nodes.find(grad_fn)

    def _unobserved(self, tensor: Tensor, grad_fn: Any, place: Place) -> Value:
        """A tracked tensor from before the block, TorchScript, compiled code or another thread."""
        node = self._tensors.nodes.find(grad_fn)
        if node is not None:
            value = self._tensors.register(tensor, node.call)
            if node.call is not None:
                node.call.outputs += (value,)
            return value
        name = type(grad_fn).__name__
        op = "to" if name == internals.CONVERSION_NODE else name.rpartition("Backward")[0] or name
        call = Call(0, op, "opaque", place.site, place.scope)
        value = self._tensors.register(tensor, call)
        assert value.node is not None
        sources = []
        for following, output_nr in boundary(value.node):
            if following.leaf is not None:
                live = self._tensors.leaves.tensor_of(following.leaf)
                sources += [self.used(live, place)] if live is not None else []
            else:
                sources += [v for v in following.values if v.output_nr == output_nr][-1:]
        call.inputs, call.outputs = tuple(sources), (value,)
        self._log.add_call(call)
        self._log.forward_runs(call.site, call.time)
        is_unseen = not internals.is_custom(type(grad_fn)) or name.startswith(
            internals.COMPILED_NODE
        )
        if is_unseen:
            self._gaps.not_observed(
                "Part of the forward pass ran before the block, on another thread, or in compiled "
                "or scripted code. Its gradients were recorded, but not its lines or values."
            )
        return value

    def _gradient(self, tensor: Tensor, store: Store, place: Place) -> Value:
        assert store.grad_of is not None
        owner = self._tensors.leaves.tensor_of(store.grad_of)
        sources = (self.of(owner, place),) if owner is not None else ()
        call = self.new_call("grad", "op", place, store.read_at)
        call.inputs, call.cut = sources, Cut("no-create-graph", ".grad", call.site)
        return self._add_output(tensor, call)

    def _rewrapped(self, tensor: Tensor, source: Value, place: Place) -> Value:
        """A new tensor on a known storage: `nn.Parameter(t)` or `Variable(t)`."""
        leaf = self._tensors.leaves.find(tensor)
        if leaf is not None and (leaf is source.leaf or not _has_lineage(source)):
            return self._tensors.register(tensor, self._tensors.storages.of(tensor).writer)
        site = leaf.site if leaf is not None and leaf.module else self._wrap_site(source, place)
        label = "nn.Parameter" if is_parameter(tensor) else "Variable"
        call = self.new_call(label, "op", place, site)
        call.inputs = (source,)
        if source.requires_grad:
            call.cut = Cut("rewrap", label + "()", call.site)
        value = self._add_output(tensor, call)
        if value.leaf is not None:
            value.leaf.site = call.site
        return value

    def _wrap_site(self, source: Value, place: Place) -> Site | None:
        sites = self._stack.sites
        made = _lines_to(source.call.site, source.call.scope) if source.call else []
        near = [sites.call_near(site, _WRAPPERS, after=True) for site in made]
        near += [sites.call_near(s, _WRAPPERS, False) for s in _lines_to(place.site, place.scope)]
        fallback = made[0] if made and not source.requires_grad else place.site
        return next(filter(None, near), fallback)

    def _from_outside(self, tensor: Tensor, place: Place) -> Call | None:
        """The unseen `from_numpy` or `torch.Tensor([...])` that made this tensor, if any."""
        store = self._tensors.storages.of(tensor)
        if not tensor.is_floating_point() or not tensor.is_cpu or store.reference() is tensor:
            return None
        borrowed = not tensor.untyped_storage().resizable() and store.latest is None
        if not borrowed and not (self.escapes.pending and store.latest is None):
            return None
        name = "from_numpy" if borrowed else "Tensor"
        names = (name,) if borrowed else ("Tensor", "FloatTensor", "DoubleTensor")
        sites = self._stack.sites
        near = [sites.call_near(s, names, False) for s in _lines_to(place.site, place.scope)]
        site = next(filter(None, near), None)
        source = self.escapes.at_address(tensor.data_ptr()) if borrowed else None
        if site is None and source is None and not self.escapes.pending:
            return None
        call = self.new_call(name, "opaque", place, site)
        if source is not None:
            call.inputs = (source,)
        elif self.escapes.pending:
            call.foreign = True
            if tensor.numel() <= 64:
                self.escapes.link_by_value(call, tensor.detach().flatten().tolist(), 1e-6)
            if tensor.numel() == 1 and site is not None and not call.inputs:
                self.escapes.link_adjacent(call, reversed(self._log.step.calls))
        return call


def _lines_to(site: Site | None, scope: Any) -> list[Site]:
    """A line, then the lines that called it."""
    lines = [site]
    while scope is not None:
        lines.append(scope.site)
        scope = scope.parent
    return [line for line in lines if line is not None]


def _has_other_sources(written: Value) -> bool:
    """Whether a write into a parameter brought in something that autograd had tracked."""
    return written.node is not None or (written.call is not None and written.call.cut is not None)


def _is_plain_data(value: Value) -> bool:
    return not value.requires_grad and cut_of(value) is None


def _has_lineage(value: Value) -> bool:
    return value.requires_grad or bool(value.call and value.call.inputs)
