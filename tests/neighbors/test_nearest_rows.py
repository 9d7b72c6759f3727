import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fdiv.neighbors import nearest_rows, squared_distances


@pytest.mark.parametrize("count", [1, 2, 30, 2000])
@pytest.mark.parametrize("kind", ["continuous", "tied"])
def test_they_are_those_of_a_stable_sort(count, kind):
    rng = np.random.default_rng(0)
    points, references = rng.normal(size=(300, 3)), rng.normal(size=(1024, 3))
    if kind == "tied":
        points, references = points.round(), references.round()
    distances = cdist(points, references, "sqeuclidean")
    np.testing.assert_allclose(squared_distances(points, references), distances, atol=1e-12)
    np.testing.assert_array_equal(nearest_rows(points, references, count), distances.argsort(kind="stable")[:, :count])


@pytest.mark.parametrize("count", [2, 30])
def test_an_exact_copy_comes_before_a_near_one(count):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 50))
    references = np.vstack([points + 1e-6 * rng.normal(size=points.shape), points])
    nearest = nearest_rows(points, references, count)
    np.testing.assert_array_equal(nearest[:, :2], np.arange(200)[:, None] + [200, 0])
