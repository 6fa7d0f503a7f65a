import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import Variable
from torch.distributions import Categorical, Normal
from torch.utils.checkpoint import checkpoint

from tests.diagnosis.parts import batch, fit, labels, mlp, sgd, update


def running_total_of_items(fixed):
    net, total = mlp(), 0
    for _ in range(3):
        loss = F.cross_entropy(net(batch()), labels())
        total += loss if fixed else loss.item()  # at fault
    mean = total / 3 if fixed else torch.tensor(total / 3, requires_grad=True)
    update(sgd(net), mean)


def loss_on_argmax(fixed):
    net = mlp()
    scores = net(batch())
    guess = scores[:, 1] if fixed else scores.argmax(1).float()  # at fault
    F.mse_loss(guess, labels().float()).backward()


def threshold_then_forced_flag(fixed):
    net = mlp(outputs=1)
    chance = net(batch()).sigmoid()[:, 0]
    guess = chance if fixed else (chance > 0.5).float()  # at fault
    update(sgd(net), F.mse_loss(guess.requires_grad_(), labels().float()))


def cast_to_integers(fixed):
    net = mlp()
    pixels = net(batch()) * 255
    pixels = pixels if fixed else pixels.long().float()  # at fault
    F.l1_loss(pixels, batch(2)).backward()


def rewrapped_in_variable(fixed):
    net = mlp()
    scores = net(batch())
    scores = scores if fixed else Variable(scores, requires_grad=True)  # at fault
    update(sgd(net), F.cross_entropy(scores, labels()))


def rewrapped_by_constructor(fixed):
    encoder, head = mlp(4, 4), mlp()
    code = encoder(batch())
    code = code if fixed else torch.tensor(code, dtype=torch.float32)  # at fault
    update(sgd(encoder, head), F.cross_entropy(head(code), labels()))


def math_module_on_a_parameter(fixed):
    rate, size = nn.Parameter(torch.tensor(0.3)), nn.Parameter(torch.tensor(1.0))
    growth = rate.exp() if fixed else math.exp(rate)  # at fault
    update(sgd(rate, size), (size * growth * batch() - 1).square().mean())


def one_element_of_a_parameter_copied(fixed):
    pose = nn.Parameter(torch.tensor([0.3, 0.5, 0.7]))
    parts = [pose[2].cos(), pose[2].sin()]
    turn = torch.stack(parts) if fixed else torch.tensor(parts)  # at fault
    update(sgd(pose), (batch(2) * turn + pose[:2] - 1).square().mean())


def penalty_on_data(fixed):
    net = mlp()
    penalty = sum((p if fixed else p.data).abs().sum() for p in net.parameters())  # at fault
    update(sgd(net), F.cross_entropy(net(batch()), labels()) + 0.01 * penalty)


def penalty_on_state_dict(fixed):
    net = mlp()
    weights = net.state_dict(keep_vars=fixed)  # at fault
    penalty = sum(weight.square().sum() for weight in weights.values())
    update(sgd(net), F.cross_entropy(net(batch()), labels()) + 0.01 * penalty)


def second_term_as_item(fixed):
    net = mlp()
    scores = net(batch())
    size = scores.square().mean()
    loss = F.cross_entropy(scores, labels()) + 0.1 * (size if fixed else size.item())  # at fault
    update(sgd(net), loss)


def term_computed_in_numpy(fixed):
    net = mlp()
    scores = net(batch())
    if fixed:
        spread = scores.std()
    else:
        spread = torch.tensor(np.std(scores.detach().numpy()))  # at fault
    update(sgd(net), F.cross_entropy(scores, labels()) + spread)


def filter_in_numpy(fixed):
    encoder, head = mlp(4, 4), mlp()
    code = encoder(batch())
    if not fixed:
        code = torch.from_numpy(np.tanh(code.detach().numpy()))  # at fault
    update(sgd(encoder, head), F.cross_entropy(head(code), labels()))


def numpy_refused(fixed):
    scores = mlp()(batch())
    (scores.exp() if fixed else np.exp(scores)).sum().backward()  # at fault


def grad_mode_left_off(fixed):
    net = mlp()
    for _ in range(2):
        update(sgd(net), F.cross_entropy(net(batch()), labels()))
        torch.set_grad_enabled(False)  # at fault
        net(batch())
        torch.set_grad_enabled(fixed)


def decorated_helper(fixed):
    @torch.no_grad()  # at fault
    def embed(x):
        return encoder(x)

    encoder, head = mlp(4, 4), mlp()
    code = encoder(batch()) if fixed else embed(batch())
    update(sgd(encoder, head), F.cross_entropy(head(code), labels()))


def perceptual_loss_under_no_grad(fixed):
    net, judge, x = mlp(4, 4), mlp().requires_grad_(False), batch()
    made = net(x)
    with torch.set_grad_enabled(fixed):  # at fault
        likeness = F.mse_loss(judge(made), judge(x))
    update(sgd(net), F.mse_loss(made, x) + likeness)


def features_from_inference_mode(fixed):
    backbone, head = mlp(4, 4).requires_grad_(False), mlp()
    with torch.no_grad() if fixed else torch.inference_mode():  # at fault
        features = backbone(batch())
    F.cross_entropy(head(features), labels()).backward()


def update_rebinds_the_weight(fixed):
    weight = torch.randn(4, requires_grad=True)
    for _ in range(2):
        (batch() @ weight).square().mean().backward()
        with torch.no_grad():
            if fixed:
                weight -= 0.1 * weight.grad
            else:
                weight = weight - 0.1 * weight.grad  # at fault
        weight.grad = None


def second_derivative_without_graph(fixed):
    x = torch.randn(8, requires_grad=True)
    (slope,) = torch.autograd.grad(x.sin().sum(), x, create_graph=fixed)  # at fault
    torch.autograd.grad(slope.sum(), x)


def vae_samples_its_code(fixed):
    encoder, decoder, x = mlp(4, 4), mlp(2, 4), batch()
    centre, spread = encoder(x).chunk(2, 1)
    posterior = Normal(centre, spread.exp())
    code = posterior.rsample() if fixed else posterior.sample()  # at fault
    divergence = torch.distributions.kl_divergence(posterior, Normal(0.0, 1.0)).mean()
    update(sgd(encoder, decoder), F.mse_loss(decoder(code), x) + divergence)


def log_probabilities_gathered_in_a_tensor(fixed):
    policy, chosen = mlp(), []
    for state in batch()[:4]:
        choice = Categorical(logits=policy(state))
        chosen.append(choice.log_prob(choice.sample()))
    chosen = torch.stack(chosen) if fixed else torch.FloatTensor(chosen)  # at fault
    (-chosen * torch.rand(4)).sum().backward()


def reentrant_checkpoint_on_plain_input(fixed):
    block, head = mlp(4, 4), mlp()
    hidden = checkpoint(block, batch(), use_reentrant=not fixed)  # at fault
    update(sgd(block, head), F.cross_entropy(head(hidden), labels()))


def generated_weights_written_into_a_layer(fixed):
    writer, layer = mlp(4, 8), nn.Linear(4, 2)
    weight = writer(torch.randn(4)).view(2, 4)
    if fixed:
        scores = F.linear(batch(), weight)
    else:
        layer.weight.data = weight  # at fault
        scores = layer(batch())
    update(sgd(writer), F.cross_entropy(scores, labels()))


def generated_weights_copied_under_no_grad(fixed):
    writer, layer = mlp(4, 8), nn.Linear(4, 2)
    optimizer = sgd(writer)
    for _ in range(2):
        weight = writer(torch.randn(4)).view(2, 4)
        with torch.no_grad():  # at fault
            layer.weight.copy_(weight)
        scores = F.linear(batch(), weight) if fixed else layer(batch())
        update(optimizer, F.cross_entropy(scores, labels()))


def router_picks_by_argmax(fixed):
    router, experts, x = nn.Linear(4, 2), mlp(4, 2), batch()
    scores = router(x)
    shares = scores.softmax(1) if fixed else F.one_hot(scores.argmax(1), 2)  # at fault
    update(sgd(router, experts), (shares * experts(x)).sum(1).square().mean())


def router_steers_a_python_branch(fixed):
    router, experts = nn.Linear(4, 2), nn.ModuleList([mlp(), mlp()])
    total = 0
    for x in batch():
        shares = router(x).softmax(0)
        pick = shares.argmax().item()  # at fault
        total = total + (experts[pick](x) * (shares[pick] if fixed else 1)).square().sum()
    update(sgd(router, experts), total)


def cached_after_the_first_step(fixed):
    table, head, cache = mlp(4, 4), mlp(), None
    optimizer = sgd(table, head)
    for step in range(4):
        cache = table(batch())
        cache = cache if fixed or step == 0 else cache.detach()  # at fault
        update(optimizer, F.cross_entropy(head(cache), labels()))


def input_detached_before_the_saliency(fixed):
    net, x = mlp().eval(), batch().requires_grad_()
    scaled = (x if fixed else x.detach()) / 2  # at fault
    net(scaled).sum().backward()
    x.grad.abs()


def detached_beside_an_innocent_target(fixed):
    online, target = mlp(), mlp()
    with torch.no_grad():
        wanted = target(batch())
    guess = online(batch())
    guess = guess if fixed else guess.clone().detach()  # at fault
    update(sgd(online), (guess - wanted).square().mean())


def actor_output_detached_before_the_critic(fixed):
    actor, critic, states = mlp(), mlp(6, 1), batch()
    actor_optimizer, critic_optimizer = sgd(actor), sgd(critic)
    for _ in range(2):
        tried = actor(states).detach()
        update(critic_optimizer, F.mse_loss(critic(torch.cat([states, tried], 1)), batch(1)))
        action = actor(states) if fixed else actor(states).detach()  # at fault
        update(actor_optimizer, -critic(torch.cat([states, action], 1)).mean())


def operation_without_a_derivative(fixed):
    x = torch.rand(4, requires_grad=True)
    (x / 0.3 if fixed else x // 0.3).sum().backward()  # at fault


def token_written_through_data(fixed):
    net, token = mlp(), nn.Parameter(torch.zeros(2))

    def loss():
        hidden = net(batch())
        if fixed:
            hidden[:3] = token
        else:
            hidden.data[:3] = token  # at fault
        return (hidden - 1).square().mean()

    fit(sgd(net, token), loss)


def numpy_penalty_added_as_a_number(fixed):
    net = mlp()

    def loss():
        hidden = net(batch())
        spread = hidden.std() if fixed else float(hidden.detach().numpy().std())  # at fault
        return hidden.square().mean() + 0.3 * spread**2

    fit(sgd(net), loss)


def detach_after_an_orthogonal_start(fixed):
    body, head = nn.Linear(4, 4, bias=False), nn.Linear(4, 1)
    nn.init.orthogonal_(body.weight)
    optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
    hidden = body(torch.randn(8, 4))
    head(hidden if fixed else hidden.detach()).square().mean().backward()  # at fault
    optimizer.step()


def closure_called_under_the_optimizers_no_grad(fixed):
    class Descent(torch.optim.Optimizer):
        def step(self, closure):
            with torch.set_grad_enabled(fixed):
                closure()  # at fault

    net = mlp()
    with torch.no_grad():
        net(batch())
    Descent(net.parameters(), {}).step(lambda: net(batch()).square().mean().backward())
