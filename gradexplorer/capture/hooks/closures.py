"""Tells an optimizer's closure from whatever else its `step` is given, and stands in for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn


def closure_among(optimizer: Any, args: Any, kwargs: Any) -> Callable[..., Any] | None:
    """A function, or another callable that `step` calls `closure`. Anything else is data."""
    given = kwargs.get("closure", args[1] if len(args) > 1 else None)
    if not callable(given) or isinstance(given, nn.Module | type):
        return None
    is_closure = (
        "closure" in kwargs
        or inspect.isroutine(given)
        or isinstance(given, partial)
        or list(inspect.signature(type(optimizer).step).parameters)[1:2] == ["closure"]
    )
    return given if is_closure else None


class StandIn:
    """Calls `watched`, and in all else is the closure: an optimizer may use its attributes."""

    def __init__(self, closure: Callable[..., Any], watched: Callable[..., Any]) -> None:
        vars(self).update(__wrapped__=closure, _watched=watched)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._watched(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        if name == "__dict__" or name in own:
            return own.get(name, own)
        return getattr(own["__wrapped__"], name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)
