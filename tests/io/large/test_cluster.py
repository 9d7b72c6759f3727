"""On a cluster of processes, batches are worked on where they lie, and the sum is the local one."""

import os
import signal
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.io.opening import open_table

distributed = pytest.importorskip("distributed")

FRAME = pd.DataFrame({"n": np.arange(1200.0), "city": ["Oslo", "Rome", "Bern"] * 400})


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.fixture(params=["files", "frame"])
def source(request, tmp_path, client):
    if request.param == "frame":
        return open_table(pytest.importorskip("dask.dataframe").from_pandas(FRAME, npartitions=20), "x")
    FRAME.to_parquet(tmp_path / "a.parquet", row_group_size=60)
    return open_table(tmp_path / "a.parquet", "x")


def test_rows_stay_on_the_workers(source, client):
    # Functions that are local to a test are sent whole, so the workers need not import it.
    def processes(table):
        return Counter({os.getpid(): len(table)})

    sample = source.take(np.arange(5, 1200, 100), 1)
    assert sample.columns[0].values.tolist() == sample.positions.tolist() == list(range(5, 1200, 100))
    found = source.add_up(processes, sample, 1, "")
    assert found.total() == 1200
    assert set(found) <= set(client.run(os.getpid).values())
    assert list(source.each(lambda table: table.positions[0], sample, 1, "")) == list(range(0, 1200, 60))


def test_an_error_on_a_worker_is_the_local_one(tmp_path, client):
    pd.DataFrame({"n": ["1.5"] * 500 + ["oops"]}).to_parquet(tmp_path / "a.parquet", row_group_size=60)
    source = open_table(tmp_path / "a.parquet", "x")
    with pytest.raises(fdiv.InputError, match="'oops' at row index 500"):
        source.add_up(len, source.take(np.arange(9), 1), 1, "")


def test_a_profile_is_the_local_one(source, tmp_path):
    fdiv.profile(source).save(tmp_path / "there.fdiv")
    fdiv.profile(FRAME).save(tmp_path / "here.fdiv")
    there, here = (fdiv.Profile.load(tmp_path / name)._census for name in ("there.fdiv", "here.fdiv"))
    assert there.read == len(FRAME)
    for name in ("keys", "rows", "by_part", "in_all", "pairs", "missing"):
        assert np.array_equal(getattr(there, name), getattr(here, name))


# It comes last only to spare a fresh worker the imports of the others.
@pytest.mark.parametrize("source", ["files"], indirect=True)
def test_a_worker_that_dies_loses_no_row(source, tmp_path):
    def values(table):
        if table.positions[0] == 600 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return table.columns[0].values.tolist()

    assert source.add_up(values, source.take(np.arange(9), 1), 1, "") == FRAME.n.tolist()
    assert (tmp_path / "died").exists()
