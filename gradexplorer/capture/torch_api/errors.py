"""The wording of torch's errors. The rules only see what it is read as, on `Failure`."""

from __future__ import annotations

import re

from gradexplorer.capture.gaps import message_of
from gradexplorer.model.refusal import Refusal
from gradexplorer.model.trace import Call, Failure, Site

# Patterns, with an alternative for each wording since torch 2.6. The first that is found counts.
_WORDINGS: dict[Refusal, str] = {
    "saved-tensor-modified": "modified by an inplace operation",
    "write-to-leaf": "leaf Variable that requires grad (is being|has been) used in an in-place",
    "write-to-view": "view.*modified inplace",
    "write-to-inference-tensor": "Inplace update to inference tensor",
    "write-through-out": "out=... arguments don't support automatic differentiation",
    "detached-in-place": "Can't detach views in-place|that has been detached in-place",
    "numpy-of-tracked": r"Can't call numpy\(\) on Tensor that requires grad",
    "needs-untracked": r"_\(\) on Variable that requires grad|cannot resize variables that require"
    "|Can't export tensors that require gradient|a Tensor that requires grad as a constant"
    "|tensor that requires grad as a scalar|__cuda_array_interface__ on Variable",
    "needs-tracked": "hook on a (tensor|variable) that doesn't require gradient"
    "|can't retain_grad on Tensor|gradient edge for a Tensor that does not require",
    "not-floating": "nly Tensors of floating point (and complex )?dtype can require gradients"
    "|requires gradients must be floating point",
    "inference-tensor-saved": "Inference tensors cannot be saved for backward"
    "|Inference tensors do not track version|requires_grad=True on inference tensor",
    "optimizing-non-leaf": "can't optimize a non-leaf",
    "flag-of-non-leaf": "only change requires_grad flags of leaf",
    "copying-non-leaf": "support the deepcopy protocol|refusing to serialize non-leaf",
    "leaf-hook-on-non-leaf": "grad hooks cannot be registered on non-leaf",
    "unfit-grad-assigned": "attempting to assign a gradient|assigned grad (has|expected)",
    "loss-not-scalar": "implicitly created only for scalar outputs",
    "loss-not-real": "implicitly created only for real scalar outputs",
    "loss-untracked": "of tensors does not require grad and does not have a grad_fn",
    "unfit-seed": "Mismatch in shape: grad_output|both grad_output and output are required"
    r"|gradients can be either Tensors or None|got \d+ tensors and \d+ gradients",
    "no-inputs": "inputs. argument to .* cannot be empty|grad requires non-empty inputs",
    "input-untracked": "(differentiated Tensors|of the input tensors) does not require grad",
    "input-unused": "not have been used in the graph",
    "inside-transform": r"backward\(\) called inside (a functorch transform|torch.vmap)"
    "|(requires_grad_|retain_grad).*inside of a function being transformed",
    "graph-freed": "backward through the graph a second time",
    "cudnn-twice": "Double backwards is not supported for CuDNN|derivative for .*cudnn_rnn_back",
    "attention-twice": r"derivative for \S*_attention\w*_backward\S* is not implemented",
    "no-derivative": "derivative for .* is not implemented|is not infinitely differentiable"
    "|QR decomposition is not differentiable|derivative of linalg.qr depends on Q"
    "|does not support automatic differentiation for outputs",
    "constant-argument": "is not differentiable with respect to argument",
    "once-differentiable": "differentiate twice a function that was marked",
    "mixed-dtypes": r"Found dtype \w+ but expected \w+",
    "unfit-gradient": "returned an invalid gradient at index",
    "unfit-hook-result": "hook '.*' has changed the (size|type)|, but hook returned '"
    "|hook '.*' has returned an incorrect number|can't replace an? (None|empty) gradient"
    "|grad hooks should return None|Backward (pre )?hook returned an invalid number",
    "anomaly": "returned nan values in its",
    "cudnn-in-eval-mode": "RNN backward can only be called in training mode",
    "after-fork": "autograd's threading in combination with fork",
    "function-instantiated": "Legacy autograd function",
    "function-incomplete": "You must implement .* autograd.Function"
    "|must override the setup_context|autograd.Function with vmap|Implementing both 'backward'",
    "function-saves-non-tensor": "save_for_backward can only save"
    "|save_for_forward expects all arguments to be tensors",
    "function-marks-wrongly": "marked as dirty during the forward|mark_(dirty|non_differentiable) "
    "only accepts|your Function cannot return more than one Tensor"
    "|returned as-is as output is being saved",
    "checkpoint-differs": "Recomputed values for the following tensors have different metadata"
    "|different number of tensors was saved|save more tensors during recomputation",
    "checkpoint-reentrant": r"(is incompatible|not compatible) with \.grad\(\)"
    "|only supported when use_reentrant=False",
    "checkpoint-untracked": "none of output has requires_grad=True",
    "checkpoint-reused": "tensor that was already unpacked once|Trying to backward an extra time",
    "no-parameters": "optimizer got an empty parameter list",
    "parameter-twice": "appear in more than one parameter group",
    "sparse-gradient": "(does not support|not compatible with) sparse gradients",
    "dense-gradient": "does not support dense gradients",
    "norm-not-finite": "is non-finite, so it cannot be clipped",
    "scaler-no-gradients": "No inf checks were recorded for this optimizer",
    "scaler-not-stepped": "No inf checks were recorded prior to update",
    "scaler-half-weights": "Attempting to unscale FP16 gradients",
    "scaler-bfloat16": "non_finite_check_and_unscale.* not implemented for 'BFloat16'",
    "scaler-not-updated": r"step\(\) has already been called since the last update",
    "scaler-unscaled-twice": r"unscale_\(\) has already been called on this optimizer",
    "scaler-unscaled-late": r"unscale_\(\) is being called after step",
    "scaler-unused": r"Attempted \w+ but _(scale|growth_tracker) is None",
    "scaler-closure": "Closure use is not currently supported if GradScaler",
    "scaler-non-tensor": "outputs must be a Tensor or an iterable of Tensors",
    "scaler-empty-state": "saved from a disabled instance of GradScaler",
    "ddp-graph-changed": "training graph has changed in this iteration",
    "ddp-unfinished": "Expected to have finished reduction",
    "ddp-ready-twice": "Expected to mark a variable ready only once",
    "ddp-all-frozen": "DistributedDataParallel is not needed when a module",
    "ddp-lazy": "uninitialized parameters can't be used with `DistributedDataParallel`",
    "ddp-no-group": "Default process group has not been initialized",
    "ddp-devices": "DistributedDataParallel('s input module must be| device_ids and output_device)"
    "|device_ids can only be None or contain a single",
    "ddp-models-differ": "DDP expects same model across all ranks"
    "|appears not to match (sizes|strides) of the same param",
    "ddp-bucket-view": "is not the expected DDP bucket view",
    "ddp-sync-norm": "SyncBatchNorm layers only work with GPU modules",
}
_READ = 2_000  # characters: an error names its cause first, and may then quote a whole tensor
_SAVED_SHAPE = re.compile(r"\[\S+ \[([\d, ]*)\]\]")  # as in "[torch.FloatTensor [4, 3]]"


def failure_of(
    error: BaseException, time: int, site: Site | None, call: Call | None = None
) -> Failure:
    message = message_of(error)
    failure = Failure(type(error).__name__, message, time, site, call)
    opening = message[:_READ]
    found = (refusal for refusal, wording in _WORDINGS.items() if re.search(wording, opening))
    failure.refusal = next(found, "")
    if failure.refusal == "saved-tensor-modified" and (shape := _SAVED_SHAPE.search(message)):
        failure.shape = tuple(map(int, re.findall(r"\d+", shape[1])))
    return failure
