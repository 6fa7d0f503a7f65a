"""A cut that does harm, and the symptom by which it was found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gradexplorer.diagnosis.analysis.evidence import BackwardPass
from gradexplorer.diagnosis.analysis.routes import Route
from gradexplorer.model.dataflow import scopes_of
from gradexplorer.model.finding import Anchor, Severity
from gradexplorer.model.trace import Call, Leaf, Scope, Value


@dataclass(slots=True)
class HarmfulCut:
    # "loss": it has no graph. "leaves": they get no gradient. "term": it trains nothing.
    # "branch": the leaves get other gradients, but none this way.
    symptom: Literal["loss", "leaves", "term", "branch"]
    severity: Severity
    within: BackwardPass
    route: Route
    leaves: list[Leaf]
    term: Value | None = None

    @property
    def is_functions_fault(self) -> bool:
        """Whether a custom Function was misused, rather than the cut misplaced."""
        route = self.route
        if route.cut.cause == "function":
            return not route.is_checkpoint
        return route.cut.cause != "grad-mode" and bypassed_function(route.call) is not None

    @property
    def anchor(self) -> Anchor:
        route = self.route
        return Anchor(self.within.step, route.call.time, route.after, path=route.path)


def bypassed_function(call: Call) -> Scope | None:
    """The Function's `forward` in which a call ran, if that was called in place of `apply`."""
    return next((scope for scope in scopes_of(call) if scope.bypasses_backward), None)
