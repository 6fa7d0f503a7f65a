"""Holds a finding's words against the node that the picture rings for it."""

from gradexplorer.diagnosis.words import names_of
from gradexplorer.views.graph.build import build


def assert_rings_what_it_names(run):
    """A finding that names parameters, and rings one, rings one of those."""
    trace, findings = run._report.traces[0], run._report.findings
    for step in {finding._anchor.step for finding in findings if finding._anchor}:
        graph = build(trace, step, findings)
        for placed in graph.findings.values():
            finding, ringed = placed.finding, placed.culprit and placed.culprit.leaf
            named = [leaf for leaf in step.leaves if names_of([leaf]) in finding.message]
            # A cut rings the tensor that was written into, and names those that it cuts off.
            if ringed and named and finding.kind != "graph-cut":
                assert ringed in named, f"{ringed.name} is ringed for: {finding.message}"
