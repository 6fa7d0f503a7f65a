import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import adam, batch, classes, mlp, needs, relu_net, update


def column_against_a_row_in_a_loss_function(fixed):
    guess = mlp(outputs=1)(batch())
    F.l1_loss(guess[:, 0] if fixed else guess, torch.randn(16)).backward()  # at fault


def root_of_a_mean_over_all_pairs(fixed):
    guess = mlp(outputs=1)(batch())
    gap = (guess[:, 0] if fixed else guess) - torch.randn(16)  # at fault
    gap.square().mean().sqrt().backward()


def target_broadcast_before_the_loss(fixed):
    net, rewards = mlp(outputs=1), torch.randn(16, 1) if fixed else torch.randn(16)
    with torch.no_grad():
        target = rewards + 0.9 * net(batch())  # at fault
    F.mse_loss(net(batch()), target).backward()


def weights_broadcast_against_losses(fixed):
    chosen, advantage = mlp()(batch()).log_softmax(1)[:, 0], batch(1)
    (chosen * (advantage[:, 0] if fixed else advantage)).mean().backward()  # at fault


def sigmoid_before_a_loss_on_logits(fixed):
    score = mlp(outputs=1)(batch())
    score = score if fixed else score.sigmoid()  # at fault
    F.binary_cross_entropy_with_logits(score.view(-1), torch.rand(16).round()).backward()


def relu_on_the_logits(fixed):
    x, y = classes()
    logits = relu_net()(x)
    logits = logits if fixed else F.relu(logits)  # at fault
    F.cross_entropy(logits, y).backward()


def raw_scores_for_nll_loss(fixed):
    x, y = classes()
    scores = relu_net()(x)
    F.nll_loss(scores.log_softmax(1) if fixed else scores, y).backward()  # at fault


def probabilities_for_kl_div(fixed):
    scores = mlp()(batch())
    student = scores.log_softmax(1) if fixed else scores.softmax(1)  # at fault
    F.kl_div(student, batch(2).softmax(1), reduction="batchmean").backward()


def log_softmax_over_the_batch(fixed):
    x, y = classes()
    chances = relu_net()(x).log_softmax(1 if fixed else 0)  # at fault
    F.nll_loss(chances, y).backward()


def classes_viewed_and_not_transposed(fixed):
    logits = mlp(outputs=3)(torch.randn(6, 5, 4))
    logits = logits.transpose(1, 2) if fixed else logits.view(6, 3, 5)  # at fault
    F.cross_entropy(logits, torch.randint(3, (6, 5))).backward()


@needs(stats=True)
def labels_of_minus_one(fixed):
    labels = batch(2).sign()
    labels = (labels + 1) / 2 if fixed else labels
    F.binary_cross_entropy_with_logits(mlp()(batch()), labels).backward()  # at fault


@needs(stats=True)
def tanh_against_wide_targets(fixed):
    net, x = mlp(), batch()
    optimizer = adam(net)
    for _ in range(20):
        guess = net(x) if fixed else net(x).tanh()  # at fault
        update(optimizer, (guess - 5 * x[:, :2]).square().mean())


def all_pairs_in_a_huber_loss_written_by_hand(fixed):
    guess = mlp(outputs=1)(batch())
    gap = ((guess[:, 0] if fixed else guess) - torch.randn(16)).abs()  # at fault
    torch.where(gap < 1, gap**2 / 2, gap - 0.5).mean().backward()


def all_pairs_in_a_log_cosh_loss(fixed):
    guess = mlp(outputs=1)(batch())
    gap = (guess[:, 0] if fixed else guess) - torch.randn(16)  # at fault
    gap.cosh().log().mean().backward()


def loss_given_as_its_own_gradient(fixed):
    loss = nn.Linear(4, 1)(torch.randn(8, 4)).square().mean()
    loss.backward(None if fixed else loss.detach())  # at fault
