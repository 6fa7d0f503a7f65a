"""Under a checkpoint, a call keeps only those of its operands that the checkpoint was given."""

from __future__ import annotations

from types import FrameType

from torch import Tensor

from gradexplorer.capture.arguments import tensors_in
from gradexplorer.capture.identity.storages import Storages
from gradexplorer.capture.tape.spots import Spot
from gradexplorer.capture.torch_api import frame_names, internals
from gradexplorer.model.trace import Call, Holds


class Recomputed:
    def __init__(self, storages: Storages) -> None:
        self._storages = storages
        self._waiting: Holds = ()  # for a node, where the first calls inside make none

    def note(self, call: Call, spot: Spot, operands: list[Tensor], caller: FrameType) -> None:
        """A replay has no checkpoint and no live frames, so it goes by what the spot has done."""
        if isinstance(caller, FrameType):
            given = set(map(internals.storage_id, _given_to_checkpoint(caller)))
            own = {n for n, each in enumerate(operands) if internals.storage_id(each) in given}
            spot.entrants = own if spot.entrants is None else spot.entrants & own
        else:
            own = spot.entrants or set()
        kept = (self._storages.hold_on(each) for n, each in enumerate(operands) if n in own)
        self._waiting = (*self._waiting, *filter(None, kept)) if spot.grad else ()
        nodes = [value.node for value in call.outputs if value.node and value.node.call is call]
        if not nodes:
            return
        for node in nodes if internals.SHOWS_SAVED else ():
            node.holds, self._waiting = self._waiting, ()
            nodes += [n for n, _ in node.next if n and n.call is call and n not in nodes]
        self._waiting = ()

    def left(self) -> None:
        self._waiting = ()


def _given_to_checkpoint(frame: FrameType | None) -> list[Tensor]:
    """The outermost, which also drops what those inside it were given."""
    found = None
    while frame is not None:
        found = frame if frame.f_code is frame_names.CHECKPOINT else found
        frame = frame.f_back
    if found is None:
        return []
    variables = found.f_locals
    return tensors_in([*variables.get("args", ()), *variables.get("kwargs", {}).values()])
