"""Connects to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._runtime.extras import require

_CONNECT_SECONDS = 5


@contextmanager
def connect(scheduler: str | None) -> Iterator[None]:
    """Inside this block, sets and large tables go to the Dask cluster at that address; with None, they stay here.

    Examples:
        >>> import fdiv
        >>> with fdiv.io.connect(None):
        ...     fdiv.pairwise([[1, 2, 4], [3, 5, 6]], method="mmd").shape
        (2, 2)
    """
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    distributed = require("distributed", "dask", option("scheduler"))
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Check {option('scheduler')}.") from None
    with client, parallel_config(backend="dask"):
        yield
