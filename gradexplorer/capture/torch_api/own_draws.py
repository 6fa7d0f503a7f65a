"""Makes this thread's random operations draw from a generator of our own.

To save and restore a global generator would also rewind what other threads drew meanwhile.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from gradexplorer.capture.torch_api.availability import private

_PROBES = "what needs `probe=True`"
_DispatchMode: Any = private("utils._python_dispatch.TorchDispatchMode", _PROBES, object)
_without_other_modes = private("utils._python_dispatch._disable_current_modes", _PROBES)


@contextmanager
def own_draws() -> Iterator[None]:
    with _without_other_modes(), _OwnDraws():
        yield


class _OwnDraws(_DispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._generator = torch.Generator()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or its first call would import the compiler

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in op.tags:
            return op(*args, **kwargs)
        given = (each.device for each in args if isinstance(each, Tensor))
        device = torch.device(kwargs.get("device") or next(given, "cpu"))
        if device.type == "cpu" and (seeded := _with_generator(op)) is not None:
            return seeded(*args, **{**kwargs, "generator": self._generator})
        with _rewound(device):
            return op(*args, **kwargs)


def _with_generator(op: Any) -> Any:
    """The overload that takes the same arguments and a generator, if there is one."""
    wanted = {"generator", *(each.name for each in op._schema.arguments)}
    others = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    fits = (o for o in (op, *others) if {each.name for each in o._schema.arguments} == wanted)
    return next(fits, None)


@contextmanager
def _rewound(device: torch.device) -> Iterator[None]:
    """For one kernel that takes no generator, as a GPU's dropout."""
    module, where = (
        (torch, ()) if device.type == "cpu" else (getattr(torch, device.type), (device,))
    )
    state = module.get_rng_state(*where)
    try:
        yield
    finally:
        if not module.get_rng_state(*where).equal(state):  # setting it restarts cuDNN's dropout
            module.set_rng_state(state, *where)
