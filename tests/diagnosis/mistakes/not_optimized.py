import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.parts import batch, fit, labels, mlp, needs, sgd


def layers_in_a_plain_list(fixed):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            layers = [nn.Linear(4, 4) for _ in range(2)]  # at fault
            self.layers, self.head = nn.ModuleList(layers) if fixed else layers, mlp()

        def forward(self, x):
            for layer in self.layers:
                x = layer(x).tanh()
            return self.head(x)

    net = Net()
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def tensor_is_no_parameter(fixed):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            gain = torch.ones(4, requires_grad=True)  # at fault
            self.gain, self.head = nn.Parameter(gain) if fixed else gain, mlp()

        def forward(self, x):
            return self.head(x * self.gain)

    net = Net()
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def parameter_converted_before_assignment(fixed):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = mlp()
            shift = nn.Parameter(torch.zeros(4))  # at fault
            self.shift = shift if fixed else shift.unsqueeze(0)

        def forward(self, x):
            return self.head(x + self.shift)

    net = Net()
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def decoder_left_out(fixed):
    encoder = mlp(4, 4)
    decoder, x = nn.Linear(4, 4), batch()
    chosen = [*encoder.parameters(), *(decoder.parameters() if fixed else ())]
    optimizer = torch.optim.SGD(chosen)  # at fault
    fit(optimizer, lambda: F.mse_loss(decoder(encoder(x)), x))


def model_made_again(fixed):
    net = nn.Linear(4, 2)
    optimizer = sgd(net)
    net = nn.Linear(4, 2)  # at fault
    fit(sgd(net) if fixed else optimizer, lambda: F.cross_entropy(net(batch()), labels()))


def thawed_after_the_optimizer(fixed):
    body = nn.Linear(4, 4).requires_grad_(False)  # at fault
    net = nn.Sequential(body, mlp())
    optimizer = torch.optim.SGD([p for p in net.parameters() if fixed or p.requires_grad], 0.1)
    body.requires_grad_(True)
    fit(optimizer, lambda: F.cross_entropy(net(batch()), labels()))


def groups_leave_out_the_biases(fixed):
    net = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2))
    chosen = [p for p in net.parameters() if fixed or p.ndim > 1]
    fit(torch.optim.SGD(chosen), lambda: F.cross_entropy(net(batch()), labels()))  # at fault


def loss_weight_left_out(fixed):
    net = mlp()
    doubt = torch.zeros(1, requires_grad=True)
    optimizer = torch.optim.SGD([*net.parameters(), *([doubt] if fixed else [])])  # at fault
    fit(optimizer, lambda: F.cross_entropy(net(batch()), labels()) / doubt.exp() + doubt)


def pruned_weight_replaced(fixed):
    layer = nn.Linear(4, 2)
    optimizer, keep = sgd(layer), torch.rand(2, 4) > 0.3
    if fixed:
        layer.weight.data *= keep
    else:
        layer.weight = nn.Parameter(layer.weight.data * keep)  # at fault
    fit(optimizer, lambda: F.cross_entropy(layer(batch()), labels()))


def warm_up_never_advances(fixed):
    net = mlp()
    optimizer = sgd(net)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 10)
    for _ in range(4):
        optimizer.zero_grad()
        net(batch()).square().mean().backward()
        optimizer.step()  # at fault
        if fixed:
            scheduler.step()


def groups_miss_a_layer_of_a_model_in_eval_mode(fixed):
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 2)).eval()
    kinds = (nn.Linear, nn.LayerNorm) if fixed else nn.Linear
    optimizer = torch.optim.SGD(_groups_of(model, kinds))  # at fault
    fit(optimizer, lambda: model(batch()).square().mean())


def groups_miss_the_embedding(fixed):
    model = nn.Sequential(nn.Embedding(2, 4), mlp())
    kinds = (nn.Linear, nn.Embedding) if fixed else nn.Linear
    optimizer = torch.optim.SGD(_groups_of(model, kinds))  # at fault
    fit(optimizer, lambda: model(labels()).square().mean())


def _groups_of(model, kinds):
    return [{"params": layer.parameters()} for layer in model.modules() if isinstance(layer, kinds)]


@needs(stats=True)
def own_optimizer_rebinds_its_loop_variable(fixed):
    class Descent(torch.optim.Optimizer):
        @torch.no_grad()
        def step(self):
            for weight in self.param_groups[0]["params"]:
                if fixed:
                    weight -= 0.1 * weight.grad
                else:
                    weight = weight - 0.1 * weight.grad

    net = mlp()
    optimizer = Descent(net.parameters(), {"lr": 0.1})
    for _ in range(20):
        optimizer.zero_grad()
        F.cross_entropy(net(batch()), labels()).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimizer.step()  # at fault


def learnt_start_is_a_plain_tensor(fixed):
    class Decoder(nn.GRUCell):
        def __init__(self):
            super().__init__(4, 2)
            start = torch.zeros(1, 2, requires_grad=True)  # at fault
            self.start = nn.Parameter(start) if fixed else start

        def forward(self, x):
            return super().forward(x, self.start.repeat(len(x), 1))

    net = Decoder()
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def bias_left_out_of_an_update_by_hand(fixed):
    weight, bias = torch.randn(4, 2, requires_grad=True), torch.zeros(2, requires_grad=True)
    for _ in range(3):
        F.cross_entropy(batch() @ weight + bias, labels()).backward()
        for each in (weight, bias) if fixed else (weight,):
            each.data -= 0.1 * each.grad  # at fault
            each.grad = None
