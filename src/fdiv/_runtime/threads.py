"""Runs jobs on threads, with BLAS held to one thread, and reports their progress."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

from fdiv._core.notices import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")
Other = TypeVar("Other")

# Called with a stage's name, the jobs it has done and their total. The command line draws a bar from it.
progress_listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)
# Called, from any thread, whenever a kernel has to be compiled.
compile_listeners: list[Callable[[], None]] = []
# In a worker thread, one event for each run that it serves, set once nobody waits for that run.
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for, as in scikit-learn: -1 is every core, None is one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for every core; got {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


def run(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int, stage: str) -> list[Result]:
    """The result of each job, in order."""
    return list(stream(work, [jobs], threads, stage))


def both(first: Callable[[], Result], second: Callable[[], Other], threads: int) -> tuple[Result, Other]:
    """The results of two jobs, which run side by side if there is a thread for each."""
    jobs: list[Callable[[], Any]] = [first, second]
    of_first, of_second = _results(lambda job: job(), [jobs], threads)
    return of_first, of_second


def stream(
    work: Callable[[Job], Result], rounds: Sequence[Sequence[Job]], threads: int, stage: str
) -> Iterator[Result]:
    """The result of each job, in order, as it arrives. A round starts only when the one before it has ended."""
    return reported(_results(work, rounds, threads), sum(map(len, rounds)), stage)


def streamed(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    """The result of each job, in order. Only a few jobs are drawn ahead, so neither they nor their results pile up."""
    return _results(work, [jobs], threads, ahead=threads + 1)


def reported(results: Iterable[Result], total: int, stage: str, is_estimate: bool = False) -> Iterator[Result]:
    listener = progress_listener.get()
    for done, result in enumerate(results, 1):
        if listener:
            listener(stage, min(done, total - 1) if is_estimate else done, total)
        yield result
    if listener and is_estimate:
        listener(stage, total, total)


def checkpoint() -> None:
    """Ends a job whose run was interrupted. Long jobs call it between steps, since Ctrl-C reaches one thread only."""
    if any(event.is_set() for event in _abandoned.get()):
        raise CancelledError


def _results(
    work: Callable[[Job], Result], rounds: Sequence[Iterable[Job]], threads: int, ahead: int | None = None
) -> Iterator[Result]:
    def run_one(job: Job) -> Result:
        checkpoint()
        # Only the outermost stage reports.
        outer = progress_listener.set(None)
        try:
            return work(job)
        finally:
            progress_listener.reset(outer)

    abandoned = threading.Event()
    context = copy_context()
    context.run(_abandoned.set, (*_abandoned.get(), abandoned))
    pool = ThreadPoolExecutor(threads)
    finished = False
    try:
        for jobs in rounds:
            if threads > 1 and not (isinstance(jobs, Sized) and len(jobs) < 2):
                yield from _in_order((pool.submit(context.copy().run, run_one, job) for job in jobs), ahead)
            else:
                yield from map(run_one, jobs)
        finished = True
    finally:
        abandoned.set()
        pool.shutdown(wait=finished, cancel_futures=True)


def _in_order(submitted: Iterator[Future[Result]], ahead: int | None) -> Iterator[Result]:
    futures = deque(islice(submitted, ahead))
    while futures:
        # Ctrl-C cannot break into an endless wait on Windows, nor anywhere once polars has been imported.
        if futures[0].done() or wait([futures[0]], timeout=0.1).done:
            yield futures.popleft().result()
            futures.extend(islice(submitted, 1))


class _BlasLimit:
    """The limit is process-wide, so the first caller sets it and only the last one lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers = 0
        self.limit: Any = None

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self.lock:
            if self.callers == 0:
                self.limit = _blas().limit(limits=1)
                self._let_go()
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                if self.callers == 0:
                    self.limit.restore_original_limits()
                    self._let_go()

    def _let_go(self) -> None:
        """Once a thread has set OpenBLAS's limit, threadpoolctl 3.8 heeds no other until a `with` ends in it."""
        with _blas().limit():
            pass

    def unlock_in_child(self) -> None:
        self.lock = threading.Lock()


_blas_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.unlock_in_child)


def single_threaded_blas() -> AbstractContextManager[None]:
    return _blas_limit.hold()


def single_threaded_openmp() -> AbstractContextManager[Any]:
    """scikit-learn on one OpenMP thread is as fast at our sizes, and leaves the process safe to fork."""
    import sklearn  # noqa: F401

    return _openmp(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _openmp(_modules: int) -> Any:
    """Finding the libraries takes longer than a small fit, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


@cache
def _blas() -> Any:
    # The controller sees only libraries that are loaded, and numba multiplies with SciPy's.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())
