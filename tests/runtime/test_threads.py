"""Threads, forks, read-only installs and what importing loads."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.linalg  # noqa: F401  It brings a BLAS of its own.
from threadpoolctl import threadpool_info, threadpool_limits

import fdiv
from fdiv._runtime.threads import single_threaded_blas


def python(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=200, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    limit = threadpool_limits(2, "blas")
    # Only the end of a block lets other threads set limits again.
    with threadpool_limits():
        pass
    yield
    limit.restore_original_limits()
    with threadpool_limits():
        pass


@pytest.mark.usefixtures("two_blas_threads")
def test_threads_calling_at_once_agree_and_restore_blas(r):
    sets = r.normal(size=(40, 20, 4)) + 2 * r.integers(0, 2, (40, 1, 1))

    def everything(_):
        estimate = fdiv.estimate(np.vstack(sets[:20]), np.vstack(sets[20:]), n_jobs=2)
        distances = fdiv.SetClustering(2, n_jobs=2).fit(sets).distances_
        return np.r_[estimate.raw, estimate.standard_error, distances.ravel()]

    alone, limits = everything(None), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(everything, range(4)):
            np.testing.assert_array_equal(result, alone)
    assert threadpool_info() == limits


@pytest.mark.usefixtures("two_blas_threads")
def test_one_thread_may_lift_the_limit_that_another_set():
    first, last = single_threaded_blas(), single_threaded_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(last.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        meanwhile = other.submit(blas_threads).result()
        other.submit(last.__exit__, None, None, None).result()
        assert (meanwhile, blas_threads()) == ({1}, {2})


@pytest.mark.parametrize("declared", [{"target": "paid"}, {"given": "net"}, {"groups": "user"}], ids=str)
def test_no_answer_depends_on_the_number_of_threads(declared, r):
    def orders(rise):
        net = r.lognormal(rise, 0.5, 200)
        paid = r.random(200) < net / (1 + net)
        return pd.DataFrame({"net": net, "tax": r.normal(net + rise), "paid": paid, "user": r.integers(0, 40, 200)})

    x, y = orders(0), orders(0.7)
    one, many = (json.dumps(fdiv.compare(x, y, n_jobs=n_jobs, **declared).to_dict()) for n_jobs in (1, 3))
    assert one == many


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.usefixtures("default_threads")
def test_call_fork_call():
    program = """
import multiprocessing, numpy as np, fdiv
sets = fdiv.datasets.load_japanese_vowels()[0]
def call(_):
    halves = np.vstack(sets[:60:2])[:, :4], np.vstack(sets[1:60:2])[:, :4]
    return fdiv.SetClustering(3).fit_predict(sets[:45]).tolist(), fdiv.estimate(*halves).raw
first = call(None)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(call, range(2)) == [first, first] == [call(None)] * 2)
"""
    assert python(program) == "True"


def test_works_with_no_writable_cache():
    # Permissions do not stop root, so every attempt by numba to make its cache folder is failed directly.
    program = """
from numba.core import caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
import fdiv
from fdiv.neighbors.ties import spread_run
print(round(fdiv.risk_curve([0, 1, 5], [2, 3, 4.5], scale=None).risk[2], 6), spread_run.stats.cache_path)
"""
    assert python(program, NUMBA_OPT="0") == "0.5 None"


def test_importing_loads_nothing_heavy():
    program = (
        "import sys, fdiv, fdiv.cli; print({'numpy', 'numba', 'sklearn', 'matplotlib', 'rich'} & set(sys.modules))"
    )
    assert python(program) == "set()"


def test_every_public_name_loads():
    assert all(getattr(fdiv, name) for name in fdiv.__all__)
    with pytest.raises(AttributeError):
        fdiv.missing  # noqa: B018


def test_known_densities_load_neither_numba_nor_scikit_learn():
    program = """
import sys, fdiv
from scipy.stats import norm
fdiv.exact([1], [1]), fdiv.pointwise([0], [0]), fdiv.from_log_probs([0], [0]), fdiv.monte_carlo(norm(), norm())
print({"numba", "sklearn"} & set(sys.modules))
"""
    assert python(program) == "set()"
