"""Reads a tape's notes as a graph of entries, and picks those that a replay needs."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import ref

from torch import Tensor

from gradexplorer.capture.arguments import marker, written_among
from gradexplorer.capture.tape.spots import Spot, Visit
from gradexplorer.capture.tape.tape import Note, Slot, Tape
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Call, Event, Value

MODULE_CALL, UPDATE = marker("call", "ignore"), marker("step", "update")
_VIEWS = frozenset({"transport", "aliases", "reinterprets", "piece", "indexes", "detaches"})
_MOST_BYTES, _MOST_NOTES = 512 << 20, 250_000  # of one stretch, after all else was let go of


class Stepped(NamedTuple):
    """The remark on an optimizer's step. Its arguments are the weights that each group moved."""

    event: Event
    number: int
    settings: list[dict[str, Any]]


@dataclass(slots=True, eq=False)
class Entry:
    note: Note
    args: Any
    kwargs: Any
    inputs: list[Slot]
    outputs: list[Slot]
    targets: list[Slot]  # that it changes
    call: Call | None = None  # for a probe: what was recorded of it, and of its outputs
    values: list[Value | None] = field(default_factory=list)

    @property
    def spot(self) -> Spot:
        return self.note[0]

    @property
    def visit(self) -> Visit:
        return self.note[1]

    @property
    def remark(self) -> Any:
        return self.note[5]


class Script:
    def __init__(self, notes: Iterable[Note], start: int = 0, may_cut: bool = False) -> None:
        """The notes before `start` are only run for the sake of later ones.

        If it `may_cut`, a tracked tensor whose maker is not on the tape is taken for a constant.
        """
        self._may_cut = may_cut
        self.entries: list[Entry] = []
        self.start = start
        self._made: dict[int, tuple[Slot, int]] = {}  # by the reference's id, with its position
        self._bases: dict[Slot, Slot] = {}  # of those that may be views
        for note in notes:
            self.entries.append(self._read(note))

    def slot_of(self, item: object) -> Slot | None:
        return item if isinstance(item, Slot) else self._made.get(id(item), (None,))[0]

    def alive(self) -> dict[Slot, Tensor]:
        """The tensors that it made, and the program still has."""
        pairs = ((slot, slot.made and slot.made()) for slot, _ in self._made.values())
        batches = (slot for entry in self.entries if entry.spot.collates for slot in entry.outputs)
        held = ((slot, slot.real) for slot in batches)
        return {slot: tensor for slot, tensor in (*pairs, *held) if tensor is not None}

    def needed(self, roots: Container[Entry], wanted: Iterable[Slot]) -> list[Entry]:
        """The roots, and all that goes into them or into the wanted slots."""
        slots, found = set(wanted), []
        bases = {self._base(slot) for slot in slots}
        for entry in reversed(self.entries):
            writes = any(self._base(slot) in bases for slot in entry.targets)
            if writes or entry in roots or not slots.isdisjoint(entry.outputs):
                found.append(entry)
                slots.update(entry.inputs)
                bases.update(map(self._base, entry.inputs))
        return found[::-1]

    def _base(self, slot: Slot) -> Slot:
        return self._bases.get(slot, slot)

    def _read(self, note: Note) -> Entry:
        spot, _, raw_args, raw_kwargs, result, _ = note
        op, inputs = spot.op, list[Slot]()

        if spot.collates and not (isinstance(result, Slot) and result.given is not None and is_spoilt(result.given)):
            raw_args, raw_kwargs = [[]], {}

        def take(item: Any) -> Any:
            if isinstance(item, Slot | ref):
                inputs.append(item := self._source_of(item, spot))
            return item

        args, kwargs = mapped(take, raw_args), mapped(take, raw_kwargs)
        changed = args[:1] if op.handling == "switch" else written_among(op, args, kwargs)
        results = result if type(result) is list else [result]
        outputs = [self._output(each) for each in results if isinstance(each, Slot | ref)]
        if inputs and not op.traits.isdisjoint(_VIEWS):
            self._bases.update(dict.fromkeys(outputs, self._base(inputs[0])))
        return Entry(note, args, kwargs, inputs, outputs, list(slots_in(changed)))

    def _source_of(self, item: Slot | ref[Tensor], user: Spot) -> Slot:
        if not isinstance(item, Slot):
            return self.slot_of(item) or Slot()  # its maker was let go of
        maker, position = self._made.get(id(item.made), (None, 0))
        needs_graph = item.real is None and item.requires_grad and user.is_tracked
        if maker is not None and (needs_graph or item.given is None or position >= self.start):
            return maker
        return Slot() if needs_graph and not self._may_cut else item

    def _output(self, item: Slot | ref[Tensor]) -> Slot:
        if isinstance(item, Slot):
            return item
        if id(item) not in self._made:
            self._made[id(item)] = Slot(made=item), len(self.entries)
        return self._made[id(item)][0]


def shed(tape: Tape, matters: Callable[[Entry], bool]) -> bool:
    """Lets go of the work that no step can need, as in a long evaluation. False if much is left."""
    script = Script(tape.current.notes)
    alive = script.alive()
    with internals.unobserved():
        live = {s: t for s, t in alive.items() if t.requires_grad or is_spoilt(t)}
        kept = script.needed({entry for entry in script.entries if matters(entry)}, live)
        slots = [slot for entry in kept for slot in (*entry.inputs, *entry.outputs)]
        made = (alive[slot] for slot in slots if slot in alive and slot.real is None)
        tape.keep_only([entry.note for entry in kept], slots, made)
    return tape.current.size <= _MOST_BYTES and len(kept) <= _MOST_NOTES


def is_spoilt(tensor: Tensor) -> bool:
    """Whether it holds NaN or Inf, where finding out waits for no device."""
    try:
        with internals.without_dispatch_modes():
            is_readable = (
                tensor.is_cpu and tensor.is_floating_point() and internals.is_readable(tensor)
            )
            return is_readable and not tensor.detach().isfinite().all()
    except RuntimeError:  # a layout that has no such test
        return False


def mapped(change: Callable[[Any], Any], item: Any) -> Any:
    if type(item) in (list, tuple):
        return type(item)(mapped(change, each) for each in item)
    if type(item) is dict:
        return {key: mapped(change, each) for key, each in item.items()}
    return change(item)


def slots_in(item: Any) -> Iterator[Slot]:
    if isinstance(item, Slot):
        yield item
    elif isinstance(item, list | tuple):
        for each in item:
            yield from slots_in(each)
