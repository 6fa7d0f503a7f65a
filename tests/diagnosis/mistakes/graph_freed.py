import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, fit, labels, mlp, sgd, update


def lstm_state_carried(fixed):
    lstm, state = nn.LSTM(4, 4), None
    optimizer = sgd(lstm)
    for _ in range(2):
        output, state = lstm(batch(), state)  # at fault
        update(optimizer, output.square().mean())
        if fixed:
            state = tuple(part.detach() for part in state)


def total_never_reset(fixed):
    net, total = mlp(), 0
    optimizer = sgd(net)
    for _ in range(2):
        total = 0 if fixed else total
        total += F.cross_entropy(net(batch()), labels())  # at fault
        update(optimizer, total)


def constraint_computed_once(fixed):
    raw = torch.zeros(4, requires_grad=True)
    optimizer = sgd(raw)
    scale = raw.exp()  # at fault
    fit(optimizer, lambda: (batch() * (raw.exp() if fixed else scale)).square().mean())


def memory_updated_after_the_step(fixed):
    net, memory = mlp(), torch.zeros(2)
    optimizer = sgd(net)
    for _ in range(2):
        features = net(batch())
        update(optimizer, (features - memory).square().mean())
        latest = features.detach() if fixed else features
        memory = 0.9 * memory + 0.1 * latest.mean(0)  # at fault


def loss_computed_outside_the_loop(fixed):
    x = torch.randn(3, requires_grad=True)
    loss = x.square().sum()  # at fault
    for _ in range(2):
        x.grad = None
        (x.square().sum() if fixed else loss).backward()


def fake_not_detached(fixed):
    maker, critic = mlp(4, 4), mlp(4, 1)
    fake = maker(batch())
    F.softplus(critic(fake.detach() if fixed else fake)).mean().backward()  # at fault
    F.softplus(-critic(fake)).mean().backward()


def one_backward_for_each_loss(fixed):
    for loss in mlp()(batch()).square().mean(0):
        loss.backward(retain_graph=fixed)  # at fault


def input_gradient_taken_first(fixed):
    x = batch().requires_grad_()
    loss = F.cross_entropy(mlp()(x), labels())
    torch.autograd.grad(loss, x, retain_graph=fixed)  # at fault
    loss.backward()
