import torch

from tests.diagnosis.parts import batch, fit, mlp, sgd, update


def reshaped_after_the_flag(fixed):
    x = torch.rand(4, requires_grad=True)
    x = x if fixed else x.view(2, 2)  # at fault
    x.square().sum().backward()
    x.grad.norm()


def hidden_activation(fixed):
    net = mlp()
    hidden = net[0](batch())  # at fault
    if fixed:
        hidden.retain_grad()
    net[2](hidden).sum().backward()
    hidden.grad.norm()


def given_to_an_optimizer(fixed):
    start = torch.rand(4, requires_grad=True)
    start = start if fixed else start.double()  # at fault
    update(sgd(start), start.square().sum())


def update_is_tracked(fixed):
    weight = torch.randn(4, requires_grad=True)
    for _ in range(2):
        weight.square().sum().backward()
        weight = weight - 0.1 * weight.grad  # at fault
        if fixed:
            weight = weight.detach().requires_grad_()


def gradient_of_a_slice(fixed):
    weight = torch.randn(4, requires_grad=True)
    weight.square().sum().backward()
    (weight.grad[0] if fixed else weight[0].grad).abs()  # at fault


def differentiated_by_a_new_column(fixed):
    points = batch().requires_grad_()
    height = mlp()(points).sum()
    torch.autograd.grad(height, points if fixed else points[:, 0])  # at fault


def gradient_of_data(fixed):
    net = mlp()
    net(batch()).sum().backward()
    (net[0].weight if fixed else net[0].weight.data).grad.norm()  # at fault


def flag_cleared_on_an_output(fixed):
    scores = mlp()(batch())  # at fault
    (scores.detach() if fixed else scores).requires_grad = False


def copy_made_before_the_loop(fixed):
    weight = torch.randn(4, 1, requires_grad=True)
    precise = weight.double()  # at fault
    fit(sgd(weight), lambda: (batch().double() @ (weight.double() if fixed else precise)).sum(), 30)


def copy_of_a_view_made_before_the_loop(fixed):
    weight = torch.randn(2, 4, requires_grad=True)
    turned = weight.t() if fixed else weight.t().contiguous()  # at fault
    fit(sgd(weight), lambda: (batch() @ turned).square().mean())


def autocast_around_the_whole_loop(fixed):
    model = torch.nn.Linear(4, 2)
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=not fixed):
        fit(sgd(model), lambda: model(batch()).float().square().mean())  # at fault
