import torch
from torch import nn

from tests.diagnosis.parts import batch, mlp, sgd, update


def losses_kept_in_a_list(fixed):
    net, losses = mlp(), []
    optimizer = sgd(net)
    for _ in range(10):
        loss = net(batch()).square().mean()
        update(optimizer, loss)
        if fixed:
            loss = loss.item()
        losses.append(loss)  # at fault


def running_average_of_features(fixed):
    net, centre = mlp(), torch.zeros(2)
    optimizer = sgd(net)
    for _ in range(10):
        features = net(batch())
        centre = 0.9 * centre + 0.1 * (features.detach() if fixed else features).mean(0)  # at fault
        update(optimizer, features.square().mean())


def loss_returned_in_a_dict_that_is_kept(fixed):
    net, outputs = nn.Linear(4, 1), []

    def training_step():
        loss = net(torch.randn(8, 4)).square().mean()
        loss.backward()
        return {"loss": loss}

    for _ in range(10):
        output = training_step()
        if fixed:
            output["loss"] = output["loss"].item()
        outputs.append(output)  # at fault


def state_carried_through_a_rollout_that_never_trains(fixed):
    encoder, cell = nn.Linear(4, 4), nn.GRUCell(4, 4)
    optimizer, state = sgd(encoder, cell), torch.zeros(16, 4)
    for _ in range(10):
        for _ in range(6):
            features = encoder(batch()).relu()
            state = cell(features, state.detach() if fixed else state)  # at fault
        update(optimizer, cell(encoder(batch()), state.detach()).square().mean())
