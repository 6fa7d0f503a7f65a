"""The one walk over a loss: down through its sums, weights and averages, to what they add up."""

from __future__ import annotations

from dataclasses import dataclass, field

from gradexplorer.model.dataflow import is_in_model
from gradexplorer.model.trace import Backward, Call, LossTerm, Stats, Value
from gradexplorer.operations.lookup import has

_MAX_PARTS = 4096  # bounds the work on a loss that is summed sample by sample


@dataclass(slots=True, eq=False)
class Part:
    """A value that the loss grows or falls with, in proportion."""

    value: Value
    whole: Part | None = None  # what it is a part of
    subtracted: bool = False
    parts: list[Part] = field(default_factory=list)

    @property
    def way(self) -> list[Part]:
        """Itself, then each part between it and the loss."""
        way = [self]
        while way[-1].whole is not None:
            way.append(way[-1].whole)
        return way


def parts_of(loss: Value) -> list[Part]:
    """The loss first. Those with no `parts` of their own are its summands."""
    found, seen = [Part(loss)], {loss}
    for part in found:
        call = part.value.call
        sources = _sources(call) if call and part.value.node and len(found) < _MAX_PARTS else []
        for source in sources:
            if call is not None and source not in seen:
                seen.add(source)
                subtracted = source is not call.inputs[0] and has(call, "subtracts")
                inherited = part.subtracted and not has(call, "adds")
                part.parts.append(Part(source, part, subtracted or inherited))
                found.append(part.parts[-1])
    return found


def summands_of(loss: Value) -> list[Part]:
    return [part for part in parts_of(loss) if not part.parts]


def _sources(call: Call) -> list[Value]:
    tracked = [value for value in call.inputs if value.requires_grad]
    are_scalars = all(value.size == 1 for value in call.inputs)
    if has(call, "adds") or (has(call, "joins") and are_scalars):
        return list(call.inputs)
    if has(call, "joins"):
        return tracked
    is_root = call.op == "sqrt" and are_scalars  # as of a mean squared error
    is_linear = _scales(call) or has(call, "average", "transport") or is_root
    return tracked if is_linear and len(tracked) == 1 and not is_in_model(call) else []


def loss_terms(backward: Backward) -> tuple[LossTerm, ...]:
    """Those that a reader would name, such as a reconstruction and a KL term.

    Parts that one line made, as in a loop over a window, are one term. Sums inside a term, element
    by element, are left whole.
    """
    if len(backward.roots) != 1 or backward.roots[0].size != 1:
        return ()
    terms: dict[object, LossTerm] = {}
    queue = [(parts_of(backward.roots[0])[0], backward.roots[0].call)]
    for part, joined in queue:
        if (total := _next_sum(part)) is not None:
            queue += [(each, total.value.call) for each in _tracked(total)]
        elif joined is not None:
            core = _without_weight(part)
            key = core.call and (core.call.site, core.call.library_site)
            term = terms.setdefault(key, LossTerm(core, joined, weight=slope_of(backward, core)))
            term.parts += (part.value,)
            if (amount := amount_of(backward, part.value)) is not None:
                term.amount = (term.amount or 0.0) + amount
    return tuple(terms.values())


def _next_sum(part: Part) -> Part | None:
    """The addition that this part is, but for weights and averages."""
    while len(part.value.shape or ()) <= 1 and (tracked := _tracked(part)):
        if len(tracked) > 1:
            gathers = all(each.value.size == 1 for each in tracked)
            return part if gathers or has(part.value.call, "adds") else None
        if part.value.call and part.value.call.op == "sqrt":
            break
        part = tracked[0]
    return None


def _without_weight(part: Part) -> Value:
    """Also without a constant, such as the 0 that `sum` starts from."""
    while (call := part.value.call) and all(value.size == 1 for value in call.inputs):
        tracked = _tracked(part)
        if len(tracked) != 1 or not (has(call, "adds") or (_scales(call) and not part.value.name)):
            break
        part = tracked[0]
    return part.value


def _scales(call: Call) -> bool:
    divides = has(call, "divides") and not any(v.requires_grad for v in call.inputs[1:])
    return divides or has(call, "multiplies", "negates")


def _tracked(part: Part) -> list[Part]:
    return [each for each in part.parts if each.value.requires_grad]


def gradient_of(backward: Backward, value: Value) -> Stats | None:
    flow = backward.flows.get(value.node) if value.node else None
    return flow.incoming[0] if flow and len(flow.incoming) == 1 else None


def slope_of(backward: Backward, value: Value) -> float | None:
    """How much the loss grows with the mean of this value."""
    gradient = gradient_of(backward, value)
    return None if gradient is None or gradient.mean is None else gradient.mean * gradient.count


def amount_of(backward: Backward, value: Value) -> float | None:
    """What it adds to the loss, if its elements all have the same weight."""
    mean, slope = value.stats.mean if value.stats else None, slope_of(backward, value)
    return None if mean is None or slope is None else mean * slope
