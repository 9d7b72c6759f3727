"""Sets as they come: rows that follow one another, and columns that describe a whole set."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import chi2_contingency, f_oneway, rankdata, spearmanr

import fdiv
from fdiv.io.opening import hold_tables
from fdiv.sets.sketching.sketches import prepare
from fdiv.tables.design.of_sets import SetMemory


def series(r, rows, columns, correlation=0.9):
    shocks = r.normal(size=(rows, columns))
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks, axis=0)


def prepared(sets):
    return prepare(hold_tables(sets, "sets"), "keep")


def correlation_times(sets):
    ready = prepared(sets)
    return np.array([len(each) for each in sets]) / SetMemory.fit(ready).effective_rows(ready.samples)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_the_correlation_time_of_short_and_long_series(correlation, r):
    sets = [series(r, rows, 3, correlation) + r.normal(0, 3, 3) for rows in r.integers(30, 400, 30)]
    np.testing.assert_allclose(correlation_times(sets), (1 + correlation) / (1 - correlation), rtol=0.1)


def test_each_set_has_its_own_memory_where_they_differ(r):
    times = correlation_times([series(r, 300, 3, correlation) for correlation in [0, 0.8] * 8])
    assert times[::2].max() < 1.3 < 6 < times[1::2].min()


def test_sorted_rows_units_and_gaps_make_no_memory(r):
    sets = r.normal(size=(10, 100, 2))
    sets[:, :, 0].sort()
    sets[:, ::7, 1] = np.nan
    np.testing.assert_array_equal(correlation_times(sets * 1e200), 1)


def test_series_of_one_law_make_one_cluster_and_two_laws_two(r):
    sets = [series(r, rows, 3) for rows in r.integers(40, 200, 30)]
    with pytest.warns(fdiv.FdivWarning, match="one population"):
        model = fdiv.SetClustering().fit(sets)
    assert (model.n_clusters_, round(model.design_.design_effect / 19)) == (1, 1)
    truth = np.arange(30) % 2
    np.testing.assert_array_equal(fdiv.SetClustering().fit_predict([*map(np.add, sets, 2 * truth)]), truth)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_outlier_scores_do_not_follow_length(correlation, r):
    lengths = np.append(r.integers(30, 200, 29), 200)
    sets = [series(r, rows, 3, correlation) for rows in lengths]
    sets[-1] += 1.3
    scores = fdiv.outlier_scores(sets)
    assert abs(spearmanr(scores[:-1], lengths[:-1]).statistic) < 0.3
    assert scores.argmax() == 29


def test_a_shift_in_one_column_of_many_is_odd_but_not_in_a_small_cluster(r):
    sets = r.normal(size=(30, 100, 20))
    sets[0, :, 0] += 0.8
    assert fdiv.outlier_scores(sets).argmax() == 0
    sets = r.normal(size=(80, 20, 2))
    sets[:7, :, 0] += 10
    assert np.median(fdiv.outlier_scores(sets)[:7]) < 1.3


def test_a_new_set_is_not_odd_for_its_length(r):
    scores = fdiv.outlier_scores([r.normal(size=(rows, 3)) for rows in (20, 2000)], r.normal(size=(12, 150, 3)))
    np.testing.assert_allclose(scores, 1, atol=0.25)


@pytest.mark.parametrize("kind", ["every column", "one column", "correlation", "with length"])
def test_clusters_that_differ_only_in_their_covariance(kind, r):
    mix = np.eye(10)
    if kind == "correlation":
        mix[:2, 1] = 0.7, np.sqrt(1 - 0.7**2)
    else:
        mix[0 if kind == "one column" else slice(None)] *= 2 if kind == "one column" else 1.3
    truth = np.arange(12) % 2
    rows = np.where(truth & (kind == "with length"), 100, 200)
    sets = [r.normal(size=(n, 10)) @ (mix if each else np.eye(10)) for n, each in zip(rows, truth, strict=True)]
    np.testing.assert_array_equal(fdiv.SetClustering().fit_predict(sets), truth)


@pytest.mark.parametrize("method", ["auto", "nn-risk", "codebook"])
def test_columns_that_describe_the_sets_stay_out_of_the_distance(method, r):
    truth = np.repeat([0, 1], 6)
    facts = pd.DataFrame({"site": list("pqr") * 4, "age": r.normal(40 + 30 * truth, 5)})
    plain = [pd.DataFrame({"value": r.normal(2 * each, 1, 50)}) for each in truth]
    sets = [rows.assign(**facts.iloc[i]) for i, rows in enumerate(plain)]
    with pytest.warns(fdiv.FdivWarning, match="'site', 'age': it never varies within a set"):
        model = fdiv.SetClustering(2, method=method).fit(sets)
    np.testing.assert_array_equal(model.distances_, fdiv.SetClustering(2, method=method).fit(plain).distances_)
    np.testing.assert_array_equal(model.labels_, truth)
    assert model.design_.set_aside == {"site": "describes the set", "age": "describes the set"}

    site, age = model.descriptors_.values()
    assert site.explained == pytest.approx(chi2_contingency(pd.crosstab(facts.site, truth)).statistic / 24)
    ratio = f_oneway(*rankdata(facts.age).reshape(2, 6)).statistic
    assert age.explained == pytest.approx(ratio / (ratio + 10))
    assert age.pvalue < 0.02 < 0.5 < site.pvalue


def test_they_stay_in_when_there_is_nothing_else_and_in_the_papers_matrix(r):
    assert not prepared([np.full((5, 2), level) for level in (0.0, 1.0)]).notices
    sets = [np.c_[r.normal(size=30), np.full(30, site)] for site in (0, 0, 0, 1)]
    matrix = fdiv.pairwise(sets, divergence="js")
    assert matrix[0, 1] < 0.3 < matrix[0, 3]


CLOCKS = {
    "frames": ("x", lambda rows, _: np.arange(rows)),
    "a frame twice": ("x", lambda rows, _: np.r_[0, np.arange(rows - 1)]),
    "counting down, and wrapping": ("x", lambda rows, _: -np.arange(rows) % 32),
    "rounded seconds, with a gap": ("x", lambda rows, _: np.delete(np.arange(rows + 1) / 30, 5).round(3)),
    "dates": ("x", lambda rows, r: np.datetime64("2024-01-01") + np.sort(r.integers(10**6, size=rows)).astype("m8[s]")),
    "irregular": ("Acquisition Time", lambda rows, r: r.exponential(size=rows).cumsum()),
    "whole seconds": ("t", lambda rows, _: 17 * 10**8 + np.arange(rows) // 10),
    "ids with gaps": ("id", lambda rows, r: np.sort(r.choice(300, rows, replace=False))),
}


def with_column(name, values, r):
    return prepared([pd.DataFrame({name: values(n, r), "u": r.normal(size=n)}) for n in (20, 30, 60, 90)])


@pytest.mark.parametrize("kind", CLOCKS)
def test_a_clock_would_part_sets_by_their_length(kind, r):
    assert with_column(*CLOCKS[kind], r).schema.used == [1]


@pytest.mark.parametrize(
    ("name", "values", "notices"),
    [
        ("price", lambda rows, r: np.sort(r.normal(size=rows)), ["possible-clock"]),
        ("time", lambda rows, r: r.exponential(size=rows), []),
        ("t", lambda rows, _: np.linspace(0, 1, rows), []),
        ("y", lambda rows, r: np.sort(r.integers(9, size=rows)), []),
    ],
    ids=["sorted", "a measured time", "the same axis", "a picture's lines"],
)
def test_what_is_no_clock_stays(name, values, notices, r):
    ready = with_column(name, values, r)
    assert (ready.schema.used, [each.code for each in ready.notices]) == ([0, 1], notices)
