import gc
import os
import signal

import numpy as np
import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# For OpenMP, BLAS, and fdiv's own default of a thread for each core.
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and would pass that on to the programs that the tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The libraries make millions of objects that are never garbage.
    gc.set_threshold(200_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """The workers fill the cores, so each has one thread. A test of threads asks for its own."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))


@pytest.fixture(autouse=True, scope="session")
def plain_terminal():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "80")
        for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def r():
    return np.random.default_rng(0)


@pytest.fixture
def default_threads(monkeypatch):
    """Calls have two threads unless they ask otherwise, and programs that the test starts have as many as a user's."""
    import pyarrow as pa

    for name in THREAD_LIMITS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("fdiv._runtime.threads._cores", lambda: 2)
    before = pa.cpu_count()
    pa.set_cpu_count(2)
    yield
    pa.set_cpu_count(before)


@pytest.fixture
def values_only(monkeypatch):
    """Skips the standard error, on which a small neighbour estimate spends most of its time."""
    from fdiv.methods.neighbor.noise import Noise

    monkeypatch.setattr("fdiv.methods.neighbor.neighbor_method.split_noise", lambda *_: Noise(np.inf, 1))


@pytest.fixture
def rough_error(monkeypatch):
    """A neighbour estimate's standard error comes from 2 splits of the rows, not 24. Its value is the same."""
    monkeypatch.setattr("fdiv.methods.neighbor.noise._DEGREES_OF_FREEDOM", 2)


@pytest.fixture
def few_learners(monkeypatch):
    """The terms and the linear learner alone, for tests of what is done with a fit, not of what it can find."""
    from fdiv.ratio import fitting

    every = fitting.default_learners
    monkeypatch.setattr(fitting, "default_learners", lambda space: every(space)[:1])
