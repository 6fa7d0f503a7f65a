"""Makes sure that each broken link is told: by a rule that found its line, or else as a doubt."""

from __future__ import annotations

from collections import defaultdict

from gradexplorer.diagnosis.analysis.chains import Break, breaks_of
from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.diagnosis.analysis.scaling import skipped_throughout
from gradexplorer.diagnosis.relations import Found
from gradexplorer.diagnosis.rule import Fault, Mark
from gradexplorer.diagnosis.words import agree, names_of
from gradexplorer.model.finding import Anchor, Kind
from gradexplorer.model.trace import Leaf

# For each link or cause: the kind, what befell the leaves, and what to do.
_TEXTS: dict[str, tuple[Kind, str, str]] = {
    "trainable": (
        "nothing-trainable",
        "an optimizer holds {leaves}, but {they} frozen",
        "Call `requires_grad_(True)` on {it}. If that is meant, leave {it} out of the optimizer.",
    ),
    "used": (
        "unused-parameter",
        "no forward pass used {leaves}",
        "Use {it}, or else freeze {it} with `requires_grad_(False)`.",
    ),
    "unseen": (
        "unused-parameter",
        "{leaves} got no gradient, and may have run before recording began",
        "Record the forward pass too, to see whether the path is cut. If {they} not meant to "
        "train, turn `requires_grad` off.",
    ),
    "reached": (
        "graph-cut",
        "{leaves} ran, but got no gradient",
        "Look for a cut between {it} and the loss. If that is meant, freeze {it}.",
    ),
    "finite": (
        "non-finite-backward",
        "the gradient of {leaves} was NaN or Inf",
        "Run again with `stop_on_nan=True`. Under a loss scaler, record more steps.",
    ),
    "spoilt": (
        "non-finite-forward",
        "there is NaN or Inf in {leaves}",
        "Make the model anew, and record it from the start with `stop_on_nan=True`.",
    ),
    "unmeasured": (
        "non-finite-backward",
        "the gradients of {leaves} could not be measured",
        "Run on tensors that hold plain numbers.",
    ),
    "not zero": (
        "zero-gradient",
        "every gradient of {leaves} was 0",
        "Look for a factor of 0, a mask or a dead activation between {it} and the loss.",
    ),
    "held": (
        "not-optimized",
        "gradients pile up in {leaves}, and nothing applies them",
        "Give {it} to the optimizer. If {they} not meant to train, turn `requires_grad` off.",
    ),
    "moved": (
        "not-optimized",
        "the updates did not move {leaves}",
        "Check that the learning rate is above 0, and that nothing clears the gradients first.",
    ),
    "waits": (
        "call-order",
        "nothing updates {leaves}, although gradients still arrive",
        "Check the condition around `step()`, and its indentation.",
    ),
    "undone": (
        "not-optimized",
        "every update of {leaves} is undone before the next step",
        "Load or initialise the weights once, before the loop.",
    ),
    "remade": (
        "not-optimized",
        "no update of {leaves} carries over: {they} made anew for each step",
        "Make the model and its optimizer once, before the loop.",
    ),
}


def with_broken_links(evidence: Evidence, found: Found, silenced: Found) -> Found:
    """A note about such a leaf has the best line, so it becomes the doubt."""
    excused = {leaf for _, fault in silenced for leaf in (*fault.explains, *fault.symptoms)}
    breaks = {x: b for x, b in evidence.shared(breaks_of).items() if b and x not in excused}
    for _, fault in found:
        if about := [leaf for leaf in fault.explains if leaf in breaks]:
            fault.unsure, fault.check = True, breaks[about[0]].link
            breaks = {leaf: each for leaf, each in breaks.items() if leaf not in about}
    groups: defaultdict[Break, list[Leaf]] = defaultdict(list)
    for leaf, broken in breaks.items():
        groups[broken].append(leaf)
    return [*found, *(_doubt(evidence, broken, leaves) for broken, leaves in groups.items())]


def describe(broken: Break, leaves: list[Leaf]) -> tuple[Kind, str, str]:
    kind, headline, cure = _TEXTS[broken.cause or broken.link]
    words = {"it": agree(leaves, "it", "them"), "they": agree(leaves, "it is", "they are")}
    if broken.since is not None:
        when = "in" if broken.mended else "from"
        headline = f"{when} step {broken.since:,}{'' if broken.mended else ' on'}, {headline}"
    return kind, headline.format(leaves=names_of(leaves), **words), cure.format(**words)


def _doubt(evidence: Evidence, broken: Break, leaves: list[Leaf]) -> tuple[Kind, Fault]:
    kind, headline, cure = describe(broken, leaves)
    if broken == Break("finite") and skipped_throughout(evidence.trace):
        headline = "the GradScaler skipped every step, so no weight has changed yet"
    leaf, each = leaves[0], evidence.passes[-1]
    updates = [event for _, event in evidence.events if leaf in event.leaves and event.optimizer]
    marks: list[Mark] = [(leaf.site, "created here"), (each.backward.event, "backward ran here")]
    if broken.link == "trainable" and leaf.switched_at:
        marks.insert(0, (leaf.switched_at, "frozen here"))
    elif broken.link == "moved" and broken.cause != "remade" and updates:
        marks.insert(0, (updates[-1], "it is updated here"))
    at, *related = [mark for mark in marks if mark[0]]
    anchor = Anchor(each.step, each.time, each.value_of(leaf), leaf.node)
    fault = Fault("note", headline, "", cure, at, anchor, related, leaves, unsure=True)
    fault.check = broken.link
    return kind, fault
