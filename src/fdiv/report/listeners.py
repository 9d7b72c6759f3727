"""Tells a front end how long work is going."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fdiv._runtime.threads import compile_listeners, progress_listener


@contextmanager
def progress(
    on_step: Callable[[str, int, int], None] | None, on_compile: Callable[[], None] | None = None
) -> Iterator[None]:
    """Follow the work inside this block.

    Args:
        on_step: Called with a stage's name, the jobs that it has done, and their total.
        on_compile: Called, from any thread, whenever a kernel has to be compiled for this machine.

    Examples:
        >>> import numpy as np, fdiv
        >>> steps = []
        >>> with fdiv.report.progress(lambda *step: steps.append(step)):
        ...     matrix = fdiv.pairwise(np.random.default_rng(0).normal(size=(4, 30, 2)))
        >>> stage, done, total = steps[-1]
        >>> done == total
        True
    """
    token = progress_listener.set(on_step)
    if on_compile:
        compile_listeners.append(on_compile)
    try:
        yield
    finally:
        progress_listener.reset(token)
        if on_compile:
            compile_listeners.remove(on_compile)
