import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax

import fdiv
from fdiv import exact
from tests import oracle
from tests.oracle import CATALOGUE, P, Q

every_entry = pytest.mark.parametrize("key", CATALOGUE)
renyi = fdiv.divergences.renyi


@every_entry
def test_against_mpmath_from_nearly_equal_to_far_apart(key):
    pairs = [((p, 1 - p), (p + step, 1 - p - step)) for p in (0.1, 0.5, 1e-7) for step in np.geomspace(1e-9, 0.4, 25)]
    pairs += [((0.5, 0.5), (tiny, 1 - tiny)) for tiny in np.geomspace(1e-140, 0.1, 30)]
    pairs += [((1e-200, 1), (1e-200 * (1 + 1e-9), 1)), ((1e-150, 1), (1e-290, 1))]
    for p, q in [*pairs, *(pair[::-1] for pair in pairs)]:
        assert exact(p, q, CATALOGUE[key]) == pytest.approx(oracle.divergence(key, p, q), rel=1e-9, abs=0)


@every_entry
@pytest.mark.parametrize(("p", "q"), [((0.9, 0.1), (1, 0)), ((1, 0, 0), (0, 1, 0)), ((0, 0.3, 0.7), (0.2, 0.8, 0))])
def test_limits_at_zeros(key, p, q):
    with np.errstate(divide="ignore"):
        logs = np.log(p), np.log(q)
    for step in (1, -1):
        expected = pytest.approx(oracle.divergence(key, *(p, q)[::step]), rel=1e-6)
        assert exact(*(p, q)[::step], CATALOGUE[key]) == expected
        assert exact(*logs[::step], CATALOGUE[key], given="logits") == expected


class TestHardInputs:
    def test_nearly_equal(self):
        assert exact((0.1, 0.9), (0.1 + 1e-9, 0.9 - 1e-9), "js") == pytest.approx(1.388889e-18, rel=1e-6, abs=0)

    def test_tiny_ratio(self, r):
        d = r.uniform(-1e-4, 1e-4, 1000).astype(np.float32)
        terms = CATALOGUE["kl"].integrand(np.zeros_like(d), d)
        assert terms.dtype == np.float32
        np.testing.assert_allclose(terms, d.astype(float) ** 2 / 2, rtol=1e-4)

    def test_zeros(self):
        values = [exact((0.9, 0.1), (1, 0), name) for name in ("kl", "reverse-kl", "js")]
        assert values == pytest.approx([np.inf, 0.105361, 0.035974], abs=1e-6)

    def test_zeros_in_both(self, framework):
        p, q = [np.log(0.25), np.log(0.75), -np.inf], framework.array([np.log(0.5), np.log(0.5), -np.inf])
        assert float(exact(framework.array(p), q, given="logits")) == pytest.approx(0.130812, abs=1e-6)
        expected = [0.25 * (np.log(0.5) - 0.130812), 0.75 * (np.log(1.5) - 0.130812), 0]
        assert framework.gradient(lambda z: exact(z, q, given="logits"), p) == pytest.approx(expected, abs=1e-6)

    @pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
    def test_extreme_logits(self, dtype):
        assert exact(np.array([0, 0], dtype), np.array([0, -800], dtype), given="logits") == pytest.approx(399.306853)

    def test_half_precision(self):
        assert CATALOGUE["kl"].integrand(np.float16(0), np.float16(12)) == pytest.approx(162741.79)

    def test_pandas_is_matched_by_label(self):
        p, q = pd.Series(P, list("abc")), pd.Series(Q, list("abc"))
        assert exact(p, q[::-1]) == exact(P, Q)
        assert exact(pd.Series({"a": 1.0}), q) == pytest.approx(-np.log(Q[0]))

    def test_not_normalised(self):
        with pytest.raises(ValueError, match=r"sums to 4.*given='masses'"):
            exact((1, 3), (4, 4))
        assert exact((1, 3), (4, 4), given="masses") == pytest.approx(1.750659, abs=1e-6)

    @pytest.mark.parametrize(
        ("p", "q", "given", "message"),
        [
            (np.log(P), Q, "probabilities", "p has negative values.*given='logits'"),
            (P, (0.5, np.nan, 0.5), "probabilities", "q holds NaN"),
            (P, (0, np.inf, 0), "logits", "q holds NaN or infinity"),
            (P, [-np.inf] * 3, "logits", "all -inf"),
            (P, (0.5, 0.5), "probabilities", r"\(3,\).*\(2,\).*same outcomes"),
            (P, (1.0,), "masses", "same outcomes"),
            ([P] * 2, [Q] * 3, "probabilities", "do not broadcast"),
            (0.5, 0.5, "masses", "needs the outcomes"),
            (P, ("a", "b", "c"), "masses", "q must be a rectangular array of real numbers"),
            (P, Q, "counts", "given must be one of"),
        ],
    )
    def test_names_the_cause(self, p, q, given, message):
        with pytest.raises(ValueError, match=message):
            exact(p, q, given=given)


@pytest.mark.parametrize("size", [5, 9000])
@pytest.mark.parametrize("name", ["kl", "js"])
def test_batches_along_any_axis(size, name, r):
    p, q = r.normal(size=(2, 3, size, 4))
    by_row = [[exact(softmax(p[i, :, j]), softmax(q[i, :, j]), name) for j in range(4)] for i in range(3)]
    np.testing.assert_allclose(exact(p, q, name, given="logits", axis=1, n_jobs=2), by_row, rtol=1e-10)
    np.testing.assert_allclose(exact(softmax(p, 1), softmax(q, 1), name, axis=-2, n_jobs=1), by_row, rtol=1e-10)
    assert exact(p, q[2, :, 1], name, given="logits", axis=1)[2, 1] == pytest.approx(by_row[2][1])


@pytest.mark.parametrize("noise", [0, 1e-3, 0.05, 0.3, 3])
@pytest.mark.parametrize("size", [50_257, 200_000])
def test_the_float32_fast_path_keeps_its_relative_accuracy(noise, size, r):
    p = (4 * r.normal(size=(4, size))).astype(np.float32)
    q = p + (noise * r.normal(size=p.shape)).astype(np.float32)
    p[1, :100] = q[1, :100] = p[2, :100] = -np.inf
    q[3] += 100 * bool(noise)
    log_p, log_q = log_softmax(p.astype(float), axis=1), log_softmax(q.astype(float), axis=1)
    expected = np.sum(np.exp(log_p) * (np.nan_to_num(log_p) - np.nan_to_num(log_q)), axis=1, where=p > -np.inf)
    values = exact(p, q, given="logits", n_jobs=2)
    assert values.dtype == np.float32
    np.testing.assert_allclose(values, expected, rtol=3e-5)
    np.testing.assert_array_equal(exact(q, p, "reverse-kl", given="logits"), values)
    assert exact(p[0], q[0], given="logits") == pytest.approx(expected[0], rel=3e-5, abs=0)


@pytest.mark.parametrize("order", [0.5, 0.999, 2, 30])
def test_renyi_against_mpmath(order):
    for p, q in [(P, Q), ((0.1, 0.9), (0.1 + 2**-30, 0.9 - 2**-30)), ((1e-100, 1), (1, 1e-100))]:
        a, b = ([mp.mpf(x) / mp.fsum(each) for x in each] for each in (p, q))
        expected = mp.log(sum(x**order * y ** (1 - mp.mpf(order)) for x, y in zip(a, b, strict=True))) / (order - 1)
        assert exact(p, q, renyi(order)) == pytest.approx(float(expected), rel=1e-7, abs=0)
    assert exact((1, 0), (0, 1), renyi(order)) == np.inf
    assert exact((1, 0), (0.25, 0.75), renyi(order)) == pytest.approx(np.log(4))
    assert (exact((0.25, 0.75), (1, 0), renyi(order)) == np.inf) == (order > 1)


def test_renyi_is_alphas_estimate_transformed(r):
    x, y = r.normal(size=400), r.normal(1, size=400)
    of_alpha, result = (fdiv.estimate(x, y, d, method="nn-risk") for d in (fdiv.divergences.alpha(0.5), renyi(0.5)))
    transformed = -2 * np.log1p(-np.array([of_alpha.value, *of_alpha.confidence_interval()]) / 4)
    assert [result.value, *result.confidence_interval()] == pytest.approx(transformed)
    assert fdiv.pairwise([x, y], divergence=renyi(0.5))[0, 1] == pytest.approx(result.raw)
    with pytest.raises(ValueError, match=r"no generator.*alpha\(0.5\)"):
        renyi(0.5).with_loss("square")


DIFFERENTIATED = [*list(CATALOGUE.values())[:12], renyi(0.5), renyi(3), CATALOGUE["js"].with_loss("log")]


@pytest.mark.parametrize("divergence", DIFFERENTIATED, ids=str)
def test_values_and_gradients_in_each_framework(divergence, framework):
    point, q = np.log(P), np.log(Q)
    value = exact(framework.array(point, "float32"), q, divergence, given="logits")
    assert type(value) is type(framework.array(0.0))
    assert "float32" in str(value.dtype)
    assert float(value) == pytest.approx(exact(P, Q, divergence), rel=1e-5)

    steps = 1e-5 * np.eye(3)
    slopes = (
        exact(point + steps, q, divergence, given="logits") - exact(point - steps, q, divergence, given="logits")
    ) / 2e-5
    gradient = framework.gradient(lambda z: exact(z, framework.array(q), divergence, given="logits"), point)
    np.testing.assert_allclose(gradient, slopes, rtol=1e-6, atol=1e-9)
    assert not framework.gradient(lambda z: exact(z, framework.array(P), divergence), P).round(12).any()


def test_the_hessian_at_equality_is_the_fisher_information():
    torch = pytest.importorskip("torch")
    logits = torch.tensor(np.log(P))
    hessian = torch.autograd.functional.hessian(lambda z: exact(z, logits, given="logits"), logits)
    np.testing.assert_allclose(hessian, np.diag(P) - np.outer(P, P), atol=1e-12)


def test_tensors_stay_on_their_device():
    torch = pytest.importorskip("torch")
    logits = torch.zeros((2, 3), dtype=torch.bfloat16, device="meta")
    value = exact(logits, [0.0, 1.0, 2.0], "js", given="logits")
    assert (value.device.type, value.dtype, value.shape) == ("meta", torch.float32, (2,))
