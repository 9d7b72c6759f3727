import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from fdiv.ratio.learners import trees


def table(r, rows):
    return np.column_stack([r.normal(size=(rows, 2)), r.integers(5, size=rows), np.ones(rows)])


@pytest.mark.parametrize("rows", [50, 130, 1500])
def test_the_trees_are_scikit_learns(rows, r):
    # Its releases differ in where they cut a column of many values.
    points = (4 * table(r, rows)).round()
    targets = (points[:, 0] * points[:, 1] + points[:, 2] + r.normal(0, 8, rows) > 8).astype(float)
    peer = HistGradientBoostingClassifier(
        learning_rate=trees.LEARNING_RATE,
        max_iter=trees.TREES,
        max_leaf_nodes=trees.LEAVES,
        min_samples_leaf=trees.LEAF_ROWS,
        l2_regularization=trees.RIDGE,
        max_bins=trees.BINS,
        early_stopping=False,
    ).fit(points, targets)
    found = trees.boosted_trees(points, targets)
    np.testing.assert_allclose(found(points)[:, 0], peer.decision_function(points), atol=1e-5)


def test_a_column_of_many_values_is_cut_by_its_ranks(r):
    points = table(r, 1000)
    targets = (points[:, 0] * points[:, 1] > 0).astype(float)
    scores, of_warped = (trees.boosted_trees(each, targets)(each)[:, 0] for each in (points, np.exp(3 * points)))
    np.testing.assert_allclose(scores, of_warped)
    assert np.mean((scores > 0) == targets) > 0.97
