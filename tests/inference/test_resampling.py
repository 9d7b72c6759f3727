import numpy as np
import pytest
from scipy import stats

from fdiv.inference.resampling import Statistic, permutations_of, resampling_test, sign_flips


def mean_of(values):
    return Statistic(lambda labellings: [labellings @ values])


def test_permutations_against_enumeration(r):
    values = r.normal(size=12) + np.repeat([0.7, 0], 6)
    labels = np.repeat([1.0, 0.0], 6)
    exact = stats.permutation_test(np.split(values, 2), lambda x, _: x.sum(), alternative="greater").pvalue
    found = resampling_test(labels, permutations_of(labels), [mean_of(values)], r, n_resamples=20_000)
    assert found.pvalue == pytest.approx(exact, abs=0.01)


def test_sign_flips_against_the_binomial(r):
    signs = np.repeat([1.0, -1.0], [8, 3])
    found = resampling_test(np.ones(11), sign_flips(11), [mean_of(signs)], r, n_resamples=20_000)
    assert found.pvalue == pytest.approx(stats.binomtest(8, 11, alternative="greater").pvalue, abs=0.01)


@pytest.mark.parametrize("sharpness", [2, np.inf])
def test_p_values_are_uniform_whatever_the_statistics(sharpness, r):
    labels = np.repeat([1.0, 0.0], [25, 15])

    def pvalue():
        values = r.lognormal(size=40)
        skewed = Statistic(lambda each: [(each @ values**2) ** 3, -each @ values], prior_weight=1)
        statistics = [mean_of(values), skewed]
        return resampling_test(
            labels, permutations_of(labels), statistics, r, n_resamples=9, sharpness=sharpness
        ).pvalue

    ranks = np.rint([10 * pvalue() for _ in range(1500)]).astype(int)
    assert stats.chisquare(np.bincount(ranks, minlength=11)[1:]).pvalue > 0.001


def test_a_statistic_that_cannot_vary_gives_1(r):
    labels = np.repeat([1.0, 0.0], 5)
    assert resampling_test(labels, permutations_of(labels), [mean_of(np.full(10, 0.1))], r).pvalue == 1


def test_threads_change_nothing(r):
    labels, values = np.repeat([1.0, 0.0], 20), r.normal(size=40)
    one, several = (
        resampling_test(labels, permutations_of(labels), [mean_of(values)], np.random.default_rng(1), threads=threads)
        for threads in (1, 3)
    )
    assert one == several


def test_stopping_early_keeps_every_level_and_every_small_p_value(r):
    drawn = []

    def normals(count, rng):
        drawn.append(count)
        return rng.normal(size=(count, 2))

    def pvalue(observed, seed, may_stop_early):
        statistics = [Statistic(lambda each: [each[:, 0], np.abs(each[:, 1])])]
        rng = np.random.default_rng(seed)
        return resampling_test(observed, normals, statistics, rng, may_stop_early=may_stop_early).pvalue

    observed = r.normal(size=(600, 2))
    early = np.array([pvalue(each, seed, True) for seed, each in enumerate(observed)])
    assert sum(drawn) < 0.45 * 1000 * len(observed)
    assert stats.kstest(early, "uniform", alternative="greater").pvalue > 0.001
    for seed in np.flatnonzero(early < 0.15).tolist():
        in_full = pvalue(observed[seed], seed, False)
        assert in_full == (early[seed] if in_full <= 0.05 else pytest.approx(early[seed], rel=0.5))
