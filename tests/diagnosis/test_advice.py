"""Advice is followed to the letter: each program's `cured` form is what its `help` says to do."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.diagnosis.harness import alarms, marked_lines, record


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))


def weights(module):
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


def train(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def advice_for(program, *args):
    """Checks that the program fails as it is, and meets its goal with no alarm once cured."""
    run, result = record(program, False, *args)
    assert result is not True
    cured, result = record(program, True, *args)
    assert result is True, result
    cured.assert_healthy()
    return run.findings[0]


COMPARISONS = {
    "loss": F.smooth_l1_loss,
    "swapped": lambda guess, wanted: F.mse_loss(wanted, guess),
    "by hand": lambda guess, wanted: (guess - wanted).square().mean(),
}


@pytest.mark.parametrize("made", [copy.deepcopy, lambda _: network()], ids=["copy", "twin"])
@pytest.mark.parametrize("compare", COMPARISONS.values(), ids=COMPARISONS)
def test_a_target_network_is_kept_fixed(compare, made):
    def program(cured):
        online = network()
        optimizer, target = torch.optim.Adam(online.parameters()), made(online)
        for _ in range(4):
            with torch.set_grad_enabled(not cured):
                wanted = torch.rand(8) + 0.9 * target(torch.randn(8, 4)).amax(1)
            train(optimizer, compare(online(torch.randn(8, 4))[:, 0], wanted))
        return target[0].weight.grad is None

    assert advice_for(program).help.startswith("Keep the target fixed")


def test_a_second_critic_is_given_to_the_optimizer():
    def program(cured):
        first = network()
        second = copy.deepcopy(first)
        before = weights(second)
        optimizer = torch.optim.Adam([*first.parameters(), *(second.parameters() if cured else ())])
        for _ in range(4):
            x, y = torch.randn(8, 4), torch.randn(8, 2)
            train(optimizer, F.mse_loss(first(x), y) + F.mse_loss(second(x), y))
        return not weights(second).equal(before)

    assert advice_for(program).help.startswith("Give the optimizer these too")


def test_an_adapter_added_late_leaves_the_base_frozen():
    def program(cured):
        model = network()
        optimizer, base = torch.optim.Adam(model.parameters()), weights(model)
        model.requires_grad_(False).append(nn.Linear(2, 2))
        if cured:
            optimizer = torch.optim.Adam(model.parameters())
        adapter = weights(model[3])
        for _ in range(2):
            train(optimizer, model(torch.randn(8, 4)).square().mean())
        return weights(model[:3]).equal(base) and not weights(model[3]).equal(adapter)

    assert advice_for(program).help.startswith("Create the optimizer after")


def test_an_adapter_added_before_the_block_leaves_the_base_frozen():
    model = network()
    optimizer = torch.optim.Adam(model.parameters())
    model.requires_grad_(False).append(nn.Linear(2, 2))
    run, _ = record(lambda: train(optimizer, model(torch.randn(8, 4)).square().mean()))
    assert alarms(run)[0].help.startswith("What trains is `model.3.")


def backward(loss):
    loss.backward()


def test_a_loss_given_twice_to_one_helper_is_not_detached():
    def program(cured):
        loss = network()(torch.randn(8, 4)).square().mean()
        backward(loss)
        if not cured:
            backward(loss)  # at fault
        return True

    finding = advice_for(program)
    assert finding.help.startswith("Remove one of the two calls")
    assert finding.location.lineno in marked_lines(program)


def test_a_loss_made_before_the_loop_is_made_inside_it():
    def program(cured):
        model = network()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        loss = model(torch.randn(8, 4)).square().mean()  # at fault
        for _ in range(2):
            if cured:
                loss = model(torch.randn(8, 4)).square().mean()
            train(optimizer, loss)
        return True

    finding = advice_for(program)
    assert finding.help.startswith("Move the forward pass into the loop")
    assert finding.location.lineno in marked_lines(program)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_validation_data_is_not_trained_on(mode):
    def program(cured):
        model = network()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

        def one_batch():
            loss = model(torch.randn(8, 4)).square().mean()
            if torch.is_grad_enabled() or not cured:
                train(optimizer, loss)

        one_batch()
        before = weights(model)
        with mode():
            one_batch()
        return weights(model).equal(before)

    assert advice_for(program).help.startswith("Skip `backward()`")


def test_a_forward_pass_that_never_trained_is_taken_out_of_no_grad():
    def program(cured):
        with torch.enable_grad() if cured else torch.no_grad():
            loss = network()(torch.randn(8, 4)).square().mean()
        loss.backward()
        return True

    assert advice_for(program).help.startswith("Run this part outside `no_grad`")


@pytest.mark.parametrize("scale", [None, 0.5])
@pytest.mark.parametrize("cut", ["frozen", "detach", "item"])
def test_a_loss_that_was_told_to_require_grad_is_no_weight(cut, scale):
    def program():
        model = network().requires_grad_(cut != "frozen")
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(4):
            loss = model(torch.randn(8, 4)).square().mean().detach()
            if cut == "item":
                loss = torch.tensor(loss.item())
            loss.requires_grad = True
            train(optimizer, loss * scale if scale else loss)

    run, _ = record(program)
    assert alarms(run)[0].kind in ("graph-cut", "nothing-trainable"), str(run)
    assert all(finding.kind != "not-optimized" for finding in run.findings), str(run)


def test_an_optimized_encoder_is_taken_out_of_inference_mode():
    def program(cured):
        encoder, head = network(), nn.Linear(2, 1)
        optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.1)
        with torch.inference_mode(not cured):
            features = encoder(torch.randn(8, 4))
        train(optimizer, head(features).square().mean())
        return encoder[0].weight.grad is not None

    assert "call the model outside that mode" in advice_for(program).help


def test_a_result_made_while_frozen_is_made_again():
    def program(cured):
        model = network().requires_grad_(False)
        fake = model(torch.randn(8, 4))  # at fault
        for flag in (True, False, True):
            model.requires_grad_(flag)
        if cured:
            fake = model(torch.randn(8, 4))
        fake.square().mean().backward()
        return True

    finding = advice_for(program)
    assert "run this line again" in finding.help
    assert finding.location.lineno in marked_lines(program)


@pytest.mark.parametrize(
    ("shape", "bad", "says"),
    [
        ((8, 4), [(3, 1)], "in row 3, column 1."),
        ((8, 4), [(3, 1), (7, 2)], "in rows 3 and 7."),
        ((8, 3, 4), [(5, 2, 0)], "in row 5, position [2, 0]."),
        ((500, 4), [(row, 2) for row in range(400, 409)], "first in rows 400, 401, "),
    ],
)
def test_bad_data_is_given_by_row(shape, bad, says):
    batch = torch.randn(shape)
    for index in bad:
        batch[index] = torch.nan
    run, _ = record(lambda: network()(batch).mean().backward())
    assert run.findings[0].message.startswith("`batch` came in with NaN")
    assert says in run.findings[0].message


def test_a_piecewise_function_is_mended_where_each_nan_begins():
    def program(cured):
        x = torch.tensor([0.5, 2.0], requires_grad=True)
        cosine, square = 1 / x, x**2 - 1
        if cured:
            cosine, square = cosine.clamp(-1 + 1e-6, 1 - 1e-6), square.clamp(min=1e-8)
        torch.where(x > 1, cosine.arccos() / square.sqrt(), x).sum().backward()
        return bool(x.grad.isfinite().all())

    advice = advice_for(program).help
    assert "`.clamp(-1 + 1e-6, 1 - 1e-6)`" in advice and "`.clamp(min=1e-8)`" in advice


def test_a_tracked_result_is_detached_to_become_a_leaf():
    def program(cured):
        image = torch.rand(4, requires_grad=True).clamp(0.1, 0.9)
        image = (image.detach() if cured else image).requires_grad_()
        image.square().sum().backward()
        return image.grad is not None

    assert "`.detach().requires_grad_()`" in advice_for(program).help


def test_a_shared_helper_is_no_sign_of_an_earlier_iteration():
    def program(cured):
        actor, critic = nn.Linear(4, 4), network()
        optimizers = [torch.optim.SGD(part.parameters(), lr=0.1) for part in (critic, actor)]
        value = critic(actor(torch.randn(8, 4))).mean()
        train(optimizers[0], critic(torch.randn(8, 4)).square().mean())
        if cured:
            value = critic(actor(torch.randn(8, 4))).mean()
        train(optimizers[1], -value)
        return True

    assert "run the forward pass again" in advice_for(program).help
