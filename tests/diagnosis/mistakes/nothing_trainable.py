import copy

import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, fit, labels, mlp, sgd, update


def every_parameter_frozen_after_the_new_head(fixed):
    net = mlp()
    net[2] = nn.Linear(8, 2)
    for parameter in net[0].parameters() if fixed else net.parameters():
        parameter.requires_grad = False  # at fault
    update(sgd(net[2]), F.cross_entropy(net(batch()), labels()))


def thawed_on_the_module(fixed):
    net = mlp().requires_grad_(False)  # at fault
    if fixed:
        net[2].requires_grad_(True)
    else:
        net[2].requires_grad = True
    F.cross_entropy(net(batch()), labels()).backward()


def critic_never_thawed(fixed):
    maker, critic = mlp(4, 4), mlp(4, 1)
    maker_optimizer, critic_optimizer = sgd(maker), sgd(critic)
    for _ in range(2):
        update(critic_optimizer, F.softplus(critic(maker(batch()).detach())).mean())
        critic.requires_grad_(False)  # at fault
        update(maker_optimizer, F.softplus(-critic(maker(batch()))).mean())
        if fixed:
            critic.requires_grad_(True)


def weight_made_without_the_flag(fixed):
    x, y = batch(), batch(1)
    weight = torch.randn(4, 1, requires_grad=fixed)  # at fault
    (x @ weight - y).square().mean().backward()


def optimized_image_without_the_flag(fixed):
    image = torch.randn(1, 4, requires_grad=fixed)  # at fault
    net = mlp().eval()
    update(sgd(image), net(image).square().sum())


def flag_set_after_the_forward(fixed):
    net, x = mlp(), batch().requires_grad_(fixed)
    loss = net(x).sum()  # at fault
    x.requires_grad_()
    loss.backward()
    x.grad.sign()


def input_never_required_grad(fixed):
    x = torch.rand(8, 4, requires_grad=fixed)  # at fault
    torch.autograd.grad(mlp()(x).sum(), x)


def saliency_of_a_plain_input(fixed):
    x = torch.rand(8, 4, requires_grad=fixed)  # at fault
    mlp()(x).sum().backward()
    x.grad.abs()


def pretrained_table_is_frozen(fixed):
    table = nn.Embedding.from_pretrained(batch(), freeze=not fixed)  # at fault
    table(labels()).square().sum().backward()


def frozen_and_the_loss_forced(fixed):
    net = mlp().requires_grad_(fixed)  # at fault
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()).requires_grad_())


def student_frozen_with_its_teacher(fixed):
    teacher = mlp()
    student = copy.deepcopy(teacher) if fixed else teacher
    teacher.requires_grad_(False)  # at fault
    update(sgd(student), F.mse_loss(student(batch()), teacher(batch()).detach()))


def frozen_after_its_padding_row_was_zeroed(fixed):
    table = nn.Embedding(9, 4)
    with torch.no_grad():
        table.weight[0].zero_()
    table.requires_grad_(fixed)  # at fault
    table(torch.arange(9)).square().mean().backward()


def trainable_layer_is_passed_by(fixed):
    class Adapted(nn.Module):
        def __init__(self):
            super().__init__()
            self.base = nn.Linear(4, 4).requires_grad_(False)  # at fault
            self.adapter = nn.Linear(4, 4)

        def forward(self, x):
            return self.base(x) + (self.adapter(x) if fixed else 0)

    Adapted()(torch.randn(8, 4)).square().mean().backward()


def thawed_by_an_attribute_of_the_module(fixed):
    net = mlp()
    net[0].requires_grad_(fixed)
    if not fixed:
        net[0].requires_grad = True  # at fault
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def thawed_by_a_misspelt_flag(fixed):
    net = mlp()
    net[0].requires_grad_(fixed)
    for weight in net[0].parameters():
        weight.require_grad = True  # at fault
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def plain_tensor_given_to_the_optimizer(fixed):
    net = mlp()
    scale = torch.ones(2, requires_grad=fixed)  # at fault
    fit(sgd(net, scale), lambda: F.cross_entropy(net(batch()) * scale, labels()))
