"""From a trace to its findings: the rules, the experiments that they call for, and the fixes."""

from __future__ import annotations

from dataclasses import replace

from gradexplorer.capture.recipes import Bench
from gradexplorer.capture.snapshot import Copier
from gradexplorer.diagnosis import diagnose
from gradexplorer.diagnosis.engine import guarded
from gradexplorer.experiments.lab import Lab
from gradexplorer.fixes.making import Editor
from gradexplorer.model.finding import Finding, Fix
from gradexplorer.model.trace import Trace


def findings_in(trace: Trace, bench: Bench, twin: Copier | None) -> tuple[Finding, ...]:
    findings, lab, editor = diagnose(trace), Lab(trace, bench, twin), Editor()
    with guarded(trace, "the experiments"):
        trace.recipes = bench.small_recipes(twin)
        findings = diagnose(trace) if lab.examine(findings) else findings
    return tuple(_with(finding, _fixes(finding, trace, lab, editor)) for finding in findings)


def _with(finding: Finding, fixes: tuple[Fix, ...]) -> Finding:
    """What a trial showed is said once: by the fix, if there is one."""
    advice = finding.help.removesuffix(fixes[0].tried or "" if fixes else "").rstrip()
    return replace(finding, help=advice, fixes=fixes, _mends=())


def _fixes(finding: Finding, trace: Trace, lab: Lab, editor: Editor) -> tuple[Fix, ...]:
    """One that was tried and failed is not offered."""
    fixes: dict[str, Fix] = {}
    with guarded(trace, "a fix"):
        for mend in finding._mends:
            if (fix := editor.fix(mend)) and lab.try_mend(finding, mend):
                fixes.setdefault(fix.diff, replace(fix, tried=mend.tried))
    return tuple(sorted(fixes.values(), key=lambda fix: fix.tried is None))
