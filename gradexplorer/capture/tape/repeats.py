"""What it takes to run a call again."""

from __future__ import annotations

from types import FunctionType
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.arguments import Op, tensors_in
from gradexplorer.capture.torch_api import internals
from gradexplorer.capture.torch_api.own_draws import is_seeded, state_of


def may_draw(op: Op, kwargs: dict[str, Any]) -> bool:
    return "random" in op.traits or is_seeded(op.name) or _may_drop_out(op, kwargs)


def random_state(op: Op, kwargs: dict[str, Any], operands: list[Tensor]) -> Tensor | None:
    """Before a call on these."""
    draws = operands and may_draw(op, kwargs)
    return state_of(kwargs.get("generator"), operands[0].device) if draws else None


def can_repeat(op: Op, args: Any, kwargs: Any) -> bool:
    """Whether running it again needs nothing but torch, and reaches no other process."""
    function = op.function
    home = getattr(function, "namespace", None) or getattr(function, "__module__", None)
    is_torchs = home in (None, "aten", "torch._ops.aten") or (
        f"{home}.".startswith("torch.") and not home.startswith(("torch._ops", "torch.distributed"))
    )
    items = [*args, *kwargs.values()]
    is_readable = all(map(internals.is_readable, tensors_in(items)))
    has_code = any(_is_code(each) for each in items) and "brings-data" not in op.traits
    return is_torchs and is_readable and not has_code and "deep-copy" not in op.traits


def _is_code(item: object) -> bool:
    if isinstance(item, Tensor | list | tuple | dict | type | torch.Generator):
        return False
    return type(item).__module__.partition(".")[0] not in (
        "builtins",
        "torch",
        "numpy",
    ) or callable(item)


def _may_drop_out(op: Op, kwargs: dict[str, Any]) -> bool:
    """Torch's Python functions that hide a draw are told if they are training, or given samples."""
    is_composite = isinstance(op.function, FunctionType) and "running-statistics" not in op.traits
    return is_composite and not {"training", "generator", "_random_samples"}.isdisjoint(kwargs)
