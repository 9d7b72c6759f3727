import numpy as np
import pytest

from fdiv.profiles.binning.grid import Residuals
from fdiv.ratio.terms.sums import gradient_of, hessian_of, joined
from fdiv.ratio.terms.term import Basis, Term

ROWS = 50


@pytest.mark.parametrize("shapes", [[], [(1, 3)], [(2, 5), (4, 6), (1, 2)]])
def test_the_sparse_sums_against_a_dense_design(shapes, r):
    terms = [Term([], np.zeros(size)) for _, size in shapes]
    bases = [
        Basis(r.integers(size, size=(slots, ROWS), dtype=np.int32), r.random((slots, ROWS), np.float32))
        for slots, size in shapes
    ]
    blocks = [
        (np.eye(term.size)[basis.coefficients] * basis.weights[..., None]).sum(axis=0)
        for term, basis in zip(terms, bases, strict=True)
    ]
    dense = np.column_stack([np.ones(ROWS), *blocks])
    residuals = Residuals(r.normal(size=ROWS), r.random(ROWS))
    arguments = (joined(terms, bases, ROWS), dense.shape[1], residuals)
    np.testing.assert_allclose(gradient_of(*arguments), dense.T @ residuals.values)
    np.testing.assert_allclose(hessian_of(*arguments), (dense.T * residuals.variances) @ dense)
