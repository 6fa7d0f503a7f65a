import torch
import torch.nn.functional as F
from torch import nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from tests.diagnosis.parts import adam, classes, needs, relu_net, sgd, update


def _train(net, optimizer, after=lambda: None, steps=30):
    x, y = classes()
    for _ in range(steps):
        update(optimizer, F.cross_entropy(net(x), y))
        after()


@needs(stats=True)
def rate_far_too_large(fixed):
    net = nn.Sequential(relu_net(8, 32), nn.ReLU(), relu_net(32))
    _train(net, torch.optim.Adam(net.parameters(), lr=0.01 if fixed else 3.0))  # at fault


@needs(stats=True)
def rate_far_too_small(fixed):
    net = relu_net()
    _train(net, torch.optim.SGD(net.parameters(), lr=0.1 if fixed else 1e-6))  # at fault


@needs(stats=True)
def eps_of_one(fixed):
    net = relu_net()
    _train(net, torch.optim.Adam(net.parameters(), eps=1e-8 if fixed else 1.0))  # at fault


@needs(stats=True)
def decay_that_erases_the_weights(fixed):
    net, decay = relu_net(), 0.005 if fixed else 5
    _train(net, torch.optim.SGD(net.parameters(), 0.1, weight_decay=decay))  # at fault


@needs(stats=True)
def clipped_to_nothing(fixed):
    net, (x, y) = relu_net(), classes()
    optimizer = sgd(net)
    for _ in range(20):
        optimizer.zero_grad()
        F.cross_entropy(net(x), y).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0 if fixed else 1e-4)  # at fault
        optimizer.step()


@needs(stats=True)
def epoch_schedule_stepped_each_batch(fixed):
    net, (x, y) = relu_net(), classes()
    optimizer = adam(net, lr=0.01)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
    for step in range(1, 31):
        optimizer.zero_grad()
        F.cross_entropy(net(x), y).backward()
        optimizer.step()
        if not fixed or step % 10 == 0:
            scheduler.step()  # at fault


@needs(stats=True)
def plateau_of_a_loss_taken_for_a_score(fixed):
    net, (x, y) = relu_net(), classes()
    optimizer = adam(net, lr=0.002)
    plateau = ReduceLROnPlateau(optimizer, "min" if fixed else "max", patience=2)
    for _ in range(40):
        optimizer.zero_grad()
        (loss := F.cross_entropy(net(x), y)).backward()
        optimizer.step()
        plateau.step(loss.item())  # at fault


@needs(stats=True)
def rate_too_small_for_a_loss_made_by_sum(fixed):
    """Python runs `sum` from another instruction after some steps. It is still one loss."""
    net, (x, y) = relu_net(), classes()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1 if fixed else 1e-6)  # at fault
    for _ in range(30):
        update(optimizer, sum([F.cross_entropy(net(x), y), F.cross_entropy(net(2 * x), y)]))


@needs(stats=True)
def tiny_rate_with_a_backward_for_each_term(fixed):
    net, (x, y) = relu_net(), classes()
    optimizer = torch.optim.Adam(net.parameters(), lr=1e-2 if fixed else 1e-8)  # at fault
    for _ in range(20):
        optimizer.zero_grad()
        F.cross_entropy(net(x[:32]), y[:32]).backward()
        F.cross_entropy(net(x[32:]), y[32:]).backward()
        optimizer.step()


@needs(stats=True)
def tiny_steps_by_hand(fixed):
    net, (x, y) = relu_net(), classes()
    for _ in range(20):
        net.zero_grad()
        F.cross_entropy(net(x), y).backward()
        for weight in net.parameters():
            weight.data -= (0.5 if fixed else 1e-5) * weight.grad  # at fault


@needs(stats=True)
def rate_overwritten_by_the_loop(fixed):
    net, (x, y) = relu_net(), classes()
    optimizer = torch.optim.Adam(net.parameters(), lr=1e-2)
    for _ in range(20):
        optimizer.param_groups[0]["lr"] = 2e-2 if fixed else 1e-8  # at fault
        optimizer.zero_grad()
        F.cross_entropy(net(x), y).backward()
        optimizer.step()
