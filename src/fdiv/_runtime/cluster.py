"""Spreads jobs over a Dask cluster, or else over this machine's threads."""

import operator
import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from typing import Any
from uuid import uuid4

from fdiv._core.notices import InputError
from fdiv._core.text import first_few
from fdiv._runtime.threads import Job, Result, progress_listener, reported, single_threaded_blas, stream

# So long is waited for a first worker, which an adaptive cluster may still be starting.
_WORKER_SECONDS = 60
_POLL_SECONDS = 0.02
# So many results are added by one task. More would hold more of them in one worker's memory.
_BRANCHES = 8
_unpacking = threading.Lock()


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int, stage: str) -> Iterator[Result]:
    """The result of each job, in order.

    `work` carries the data, and reaches each worker once, so jobs should be small. It must return all that it finds,
    and call compiled kernels only through plain functions: a kernel sent by value is compiled again.
    """
    # Sets are in this process's memory, so they go to a cluster only if joblib has been pointed at it.
    client = current_client() and _joblib_client()
    if client is None or len(jobs) < 2:
        return stream(work, [jobs], threads, stage)
    return reported(_each_on_cluster(client, work, jobs), len(jobs), stage)


def each(work: Callable[[Any], Result], jobs: Sequence[Any], threads: int, stage: str) -> Iterator[Result]:
    """As `spread`, for data that lie elsewhere: on the current cluster, or by Dask's threads. Jobs may be delayed."""
    client = current_client()
    results = _each_on_cluster(client, work, jobs) if client else _each_by_dask(work, jobs, threads)
    return reported(results, len(jobs), stage)


def add_up(work: Callable[[Any], Result], jobs: Sequence[Any], threads: int, stage: str) -> Result:
    """The sum of what `each` gives, in its order. It is added by a tree where it arises, and only the sum returns."""
    client = current_client()
    if client is None:
        return _by_dask([_tree(_tasks(work, jobs))], threads, stage)[0]
    with _sent(client, work) as on_worker:
        from dask import delayed

        tasks = _tasks(on_worker, jobs)
        # A future for a job itself would keep its result on the cluster, so progress is read from an empty one.
        total, *marks = client.compute([_tree(tasks), *map(delayed(_nothing), tasks)])
        try:
            deque(reported(_finished(marks, total), len(jobs), stage), maxlen=0)
            return _result(total)
        finally:
            client.cancel([total, *marks])


def current_client() -> Any:
    """The one that joblib has been pointed at, or else the one that Dask itself would use; or None."""
    if "distributed" not in sys.modules:
        return None
    from distributed import Client, get_worker

    with suppress(ValueError):
        # A task that is itself on the cluster, such as one fit of a grid search, has its share of it already.
        get_worker()
        return None
    with suppress(ValueError):
        return _joblib_client() or Client.current()
    return None


def _joblib_client() -> Any:
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def _tasks(work: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    from dask import delayed

    # Inside a partial, Dask takes neither the work nor a job apart in search of tasks.
    return [
        delayed(partial(work), pure=False)(job) if hasattr(job, "dask") else delayed(partial(work, job), pure=False)()
        for job in jobs
    ]


def _tree(tasks: list[Any]) -> Any:
    from dask import delayed

    while len(tasks) > 1:
        tasks = [delayed(_sum)(*tasks[start : start + _BRANCHES]) for start in range(0, len(tasks), _BRANCHES)]
    return tasks[0]


def _sum(*results: Result) -> Result:
    return reduce(operator.add, results)


def _nothing(result: Any) -> None:
    return None


def _by_dask(tasks: list[Any], threads: int, stage: str | None = None) -> tuple[Any, ...]:
    import dask
    from dask.callbacks import Callback

    listener = progress_listener.get() if stage else None

    def report(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
        if listener and stage:
            done = len(state["finished"])
            listener(stage, done, done + sum(len(state[each]) for each in ("ready", "waiting", "running")))

    with Callback(posttask=report):
        return dask.compute(*tasks, scheduler="threads", num_workers=threads)


def _each_by_dask(work: Callable[[Any], Result], jobs: Sequence[Any], threads: int) -> Iterator[Result]:
    for start in range(0, len(jobs), 2 * threads):
        yield from _by_dask(_tasks(work, jobs[start : start + 2 * threads]), threads)


def _each_on_cluster(client: Any, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    with _sent(client, work) as on_worker:
        # Results wait on the workers until their turn comes.
        futures = deque(client.compute(_tasks(on_worker, jobs)))
        try:
            while futures:
                yield _result(futures.popleft())
        finally:
            futures.clear()


def _finished(futures: list[Any], total: Any) -> Iterator[None]:
    """Once for each of the futures, as they end. A failure ends the total too, and so the wait."""
    while futures and not total.done():
        running = [future for future in futures if not future.done()]
        yield from [None] * (len(futures) - len(running))
        futures[:] = running
        time.sleep(_POLL_SECONDS)
    yield from [None] * len(futures)


def _result(future: Any) -> Any:
    # Ctrl-C cannot break into an endless wait once polars has been imported. A wait with a timeout is no remedy, since
    # Dask cancels the download of a result that comes just as the time runs out.
    while not future.done():
        time.sleep(_POLL_SECONDS)
    return future.result()


@contextmanager
def _sent(client: Any, work: Callable[[Job], Result]) -> Iterator[Callable[[Job], Result]]:
    """Gives `work` to each worker once, and yields a small function that calls it there."""
    import cloudpickle
    from distributed import WorkerPlugin

    class Parcel(WorkerPlugin):  # type: ignore[misc]
        """Scattered data can die with a worker. The scheduler keeps a plugin, and gives it to replacements too.

        It holds only bytes, so that it cannot harm a worker without fdiv, even if this process dies and leaves it.
        """

        def __init__(self, packed: bytes) -> None:
            self.packed = packed
            self.work = None

    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise InputError(f"The Dask cluster has had no worker for {_WORKER_SECONDS} s. Start one.") from None
    _check_installed(client)
    name = f"fdiv-{uuid4().hex}"
    try:
        client.register_plugin(Parcel(cloudpickle.dumps(work)), name=name)
        yield partial(_on_worker, name)
    except ModuleNotFoundError:
        # A worker may have joined since.
        _check_installed(client)
        raise
    finally:
        # It may never have been registered, or the cluster may be gone. Either way, the first error is the one to show.
        with suppress(OSError, ValueError):
            client.unregister_worker_plugin(name)


def _check_installed(client: Any) -> None:
    # A nested function is sent whole, so it runs where fdiv is not installed.
    def installed() -> str | None:
        try:
            from fdiv._runtime.fingerprint import fingerprint
        except ImportError:
            return None
        return fingerprint("fdiv.sets.matrix") + fingerprint("fdiv.samples.comparison")

    found = {**client.run(installed), "the scheduler": client.run_on_scheduler(installed)}
    others = [place for place, digest in found.items() if digest != installed()]
    if others:
        raise InputError(
            f"On the Dask cluster, fdiv is not installed, or is another version, at {first_few(others, 3)}. "
            "Install this version on the scheduler and every worker, and restart them."
        )


def _on_worker(name: str, job: Any) -> Any:
    from distributed import get_worker

    parcel = get_worker().plugins[name]
    with _unpacking:
        if parcel.work is None:
            parcel.work = pickle.loads(parcel.packed)
            parcel.packed = b""
    with single_threaded_blas():
        return parcel.work(job)
