import torch
from torch import nn

from tests.diagnosis.parts import batch, mlp, sgd, update


def distance_to_itself(fixed):
    points = mlp()(batch())
    squares = (points[:, None] - points).square().sum(-1)
    (squares + (1e-8 if fixed else 0)).sqrt().mean().backward()  # at fault


def root_after_relu(fixed):
    size = mlp()(batch()).abs() * (batch(2) > 0)
    (size + (1e-8 if fixed else 0)).pow(0.5).mean().backward()  # at fault


def log_hidden_by_where(fixed):
    x = torch.tensor([0.0, 0.5], requires_grad=True)
    safe = torch.where(x > 0, x, 1.0) if fixed else x
    torch.where(x > 0, safe.log(), 0.0).sum().backward()  # at fault


def nan_to_num_afterwards(fixed):
    x = torch.tensor([0.0, 0.5], requires_grad=True)
    ratio = x.sin() / (x + 0.01 if fixed else x)  # at fault
    ratio.nan_to_num().sum().backward()


def nanmean_over_missing_targets(fixed):
    targets = batch(2)
    targets[0, 0] = 0 if fixed else torch.nan
    (mlp()(batch()) - targets).square().nanmean().backward()  # at fault


def logsumexp_of_impossible_states(fixed):
    scores = mlp()(batch()) + torch.tensor([0, -1e9 if fixed else -torch.inf])
    totals = scores.logsumexp(0)  # at fault
    totals[0].backward()


def repeated_eigenvalues(fixed):
    matrix = torch.diag(torch.tensor([1.0, 2.0 if fixed else 1.0, 3.0])).requires_grad_()
    vectors = torch.linalg.eigh(matrix).eigenvectors  # at fault
    (vectors * torch.rand(3, 3)).sum().backward()


def singular_under_a_scaler(fixed):
    x, scaler = torch.tensor([0.0, 1.0], requires_grad=True), torch.amp.GradScaler("cpu")
    scaler.scale((x + fixed).sqrt().sum()).backward()  # at fault


def only_in_a_late_step(fixed):
    net = mlp()
    optimizer = sgd(net)
    for step in range(40):
        scores = net(batch()) * (fixed or step != 20)
        update(optimizer, scores.square().mean().sqrt())  # at fault


def hook_divides_by_zero(fixed):
    hidden = mlp()(batch())  # at fault
    hidden.register_hook(lambda gradient: gradient / (1.0 if fixed else 0.0))
    hidden.sum().backward()


def own_backward_divides_by_zero(fixed):
    class Root(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.root = x.sqrt()
            return ctx.root.clone()

        @staticmethod
        def backward(ctx, incoming):
            return incoming / (2 * ctx.root + (1e-3 if fixed else 0))

    Root.apply(torch.zeros(2, requires_grad=True)).sum().backward()  # at fault


def scaler_skips_every_step(fixed):
    model, scaler = torch.nn.Linear(4, 1), torch.amp.GradScaler("cpu")
    optimizer = sgd(model)
    for _ in range(10):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            prices = model(batch()).float()  # at fault
        scaler.scale((prices - (1 if fixed else 3e5)).square().mean()).backward()
        scaler.step(optimizer)
        scaler.update()


def missing_features_masked_after_the_layer(fixed):
    layer, x = nn.Linear(4, 1), torch.randn(8, 4)
    x[0, 0] = torch.nan
    if fixed:
        x = x.nan_to_num()
    predictions = layer(x)  # at fault
    predictions.square()[1:].mean().backward()
