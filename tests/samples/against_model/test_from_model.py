"""A sample against a model, against the closed forms of the laws that made both."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import fdiv
from fdiv.samples.against_model.drawing import draw_count

norm = stats.norm


@dataclass
class Normal:
    constant: float = 0.0

    def sample(self, n, rng):
        return rng.normal(size=n)

    def log_density(self, x):
        return norm.logpdf(x) + self.constant


class Shop:
    def sample(self, n, rng):
        return pd.DataFrame({"size": rng.choice(["S", "L"], n), "price": rng.normal(50, 5, n)})

    def log_density(self, x):
        return norm.logpdf(x["price"], 50, 5) - math.log(2)


def codes(result):
    return [each.code for each in result.warnings]


def covers(result, truth):
    low, high = result.confidence_interval(0.99)
    return low <= truth <= high


def pvalue(x, model, **options):
    return fdiv.two_sample_test(x, model, n_resamples=99, **options).pvalue


def test_every_answer_names_the_column_that_moved(r, tmp_path):
    x = pd.DataFrame(r.normal([0, 1], size=(150, 2)), columns=["height", "weight"])
    comparison = fdiv.compare(x, stats.multivariate_normal(np.zeros(2)))
    assert covers(comparison.estimate("kl"), 0.5)
    assert comparison.test(n_resamples=99).pvalue == 0.01
    assert next(iter(comparison.changes())) == next(iter(comparison.explain().shares)) == "weight"
    assert comparison.changes()["weight"].effect.value == pytest.approx(-1, abs=0.25)
    assert pickle.loads(pickle.dumps(comparison)).estimate("kl") == comparison.estimate("kl")
    comparison.report(tmp_path / "page.html")
    assert "drawn from the model" in (tmp_path / "page.html").read_text()


def test_the_model_may_be_on_either_side(r):
    x = r.normal(0, 0.5, 200)
    assert covers(fdiv.estimate(x, norm()), fdiv.exact(norm(0, 0.5), norm()))
    assert covers(fdiv.estimate(norm(), x, "reverse-kl"), fdiv.exact(norm(0, 0.5), norm()))


@pytest.mark.parametrize(
    ("law", "model"), [(norm(7), norm()), (stats.poisson(40), stats.poisson(5)), (norm(7), Normal())]
)
def test_the_density_gives_a_kl_that_draws_cannot_reach(law, model, r):
    truth = float(fdiv.exact(law, norm() if isinstance(model, Normal) else model))
    x = law.rvs(100, random_state=r)
    for result in (fdiv.estimate(x, model), fdiv.estimate(model, x, "reverse-kl")):
        assert covers(result, truth)
        assert result.confidence_interval()[1] < 1.25 * truth
        assert codes(result) == ["far-rows"]


def test_the_other_direction_stays_a_lower_bound(r):
    result = fdiv.estimate(r.normal(7, 1, 100), norm(), "reverse-kl")
    assert "little-overlap" in codes(result)
    assert result.confidence_interval()[1] == math.inf


@pytest.mark.parametrize("constant", [-40, 40])
def test_a_density_that_lacks_its_constant_changes_no_value(constant, r):
    x = r.normal(3, 1, 100)
    result = fdiv.estimate(x, Normal(constant))
    assert "far_rows" not in result.details
    assert 2.5 < result.value < 6.5


def test_one_impossible_row_refutes_a_model(r):
    comparison = fdiv.compare(np.r_[r.gamma(3, size=99), -0.5], stats.gamma(3))
    assert (comparison.estimate("kl").value, codes(comparison.estimate("kl"))) == (math.inf, ["infinite"])
    assert comparison.estimate("js").value < 0.03
    assert comparison.test(n_resamples=99).pvalue == 0.01


@pytest.mark.parametrize("step", [0.1, 0.5])
def test_draws_are_rounded_as_the_sample_is(step):
    calm = stats.gamma(1.5, scale=3).ppf((np.arange(300) + 0.5) / 300)
    x = np.random.default_rng(1).permutation(np.round(calm / step) * step)
    x[0] = 0
    assert pvalue(x, stats.gamma(1.5, scale=3)) > 0.2


def test_rounded_shares_are_compared_though_the_model_refuses_to_score_them(r):
    shares = r.dirichlet([2, 2, 2], 80).round(2)
    assert pvalue(shares, stats.dirichlet([2, 2, 2])) > 0.01 == pvalue(shares, stats.dirichlet([9, 2, 2]))


def test_even_counts_are_not_taken_for_rounding(r):
    assert pvalue(2 * (r.poisson(100, 200) // 2), stats.poisson(100)) == 0.01


def test_a_chain_is_read_in_blocks_of_its_own_memory(r):
    x = signal.lfilter([math.sqrt(1 - 0.9**2)], [1, -0.9], r.normal(size=1100))[100:]
    # Nineteen steps count as one, and a block holds about four times as many.
    assert 6 <= fdiv.compare(x, norm()).design.units[0] <= 25


def test_roles_name_columns_of_the_sample_alone(r):
    of_people = r.normal(size=30)
    x = pd.DataFrame({"person": np.repeat(range(30), 8), "score": np.repeat(of_people, 8) + r.normal(0, 0.1, 240)})
    design = fdiv.compare(x, norm(), groups="person").design
    assert (design.groups, design.units[0]) == ("person", 30)
    wide = r.normal(0, 2, 400)
    weights = norm.pdf(wide, 1) / norm.pdf(wide, 0, 2)
    assert fdiv.compare(wide, norm(), weights=weights).changes()[0].effect.value == pytest.approx(-1, abs=0.2)


def test_a_model_that_draws_frames_is_matched_by_name(r):
    x = pd.DataFrame({"price": r.normal(50, 5, 200), "size": r.choice(["S", "L"], 200, p=[0.85, 0.15])})
    assert next(iter(fdiv.compare(x, Shop()).changes())) == "size"


def test_two_models_use_both_densities():
    result = fdiv.compare(norm(), norm(8)).estimate("kl")
    assert result.method == "monte-carlo"
    assert covers(result, 32)


def test_a_seed_fixes_the_draws(r):
    x = r.normal(size=60)
    first, again, other = (fdiv.compare(x, norm(), rng=seed).changes()[0].effect.value for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("rows", [5, 500, 5000, 10**7])
def test_there_are_never_fewer_draws_than_rows_nor_more_than_help(rows):
    assert rows <= draw_count(rows, 3) <= max(10 * rows, 500)


@pytest.mark.parametrize(
    ("x", "model", "options", "message"),
    [
        (np.ones((9, 2)), norm(), {}, "draws 1 column, but x has 2"),
        (np.ones(9), norm.logpdf, {}, "can score but not sample"),
        (np.ones(9), stats.gamma, {}, "family"),
        (np.ones(9), norm(), {"key": True}, "no key"),
        ([], norm(), {}, "no rows"),
        (norm(), norm(), {"time": True}, "Two models"),
    ],
)
def test_refusals(x, model, options, message):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.compare(x, model, **options)
