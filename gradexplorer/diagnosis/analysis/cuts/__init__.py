"""Finds the cuts that do harm, starting from each symptom that a cut can have."""

from __future__ import annotations

from gradexplorer.diagnosis.analysis.cuts.harmful import HarmfulCut
from gradexplorer.diagnosis.analysis.cuts.partial import (
    dead_elements,
    dead_terms,
    unreparameterised,
)
from gradexplorer.diagnosis.analysis.cuts.total import (
    losses_without_graph,
    starved_leaves,
    unanswered,
)
from gradexplorer.diagnosis.analysis.evidence import Evidence


def find_cuts(evidence: Evidence) -> list[HarmfulCut]:
    if not evidence.has_cuts:
        return []
    found = [*losses_without_graph(evidence), *unanswered(evidence), *starved_leaves(evidence)]
    for each in evidence.completed:
        if each.backward.accumulates:
            found += dead_terms(evidence, each)
    for each in evidence.typical:
        found += [*unreparameterised(evidence, each), *dead_elements(evidence, each)]
    return found
