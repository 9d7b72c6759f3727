"""`group_test`, its batches and trends, and its regions."""

import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.profiles.binning.binning import codes_of
from fdiv.profiles.binning.bins import bin_column
from fdiv.samples.explaining.conditions import meets_rule
from fdiv.sets.groups.boxes import best_box
from fdiv.sets.groups.contrasts import Contrasts
from fdiv.sets.groups.labels import Given, Labels
from fdiv.sets.groups.thinning import _thinned
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.rows import Rows
from tests.sets.test_memory import series


def varying(r, means, sizes=40, spread=0.3):
    sizes = np.broadcast_to(sizes, len(means))
    return [r.normal(r.normal(mean, spread, 3), 1, (size, 3)) for mean, size in zip(means, sizes, strict=True)]


def codes(result):
    return [notice.code for notice in result.warnings]


def contrasts_of(labels, given=None, variances=None):
    count = len(labels)
    variances = np.ones(count) if variances is None else variances
    return Contrasts(Labels.of(labels, [], count, None), Given.of(given, [], count), variances)


def test_the_group_test_sees_laws_and_not_sizes(r):
    labels = np.repeat(["a", "b"], 8)
    sizes = np.where(labels == "a", 20, 60)
    nulls = [fdiv.group_test(varying(r, [0] * 16, sizes, 0), labels, n_resamples=99).pvalue for _ in range(12)]
    assert np.median(nulls) > 0.2
    assert fdiv.group_test(varying(r, labels == "a", sizes), labels).pvalue <= 0.005


def test_the_group_test_ties_labellings_that_swap_whole_groups(r):
    """Six sets split into two threes in ten ways, so the clearest split has a p-value of a tenth."""
    result = fdiv.group_test(varying(r, [0, 0, 0, 5, 5, 5]), list("aaabbb"), n_resamples=9999)
    assert result.pvalue == pytest.approx(0.1, abs=0.012)


def test_the_group_test_depends_on_its_seed_and_not_on_threads(r):
    sets = varying(r, [0] * 12)
    labels = np.repeat([0, 1], 6)
    one, other = (fdiv.group_test(sets, labels, rng=1, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one == other != fdiv.group_test(sets, labels, rng=2)


@pytest.mark.parametrize(
    ("labels", "message"),
    [("aab", "each of the 4"), ("aaaa", "two or more"), ("abcd", "shared"), ([1, 1, 2, None], "3")],
)
def test_bad_labels(labels, message, r):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.group_test(varying(r, [0] * 4), list(labels))


def test_several_small_groups_can_reach_a_small_pvalue(r):
    """One labelling in nine keeps some pair together, and only one in 945 keeps all five."""
    labels = np.arange(10) // 2
    assert fdiv.group_test(varying(r, r.normal(0, 3, (5, 3))[labels], spread=0), labels).pvalue <= 0.01


def test_long_series_do_not_differ_from_short_ones(r):
    labels = np.repeat([0, 1], 8)
    cohorts = ([series(r, 300 if label else 30, 2) for label in labels] for _ in range(10))
    assert np.median([fdiv.group_test(sets, labels, n_resamples=99).pvalue for sets in cohorts]) > 0.2


def test_a_series_is_thinned_to_one_stretch_in_which_every_row_is_as_likely(r):
    sample = Sample("x", np.arange(10.0)[None])
    kept = np.array([_thinned(sample, 4, True, r).kept for _ in range(2000)])
    assert ((kept != np.roll(kept, 1, axis=1)).sum(axis=1) == 2).all()
    np.testing.assert_allclose(kept.mean(axis=0), 0.4, atol=0.04)


@pytest.mark.parametrize("mix", [[[1.4, 0], [0, 1.4]], [[1, 0.6], [0, 0.8]]], ids=["spread", "correlation"])
def test_groups_that_differ_only_in_their_covariance(mix, r):
    labels = np.arange(16) % 2
    sets = [r.normal(size=(60, 2)) @ (mix if label else np.eye(2)) + r.normal(0, 0.3, 2) for label in labels]
    assert fdiv.group_test(sets, labels).pvalue <= 0.01


class TestGiven:
    BATCH = np.repeat([0, 1], 10)
    LABELS = np.where(np.arange(20) % 10 < 8, BATCH, 1 - BATCH)

    def test_a_batch_is_no_effect_and_hides_none(self, r):
        sets = varying(r, 2 * self.BATCH, spread=0.1)
        assert fdiv.group_test(sets, self.LABELS).pvalue <= 0.05
        assert fdiv.group_test(sets, self.LABELS, given=self.BATCH).pvalue > 0.1
        moved = [each + np.array([label, 0, 0]) for each, label in zip(sets, self.LABELS, strict=True)]
        assert fdiv.group_test(moved, self.LABELS, given=self.BATCH).pvalue <= 0.01

    def test_a_covariate_is_no_effect(self, r):
        labels = np.arange(24) % 2
        ages = r.normal(40 + 20 * labels, 8)
        sets = varying(r, ages / 20, spread=0.05)
        assert fdiv.group_test(sets, labels).pvalue <= 0.01
        assert fdiv.group_test(sets, labels, given=pd.DataFrame({"age": ages, "sex": list("ffmm") * 6})).pvalue > 0.1

    def test_six_pairs_reach_two_in_sixty_four(self, r):
        pairs, labels = np.arange(12) // 2, np.arange(12) % 2
        sets = varying(r, r.normal(0, 2, 6)[pairs] + 0.7 * labels, 100, spread=0)
        assert fdiv.group_test(sets, labels).pvalue > 0.1
        paired = fdiv.group_test(sets, labels, given=pairs, n_resamples=4999)
        assert paired.pvalue == pytest.approx(2 / 64, abs=0.008)

    def test_values_are_matched_to_named_sets(self, r):
        names = [f"s{i}" for i in range(20)]
        sets = dict(zip(names, varying(r, self.LABELS), strict=True))
        facts = pd.DataFrame({"label": self.LABELS, "batch": self.BATCH}, index=names).sample(frac=1, random_state=0)
        expected = fdiv.group_test(sets, self.LABELS, given=self.BATCH)
        assert fdiv.group_test(sets, facts.label, given=facts[["batch"]]) == expected
        assert fdiv.group_test(sets, facts.label.to_dict(), given=facts.batch.to_dict()) == expected

    def test_a_batch_left_among_the_columns_is_named(self, r):
        sets = [np.c_[each, np.full(40, batch)] for each, batch in zip(varying(r, 3 * self.BATCH), self.BATCH)]  # noqa: B905
        assert codes(fdiv.group_test(sets, self.LABELS)) == ["describes-sets", "possible-batch"]
        assert codes(fdiv.group_test(sets, self.LABELS, given=self.BATCH)) == ["describes-sets"]

    @pytest.mark.parametrize(
        ("given", "message"),
        [("xxxyyy", "follow from"), ("uvwxyz", "follow from"), ("xy", "each of the 6"), ([1, 2, None] * 2, "set 2")],
    )
    def test_refusals(self, given, message, r):
        with pytest.raises(fdiv.InputError, match=message):
            fdiv.group_test(varying(r, [0] * 6), list("aaabbb"), given=list(given))

    def test_a_contrast_gives_the_coefficient_of_weighted_least_squares(self, r):
        ages, values, variances = r.normal(size=20), r.normal(size=(20, 1)), r.uniform(1, 5, 20)
        contrasts = contrasts_of(self.LABELS, np.c_[self.BATCH, ages], variances)
        terms = np.c_[self.LABELS, np.ones(20), self.BATCH, ages, ages**2] / np.sqrt(variances)[:, None]
        expected = np.linalg.lstsq(terms, values / np.sqrt(variances)[:, None])[0][0]
        effect, of_labels = (contrasts.observed[0] @ contrasts.residuals(each) for each in (values, np.c_[self.LABELS]))
        assert effect / of_labels == pytest.approx(expected)

    def test_each_sets_variance_is_recovered_from_the_residuals(self, r):
        contrasts = contrasts_of(self.LABELS, self.BATCH)
        variances = r.uniform(1, 20, 20)
        expected_squares = contrasts.residuals(np.eye(20)) ** 2 @ variances
        np.testing.assert_allclose(contrasts.variances(expected_squares), variances, rtol=1e-3)

    def test_the_least_pvalue_against_enumeration(self):
        strata = np.array([0, 0, 0, 0, 1, 1, 1])
        for labels in ([0, 0, 1, 1, 0, 0, 1], [0, 0, 1, 1, 1, 1, 1]):
            chosen = [combinations(np.flatnonzero(strata == s), sum(np.compress(strata == s, labels))) for s in (0, 1)]
            labellings = [np.isin(range(7), sum(each, ())) for each in product(*chosen)]
            residuals = contrasts_of(labels, strata).residuals(np.array(labellings, float).T).T
            distinct = {tuple(np.outer(each, each).round(9).ravel() + 0.0) for each in residuals}
            assert contrasts_of(labels, strata).least_pvalue == pytest.approx(1 / len(distinct))


@pytest.mark.parametrize(
    ("labels", "trend", "expected"),
    [
        ([1.0, 2.0, 3.0] * 2, None, True),
        ([1, 2, 3] * 2, None, False),
        ([1, 2, 3] * 2, True, True),
        ([1.0, 2.0, 3.0] * 2, False, False),
        ([31, 45, 45, 52, 60, 77], None, True),
        ([0.0, 1.0] * 3, None, False),
        (list("abc") * 2, None, False),
    ],
)
def test_what_is_a_trend(labels, trend, expected):
    assert Labels.of(labels, [], 6, trend).is_trend is expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([1, 1, 2, 2, 3, 3, 4, 5, 6, 6], "6 batches"),
        ([31, 31, 45, 52, 60, 77, 20, 25, 28, 33], "a covariate"),
        (pd.Categorical([1, 1, 2, 3, 4, 5, 6, 7, 8, 9]), "9 batches"),
        (list("1123456789"), "9 batches"),
    ],
)
def test_what_is_a_batch(given, expected):
    assert [*Given.of(given, [], 10).readings.values()] == [expected]


@pytest.mark.parametrize(
    ("labels", "message"), [(["ctl", "Ctl ", "trt", "trt"], "only in case"), ([25, 31, 44, 52], "trend=True")]
)
def test_labels_that_may_mean_something_else(labels, message, r):
    assert message in fdiv.group_test(varying(r, [0] * 8, 10), labels * 2, n_resamples=9).warnings[-1]


def test_words_make_no_trend():
    with pytest.raises(fdiv.InputError, match="labels that are numbers"):
        Labels.of(list("abcabc"), [], 6, True)


def cohort(r, shares, rows=400):
    """Two large populations, and a rare one in which `a` is high and `b` is low."""
    centres = np.array([[0, 0, 0], [7, 7, 0], [7, -1, 0]])
    kinds = [r.choice(3, rows, p=[0.6 - share, 0.4, share]) for share in shares]
    return [pd.DataFrame(r.normal(centres[each]), columns=list("abc")) for each in kinds], np.concatenate(kinds) == 2


class TestRegions:
    def test_a_rare_population_that_grew(self, r):
        labels = ["well"] * 7 + ["ill"] * 7
        sets, is_rare = cohort(r, [0.02] * 7 + [0.08] * 7)
        result = fdiv.group_test(sets, labels)
        region = pickle.loads(pickle.dumps(result)).regions[0]
        holds = region.contains(pd.concat(sets)[["c", "b", "a"]])
        assert min(is_rare[holds].mean(), holds[is_rare].mean()) > 0.9
        assert (set(region.columns), region.label, region.baseline) == ({"a", "b"}, "ill", "well")
        np.testing.assert_array_equal(holds, pd.concat(sets).eval(region.rule.replace("≤", "<=")))

        shares = holds.reshape(14, -1).mean(axis=1)
        np.testing.assert_allclose(region.shares, shares)
        assert region.fold_change == pytest.approx(shares[7:].mean() / shares[:7].mean(), rel=0.01)
        assert result.pvalue <= region.pvalue <= 0.01

    def test_a_large_change_is_told_by_the_population_and_not_by_the_rest(self, r):
        sets, is_rare = cohort(r, [0.1] * 6 + [0.3] * 6, 150)
        holds = fdiv.group_test(sets, np.repeat([0, 1], 6)).regions[0].contains(pd.concat(sets))
        assert np.mean(holds == is_rare) > 0.98

    def test_a_population_that_one_group_lacks(self):
        sets = [[0] * 40 + [1] * extra for extra in (0, 0, 0, 0, 0, 9, 10, 11, 12, 9)]
        region = fdiv.group_test(sets, list("aaaaabbbbb")).regions[0]
        assert (region.baseline_share, region.fold_change) == (0, np.inf)

    def test_a_population_that_shrinks_with_age(self, r):
        ages = np.linspace(20, 80, 14)
        result = fdiv.group_test(cohort(r, 0.15 / 5 ** ((ages - 20) / 60))[0], ages)
        region = result.regions[0]
        assert (result.is_trend, region.baseline, region.label) == (True, 20, 80)
        assert region.fold_change == pytest.approx(1 / 5, rel=0.3)

    def test_one_group_among_three_and_a_category(self, r):
        labels = list("abc") * 5
        chances = [[0.5, 0.45, 0.05] if label != "b" else [0.35, 0.35, 0.3] for label in labels]
        sets = [pd.DataFrame({"kind": r.choice(["T", "B", "NK"], 100, p=p), "u": r.normal(size=100)}) for p in chances]
        region = fdiv.group_test(sets, labels).regions[0]
        assert (region.rule, region.label, region.baseline) == ("kind is ‘NK’", "b", None)

    def test_the_fold_change_allows_for_the_batch(self, r):
        batch, labels = TestGiven.BATCH, TestGiven.LABELS
        sets, _ = cohort(r, 0.04 * 3**batch * 2**labels)
        assert fdiv.group_test(sets, labels, given=batch).regions[0].fold_change == pytest.approx(2, rel=0.2)

    def test_three_sets_a_side_give_leads_and_say_so(self, r):
        result = fdiv.group_test(cohort(r, [0.02] * 3 + [0.2] * 3)[0], list("aaabbb"))
        assert "cannot fall below about 0.1" in result.warnings[0]
        assert result.regions[0].pvalue == pytest.approx(0.1, abs=0.03)

    def test_none_where_nothing_differs(self, r):
        assert fdiv.group_test(cohort(r, [0.05] * 10, 100)[0], np.arange(10) % 2).regions == ()

    def test_a_box_is_recovered_and_idle_columns_stay_out(self, r):
        rows = r.integers(0, 10, (3000, 4)).astype(float)
        is_member = (rows[:, 0] > 6) & (rows[:, 2] >= 3) & (rows[:, 2] <= 5)
        features = [bin_column(Field(place), place, rows[:, place])[0] for place in range(4)]
        rule = best_box(features, codes_of(features, Rows(rows)), is_member)
        assert {bins.columns[0] for bins in rule} == {0, 2}
        np.testing.assert_array_equal(meets_rule(rule, Rows(rows)), is_member)


@pytest.mark.parametrize("sets", [np.ones((8, 5, 2)), [np.arange(6.0)] * 8], ids=["constant", "copies"])
def test_equal_sets_do_not_differ(sets):
    result = fdiv.group_test(sets, np.arange(8) % 2)
    assert (result.pvalue, result.regions) == (1, ())
