"""Bins and counts, against plain twins and by their laws."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fdiv
from fdiv.profiles.binning.binning import Binning
from fdiv.profiles.binning.bins import bin_column
from fdiv.profiles.binning.cuts import located
from fdiv.profiles.binning.grid import Grid, Residuals
from fdiv.profiles.counts import Counts, Parts
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.rows import Rows

ROWS = 400


@pytest.fixture(scope="module")
def typed():
    r = np.random.default_rng(0)
    net = r.lognormal(size=ROWS)
    table = pd.DataFrame({"net": net, "gross": 1.2 * net + r.normal(0, 0.01, ROWS), "shop": r.choice([*"abc"], ROWS)})
    table = table.mask(r.random(table.shape) < 0.05)
    return fdiv.compare(table[:150], table[150:])._answers.pair.typed


@pytest.fixture(scope="module")
def bins(typed):
    features = Binning.fit(typed, np.random.default_rng(0), threads=1).features
    assert {each.role for each in features} == {"value", "relation"}
    return features


def assert_same(first, second):
    for own, others in zip(first.counts, second.counts, strict=True):
        np.testing.assert_allclose(own, others)


@given(arrays(float, st.integers(2, 700), elements=st.floats(-1e300, 1e300, allow_subnormal=False) | st.just(np.nan)))
def test_bins_keep_the_order_and_count_every_row(values):
    own = bin_column(Field("u"), 0, values)[0]
    codes, present = Rows(values[:, None])[own], ~np.isnan(values)
    assert (codes[~present] == own.size - 1).all()
    assert (np.diff(codes[present][np.argsort(values[present])].astype(int)) >= 0).all()
    assert not present.any() or np.array_equal(np.bincount(codes, minlength=own.size), own.counts)


def test_counts_against_a_loop_over_rows(typed, bins, r):
    parts = Parts(3, r.integers(3, size=ROWS), r.random(ROWS))
    for each, counts in zip(bins, Counts.of(typed, bins, parts).counts, strict=True):
        plain = Counter()
        for number in range(ROWS):
            (code,) = each(Rows(typed.take(np.array([number]))))
            plain[parts.of_rows[number], code] += parts.weights[number]
        assert {cell: counts[cell] for cell in zip(*counts.nonzero(), strict=True)} == pytest.approx(plain)


@given(st.integers(1, ROWS - 1), st.integers(0, 100))
def test_counts_add(typed, bins, cut, seed):
    first, second = np.split(np.random.default_rng(seed).permutation(ROWS), [cut])
    added = Counts.of(typed, bins, Parts(), first) + Counts.of(typed, bins, Parts(), second)
    assert_same(added, Counts.of(typed, bins, Parts()))


@given(st.integers(7, 2 * ROWS), st.integers(1, 3))
def test_batching_changes_nothing(typed, bins, batch_rows, threads):
    parts = Parts(4, np.arange(ROWS) % 4)
    assert_same(Counts.of(typed, bins, parts, batch_rows=batch_rows, threads=threads), Counts.of(typed, bins, parts))


def test_counts_with_other_bins_do_not_add(typed, bins):
    with pytest.raises(ValueError, match="same bins"):
        Counts.of(typed, bins[:1], Parts()) + Counts.of(typed, bins[1:2], Parts())


def test_bins_are_plain_data(typed, bins):
    assert_same(Counts.of(typed, pickle.loads(pickle.dumps(bins)), Parts()), Counts.of(typed, bins, Parts()))


def test_sums_over_bins(r):
    values = r.normal(size=(500, 3)).round(1)
    features = [bin_column(Field(i), i, column)[0] for i, column in enumerate(values.T)]
    codes, residuals = np.array([Rows(values)[each] for each in features]), r.normal(size=500)
    plain = [np.bincount(own, residuals, each.size) for own, each in zip(codes, features, strict=True)]
    np.testing.assert_allclose(Grid(features, codes).sums(Residuals(residuals, residuals**2))[0], np.concatenate(plain))


@pytest.mark.parametrize("edges", [0, 1, 7, 200])
def test_values_are_located_as_by_numpy(edges, r):
    cuts = np.sort(r.normal(size=edges))
    values = np.concatenate([r.normal(size=600), cuts, [-np.inf, np.inf, np.nan]])
    np.testing.assert_array_equal(located(values, cuts, -1), [*cuts.searchsorted(values[:-1]), -1])


def test_the_best_pair_is_the_one_whose_joint_table_holds_the_residuals(r):
    values = r.integers(2, size=(2000, 11)).astype(float)
    features = [bin_column(Field(place), place, column)[0] for place, column in enumerate(values.T)]
    grid = Grid(features, np.array([Rows(values)[each] for each in features]))
    targets = (r.random(2000) < np.where(values[:, 3] == values[:, 9], 0.6, 0.4)).astype(float)
    assert grid.best_pairs(Residuals.of_one_chance(targets, np.ones(2000)), np.arange(11), 1) == [(3, 9)]
