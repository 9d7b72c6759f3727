import numpy as np
import pytest
from scipy.special import expit

import fdiv
from fdiv.inference.cross_fitting import Labels
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.functionals import value_and_error
from fdiv.ratio.learners.catalogue import default_learners
from fdiv.ratio.model import Scores
from fdiv.ratio.stack import fit_stack
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.rows import Rows


def shifted(r, rows):
    """x is N(1, 1) and y is N(0, 1), so log p/q is the value less a half."""
    is_x = np.arange(2 * rows) % 2 == 0
    return is_x, r.normal(size=2 * rows) + is_x


@pytest.mark.parametrize(("name", "truth"), [("kl", 0.5), ("js", 0.111421), ("tv", 0.382925)])
def test_the_true_log_ratio_gives_the_true_divergence(name, truth, r):
    is_x, values = shifted(r, 20_000)
    value, error = value_and_error(Scores(is_x, values - 0.5), fdiv.divergences.get(name))
    assert abs(value - truth) < 3 * error < 0.1 * truth


def test_a_weight_counts_as_so_many_copies_of_a_row(r):
    is_x, values = shifted(r, 500)
    times = r.integers(1, 4, 1000)
    js = fdiv.divergences.get("js")
    weighted, _ = value_and_error(Scores(is_x, values - 0.5, weights=times.astype(float)), js)
    copied, _ = value_and_error(Scores(is_x.repeat(times), values.repeat(times) - 0.5), js)
    assert weighted == pytest.approx(copied, rel=0.01)


def test_the_stack_calibrates_the_score_that_tells_and_leaves_out_noise(r):
    is_x, values = shifted(r, 3000)
    scores = np.column_stack([r.normal(size=6000), 4 * values, -values])
    stack = fit_stack(scores, Labels.of(is_x * 1.0), np.arange(6000) // 2 % 5)
    np.testing.assert_allclose(stack.weights, [0, 0.25, 0], atol=0.03)
    np.testing.assert_allclose(expit(stack.logits), expit(values - 0.5), atol=0.04)


def test_noise_makes_no_stack(r):
    assert fit_stack(r.normal(size=(2000, 6)), Labels.of(np.arange(2000) % 2.0), np.arange(2000) // 2 % 5) is None


def test_every_learner_scores_a_row_without_regard_to_the_others(r):
    is_x, values = shifted(r, 300)
    typed = np.column_stack([values, r.normal(size=(600, 2))])
    space = FeatureSpace([Field(i) for i in range(3)], typed, 8)
    new = r.normal(size=(40, 3))
    for learner in default_learners(space):
        model = learner.fit(space.rows, Labels.of(is_x * 1.0))
        apart = np.vstack([model(Rows(new[:1])), model(Rows(new[1:]))])
        np.testing.assert_allclose(apart, model(Rows(new)), atol=1e-3, err_msg=learner.name)


def test_the_default_limit_on_rows_may_be_spelt_out(r):
    x, y = r.normal(size=(2, 100)) + np.array([[0], [1]])
    assert fdiv.Classifier(max_rows=20_000) == fdiv.Classifier()
    assert fdiv.estimate(x, y, method=fdiv.Classifier(max_rows=20_000)) == fdiv.estimate(x, y, method="classifier")


def test_copies_of_a_row_that_share_a_unit_leave_the_error_as_it_was(r):
    is_x, values = shifted(r, 500)
    js = fdiv.divergences.get("js")
    _, once = value_and_error(Scores(is_x, values - 0.5), js)
    copies = Scores(is_x.repeat(4), values.repeat(4) - 0.5, units=np.arange(1000).repeat(4), design_effect=4.0)
    assert value_and_error(copies, js)[1] == pytest.approx(once, rel=0.005)


@pytest.mark.parametrize("shift", [0.0, 1.2])
def test_learners_that_stop_early_are_not_missed(shift, r, monkeypatch):
    x, y = r.normal(size=(2, 400, 13))
    y[:, 0] = 0.6 * y[:, 1] + 0.8 * y[:, 0]
    y[:, 2:4] += shift
    in_full = fdiv.compare(x, y).estimate("js")
    monkeypatch.setattr("fdiv.ratio.fitting._SLOW_CELLS", 0)
    stopped = fdiv.compare(x, y).estimate("js")
    assert stopped.value != in_full.value
    assert abs(stopped.value - in_full.value) < np.ptp(in_full.confidence_interval()) / 8
