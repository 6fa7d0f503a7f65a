"""A program for each error of torch that is known by its wording, named after its `Refusal`.

Each raises, unless it is `fixed` as the finding advises.
"""

import contextlib
import copy
import pickle
from multiprocessing.reduction import ForkingPickler

import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import Function, grad
from torch.autograd.function import once_differentiable
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parallel import DistributedDataParallel as Parallel
from torch.utils.checkpoint import checkpoint

from tests.diagnosis.mistakes import backward_refused
from tests.diagnosis.parts import batch, labels, mlp, sgd


def _weight():
    return torch.rand(3).add(0.5).requires_grad_()


def _scaled():
    model, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = sgd(model)
    scaler.scale(model(batch()).square().mean()).backward()
    return model, optimizer, scaler


class _Double(Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, incoming):
        return 2 * incoming


class _Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)  # at fault

    def forward(self, x, both):
        return self.second(self.first(x)) if both else self.first(x)


def saved_tensor_modified(fixed):
    gate = _weight().sigmoid()
    gate = gate + 1 if fixed else gate.add_(1)  # at fault
    gate.sum().backward()


def write_to_leaf(fixed):
    weight = _weight()
    (weight.clone() if fixed else weight).mul_(2)  # at fault


def write_to_view(fixed):
    piece = (_weight() * 2).unbind()[0]
    (piece.clone() if fixed else piece).mul_(2)  # at fault


def write_to_inference_tensor(fixed):
    with torch.no_grad() if fixed else torch.inference_mode():
        total = torch.zeros(3)
    total.add_(1)  # at fault


def write_through_out(fixed):
    torch.mul(_weight(), 2, out=None if fixed else torch.empty(3))  # at fault


def detached_in_place(fixed):
    state = (_weight() * 2)[:2]
    state.detach() if fixed else state.detach_()  # at fault


def numpy_of_tracked(fixed):
    (_weight().detach() if fixed else _weight()).numpy()  # at fault


def needs_untracked(fixed):
    _weight().reshape(3, 1) if fixed else _weight().resize_(3, 1)  # at fault


def needs_untracked__apply(fixed):
    (_weight().detach() if fixed else _weight()).apply_(abs)  # at fault


def needs_tracked(fixed):
    features = mlp().requires_grad_(False)(batch().requires_grad_(fixed))
    features.register_hook(lambda gradient: None)  # at fault


def needs_tracked__retained(fixed):
    batch().requires_grad_(fixed).tanh().retain_grad()  # at fault


def not_floating(fixed):
    torch.tensor([1.0 if fixed else 1], requires_grad=True)  # at fault


def not_floating__parameter(fixed):
    nn.Parameter(labels().float() if fixed else labels())  # at fault


def inference_tensor_saved(fixed):
    with torch.no_grad() if fixed else torch.inference_mode():  # at fault
        features = _WEIGHT[0] * batch()
    mlp()(features)


def optimizing_non_leaf(fixed):
    sgd(_weight() if fixed else _weight() * 2)  # at fault


def flag_of_non_leaf(fixed):
    output = _weight() * 2  # at fault
    output.detach() if fixed else output.requires_grad_(False)


def copying_non_leaf(fixed):
    model = mlp()
    model.latest = model(batch()).tanh()  # at fault
    copy.deepcopy(model.state_dict() if fixed else model)


def copying_non_leaf__to_a_process(fixed):
    loss = _weight().sum()
    pickle.loads(ForkingPickler.dumps(loss.item() if fixed else loss))  # at fault


def leaf_hook_on_non_leaf(fixed):
    output = _weight() * 2
    (output.register_hook if fixed else output.register_post_accumulate_grad_hook)(id)  # at fault


def unfit_grad_assigned(fixed):
    weight, given = _weight(), torch.ones(1, 3)
    weight.grad = given.view_as(weight).to(weight) if fixed else given  # at fault


def unfit_grad_assigned__dtype(fixed):
    weight, given = _weight(), torch.ones(3).double()
    weight.grad = given.view_as(weight).to(weight) if fixed else given  # at fault


loss_not_scalar = backward_refused.loss_for_each_sample
loss_not_real = backward_refused.complex_loss


def loss_untracked(fixed):
    torch.ones(3, requires_grad=fixed).sum().backward()  # at fault


def unfit_seed(fixed):
    output = _weight() * 2
    output.backward(torch.ones_like(output) if fixed else torch.ones(1))  # at fault


def unfit_seed__number(fixed):
    _weight().sum().backward(None if fixed else [1.0])  # at fault


def no_inputs(fixed):
    model = mlp()
    parameters = list(model.parameters()) if fixed else model.parameters()
    for _ in range(2):
        grad(model(batch()).sum(), parameters)  # at fault


def input_untracked(fixed):
    x = torch.ones(3, requires_grad=fixed)  # at fault
    grad((x * _weight()).sum(), x)


def input_unused(fixed):
    weight = _weight()
    other = (weight * 2).exp()
    grad(weight.sum(), [weight, other], allow_unused=fixed)  # at fault


def inside_transform(fixed):
    def by_hand(x):
        (x * _WEIGHT).sum().backward()  # at fault

    torch.func.vmap(torch.func.grad(torch.sum) if fixed else by_hand)(torch.ones(2, 3))


_WEIGHT = _weight()


def graph_freed(fixed):
    shared = _weight().exp()
    shared.sum().backward(retain_graph=fixed)  # at fault
    shared.mean().backward()


def no_derivative(fixed):
    x = torch.full((3,), 2.0, requires_grad=not fixed)
    torch.special.zeta(x, _weight()).sum().backward()  # at fault


def attention_twice(fixed):
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
    x = torch.randn(2, 5, 8, requires_grad=True)
    with sdpa_kernel(SDPBackend.MATH) if fixed else contextlib.nullcontext():
        out = layer(x)  # at fault
    (slope,) = grad(out.pow(3).sum(), x, create_graph=True)
    (out.sum() + slope.square().sum()).backward()


def constant_argument(fixed):
    weights = torch.ones(2, requires_grad=not fixed)
    F.cross_entropy(mlp()(batch()), labels(), weight=weights)  # at fault


def once_differentiable_(fixed):
    class Cube(_Double):
        @staticmethod
        @((lambda method: method) if fixed else once_differentiable)
        def backward(ctx, incoming):
            return 2 * incoming

    x = _weight()
    (slope,) = grad(Cube.apply(x).square().sum(), x, create_graph=True)  # at fault
    slope.sum().backward()


def mixed_dtypes(fixed):
    target = torch.rand(3, dtype=torch.float32 if fixed else torch.float64)
    loss = F.binary_cross_entropy(_weight().sigmoid(), target)  # at fault
    loss.backward()


def unfit_gradient(fixed):
    weight = nn.Parameter(torch.ones(3))
    earlier = weight.sum()
    weight.data = torch.ones(4)
    weight = nn.Parameter(weight.data) if fixed else weight
    loss = weight.exp().sum()  # at fault
    loss.backward()
    del earlier


def unfit_hook_result(fixed):
    output = _weight().exp()  # at fault
    output.register_hook(lambda gradient: None if fixed else gradient.norm())
    output.sum().backward()


def anomaly(fixed):
    x = torch.arange(3.0, requires_grad=True)
    with torch.autograd.detect_anomaly():
        squares = x.square()
        distance = (squares + 1e-8 * fixed).sqrt()  # at fault
        distance.sum().backward()


def function_instantiated(fixed):
    (_Double.apply if fixed else _Double())(_weight())  # at fault


def function_incomplete(fixed):
    class Half(_Double if fixed else Function):
        forward = _Double.forward

    Half.apply(_weight()).sum().backward()  # at fault


def function_incomplete__under_a_transform(fixed):
    doubled = (lambda x: 2 * x) if fixed else _Double.apply
    torch.func.vmap(doubled)(batch())  # at fault


def function_saves_non_tensor(fixed):
    class Scale(_Double):
        @staticmethod
        def forward(ctx, x):
            setattr(ctx, "factor", 2) if fixed else ctx.save_for_backward(2)
            return 2 * x

    Scale.apply(_weight())  # at fault


def function_marks_wrongly(fixed):
    class Scale(_Double):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(*[] if fixed else [x])
            return 2 * x

    Scale.apply(_weight() * 1)  # at fault


checkpoint_differs = backward_refused.checkpoint_with_a_growing_cache
checkpoint_reentrant = backward_refused.reentrant_checkpoint_under_autograd_grad


def checkpoint_untracked(fixed):
    def block(x):
        return (x if fixed else x.detach()).exp()

    checkpoint(block, _weight(), use_reentrant=True).sum().backward()  # at fault


def checkpoint_reused(fixed):
    class Square(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, incoming):
            (x,) = ctx.saved_tensors
            return incoming * (x + (x if fixed else ctx.saved_tensors[0]))

    checkpoint(Square.apply, _weight(), use_reentrant=False).sum().backward()  # at fault


def no_parameters(fixed):
    model = nn.Module()
    model.layers = (nn.ModuleList if fixed else list)([mlp()])
    torch.optim.SGD(model.parameters())  # at fault


def parameter_twice(fixed):
    first, second = _weight(), _weight()
    torch.optim.SGD([{"params": [first]}, {"params": [second if fixed else first]}])  # at fault


def sparse_gradient(fixed):
    table = nn.Embedding(2, 3, sparse=not fixed)
    optimizer = torch.optim.Adam(table.parameters())
    table(labels()).sum().backward()
    optimizer.step()  # at fault


def dense_gradient(fixed):
    model = mlp()
    optimizer = (torch.optim.Adam if fixed else torch.optim.SparseAdam)(model.parameters())
    model(batch()).sum().backward()
    optimizer.step()  # at fault


def norm_not_finite(fixed):
    weight = _weight()
    (weight * 1e30).sum().backward()
    nn.utils.clip_grad_norm_(weight, 1.0, error_if_nonfinite=not fixed)  # at fault


def scaler_no_gradients(fixed):
    _, optimizer, scaler = _scaled()
    scaler.step(optimizer if fixed else sgd(mlp()))  # at fault


def scaler_no_gradients__constant_loss(fixed):
    model, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = sgd(model)
    for empty in (False, True):
        optimizer.zero_grad()
        loss = model(batch()).float().sum()
        if empty:
            loss = loss * 0 if fixed else torch.tensor(0.0, requires_grad=True)  # at fault
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


def scaler_not_stepped(fixed):
    _, optimizer, scaler = _scaled()
    scaler.step(optimizer) if fixed else None
    scaler.update()  # at fault


scaler_half_weights = backward_refused.weights_cast_to_half


def scaler_not_updated(fixed):
    model, optimizer, scaler = _scaled()
    scaler.step(optimizer)
    scaler.update() if fixed else None
    optimizer.zero_grad()
    scaler.scale(model(batch()).mean()).backward()
    scaler.step(optimizer)  # at fault


def scaler_unscaled_twice(fixed):
    _, optimizer, scaler = _scaled()
    for last in (False, True):
        if last or not fixed:
            scaler.unscale_(optimizer)  # at fault


def scaler_unscaled_late(fixed):
    _, optimizer, scaler = _scaled()
    for call in (scaler.unscale_, scaler.step)[:: 1 if fixed else -1]:
        call(optimizer)  # at fault


def scaler_unused(fixed):
    model, scaler = mlp(), torch.amp.GradScaler("cpu")
    loss = model(batch()).mean()
    (scaler.scale(loss) if fixed else loss).backward()
    scaler.step(sgd(model))  # at fault


def scaler_closure(fixed):
    _, optimizer, scaler = _scaled()
    scaler.step(optimizer, **({} if fixed else {"closure": float}))  # at fault


def scaler_non_tensor(fixed):
    loss = _weight().sum()
    torch.amp.GradScaler("cpu").scale(loss if fixed else loss.item())  # at fault


def scaler_empty_state(fixed):
    _, _, scaler = _scaled()
    state = torch.amp.GradScaler("cpu", enabled=False).state_dict()
    if state or not fixed:
        scaler.load_state_dict(state)  # at fault


def ddp_no_group(fixed):
    mlp() if fixed else Parallel(mlp())  # at fault


def ddp_unfinished(fixed):
    model = Parallel(_Branches(), find_unused_parameters=fixed)
    for both in (True, False, True):
        model(batch(), both).sum().backward()


def ddp_graph_changed(fixed):
    model = Parallel(_Branches(), find_unused_parameters=fixed, static_graph=not fixed)
    for both in (True, True, False, True):
        model(batch(), both).sum().backward()  # at fault


def ddp_ready_twice(fixed):
    class Twice(nn.Linear):
        def forward(self, x):
            x = checkpoint(super().forward, x, use_reentrant=not fixed)
            return checkpoint(super().forward, x, use_reentrant=not fixed)  # at fault

    model = Parallel(nn.Sequential(nn.Linear(4, 4), Twice(4, 4)))
    model(batch()).sum().backward()


def ddp_all_frozen(fixed):
    Parallel(mlp().requires_grad_(fixed))  # at fault


def ddp_lazy(fixed):
    model = nn.LazyLinear(2)
    model(batch()) if fixed else None
    Parallel(model)  # at fault


def ddp_devices(fixed):
    Parallel(mlp(), device_ids=None if fixed else [0])  # at fault


def ddp_sync_norm(fixed):
    Parallel(nn.BatchNorm1d(4) if fixed else nn.SyncBatchNorm(4))  # at fault
