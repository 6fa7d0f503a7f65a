"""Answers the page: makes its moves on one step's sandbox, and tells what comes of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from textwrap import shorten

import numpy as np
import torch
from torch import Tensor

from gradexplorer.experiments.rerun import TROUBLE, Unrepeatable, apart
from gradexplorer.model.trace import SAMPLE_SIZE
from gradexplorer.views.graph.boxes import Box, Link, StepGraph
from gradexplorer.views.graph.groups import Opened
from gradexplorer.views.numbers import encode, short
from gradexplorer.views.replay.names import Names
from gradexplorer.whatif.running import Outcome
from gradexplorer.whatif.sandbox import Sandbox
from gradexplorer.whatif.schema import (
    EdgeData,
    Element,
    Move,
    SlopeData,
    SourceData,
    VariantData,
    WhatIfData,
    WhatIfRequest,
)
from gradexplorer.whatif.slope import slope_at, with_element
from gradexplorer.whatif.view import SandboxView

_OF_A_LARGE_TENSOR = 8  # elements that are listed
_LONGEST_TRAIL = 50
_USUAL_RATE = 0.1


@dataclass(frozen=True, slots=True)
class _State:
    moves: list[Move]  # that led to it
    sources: dict[Box, Tensor]
    snipped: frozenset[Link]
    losses: tuple[float, ...]  # before each of the steps since the last change by hand


class Desks:
    """One for each step that has been asked about."""

    def __init__(self) -> None:
        self._desks: dict[str, _Desk] = {}

    def answer(self, graph: StepGraph, request: WhatIfRequest) -> WhatIfData:
        try:
            with apart():
                if graph.key not in self._desks:
                    self._desks[graph.key] = _Desk(graph)
                return {"variant": self._desks[graph.key].answer(request)}
        except Unrepeatable as obstacle:
            return {"problem": f"This step cannot be run again, since {obstacle}."}
        except TROUBLE as error:
            told = shorten(str(error), 200)
            return {"problem": f"With that, torch raises {type(error).__name__}: {told}"}


class _Desk:
    def __init__(self, recorded: StepGraph) -> None:
        sandbox = self._sandbox = Sandbox(recorded)
        self._view, self._names = SandboxView(sandbox), Names(sandbox.graph)
        self._boxes = {box.id: box for box in sandbox.plan.sources}
        self._start = _State([], sandbox.plan.sources, frozenset(), ())
        self._latest = [self._start]
        rates = (e.rate for e in recorded.step.updates if e.optimizer and e.optimizer.name == "SGD")
        self._rate = next((rate for rate in rates if rate and math.isfinite(rate)), _USUAL_RATE)

    def answer(self, request: WhatIfRequest) -> VariantData:
        sandbox, view, opened = self._sandbox, self._view, self._folding(request)
        state = self._after(request["moves"])
        outcome = self._run(state)
        if is_new := not view.is_laid_out(opened):
            sandbox.show(sandbox.as_recorded, ())
            view.lay_out(opened)
        if not is_new or state is not self._start:
            sandbox.show(outcome, state.snipped)
        replay, roots = view.replay(), sandbox.backward.roots
        is_plain = len(roots) == 1 and not sandbox.backward.seeds
        check, error = request["check"], outcome.error
        return {
            "picture": view.current(opened),
            "replay": replay,
            **view.details(sandbox.graph.boxes),
            "sources": [self._source(box, state, outcome) for box in self._weights_first()],
            "edges": [self._edge(link, state) for link in sandbox.snippable.values()],
            "loss": {
                "name": self._names.of_root(roots[0]) if is_plain else "Σ output · first gradient",
                "recorded": encode(sandbox.as_recorded.loss),
                "trail": [encode(loss) for loss in (*state.losses, outcome.loss)],
            },
            "rate": self._rate,
            "learns": bool(self._gradients(outcome)),
            "raised": shorten(str(error), 200) if error else "",
            "slope": self._slope(check, state, outcome) if check else None,
        }

    def _folding(self, request: WhatIfRequest) -> Opened:
        folding = self._view.folding
        if request["refold"]:
            return self._view.drawings.after(request["refold"])
        if request["open"] is None:
            return folding.initial
        return frozenset(folding.groups[group] for group in request["open"])

    def _run(self, state: _State) -> Outcome:
        if state is self._start:
            return self._sandbox.as_recorded
        return self._sandbox.run(state.sources, state.snipped)

    def _after(self, moves: list[Move]) -> _State:
        """A drag replaces the last move, and all else adds one, so two states are kept."""
        known = (each for each in self._latest if moves[: len(each.moves)] == each.moves)
        states = [next(known, self._start)]
        for move in moves[len(states[0].moves) :]:
            last = states[-1]
            states = [last, replace(self._moved(last, move), moves=[*last.moves, move])]
        self._latest = states[::-1] if len(states) > 1 else self._latest
        return states[-1]

    def _moved(self, state: _State, move: Move) -> _State:
        if move["move"] == "set":
            box = self._boxes[move["box"]]
            changed = with_element(state.sources[box], move["at"], move["to"])
            return replace(state, sources=state.sources | {box: changed}, losses=())
        if move["move"] == "snip":
            links = {self._sandbox.snippable[int(number)] for number in move["handle"].split()}
            snipped = state.snipped - links if links <= state.snipped else state.snipped | links
            return replace(state, snipped=snipped)
        outcome = self._run(state)
        moved = {
            box: state.sources[box].add(gradient, alpha=-move["rate"])
            for box, gradient in self._gradients(outcome).items()
        }
        losses = (*state.losses, outcome.loss)[-_LONGEST_TRAIL:]
        return replace(state, sources=state.sources | moved, losses=losses)

    def _gradients(self, outcome: Outcome) -> dict[Box, Tensor]:
        """Of the leaves that the program updated, or of all if it updated none."""
        trained = self._sandbox.trained or outcome.arrived.keys()
        return {
            box: outcome.arrived[box.leaf]
            for box in self._start.sources
            if box.leaf and box.leaf in trained and box.leaf in outcome.arrived
        }

    def _weights_first(self) -> list[Box]:
        return sorted(self._start.sources, key=lambda box: box.role != "leaf")

    def _name(self, box: Box) -> str:
        return self._names(box.value) if box.value else box.label

    def _source(self, box: Box, state: _State, outcome: Outcome) -> SourceData:
        tensor = state.sources[box]
        count = tensor.numel() if tensor.numel() <= SAMPLE_SIZE else _OF_A_LARGE_TENSOR

        def listed(whole: Tensor) -> list[float]:
            return whole.flatten()[:count].double().tolist()

        numbers, recorded = listed(tensor), listed(self._start.sources[box])
        gradient = outcome.arrived.get(box.leaf) if box.leaf else None
        slopes = [] if gradient is None else [*map(short, listed(gradient))]
        is_same = np.isclose(numbers, recorded, 0, 0, equal_nan=True)
        return {
            "box": box.id,
            "name": self._name(box),
            "shape": list(tensor.shape),
            "numbers": [*map(encode, numbers)],
            "changed": np.flatnonzero(~is_same).tolist(),
            "slopes": slopes if box.role == "leaf" else None,
            "whole": not tensor.is_floating_point(),
        }

    def _edge(self, link: Link, state: _State) -> EdgeData:
        return {
            "handle": self._view.handle_of([link]),
            "source": self._name(link.source),
            "target": link.target.id,
            "snipped": link in state.snipped,
        }

    def _slope(self, element: Element, state: _State, outcome: Outcome) -> SlopeData:
        box, at = self._boxes[element["box"]], element["at"]
        tensor = state.sources[box]
        index = [*map(int, np.unravel_index(at, tensor.shape))] if tensor.numel() > 1 else ""
        floats = (each for each in outcome.values.values() if each.is_floating_point())
        return slope_at(
            f"{self._name(box)}{index}",
            tensor,
            at,
            outcome.arrived.get(box.leaf) if box.leaf else None,
            lambda nudged: self._sandbox.loss_with(state.sources | {box: nudged}),
            max(torch.finfo(each.dtype).eps for each in floats),
        )
