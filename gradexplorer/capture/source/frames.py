"""Reads the Python stack: whose line is running, in which scope, and on whose behalf."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise
from types import CodeType, FrameType

import torch

from gradexplorer.capture.source.authors import Author, author_of_code, path_in_torch
from gradexplorer.capture.source.libraries import site_in_library
from gradexplorer.capture.source.sites import Sites
from gradexplorer.capture.torch_api import frame_names
from gradexplorer.capture.torch_api.frame_names import Housekeeping
from gradexplorer.model.trace import Scope, Site


@dataclass(slots=True, frozen=True)
class Code:
    """What is known of a function before it runs."""

    code: CodeType
    author: Author
    housekeeping: Housekeeping
    title: str  # "" for wrappers, which say nothing about what was called
    is_function_forward: bool


@dataclass(slots=True)
class Place:
    """Where the program is."""

    scope: Scope | None = None
    site: Site | None = None
    library_site: Site | None = None
    via: str = ""
    housekeeping: Housekeeping = ""


class Stack:
    """Stack walks stop at the innermost running module, whose own place is already known."""

    def __init__(self, entry: FrameType | None) -> None:
        self.sites = Sites()
        self.base = Place()
        self.stop = 0  # the id of the frame that runs the innermost module
        self._codes: dict[int, Code] = {}
        # The function that is running inside each scope, and the id of its code.
        self._inside: dict[Scope | None, tuple[int, Scope]] = {}
        self._outer: dict[int, CodeType] = {}
        while entry is not None:
            if self.describe(entry).author == "user":
                self._outer[id(entry)] = entry.f_code
            entry = entry.f_back

    def describe(self, frame: FrameType) -> Code:
        known = self._codes.get(id(frame.f_code))
        if known is None:
            module = frame.f_globals.get("__name__")
            known = self._codes[id(frame.f_code)] = _describe(frame.f_code, module)
        return known

    def place(self, frame: FrameType | None) -> Place:
        base, stop, codes = self.base, self.stop, self._codes
        users: list[FrameType] = []
        innermost, library = frame, None
        via, housekeeping = "", base.housekeeping
        while frame is not None and id(frame) != stop:
            code = codes.get(id(frame.f_code)) or self.describe(frame)
            if code.author == "user":
                users.append(frame)
                if self._outer.get(id(frame)) is code.code:
                    break
            elif not users:
                # A scaler's step unscales for itself.
                if code.housekeeping and housekeeping != "unscale":
                    housekeeping = code.housekeeping
                if code.title and via != frame_names.SCALING:  # which matters under any trainer
                    via = code.title
                if library is None and code.author == "library":
                    library = frame
            frame = frame.f_back
        library_site = site_in_library(library, library is innermost) if library else None
        if not users:
            library_site = library_site or base.library_site
            return Place(base.scope, base.site, library_site, base.via or via, housekeeping)
        scope, site = base.scope, base.site
        for user in reversed(users):
            if self._opens_scope(user, outermost=user is users[-1]):
                scope = self._function_scope(scope, user, site)
            site = self.sites.at(user)
        self._inside.pop(scope, None)  # whatever it had called has returned
        return Place(scope, site, library_site, via, housekeeping)

    def user_frames(self, frame: FrameType | None) -> list[FrameType]:
        """All of the user's frames, innermost first."""
        frames = []
        while frame is not None:
            if self.describe(frame).author == "user":
                frames.append(frame)
            frame = frame.f_back
        return frames

    def name_outside(self, frame: FrameType, site: Site) -> str:
        """What this site calls, by the name that it had before helpers and loops gave it theirs."""
        name = self.sites.looped_over(site, site.callee)
        for inner, outer in pairwise(self.user_frames(frame)):
            head = re.split(r"[.\[]", name)[0]
            if head == "self" or inner.f_back is not outer or id(inner) in self._outer:
                break
            if not (given := self.sites.argument(self.sites.at(outer), inner.f_code, head)):
                break
            name = self.sites.looped_over(self.sites.at(outer), given) + name.removeprefix(head)
        return name

    def frames_in_torch(self, frame: FrameType | None) -> list[FrameType]:
        """From this one up to the code that called torch."""
        frames = []
        while frame is not None and self.describe(frame).author == "torch":
            frames.append(frame)
            frame = frame.f_back
        return frames

    def stands_for(self, still: FrameType, frame: FrameType) -> None:
        if self._outer.get(id(frame)) is frame.f_code:
            self._outer[id(still)] = frame.f_code

    def forget_scopes(self) -> None:
        self._inside.clear()

    def forget_code(self) -> None:
        self._codes.clear()
        self.forget_scopes()
        self.sites.forget_code()

    def _opens_scope(self, frame: FrameType, outermost: bool) -> bool:
        name = frame.f_code.co_name
        if name.startswith("<") or self._outer.get(id(frame)) is frame.f_code:
            return False
        # A module's forward already has the module's scope.
        return not (outermost and self.stop and name == "forward")

    def _function_scope(self, parent: Scope | None, frame: FrameType, site: Site | None) -> Scope:
        running = self._inside.get(parent)
        if running is not None and running[0] == id(frame.f_code) and running[1].site is site:
            return running[1]
        code = self.describe(frame)
        name = code.code.co_qualname.rpartition("<locals>.")[2]
        # A replay has only stills of frames, and runs a Function's work without its `apply`.
        bypasses = code.is_function_forward and isinstance(frame, FrameType)
        scope = Scope(parent, "function", name, site=site, bypasses_backward=bypasses)
        self._inside[parent] = id(frame.f_code), scope
        return scope


def _describe(code: CodeType, module: object) -> Code:
    author = author_of_code(code, module)
    if author == "user":
        return Code(code, author, "", "", _is_function_forward(code))
    path = path_in_torch(code.co_filename, module) if author == "torch" else None
    title, housekeeping = frame_names.recognise(code.co_qualname, path)
    return Code(code, author, housekeeping, title, False)


def _is_function_forward(code: CodeType) -> bool:
    """Whether this is the forward of a custom Function that has a backward of its own."""
    owner = frame_names.function_with(code, "forward") if code.co_name == "forward" else None
    return owner is not None and owner.backward is not torch.autograd.Function.backward
