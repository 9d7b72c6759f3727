"""Many sets, large sets, a cluster, and jobs that are too large or are interrupted."""

import os
import signal
import threading
import time

import joblib
import numpy as np
import pytest
from click.testing import CliRunner

import fdiv
from fdiv._runtime import threads as _threads
from fdiv.cli import main
from fdiv.methods.neighbor import nn_risk, thinning
from fdiv.neighbors import many_sets
from fdiv.sets.clusters import landmarks
from fdiv.sets.scoring import clustering_error
from fdiv.sets.sketching import sketches


@pytest.fixture
def grouped(r):
    truth = r.choice(4, 300, p=[0.4, 0.3, 0.2, 0.1])
    return r.normal(size=(300, 20, 4)) + 1.5 * np.eye(4)[truth, None], truth


def test_landmarks_do_as_well_as_the_full_matrix(grouped, monkeypatch):
    sets, truth = grouped
    monkeypatch.setattr(landmarks, "_BATCH_CELLS", 7000)
    model = fdiv.SetClustering(4, n_landmarks=100).fit(sets)
    assert model.distances_.shape == (len(model.landmarks_),) * 2 == (100, 100)
    assert (
        clustering_error(truth, model.labels_)
        <= clustering_error(truth, fdiv.SetClustering(4).fit_predict(sets)) + 0.02
    )
    assert list(dict.fromkeys(model.labels_.tolist())) == [0, 1, 2, 3]
    np.testing.assert_array_equal(model.predict(sets[:50]), model.labels_[:50])


def test_landmarks_are_taken_only_for_many_sets(r):
    assert [len(landmarks.choose(count, "auto", 5, r)) for count in (4000, 4001)] == [4000, 1000]
    with pytest.raises(ValueError, match="n_landmarks must be a whole number, at least 10"):
        landmarks.choose(100, 3, 5, r)


@pytest.mark.parametrize(
    ("call", "way_round"),
    [
        (fdiv.pairwise, "others"),
        (fdiv.SetClustering(2, n_landmarks=None).fit, "n_landmarks"),
        (fdiv.DivergenceKernel().fit, "fewer sets"),
    ],
)
def test_a_result_too_large_for_memory_is_refused(call, way_round, monkeypatch):
    monkeypatch.setattr("fdiv._runtime.memory.free_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match=f"20,000 × 20,000 matrix takes 3.2 GB.*{way_round}"):
        call([np.eye(2)] * 20_000)


@pytest.mark.parametrize("divergence", ["kl", "jeffreys"])
def test_large_sets_one_pair_at_a_time(divergence, r, monkeypatch):
    sets = [r.normal(i / 2, size=(size, 2)) for i, size in enumerate((300, 200, 260))]
    shapes = [(sets, None), (sets[:1], sets[1:])]
    expected = [fdiv.pairwise(*each, divergence=divergence) for each in shapes]
    monkeypatch.setattr(nn_risk, "_LARGE_SET", 100)
    monkeypatch.delattr(nn_risk, "pair_sums")
    for each, matrix in zip(shapes, expected, strict=True):
        np.testing.assert_allclose(fdiv.pairwise(*each, divergence=divergence), matrix, atol=1e-10)


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize("shift", [0.5, 3, 30])
def test_capping_runs_changes_no_value(shift, r, monkeypatch):
    x, y = r.normal(size=(3000, 2)), r.normal(shift, size=(2000, 2))
    capped = fdiv.risk_curve(x, y, priors=(0.1, 0.8))
    value = capped.divergence("kl")
    monkeypatch.setattr(thinning, "_CAP_EXPONENT", 10**6)
    nn_risk._integration.cache_clear()
    whole = fdiv.risk_curve(x, y, priors=(0.1, 0.8))
    assert value == pytest.approx(whole.divergence("kl"), abs=1e-11)
    nn_risk._integration.cache_clear()
    assert whole.priors[0] < 0.09 < capped.priors[0] <= 0.1
    np.testing.assert_allclose(capped.risk, whole.risk[np.isin(whole.priors, capped.priors)], atol=1e-11)


class TestDevice:
    @pytest.mark.parametrize("method", ["nn-risk", fdiv.KNN(3)], ids=str)
    def test_gives_the_same_results(self, method, grouped):
        pytest.importorskip("torch")
        sets = grouped[0][:30]
        np.testing.assert_allclose(*(fdiv.pairwise(sets, method=method, device=each) for each in ("cpu", None)), 1e-12)
        halves = np.vstack(sets[:15]), np.vstack(sets[15:])
        on_device, here = (fdiv.estimate(*halves, method=method, device=each).raw for each in ("cpu", None))
        assert on_device == pytest.approx(here, abs=1e-12)

    def test_refuses_what_it_cannot_do(self, grouped):
        pytest.importorskip("torch")
        with pytest.raises(ValueError, match="cannot compute in float64 on device 'cuda:99'"):
            fdiv.pairwise(grouped[0], device="cuda:99")
        with pytest.raises(ValueError, match="classifier method does not run on a device"):
            fdiv.estimate(*grouped[0][:2], device="cpu")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_the_jobs_that_are_running():
    import polars  # noqa: F401  Its handler restarts the waits that a signal would otherwise break.

    ended, completed = threading.Semaphore(0), []

    def endless(job):
        try:
            if job:
                time.sleep(0.05)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            for _ in range(6000):
                _threads.run(time.sleep, [0.01], 1, "Nested")
            completed.append(job)
        finally:
            ended.release()

    with pytest.raises(KeyboardInterrupt):
        _threads.run(endless, [0, 1], 2, "Waiting")
    assert all(ended.acquire(timeout=30) for _ in range(2))
    assert not completed


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        cluster.get_client() as client,
    ):
        yield client


class TestCluster:
    @pytest.mark.parametrize("method", ["nn-risk", "knn", "nn-bound", "mmd", "codebook"])
    def test_gives_the_local_matrix(self, method, client, grouped, monkeypatch):
        from distributed import get_task_stream

        monkeypatch.setattr(many_sets, "_TALLY_CELLS", 5000)
        monkeypatch.setattr(sketches, "_BLOCKS_A_JOB", 1)
        monkeypatch.setattr(sketches, "_BLOCK_ROWS", 128)
        sets = grouped[0][:40]
        with joblib.parallel_config(backend="dask"), get_task_stream(client) as tasks:
            matrix = fdiv.pairwise(sets, divergence="jeffreys" if method == "mmd" else "kl", method=method)
        np.testing.assert_array_equal(
            matrix, fdiv.pairwise(sets, divergence="jeffreys" if method == "mmd" else "kl", method=method)
        )
        assert tasks.data
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert not [name for names in plugins.values() for name in names if name.startswith("fdiv")]

    def test_the_command_line(self, client, grouped, tmp_path):
        np.save(tmp_path / "sets.npy", grouped[0])
        arguments = ["cluster", str(tmp_path / "sets.npy"), "-k", "4", "--json"]
        remote = CliRunner().invoke(main, [*arguments, "--scheduler", client.scheduler.address])
        assert (remote.exit_code, remote.stdout) == (0, CliRunner().invoke(main, arguments).stdout)

    def test_a_worker_killed_part_way(self, client, grouped, monkeypatch):
        monkeypatch.setattr(many_sets, "_TALLY_CELLS", 5000)
        victims, killed_at = list(client.run(os.getpid).values()), []

        def kill(stage, done, total):
            if stage == "Comparing sets" and done == 5:
                killed_at.append(done / total)
                os.kill(victims[0], getattr(signal, "SIGKILL", signal.SIGTERM))

        token = _threads.progress_listener.set(kill)
        try:
            with joblib.parallel_config(backend="dask"):
                matrix = fdiv.pairwise(grouped[0])
        finally:
            _threads.progress_listener.reset(token)
        assert killed_at[0] < 0.1
        np.testing.assert_array_equal(matrix, fdiv.pairwise(grouped[0]))
