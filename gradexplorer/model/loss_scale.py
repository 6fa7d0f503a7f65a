"""Takes a loss scaler's factor out of the figures of a backward pass."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache

import numpy as np

from gradexplorer.model.dataflow import ancestors
from gradexplorer.model.trace import Backward, Call, Flow, Stats, Step, Value, scalar_of

SCALING = "GradScaler.scale"  # the `via` of the call that multiplies the loss


def way_to_scaling(roots: tuple[Value, ...]) -> list[Call]:
    """The calls from the roots down to the scaler's own. Empty if there is no scaler."""

    def is_after_scaling(value: Value) -> bool:
        return value.node is not None and value.shape in ((), (1,)) and not _scales(value.call)

    calls = [value.call for value in ancestors(roots, is_after_scaling) if value.call is not None]
    return calls if any(map(_scales, calls)) else []


def divide_out(step: Step, backward: Backward, way: list[Call]) -> None:
    """Put true sizes in place of the scaled ones. Tensors' own figures are left as they are."""
    factors = (call.inputs[-1].stats for call in way if _scales(call) and call.inputs)
    scale = backward.scale = scalar_of(next(factors, None)) or 1.0

    @cache  # figures that were shared stay so
    def true(stats: Stats) -> Stats:
        return divided(stats, scale)

    def true_all(gradients: tuple[Stats | None, ...]) -> tuple[Stats | None, ...]:
        return tuple(stats and true(stats) for stats in gradients)

    unscaled = set(way)
    for node, flow in backward.flows.items():
        if node.call not in unscaled:
            backward.flows[node] = Flow(
                true_all(flow.incoming), true_all(flow.outgoing), flow.tickets
            )
        elif _scales(node.call):
            backward.flows[node] = Flow(flow.incoming, true_all(flow.outgoing), flow.tickets)
    backward.arrived = {leaf: true(stats) for leaf, stats in backward.arrived.items()}
    for state in step.leaves.values():
        if state.grad is not None and state.grad is not state.before:
            state.grad = true(state.grad)


def _scales(call: Call | None) -> bool:
    return call is not None and call.via == SCALING


def divided(stats: Stats, scale: float) -> Stats:
    def divide(figure: float | None) -> float | None:
        return None if figure is None else figure / scale

    return replace(
        stats,
        norm=stats.norm / scale,
        min=divide(stats.min),
        max=divide(stats.max),
        mean=divide(stats.mean),
        std=divide(stats.std),
        checksum=divide(stats.checksum),
        sample=np.divide(stats.sample, scale, dtype=np.float64),  # type: ignore[arg-type]
    )


def own_scale(backward: Backward) -> float:
    """The factor of a loss scaler that is not torch's, or 1: a power of two, beside float16."""
    call = backward.roots[0].call if len(backward.roots) == 1 else None
    if call is None or call.op not in ("mul", "mul_") or backward.scaled:
        return 1.0
    given = [scalar_of(value.stats) for value in call.inputs if not value.requires_grad]
    factor = next(iter([*(constant for _, constant in call.constants), *given]), None)
    if not isinstance(factor, int | float) or factor < 2 or math.frexp(factor)[0] != 0.5:
        return 1.0
    in_half = any(value.dtype == "float16" for node in backward.nodes for value in node.values)
    return float(factor) if in_half else 1.0
