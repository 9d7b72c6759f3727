import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fdiv
from fdiv.tables.typed import TypedRows
from fdiv.tables.values.frames import as_table

VALUES = np.random.default_rng(0).normal(size=(100, 3))


@pytest.fixture(scope="module")
def typed():
    return fdiv.compare(VALUES[:30], VALUES[30:])._answers.pair.typed


@given(st.lists(st.integers(0, 99), min_size=1), st.integers(1, 120), st.integers(1, 3))
def test_batches_hold_the_rows_asked_for_in_order(typed, numbers, batch_rows, threads):
    batches = list(
        typed.over_batches(
            lambda rows, own: (rows.typed, own), np.array(numbers), threads=threads, batch_rows=batch_rows
        )
    )
    assert max(len(own) for _, own in batches) <= batch_rows
    assert np.concatenate([own for _, own in batches]).tolist() == numbers
    np.testing.assert_array_equal(np.vstack([typed for typed, _ in batches]), VALUES[numbers])


def test_a_sample_takes_each_row_equally_often(typed, r):
    drawn = np.array([typed.sample(35, r) for _ in range(2000)])
    assert (np.diff(drawn) > 0).all()
    shares = np.bincount(drawn.ravel()) / 2000
    np.testing.assert_allclose(shares, [1] * 30 + [0.5] * 70, atol=0.05)


def test_new_rows_take_the_schema(typed):
    new = TypedRows.of(as_table(VALUES[:5] + 1, "rows"), typed.schema)
    np.testing.assert_array_equal(new.column(2), VALUES[:5, 2] + 1)
    with pytest.raises(fdiv.InputError, match="column"):
        TypedRows.of(as_table(VALUES[:, :2], "rows"), typed.schema)
