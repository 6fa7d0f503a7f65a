"""Correct programs that do on purpose what the kinds about learning look for."""

import copy
from collections import deque

import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import adam, batch, classes, fit, mlp, relu_net, sgd, update

LONG = 200


def _function(forward, backward):
    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, incoming):
            return backward(incoming, *ctx.saved_tensors)

    return Custom.apply


def pairs_on_purpose():
    net, x, y = mlp(outputs=1), batch(), torch.randn(16)

    def loss():
        score = net(x)
        ranking = F.softplus(y - score).mean()
        kernel = (score - y).square().neg().exp().mean()
        nearest = (score - y).abs().amin(1).mean()
        energy = (score[:, 0][:, None] - y).abs().mean() - (score - score[:, 0]).abs().mean() / 2
        return ranking - kernel + nearest + energy

    fit(adam(net), loss, 40)


def contrastive_loss_with_batch_norm():
    net = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 4))

    def loss():
        x = batch()
        one, two = (F.normalize(net(x + 0.1 * batch())) for _ in range(2))
        return F.cross_entropy(one @ two.T / 0.2, torch.arange(16))

    fit(adam(net), loss, LONG)


def graph_network_and_statistics_of_the_batch():
    first, last, (x, y) = nn.Linear(8, 8), nn.Linear(8, 4), classes()
    neighbours = (torch.rand(64, 64) < 0.1).float()

    def loss():
        hidden = neighbours @ first(x)
        return F.cross_entropy(last((hidden - hidden.mean(0)) / hidden.std(0)), y)

    fit(adam(first, last), loss, 20)


def sequences_first_throughout():
    lstm, head, x = nn.LSTM(4, 8), nn.Linear(8, 1), torch.randn(6, 6, 4)
    optimizer = adam(lstm, head)
    update(optimizer, F.mse_loss(head(lstm(x)[0])[..., 0], x[..., 0].cumsum(0)))
    update(optimizer, F.mse_loss(head(lstm(x)[0][-1]), x[0, :, :1]))
    update(optimizer, F.mse_loss(head(lstm(x[:, :1])[0][:, 0]), x[:, 0, :1].cumsum(0)))


def masked_tokens_and_an_encoder_that_sees_the_whole():
    table, head = nn.Embedding(20, 8), nn.Linear(8, 20)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    decoder, tokens = nn.GRU(8, 8, batch_first=True), torch.randint(1, 20, (6, 9))
    hidden, optimizer = torch.rand(6, 9) < 0.4, adam(table, head, layer, decoder)
    logits = head(layer(table(tokens.masked_fill(hidden, 0))))
    masked = F.cross_entropy(logits.mT, tokens.masked_fill(~hidden, -100))
    summary = layer(table(tokens)).mean(1)[None]
    logits = head(decoder(table(tokens[:, :-1]), summary)[0])
    update(optimizer, masked + F.cross_entropy(logits.mT, tokens[:, 1:]))


def derivatives_faked_on_purpose():
    fakes = [
        _function(torch.round, lambda g, x: g),
        _function(lambda x: x.view_as(x), lambda g, x: -0.1 * g),
        _function(lambda x: (x > 0).float(), lambda g, x: g / (1 + 5 * x.abs()) ** 2),
        _function(lambda x: x.sign() * x.abs().mean(), lambda g, x: g * (x.abs() < 1)),
        _function(lambda x: x.clamp(-0.1, 0.1), lambda g, x: g),
        _function(torch.exp, lambda g, x: g * x.clamp(max=15).exp()),
        _function(torch.bernoulli, lambda g, x: g),
    ]
    first, last, (x, y) = nn.Linear(8, 16), nn.Linear(16, 4), classes()

    def loss():
        hidden = first(x)
        faked = sum(fake(hidden) for fake in fakes[:-1]) + fakes[-1](hidden.sigmoid())
        return F.cross_entropy(last(faked), y)

    fit(adam(first, last), loss, 40)


def warm_up_from_zero_and_decay_to_zero():
    net, (x, y) = relu_net(), classes()
    optimizer = adam(net)
    shape = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(n / 50, (LONG - n) / 150))
    for _ in range(LONG):
        update(optimizer, F.cross_entropy(net(x), y))
        shape.step()


def first_steps_of_a_long_warm_up():
    net, (x, y) = relu_net(), classes()
    optimizer = adam(net, lr=1e-4)
    warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 10_000)
    for _ in range(40):
        update(optimizer, F.cross_entropy(net(x), y))
        warm_up.step()


def converged_and_polished_at_a_tiny_rate():
    net, x = nn.Linear(4, 1), torch.randn(64, 4)
    y = net(x).detach() + 0.05 * torch.randn(64, 1)
    fit(adam(net, lr=1e-7), lambda: F.mse_loss(net(x), y), LONG)


def labels_that_are_only_noise():
    net = relu_net()
    optimizer = adam(net, weight_decay=1e-4)
    fit(optimizer, lambda: F.cross_entropy(net(batch(8)), torch.randint(4, (16,))), LONG)


def gan():
    maker, judge = relu_net(4, 2, 16), relu_net(2, 1, 16)
    making, judging, real = adam(maker, lr=0.005), adam(judge, lr=0.005), torch.ones(16, 1)
    for _ in range(LONG // 2):
        fake = maker(batch())
        on_real = F.binary_cross_entropy_with_logits(judge(batch(2) + 2), real)
        on_fake = F.binary_cross_entropy_with_logits(judge(fake.detach()), 0 * real)
        update(judging, on_real + on_fake)
        update(making, F.binary_cross_entropy_with_logits(judge(fake), real))


def policy_gradient_with_a_critic_and_entropy():
    net = mlp(outputs=3)

    def loss():
        states = batch()
        scores = net(states)
        policy = torch.distributions.Categorical(logits=scores[:, :2])
        actions = policy.sample()
        rewards = (actions == (states[:, 0] > 0)).float() + torch.randn(16)
        acting = -(policy.log_prob(actions) * (rewards - scores[:, 2].detach())).mean()
        return acting + 0.5 * F.mse_loss(scores[:, 2], rewards) - 0.01 * policy.entropy().mean()

    fit(adam(net), loss, LONG // 2)


def sparse_code_and_a_tiny_regulariser():
    encoder, decoder, x = nn.Linear(2, 64), nn.Linear(64, 2), torch.randn(64, 2)

    def loss():
        code = encoder(x).relu()
        sparsity, decay = code.sum(1).mean(), encoder.weight.square().sum()
        return F.mse_loss(decoder(code), x) + 0.02 * sparsity + 1e-7 * decay

    fit(adam(encoder, decoder), loss, LONG)


def losses_summed_over_a_window():
    cell, head, state, window = nn.GRUCell(4, 8), nn.Linear(8, 4), torch.zeros(16, 8), 0
    optimizer, recent = adam(cell, head), deque(maxlen=20)
    for step in range(1, LONG + 1):
        x = batch()
        state = cell(x, state)
        window = window + F.mse_loss(head(state), x)
        if step % 10 == 0:
            update(optimizer, window)
            recent.append(window.detach())
            state, window = state.detach(), 0


def episode_stored_while_a_critic_trains():
    actor, critic = mlp(), mlp(outputs=1)
    acting, criticising = sgd(actor), sgd(critic)
    for _ in range(2):
        chosen = []
        for _ in range(12):
            chosen.append(actor(batch()).log_softmax(1)[:, 0].mean())
            update(criticising, critic(batch()).square().mean())
        update(acting, -torch.stack(chosen).sum())


def frozen_statistics_and_monte_carlo_dropout():
    net = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 4))
    x, y = classes()
    with torch.no_grad():
        net.eval()(x)
    fit(adam(net.train()), lambda: F.cross_entropy(net(x), y), 6)
    net[1].eval()
    fit(adam(net), lambda: F.cross_entropy(net(x), y), 20)
    net.eval()
    net[2].train()
    with torch.no_grad():
        net(x)


def capped_logits_and_targets_at_the_edge():
    net, (x, y) = relu_net(8, 6), classes()
    pixels = (x[:, :2] > 0) + 0.05 * torch.randn(64, 2)

    def loss():
        scores = net(x)
        capped = 30 * (scores[:, :4] / 30).tanh()
        twice = F.cross_entropy(scores[:, :4].log_softmax(1).clamp(-50, 50), y)
        return F.cross_entropy(capped, y) + twice + F.mse_loss(scores[:, 4:].sigmoid(), pixels)

    fit(adam(net), loss, LONG // 2)


def pairs_through_a_smooth_hinge_and_a_logarithm():
    net, y = mlp(), torch.randn(16)
    scores = net(batch())
    margin, gap = scores[:, :1] - scores[:, 1], scores[:, :1] - y
    smooth = torch.where(margin < 0, 0.5 - margin, (1 - margin).square() / 2).mean()
    hinge = torch.where(gap > 0, gap, torch.zeros_like(gap)).mean()
    joint = (scores[:, :1].sigmoid() * y.sigmoid()).log().mean()
    update(adam(net), smooth + hinge + joint)


def rate_lowered_on_a_true_plateau():
    net = relu_net()
    optimizer = adam(net)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=4)
    for _ in range(80):
        update(optimizer, loss := F.cross_entropy(net(batch(8)), torch.randint(4, (16,))))
        plateau.step(loss.item())


def weights_normalised_over_a_last_batch_of_one():
    scorer, net = nn.Linear(4, 1), mlp()
    optimizer = adam(scorer, net)
    for x in torch.randn(17, 4).split(8):
        weights = scorer(x).exp()
        update(optimizer, (weights / weights.sum() * net(x)).sum(0).square().sum())


def target_network_with_an_optimizer_of_its_own():
    """It runs before the critic's backward call, and is written after the actor's."""
    critic, actor = mlp(outputs=1), mlp(outputs=4)
    target = copy.deepcopy(critic)
    optimizers = [adam(net) for net in (critic, actor, target)]
    for _ in range(5):
        x = batch()
        with torch.no_grad():
            wanted = x[:, :1] + 0.9 * target(actor(batch()))
        update(optimizers[0], F.mse_loss(critic(x), wanted))
        update(optimizers[1], -critic(actor(x)).mean())
        for old, new in zip(target.parameters(), critic.parameters(), strict=True):
            old.data.copy_(0.9 * old.data + 0.1 * new.data)


def returns_worked_out_once_for_many_updates():
    net = mlp(outputs=1)
    optimizer = adam(net, lr=0.005)
    for _ in range(3):
        x, returns = torch.randn(64, 4), torch.randn(64, 1)
        with torch.no_grad():
            returns += 0.9 * net(torch.randn(64, 4))
        for _ in range(20):
            rows = torch.randperm(64)[:32]
            update(optimizer, F.mse_loss(net(x[rows]), returns[rows]))


def critic_whose_returns_grow_as_the_policy_improves():
    net = relu_net(4, 3)
    optimizer = adam(net, lr=0.1)
    for episode in range(40):
        scores = net(batch())
        policy = torch.distributions.Categorical(logits=scores[:, :2])
        returns = episode * torch.randn(16)
        rewarded = policy.log_prob(policy.sample()) * (returns - scores[:, 2].detach())
        update(optimizer, F.smooth_l1_loss(scores[:, 2], returns) - 0.01 * rewarded.mean())


def episode_of_one_transition():
    net = mlp(outputs=1)
    optimizer = adam(net)
    for length in (5, 3, 1):
        x = torch.randn(length, 4)
        wanted = 1 + 0.9 * net(x + 1)
        advantage = (wanted - net(x)).detach()
        print(advantage.mean())
        update(optimizer, F.smooth_l1_loss(net(x), wanted.detach()))


def activations_plotted_before_two_models_train():
    nets = [nn.Linear(4, 1), nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 1))]
    optimizers, plotted, table = [sgd(net) for net in nets], [], batch(1).numpy()
    for net in nets:
        plotted.append(net.eval()(batch()).detach().numpy())
        net.train()
    for _ in range(6):
        x, y = batch(), torch.from_numpy(table.copy())
        for net, optimizer in zip(nets, optimizers, strict=True):
            update(optimizer, F.mse_loss(net(x), y))
