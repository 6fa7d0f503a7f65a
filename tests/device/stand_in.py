"""Builds `stand_in.cpp` and adds it to torch as the device "gpu".

That cannot be undone, and changes what torch takes for its accelerator. So the tests that need it
run in a process of their own, under `pytest --stand-in`.
"""

import atexit
import contextlib
import ctypes
import hashlib
import os
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.utils import cpp_extension

SOURCE = Path(__file__).with_suffix(".cpp")


def variable(name):
    """One of the counters or switches at the top of the C++ file. Use its `.value`."""
    return ctypes.c_long.in_dll(install(), name)


@contextlib.contextmanager
def switched_on(name):
    variable(name).value = 1
    try:
        yield
    finally:
        variable(name).value = 0


@cache
def install():
    library = ctypes.CDLL(str(_built()))
    module = SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        is_current_stream_capturing=lambda: bool(variable("capturing").value),
        _is_in_bad_fork=lambda: False,
        current_device=lambda: 0,
        device_count=lambda: 2,
        device=lambda device: contextlib.nullcontext(),
        manual_seed_all=lambda seed: None,
        get_rng_state=lambda device=None: torch.get_rng_state(),
        set_rng_state=lambda state, device=None: torch.set_rng_state(state),
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
    )
    torch.utils.rename_privateuse1_backend("gpu")
    torch._register_device_module("gpu", module)
    atexit.register(time.sleep, 0.3)  # a device thread that is still busy aborts Python's exit
    return library


def _built():
    version = hashlib.sha256(SOURCE.read_bytes() + f"{torch.__file__}{torch.__version__}".encode())
    target = Path(tempfile.gettempdir(), f"gradexplorer-stand-in-{version.hexdigest()[:16]}.so")
    if not target.exists():
        draft = target.with_suffix(f".{os.getpid()}")
        libraries = cpp_extension.library_paths()[0]
        command = [
            *("c++", "-std=c++20", "-shared", "-fPIC", "-w", SOURCE, "-o", draft),
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
            *(f"-I{folder}" for folder in cpp_extension.include_paths()),
            *(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lc10", "-ltorch_cpu"),
        ]
        subprocess.run(command, check=True, timeout=480)
        draft.replace(target)
    return target
