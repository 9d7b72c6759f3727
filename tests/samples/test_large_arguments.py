"""Functions besides `compare` take tables that are too large to hold."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fdiv
from fdiv.tables.design import sampling
from fdiv.tables.sources import source


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(source, "MOST_HELD_CELLS", 100)
    monkeypatch.setattr(source, "MOST_ROWS_ALWAYS_HELD", 10)
    monkeypatch.setattr(source, "BATCH_ROWS", 256)
    monkeypatch.setattr(sampling, "SAMPLED_ROWS", 500)


def frame(rows):
    return pd.DataFrame(rows).add_prefix("c")


def stream(rows):
    return pa.table(frame(rows)).to_reader(100)


def test_mutual_information_keeps_the_sampled_rows_paired():
    a, noise = np.random.default_rng(0).normal(size=(2, 3000))
    found = fdiv.mutual_information(stream(a), a + noise)
    assert found.value == pytest.approx(np.log(2) / 2, abs=0.1)
    assert [notice.code for notice in found.warnings] == ["subsample"]


def test_copies_are_cited_by_their_rows_in_the_whole():
    train, generated, holdout = np.random.default_rng(0).normal(size=(3, 2000, 4))
    generated[1600:] = train[:400]
    found = fdiv.copying(stream(train), stream(generated), stream(holdout))
    assert found.share == pytest.approx(0.2, abs=0.05)
    assert np.mean(found.rows == found.sources + 1600) > 0.9
    assert "subsample" in [notice.code for notice in found.warnings]


def test_log_ratio_scores_every_row():
    x, y, new = np.random.default_rng(0).normal(size=(3, 700, 2))
    comparison = fdiv.compare(frame(x[:100]), frame(y[:100] + 1))
    np.testing.assert_allclose(comparison.log_ratio(stream(new)), comparison.log_ratio(frame(new)), atol=1e-5)


def test_a_profile_has_no_rows_to_have_been_copied():
    x, y, holdout = map(frame, np.random.default_rng(0).normal(size=(3, 100, 2)))
    with pytest.raises(fdiv.InputError, match="needs the rows of both samples"):
        fdiv.report.compare_samples([fdiv.profile(x), y], holdout=holdout)
