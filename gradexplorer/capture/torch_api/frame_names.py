"""The functions of torch that the recorder recognises on the stack."""

from __future__ import annotations

import inspect
import os
from types import CodeType, FrameType, TracebackType
from typing import Any, Literal

import torch
import torch.utils.checkpoint

from gradexplorer.capture.torch_api.availability import frame_name, private
from gradexplorer.model import loss_scale

# Work that torch does for the program, which is one event and not part of the forward pass.
Housekeeping = Literal[
    "", "clear", "clip", "unscale", "optimizer", "convert", "plumbing", "receive"
]

_ORDER, _SCALER = "the order of calls", "training with a GradScaler"
_LINES, _GRAD_MODE = "which line made a call", "which line turned gradients off"

DISPATCH = getattr(private("overrides.handle_torch_function", _LINES), "__code__", None)
SCALING = frame_name(f"amp.{loss_scale.SCALING}", _SCALER)
NO_GRAD = frame_name("no_grad.__enter__", _GRAD_MODE).partition(".")[0]
SET_GRAD_ENABLED = frame_name("set_grad_enabled.__init__", _GRAD_MODE).partition(".")[0]
CLIP_NORM = frame_name("nn.utils.clip_grad_norm_", _ORDER)
_CLIP_LIMITS = {
    CLIP_NORM: "max_norm",
    frame_name("nn.utils.clip_grad_value_", _ORDER): "clip_value",
}
FETCH = frame_name("utils.data.dataloader._BaseDataLoaderIter.__next__", "taped steps")
COLLATE = frame_name("utils.data._utils.collate.collate_tensor_fn", "which row of a batch is NaN")
CHECKPOINT = inspect.unwrap(torch.utils.checkpoint.checkpoint).__code__
RERAISE = frame_name("_utils.ExceptionWrapper.reraise", "whose words an exception has")
_POPS_A_MODE = frame_name("overrides._pop_mode_temporarily", "the clean-up after an interrupt")
# These say nothing about what was called. `Function.apply` has no frame from torch 2.14 on.
_WRAPPERS = (
    frame_name("nn.Module._call_impl", _LINES).rpartition(".")[2],
    "handle_torch_function",
    "Function.apply",
)
# The file of the wrapper under `@torch.no_grad()`, whose frame has another name in each release.
_DECORATORS = os.path.join("utils", "_contextlib.py")

_BY_FUNCTION: dict[str, Housekeeping] = {
    frame_name("nn.Module.zero_grad", _ORDER): "clear",
    frame_name("optim.Optimizer.zero_grad", _ORDER): "clear",
    frame_name("optim.Optimizer.add_param_group", "what an optimizer was given"): "optimizer",
    frame_name("amp.GradScaler.unscale_", _SCALER): "unscale",
    frame_name("amp.GradScaler._unscale_grads_", _SCALER): "unscale",
    frame_name("amp.GradScaler.step", _SCALER): "plumbing",
    frame_name("amp.GradScaler.update", _SCALER): "plumbing",
    frame_name("nn.Module._apply", "models that are moved or converted"): "convert",
    frame_name("nn.RNNBase.flatten_parameters", "recurrent layers on a GPU"): "convert",
    "Tensor.__repr__": "plumbing",
}
_BY_FILE: dict[str, Housekeeping] = {
    os.path.join("nn", "utils", "clip_grad.py"): "clip",
    os.path.join("distributed", "fsdp", "_fully_shard"): "plumbing",
    os.path.join("distributed", "utils.py"): "plumbing",
    os.path.join("autograd", "gradcheck.py"): "plumbing",
    # A worker's batch is an empty tensor that is then given its memory, unseen.
    os.path.join("multiprocessing", "reductions.py"): "receive",
    "serialization.py": "plumbing",
    "_inductor": "plumbing",
}


def recognise(name: str, path_in_torch: str | None) -> tuple[str, Housekeeping]:
    """What to call a library's function, "" for a wrapper, and the housekeeping that it does."""
    owner, _, method = name.partition(".")
    if owner.endswith("GradScaler"):  # FSDP and others subclass it
        name, path_in_torch = f"GradScaler.{method}", ""
    is_wrapper = "<" in name or name.endswith(_WRAPPERS) or path_in_torch == _DECORATORS
    title = "" if is_wrapper else name
    if path_in_torch is None:
        return title, ""
    by_file = (kind for start, kind in _BY_FILE.items() if path_in_torch.startswith(start))
    return title, _BY_FUNCTION.get(name) or next(by_file, "")


def clip_limit(frames_in_torch: list[FrameType]) -> float | None:
    """The largest norm or value that the running clip function allows."""
    for frame in frames_in_torch:
        if (argument := _CLIP_LIMITS.get(frame.f_code.co_name)) is not None:
            limit = frame.f_locals.get(argument)
            return float(limit) if isinstance(limit, int | float) else None
    return None


def decorated_by_grad_mode(wrapper: FrameType) -> Any:
    """The function under `@torch.no_grad()`, if this is the frame that wraps it."""
    if not wrapper.f_code.co_filename.endswith(_DECORATORS):
        return None
    return inspect.unwrap(wrapper.f_locals.get("func"))  # type: ignore[arg-type]


def is_compiler(frame: FrameType | None) -> bool:
    return frame is not None and "_functorch" in frame.f_code.co_filename


def function_with(code: CodeType, method: str) -> type[torch.autograd.Function] | None:
    """The custom Function of which this code is the method, or a decorator around it."""
    classes: list[type[torch.autograd.Function]] = torch.autograd.Function.__subclasses__()
    for cls in classes:
        defined = getattr(cls, method)
        if any(getattr(f, "__code__", None) is code for f in (defined, inspect.unwrap(defined))):
            return cls
        classes.extend(cls.__subclasses__())
    return None


def resume_dispatch(traceback: TracebackType | None) -> None:
    """An interrupt can leave torch's dispatch suspended, to push its mode back at any time."""
    while traceback is not None:
        if traceback.tb_frame.f_globals.get("__name__") == "contextlib":
            generator = getattr(traceback.tb_frame.f_locals.get("self"), "gen", None)
            if inspect.isgenerator(generator) and generator.gi_code.co_qualname == _POPS_A_MODE:
                generator.close()
        traceback = traceback.tb_next
