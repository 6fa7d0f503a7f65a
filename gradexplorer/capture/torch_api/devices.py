"""What differs between accelerators, behind torch's module for each kind of device."""

from __future__ import annotations

from functools import cache

import torch

from gradexplorer.capture.torch_api.availability import private

_own_backend = private("_C._get_privateuse1_backend_name", "taped steps", lambda: "cpu")
_can_cast = cache(torch.amp.is_autocast_available)


def is_capturing(device: torch.device) -> bool:
    """Whether work on this device is only being written into a graph, to run later."""
    ask = getattr(getattr(torch, device.type, None), "is_current_stream_capturing", None)
    return ask is not None and bool(ask())


def wait_for_other_streams(device: torch.device) -> None:
    """Figures are taken on their tensor's stream, which a transfer does not wait for."""
    module = getattr(torch, device.type, None)
    if module is not None and hasattr(module, "current_stream"):
        module.synchronize(device)


def stream_of(device: torch.device) -> object:
    ask = getattr(getattr(torch, device.type, None), "current_stream", None)
    return ask and ask(device)


def autocasts() -> tuple[tuple[str, torch.dtype], ...]:
    """The dtype for each type of device on which autocast is on."""
    kinds = (kind for kind in ("cpu", "cuda", "mps", "xpu", _own_backend()) if _can_cast(kind))
    return tuple((k, torch.get_autocast_dtype(k)) for k in kinds if torch.is_autocast_enabled(k))
