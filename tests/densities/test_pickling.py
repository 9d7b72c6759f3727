"""Every public result of the densities and the theory answers alike after a round trip through pickle."""

import pickle

import numpy as np
import pytest
from scipy import stats

import fdiv
from fdiv import divergences, losses

PRIORS = np.array([0.1, 0.5, 0.8])
LOGITS = np.random.default_rng(0).normal(size=(2, 3, 30, 2000))
LOGS = stats.norm.logpdf(LOGITS[0, 0, 0], [[0], [0.2]])
TOP = [{"cat": -0.1, "dog": -2.5}] * 3, [{"cat": -0.7, "cow": -1.0}] * 3


def hump(prior):
    return prior * (1 - prior)


def brier(y, prediction):
    return (y - prediction) ** 2


RESULTS = {
    "monte_carlo": lambda: fdiv.monte_carlo(stats.norm(), stats.norm(1), divergences.renyi(0.5), n=200, rng=0),
    "monte_carlo with warnings": lambda: fdiv.monte_carlo(stats.norm(), stats.norm(9), n=200, proposal="p", rng=0),
    "from_log_probs": lambda: fdiv.from_log_probs(*LOGS),
    "from_log_probs on a lambda": lambda: fdiv.from_log_probs(*LOGS, fdiv.Divergence.from_weight(lambda prior: prior)),
    "from_top_log_probs": lambda: fdiv.from_top_log_probs(*TOP, "js"),
    "from_counts": lambda: fdiv.from_counts([30, 5, 0], [20, 10, 4]),
    "compare_logits": lambda: fdiv.compare_logits(*LOGITS, tokens=LOGITS[0].argmax(axis=-1)),
    "curve of vectors": lambda: fdiv.exact_risk_curve([0.9, 0.1], [0.2, 0.8], "log", priors=PRIORS),
    "curve of frozen laws": lambda: fdiv.exact_risk_curve(stats.norm(), stats.laplace(), priors=PRIORS),
    "curve of newer laws": lambda: fdiv.exact_risk_curve(stats.Normal(), stats.Normal(mu=1), priors=PRIORS),
    "sum of divergences": lambda: divergences.get("js") + 2 * divergences.alpha(0.3).dual(),
    "renyi": lambda: divergences.renyi(2),
    "from_generator": lambda: fdiv.Divergence.from_generator(lambda t: (t - 1) ** 2 / (t + 2)),
    "from_weight": lambda: fdiv.Divergence.from_weight(hump, {0.3: 1.0}),
    "with_loss": lambda: divergences.get("js").with_loss("log", priors=(0.01, 0.99)),
    "information": lambda: losses.get("exponential").information(0.3),
    "named loss": lambda: losses.get("zero-one"),
    "cost_weighted": lambda: losses.cost_weighted(0.2),
    "from_function": lambda: fdiv.Loss.from_function(brier),
    "weight": lambda: divergences.get("tv").weight,
    "operator": lambda: losses.get("square").operator(divergences.get("js").weight),
}


def answers(result):
    if isinstance(result, fdiv.Estimate | fdiv.LogitComparison):
        return result.to_dict()
    if isinstance(result, fdiv.RiskCurve):
        return result.risk, result.baseline, result.divergence("js")
    if isinstance(result, fdiv.Divergence):
        return fdiv.exact([0.9, 0.1], [0.2, 0.8], result), result.maximum
    if isinstance(result, fdiv.Loss):
        return result.bayes_risk(PRIORS), answers(result.weight)
    return result(PRIORS), result.masses


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_pickles(name):
    result = RESULTS[name]()
    expected = answers(result)
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    np.testing.assert_equal(answers(copy), expected)
