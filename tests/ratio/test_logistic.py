import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fdiv.inference.cross_fitting import Labels
from fdiv.ratio import logistic


@pytest.fixture
def problem(r):
    features = r.normal(size=(300, 4))
    targets = (features @ [1, -1, 0.5, 0] + r.logistic(size=300) > 0).astype(float)
    return np.column_stack([np.ones(300), features]), targets


@pytest.mark.parametrize("weighted", [False, True])
def test_newtons_method_against_scikit_learn(problem, weighted, r):
    design, targets = problem
    weights = r.exponential(size=300) if weighted else np.ones(300)
    theirs = LogisticRegression(C=0.5, tol=1e-10).fit(design[:, 1:], targets, weights)
    ours = logistic.fit(design, Labels.of(targets, weights), 2.0)
    np.testing.assert_allclose(ours, np.r_[theirs.intercept_, theirs.coef_[0]], atol=2e-3)


def test_a_coefficient_that_may_not_be_negative_is_as_if_left_out(problem):
    design, targets = problem
    bounded = logistic.fit(design[:, :3], Labels.of(targets), 2.0, non_negative=True)
    np.testing.assert_allclose(bounded, [*logistic.fit(design[:, :2], Labels.of(targets), 2.0), 0], atol=2e-3)


def test_an_offset_is_taken_from_the_coefficient(problem):
    design, targets = problem
    plain = logistic.fit(design, Labels.of(targets), 1e-9)
    beside = logistic.fit(design, Labels.of(targets, offsets=0.7 * design[:, 1]), 1e-9)
    np.testing.assert_allclose(beside, plain - [0, 0.7, 0, 0, 0], atol=5e-3)


def test_the_loss_against_its_definition_far_into_the_tails(r):
    logits = np.r_[r.normal(0, 3, 50), 0, -800, 800]
    targets, weights = r.random((2, len(logits)))
    expected = weights @ (np.logaddexp(0, logits) - targets * logits)
    assert logistic.log_loss(logits, targets, weights) == pytest.approx(expected, rel=1e-12)
