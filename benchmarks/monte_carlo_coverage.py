"""Coverage of the 95% intervals, and how often `from_log_probs` warns, over seeded runs of 1,000 draws."""

import numpy as np
from scipy import integrate, stats
from sklearn.mixture import GaussianMixture

import fdiv
from fdiv.densities.models.adapters import adapt

RUNS, DRAWS = 1000, 1000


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
        ("N(0,1), N(0,9)", norm(), norm(0, 3), np.log(3) + 1 / 18 - 0.5),
        ("U(0,1), U(0,2)", stats.uniform(), stats.uniform(0, 2), np.log(2)),
    ]


def summary(results, truth):
    rmse = np.sqrt(np.mean([(result.value - truth) ** 2 for result in results]))
    covered = np.mean([low <= truth <= high for low, high in (result.confidence_interval() for result in results)])
    return f"{rmse:.2g} | {covered:.1%} | {np.mean([bool(result.warnings) for result in results]):.1%}"


def main():
    print("| P, Q | Default: RMSE | Covers | Warns | k3: RMSE | Covers | Warns |\n|---|---|---|---|---|---|---|")
    for name, p, q, truth in pairs():
        default = [fdiv.monte_carlo(p, q, n=DRAWS, rng=seed) for seed in range(RUNS)]
        first, second = adapt(p, "p"), adapt(q, "q")
        draws = (first.sample(DRAWS, np.random.default_rng(seed)) for seed in range(RUNS))
        k3 = [fdiv.from_log_probs(first.log_density(x), second.log_density(x)) for x in draws]
        print(f"| {name} | {summary(default, truth)} | {summary(k3, truth)} |")


if __name__ == "__main__":
    main()
