"""What a finished graph shows, for `explore`."""

from __future__ import annotations

from collections.abc import Iterator

from gradexplorer.diagnosis.analysis.evidence import Evidence
from gradexplorer.diagnosis.rule import Fault
from gradexplorer.diagnosis.words import code, name_of, subject, trouble
from gradexplorer.model.dataflow import leaves_behind
from gradexplorer.model.finding import Anchor, Kind
from gradexplorer.model.trace import Damage, Step

_HELP = "To find the line, run the code inside `with gx.capture() as run:`."


def check(evidence: Evidence) -> Iterator[tuple[Kind, Fault]]:
    step = evidence.steps[0]
    root = step.explored[0]
    name = name_of(root, "the tensor")

    def fault(headline: str, why: str) -> Fault:
        return Fault("warning", headline, why, _HELP, (None, ""), Anchor(step, 0, root))

    if not root.requires_grad:
        why = "Either the path to it was cut, or nothing that it came from requires grad."
        yield "graph-cut", fault(f"{name} does not require grad, so it has no graph", why)
    elif missing := set(evidence.starved) - set(leaves_behind([root])):
        outside = [leaf for leaf in evidence.starved if leaf in missing]
        why = "A finished graph does not show whether the path was cut or never ran."
        yield "unused-parameter", fault(f"{subject(outside, 'is', 'are')} not in this graph", why)
    damage = {each.kind: each for each in step.damage}
    # A pass that raises has freed what it went through, so that is only an effect.
    if (worst := damage.get("modified") or damage.get("freed")) and worst.is_fatal:
        yield _refusal(step, worst, name)
    broken = [leaf for leaf, state in step.leaves.items() if state.grad and state.grad.non_finite]
    first = damage.get("non-finite")
    if root.stats is not None and root.stats.non_finite:
        headline, why = f"{name} is {trouble(root.stats)}", "The values that led to it are gone."
        found = fault(headline, _first_seen(first) if first else why)
        found.anchor.node = first.node if first else None
        yield "non-finite-forward", found
    elif broken:
        headline = f"{subject(broken, 'has', 'have')} NaN or Inf in `.grad`"
        why = _first_seen(first) if first else "The pass that put it there was not watched."
        yield "non-finite-backward", fault(headline, why)
    elif first and first.stats and first.stats.nan:
        found = fault(
            f"the graph of {name} holds a NaN, which can spoil its gradients", _first_seen(first)
        )
        found.anchor.node = first.node
        yield "non-finite-forward", found
    elif worst and not worst.is_fatal:
        yield _refusal(step, worst, name)


def _refusal(step: Step, damage: Damage, root: str) -> tuple[Kind, Fault]:
    node, anchor = (
        code(damage.node.name),
        Anchor(step, 0, damage.node.values[0] if damage.node.values else None, damage.node),
    )
    if damage.kind == "freed":
        return "graph-freed", Fault(
            "error" if damage.is_fatal else "note",
            f"the graph of {root} has been freed, so a backward pass through it raises",
            f"An earlier pass released what {node} had saved.",
            "Run the forward pass again for each `backward()`, and `.detach()` a state that is "
            f"carried over. {_HELP}",
            (None, ""),
            anchor,
        )
    writer = f" Its last change was made by {code(damage.writer)}." * bool(damage.writer)
    cure = "Make a new tensor, as `y = y + 1` does for `y += 1`, or `.clone()` it before the write."
    if damage.leaf is not None:
        cure = (
            "Update it only after every `backward()` that needs it, or run the forward pass again."
        )
    return "inplace-modified", Fault(
        "error",
        f"{_saved(damage)} was changed in place after {node} saved it",
        f"Backward needs {_role(damage)} as it was, and its version has moved.{writer}",
        f"{cure} {_HELP}",
        (None, ""),
        anchor,
    )


def _first_seen(damage: Damage) -> str:
    assert damage.stats is not None
    told = f"The first sign is in what {code(damage.node.name)} saved"
    origin = "It arose there or before" if _is_result(damage) else "It arose before that"
    if damage.leaf is not None:
        origin = "That is a weight or an input, so it was spoilt before this forward pass"
    return f"{told}: {_role(damage)}, {_saved(damage)}, is {trouble(damage.stats)}. {origin}."


def _saved(damage: Damage) -> str:
    shape = "" if damage.shape is None else f" of shape {damage.shape}"
    return code(damage.name) if damage.name else f"a tensor{shape}"


def _role(damage: Damage) -> str:
    return "its result" if _is_result(damage) else "its operand"


def _is_result(damage: Damage) -> bool:
    return damage.slot.startswith("result")
