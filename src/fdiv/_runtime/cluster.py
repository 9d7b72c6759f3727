"""Spreads jobs over the Dask cluster that joblib has been pointed at, or else over this machine's threads."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from fdiv._core.notices import InputError
from fdiv._core.text import first_few
from fdiv._runtime.threads import Job, Result, reported, single_threaded_blas, stream

# So long is waited for a first worker, which an adaptive cluster may still be starting.
_WORKER_SECONDS = 60
_unpacking = threading.Lock()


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
    import cloudpickle
    from distributed import WorkerPlugin
    from joblib import Parallel, delayed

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
        yield from Parallel(n_jobs=-1, return_as="generator")(delayed(_on_worker)(name, job) for job in jobs)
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
        return fingerprint("fdiv.sets.matrix")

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
