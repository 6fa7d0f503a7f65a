"""Writes down a few figures of each update, by which the ranks' records can be compared later."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from gradexplorer.capture.source.sites import Sites
from gradexplorer.model.dataflow import is_in_model, scopes_of
from gradexplorer.model.trace import Backward, Fingerprint, Stats, Step
from gradexplorer.operations import has

_MOST = 512  # updates, after which every other one is dropped
_CHANGES = "clip", "assign", "step", "update"


class Fingerprints:
    def __init__(self, kept: list[Fingerprint], sites: Sites) -> None:
        self._kept, self._sites = kept, sites
        self._updates, self._span = 0, 1

    def add(self, step: Step) -> None:
        if step.backward is None or not step.updates:
            return
        if self._updates % self._span == 0:
            self._kept.append(self._of(step, step.backward))
        self._updates += 1
        if len(self._kept) > _MOST:
            self._kept[:], self._span = self._kept[::2], 2 * self._span

    def _of(self, step: Step, backward: Backward) -> Fingerprint:
        leaves = [leaf for leaf in step.leaves if leaf.is_parameter and leaf.trainable]
        if self._kept and self._kept[-1].leaves == leaves:
            leaves = self._kept[-1].leaves
        states = [step.leaves[leaf] for leaf in leaves]
        calls = [node.call for node in backward.nodes if node.call is not None]
        models = [[*scopes_of(call)] for call in calls if is_in_model(call)]
        modules = [scope for scopes in models for scope in scopes if scope.kind == "module"]
        reading = [call for call in calls if is_in_model(call) or has(call, "loss")]
        data = {v: None for call in reading for v in call.inputs if not (v.leaf or v.node)}
        lines = [backward.event.site, *(scope.site for scope in modules[-1:])]
        blocks = (self._sites.enclosing_with(line, "no_sync") for line in lines if line)
        unsynced = (*blocks, *lines) if any(scope.unsynced for scope in modules) else ()
        optimizer = step.updates[0].optimizer
        return Fingerprint(
            step.index,
            leaves,
            weights=_row([state.value.stats if state.value else state.idle for state in states]),
            reduced=_row([state.grad for state in states]),
            batch=float(np.nansum(_row([value.stats for value in data]))),
            learning_rate=optimizer.learning_rate if optimizer else None,
            backward_at=backward.event.site,
            forward_at=modules[-1].site if modules else None,
            wrapped=any(scope.type_name == "DistributedDataParallel" for scope in modules),
            unsynced_at=next(filter(None, unsynced), None),
            changed_at=[
                event.site for event in step.events if event.kind in _CHANGES and event.site
            ],
        )


def _row(figures: list[Stats | None]) -> Sequence[float]:
    """One number for each tensor, which changes with any of its elements."""
    whole = (each if each and each.measured and not each.note else None for each in figures)
    row = np.array([each.norm + (each.checksum or 0.0) if each else math.nan for each in whole])
    return cast(Sequence[float], row)
