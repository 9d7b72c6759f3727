"""A profile's counts, against plain twins and by their laws."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fdiv
from fdiv.profiles.layout.edges import Scale
from fdiv.profiles.layout.parting import doublings_needed
from fdiv.tables.values.hashing import hash_fractions

ROWS = 1500


@pytest.fixture(scope="module")
def table(orders):
    return orders(ROWS, 0)


@pytest.fixture(scope="module")
def whole(table):
    return fdiv.profile(table)


def assert_same_counts(first, second):
    for name, own in vars(first._census).items():
        if name != "if_no_groups":
            np.testing.assert_allclose(own, getattr(second._census, name), rtol=1e-9, atol=1e-9, err_msg=name)


def counts_of(profile, bins):
    layout = profile._layout
    start = sum(each.size for each in layout.by_part[: layout.by_part.index(bins)])
    return profile._census.by_part[:, start : start + bins.size]


def column_of(profile, name):
    return next(each for each in profile._layout.columns if each.field.name == name)


def test_counts_against_pandas(table, whole):
    rating, town, items = (column_of(whole, name) for name in ("rating", "town", "items"))
    stretches = pd.cut(table.rating, [-np.inf, *rating.scale.cuts, np.inf]).value_counts(sort=False).tolist()
    assert counts_of(whole, rating.own).sum(axis=0).tolist() == [*stretches, table.rating.isna().sum()]
    words = dict(zip(town.own.labels, counts_of(whole, town.own).sum(axis=0), strict=False))
    assert words == table.town.value_counts().to_dict()
    numbers = dict(zip(items.by_part[1].labels, counts_of(whole, items.by_part[1]).sum(axis=0), strict=False))
    assert numbers == {value: rows for value, rows in table["items"].value_counts().items() if rows >= 5}
    # 62.5 days in at most 48 parts are runs of two days, counted from 1970.
    days = (table.created_at - pd.Timestamp(0)).dt.days
    assert whole._census.rows.tolist() == table.groupby(days // 2).size().tolist()


def test_a_pair_against_a_cross_table(table, whole):
    layout = whole._layout
    names = [layout.columns[place].field.name for place in layout.plain]
    number = layout.pairs.tolist().index([names.index("rating"), names.index("town")])
    plain = pd.crosstab(table.rating.isna(), table.town)[list(column_of(whole, "town").field.words)]
    counted = whole._census.pairs[number][:, :4]
    assert [counted[:-1].sum(axis=0).tolist(), counted[-1].tolist()] == plain.to_numpy().tolist()


@settings(max_examples=8)
@given(st.lists(st.integers(1, ROWS - 1), min_size=1, max_size=3, unique=True), st.booleans())
def test_profiles_of_parts_add_up(table, whole, cuts, is_shuffled):
    rows = np.random.default_rng(cuts[0]).permutation(ROWS) if is_shuffled else np.arange(ROWS)
    added = sum(fdiv.profile(table.iloc[part], like=whole) for part in np.split(rows, sorted(cuts)))
    assert added.rows == ROWS
    assert_same_counts(added, whole)


def test_profiles_of_groups_add_up_though_the_parts_share_groups(visits):
    table = visits(300, 0)
    whole = fdiv.profile(table)
    assert whole._layout.parting.by == "groups"
    assert_same_counts(fdiv.profile(table[:700], like=whole) + fdiv.profile(table[700:], like=whole), whole)


def test_rows_in_order_stay_in_order_when_added(r):
    x = r.normal(size=(2048, 2))
    whole = fdiv.profile(x)
    assert_same_counts(fdiv.profile(x[:1024], like=whole) + fdiv.profile(x[1024:], like=whole), whole)


@pytest.mark.parametrize("batch_rows", [97, 1000])
def test_batching_changes_nothing(table, whole, batch_rows, small_is_large, monkeypatch):
    monkeypatch.setattr("fdiv.tables.sources.source.BATCH_ROWS", batch_rows)
    assert_same_counts(fdiv.profile(pa.table(table).to_reader(batch_rows), like=whole), whole)


def test_profiles_with_other_bins_are_refused(table, whole):
    other = fdiv.profile(table[:700])
    with pytest.raises(fdiv.InputError, match=r"same bins add up.*like="):
        whole + other
    with pytest.raises(fdiv.InputError, match=r"same bins can be compared.*like="):
        fdiv.compare(whole, other)


def test_kept_rows_of_a_sum_are_in_proportion(r):
    first = fdiv.profile(pd.DataFrame({"amount": r.normal(size=900)}), keep_rows=100)
    second = fdiv.profile(pd.DataFrame({"amount": r.normal(99, size=300)}), like=first, keep_rows=100)
    amounts = (first + second)._kept["amount"].to_numpy()
    assert (len(amounts), np.count_nonzero(amounts > 50)) == (100, 25)


def test_it_pickles(whole):
    assert_same_counts(pickle.loads(pickle.dumps(whole)), whole)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"keep_rows": -1}, "keep_rows"), ({"like": 3}, "like"), ({"groups": ([1] * 9, [2] * 9)}, "name a column")],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.profile(np.arange(9) / 7, **arguments)


def test_a_fault_is_refused_with_its_row(whole, table):
    with pytest.raises(fdiv.InputError, match=r"infinite value in column 'size', at row index 1200"):
        fdiv.profile(table.assign(size=table["size"].mask(table.index == 1200, np.inf)), like=whole)


@given(arrays(float, st.integers(0, 300), elements=st.floats(allow_infinity=False)))
def test_edges_rise_whatever_the_values(values):
    cuts = Scale.of(values, 16).cuts
    assert np.isfinite(cuts).all()
    assert (np.diff(cuts) >= 0).all()


def test_either_precision_falls_in_the_same_bin(r):
    values = r.integers(1, 30, 2000) / 10
    cuts = Scale.of(values, 64).cuts
    assert np.array_equal(cuts.searchsorted(values), cuts.searchsorted(values.astype(np.float32)))
    assert len(np.unique(cuts.searchsorted(values))) == 29


@given(st.sets(st.integers(-(2**40), 2**40), min_size=1, max_size=40), st.integers(2, 12))
def test_doublings_against_trying_each(cells, most):
    fewest = next(times for times in range(64) if len({cell >> times for cell in cells}) <= most)
    assert doublings_needed(np.array(sorted(cells)), most) == fewest


def test_hashes_are_even_and_depend_on_the_word_alone():
    words = [f"user {number}" for number in range(10_000)]
    fractions = hash_fractions(np.arange(10_000.0), words)
    assert np.abs(np.sort(fractions) - np.arange(10_000) / 10_000).max() < 0.02
    assert hash_fractions(np.array([1.0, np.nan]), ["é", words[5000]])[0] == fractions[5000]
