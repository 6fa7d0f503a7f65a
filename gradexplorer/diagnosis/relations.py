"""Applies what the kinds declare of each other: which faults are mere symptoms, and which lead."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import TopologicalSorter

from gradexplorer.diagnosis.rule import Fault, Rule, site_of
from gradexplorer.model.finding import SEVERITIES, Kind
from gradexplorer.model.trace import Leaf

Found = list[tuple[Kind, Fault]]


class Relations:
    def __init__(self, rules: Mapping[Kind, Rule]) -> None:
        self._rules = rules
        self._causes = {
            kind: sorted(
                {*rules[kind].explained_by, *(k for k in rules if kind in rules[k].explains)}
            )
            for kind in sorted(rules)
        }
        self._causes_first = list(TopologicalSorter(self._causes).static_order())

    def without_symptoms(self, faults: Found) -> Found:
        """A fault that is dropped explains nothing itself."""
        explained: dict[Kind, set[Leaf]] = {}
        found: Found = []
        for kind in self._causes_first:
            known = set[Leaf]().union(*(explained[cause] for cause in self._causes[kind]))
            kept = list(filter(None, (_apart_from(known, f) for k, f in faults if k == kind)))
            explained[kind] = {leaf for fault in kept for leaf in fault.explains}
            found += [(kind, fault) for fault in kept]
        errors = (f for _, f in found if f.severity == "error" and not f.last_resort)
        named = set[tuple[str, int]]().union(*map(_lines_of, errors))
        return [(k, f) for k, f in found if not f.last_resort or named.isdisjoint(_lines_of(f))]

    def root_cause_first(self, found: Found) -> Found:
        """By severity, then by time. A warning that spoilt the weights ranks with its effects."""
        effects = (
            fault.anchor.step.index
            for kind, fault in found
            if fault.severity != "note" and self._rules[kind].follows_from_weights
        )
        latest_effect = max(effects, default=-1)

        def rank(entry: tuple[Kind, Fault]) -> tuple[int, ...]:
            kind, fault = entry
            step, severity = fault.anchor.step.index, fault.severity
            if severity == "warning" and self._rules[kind].spoils_weights and step < latest_effect:
                severity = "error"
            order = self._causes_first.index(kind)
            return (
                SEVERITIES.index(severity),
                severity == "note" and not fault.unsure,
                step,
                fault.anchor.time,
                order,
            )

        return sorted(found, key=rank)


def _lines_of(fault: Fault) -> set[tuple[str, int]]:
    sites = map(site_of, (fault.at, *fault.related))
    return {(site.filename, site.lineno) for site in sites if site is not None}


def _apart_from(explained: set[Leaf], fault: Fault) -> Fault | None:
    left = [leaf for leaf in fault.symptoms if leaf not in explained]
    if len(left) == len(fault.symptoms):
        return fault
    if not left:
        return None
    return fault.narrowed(left) if fault.narrowed else fault
