"""Compiles kernels on first use. They are serial and release the GIL, so plain threads can share them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

from fdiv._runtime.threads import compile_listeners

Function = TypeVar("Function", bound=Callable[..., Any])


_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "no_cfunc_wrapper": True}


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, happening: Any) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith("fdiv."):
            for listener in compile_listeners:
                listener()

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        # numba found no folder that it may write its cache to.
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A few lines that only kernels call. They allocate nothing, so they need not count references, which is slow."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)
