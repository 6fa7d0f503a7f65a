"""Answers that a student might give: right ones, and wrong ones with the hint that each deserves.

An answer is the model solution with some of its text replaced, or an expression to return.
"""

import inspect
import linecache

import torch
import torch.nn.functional as F
from torch import nn

from notebooks.workshop.exercise import EXERCISES

RIGHT = None


def written(exercise, answer):
    """The function or class that an entry of `ANSWERS` stands for."""
    solution = EXERCISES[exercise].model_answer
    if isinstance(answer, str):
        source = f"def {exercise}{inspect.signature(solution)}: return {answer}"
    else:
        source = inspect.getsource(solution)
        for old, new in answer.items():
            assert old in source
            source = source.replace(old, new)
    names = vars(inspect.getmodule(solution)) | {"torch": torch, "F": F, "nn": nn, "stack": stack}
    file = f"<cell {hash(source)}>"  # known to linecache, as a notebook's cells are
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)
    return names[exercise]


def stack(*after, init=None, zero_bias=False):
    layers = []
    for _ in range(20):
        layers += [linear := nn.Linear(32, 32), *(make() for make in after)]
        if init:
            init(linear.weight)
        if zero_bias:
            nn.init.zeros_(linear.bias)
    return nn.Sequential(*layers)


BATCH_NORM = "lambda: nn.BatchNorm1d(32)"
CLEAR, BACKWARD, STEP = "optimizer.zero_grad()", "loss.backward()", "optimizer.step()"
CLIP = "nn.utils.clip_grad_norm_(model.parameters(), 1.0)"
CLIP_BOTH = "nn.utils.clip_grad_norm_([*lstm.parameters(), *head.parameters()], 1.0)"
SQUARED = "(a - b).square().sum(-1)"
SWISH = "incoming * (gate + x * gate * (1 - gate))"
MATRIX = "torch.stack([torch.stack([cos, -sin]), torch.stack([sin, cos])])"
SCORE = "options[beams[slot], words[slot]]"
DICE = "HardDice.apply(score, mask)"
NUDGE = " + 1e-6"

ANSWERS = {
    "slope_of_w": [
        ("2 * w * x**2 + 2 * x", RIGHT),
        ("float(2 * x * torch.add(w * x, 1))", RIGHT),
        ("2 * (w * x + 1)", "Carry it on"),
        ("(w * x + 1) * x", "`inner ** 2`"),
        ("2 * (w * x + 1) * w", "with respect to `x`"),
        ("w * x + 1", "three local derivatives"),
        ("torch.autograd.grad((w.requires_grad_() * x + 1) ** 2, w)[0]", "by hand"),
    ],
    "slope_of_x": [
        ("(1 + x) * x.exp()", RIGHT),
        ("((1 + x) * torch.e**x).reshape(1)", RIGHT),
        ("x.exp()", "Through the right side"),
        ("2 * x.exp()", "by the other side"),
        ("x.exp() + x", "pass through `exp`"),
        ("x * x.exp()", "Add the left"),
    ],
    "layer_backward": [
        ({"x.T @ incoming": "torch.einsum('bi,bo->io', x, incoming)"}, RIGHT),
        ({"incoming.sum(0)": "torch.ones(len(x)) @ incoming"}, RIGHT),
        ({"sum(0)": "sum(0, keepdim=True)"}, "right numbers, but its shape is (1, 2)"),
        ({"x.T @ incoming": "incoming.T @ x"}, "right numbers, but its shape is (2, 3)"),
        ({"sum(0)": "mean(0)"}, "0.25 times"),
        ({"sum(0)": "sum(1)"}, "sum over the rows"),
        ({"incoming @ weight.T": "incoming"}, "`incoming` and `weight`"),
        ({"weight.T": "weight"}, "`incoming` has shape (4, 2) and `weight` has shape (3, 2)"),
        ({"weight.T": "weight"}, "Transpose one factor"),
        ({"x.T": "x"}, "The line `to_weight = x @ incoming` fails"),
        ({"@ weight.T": "* weight"}, "equal or 1"),
        ({"sum(0)": "sum(2)"}, "does not have"),
        ({"x.T @": "x.t @"}, "needs `()`"),
        ("incoming.sum()", "three gradients"),
    ],
    "small_weights": [
        ("nn.Parameter(torch.randn(n) / 100)", RIGHT),
        ("torch.empty(n).uniform_(-0.01, 0.01).requires_grad_()", RIGHT),
        ("(0.02 * torch.randn(n)).requires_grad_()", RIGHT),
        ("(0.1 * torch.randn(n, requires_grad=True)).detach().requires_grad_()", RIGHT),
        ("torch.randn(n, requires_grad=True)", "0.1 or less"),
        ("torch.zeros(n, requires_grad=True)", "at random"),
        ("0.01 * torch.randn(n)", "must require grad"),
        ("torch.randn(n).requires_grad_() / 100", "result of an operation"),
    ],
    "train_step": [
        ({CLEAR: "", STEP: f"{STEP}; {CLEAR}"}, RIGHT),
        ({CLEAR: "", BACKWARD: f"model.zero_grad(); {BACKWARD}"}, RIGHT),
        ({CLEAR: ""}, "still holds"),
        ({STEP: f"{CLEAR}; {STEP}"}, "did not move"),
        ({CLIP: "", STEP: f"{STEP}; {CLIP}"}, "not clipped"),
        ({"1.0": "2.0"}, "only their order"),
        ({BACKWARD: f"{BACKWARD}; {BACKWARD}"}, "frees its graph"),
        ({"x), y)": "x), y, reduction='none')"}, "starts from one number"),
        ({"model(x)": "model(x).detach()"}, "nothing to differentiate"),
    ],
    "accumulate": [
        ({" / len(batches)": "", BACKWARD: "(loss / len(batches)).backward()"}, RIGHT),
        ({"y) / len(batches)": "y, reduction='sum') / (len(x) * len(batches))"}, RIGHT),
        ({" / len(batches)": ""}, "backward sums"),
        ({"len(batches)": "len(x)"}, "0.75 times"),
        ({"len(batches)": "3"}, "2 parts of 5 rows"),
        ({"loss =": "model.zero_grad(); loss ="}, "last part"),
        ({"model.zero_grad()": ""}, "Clear the old"),
        ("(sum(F.mse_loss(model(x), y) for x, y in batches) / len(batches)).backward()", "memory"),
        ("F.mse_loss(model(torch.cat([x for x, _ in batches])), batches[0][1])", "memory"),
    ],
    "rotate": [
        ({MATRIX: "torch.stack([cos, -sin, sin, cos]).view(2, 2)"}, RIGHT),
        ({MATRIX: "cos * torch.eye(2) + sin * torch.tensor([[0, -1], [1, 0]])"}, RIGHT),
        ({"matrix @": "matrix.detach().requires_grad_() @"}, "`torch.stack` joins"),
        ({"-sin": "-sin.detach()"}, "all four"),
        ({"matrix @ point": "point @ matrix"}, "rotated point"),
        ({MATRIX: "torch.stack([[cos, -sin], [sin, cos]])"}, "Stack each row first"),
        ({MATRIX: "torch.stack([cos, -sin], [sin, cos])"}, "Stack each row first"),
        ({"([torch": "(torch", "])])": "]))"}, "a list of the two rows"),
        ({"stack": "cat"}, "`torch.stack` joins single numbers"),
        ({"stack([sin, cos])": "stack([sin])"}, "the same shape"),
        ({MATRIX: "torch.stack([cos, -sin, sin, cos])"}, "`matrix` has shape (4,)"),
        ({MATRIX: "torch.stack([cos, sin]).view(2, 2)"}, "as many elements"),
        ({"@ point": "@ point[:, None]"}, "shape (2, 1), and must return a tensor of shape (2,)"),
    ],
    "td_loss": [
        ("F.mse_loss(value, (reward + 0.9 * next_value).detach())", RIGHT),
        ({".detach()": ".data"}, RIGHT),
        ({".detach()": "; target.detach()"}, "gives a new tensor"),
        ({".detach()": ".requires_grad_(False)"}, "caller's"),
        ({".square()": ".detach().square()"}, "keep its gradient"),
    ],
    "round_through": [
        ("x.round().detach() + x - x.detach()", RIGHT),
        ("x - (x - x.round()).detach()", RIGHT),
        ("x + (x - x.round()).detach()", "wrong sign"),
        ("x + (x.round() - x)", "slope is 0"),
        ("x.round().detach()", "cut off"),
        ("x.round() - x + x.detach()", "slope is -1"),
    ],
    "log_sum_exp": [
        ({".max()": ".max().detach()"}, RIGHT),
        ({".max()": ".amax(0, keepdim=True)"}, RIGHT),
        ({"scores.max()": "max(scores).item()"}, RIGHT),
        *[({".max()": shift}, "Only a shift") for shift in (".min()", ".mean()", "[0]", "[-1]")],
        ({"top + ": ""}, "Put back"),
        ({"top + ": "top.detach() + "}, "both places"),
        ("scores.double().exp().sum().log()", "Take the largest"),
        ("scores.clamp(-80, 80).exp().sum().log()", "stay exact"),
        ("torch.logsumexp(scores, 0)", "without `logsumexp`"),
        ("torch.special.logsumexp(scores, 0)", "without `logsumexp`"),
    ],
    "distance": [
        (f"({SQUARED} + 1e-5).sqrt()", RIGHT),
        (f"{SQUARED}.clamp(min=1e-8).sqrt()", RIGHT),
        ("(a - b).norm(dim=-1)", RIGHT),
        ("F.pairwise_distance(a, b)", RIGHT),
        (f"({SQUARED} + 1e-3).sqrt()", "0.032 apart"),
        (f"{SQUARED}.sqrt() + 1e-6", "too late"),
        (f"torch.where({SQUARED} > 0, {SQUARED}.sqrt(), 0)", "input of `sqrt`"),
        (SQUARED, "distances changed"),
    ],
    "sinc": [
        ("torch.sinc(x / torch.pi)", RIGHT),
        ("torch.where(x == 0, 1.0, x.sin() / (x + (x == 0)))", RIGHT),
        ("(x.sin() / x).nan_to_num(1.0)", "harmless divisor"),
        ({"/ safe": "/ x"}, "harmless divisor"),
        ("x.sin() / (x + 1e-8)", "value at 0 is 0"),
        ({"1.0, safe.sin": "1 + x, safe.sin"}, "slope at 0 is 1"),
        ("1.0 if x == 0 else x.sin() / x", "use `torch.where`"),
        ("torch.sinc(x).sum()", "must return a tensor of shape (3,)"),
    ],
    "to_unit_range": [
        ("(raw.tanh() + 1) / 2", RIGHT),
        ("raw.atan() / torch.pi + 0.5", RIGHT),
        ("1 / (1 + torch.exp(-5 * raw))", RIGHT),
        ("raw.relu().tanh()", "never flat"),
        ("(raw / 20 + 0.5).clamp(0, 1)", "never flat"),
        ("raw.sigmoid().mul_(0.5)", "changed in place"),
        ("(raw + 4) / 8", "not between 0 and 1"),
        ("raw.tanh()", "not between 0 and 1"),
    ],
    "deep_network": [
        ("stack(nn.Tanh, init=nn.init.orthogonal_)", RIGHT),
        ("stack(nn.Tanh, init=nn.init.xavier_uniform_, zero_bias=True)", RIGHT),
        (f"stack({BATCH_NORM}, nn.Sigmoid)", RIGHT),
        (f"stack(nn.Sigmoid, {BATCH_NORM})", RIGHT),
        ("stack(init=nn.init.orthogonal_)", "Keep an activation"),
        (f"stack({BATCH_NORM}, init=nn.init.orthogonal_)", "Keep an activation"),
        ("stack(nn.Sigmoid, init=nn.init.xavier_uniform_)", "Each sigmoid"),
        ("stack(nn.Sigmoid, init=nn.init.kaiming_normal_)", "Each sigmoid"),
        ("stack(nn.Sigmoid)", "`nn.BatchNorm1d(32)` before it"),
        ("stack(lambda: nn.LayerNorm(32), nn.Sigmoid)", "Use `nn.BatchNorm1d(32)`"),
        ({"Linear(32, 32)": "Linear(32, 16)"}, "using its result fails. A matrix product"),
        ({"nn.Sequential(*layers)": "layers"}, "must return a module"),
        ("stack(nn.ReLU)", "larger weights"),
        ("stack(nn.ReLU, init=nn.init.normal_)", "smaller weights"),
    ],
    "Swish": [
        ({SWISH: "incoming * gate * (1 + x * (1 - gate))"}, RIGHT),
        ({SWISH: "incoming * gate + incoming * F.silu(x) * (1 - gate)"}, RIGHT),
        ({SWISH: "incoming * gate"}, "two terms"),
        ({SWISH: "gate + x * gate * (1 - gate)"}, "by `incoming`"),
        ({SWISH: "incoming * gate + x * gate * (1 - gate)"}, "by `incoming`"),
        ({"+ x * gate": "+ gate"}, "by `x`"),
        ({"return incoming": "incoming"}, "returns nothing"),
        ({SWISH: f"({SWISH}).sum()"}, "that input's shape"),
        ({"(x,) =": "x ="}, "The line `gate = x.sigmoid()` fails. AttributeError"),
    ],
    "gradients_of": [
        ({BACKWARD: "return torch.autograd.grad(loss, list(model.parameters()))"}, RIGHT),
        ({BACKWARD: f"model.zero_grad(); {BACKWARD}"}, RIGHT),
        ({BACKWARD: "loss.backward"}, "still None"),
        ({".mean()": ".sum()"}, "Keep the loss"),
    ],
    "forecast_step": [
        ({CLEAR: "", STEP: f"{STEP}; {CLEAR}"}, RIGHT),
        ({BACKWARD: f"{CLIP_BOTH}; {BACKWARD}"}, RIGHT),
        ({CLIP_BOTH: "", STEP: f"{STEP}; {CLIP_BOTH}"}, "not clipped"),
        ({", *head.parameters()": ""}, "all the parameters together"),
        ({STEP: ""}, "did not move"),
    ],
    "Runner": [
        ({"if self.training": "if torch.is_grad_enabled()"}, RIGHT),
        ({"if self.training": "if loss.requires_grad"}, RIGHT),
        ({"= False": "= True", "no_grad": "enable_grad"}, "training batches only"),
        ({"validation):\n        self.training = True": "validation):"}, "second epoch"),
        ({"in validation": "in []"}, "validation batches too"),
    ],
    "expected_score": [
        ({"belief.rsample()": "belief.mean + belief.stddev * torch.randn(1)"}, RIGHT),
        ({"belief.rsample()": "belief.mean"}, RIGHT),
        ({"rsample()": "sample().requires_grad_()"}, "keeps the graph"),
        ({"total / 3": "total"}, "mean of the draws"),
    ],
    "beam_search": [
        ({"options.flatten()": "options.detach().flatten()"}, RIGHT),
        ({SCORE: "options.flatten()[best[slot]]"}, RIGHT),
        ({SCORE: f"{SCORE}.detach()"}, "its score must stay"),
        ({"state[beams]": "state[beams].detach()"}, "Only part"),
    ],
    "dice_loss": [
        ("1 - sum(map(HardDice.apply, scores, masks)) / len(masks)", RIGHT),
        ("1 - torch.stack(list(map(HardDice.apply, scores, masks))).mean()", RIGHT),
        ({DICE: f"{DICE}.detach().requires_grad_()"}, "never runs"),
        ({"overlap + ": "torch.as_tensor(overlap).detach() + "}, "Every image"),
    ],
    "bin_masses": [
        ({NUDGE: "", "lower**": "lower.clamp(min=1e-8)**"}, RIGHT),
        ({NUDGE: " + 1e-3"}, RIGHT),
        ({NUDGE: "", "/ scale": "/ (scale + 1e-6)"}, "base of exactly 0"),
        ({NUDGE: " + 1"}, "make it smaller"),
        ({"/ scale": "/ scale.detach()"}, "keep their gradients"),
    ],
    "make_optimizer": [
        ("torch.optim.Adam(model.parameters(), lr=0.01)", RIGHT),
        ("torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)", RIGHT),
        ({"0.05": "4e-3"}, RIGHT),  # as the finding advises
        ({"0.05": "1e-4"}, "too small"),
        ({"0.05": "5"}, "overshoot"),
        ({"model.parameters": "nn.Linear(4, 1).parameters"}, "this model's parameters"),
    ],
    "squared_error": [
        ("F.mse_loss(prediction, target[:, None])", RIGHT),
        ("(prediction.T - target).pow(2).mean()", RIGHT),
        ("(prediction.T - target[:, None]).square().mean()", "still n × n"),
        ({"mean": "sum"}, "the mean of"),
        ({"squeeze(1)": "detach()[:, 0]"}, "keep its gradient"),
    ],
    "standardise": [
        ("(features - features.mean(0)) / (features.std(0) + 1e-8)", RIGHT),
        ("F.batch_norm(features, None, None, training=True)", RIGHT),
        ({"mean(0,": "mean(1,"}, "mean must be 0"),
        ({"std(0)": "std()"}, "its own spread"),
        ({"std(0)": "std(0).detach()"}, "also flow through"),
    ],
    "classification_loss": [
        ("F.nll_loss(head(body(x).tanh()).log_softmax(1), labels)", RIGHT),
        ({"(scores,": "(scores.softmax(1).log(),"}, RIGHT),
        ({"(scores,": "(scores.softmax(1),"}, "softmax of its own"),
        ({"cross_entropy(scores,": "nll_loss(scores.softmax(1),"}, "takes the logs"),
        ({"(scores,": "(scores.sigmoid(),"}, "mean of -log"),
    ],
    "fit": [
        ({"step_size=1": "step_size=len(batches)", "scheduler.step": "    scheduler.step"}, RIGHT),
        ({"scheduler.step()": "optimizer.param_groups[0]['lr'] /= 10"}, RIGHT),
        ({"scheduler.step": "    scheduler.step"}, "all through the first epoch"),
        ({"scheduler.step()": ""}, "fall to a tenth"),
        ({"step_size=1": "step_size=20", "scheduler.step": "    scheduler.step"}, "4 batches"),
    ],
}
