import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from tests.diagnosis.parts import adam, needs, update


@needs(stats=True)
def missing_price_coded_as_a_number(fixed):
    model, x = nn.Linear(8, 1), torch.randn(640, 8)
    optimizer, y = adam(model), x.sum(1, keepdim=True)
    y[500] = y[500] if fixed else -9999
    for inputs, prices in DataLoader(TensorDataset(x, y), 16):
        loss = F.l1_loss(model(inputs), prices)  # at fault
        update(optimizer, loss)


@needs(stats=True)
def one_batch_left_unscaled(fixed):
    model = nn.Linear(8, 1)
    optimizer = adam(model)
    for step in range(40):
        pixels = torch.randn(16, 8)
        x = pixels * torch.tensor(255.0 if step == 30 and not fixed else 1.0)
        guess = model(x)  # at fault
        update(optimizer, F.mse_loss(guess, pixels[:, :1]))
