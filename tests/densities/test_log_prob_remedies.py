"""What `from_log_probs` does where the draws miss part of Q, or a density lacks its constant."""

import numpy as np
import pytest
from scipy import stats

from fdiv import InputError, exact, from_log_probs
from tests.oracle import CATALOGUE, P, Q

norm = stats.norm


def codes(result):
    return [each.code for each in result.warnings]


def covers(result, truth):
    low, high = result.confidence_interval()
    return low <= truth <= high


@pytest.mark.parametrize("name", ["kl", "js", "tv", "squared-hellinger"])
def test_the_interval_holds_the_truth_where_q_is_three_times_as_wide(name, r):
    truth = float(exact(norm(), norm(0, 3), name))
    results = [from_log_probs(norm.logpdf(x), norm.logpdf(x, 0, 3), name) for x in r.normal(size=(100, 2000))]
    assert np.mean([covers(each, truth) for each in results]) >= 0.88
    assert max(each.confidence_interval()[1] for each in results) < 1.3 * truth


@pytest.mark.parametrize(("name", "estimator"), [("kl", "k1"), ("js", "anchored"), ("tv", "anchored")])
def test_mass_that_p_lacks_is_counted_and_the_estimator_is_named(name, estimator):
    p, q = np.array([0.6, 0.4, 0]), np.array([0.2, 0.3, 0.5])
    draws = np.repeat([0, 1], [600, 400])
    log_p, log_q = np.log(p[draws]), np.log(q[draws])
    result = from_log_probs(log_p, log_q, name)
    assert result.value == pytest.approx(exact(p, q, name))
    assert (result.details["estimator"], codes(result)) == (estimator, ["estimator-changed"])
    mirrored = from_log_probs(log_q, log_p, {"kl": "reverse-kl"}.get(name, name), sampled_from="q")
    assert mirrored.value == pytest.approx(result.value)


def test_js_of_laws_that_never_meet_is_its_maximum(r):
    x = r.normal(size=500)
    assert from_log_probs(norm.logpdf(x), norm.logpdf(x, 40), "js").value == pytest.approx(np.log(2))


def test_close_laws_keep_k3(r):
    x = r.normal(size=2000)
    result = from_log_probs(norm.logpdf(x), norm.logpdf(x, 0.1))
    assert result == from_log_probs(norm.logpdf(x), norm.logpdf(x, 0.1), estimator="k3")
    assert result.details["estimator"] == "extended"


def test_no_estimator_mends_a_divergence_that_stray_mass_makes_infinite(r):
    x = r.normal(size=2000)
    assert codes(from_log_probs(norm.logpdf(x), norm.logpdf(x, 0, 3), "jeffreys")) == ["unreliable-draws"]


@pytest.mark.parametrize(("constant", "code"), [(-36, "not-normalised"), (2, "unreliable-draws")])
def test_a_missing_constant_is_named(constant, code, r):
    x = r.normal(size=2000)
    result = from_log_probs(norm.logpdf(x), norm.logpdf(x, 0.5) + constant)
    assert codes(result) == [code]
    assert "normalize=True" in result.warnings[0]


class TestNormalize:
    @pytest.mark.parametrize("key", CATALOGUE)
    @pytest.mark.parametrize("source", ["p", "q", "r"])
    def test_draws_in_exact_proportion_give_the_exact_value(self, key, source):
        chances = {"p": P, "q": Q, "r": (0.3, 0.3, 0.4)}[source]
        draws = np.repeat(range(3), np.rint(np.multiply(chances, 100)).astype(int))
        log_p = np.log(P)[draws] + (0 if source == "p" else 1500)
        log_q = np.log(Q)[draws] - (0 if source == "q" else 2000)
        proposal = np.log(chances)[draws] if source == "r" else source
        result = from_log_probs(log_p, log_q, CATALOGUE[key], sampled_from=proposal, normalize=True)
        assert result.value == pytest.approx(exact(P, Q, CATALOGUE[key]))

    @pytest.mark.parametrize("name", ["kl", "reverse-kl", "js"])
    def test_the_error_allows_for_the_noise_in_the_constant(self, name, r):
        draws = r.normal(size=(150, 1000))
        results = [from_log_probs(norm.logpdf(x), -((x - 0.5) ** 2) / 2 - 37, name, normalize=True) for x in draws]
        spread = np.std([each.raw for each in results])
        assert np.mean([each.standard_error for each in results]) == pytest.approx(spread, rel=0.15)

    def test_a_mask_hides_draws_from_the_constant_too(self, r):
        x = r.normal(size=(4, 300))
        mask = r.random(x.shape) < 0.8
        log_p, log_q = norm.logpdf(x), np.where(mask, norm.logpdf(x, 0.3) - 9, np.nan)
        d = (log_q - log_p)[mask]
        expected = np.log(np.exp(d).mean()) - d.mean()
        assert from_log_probs(log_p, log_q, mask=mask, normalize=True).value == pytest.approx(expected)

    def test_a_narrow_approximation_gives_a_lower_bound(self, r):
        x = r.normal(size=2000)
        result = from_log_probs(norm.logpdf(x), norm.logpdf(x, 0, 3) - 36, normalize=True)
        assert codes(result) == ["unreliable-draws"]
        assert covers(result, 0.654)

    def test_refusals(self):
        with pytest.raises(InputError, match="one constant"):
            from_log_probs(-np.ones((3, 4)), -np.ones((3, 4)), per="sequence", normalize=True)
        with pytest.raises(InputError, match="impossible under log_q"):
            from_log_probs([-1, -2], [-np.inf] * 2, normalize=True)
        with pytest.raises(InputError, match="log_q holds NaN"):
            from_log_probs([-1, -2], [-1, np.nan], normalize=True)
