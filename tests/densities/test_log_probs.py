import numpy as np
import pytest
from scipy import stats

import fdiv
from fdiv import exact, from_log_probs
from fdiv.densities.draws import blocks
from fdiv.densities.draws.diagnostics import pareto_shape
from fdiv.densities.draws.tally import mean_by_sequence
from tests.oracle import CATALOGUE, P, Q

norm = stats.norm


def logs(p, q, shape, r):
    x = p.rvs(size=shape, random_state=r)
    return p.logpdf(x), q.logpdf(x)


def test_k1_k2_and_k3_are_their_formulas(r):
    log_p, log_q = logs(norm(), norm(0.1), 500, r)
    d = log_q - log_p
    for name, terms in {"k1": -d, "k2": d**2 / 2, "k3": np.expm1(d) - d, "extended": np.expm1(d) - d}.items():
        result = from_log_probs(log_p, log_q, estimator=name)
        assert (result.raw, result.standard_error) == pytest.approx((terms.mean(), stats.sem(terms)))
        mirrored = from_log_probs(log_q, log_p, "reverse-kl", sampled_from="q", estimator=name)
        assert mirrored.raw == pytest.approx(result.raw)


@pytest.mark.parametrize("key", CATALOGUE)
@pytest.mark.parametrize("source", ["p", "q", "r"])
def test_draws_in_exact_proportion_give_the_exact_value(key, source):
    chances = {"p": P, "q": Q, "r": (0.3, 0.3, 0.4)}[source]
    draws = np.repeat(range(3), np.rint(np.multiply(chances, 100)).astype(int))
    proposal = np.log(chances)[draws] if source == "r" else source
    for estimator in ("extended", "naive"):
        result = from_log_probs(
            np.log(P)[draws], np.log(Q)[draws], CATALOGUE[key], sampled_from=proposal, estimator=estimator
        )
        assert result.value == pytest.approx(exact(P, Q, CATALOGUE[key]))


@pytest.mark.parametrize("name", ["kl", "js"])
@pytest.mark.parametrize("shape", [(700,), (40, 30), (4, 5, 300)])
@pytest.mark.parametrize("shift", [0.01, 1])
@pytest.mark.usefixtures("default_threads")
def test_masks_and_sequences_against_a_plain_twin_for_any_block_size(name, shape, shift, monkeypatch, r):
    (log_p, log_q), mask = logs(norm(), norm(shift), shape, r), r.random(shape) < 0.7
    mask[0] = False
    terms = np.where(mask, CATALOGUE[name].integrand(0 * log_p, log_q - log_p), 0)
    sums, sizes = (each.reshape(-1, shape[-1] if len(shape) > 1 else 1).sum(axis=1) for each in (terms, mask))
    sums, sizes, mean = sums[sizes > 0], sizes[sizes > 0], terms.sum() / mask.sum()
    expected = {
        "token": (mean, stats.sem(sums - mean * sizes) / sizes.mean()),
        "sequence": (sums.mean(), stats.sem(sums)),
    }
    log_p[~mask], log_q[~mask] = np.nan, np.inf
    for block in (2**18, 100, 7):
        monkeypatch.setattr(blocks, "_BLOCK", block)
        for per in expected:
            result = from_log_probs(log_p, log_q, name, mask=mask.astype(int), per=per)
            assert (result.value, result.standard_error) == pytest.approx(expected[per], rel=1e-9)


def test_the_interval_allows_for_dependent_tokens(r):
    def covers():
        shifts = r.choice([0.05, 0.4], size=(60, 1))
        x = r.normal(size=(60, 100))
        low, high = from_log_probs(norm.logpdf(x), norm.logpdf(x, shifts)).confidence_interval()
        return low <= (0.05**2 + 0.4**2) / 4 <= high

    assert 0.9 <= np.mean([covers() for _ in range(200)]) <= 0.99


def test_one_sequence_says_what_its_interval_covers(r):
    log_p, log_q = logs(norm(), norm(0.3), (1, 1001), r)
    result, flat = from_log_probs(log_p, log_q), from_log_probs(log_p[0], log_q[0])
    assert result.value == pytest.approx(flat.value)
    assert result.standard_error == pytest.approx(flat.standard_error, rel=0.5)
    assert "only one sequence" in result.warnings[0]
    assert from_log_probs(log_p, log_q, per="sequence").confidence_interval() == (0, np.inf)


@pytest.mark.parametrize("length", [41, 1001])
def test_a_lone_sequence_is_cut_as_for_logits(length, r):
    log_p, log_q = logs(norm(), norm(0.3), (1, length), r)
    result = from_log_probs(log_p, log_q)
    d = (log_q - log_p)[0]
    mean, error, _ = mean_by_sequence(np.expm1(d) - d, np.array([length]))
    assert (result.value, result.standard_error) == pytest.approx((mean, error), rel=1e-9)


@pytest.mark.parametrize("draws", [100, 1000, 20_000])
def test_warns_where_k3_fails_and_is_quiet_where_it_does_not(draws, r):
    def rate(p, q):
        runs = zip(*logs(p, q, (100, draws), r), strict=True)
        return np.mean([bool(from_log_probs(*run).warnings) for run in runs])

    assert max(rate(norm(), norm(0.1)), rate(norm(), norm(0.7)), rate(norm(), norm(0, 0.8))) <= 0.05
    failing = [(norm(), norm(3)), (norm(), norm(0, 3)), (stats.uniform(), stats.uniform(0, 2))]
    assert min(rate(*pair) for pair in failing) >= (0.9 if draws >= 1000 else 0.6)


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.9])
def test_the_pareto_fit_recovers_a_known_shape(shape, r):
    assert pareto_shape(np.sort(stats.genpareto(shape).rvs(5000, random_state=r))) == pytest.approx(shape, abs=0.07)


class TestHardInputs:
    def test_tiny_ratio(self, r):
        d = r.uniform(-1e-4, 1e-4, 5000).astype(np.float32)
        assert from_log_probs(np.zeros_like(d), d).value == pytest.approx(
            np.mean(d.astype(float) ** 2) / 2, rel=1e-5, abs=0
        )

    @pytest.mark.parametrize(("d", "dtype"), [(12, np.float16), (200, np.float32)])
    def test_half_precision_and_no_clamp(self, d, dtype):
        assert from_log_probs(np.full(3, -d, dtype), np.zeros(3, dtype)).value == pytest.approx(np.expm1(d) - d)

    @pytest.mark.parametrize("padding", [200, np.nan, np.inf, -np.inf])
    def test_padding(self, padding):
        assert from_log_probs([0, 0], [0.1, padding], mask=[1, 0]).value == pytest.approx(0.00517092, abs=1e-8)

    def test_masked_arrays(self):
        padded = np.ma.masked_equal([0.1, 200], 200)
        assert from_log_probs([0, 0], padded).value == pytest.approx(0.00517092, abs=1e-8)

    def test_truncated_sampling(self):
        log_p, log_q = np.log(np.full(200, 0.5)), np.log(np.full(200, 0.25))
        result, advised = (from_log_probs(log_p, log_q, estimator=name) for name in ("k3", "k1"))
        assert (result.value, advised.value) == pytest.approx((0.193147, 0.693147), abs=1e-6)
        assert "mean of q/p is 0.5" in result.warnings[0]
        assert "estimator='k1'" in result.warnings[0]
        assert not advised.warnings
        assert from_log_probs(log_p, log_q).value == pytest.approx(0.693147, abs=1e-6)

    def test_zeros(self):
        log_p, log_q = np.log([0.9] * 9 + [0.1]), [0] * 9 + [-np.inf]
        assert from_log_probs(log_p, log_q).value == np.inf
        assert from_log_probs(log_p, log_q, "js").value == pytest.approx(0.035974, abs=1e-6)

    def test_tensors_with_gradients_in_half_precision(self, framework):
        log_p, log_q = framework.array([-1, -2, -3], "bfloat16"), framework.array([-1.5, -2, -2.5], "float16")
        expected = from_log_probs([-1, -2], [-1.5, -2]).value
        assert from_log_probs(log_p, log_q, mask=framework.array([1, 1, 0], "int32")).value == pytest.approx(expected)

    @pytest.mark.parametrize(
        ("log_p", "log_q", "options", "message"),
        [
            (P, Q, {}, "seem to be probabilities"),
            (-np.ones((2, 5)), -np.ones((2, 4)), {}, "shifted by a token"),
            (-np.ones((2, 5)), -np.ones((2, 5, 9)), {}, "whole vocabulary"),
            (-np.ones(5), -np.ones((5, 1)), {}, r"log_p has shape \(5,\) but log_q has shape \(5, 1\)"),
            ([-1, -2], [-1, -2], {"mask": [1]}, "mask has shape"),
            ([-1, -2], [-1, -2], {"mask": [-100, 7]}, "mask must hold"),
            ([-1, -2], [-1, -2], {"mask": [0, 0]}, "every draw"),
            ([-1, -2], [-1, np.nan], {}, "log_q holds NaN"),
            ([-1, -np.inf], [-1, -2], {}, "log_p is -inf for a draw"),
            ([], [], {}, "empty"),
            ([-1], [-1], {"divergence": "js", "estimator": "k3"}, "not of js"),
            ([-1], [-1], {"per": "batch"}, "per must be"),
        ],
    )
    def test_names_the_cause(self, log_p, log_q, options, message):
        with pytest.raises(ValueError, match=message):
            from_log_probs(log_p, log_q, **options)

    def test_names_likely_mix_ups(self, r):
        log_p, log_q = logs(norm(), norm(0.5), 2000, r)
        assert "log_q lies between 0 and 1" in from_log_probs(log_p, np.exp(log_q)).warnings[0]
        assert "negate" in from_log_probs(-log_p, -log_q).warnings[0]
        assert "whole distributions" in from_log_probs(np.log([P, Q]), np.log([Q, P])).warnings[0]
        assert "k2 is biased" in from_log_probs(log_p, log_q, estimator="k2").warnings[0]
        by_sequence = from_log_probs(log_p.reshape(20, 100), log_q.reshape(20, 100), "js", per="sequence")
        assert "whole sequences" in by_sequence.warnings[0]
        with pytest.raises(ValueError, match="no generator"):
            from_log_probs([[-1, -1]], [[-1, -1]], fdiv.divergences.renyi(2), per="sequence")


@pytest.mark.parametrize("filler", [0.0, -100.0])
def test_padding_without_a_mask_is_left_out(filler, r):
    mask = np.arange(20) < r.integers(5, 21, size=(60, 1))
    log_p = -r.exponential(size=mask.shape)
    log_p, log_q = (np.where(mask, each, filler) for each in (log_p, log_p + r.normal(-0.005, 0.1, mask.shape)))
    masked = fdiv.from_log_probs(log_p, log_q, mask=mask)
    assert "padding" not in [each.code for each in masked.warnings]
    for side in (1, -1):
        found = fdiv.from_log_probs(log_p[:, ::side], log_q[:, ::side])
        assert (found.value, found.warnings[0].code) == (pytest.approx(masked.value), "padding")
    # Once a real token has that value too, it is only a suspicion.
    log_p[0, 2] = log_q[0, 2] = filler
    suspected = fdiv.from_log_probs(log_p, log_q)
    assert (suspected.details["draws"], suspected.warnings[-1].code) == (1200, "padding")


def test_an_attention_mask_is_taken_as_it_is(r):
    log_p, log_q = -r.random((2, 2, 4))
    attention, used = [[0, 0, 1, 1, 1], [1, 1, 1, 1, 0]], [[0, 0, 1, 1], [1, 1, 1, 0]]
    assert fdiv.from_log_probs(log_p, log_q, mask=attention) == fdiv.from_log_probs(log_p, log_q, mask=used)
    np.testing.assert_array_equal(fdiv.pointwise(log_p, log_q, mask=attention), fdiv.pointwise(log_p, log_q, mask=used))


@pytest.mark.parametrize("side", [0, 1])
def test_a_servers_stand_in_is_no_log_probability(side, r):
    logs = -r.random((2, 50))
    logs[side, 7] = -9999
    with pytest.raises(fdiv.InputError, match="stand-in"):
        fdiv.from_log_probs(*logs)
