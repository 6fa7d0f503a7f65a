import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, labels, mlp, sgd, update


def rounded_prediction(fixed):
    guess = mlp()(batch()) * 5
    guess = guess + (guess.round() - guess).detach() if fixed else guess.round()  # at fault
    F.mse_loss(guess, batch(2)).backward()


def rounded_term_beside_a_live_one(fixed):
    net = mlp()
    guess = net(batch())
    count = (guess if fixed else guess.sign()).sum()  # at fault
    update(sgd(net), F.mse_loss(guess, batch(2)) + 0.1 * count.abs())


def drawn_with_torch_normal(fixed):
    encoder, decoder, x = mlp(4, 2), mlp(2, 4), batch()
    centre = encoder(x)
    code = centre + torch.randn(16, 2) if fixed else torch.normal(centre, 1.0)  # at fault
    update(sgd(encoder, decoder), F.mse_loss(decoder(code), x) + centre.square().mean())


def softmax_of_one_score(fixed):
    score = mlp(outputs=1)(batch())
    chance = score.sigmoid() if fixed else score.softmax(1)  # at fault
    F.mse_loss(chance, torch.rand(16, 1)).backward()


def one_class_cross_entropy(fixed):
    scores = mlp(outputs=1 + fixed)(batch())
    F.cross_entropy(scores, labels() * fixed).backward()  # at fault


def all_weights_start_at_zero(fixed):
    first = (torch.randn(4, 8) * fixed).requires_grad_()
    second = torch.zeros(8, 2, requires_grad=True)
    scores = (batch() @ first).tanh() @ second  # at fault
    F.cross_entropy(scores, labels()).backward()


def saturated_by_raw_pixels(fixed):
    layer, pixels = nn.Linear(4, 2), torch.full((8, 4), 1.0 if fixed else 1e4)
    layer(pixels).tanh().sum().backward()  # at fault


def dies_after_a_large_step(fixed):
    first, last = nn.Linear(1, 2), nn.Linear(2, 1)
    nn.init.ones_(first.weight), nn.init.ones_(first.bias), nn.init.ones_(last.weight)
    optimizer = torch.optim.SGD([{"params": first.parameters(), "lr": 0.01 if fixed else 9.0}])
    optimizer.add_param_group({"params": last.parameters(), "lr": 0.01})
    for _ in range(5):
        hidden = first(torch.rand(8, 1)).relu()  # at fault
        update(optimizer, (last(hidden) + 1).square().mean())


def loss_against_itself(fixed):
    guess = mlp()(batch())
    F.mse_loss(guess, batch(2) if fixed else guess.detach()).backward()  # at fault


def mask_truncated_to_zero(fixed):
    shares = torch.rand(16)
    errors = mlp(outputs=1)(batch())[:, 0].square()
    (errors * (shares if fixed else shares.long())).mean().backward()  # at fault


def gate_renormalised_over_one_expert(fixed):
    router, experts, x = nn.Linear(4, 4), nn.Linear(4, 4), batch()
    gate, chosen = router(x).softmax(1).topk(2 if fixed else 1)
    gate = gate / (gate.sum(1, keepdim=True) + 1e-20)  # at fault
    (gate * experts(x).gather(1, chosen)).sum(1).square().mean().backward()
