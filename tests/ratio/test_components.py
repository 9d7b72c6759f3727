import numpy as np
import pytest
from sklearn.decomposition import PCA

from fdiv.ratio.features.components import independent_components, principal_components


@pytest.mark.parametrize("shape", [(200, 6), (7, 30)])
def test_principal_components_are_scikit_learns(shape, r):
    points = r.normal(3, 1, shape) @ r.normal(size=(shape[1], shape[1]))
    variances, directions = principal_components(points)
    peer = PCA(6, svd_solver="full").fit(points)
    np.testing.assert_allclose(variances[:6], peer.explained_variance_, 1e-8)
    np.testing.assert_allclose(directions[:, :6], peer.components_.T, atol=1e-8)


def test_independent_components_undo_a_rotation(r):
    sources = np.column_stack([r.laplace(size=3000), r.uniform(size=3000), r.exponential(size=3000)])
    white = PCA(whiten=True).fit_transform(sources @ r.normal(size=(3, 3)))
    found = white @ independent_components(white, 40).T
    assert np.abs(np.corrcoef(found.T, sources.T)[:3, 3:]).max(axis=0).min() > 0.99
