"""Fills in what a step lacks, just before it closes."""

from __future__ import annotations

from gradexplorer.capture.fingerprints import Fingerprints
from gradexplorer.capture.identity.modules import ModuleNames
from gradexplorer.capture.identity.tensors import Tensors
from gradexplorer.capture.idle import IdleLeaves
from gradexplorer.capture.learning.updates import Updates
from gradexplorer.capture.ranks import note_rank
from gradexplorer.capture.source.frames import Stack
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.model.trace import Leaf, Remnant, Step, Trace

_SWEEP_EVERY = _REST_AFTER = 16  # steps


class StepCloser:
    def __init__(
        self,
        trace: Trace,
        meter: Meter,
        tensors: Tensors,
        names: ModuleNames,
        stack: Stack,
        idle: IdleLeaves,
        updates: Updates,
    ) -> None:
        self._trace, self._meter, self._tensors = trace, meter, tensors
        self._names, self._stack, self._idle = names, stack, idle
        self._updates = updates
        self._unused_for: dict[Leaf, int] = {}  # steps
        self._fingerprints = Fingerprints(trace.fingerprints, stack.sites)

    def complete(self, step: Step) -> None:
        self.fill(step)
        name_the_rest(step)
        if step.index & (step.index - 1) == 0 or step.index % _SWEEP_EVERY == 0:
            self.note_false_thaws(step)
        if self._trace.world_size > 1:
            self._fingerprints.add(step)
        self._stack.forget_scopes()
        self._rest_spent_inputs(step)
        if step.index % _SWEEP_EVERY == _SWEEP_EVERY - 1:
            self._tensors.sweep()
            self._names.sweep()

    def fill(self, step: Step) -> None:
        """The part that may be done again, if the step goes on."""
        note_rank(self._trace)
        self._updates.after_writes(step)
        if not step.passes:  # else its backward has done so, and once a step is enough
            self._idle.measure(step)
            self._meter.flush()
            for _, leaf in self._tensors.leaves.alive():
                step.state_of(leaf)
        if any(not leaf.name for leaf in step.leaves):
            self._names.name_from_namespace()

    def note_false_thaws(self, step: Step) -> None:
        for leaf, attribute in self._names.false_thaws():
            if leaf.false_thaw is None:
                near = [each.site for each in (leaf.switched_at, *step.events) if each]
                lines = (self._stack.sites.where_set(site, attribute) for site in near if site)
                leaf.false_thaw = next(filter(None, (*lines, *near)), None)

    def _rest_spent_inputs(self, step: Step) -> None:
        """A program may keep each step's input, as for saliency. They must not all be looked at."""
        self._unused_for = {
            leaf: self._unused_for.get(leaf, 0) + 1
            for leaf, state in step.leaves.items()
            if state.value is None and not leaf.is_parameter and leaf.passes
        }
        for leaf, steps in self._unused_for.items():
            if steps >= _REST_AFTER:
                self._tensors.leaves.rest(leaf)

    def measure_final_state(self, step: Step) -> None:
        """No forward pass shows the last update, the last `.grad`, or what buffers hold."""
        self._updates.after_writes(step)
        measure, remnants = self._meter.measure, list[Remnant]()
        for tensor, leaf in self._tensors.leaves.alive():
            if leaf.updates or (leaf.is_parameter and leaf.trainable and leaf.passes):
                leaf.final = measure(tensor)
            # A frozen weight that was only read has been measured at its use.
            if leaf.final or (leaf.is_parameter and (not leaf.used or self._trace.taped)):
                remnants.append(Remnant("weight", leaf.final or measure(tensor), leaf))
            if tensor.requires_grad or tensor.grad is not None:
                grad = None if tensor.grad is None else measure(tensor.grad)
                remnants.append(Remnant("grad", grad, leaf))
        buffers = {name: measure(buffer) for name, buffer in self._names.buffers().items()}
        remnants += [Remnant("buffer", stats, name=name) for name, stats in buffers.items()]
        self._meter.flush()
        self._trace.remnants = remnants
        self._trace.spoilt_statistics = [
            layer
            for layer, names in self._names.running_statistics().items()
            if any(buffers[name].non_finite for name in names)
        ]


def name_the_rest(step: Step) -> None:
    for number, leaf in enumerate((leaf for leaf in step.leaves if not leaf.name), 1):
        leaf.name = f"{'parameter' if leaf.is_parameter else 'tensor'} {number}"
