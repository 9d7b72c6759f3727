import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fdiv.ratio.learners import gaussians


@pytest.mark.parametrize(("rows", "width"), [(60, 5), (20, 40), (400, 220), (100, 220)])
def test_the_linear_learner_solves_its_equations_even_for_copied_columns(rows, width, r):
    points = r.normal(size=(rows, 3)) @ r.normal(size=(3, width))
    targets = (np.arange(rows) % 3 == 0) * 1.0
    x, y = points[targets == 1], points[targets == 0]
    covariance = (len(x) * np.cov(x.T, bias=True) + len(y) * np.cov(y.T, bias=True)) / rows
    direction = np.linalg.solve(covariance + width / rows / 30 * np.eye(width), x.mean(axis=0) - y.mean(axis=0))
    np.testing.assert_allclose(gaussians.linear(points, targets)(points)[:, 0], points @ direction, atol=0.01)


def test_the_quadratic_learner_gives_the_log_ratio_of_two_gaussians(r):
    laws = [multivariate_normal([1, 0], [[1, 0.6], [0.6, 1]]), multivariate_normal([0, 0], [[2, 0], [0, 0.5]])]
    points = np.vstack([law.rvs(20_000, random_state=r) for law in laws])
    new = r.normal(size=(50, 2))
    (scores,) = gaussians.quadratic(points, np.repeat([1.0, 0.0], 20_000), [0])(new).T
    assert np.std(scores - laws[0].logpdf(new) + laws[1].logpdf(new)) < 0.05
