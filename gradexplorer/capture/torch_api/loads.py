"""Tells of the end of each `load_state_dict`.

Torch has no global hook for it, and a load in which no key matches makes no torch call at all. But
each load ends by making its result, so that class is given an `__init__` while anyone listens.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from gradexplorer.capture.torch_api import internals

Listener = Callable[[FrameType, list[str], list[str]], None]  # the missing and the unexpected keys

_listeners: list[Listener] = []  # each thread may have a block of its own


def listen(listener: Listener) -> None:
    _listeners.append(listener)
    if internals.LOAD_RESULT is not None:
        internals.LOAD_RESULT.__init__ = _result_made


def stop_listening(listener: Listener) -> None:
    if listener in _listeners:
        _listeners.remove(listener)
    if not _listeners and vars(internals.LOAD_RESULT or object).get("__init__") is _result_made:
        del internals.LOAD_RESULT.__init__


def _result_made(result: Any, *_: object, **__: object) -> None:
    frame = sys._getframe(1)
    for listener in list(_listeners) if frame.f_code is internals.LOAD_CODE else ():
        listener(frame, *result)
