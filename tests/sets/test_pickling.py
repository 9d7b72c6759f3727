import pickle

import numpy as np
import pytest

import fdiv

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")


def restored(result):
    return pickle.loads(pickle.dumps(result))


@pytest.fixture(scope="module")
def sets():
    rng = np.random.default_rng(0)
    return [rng.normal(mean, 1, (30, 2)) for mean in [0] * 8 + [1] * 8]


@pytest.mark.parametrize("method", ["auto", "nn-risk", "codebook"])
def test_a_clustering_answers_as_before(method, sets):
    model = fdiv.SetClustering(2, method=method, n_landmarks=12).fit(sets)
    copy = restored(model)
    np.testing.assert_array_equal(copy.stability_, model.stability_)
    np.testing.assert_array_equal(copy.predict(sets), model.predict(sets))
    assert copy.score(sets) == model.score(sets)


@pytest.mark.parametrize("method", ["auto", "nn-bound", "codebook", "mmd"])
def test_a_kernel_answers_as_before(method, sets):
    kernel = fdiv.DivergenceKernel(method=method).fit(sets[2:])
    np.testing.assert_array_equal(restored(kernel).transform(sets[:2]), kernel.transform(sets[:2]))


def test_nearest_sets_and_a_group_test(sets):
    nearest = fdiv.nearest_sets(sets)
    np.testing.assert_array_equal(restored(nearest).indices, nearest.indices)
    test = fdiv.group_test(sets[6:10], list("aabb"))
    assert restored(test) == test
    assert [notice.code for notice in restored(test).warnings] == ["few-sets"]
