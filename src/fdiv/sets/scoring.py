"""Scores a clustering against true labels."""

from typing import Any

from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


def clustering_error(truth: Any, labels: Any) -> float:
    """The share of sets that are misassigned under the best one-to-one match of clusters to true labels."""
    table = contingency_matrix(truth, labels)
    return float((table.sum() - table[linear_sum_assignment(table, maximize=True)].sum()) / table.sum())
