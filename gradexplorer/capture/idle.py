"""Measures the leaves that a step did not use, which nothing else reads."""

from __future__ import annotations

from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.keeping.choices import Choices
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Leaf, Stats, Step


class IdleLeaves:
    """Each is read again only once it has been written to."""

    def __init__(self, tensors: Tensors, meter: Meter, choices: Choices) -> None:
        self._tensors, self._meter, self._choices = tensors, meter, choices
        self._known: dict[Leaf, tuple[object, Stats, int]] = {}

    def measure(self, step: Step) -> None:
        if not self._meter.full:
            return
        known, self._known = self._known, {}
        for tensor, leaf in self._tensors.leaves.alive():
            state = step.state_of(leaf)
            if state.value is None and leaf.shape is not None:  # a lazy parameter has no value
                contents = self._tensors.storages.of(tensor).memory, internals.version_of(tensor)
                seen, stats, ticket = known.get(leaf, (None, None, 0))
                state.idle = stats if stats and seen == contents else self._meter.measure(tensor)
                state.idle_ticket = self._choices.idle(leaf, tensor, ticket * (seen == contents))
                self._known[leaf] = contents, state.idle, state.idle_ticket
