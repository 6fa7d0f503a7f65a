"""Updates by hand, in hooks, under a scaler of one's own, through DataParallel, and of inputs."""

import sys
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import gradexplorer as gx
from tests.diagnosis.harness import alarms
from tests.diagnosis.parts import adam, batch, classes, fit, mlp, relu_net, update

pytestmark = pytest.mark.slow


def detail(run, check):
    return run.checks.set_index("check").detail[check]


def test_updates_by_hand_are_measured():
    net, (x, y) = nn.Linear(8, 4), classes()
    with gx.capture() as run:
        for _ in range(20):
            net.zero_grad()
            F.cross_entropy(net(x), y).backward()
            before = net.weight.detach().clone()
            with torch.no_grad():
                for weight in net.parameters():
                    weight -= 0.5 * weight.grad
    run.assert_healthy()
    assert "the loss fell" in str(run) and "by hand trains `net`" in str(run)
    assert "of what guessing scores" in detail(run, "learning")
    ratio = run.parameters.query("step == 19 and name == 'net.weight'").update_ratio.item()
    assert ratio == pytest.approx(((net.weight - before).norm() / before.norm()).item(), rel=1e-4)


def step_in_hooks(rate, steps=20, bad_step=None):
    torch.manual_seed(0)
    net, (x, y) = relu_net(), classes()
    optimizers = {weight: torch.optim.SGD([weight], rate) for weight in net.parameters()}

    def apply(weight):
        optimizers[weight].step()
        optimizers[weight].zero_grad()

    for weight in net.parameters():
        weight.register_post_accumulate_grad_hook(apply)

    def train():
        for step in range(steps):
            F.cross_entropy(net(x * (torch.nan if step == bad_step else 1)), y).backward()

    return net, train


def recorded_in_hooks(rate, **options):
    net, train = step_in_hooks(rate)
    with gx.capture(**options) as run:
        train()
    return net, run


@pytest.mark.parametrize("every", [1, 4])
def test_optimizers_in_hooks_are_seen_and_not_disturbed(every):
    plain, train = step_in_hooks(0.5)
    train()
    net, run = recorded_in_hooks(0.5, every=every)
    assert all(map(torch.equal, net.parameters(), plain.parameters()))
    run.assert_healthy()
    assert "the loss fell" in str(run) and "SGD trains" in str(run)
    assert "20 of 20 steps" in detail(run, "recording")  # a taped step would see no gradient
    assert not torch._C._len_torch_function_stack()


def test_optimizers_in_hooks_show_their_rates():
    assert alarms(recorded_in_hooks(0.0)[1])[0].kind == "not-optimized"
    comparison = gx.compare(recorded_in_hooks(0.1)[1], recorded_in_hooks(1.0)[1])
    assert comparison.differences[0].kind == "update"


@pytest.mark.parametrize("every", [1, 10])
def test_stop_on_nan_comes_before_a_step_in_a_hook(every):
    net, train = step_in_hooks(0.1, bad_step=5)
    with pytest.raises(FloatingPointError), gx.capture(stop_on_nan=True, every=every) as run:
        train()
    assert all(weight.isfinite().all() for weight in net.parameters())
    assert alarms(run)[0].kind == "non-finite-forward"


@pytest.mark.parametrize("skips", [True, False])
def test_an_overflow_under_a_scaler_of_ones_own_is_a_fault_only_if_it_is_applied(skips):
    net, x = relu_net(8, 1).half(), torch.randn(32, 8).half()
    masters = [weight.detach().float().requires_grad_() for weight in net.parameters()]
    optimizer, scale, losses = torch.optim.Adam(masters, lr=1e-2), 2.0**17, []
    with gx.capture() as run:
        for _ in range(25):
            loss = F.mse_loss(net(x).float(), 3 * x[:, :1].float())
            (loss * scale).backward()
            if skips and not all(weight.grad.isfinite().all() for weight in net.parameters()):
                scale /= 2
            else:
                losses.append(loss.item())
                for master, weight in zip(masters, net.parameters(), strict=True):
                    master.grad = weight.grad.float() / scale
                optimizer.step()
                for master, weight in zip(masters, net.parameters(), strict=True):
                    weight.data.copy_(master.data)
            net.zero_grad()
    assert run.verdict == ("healthy" if skips else "fault"), run
    assert not skips or (scale < 2**17 and f"from {losses[0]:.3g} to {losses[-1]:.3g}" in str(run))


class Broadcast(torch.autograd.Function):
    """As torch's, it is handed zeros for a copy that got no gradient."""

    @staticmethod
    def forward(ctx, *tensors):
        return *(tensor.clone() for tensor in tensors), *(tensor.clone() for tensor in tensors)

    @staticmethod
    def backward(ctx, *slopes):
        half = len(slopes) // 2
        return tuple(a + b for a, b in zip(slopes[:half], slopes[half:], strict=True))


class DataParallel(nn.DataParallel):
    """What DataParallel does on two GPUs, with torch's own `replicate`."""

    def forward(self, x):
        copies, outputs = nn.parallel.replicate(self.module, [0, 1]), [None, None]

        def work(index):
            outputs[index] = copies[index](x.chunk(2)[index])

        for index in (0, 1):
            (thread := threading.Thread(target=work, args=(index,))).start()
            thread.join(180)
        return torch.cat(outputs)


@pytest.mark.parametrize("is_cut", [False, True])
def test_data_parallel_is_judged_by_the_gradients_that_come_back(is_cut, monkeypatch):
    def copy_to_both(tensors, devices, detach=False):
        copies = Broadcast.apply(*tensors) if tensors else ()
        return [copies[: len(tensors)], copies[len(tensors) :]]

    class Net(nn.Sequential):
        def forward(self, x):
            return self[1](self[0](x).detach() if is_cut else self[0](x))

    replicate = sys.modules["torch.nn.parallel.replicate"]
    monkeypatch.setattr(replicate, "_broadcast_coalesced_reshape", copy_to_both)
    monkeypatch.setattr(replicate, "_get_device_index", lambda device, *_: device)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    net = DataParallel(Net(mlp(4, 4), mlp()))
    with gx.capture() as run:
        fit(adam(net), lambda: net(batch()).square().mean(), steps=5)
    assert run.verdict == ("fault" if is_cut else "healthy"), run
    assert not is_cut or ("`net.0." in str(run) and "DataParallel" in str(run)), str(run)


def test_an_input_is_optimised_through_a_fixed_network():
    network = nn.Sequential(mlp(4, 4), mlp(4, 4), mlp(4, 4)).eval()

    def features(x):
        return [x := layer(x) for layer in network][1]

    with gx.capture() as run:
        wanted, picture = batch(), torch.zeros(16, 4, requires_grad=True)
        optimizer = torch.optim.Adam([picture], lr=0.1)
        for _ in range(20):
            update(optimizer, (features(picture) - features(wanted)).square().mean())
    run.assert_healthy()
    assert "Adam trains `picture`" in str(run)
    assert "network[0]" in detail(run, "trainable").partition("fixed:")[2]


def test_weights_that_earlier_training_spoilt_are_not_called_uninitialised():
    net = nn.Linear(4, 1)
    optimizer = adam(net)
    fit(optimizer, lambda: net(batch()).sqrt().mean())
    with gx.capture() as run:
        fit(optimizer, lambda: net(batch()).mean(), steps=1)
    assert "earlier training" in run.findings[0].help and "torch.empty" not in run.findings[0].help


def test_a_closures_loss_is_told_from_its_first_call():
    net, x, losses = mlp(), batch(), []
    optimizer = torch.optim.LBFGS(net.parameters(), max_iter=5)

    def closure():
        optimizer.zero_grad()
        (loss := (net(x) - x[:, :2]).square().mean()).backward()
        losses.append(loss.item())
        return loss

    with gx.capture() as run:
        for _ in range(3):
            optimizer.step(closure)
    assert f"from {losses[0]:.3g} to {losses[-1]:.3g}" in str(run)


@pytest.mark.parametrize(("rate", "kinds"), [(0.007, []), (3.0, ["update-size"])])
def test_a_wrecking_rate_is_found_although_the_targets_move(rate, kinds):
    net, target = relu_net(outputs=2), relu_net(outputs=2)
    optimizer = adam(net, lr=rate)
    with gx.capture() as run:
        for step in range(300):
            if step % 20 == 0:
                target.load_state_dict(net.state_dict())
            x = batch(8)
            with torch.no_grad():
                wanted = x[:, 0] + 0.9 * target(batch(8)).amax(1)
            update(optimizer, F.mse_loss(net(x)[:, 0], wanted))
    assert [finding.kind for finding in alarms(run)] == kinds, str(run)
