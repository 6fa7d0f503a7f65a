"""Remembers which line turned gradient tracking off."""

from __future__ import annotations

from types import FrameType

import torch

from gradexplorer.capture.source.authors import author_of
from gradexplorer.capture.source.frames import Place, Stack
from gradexplorer.capture.source.libraries import function_in_library
from gradexplorer.capture.torch_api.frame_names import (
    NO_GRAD,
    SET_GRAD_ENABLED,
    decorated_by_grad_mode,
)
from gradexplorer.model.trace import BY_OPTIMIZER, Cut

_SWITCH = "set_grad_enabled"


class GradMode:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.off: Cut | None = None
        self._suspended: Cut | None = None  # by an enable_grad inside it

    def switch(self, enabled: bool, caller: FrameType) -> None:
        """Called before the mode changes."""
        if enabled == torch.is_grad_enabled():
            return
        manager = caller.f_back or caller
        leaving = "__exit__" in (caller.f_code.co_name, manager.f_code.co_name)
        if enabled:
            if not leaving:
                self._suspended = self.off
        elif leaving:
            self.off = self._suspended
        else:
            self.off = self._describe(caller, manager)

    def off_for_closure(self, caller: FrameType) -> None:
        """An optimizer calls its closure, and has turned it off unseen, as all its work is."""
        self.off = Cut("grad-mode", "no_grad", self._stack.place(caller).site, BY_OPTIMIZER)

    def cut(self, place: Place, caller: FrameType | None) -> Cut | None:
        """Why nothing is tracked at this point, if that is so."""
        if torch.is_inference_mode_enabled():
            return self._inference_cut(place, caller)
        if torch.is_grad_enabled():
            return None
        return self.off or Cut("grad-mode", "grad off before the block", place.site, _SWITCH)

    def _describe(self, caller: FrameType, manager: FrameType) -> Cut:
        place = self._stack.place(caller)
        by_no_grad = manager.f_code.co_qualname.startswith(NO_GRAD)
        label, by = ("no_grad", "") if by_no_grad else ("set_grad_enabled(False)", _SWITCH)
        wrapper = manager.f_back
        function = decorated_by_grad_mode(wrapper) if wrapper is not None else None
        code, inside = getattr(function, "__code__", None), place.library_site
        if code is not None and author_of(code.co_filename) == "user":
            site = self._stack.sites.line(code, code.co_firstlineno)
            return Cut("grad-mode", "@" + label, site, by)
        if code is not None and author_of(code.co_filename) == "library":
            inside = function_in_library(code, function.__module__)
        if inside is not None:
            by = _called_by(place) if place.library_site else inside.function.rpartition(".")[2]
            # A trainer turns it off for one part of its work, far below what the user called.
            label = f".{by}()" if inside.function.rpartition(".")[2] == by else label
        elif place.via.partition(".")[0] not in (NO_GRAD, SET_GRAD_ENABLED, ""):
            by = place.via.rpartition(".")[2]
            label = f".{by}()"
        elif code is not None:
            label, by = f".{code.co_name}()", code.co_name
        return Cut("grad-mode", label, place.site, by, inside)

    def _inference_cut(self, place: Place, caller: FrameType | None) -> Cut:
        # Entering inference mode is not seen, so look for the statement around the call.
        sites = self._stack.sites
        for frame in self._stack.user_frames(caller):
            if statement := sites.enclosing_with(sites.at(frame), "inference_mode"):
                return Cut("inference-mode", "inference_mode", statement)
        by = _called_by(place) if place.library_site else ""
        return Cut("inference-mode", "inference_mode", place.site, by)


def _called_by(place: Place) -> str:
    """The library's function that the user's line called, which a decorator may have renamed."""
    written = place.site.callee if place.site else ""
    return (written if "." in written else place.via or written).rpartition(".")[2]
