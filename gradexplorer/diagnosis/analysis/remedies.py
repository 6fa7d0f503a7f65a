"""What each kind of cut does, and how to mend it."""

from __future__ import annotations

from gradexplorer.diagnosis.analysis.evidence import BackwardPass, Evidence, in_eval_mode
from gradexplorer.diagnosis.analysis.routes import UNTRACKED, Route
from gradexplorer.diagnosis.words import code, name_in
from gradexplorer.model.dataflow import module_of, scopes_of
from gradexplorer.model.trace import BY_OPTIMIZER, Call, Cut, CutCause
from gradexplorer.operations import has

_NEAR = 5  # calls after a cut that still say what it was for, as in `.detach().cpu().numpy()`
_BY_CAUSE: dict[CutCause, tuple[str, str]] = {
    "detach": (
        "{label} keeps the numbers of {before} and drops their history",
        "Remove {label} here. Detach only what is logged, or meant as a constant.",
    ),
    "data": (
        "{label} takes the numbers of {before} behind autograd's back",
        "Use the tensor itself, without `.data`.",
    ),
    "grad-mode": (
        "nothing that runs under {label} is tracked",
        "Run this part outside {label}. If it is only evaluation, do not call `backward()` on it.",
    ),
    "inference-mode": (
        "nothing that runs under {label} is tracked",
        "Run this part outside {label}. If it is only evaluation, do not call `backward()` on it.",
    ),
    "python": (
        "{label} turns {before} into plain Python, which has no history",
        "Keep it a tensor, without {label}. Use `torch` functions in place of `math`, and "
        "`torch.stack` to gather several.",
    ),
    "numpy": (
        "{before} leaves torch for NumPy, where autograd cannot follow",
        "Do this part with torch operations, or wrap it in a `torch.autograd.Function` with its "
        "own `backward`.",
    ),
    "constructor": (
        "{label} copies the numbers of {before} into a new tensor with no history",
        "Join tensors with `torch.stack` or `torch.cat`, and convert one with `.to()` or "
        "`.clone()`.",
    ),
    "rewrap": (
        "{label} makes a new leaf out of {before}, and gradients stop at a leaf",
        "Use the computed tensor as it is. To run a module with computed weights, use "
        "`torch.func.functional_call`.",
    ),
    "copy": (
        "{label} makes new leaves, and their gradients do not flow back to {before}",
        "Use `.clone()`, which keeps the link. To run a module with other weights, use "
        "`torch.func.functional_call`.",
    ),
    "discrete": (
        "{label} turns {before} into integers or booleans, which have no gradient",
        "Compute the loss from the scores before {label}, or use a soft form such as `softmax`, "
        "`sigmoid` or `F.gumbel_softmax`.",
    ),
    "no-create-graph": (
        "without `create_graph=True`, a gradient is plain numbers with no graph of its own",
        "Take it with `torch.autograd.grad(..., create_graph=True)`.",
    ),
    "function": (
        "autograd links {label} only to the tensors passed to `apply` that require grad, and "
        "only through floating-point outputs",
        "Pass {before} to `apply` as an argument of its own, and return a floating-point tensor.",
    ),
}
_SAMPLE = (
    "`.sample()` draws without tracking, so autograd sees the draw as a constant",
    "Use `.rsample()`. A discrete distribution has none: use `F.gumbel_softmax`, or weight "
    "`log_prob` by the reward.",
)
_GENERATE = (
    "{by} runs with gradients off",
    "Feed its result through the model in an ordinary forward call, and build the loss on that.",
)
_FOR_INFERENCE = (
    "{by} runs with gradients off",
    "Call the module itself in place of {by}, which is not meant for training.",
)
_CALLED_BACK = (
    "this part runs inside {by}, which turns gradients off for it, as it does for validation",
    "Compute what should train in the training step. If this part does need gradients, put it "
    "under `torch.enable_grad()`, and turn any `inference_mode` option of the library off.",
)
_CLOSURE = (
    "the optimizer's `step` turns gradients off, and calls its closure without turning them on",
    "Call the closure under `with torch.enable_grad():`. If that optimizer is not yours, put the "
    "closure's own body under it, which for a trainer is the training step.",
)
_EVALUATION = (
    "this looks like evaluation, which rightly runs under {label}, but it calls `backward()` too",
    "Skip `backward()` and the optimizer's step here, as with `if torch.is_grad_enabled():`. Only "
    "if these batches are meant to train, run them outside {label}.",
)
_INFERENCE_OF_A_CALLER = (
    "whatever called this turned {label} on, and `enable_grad` does not undo that",
    "Turn it off in the caller: drop a `@torch.inference_mode()`, or give Lightning's `Trainer` "
    "`inference_mode=False`. Then run this part under `torch.enable_grad()`.",
)
_TOKEN_IDS = (
    "{label} turns {before} into ids to look up, which have no gradient",
    "Take the gradient of the embeddings in place of the ids: look them up first, and pass those "
    "to the rest of the model.",
)
_STATE_DICT = (
    "a state dict holds detached copies of the parameters",
    "Use `parameters()` or `named_parameters()`.",
)
_CHECKPOINT = (
    "a reentrant checkpoint is only tracked if one of its tensor arguments requires grad",
    "Pass `use_reentrant=False` to `checkpoint`.",
)
_LEFT_OFF = (
    "gradient tracking was off when {before} was used",
    "Turn it back on with `torch.set_grad_enabled(True)`, or confine it to a `with "
    "torch.no_grad():` block.",
)
_REBOUND = (
    "this makes a new tensor that does not require grad, and it takes the place of {before}",
    "Update in place under `torch.no_grad()`, as in `w -= rate * w.grad`.",
)
_WRITTEN = (
    "writing into a parameter copies the numbers of {before}, but not their history",
    "Use the computed tensor directly, as in `F.linear(x, weight)`, or through "
    "`torch.func.functional_call`.",
)


def remedy(route: Route, evaluates: bool = False) -> tuple[str, str]:
    """Why the cut cuts, and what to do."""
    cut = route.cut
    before = name_in(route.call, route.before, "its input")
    words = {"label": code(cut.label), "before": before, "by": code(f".{cut.by}()")}
    why, cure = _EVALUATION if evaluates else _special(route) or _BY_CAUSE[cut.cause]
    return why.format(**words), cure.format(**words)


def is_evaluation(evidence: Evidence, each: BackwardPass, route: Route) -> bool:
    """Whether a loss with no graph is that of a model which has trained, and is now only tested."""
    cut, leaf = route.cut, route.path[0].leaf
    if cut.cause not in UNTRACKED or cut.by or leaf is None or not leaf.is_parameter:
        return False
    trained = [p for p in evidence.completed if p.time < each.time and leaf in p.backward.arrived]
    shares_line = any(p.backward.event.site is each.backward.event.site for p in trained)
    return shares_line or bool(trained and in_eval_mode(route.call))


def is_rebound_update(route: Route) -> bool:
    """`w = w - rate * w.grad` under no_grad, which is the assignment's fault."""
    leaf = route.before.leaf
    return (
        route.cut.cause == "grad-mode"
        and leaf is not None
        and leaf.passes > 0
        and leaf.grad_handled
        and has(route.call, "adds")
        and route.after.shape == leaf.shape
    )


def _runs_within(call: Call, cut: Cut) -> bool:
    """Whether the line that made the cut was still running, as a trainer's is."""
    return cut.site in (call.site, *(scope.site for scope in scopes_of(call)))


def _looks_up(call: Call) -> bool:
    return has(call, "renormalises-table")


def _special(route: Route) -> tuple[str, str] | None:
    cut, onward = route.cut, route.onward[:_NEAR]
    if cut.by == "sample":
        return _SAMPLE
    if cut.by == "state_dict":
        return _STATE_DICT
    if cut.by == BY_OPTIMIZER:
        return _CLOSURE
    if route.is_checkpoint:
        return _CHECKPOINT
    if cut.cause == "inference-mode" and not cut.by and cut.site is route.call.site:
        return _INFERENCE_OF_A_CALLER
    if cut.cause == "discrete" and route.before.leaf and any(map(_looks_up, onward)):
        return _TOKEN_IDS
    if is_rebound_update(route):
        return _REBOUND
    if cut.cause != "rewrap" and any(
        has(call, "replaces") and any(v.leaf for v in call.outputs) for call in onward
    ):
        return _WRITTEN
    if cut.cause in ("detach", "data") and any(has(call, "to-numpy") for call in onward):
        return _BY_CAUSE["numpy"]
    if cut.by == "set_grad_enabled":
        return _LEFT_OFF
    if cut.cause not in UNTRACKED or not cut.by:
        return None
    if cut.library_site and _runs_within(route.onward[-1], cut):
        return _CALLED_BACK
    if not (module_of(route.call) or cut.library_site):
        return None
    gives_tokens = not all(value.differentiable for value in route.path[route.position :])
    return _GENERATE if gives_tokens or cut.by == "generate" else _FOR_INFERENCE
