"""Lesson 3."""

import torch

from .exercise import checks
from .judging import (
    close,
    expect,
    expect_close,
    gradient,
    number,
    tensor,
)


def rotate(point, angle):
    cos, sin = angle.cos(), angle.sin()
    matrix = torch.stack([torch.stack([cos, -sin]), torch.stack([sin, cos])])
    return matrix @ point


ROWS = "Stack each row first, as in `torch.stack([cos, -sin])`, and then a list of the two rows."


@checks(rotate, {"joining": ROWS, "joined numbers": ROWS})
def _rotate(answer):
    angle = torch.tensor(0.7, requires_grad=True)
    point, incoming = torch.tensor([2.0, 1.0], requires_grad=True), torch.tensor([0.3, -1.1])
    turned, expected = tensor(answer(point, angle)), rotate(point, angle)
    expect(close(turned, expected), "The result must still be the rotated point.")
    slope = gradient(turned, angle, incoming)
    expect(
        slope is not None,
        "The angle gets no gradient. `torch.tensor` copies numbers; `torch.stack` joins tensors.",
    )
    expect(
        close(slope, gradient(expected, angle, incoming)),
        "The angle gets only part of its gradient. It must come through all four entries.",
    )
    expect(
        close(gradient(turned, point, incoming), gradient(expected, point, incoming)),
        "The point lost its gradient.",
    )


def td_loss(value, reward, next_value):
    target = reward + 0.9 * next_value.detach()
    return (value - target).square().mean()


@checks(td_loss)
def _td_loss(answer):
    value, next_value = (torch.randn(5, requires_grad=True) for _ in range(2))
    reward = torch.randn(5)
    loss = number(tensor(answer(value, reward, next_value)))
    expect(next_value.requires_grad, "That changes the caller's `next_value`. Cut a copy of it.")
    expected = td_loss(value, reward, next_value)
    expect(close(loss, expected), "Keep the loss's value as it was.")
    expect(
        close(gradient(loss, value), gradient(expected, value)),
        "`value` must keep its gradient. Cut the target's side alone.",
    )
    leaked = gradient(loss, next_value)
    expect(
        leaked is None or not leaked.any(),
        "Gradient still flows into `next_value`. A cut gives a new tensor, for the loss to use.",
    )


def round_through(x):
    return x + (x.round() - x).detach()


@checks(round_through)
def _round_through(answer):
    x = (3 * torch.randn(6)).requires_grad_()
    given, expected = x.clone(), x.round()
    rounded = tensor(answer(given))
    expect_close(
        rounded,
        expected,
        "The values must equal `x.round()`.",
        [(2 * x - expected, "The correction has the wrong sign.")],
    )
    slope = gradient(rounded, x)
    expect(slope is not None, "Now everything is cut off. One `x` must stay in the graph.")
    expect(
        slope.any(),
        "The slope is 0. Start from `x`, and add a correction that autograd cannot see.",
    )
    expect(close(slope, torch.ones(6)), f"The slope is {slope[0]:.3g}, and must be 1.")
