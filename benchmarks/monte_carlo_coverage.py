"""Coverage of the 95% intervals, and how often `from_log_probs` warns, over seeded runs of 1,000 draws."""

import numpy as np
from scipy import integrate, stats
from sklearn.mixture import GaussianMixture

import fdiv
from fdiv.densities.models.adapters import adapt

RUNS, DRAWS, UNNORMALISED_RUNS = 1000, 1000, 100


def mixture(weights, means, spreads):
    model = GaussianMixture(len(weights), covariance_type="spherical")
    model.weights_, model.means_, model.covariances_ = np.array(weights), np.c_[means], np.square(spreads)
    model.precisions_cholesky_ = 1 / np.array(spreads)
    return model


def mixture_kl(p, q):
    def integrand(x):
        log_p, log_q = p.score_samples([[x]])[0], q.score_samples([[x]])[0]
        return np.exp(log_p) * (log_p - log_q)

    return integrate.quad(integrand, -15, 15)[0]


def pairs():
    norm = stats.norm
    close = mixture([0.4, 0.6], [-2, 1.5], [1, 0.7]), mixture([0.43, 0.57], [-1.95, 1.55], [1.03, 0.7])
    return [
        ("N(0,1), N(0.1,1)", norm(), norm(0.1), 0.005),
        ("N(0,1), N(1,1)", norm(), norm(1), 0.5),
        ("N(0,1), N(0,0.49)", norm(), norm(0, 0.7), np.log(0.7) + 0.5 / 0.49 - 0.5),
        ("Close mixtures", *close, mixture_kl(*close)),
        ("N(0,1), N(3,1)", norm(), norm(3), 4.5),
        ("N(0,1), N(0,2.25)", norm(), norm(0, 1.5), np.log(1.5) + 1 / 4.5 - 0.5),
        ("N(0,1), N(0,9)", norm(), norm(0, 3), np.log(3) + 1 / 18 - 0.5),
        ("U(0,1), U(0,2)", stats.uniform(), stats.uniform(0, 2), np.log(2)),
    ]


def summary(results, truth):
    rmse = np.sqrt(np.mean([(result.value - truth) ** 2 for result in results]))
    # An estimate with no noise is exact but for rounding.
    intervals = np.array([result.confidence_interval() for result in results]) + np.array([-1e-12, 1e-12])
    covered = np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))
    return f"{rmse:.2g} | {covered:.1%} | {np.mean([bool(result.warnings) for result in results]):.1%}"


def main():
    columns = [f"{name}: RMSE | Covers | Warns" for name in ("`monte_carlo`", "`from_log_probs`", "k3")]
    print(f"| P, Q | {' | '.join(columns)} |\n|{'---|' * 10}")
    for name, p, q, truth in pairs():
        both = [fdiv.monte_carlo(p, q, n=DRAWS, rng=seed) for seed in range(RUNS)]
        first, second = adapt(p, "p"), adapt(q, "q")
        draws = (first.sample(DRAWS, np.random.default_rng(seed)) for seed in range(RUNS))
        logs = [(first.log_density(x), second.log_density(x)) for x in draws]
        auto, k3 = ([fdiv.from_log_probs(*each, estimator=estimator) for each in logs] for estimator in ("auto", "k3"))
        print(f"| {name} | {summary(both, truth)} | {summary(auto, truth)} | {summary(k3, truth)} |")

    # The posterior is moved by 0.2 in each of ten columns, and is a tenth wider.
    approximation, posterior = stats.multivariate_normal(np.zeros(10)), stats.multivariate_normal([0.2] * 10, 1.21)
    truth = float(fdiv.exact(approximation, posterior))
    draws = (approximation.rvs(20_000, random_state=seed) for seed in range(UNNORMALISED_RUNS))
    results = [fdiv.from_log_probs(approximation.logpdf(x), posterior.logpdf(x) - 37, normalize=True) for x in draws]
    worst = max(abs(each.value / truth - 1) for each in results)
    print(f"\nWithout the constant: KL {truth:.3g}, worst error {worst:.1%}; {summary(results, truth)}")


if __name__ == "__main__":
    main()
