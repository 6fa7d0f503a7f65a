import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, labels, mlp, sgd, update


def result_not_assigned(fixed):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.mix = nn.Linear(4, 4)  # at fault
            self.head = mlp()

        def forward(self, x):
            mixed = self.mix(x)
            return self.head(mixed if fixed else x)

    net = Net()
    update(sgd(net), F.cross_entropy(net(batch()), labels()))


def second_loss_only_logged(fixed):
    trunk, main = mlp(4, 4), nn.Linear(4, 2)
    extra = nn.Linear(4, 1)  # at fault
    optimizer, log = sgd(trunk, main, extra), []
    for _ in range(2):
        features = trunk(batch())
        loss, other = F.cross_entropy(main(features), labels()), extra(features).square().mean()
        log.append(other.item())
        update(optimizer, 0.5 * (loss + other if fixed else loss))


def bare_parameter_forgotten(fixed):
    weight = nn.Parameter(torch.randn(4))
    bias = nn.Parameter(torch.zeros(1))  # at fault
    update(sgd(weight, bias), (batch() @ weight + (bias if fixed else 0)).square().mean())


def last_layer_of_a_list_skipped(fixed):
    layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))  # at fault
    x = batch()
    for layer in layers if fixed else layers[:-1]:
        x = layer(x).tanh()
    update(sgd(layers), x.square().mean())


def asked_about_an_unused_tensor(fixed):
    used = torch.randn(3, requires_grad=True)
    other = torch.randn(3, requires_grad=True)  # at fault
    torch.autograd.grad(used.sum(), [used, other], allow_unused=fixed)
