"""Correct programs that look like faults."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Normal
from torch.utils.checkpoint import checkpoint

from tests.diagnosis.parts import batch, fit, labels, mlp, sgd, update


def _error(net):
    return F.cross_entropy(net(batch()), labels())


def distillation_from_a_teacher_under_no_grad():
    teacher, student, x = mlp(), mlp(), batch()
    with torch.no_grad():
        wanted = teacher(x).softmax(1)
    F.kl_div(student(x).log_softmax(1), wanted, reduction="batchmean").backward()


def self_distillation_written_out():
    net = mlp()
    wanted, log_chances = net(batch()).softmax(1).detach(), net(batch()).log_softmax(1)
    update(sgd(net), (wanted * wanted.log()).sum() - (wanted * log_chances).sum())


def simsiam_stop_gradient():
    encoder, predictor = mlp(4, 4), mlp(4, 4)

    def loss():
        one, two = encoder(batch()), encoder(batch())
        forth = F.cosine_similarity(predictor(one), two.detach()).mean()
        return -(forth + F.cosine_similarity(predictor(two), one.detach()).mean()) / 2

    fit(sgd(encoder, predictor), loss)


def mean_teacher_inside_one_model():
    model = nn.ModuleList([mlp(), mlp()])
    student, teacher = model
    optimizer = sgd(model)
    for _ in range(3):
        update(optimizer, F.mse_loss(student(batch()), teacher(batch()).detach()))
        for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
            slow.data.mul_(0.99).add_(fast.data, alpha=0.01)


def truncated_backpropagation_with_a_learnt_start():
    cell, start = nn.GRU(4, 4), nn.Parameter(torch.randn(1, 4))
    optimizer, state = sgd(cell, start), start
    for _ in range(4):
        output, state = cell(batch()[:3], state)
        update(optimizer, output.square().mean())
        state = state.detach()


def reinforce_with_a_baseline_and_entropy():
    policy, value = mlp(), mlp(4, 1)

    def loss():
        states = batch()
        choice = Normal(policy(states), 1.0)
        action, estimate = choice.sample(), value(states)[:, 0]
        reward = -action.square().sum(1)
        gain = choice.log_prob(action).sum(1) * (reward - estimate.detach())
        return -gain.mean() + F.mse_loss(estimate, reward) - 0.01 * choice.entropy().mean()

    fit(sgd(policy, value), loss)


def soft_actor_critic():
    actor, critic, log_heat = mlp(), mlp(6, 1), torch.zeros(1, requires_grad=True)
    target = copy.deepcopy(critic)
    optimizers = sgd(critic), sgd(actor), sgd(log_heat)
    for _ in range(3):
        states = batch()
        with torch.no_grad():
            following = Normal(actor(states), 1.0).sample()
            wanted = batch(1) + 0.9 * target(torch.cat([states, following], 1))
        update(optimizers[0], F.mse_loss(critic(torch.cat([states, batch(2)], 1)), wanted))
        choice = Normal(actor(states), 1.0)
        action = choice.rsample()
        surprise, worth = choice.log_prob(action).sum(1), critic(torch.cat([states, action], 1))
        update(optimizers[1], (log_heat.exp().detach() * surprise - worth[:, 0]).mean())
        update(optimizers[2], -(log_heat * (surprise.detach() - 2)).mean())


def gan_that_clears_each_network_in_turn():
    maker, critic = mlp(4, 4), mlp(4, 1)
    maker_optimizer, critic_optimizer = sgd(maker), sgd(critic)
    for _ in range(3):
        critic.zero_grad()
        F.softplus(-critic(batch())).mean().backward()
        fake = maker(batch())
        F.softplus(critic(fake.detach())).mean().backward()
        critic_optimizer.step()
        update(maker_optimizer, F.softplus(-critic(fake)).mean())


def critic_steps_before_the_generator_has_a_turn():
    maker, critic = mlp(4, 4), mlp(4, 1)
    optimizers = sgd(maker), sgd(critic)
    fit(optimizers[1], lambda: (critic(maker(batch()).detach()) - critic(batch())).mean())


def logsumexp_by_hand():
    scores = mlp()(batch())
    peak = scores.max(1).values.detach()
    (peak + (scores - peak[:, None]).exp().sum(1).log()).mean().backward()


def loss_value_swapped_for_a_metric():
    scores = mlp()(batch())
    soft, hard = scores.sigmoid().mean(), (scores > 0).float().mean()
    (soft + (hard - soft).detach()).backward()


def hard_gumbel_softmax():
    chooser, table = mlp(), nn.Linear(2, 2)
    fit(sgd(chooser, table), lambda: table(F.gumbel_softmax(chooser(batch()), hard=True)).std())


def losses_balanced_by_their_own_size():
    scores = mlp()(batch())
    first, second = scores.square().mean(), scores.abs().mean()
    (first / first.item() + second / second.detach()).backward()


def projected_gradient_attack_then_training():
    net = mlp()
    optimizer = sgd(net)
    for _ in range(2):
        x = batch()
        for _ in range(3):
            x.requires_grad_()
            net.zero_grad()
            F.cross_entropy(net(x), labels()).backward()
            x = (x + 0.1 * x.grad.sign()).detach()
        update(optimizer, F.cross_entropy(net(x), labels()))


def sharpness_aware_minimisation():
    net = mlp()
    optimizer = sgd(net)
    for _ in range(2):
        _error(net).backward()
        with torch.no_grad():
            nudges = [0.05 * p.grad for p in net.parameters()]
            torch._foreach_add_(list(net.parameters()), nudges)
        optimizer.zero_grad()
        _error(net).backward()
        with torch.no_grad():
            torch._foreach_sub_(list(net.parameters()), nudges)
        optimizer.step()
        optimizer.zero_grad()


def trial_steps_that_are_only_scored():
    net = nn.Linear(4, 3)
    for _ in range(3):
        net.zero_grad()
        F.cross_entropy(net(batch()), labels()).backward()
        with torch.no_grad():
            trial = [weight - 0.1 * weight.grad for weight in net.parameters()]
            F.cross_entropy(F.linear(batch(), *trial), labels()).item()


def per_sample_gradients_by_hand():
    net = mlp()
    optimizer, sums = sgd(net), [torch.zeros_like(p) for p in net.parameters()]
    for x in batch()[:3]:
        optimizer.zero_grad()
        net(x).square().sum().backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        sums = [total + p.grad for total, p in zip(sums, net.parameters(), strict=True)]
    for total, p in zip(sums, net.parameters(), strict=True):
        p.grad = total
    optimizer.step()


def first_order_meta_learning():
    shared = mlp()
    optimizer = sgd(shared)
    for _ in range(2):
        learner = copy.deepcopy(shared)
        fit(sgd(learner), lambda learner=learner: _error(learner), steps=2)
        for slow, fast in zip(shared.parameters(), learner.parameters(), strict=True):
            slow.grad = slow.data - fast.data
        optimizer.step()


def gradients_carried_over_from_a_copy():
    shared = mlp()
    optimizer, worker = sgd(shared), copy.deepcopy(shared)
    _error(worker).backward()
    for mine, theirs in zip(shared.parameters(), worker.parameters(), strict=True):
        mine.grad = theirs.grad
    optimizer.step()


def gradient_cache_in_two_passes():
    net = mlp()
    optimizer, x = sgd(net), batch()
    for _ in range(2):
        optimizer.zero_grad()
        codes = net(x)
        held = codes.detach().requires_grad_()
        F.cross_entropy(held, labels()).backward()
        codes.backward(held.grad)
        optimizer.step()


def evolution_strategy_sets_gradients():
    net = mlp()
    optimizer = sgd(net)
    for _ in range(2):
        for parameter in net.parameters():
            parameter.grad = torch.randn_like(parameter)
        optimizer.step()


def hand_written_descent_with_guards():
    weight = torch.randn(4, requires_grad=True)
    for _ in range(3):
        if weight.grad is not None:
            weight.grad.zero_()
        (batch() @ weight).square().mean().backward()
        with torch.no_grad():
            weight -= 0.1 * weight.grad


def shows_none_before_backward():
    x = torch.ones(2, requires_grad=True)
    before = x.grad
    x.square().sum().backward()
    assert before is None and x.grad.sum() == 4


def input_optimized_through_an_unfrozen_network():
    net, image = mlp(), batch().requires_grad_()
    fit(sgd(image), lambda: net(image).square().mean())


def only_the_head_is_optimized():
    net = nn.Sequential(mlp(4, 4), mlp())
    fit(sgd(net[1]), lambda: _error(net))


def backbone_under_no_grad_outside_the_optimizer():
    backbone, head = mlp(4, 4), mlp()
    with torch.no_grad():
        features = backbone(batch())
    fit(sgd(head), lambda: F.cross_entropy(head(features), labels()))


def gradually_thawed():
    net = mlp()
    optimizer = sgd(net)
    net[0].requires_grad_(False)
    fit(optimizer, lambda: _error(net))
    net[0].requires_grad_(True)
    fit(optimizer, lambda: _error(net))


def zero_initialised_gates_and_output():
    branch, gate, last = mlp(4, 4), nn.Parameter(torch.zeros(1)), nn.Linear(4, 2)
    nn.init.zeros_(last.weight)
    x = batch()
    fit(sgd(branch, gate, last), lambda: (last(x + gate.tanh() * branch(x)) - 1).square().mean(), 2)


def zero_initialised_norm_in_one_step():
    branch = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    nn.init.zeros_(branch[1].weight)
    x = batch()
    (x + branch(x)).relu().square().mean().backward()


def small_layer_scale():
    branch, scale, x = mlp(4, 4), nn.Parameter(torch.full((4,), 1e-6)), batch()
    (x + scale * branch(x)).square().mean().backward()


def term_warming_up_from_zero():
    net, extra = mlp(), mlp()
    update(sgd(net, extra), _error(net) + 0.0 * _error(extra))


def no_confident_pseudo_label_yet():
    net = mlp()

    def loss():
        scores = net(batch())
        sure, guess = scores.detach().softmax(1).max(1)
        unlabelled = F.cross_entropy(scores, guess, reduction="none") * (sure > 0.99)
        return _error(net) + unlabelled.mean()

    fit(sgd(net), loss)


def hinge_loss_satisfied():
    net, x = nn.Linear(4, 1), batch().abs()
    fit(sgd(net, lr=1.0), lambda: (1 - net(x)).relu().mean(), steps=12)


def converged_exactly():
    x = torch.tensor(3.0, requires_grad=True)
    fit(sgd(x, lr=0.25), lambda: (x - 1).square(), steps=40)


def large_targets():
    net = mlp(4, 1)
    fit(torch.optim.Adam(net.parameters()), lambda: F.mse_loss(net(batch()), batch(1) * 1e6))


def experts_chosen_by_the_data():
    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.router, self.experts = nn.Linear(4, 8), nn.ModuleList(mlp() for _ in range(8))

        def forward(self, x):
            share, pick = self.router(x).softmax(1).max(1)
            result = torch.zeros(len(x), 2)
            for index, expert in enumerate(self.experts):
                if (rows := pick == index).any():
                    result[rows] = share[rows, None] * expert(x[rows])
            return result

    net = Mixture()
    update(sgd(net), net(batch()[:3]).square().sum())


def experts_run_on_empty_batches():
    router, experts, x = nn.Linear(4, 8), nn.ModuleList(mlp() for _ in range(8)), batch()[:3]
    share, pick = router(x).softmax(1).max(1)
    parts = [share[pick == i, None] * expert(x[pick == i]) for i, expert in enumerate(experts)]
    update(sgd(router, experts), torch.cat(parts).square().sum())


def tasks_take_turns():
    trunk, heads = mlp(4, 4), nn.ModuleList([mlp(), mlp()])
    optimizer = sgd(trunk, heads)
    for head in [*heads, *heads]:
        update(optimizer, F.cross_entropy(head(trunk(batch())), labels()))


def double_where():
    x = torch.tensor([0.0, 0.5], requires_grad=True)
    torch.where(x > 0, torch.where(x > 0, x, 1.0).log(), 0.0).sum().backward()


def missing_targets_selected_first():
    targets = batch(2)
    targets[0, 0] = torch.nan
    known = ~targets.isnan()
    F.mse_loss(mlp()(batch())[known], targets[known]).backward()


def nan_in_a_metric():
    net = mlp()
    fit(sgd(net), lambda: _error(net))
    (torch.zeros(1) / torch.zeros(1)).item()


def overflow_that_the_scaler_skips():
    net, scaler = mlp(), torch.amp.GradScaler("cpu", init_scale=2.0**24)
    optimizer = sgd(net)
    for _ in range(12):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype=torch.float16):
            loss = _error(net)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


def weights_reparameterised():
    tools = nn.utils.parametrizations
    net = nn.Sequential(tools.spectral_norm(nn.Linear(4, 4)), tools.weight_norm(nn.Linear(4, 2)))
    fit(sgd(net), lambda: _error(net))


def reentrant_checkpoint_between_layers():
    first, block = mlp(4, 4), mlp()

    def loss():
        hidden = first(batch())
        return checkpoint(block, hidden, use_reentrant=True).square().mean() + hidden.abs().mean()

    fit(sgd(first, block), loss)


def weights_copied_from_a_pretrained_model():
    pretrained, net = mlp(), mlp()
    net.load_state_dict(pretrained.state_dict())
    with torch.no_grad():
        net[0].weight.copy_(pretrained[0].weight)
    _error(net).backward()


def penalty_towards_the_old_weights():
    net = mlp()
    pairs = [(p, p.detach().clone()) for p in net.parameters()]
    fit(sgd(net), lambda: _error(net) + sum((p - old).square().sum() for p, old in pairs))


def steps_by_momentum_on_a_skipped_batch():
    net = mlp()
    optimizer = sgd(net)
    for step in range(4):
        optimizer.zero_grad()
        if step != 2:
            _error(net).backward()
        optimizer.step()


def constants_added_after_logging_predictions():
    net, history = mlp(), []

    def loss():
        predictions = net(batch())
        error = predictions.square().mean()
        history.append(predictions.detach().numpy())
        return error + 8 * math.log(2 * math.pi) - math.log(16)

    fit(sgd(net), loss)


def relative_positions_inside_a_residual_block():
    embed, head = nn.Linear(4, 32), nn.Linear(32, 2)
    query, value, position, out = (nn.Parameter(0.002 * torch.randn(32, 32)) for _ in range(4))
    hidden = embed(batch())
    scores = (hidden @ query) @ (batch(32) @ position).T
    hidden = hidden + scores.softmax(1) @ (hidden @ value) @ out
    F.cross_entropy(head(hidden), labels()).backward()


def frozen_embeddings_flagged_for_a_checkpoint():
    model = nn.Sequential(nn.Embedding(9, 4).requires_grad_(False), nn.Linear(4, 1))
    model[0].register_forward_hook(lambda module, args, output: output.requires_grad_())
    optimizer = torch.optim.SGD(model[1].parameters(), lr=0.1)
    for _ in range(4):
        optimizer.zero_grad()
        model(torch.randint(9, (8,))).mul(torch.randn(8, 1)).square().mean().backward()
        optimizer.step()


def second_gradient_recovered_by_subtraction():
    net, image = mlp().requires_grad_(False), batch().requires_grad_()
    net(image)[0, 0].backward()
    first = image.grad.clone()
    net(image)[0, 1].backward()
    (image.grad - first).abs().numpy()


def input_gradient_measured_between_two_parts_of_a_loss():
    net, image = mlp().requires_grad_(False), batch().requires_grad_()
    scores = net(image)
    scores[0, 0].backward(retain_graph=True)
    sizes = [image.grad.norm().item()]
    scores[0, 1].backward()
    sizes.append(image.grad.norm().item())


def optimizer_that_holds_back_its_first_steps():
    class Patient(torch.optim.Optimizer):
        calls = 0

        @torch.no_grad()
        def step(self):
            self.calls += 1
            for weight in self.param_groups[0]["params"] if self.calls > 5 else ():
                weight -= 0.1 * weight.grad

    for steps in 5, 8:
        net = mlp()
        fit(Patient(net.parameters(), {"lr": 0.1}), lambda n=net: n(batch()).square().mean(), steps)


def two_losses_summed_on_purpose():
    encoder, decoder = nn.Linear(4, 2), nn.Linear(2, 4)
    first, second = sgd(encoder), sgd(decoder)
    for _ in range(3):
        x, code = batch(), batch(2)
        first.zero_grad()
        second.zero_grad()
        F.mse_loss(decoder(encoder(x)), x).backward()
        first.step()
        F.mse_loss(encoder(decoder(code)), code).backward()
        second.step()


def episode_kept_until_its_updates_are_done():
    policy = mlp()
    optimizer = sgd(policy)
    for _ in range(2):
        states = torch.randn(150, 4)
        episode = [policy(state).log_softmax(0)[0] for state in states]
        before = torch.stack(episode).detach()
        for _ in range(10):
            ratio = (policy(states).log_softmax(1)[:, 0] - before).exp()
            update(optimizer, -(ratio * states[:, 0]).mean())


def broadcast_sum_whose_mean_is_unchanged():
    actor, critic = mlp(4, 1), mlp(4, 1)
    fit(sgd(actor, critic), lambda: (0.2 * actor(batch())[:, 0] - critic(batch())).mean())


def dropout_sampled_for_its_uncertainty():
    net, x = nn.Sequential(nn.Dropout(0.5), mlp()), batch()
    fit(sgd(net), lambda: F.cross_entropy(net(x), labels()))
    with torch.no_grad():
        chances = torch.stack([net(x).softmax(1) for _ in range(5)]).mean(0)
        (chances.argmax(1) == labels()).sum().item()


def teacher_left_in_training_mode():
    teacher, student = nn.Sequential(nn.Dropout(0.5), mlp()), mlp()
    fit(sgd(teacher), lambda: F.cross_entropy(teacher(batch()), labels()))

    def loss():
        with torch.no_grad():
            wanted = teacher(x := batch())
        return F.mse_loss(student(x), wanted)

    fit(sgd(student), loss)


def fakes_drawn_in_training_mode():
    maker, critic = nn.Sequential(nn.BatchNorm1d(4), mlp(4, 4)), mlp(4, 1)
    making, judging = sgd(maker), sgd(critic)
    for _ in range(3):
        update(judging, F.softplus(critic(maker(batch()).detach()) - critic(batch())).mean())
        update(making, F.softplus(-critic(maker(batch()))).mean())
        with torch.no_grad():
            F.mse_loss(maker(batch()), batch()).item()


def latent_drawn_in_eval_mode():
    class Autoencoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.encode, self.decode = nn.Linear(4, 4), nn.Linear(2, 4)

        def forward(self, x):
            mean, spread = self.encode(x).chunk(2, 1)
            return self.decode(mean + torch.randn_like(mean) * spread.exp())

    net, x = Autoencoder(), batch()
    fit(sgd(net), lambda: F.mse_loss(net(x), x))
    with torch.no_grad():
        F.mse_loss(net.eval()(x), x).item()


def new_head_left_out_of_a_checkpoint():
    net = nn.Sequential(mlp(4, 4), nn.Linear(4, 2))
    net.load_state_dict(nn.Sequential(mlp(4, 4)).state_dict(), strict=False)
    fit(sgd(net), lambda: F.cross_entropy(net(batch()), labels()))


def probabilities_returned_beside_the_logits():
    net, squash = mlp(), nn.Sigmoid()

    def loss():
        logits = net(batch())
        squash(logits)
        return F.cross_entropy(logits, labels())

    fit(sgd(net), loss)


def metric_computed_with_its_graph():
    net = mlp(4, 1)
    optimizer, total = sgd(net), 0.0
    for _ in range(3):
        guess = net(x := batch())
        loss, gap = F.mse_loss(guess, x[:, :1]), F.l1_loss(guess, x[:, :1])
        update(optimizer, loss)
        total += gap.item() + loss.sqrt().item()


def loop_left_between_backward_and_step():
    net = mlp()
    optimizer = sgd(net)
    for step in range(9):
        optimizer.zero_grad()
        F.cross_entropy(net(batch()), labels()).backward()
        if step == 5:
            break
        optimizer.step()


def head_fine_tuned_after_the_whole():
    net = mlp()
    for optimizer in (sgd(net), sgd(net[2])):
        for _ in range(4):
            net.zero_grad()
            F.cross_entropy(net(batch()), labels()).backward()
            optimizer.step()
