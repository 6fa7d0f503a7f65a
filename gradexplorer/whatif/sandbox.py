"""A copy of one step's records, whose figures are written anew for each change."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
from torch import Tensor

from gradexplorer.capture.gaps import Gaps
from gradexplorer.capture.recipes import SMALL_STEP, Recipe
from gradexplorer.capture.snapshot import Copier
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.experiments.rerun import Unrepeatable
from gradexplorer.model.store import Store
from gradexplorer.model.trace import Cut, Failure, Flow, LeafState, Node, Stats, Trace
from gradexplorer.views.graph.boxes import Box, Link, StepGraph
from gradexplorer.views.graph.build import build
from gradexplorer.views.graph.gradients import measure, spread
from gradexplorer.whatif.plan import plan_of
from gradexplorer.whatif.running import Edges, Gradients, Outcome, Run

_SNIP = Cut("detach", ".detach()", None)


class Sandbox:
    def __init__(self, recorded: StepGraph) -> None:
        twin, recipe = Copier(), _recipe_of(recorded)
        step, recipe = twin(recorded.step), recipe.copied(twin)
        self.trained = {leaf for event in step.updates for leaf in event.leaves}
        # It is one pass from an empty `.grad`, whatever the program did before or after.
        step.events = []
        step.leaves = {
            leaf: LeafState(s.trainable, s.value, idle=s.idle) for leaf, s in step.leaves.items()
        }
        trace = replace(recorded.trace, steps=[step], store=Store(), profiles={}, world_size=1)
        graph = self.graph = build(trace, step, ())
        for key, box in recorded.index.items():
            if own := graph.index.get(twin(key)):
                own.id = box.id
        self.backward = recipe.backward
        self.plan = plan_of(graph, recipe, recorded.trace.store)
        self.snippable = {n: link for n, link in enumerate(graph.links) if link.slot is not None}
        self._slots = {link: link.slot or 0 for link in self.snippable.values()}
        self._nodes = {box: box.node for box in graph.boxes if box.node and not box.leaf}
        self._edges = {node: node.next for node in self._nodes.values()}
        self._order = list(self.backward.flows)
        self._meter = Meter(True, Gaps(Trace()))
        self.as_recorded = self.run(self.plan.sources, ())
        self._check_against_the_recording(self.as_recorded)

    def loss_with(self, sources: Mapping[Box, Tensor]) -> float:
        return Run(self.plan, self.backward, self._edges, sources).outcome.loss

    def run(self, sources: Mapping[Box, Tensor], snipped: Collection[Link]) -> Outcome:
        tracked = self._left_by(snipped)
        run = Run(self.plan, self.backward, self._edges, sources)
        return run.differentiate(self._reached(tracked), tracked)

    def _left_by(self, snipped: Collection[Link]) -> Edges:
        """The nodes that autograd would still make, with the edges that they would have."""
        cut = {(self._nodes[link.target], self._slots[link]) for link in snipped}
        left: dict[Node, tuple[tuple[Node | None, int], ...]] = {}
        for node, edges in self._edges.items():  # inputs first
            kept = tuple(
                (to, number)
                if to and (to.leaf or to in left) and (node, slot) not in cut
                else (None, 0)
                for slot, (to, number) in enumerate(edges)
            )
            if any(to for to, _ in kept):
                left[node] = kept
        return left

    def _reached(self, edges: Edges) -> Edges:
        wanted = {root.node for root in self.backward.roots}
        for node in reversed(list(edges)):
            if node in wanted:
                wanted.update(to for to, _ in edges[node])
        return {node: own for node, own in edges.items() if node in wanted}

    def show(self, outcome: Outcome, snipped: Collection[Link]) -> None:
        """Writes it into the records, and colours the graph."""
        tracked = self._left_by(snipped)
        for value, tensor in outcome.values.items():
            value.stats, value.shape, value.units = (
                self._meter.measure(tensor),
                tuple(tensor.shape),
                None,
            )
        for box, node in self._nodes.items():
            box.node = node if node in tracked else None
            node.next = tracked.get(node, ())
            for value in box.values:
                value.requires_grad = node in tracked
        for link, slot in self._slots.items():
            node = self._nodes[link.target]
            link.slot = slot if node in tracked and node.next[slot][0] else None
            link.cut, link.gradient, link.health = (
                _SNIP if link in snipped else None,
                None,
                "untracked",
            )
        self._show_gradients(outcome, self._reached(tracked))
        self._meter.flush()
        self._colour()

    def _show_gradients(self, outcome: Outcome, reached: Edges) -> None:
        def figures(gradients: Gradients) -> tuple[Stats | None, ...]:
            return tuple(None if each is None else self._meter.measure(each) for each in gradients)

        backward, error = self.backward, outcome.error
        ran = {node: outcome.flows[node] for node in self._order if node in outcome.flows}
        backward.flows = {n: Flow(figures(got), figures(sent)) for n, (got, sent) in ran.items()}
        backward.arrived = {leaf: self._meter.measure(g) for leaf, g in outcome.arrived.items()}
        backward.nodes = [*reached, *(to for edges in reached.values() for to, _ in edges if to)]
        site = backward.event.site
        backward.failure = Failure("RuntimeError", str(error), 0, site) if error else None
        for leaf, state in self.graph.step.leaves.items():
            state.grad = backward.arrived.get(leaf)

    def _colour(self) -> None:
        graph = self.graph
        for box in graph.boxes:
            box.role = box.health = "untracked"
            box.gradients, box.why, box.cut_by, box.landmark = (), None, None, None
        measure(graph, graph.boxes)
        spread(graph)
        for box in graph.boxes:
            is_ill = box.health in ("nan", "inf", "zero", "none") and bool(box.uses)
            box.origin = is_ill and all(link.target.health != box.health for link in box.uses)

    def _check_against_the_recording(self, outcome: Outcome) -> None:
        if (outcome.error is None) != (self.backward.failure is None):
            raise Unrepeatable("its backward pass does not end as it did in the recording")
        pairs = [(old, new and self._meter.measure(new[0])) for old, new in self._pairs(outcome)]
        self._meter.flush()
        is_elsewhere = any(value.device not in ("", "cpu") for value in outcome.values)
        if not all(_agree(old, new or None, 2e-2 if is_elsewhere else 1e-4) for old, new in pairs):
            raise Unrepeatable(
                "torch's calls alone do not give the recorded numbers: a hook may have changed them"
            )

    def _pairs(self, outcome: Outcome) -> Iterator[tuple[Stats | None, list[Tensor]]]:
        """Each recorded figure, with the tensor that stands in its place, if any."""
        for value, tensor in outcome.values.items():
            if value.stats and value.stats.measured:
                yield value.stats, [tensor]
        for node, flow in self.backward.flows.items():
            got = outcome.flows[node][0] if node in outcome.flows else ()
            for number, stats in enumerate(flow.incoming):
                yield stats, [each for each in got[number : number + 1] if each is not None]
        for leaf in {*self.backward.arrived, *outcome.arrived}:
            new = [outcome.arrived[leaf]] if leaf in outcome.arrived else []
            yield self.backward.arrived.get(leaf), new


def _recipe_of(graph: StepGraph) -> Recipe:
    trace, passes = graph.trace, graph.step.passes
    if not trace.store.is_recorded:
        raise Unrepeatable("only a run that was recorded in this process has its tensors")
    if len(passes) != 1:
        raise Unrepeatable(f"it has {'several backward passes' if passes else 'no backward pass'}")
    recipe: Recipe | None = trace.recipes.get(passes[0])
    if recipe is None:
        raise Unrepeatable(f"it has more than {SMALL_STEP} operations")
    return recipe


def _agree(old: Stats | None, new: Stats | None, tolerance: float) -> bool:
    if old is None or new is None or not old.measured:
        return (old is None) == (new is None)
    if (old.count, old.nan, old.inf) != (new.count, new.nan, new.inf):
        return False
    slack = tolerance * max(old.norm, new.norm) + tolerance**4
    if old.whole and new.whole:
        return np.allclose(old.sample, new.sample, 0, slack, equal_nan=True)
    return math.isclose(old.norm, new.norm, abs_tol=slack)
