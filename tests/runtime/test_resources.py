"""What fdiv shares with others: a container's memory, a folder and a cluster."""

import sys

import joblib
import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv._runtime import memory
from fdiv._runtime.output import replacing, write_csv
from fdiv.io.files import read_table
from fdiv.io.options import ReadOptions

MB = 10**6
GROUPS = {
    "version 2": ("0::/", {"memory.max": 300 * MB, "memory.current": 200 * MB}),
    "a limit on the parent": (
        "0::/pod/job",
        {"pod/job/memory.max": "max", "pod/memory.max": 300 * MB, "pod/memory.current": 200 * MB},
    ),
    "files in the cache": (
        "0::/",
        {"memory.max": 300 * MB, "memory.current": 290 * MB, "memory.stat": f"anon 5\ninactive_file {90 * MB}\n"},
    ),
    "version 1, seen from inside": (
        "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a",
        {"memory/memory.limit_in_bytes": 300 * MB, "memory/memory.usage_in_bytes": 200 * MB},
    ),
}


@pytest.mark.parametrize("case", GROUPS)
def test_a_containers_limit_refuses_work_before_it_starts(case, tmp_path, monkeypatch):
    membership, contents = GROUPS[case]
    for name, content in {"cgroup": membership, **contents}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.free_memory() == 100 * MB
    with pytest.raises(MemoryError, match=r"only 0\.1 GB of memory is free"):
        fdiv.pairwise([np.eye(2)] * 4000)


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_a_file_that_cannot_fit_is_not_read(writer, tmp_path, monkeypatch, r):
    getattr(pd.DataFrame({"u": r.normal(size=1000)}), writer)(tmp_path / "t", index=False)
    monkeypatch.setattr(memory, "_SMALL", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 7000)
    with pytest.raises(MemoryError, match=r"Reading .* needs"):
        read_table(tmp_path / "t", ReadOptions())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(path, [["=1+1", "-3", -3]])

    def fail():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert path.read_text() == "'=1+1,-3,-3\n"
    assert list(tmp_path.iterdir()) == [path]


def test_a_written_file_has_ordinary_permissions(tmp_path):
    path, ordinary = tmp_path / "out.csv", tmp_path / "ordinary"
    ordinary.touch()
    with replacing(path) as draft:
        # On Windows a file takes its permissions from the folder that it is made in.
        assert draft.parent == tmp_path.resolve()
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    before = path.stat().st_mode
    write_csv(path, [[1]])
    assert path.stat().st_mode == before


def test_a_cluster_without_fdiv_is_left_as_it_was(r):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, **settings) as cluster, cluster.get_client() as client:

        def plugins():
            return list(cluster.scheduler.worker_plugins), client.run(lambda dask_worker: list(dask_worker.plugins))

        client.run(lambda: sys.modules.update(dict.fromkeys(["fdiv", *(m for m in sys.modules if "fdiv." in m)])))
        before = plugins()
        with joblib.parallel_config(backend="dask"), pytest.raises(fdiv.InputError, match="fdiv is not installed"):
            fdiv.pairwise(r.normal(size=(6, 20, 2)), method="knn")
        assert plugins() == before
        assert client.submit(abs, -1).result() == 1
