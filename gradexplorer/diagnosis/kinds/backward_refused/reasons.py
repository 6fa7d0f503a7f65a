"""For each refusal: a headline, its cause and its cure. `{it}` is the tensor in question."""

from __future__ import annotations

from gradexplorer.model.refusal import Refusal

Reason = tuple[str, str, str]

_SCALER_ORDER = (
    "The order is `scaler.scale(loss).backward()`, `scaler.unscale_(optimizer)` if you clip, "
    "`scaler.step(optimizer)`, `scaler.update()`."
)

_TENSORS: dict[Refusal, Reason] = {
    "detached-in-place": (
        "`detach_()` cannot be used here",
        "It changes the tensor itself, which is a view or is saved for backward.",
        "Write `x = x.detach()`, which makes a new tensor.",
    ),
    "needs-untracked": (
        "{it} requires grad, and this call only takes a tensor that does not",
        "Autograd could not follow what it does to the elements.",
        "If the result feeds the loss, use torch operations in its place, such as `reshape` for "
        "`resize_`. If not, call `.detach()` first.",
    ),
    "needs-tracked": (
        "{it} does not require grad, so it has no gradient to hook or to keep",
        "It is frozen, was made under `no_grad`, or comes only from tensors that are not tracked.",
        "To get its gradient, run the forward pass with grad on and call `requires_grad_()` on the "
        "input. If a hook also runs during evaluation, guard it with `if x.requires_grad:`.",
    ),
    "not-floating": (
        "a tensor of integers cannot require grad",
        "Only floating-point and complex numbers have gradients.",
        "Write the numbers as floats, or call `.float()` first. For token ids or labels, take the "
        "gradient of their embeddings.",
    ),
    "inference-tensor-saved": (
        "a tensor made under `inference_mode` is used in training",
        "Such a tensor can never join a graph.",
        "Use `torch.no_grad()` in place of `inference_mode`.",
    ),
    "leaf-hook-on-non-leaf": (
        "{it} is not a leaf, so no gradient is accumulated in it",
        "`register_post_accumulate_grad_hook` is for parameters and other leaves.",
        "Use `register_hook`, which is given the gradient of any tracked tensor.",
    ),
    "unfit-grad-assigned": (
        "this `.grad` does not fit its tensor",
        "A gradient must be a tensor of the same shape, dtype and device.",
        "Convert it first, as in `p.grad = g.view_as(p).to(p)`. To clear it, assign None.",
    ),
}

_PASSES: dict[Refusal, Reason] = {
    "loss-not-scalar": (
        "{it} is not a single number, so backward cannot start from it",
        "It has shape {shape}. A gradient is the slope of one number.",
        "Reduce a loss with `.mean()`. For the gradient of each sample's own result, use `.sum()`, "
        "which keeps their sizes.",
    ),
    "loss-not-real": (
        "{it} is {dtype}, so backward cannot start from it",
        "Only a real number can be minimised.",
        "Make the loss real: `.abs()` for the size of an error, or `.real`.",
    ),
    "loss-untracked": (
        "{it} does not require grad, so it has no graph",
        "Its forward pass was not seen, or nothing in it requires grad.",
        "Run the forward pass inside the block too, to find where it is cut.",
    ),
    "unfit-seed": (
        "the gradient that backward starts from does not fit {it}",
        "The first argument of `backward`, and `grad_outputs`, is one tensor for each output, with "
        "its shape and dtype. Here that is {shape}, {dtype}.",
        "If it holds a sign or weights, keep them and give it that shape and dtype. Otherwise pass "
        "`torch.ones_like(output)`, or nothing for a single number. Give `retain_graph` and "
        "`create_graph` by name.",
    ),
    "no-inputs": (
        "there is nothing to differentiate by: `inputs` is empty",
        "A generator such as `model.parameters()` is empty once it has been read, and a filter on "
        "`requires_grad` leaves nothing of a frozen model.",
        "Keep the tensors in a list, as in `list(model.parameters())`.",
    ),
    "input-untracked": (
        "one of the tensors to differentiate by does not require grad",
        "Autograd only tracks a tensor that had the flag when it was used.",
        "Leave frozen tensors out of `inputs`, or set the flag before the forward pass.",
    ),
    "input-unused": (
        "one of the tensors to differentiate by is not in the graph",
        "The output was not computed from that very tensor.",
        "Pass the tensor that the forward pass used. If it is not meant to be used, pass "
        "`allow_unused=True`.",
    ),
    "inside-transform": (
        "autograd is driven by hand inside a `torch.func` transform",
        "`backward()`, `requires_grad_()` and `retain_grad()` do not work under `vmap` or `grad`.",
        "Return the loss, and wrap the function in `torch.func.grad`.",
    ),
    "no-derivative": (
        "torch has no derivative for this operation",
        "{message}",
        "Write it with other operations, or detach the input that needs no gradient.",
    ),
    "constant-argument": (
        "this operation has no derivative for one of its arguments, which requires grad",
        "{message}",
        "Detach that argument. If it should be learnt, apply it yourself: for a loss's weight, "
        "pass `reduction='none'` and multiply.",
    ),
    "once-differentiable": (
        "a second derivative is taken through a Function that has only a first",
        "Its `backward` is marked `@once_differentiable`.",
        "Write its `backward` with torch operations, and remove the decorator.",
    ),
    "mixed-dtypes": (
        "the operands of {operation} have different dtypes",
        "{message} NumPy gives float64, and labels are often integers.",
        "Convert the target to the prediction's dtype, as in `target.to(prediction.dtype)`.",
    ),
    "unfit-gradient": (
        "a gradient no longer fits the tensor that it is for",
        "{message} Assigning to `.data` changes a shape behind autograd's back.",
        "Make a new `nn.Parameter` of the new shape, and a new optimizer. Change it after "
        "`backward()`, not between that and the forward pass.",
    ),
    "unfit-hook-result": (
        "a backward hook returned something that cannot replace the gradient",
        "{message}",
        "A hook that only looks must return None, which a `lambda` may not do. One that changes "
        "the gradient returns the same shape and dtype, in a tuple for a module.",
    ),
    "cudnn-in-eval-mode": (
        "cuDNN cannot backpropagate through a recurrent layer in eval mode",
        "In eval mode its forward pass does not keep what backward needs.",
        "Call `.train()` before the forward pass. To stay in eval mode, run that pass under "
        "`torch.backends.cudnn.flags(enabled=False)`.",
    ),
    "cudnn-twice": (
        "cuDNN has no second derivative for a recurrent layer",
        "A gradient penalty or a Hessian needs one.",
        "Run the forward pass under `torch.backends.cudnn.flags(enabled=False)`.",
    ),
    "attention-twice": (
        "torch's fused attention has no second derivative",
        "A gradient penalty, a Hessian or a meta-gradient needs one.",
        "Run the forward pass under `with sdpa_kernel(SDPBackend.MATH):`. Import both names from "
        "`torch.nn.attention`.",
    ),
    "after-fork": (
        "backward runs in a process that was forked after autograd had started",
        "Autograd's threads do not survive a fork.",
        "Start the processes with `torch.multiprocessing.get_context('spawn')`.",
    ),
    "checkpoint-differs": (
        "a checkpointed function did something else when backward ran it again",
        "It must repeat its forward pass exactly. Some state changed in between: a cache that "
        "grows, a counter, Python's `random`, `.eval()` or autocast.",
        "Pass that state in as an argument, or change it only after `backward()`. For a "
        "transformer's cache, pass `use_cache=False`.",
    ),
    "checkpoint-reentrant": (
        "a reentrant checkpoint only works with a plain `backward()`",
        "It runs a backward pass of its own, which `autograd.grad` and `inputs=` cannot see into.",
        "Pass `use_reentrant=False` to `checkpoint`.",
    ),
    "checkpoint-untracked": (
        "nothing that this checkpoint returns requires grad",
        "When backward ran it again, its result was detached or made under `no_grad`.",
        "Remove the cut inside it. If that is meant, call the function without `checkpoint`.",
    ),
    "checkpoint-reused": (
        "what a checkpoint recomputed is used twice",
        "Each recomputed tensor is handed out once.",
        "In a custom `backward`, read `ctx.saved_tensors` once. Under selective checkpointing, "
        "add the losses and call `backward()` once.",
    ),
}

_OPTIMIZERS: dict[Refusal, Reason] = {
    "no-parameters": (
        "the optimizer is given no parameters",
        "`parameters()` only finds `nn.Parameter`s and modules that are attributes of the model, "
        "not buffers, plain tensors, or what is in a plain list or dict. A generator is also empty "
        "once it has been read.",
        "Make each tensor that should train an `nn.Parameter`, and keep several layers or tensors "
        "in an `nn.ModuleList` or `nn.ParameterList`, assigned in `__init__`. If the list is "
        "filtered or reused, build it anew after unfreezing.",
    ),
    "parameter-twice": (
        "a parameter is in two of the optimizer's groups",
        "The groups' filters overlap, or two layers share a weight.",
        "Leave out of each group what an earlier one has, comparing by `id(parameter)`.",
    ),
    "sparse-gradient": (
        "this optimizer does not take sparse gradients",
        "An embedding with `sparse=True` gives them. {message}",
        "Drop `sparse=True`, or give that weight to a `torch.optim.SparseAdam` of its own.",
    ),
    "dense-gradient": (
        "this optimizer only takes sparse gradients",
        "Only an embedding with `sparse=True` gives them.",
        "Give the other parameters to a `torch.optim.Adam` of their own.",
    ),
    "norm-not-finite": (
        "the gradients cannot be clipped, since their norm is NaN or Inf",
        "`error_if_nonfinite=True` also raises on an overflow that a GradScaler would skip.",
        "Under a GradScaler, drop that argument.",
    ),
    "scaler-no-gradients": (
        "the GradScaler steps an optimizer none of whose parameters has a gradient",
        "They are frozen, were cleared since `backward()`, or are not the ones that the loss uses.",
        "Give the optimizer the parameters that train, and step it only after a `backward()` that "
        "reaches them.",
    ),
    "scaler-not-stepped": (
        "`scaler.update()` runs with no `scaler.step()` before it",
        "It needs to know whether that step overflowed.",
        "Call `scaler.step(optimizer)` in place of `optimizer.step()`. When accumulating, update "
        "only in the iterations that step.",
    ),
    "scaler-half-weights": (
        "{it} is trained in float16, whose gradients a GradScaler will not unscale",
        "Mixed precision keeps the trained weights in float32, and autocast converts them.",
        "Keep whatever requires grad in float32. Only frozen parts may be cast to float16.",
    ),
    "scaler-bfloat16": (
        "a GradScaler cannot unscale bfloat16 gradients",
        "bfloat16 has the range of float32, and needs no scaling.",
        "Make the scaler with `enabled=False`.",
    ),
    "scaler-not-updated": (
        "`scaler.step()` runs twice with no `scaler.update()` between",
        "The scaler allows each optimizer one step for each update.",
        "Call `scaler.update()` once in each iteration, after the last `scaler.step()`.",
    ),
    "scaler-unscaled-twice": (
        "the gradients are unscaled twice",
        "Each optimizer may be unscaled once between two calls of `scaler.update()`.",
        "When accumulating, unscale and clip only in the iterations that step. If a step is "
        "skipped after unscaling, still call `scaler.update()`.",
    ),
    "scaler-unscaled-late": (
        "`scaler.unscale_()` runs after `scaler.step()`",
        "The step has already unscaled the gradients and applied them.",
        _SCALER_ORDER,
    ),
    "scaler-unused": (
        "the GradScaler steps, but has not scaled any loss",
        "`backward()` was called on the plain loss, or not at all.",
        _SCALER_ORDER,
    ),
    "scaler-closure": (
        "a GradScaler cannot step with a closure",
        "It must check the gradients before the optimizer runs.",
        "Run the closure yourself and then `scaler.step(optimizer)`. For LBFGS, use no scaler.",
    ),
    "scaler-non-tensor": (
        "`scaler.scale` is given something other than a tensor",
        "A number from `.item()`, or a sum to which nothing was added, has no graph.",
        "Pass it the loss as a tensor.",
    ),
    "scaler-empty-state": (
        "the GradScaler's saved state is empty",
        "It was saved from a scaler that was disabled.",
        "Load it only if it holds something: `if state: scaler.load_state_dict(state)`.",
    ),
}

_DDP: dict[Refusal, Reason] = {
    "ddp-unfinished": (
        "DistributedDataParallel still waits for gradients of the previous forward pass",
        "Some parameter got none: a layer was skipped, an output was not used, or it was frozen "
        "after the model was wrapped.",
        "Freeze what is unused before wrapping. If the path varies, pass "
        "`find_unused_parameters=True`.",
    ),
    "ddp-graph-changed": (
        "the model uses other parameters than in its first step",
        "`static_graph=True` promises that they never change.",
        "Pass `find_unused_parameters=True` in its place.",
    ),
    "ddp-ready-twice": (
        "DistributedDataParallel gets the gradient of {it} twice in one pass",
        "Each reentrant checkpoint runs a backward pass of its own, and two of them use it. A "
        "parameter that is also used outside the wrapper's `forward` does the same.",
        "Pass `use_reentrant=False` to the checkpoints. If there are none, use the parameter only "
        "inside `forward`, or drop `find_unused_parameters=True`.",
    ),
    "ddp-all-frozen": (
        "DistributedDataParallel is given a model that is wholly frozen",
        "It has no gradient to average.",
        "Leave a frozen model unwrapped, or unfreeze what should train before wrapping it.",
    ),
    "ddp-lazy": (
        "DistributedDataParallel is given lazy layers that have no weights yet",
        "They take their shapes from their first input.",
        "Run one batch through the model before wrapping it.",
    ),
    "ddp-no-group": (
        "this needs a process group, and there is none",
        "Distributed training has not been set up in this process.",
        "Call `torch.distributed.init_process_group` first, and start the script with `torchrun`.",
    ),
    "ddp-devices": (
        "DistributedDataParallel's devices do not fit the model's",
        "{message}",
        "Move the whole model to this rank's device before wrapping it, and pass only that one in "
        "`device_ids`. On a CPU, leave `device_ids` out.",
    ),
    "ddp-models-differ": (
        "the ranks have different models",
        "{message}",
        "Build and freeze the model alike on every rank. Take no size from a rank's own data.",
    ),
    "ddp-bucket-view": (
        "a `.grad` was replaced, but DistributedDataParallel keeps it in its own buffer",
        "That is what `gradient_as_bucket_view=True` does.",
        "Change gradients in place, or drop that argument.",
    ),
    "ddp-sync-norm": (
        "`SyncBatchNorm` is used on a CPU",
        "It only runs on a GPU.",
        "Call `convert_sync_batchnorm` only when the model is on one.",
    ),
}

REASONS = _TENSORS | _PASSES | _OPTIMIZERS | _DDP
UNKNOWN: Reason = (
    "backward raised at {operation}",
    "{message}",
    "Check what goes into that operation, and any hook on it. If memory ran out, use smaller "
    "batches or `checkpoint`.",
)
