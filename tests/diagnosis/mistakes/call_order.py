import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, labels, mlp, sgd, update


def cleared_before_the_step(fixed):
    net = mlp()
    optimizer = sgd(net)
    for _ in range(2):
        F.cross_entropy(net(batch()), labels()).backward()
        if not fixed:
            optimizer.zero_grad()  # at fault
        optimizer.step()
        optimizer.zero_grad()


def zeroed_in_place_before_the_step(fixed):
    net = mlp()
    optimizer = sgd(net)
    F.cross_entropy(net(batch()), labels()).backward()
    if not fixed:
        net.zero_grad(set_to_none=False)  # at fault
    optimizer.step()


def step_before_backward(fixed):
    net = mlp()
    optimizer = sgd(net)
    for _ in range(3):
        optimizer.zero_grad()
        loss = F.cross_entropy(net(batch()), labels())
        if not fixed:
            optimizer.step()  # at fault
        loss.backward()
        if fixed:
            optimizer.step()


def update_rebinds_the_loop_variable(fixed):
    net = mlp()
    for _ in range(3):
        net.zero_grad()
        F.cross_entropy(net(batch()), labels()).backward()
        with torch.no_grad():
            for weight in net.parameters():
                if fixed:
                    weight -= 0.1 * weight.grad
                else:
                    weight = weight - 0.1 * weight.grad  # at fault


def update_lacks_its_underscore(fixed):
    net = mlp()
    for _ in range(3):
        loss = F.cross_entropy(net(batch()), labels())
        grads = torch.autograd.grad(loss, net.parameters())
        for weight, grad in zip(net.parameters(), grads, strict=True):
            if fixed:
                weight.data.add_(grad, alpha=-0.1)
            else:
                weight.data.add(grad, alpha=-0.1)  # at fault


def never_cleared(fixed):
    net = mlp()
    optimizer = sgd(net)
    for _ in range(3):
        if fixed:
            optimizer.zero_grad()
        F.cross_entropy(net(batch()), labels()).backward()  # at fault
        optimizer.step()


def never_cleared_by_hand(fixed):
    weight = torch.randn(4, requires_grad=True)
    for _ in range(3):
        (batch() @ weight).square().mean().backward()  # at fault
        weight.data -= 0.1 * weight.grad.data
        if fixed:
            weight.grad.data.zero_()


def second_optimizer_never_cleared(fixed):
    encoder, head = mlp(4, 4), mlp()
    first, second = sgd(encoder), sgd(head)
    for _ in range(2):
        first.zero_grad()
        (second if fixed else first).zero_grad()
        F.cross_entropy(head(encoder(batch())), labels()).backward()  # at fault
        first.step()
        second.step()


def closure_never_clears(fixed):
    net, x = mlp(), batch()
    optimizer = torch.optim.LBFGS(net.parameters(), max_iter=3)

    def closure():
        if fixed:
            optimizer.zero_grad()
        loss = F.cross_entropy(net(x), labels())
        loss.backward()  # at fault
        return loss

    optimizer.step(closure)


def cleared_inside_the_accumulation(fixed):
    net = mlp()
    optimizer = sgd(net)
    for index in range(4):
        if not fixed or index % 2 == 0:
            optimizer.zero_grad()  # at fault
        F.cross_entropy(net(batch()), labels()).backward()
        if index % 2:
            optimizer.step()


def never_stepped(fixed):
    net = mlp()
    optimizer = sgd(net)
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(net(batch()), labels()).backward()  # at fault
        if fixed:
            optimizer.step()


def one_of_two_optimizers_never_steps(fixed):
    encoder, head = mlp(4, 4), mlp()
    first, second = sgd(encoder), sgd(head)
    for _ in range(3):
        first.zero_grad()
        second.zero_grad()
        F.cross_entropy(head(encoder(batch())), labels()).backward()
        second.step()  # at fault
        if fixed:
            first.step()


def clipped_before_unscaling(fixed):
    net, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = sgd(net)
    scaler.scale(F.cross_entropy(net(batch()), labels())).backward()
    if fixed:
        scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(net.parameters(), 1.0)  # at fault
    scaler.step(optimizer)


def stepped_past_the_scaler(fixed):
    net, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = sgd(net)
    scaler.scale(F.cross_entropy(net(batch()), labels())).backward()
    scaler.step(optimizer) if fixed else optimizer.step()  # at fault


def clipped_too_early_in_a_loop(fixed):
    net = mlp()
    optimizer = sgd(net)
    for _ in range(3):
        loss = F.cross_entropy(net(batch()), labels())
        optimizer.zero_grad(set_to_none=False)
        if not fixed:
            nn.utils.clip_grad_value_(net.parameters(), 0.1)  # at fault
        loss.backward()
        optimizer.step()


def generator_loss_leaks_into_the_critic(fixed):
    maker, critic = mlp(4, 4), mlp(4, 1)
    maker_optimizer, critic_optimizer = sgd(maker), sgd(critic)
    for _ in range(2):
        critic_optimizer.zero_grad()
        fake = maker(batch())
        update(maker_optimizer, F.softplus(-critic(fake)).mean())
        if fixed:
            critic_optimizer.zero_grad()
        F.softplus(critic(fake.detach())).mean().backward()  # at fault
        critic_optimizer.step()


def logged_after_clearing(fixed):
    net, log = mlp(), []
    optimizer = sgd(net)
    for _ in range(2):
        F.cross_entropy(net(batch()), labels()).backward()
        optimizer.step()
        if not fixed:
            optimizer.zero_grad()
        log += [p.grad.norm() for p in net.parameters() if p.grad is not None]  # at fault
        optimizer.zero_grad()


def read_before_backward(fixed):
    x = torch.randn(3, requires_grad=True)
    loss = x.square().sum()
    if fixed:
        loss.backward()
    x.grad.norm()  # at fault


def read_after_autograd_grad(fixed):
    x = torch.randn(3, requires_grad=True)
    x.square().sum().backward() if fixed else torch.autograd.grad(x.square().sum(), x)
    x.grad.norm()  # at fault


def jacobian_rows_pile_up(fixed):
    x, rows = torch.randn(4, requires_grad=True), []
    for output in mlp()(x):
        output.backward(retain_graph=True)  # at fault
        rows.append(x.grad.clone())
        if fixed:
            x.grad = None


def values_clipped_to_zero(fixed):
    net = mlp()
    optimizer = sgd(net)
    F.cross_entropy(net(batch()), labels()).backward()
    nn.utils.clip_grad_value_(net.parameters(), 1.0 if fixed else 0.0)  # at fault
    optimizer.step()


def nan_in_grad_that_is_only_read(fixed):
    weight = _LEFT_SPOILT.pop()
    if fixed:
        weight.grad = None
    weight.square().sum().backward()  # at fault


def _left_spoilt():
    weight = torch.ones(2, requires_grad=True)
    weight.grad = torch.full((2,), torch.nan)
    return weight


_LEFT_SPOILT = [_left_spoilt() for _ in range(16)]


def scaler_made_in_each_step(fixed):
    model, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = sgd(model)
    for _ in range(6):
        scaler = scaler if fixed else torch.amp.GradScaler("cpu")
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = (model(batch()).float() - 3).square().mean()
        scaler.scale(loss).backward()  # at fault
        scaler.step(optimizer)
        scaler.update()


def saliency_of_a_second_class_added_to_the_first(fixed):
    net, image = mlp().requires_grad_(False), batch().requires_grad_()
    net(image)[0, 0].backward()
    maps = [image.grad.abs().numpy()]
    if fixed:
        image.grad = None
    net(image)[0, 1].backward()  # at fault
    maps.append(image.grad.abs().numpy())


def never_cleared_behind_clipping_by_hand(fixed):
    net = mlp()
    optimizer = sgd(net)
    for _ in range(3):
        if fixed:
            optimizer.zero_grad()
        F.cross_entropy(net(batch()), labels()).backward()  # at fault
        for weight in net.parameters():
            weight.grad[:] *= 0.5
        optimizer.step()


def second_critic_trained_on_the_first_ones_loss(fixed):
    first, second = mlp(), mlp()
    first_optimizer, second_optimizer = sgd(first), sgd(second)
    for _ in range(3):
        update(first_optimizer, first(batch()).square().mean())
        second_optimizer.zero_grad()
        (second if fixed else first)(batch()).square().mean().backward()  # at fault
        second_optimizer.step()


def update_goes_into_clones(fixed):
    net = mlp()
    for _ in range(3):
        slopes = torch.autograd.grad(net(batch()).square().mean(), list(net.parameters()))
        weights = [weight.detach() for weight in net.parameters()]
        if not fixed:
            weights = [weight.clone() for weight in weights]  # at fault
        for weight, slope in zip(weights, slopes, strict=True):
            weight.sub_(0.1 * slope)
