import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, labels, mlp, needs, sgd, update


def _function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (torch.autograd.Function,), methods)


def backward_forgets_to_return(fixed):
    rounded = _function(lambda ctx, x: x.round(), lambda ctx, grad: grad if fixed else None)
    first, second = mlp(4, 4), mlp()
    hidden = rounded.apply(4 * first(batch()))  # at fault
    update(sgd(first, second), F.cross_entropy(second(hidden), labels()))


def backward_returns_zeros(fixed):
    signed = _function(lambda ctx, x: x.sign(), lambda ctx, grad: grad * fixed)
    signed.apply(mlp()(batch())).sum().backward()  # at fault


def too_few_gradients(fixed):
    scaled = _function(lambda ctx, x, k: x * k, lambda ctx, grad: (grad, None) if fixed else grad)
    scaled.apply(mlp()(batch()), 1.0).sum().backward()  # at fault


def gradient_of_the_wrong_shape(fixed):
    flipped = _function(lambda ctx, x: x.T.clone(), lambda ctx, grad: grad.T if fixed else grad)
    flipped.apply(mlp()(batch())).sum().backward()  # at fault


def weights_hidden_in_a_list(fixed):
    shift, x = nn.Parameter(torch.zeros(2)), mlp()(batch())
    hidden = _function(lambda ctx, x, rest: x + rest[0], lambda ctx, grad: (grad, None))
    shown = _function(lambda ctx, x, b: x + b, lambda ctx, grad: (grad, grad.sum(0)))
    y = shown.apply(x, shift) if fixed else hidden.apply(x, [shift])  # at fault
    y.square().sum().backward()


def integer_output(fixed):
    dtype = torch.float32 if fixed else torch.int64
    stepped = _function(lambda ctx, x: (x > 0).to(dtype), lambda ctx, grad: grad)
    stepped.apply(mlp()(batch())).float().sum().backward()  # at fault


def called_like_a_module(fixed):
    same = _function(lambda ctx, x: x.clone(), lambda ctx, grad: grad)
    (same.apply if fixed else same())(mlp()(batch())).sum().backward()  # at fault


def straight_through_bypassed(fixed):
    class Binary(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.sign()

        @staticmethod
        def backward(ctx, grad):
            return grad

    x = mlp()(batch())
    (Binary.apply(x) if fixed else Binary.forward(None, x)).sum().backward()  # at fault


@needs(probe=True)
def factor_of_two_left_out(fixed):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, scale):
            ctx.save_for_backward(x)
            ctx.scale = scale
            return scale * x * x

        @staticmethod
        def backward(ctx, incoming):
            return incoming * ctx.scale * ctx.saved_tensors[0] * (2 if fixed else 1), None

    Square.apply(mlp()(batch()), 3.0).mean().backward()  # at fault
