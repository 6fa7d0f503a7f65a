import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, mlp, sgd


def residual_added_in_place(fixed):
    x = batch()
    hidden = nn.Linear(4, 4)(x).relu()
    if fixed:
        hidden = hidden + x
    else:
        hidden += x  # at fault
    hidden.sum().backward()


def dropout_in_place_after_relu(fixed):
    hidden = mlp()(batch()).relu()
    F.dropout(hidden, 0.5, inplace=not fixed).sum().backward()  # at fault


def states_written_into_one_tensor(fixed):
    cell, states = nn.Linear(4, 4), torch.ones(4, 4)
    for step in range(3):
        previous = states[step].clone() if fixed else states[step]
        states[step + 1] = cell(previous).tanh()  # at fault
    states.sum().backward()


def masked_after_softmax(fixed):
    weights = mlp()(batch()).softmax(1)
    weights = weights.clone() if fixed else weights
    weights[:, 0] = 0  # at fault
    weights.square().sum().backward()


def normalised_by_its_own_norm(fixed):
    vectors = mlp()(batch())
    length = vectors.norm(dim=1, keepdim=True)
    (vectors / length if fixed else vectors.div_(length))[:, 0].sum().backward()  # at fault


def weights_clamped_before_backward(fixed):
    net = mlp()
    loss = net(batch()).square().mean()
    if not fixed:
        with torch.no_grad():
            net[2].weight.clamp_(-0.1, 0.1)  # at fault
    loss.backward()


def labels_reused_for_the_fakes(fixed):
    critic, verdict = mlp(4, 1), torch.ones(16, 1)
    real = F.binary_cross_entropy_with_logits(critic(batch()), verdict)
    verdict = torch.zeros(16, 1) if fixed else verdict.fill_(0)  # at fault
    (real + F.binary_cross_entropy_with_logits(critic(batch()), verdict)).backward()


def leaf_updated_while_tracked(fixed):
    weight = torch.randn(4, requires_grad=True)
    weight.square().sum().backward()
    with torch.set_grad_enabled(not fixed):
        weight -= 0.1 * weight.grad  # at fault


def piece_of_a_split_written(fixed):
    left, _ = mlp()(batch()).chunk(2, 1)
    (left.relu() if fixed else left.relu_()).sum().backward()  # at fault


def step_before_the_backward_of_a_gradient_penalty(fixed):
    net, x = mlp(), batch().requires_grad_()
    optimizer = sgd(net)
    (slope,) = torch.autograd.grad(net(x).sum(), x, create_graph=True)
    net(batch()).square().mean().backward()
    if not fixed:
        optimizer.step()  # at fault
    slope.square().mean().backward()
    optimizer.step()


def dropout_configured_in_place(fixed):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(
                nn.Dropout(0.1),
                nn.Linear(4, 8),
                nn.ReLU(),
                nn.Dropout(0.5, inplace=not fixed),  # at fault
            )

        def forward(self, x):
            return self.layers(x)

    Net()(torch.randn(16, 4)).sum().backward()
