"""Spreads jobs over the Dask cluster that joblib has been pointed at, or else over this machine's threads."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from uuid import uuid4

from fdiv._core.notices import InputError
from fdiv._runtime.threads import Job, Result, reported, single_threaded_blas, stream

_WORKER_SECONDS = 60


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int, stage: str) -> Iterator[Result]:
    """The result of each job, in order.

    `work` carries the data, and reaches each worker once, so jobs should be small. It must return all that it finds,
    and call compiled kernels only through plain functions: a kernel sent by value is compiled again.
    """
    client = _client()
    if client is None or len(jobs) < 2:
        return stream(work, [jobs], threads, stage)
    return reported(_on_cluster(client, work, jobs), len(jobs), stage)


def _client() -> Any:
    if "distributed" not in sys.modules:
        return None
    from distributed import get_worker
    from joblib.parallel import get_active_backend

    try:
        # A task that is itself on the cluster, such as one fit of a grid search, has its share of it already.
        get_worker()
    except ValueError:
        return getattr(get_active_backend()[0], "client", None)
    return None


def _on_cluster(client: Any, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    from distributed import WorkerPlugin
    from joblib import Parallel, delayed

    class Parcel(WorkerPlugin):  # type: ignore[misc]
        """Scattered data can die with a worker. The scheduler keeps a plugin, and gives it to replacements too."""

        def __init__(self, contents: Any) -> None:
            self.contents = contents

    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise InputError(f"The Dask cluster has had no worker for {_WORKER_SECONDS} s. Start one.") from None
    name = f"fdiv-{uuid4().hex}"
    client.register_plugin(Parcel(work), name=name)
    try:
        yield from Parallel(n_jobs=-1, return_as="generator")(delayed(_on_worker)(name, job) for job in jobs)
    finally:
        client.unregister_worker_plugin(name)


def _on_worker(name: str, job: Any) -> Any:
    from distributed import get_worker

    with single_threaded_blas():
        return get_worker().plugins[name].contents(job)
