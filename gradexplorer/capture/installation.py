"""Puts the hooks into torch, takes them out for watched steps, and removes them at the end."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.modules import module as module_hooks
from torch.optim import optimizer as optimizer_hooks
from torch.overrides import TorchFunctionMode

from gradexplorer.capture.gate import Gate
from gradexplorer.capture.torch_api import internals, loads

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


class Installation:
    def __init__(self, gate: Gate, forget_modules: Callable[[], None]) -> None:
        self._gate, self._forget_modules = gate, forget_modules
        self._hooks: Hooks | None = None
        self._for_optimizers: list[Any] = []  # handles
        self._for_modules: list[Any] = []
        self._modes_below: list[TorchFunctionMode] = []
        self._filters: Any = warnings.filters
        self._waiting: Callable[[], None] | None = None

    def install(self, hooks: Hooks) -> None:
        self._hooks, self._modes_below = hooks, internals.modes()
        self._for_optimizers = [
            optimizer_hooks.register_optimizer_step_pre_hook(hooks.before_step),
            optimizer_hooks.register_optimizer_step_post_hook(hooks.after_step),
        ]
        loads.listen(hooks.load_ended)
        # Not filterwarnings(), which makes warnings that were shown once show again.
        self._filters.insert(0, _HOOK_WARNING)
        self.resume()

    def resume(self) -> None:
        hooks = self._hooks
        assert hooks is not None
        _remove(self._for_modules)
        self._for_modules = [
            module_hooks.register_module_forward_pre_hook(hooks.enter_module),
            module_hooks.register_module_forward_hook(hooks.leave_module, always_call=True),
            module_hooks.register_module_parameter_registration_hook(hooks.register_parameter),
        ]
        internals.remove_mode(hooks.mode)  # a pause inside a backward call leaves it there
        internals.insert_mode(hooks.mode, self._modes_below)
        self._gate.open, self._gate.watching, self._waiting = True, False, None

    def pause(self) -> None:
        """Only the optimizers' hooks stay."""
        assert self._hooks is not None
        self._gate.open, self._gate.watching = False, True
        was_on_stack = internals.remove_mode(self._hooks.mode)
        _remove(self._for_modules)
        self._forget_modules()
        if not was_on_stack and self._waiting is None:  # torch puts it back after the running call
            self.at_next_module(self.pause)
        else:
            self._waiting = None

    def at_next_module(self, action: Callable[[], None]) -> None:
        """A hook of the backward pass cannot change the program's stack of modes itself."""
        self._waiting = action
        self._for_modules.append(module_hooks.register_module_forward_pre_hook(self._module_runs))

    def uninstall(self) -> bool:
        """Safe to repeat. Tells whether the mode was still on the stack."""
        self._gate.open = self._gate.overrun = False
        if (hooks := self._hooks) is None:
            return False
        found = internals.remove_mode(hooks.mode)
        _remove(self._for_modules)
        _remove(self._for_optimizers)
        loads.stop_listening(hooks.load_ended)
        ours = hooks.enter_module, hooks.leave_module, hooks.register_parameter
        internals.drop_global_hooks([*ours, hooks.before_step, hooks.after_step, self._module_runs])
        self._forget_modules()
        if _HOOK_WARNING in self._filters:
            self._filters.remove(_HOOK_WARNING)
        self._hooks = self._waiting = None
        return found

    def _module_runs(self, module: object, args: object) -> None:
        if torch.compiler.is_compiling() or not self._waiting or not self._gate.on_own_thread():
            return
        if internals.graph_task() < 0:  # not a checkpoint's second run
            self._waiting()


def _remove(handles: list[Any]) -> None:
    for handle in handles:
        handle.remove()
    handles.clear()


internals.hide_from_compiler([Installation._module_runs.__code__])
