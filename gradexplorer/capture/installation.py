"""Puts the hooks into torch, and removes them at the end."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from torch.nn.modules import module as module_hooks
from torch.optim import optimizer as optimizer_hooks
from torch.overrides import TorchFunctionMode

from gradexplorer.capture.gate import Gate
from gradexplorer.capture.torch_api import internals, loaders, loads

# torch.compile warns about global module hooks, but these are ours and not the program's.
_HOOK_WARNING: Any = (
    "ignore",
    re.compile(r"Using `torch.compile\(module\)` when there are global hooks"),
    UserWarning,
    None,
    0,
)


@dataclass(slots=True, frozen=True)
class Hooks:
    mode: TorchFunctionMode
    enter_module: Callable[..., Any]
    leave_module: Callable[..., Any]
    register_parameter: Callable[..., Any]
    before_step: Callable[..., Any]
    after_step: Callable[..., Any]
    load_ended: loads.Listener
    batch_came: loaders.Listener


class Installation:
    def __init__(self, gate: Gate) -> None:
        # The frame of the optimizer's step for which the mode is off, by its id and its code.
        self.lifted_by: tuple[int, object] | None = None
        self._gate = gate
        self._hooks: Hooks | None = None
        self._handles: list[Any] = []
        self._modes_below: list[TorchFunctionMode] = []
        self._filters: Any = warnings.filters

    def install(self, hooks: Hooks) -> None:
        self._hooks, self._modes_below = hooks, internals.modes()
        self._handles = [
            optimizer_hooks.register_optimizer_step_pre_hook(hooks.before_step),
            optimizer_hooks.register_optimizer_step_post_hook(hooks.after_step),
            module_hooks.register_module_forward_pre_hook(hooks.enter_module),
            module_hooks.register_module_forward_hook(hooks.leave_module, always_call=True),
            module_hooks.register_module_parameter_registration_hook(hooks.register_parameter),
        ]
        loads.listen(hooks.load_ended)
        loaders.listen(hooks.batch_came)
        # Not filterwarnings(), which makes warnings that were shown once show again.
        self._filters.insert(0, _HOOK_WARNING)
        internals.insert_mode(hooks.mode, self._modes_below)
        self._gate.enter("full")

    def take_mode_off(self) -> TorchFunctionMode | None:
        """Gives it, if it was on."""
        hooks = self._hooks
        return hooks.mode if hooks and internals.remove_mode(hooks.mode) else None

    def lift(self, stepping: tuple[int, object]) -> None:
        """An optimizer's own calls are many, and none is of interest."""
        if self._hooks is not None and self._hooks.mode in internals.modes():
            self.lifted_by = stepping
            self.take_mode_off()

    def put_back(self) -> None:
        if self.lifted_by is not None and self._hooks is not None and self._gate.on_own_thread():
            if self._hooks.mode not in internals.modes():
                internals.insert_mode(self._hooks.mode, self._modes_below)
            self.lifted_by = None

    def recover(self, frame: FrameType | None) -> None:
        """Torch runs no hook after a step that raises, so look for that step above this frame."""
        while frame is not None and (id(frame), frame.f_code) != self.lifted_by:
            frame = frame.f_back
        if frame is None:
            self.put_back()

    def uninstall(self) -> bool:
        """Safe to repeat. Tells whether the mode was still on the stack."""
        self._gate.enter("off")
        if (hooks := self._hooks) is None:
            return False
        found = internals.remove_mode(hooks.mode)
        while self._handles:
            self._handles.pop().remove()
        loads.stop_listening(hooks.load_ended)
        loaders.stop_listening(hooks.batch_came)
        ours = hooks.enter_module, hooks.leave_module, hooks.register_parameter
        internals.drop_global_hooks([*ours, hooks.before_step, hooks.after_step])
        if _HOOK_WARNING in self._filters:
            self._filters.remove(_HOOK_WARNING)
        self._hooks = None
        return found
