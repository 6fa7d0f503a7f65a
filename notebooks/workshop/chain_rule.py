"""Lesson 1."""

import torch

from .exercise import checks
from .judging import (
    Forbidding,
    NotYet,
    close,
    expect,
    expect_close,
    factor_between,
    gradient,
    number,
    returned,
)


def by_hand(answer, *arguments):
    with Forbidding("Work it out by hand: autograd only checks it.", "backward", "grad"):
        return returned(answer(*arguments))


def slope_of_w(w, x):
    inner = w * x + 1
    return 2 * inner * x  # the square gives 2 * inner, the sum gives 1, the product gives x


@checks(slope_of_w)
def _slope_of_w(answer):
    for w, x in torch.tensor([(-1.5, 3.0), (0.7, -2.5)]):
        inner = w * x + 1
        expect_close(
            number(by_hand(answer, w.clone(), x.clone())),
            gradient((w.requires_grad_() * x + 1) ** 2, w),
            "Multiply three local derivatives: those of the square, the sum and the product.",
            [
                (2 * inner, "That is the gradient of `inner`. Carry it on through `w * x`."),
                (inner * x, "Nearly. What is the derivative of `inner ** 2`?"),
                (2 * inner * w, "That is the derivative with respect to `x`, not `w`."),
                (2 * inner + x, "Along one path, local derivatives multiply. They do not add."),
            ],
        )


def slope_of_x(x):
    through_left = torch.exp(x)
    through_right = x * torch.exp(x)
    return through_left + through_right


@checks(slope_of_x)
def _slope_of_x(answer):
    for x in torch.tensor([0.5, -2.0]):
        grown = x.exp()
        expect_close(
            number(by_hand(answer, x.clone())),
            gradient(x.requires_grad_() * x.exp(), x),
            "Through the right side, multiply the local derivatives of the product and of `exp`.",
            [
                (x * grown, "That is the right side's contribution alone. Add the left side's."),
                (
                    2 * grown,
                    "Before it reaches `exp`, the product multiplies it by the other side.",
                ),
                (
                    grown + x,
                    "The product sends `x` to the right. It still has to pass through `exp`.",
                ),
                (grown * x * grown, "Contributions from two paths add up. They do not multiply."),
            ],
        )


def layer_backward(incoming, x, weight):
    to_x = incoming @ weight.T
    to_weight = x.T @ incoming
    to_bias = incoming.sum(0)
    return to_x, to_weight, to_bias


TRANSPOSE = (
    "Transpose one factor with `.T`, so that each gradient gets the shape of its input: "
    "4 × 3 for `x`, and 3 × 2 for `weight`."
)


@checks(layer_backward, {"product": TRANSPOSE})
def _layer_backward(answer):
    x, weight, bias = (torch.randn(*shape, requires_grad=True) for shape in [(4, 3), (3, 2), (2,)])
    incoming = torch.randn(4, 2)
    expected = torch.autograd.grad(x @ weight + bias, (x, weight, bias), incoming)
    actual = by_hand(answer, incoming, x.detach(), weight.detach())
    expect(
        isinstance(actual, tuple | list) and len(actual) == 3,
        "Return three gradients: to x, to weight and to bias.",
    )
    hints = {
        "to_x": "Which product of `incoming` and `weight` has the shape of `x`, 4 × 3?",
        "to_weight": "Which product of `x` and `incoming` has the shape of `weight`, 3 × 2?",
        "to_bias": "The bias was copied to every row, so its gradient is a sum over the rows.",
    }
    for mine, wanted, (name, hint) in zip(actual, expected, hints.items(), strict=True):
        expect(torch.is_tensor(mine), f"`{name}` must be a tensor. {hint}")
        shapes = f"its shape is {tuple(mine.shape)}, and must be {tuple(wanted.shape)}."
        if mine.shape != wanted.shape:
            is_laid_out_wrongly = close(mine.squeeze(), wanted) or close(mine, wanted.t())
            expect(not is_laid_out_wrongly, f"`{name}` has the right numbers, but {shapes}")
        elif not close(mine, wanted) and (factor := factor_between(mine, wanted)):
            raise NotYet(f"`{name}` is {factor:.3g} times the gradient. Nothing here averages.")
        expect(close(mine, wanted), f"`{name}` is not right. {hint}")
