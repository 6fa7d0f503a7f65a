"""Tells of each batch that a `DataLoader` gives, with the indices that it was made from.

Torch has no hook for it, so two methods of its iterators are replaced while anyone listens. They
put no frame of ours above the program's code: `map` calls the method, and then the listener.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from gradexplorer.capture.torch_api.availability import private

Listener = Callable[[Any, Any], None]  # the batch, and what the sampler gave for it

_WHAT = "which samples a batch holds"
_ITERATOR = private("utils.data.dataloader._BaseDataLoaderIter", _WHAT)
_MOST_AHEAD = 1024  # batches that workers are making

_listeners: list[Listener] = []
_drawn: weakref.WeakKeyDictionary[Any, dict[int, Any]] = weakref.WeakKeyDictionary()


class _Followed:
    def __init__(self, method: Any, tell: Callable[[Any, Any], Any]) -> None:
        self.method, self._tell = method, tell

    def __get__(self, iterator: Any, owner: type | None = None) -> Any:
        if iterator is None:
            return self.method
        return map(partial(self._tell, iterator), map(self.method, [iterator])).__next__


def listen(listener: Listener) -> None:
    if not _listeners and _ITERATOR is not None:
        for name, tell in _TELLERS.items():
            if callable(method := vars(_ITERATOR).get(name)):
                setattr(_ITERATOR, name, _Followed(method, tell))
    _listeners.append(listener)


def stop_listening(listener: Listener) -> None:
    if listener in _listeners:
        _listeners.remove(listener)
    for name in () if _listeners or _ITERATOR is None else _TELLERS:
        if isinstance(ours := vars(_ITERATOR).get(name), _Followed):
            setattr(_ITERATOR, name, ours.method)
    if not _listeners:
        _drawn.clear()  # what is drawn meanwhile would go unseen


def _drew(iterator: Any, indices: Any) -> Any:
    """Workers get their tasks ahead, by number. Without workers there is one at a time."""
    drawn = _drawn.setdefault(iterator, {})
    if len(drawn) > _MOST_AHEAD:
        drawn.clear()
    drawn[vars(iterator).get("_send_idx", -1)] = indices[:] if type(indices) is list else indices
    return indices


def _gave(iterator: Any, batch: Any) -> Any:
    state = vars(iterator)
    indices = _drawn.get(iterator, {}).pop(state.get("_rcvd_idx", 0) - 1, None)
    if indices is not None and state.get("_in_order", True):
        for listener in list(_listeners):
            listener(batch, indices)
    return batch


_TELLERS = {"_next_index": _drew, "__next__": _gave}
