"""Lesson 7, and the clinic's two patients that run and do not learn."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

from .exercise import checks
from .judging import (
    NotYet,
    close,
    expect,
    expect_close,
    flat_weights,
    gradient,
    number,
    returned,
    tensor,
)


def make_optimizer(model):
    return torch.optim.SGD(model.parameters(), lr=0.05)


@checks(make_optimizer)
def _make_optimizer(answer):
    layers = [nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1)]
    model, x = nn.Sequential(*layers), torch.randn(64, 4)
    optimizer, losses = returned(answer(model)), []

    def closure():
        model.zero_grad()
        losses.append(loss := F.mse_loss(model(x), x[:, :1] - 2 * x[:, 1:2]))
        loss.backward()
        return loss

    for _ in range(30):
        optimizer.step(closure)
    first, last = losses[0], closure()
    told = f"The loss went from {first:.3g} to {last:.3g}."
    if not last < 0.8 * first:
        expect(torch.stack(losses).max() <= first * 1.01, f"{told} The steps overshoot.")
        expect(last != first, f"{told} Does the optimizer hold this model's parameters?")
        raise NotYet(f"{told} The steps are too small.")


def squared_error(prediction, target):
    error = prediction.squeeze(1) - target
    return error.square().mean()


@checks(squared_error)
def _squared_error(answer):
    prediction, target = torch.randn(6, 1, requires_grad=True), torch.randn(6)
    loss, expected = number(tensor(answer(prediction, target))), squared_error(prediction, target)
    expect_close(
        loss,
        expected,
        "It must be the mean of each sample's squared error.",
        [((prediction - target).square().mean(), "`error` is still n × n. Make the shapes equal.")],
    )
    expect(
        close(gradient(loss, prediction), gradient(expected, prediction)),
        "`prediction` must keep its gradient.",
    )


def standardise(features):
    centred = features - features.mean(0, keepdim=True)
    return centred / centred.std(0)


@checks(standardise)
def _standardise(answer):
    features = (torch.randn(256, 3) * torch.tensor([1, 2, 5]) + torch.arange(3)).requires_grad_()
    result, expected = tensor(answer(features)), standardise(features)
    expect(result.shape == features.shape, "Keep the shape of `features`.")
    expect(close(result.mean(0), torch.zeros(3), atol=1e-4), "Each column's mean must be 0.")
    expect(close(result, expected, 0.01), "The means are right. Each column needs its own spread.")
    incoming = expected.detach() + 1 + torch.randn(256, 3)
    expect(
        close(
            gradient(result, features, incoming), gradient(expected, features, incoming), atol=0.03
        ),
        "The values agree, but the gradient must also flow through the mean and the spread.",
    )


def classification_loss(body, head, x, labels):
    features = body(x).tanh()
    scores = head(features)
    return F.cross_entropy(scores, labels)


@checks(classification_loss)
def _classification_loss(answer):
    body, head, x, labels = (
        nn.Linear(5, 8),
        nn.Linear(8, 5),
        torch.randn(10, 5),
        torch.arange(10) % 5,
    )
    nn.init.normal_(head.weight)  # scores far apart tell the mistakes apart
    loss = number(tensor(answer(body, head, x, labels)))
    expected = classification_loss(body, head, x, labels)
    chances = head(body(x).tanh()).softmax(1)
    expect_close(
        loss,
        expected,
        "It must be the mean of -log of the chance that the model gives to each label.",
        [
            (F.cross_entropy(chances, labels), "`cross_entropy` applies a softmax of its own."),
            (F.nll_loss(chances, labels), "`nll_loss` takes the logs of the chances."),
        ],
    )
    expect(
        close(gradient(loss, body.weight), gradient(expected, body.weight)),
        "The body must keep its gradient.",
    )


def fit(model, batches, epochs):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.1)
    for _ in range(epochs):
        for x, y in batches:
            optimizer.zero_grad()
            F.mse_loss(model(x), y).backward()
            optimizer.step()
        scheduler.step()


@checks(fit)
def _fit(answer):
    batches = [(x, 3 * x[:, :1]) for x in torch.randn(4, 16, 4)]
    for epochs, hint in [
        (1, "The rate must stay at 0.05 all through the first epoch."),
        (3, "The first epoch is right. After each one, the rate must fall to a tenth."),
    ]:
        reference = copy.deepcopy(model := nn.Linear(4, 1))
        answer(model, batches, epochs)
        fit(reference, batches, epochs)
        told = f"The check trains on {len(batches)} batches an epoch, so assume no other number."
        expect_close(flat_weights(model), flat_weights(reference), f"{hint} {told}")
