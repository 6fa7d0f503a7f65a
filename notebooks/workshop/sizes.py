"""Lesson 5."""

import torch
from torch import nn

from .exercise import checks
from .judging import (
    NotYet,
    close,
    expect,
    expect_close,
    gradient,
    returned,
    tensor,
)


def to_unit_range(raw):
    return raw.sigmoid()


@checks(to_unit_range)
def _to_unit_range(answer):
    raw = torch.arange(-50.01, 50, 0.1, dtype=torch.float64, requires_grad=True)
    result = tensor(answer(raw))
    expect(result.shape == raw.shape, "Return one result for each input.")
    outside = ~((result >= 0) & (result <= 1))
    if outside.any():
        at = raw.abs().where(outside, torch.inf).argmin()
        raise NotYet(f"{raw[at]:.3g} gives {result[at]:.3g}, which is not between 0 and 1.")
    slope = gradient(result, raw)
    expect(slope is not None, "The result is cut off from `raw`.")
    # Far out, a smooth slope fades until it rounds to 0. That is no flat stretch.
    is_flat, is_steep = slope == 0, slope.abs() > 1e-6
    stops_dead = (is_flat[1:] & is_steep[:-1]) | (is_flat[:-1] & is_steep[1:])
    expect(
        is_steep.any() and not stops_dead.any(),
        "Some inputs get no slope. Pick a function that is never flat.",
    )


def deep_network():
    layers = []
    for _ in range(20):
        linear = nn.Linear(32, 32)
        nn.init.kaiming_normal_(linear.weight)
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers)


@checks(deep_network)
def _deep_network(answer):
    network = returned(answer())
    linears = [module for module in network.modules() if isinstance(module, nn.Linear)]
    expect(
        len(linears) == 20, f"Keep 20 linear layers, each with its own weights, not {len(linears)}."
    )
    x, incoming = torch.randn(64, 32, requires_grad=True), torch.randn(64, 32)
    ratio = (gradient(network(x), x, incoming).norm() / incoming.norm()).item()
    expect(
        0.01 < ratio < 100,
        f"The gradient leaves the first layer {ratio:.1g} times as large as it entered the last. "
        f"Aim for 0.01 to 100. {_cure_for(network, ratio)}",
    )
    expect(_bends(network), "Keep an activation: without one, 20 layers can do no more than one.")


def _cure_for(network, ratio):
    def holds(*kinds):
        return any(isinstance(module, kinds) for module in network.modules())

    if holds(nn.LayerNorm) and holds(nn.Sigmoid):
        return (
            "`nn.LayerNorm` leaves in the offset that the sigmoids give to every sample. "
            "Use `nn.BatchNorm1d(32)`, which centres each unit, or another activation."
        )
    if holds(nn.BatchNorm1d, nn.LayerNorm):
        return "Normalising undoes the weights' scale, so try another activation."
    if not ratio < 1:
        return "Start with smaller weights: `nn.init` has a scale for each activation."
    if holds(nn.Sigmoid):
        return (
            "Each sigmoid takes three quarters or more. "
            "Replace it, or put `nn.BatchNorm1d(32)` before it."
        )
    return "Start with larger weights: `nn.init` has a scale for each activation."


@torch.no_grad()
def _bends(network):
    """Whether the output at a midpoint is off the line between the outputs at its ends."""
    left, right = torch.randn(2, 64, 32)
    # Batch normalisation is linear once its statistics are fixed, here at those of one batch.
    for module in network.modules():
        if isinstance(module, nn.BatchNorm1d):
            module.momentum = 1.0
    network(left)
    start, middle, end = map(network.eval(), (left, (left + right) / 2, right))
    return (start + end - 2 * middle).norm() > 1e-3 * (start - end).norm()


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, incoming):
        (x,) = ctx.saved_tensors
        gate = x.sigmoid()
        return incoming * (gate + x * gate * (1 - gate))


@checks(Swish)
def _swish(answer):
    x = torch.randn(5, dtype=torch.float64, requires_grad=True)
    incoming, gate = torch.randn_like(x), x.sigmoid()
    result = answer.apply(x)
    expect(close(result, x * gate), "Leave forward as it was.")
    slope = returned(gradient(result, x, incoming))
    left, right = gate, x * gate * (1 - gate)
    forgotten = "Multiply the whole local derivative by `incoming`."
    expect_close(
        slope,
        incoming * (left + right),
        "`gradcheck` disagrees. The sigmoid's own slope is `gate * (1 - gate)`.",
        [
            (incoming * left, "forward uses `x` twice, so backward needs two terms."),
            (incoming * right, "That is the path through the sigmoid. Keep the other one too."),
            (left + right, forgotten),
            (incoming * left + right, forgotten),
            (left + incoming * right, forgotten),
            (
                incoming * (left + right / x),
                "On its way to the sigmoid, the product multiplies it by `x`.",
            ),
        ],
    )
