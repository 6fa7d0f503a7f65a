import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical

from tests.diagnosis.parts import batch, labels, mlp


def log_of_a_saturated_sigmoid(fixed):
    score = mlp(outputs=1)(batch()) + 30
    log_chance = F.logsigmoid(-score) if fixed else (1 - score.sigmoid()).log()  # at fault
    (-log_chance * batch(1).relu()).mean().backward()


def softmax_by_hand(fixed):
    scores = mlp()(batch()) + 100
    lifted = (scores - scores.max() if fixed else scores).exp()  # at fault
    (lifted / lifted.sum(1, keepdim=True))[:, 0].mean().backward()


def constant_column_standardised(fixed):
    x = batch()
    x[:, 1] = 3
    x = (x - x.mean(0)) / (x.std(0) + (1e-6 if fixed else 0))  # at fault
    F.cross_entropy(mlp()(x), labels()).backward()


def mean_of_an_empty_selection(fixed):
    errors = mlp()(batch()).square()
    hard = errors[errors > 100]
    extra = hard.sum() if fixed else hard.mean()  # at fault
    (errors.mean() + extra).backward()


def every_target_ignored(fixed):
    targets = labels() if fixed else torch.full((16,), -100)
    F.cross_entropy(mlp()(batch()), targets).backward()  # at fault


def entropy_of_masked_actions(fixed):
    scores = mlp(4, 3)(batch())
    scores = scores.masked_fill(torch.arange(3) == 2, -1e9 if fixed else -torch.inf)
    entropy = -(scores.softmax(1) * scores.log_softmax(1)).sum(1)  # at fault
    entropy.mean().backward()


def target_is_masked(fixed):
    scores = mlp(4, 3)(batch())
    scores = scores.masked_fill(torch.arange(3) == 1 + fixed, -torch.inf)  # at fault
    F.cross_entropy(scores, labels()).backward()


def root_of_a_negative_prediction(fixed):
    size = mlp()(batch())
    (size.exp() if fixed else size).sqrt().mean().backward()  # at fault


def data_from_numpy(fixed):
    table = np.ones((16, 4), "float32")
    table[3, 1] = 0 if fixed else np.nan
    x = torch.from_numpy(table)  # at fault
    F.cross_entropy(mlp()(x), labels()).backward()  # at fault


def distribution_rejects_the_nan(fixed):
    x = batch()
    x = (x.abs() if fixed else x).log()  # at fault
    Categorical(logits=mlp()(x)).entropy().mean().backward()


def program_stops_itself(fixed):
    loss = (mlp()(batch()).square() + (1 if fixed else -1)).log().mean()  # at fault
    assert not loss.isnan()
    loss.backward()


def forward_only(fixed):
    (mlp()(batch()).square() + (1 if fixed else -1)).log().mean().item()  # at fault


def adam_in_half_precision(fixed):
    weight = nn.Parameter(torch.ones(4, dtype=torch.float16))
    optimizer = torch.optim.Adam([weight], eps=1e-3 if fixed else 1e-8)
    for used in (2, 4):
        optimizer.zero_grad()
        weight[:used].sum().backward()
        optimizer.step()  # at fault


def filled_buffer_beside_the_fault(fixed):
    scores, rows = mlp()(batch()), torch.empty(2, 16)
    rows[0] = scores[:, 0]
    rows[1] = (scores[:, 1] - (-9 if fixed else 9)).sqrt()  # at fault
    rows.mean().backward()


_OUTLIVING = []


def half_weights_spoilt_by_the_only_update(fixed):
    table = torch.nn.Embedding(4, 3, dtype=torch.float32 if fixed else torch.float16)
    _OUTLIVING[:] = [table]
    optimizer = torch.optim.Adam(table.parameters())
    table(torch.arange(2)).sum().backward()
    optimizer.step()  # at fault
