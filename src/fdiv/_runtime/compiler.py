"""Compiles kernels on first use. They are serial and release the GIL, so plain threads can share them."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
import numpy as np
import scipy
from numba.core import event

from fdiv._runtime.fingerprint import fingerprint
from fdiv._runtime.threads import compile_listeners

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "no_cfunc_wrapper": True}


class _Announcer(event.Listener):  # type: ignore[misc]
    """Tells the listeners when one of fdiv's kernels starts to compile."""

    def on_start(self, happening: Any) -> None:
        dispatcher = happening.data["dispatcher"]
        if dispatcher.py_func.__module__.startswith("fdiv."):
            _clear_older(dispatcher.py_func.__module__, dispatcher.stats.cache_path)
            for listener in compile_listeners:
                listener()

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """A function that Python calls, compiled and cached on disk."""
    try:
        # numba watches only a kernel's own file, but names its cache files after the kernel.
        function.__qualname__ += f"_{_key(function.__module__)}"
        return numba.njit(cache=True, **_OPTIONS)(function)
    except (OSError, RuntimeError):
        # There is no source to read, or no folder that numba may write its cache to.
        return numba.njit(**_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """A function that only kernels call. It is cached with them, and compiles sooner with no way in from Python."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A few lines that only kernels call. They allocate nothing, so they need not count references, which is slow."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


@cache
def _key(module: str) -> str:
    """Changes with anything that the module's kernels can be built from. numba adds Python and the processor."""
    tools = [each.__version__ for each in (llvmlite, numba, np, scipy)]
    return hashlib.sha256(repr([fingerprint(module), tools, numba.config.BOUNDSCHECK]).encode()).hexdigest()[:12]


@cache
def _clear_older(module: str, folder: str | None) -> None:
    """No one else removes the code that was compiled from other sources."""
    if not folder:
        return
    stem = module.rpartition(".")[2]
    for path in Path(folder).glob(f"{stem}.*.nb[ic]"):
        if _key(module) not in path.name:
            with suppress(OSError):
                path.unlink()
