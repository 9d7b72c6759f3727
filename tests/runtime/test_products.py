import numba
import numpy as np
import pytest
from llvmlite import binding

from fdiv._runtime import products
from fdiv._runtime.lanes import LANES, store

FEATURES = binding.get_host_cpu_features()


@pytest.mark.parametrize("feature", ["avx512bw", "avx2", "sse2", None])
def test_every_processor_gets_the_exact_products(feature, r, monkeypatch):
    """With no feature, it is the code for ARM and the rest."""
    if feature and not FEATURES.get(feature):
        pytest.skip(f"needs {feature}")
    monkeypatch.setattr(products, "_INSTRUCTIONS", [each for each in products._INSTRUCTIONS if each[0][1:] == feature])

    @numba.njit
    def multiply(words, panel, span, out):
        first, second = products.dot_products(words, (0, len(words) - 1), panel, 0, words.shape[1], span)
        store(out, 0, first)
        store(out, LANES, second)

    out = np.empty((2, LANES), np.float32)
    for pairs, span, largest in [(1, 1, 2**15 - 1), (7, 7, 12_000), (7, 3, 1000)]:
        rows, others = (r.integers(-largest, largest + 1, (count, 2 * pairs), np.int16) for count in (2, LANES))
        rows[0], others[0], others[1] = largest, largest, -largest
        multiply(rows.view(np.uint32), others.view(np.uint32).T.copy(), span, out)
        np.testing.assert_array_equal(out, np.float32(rows.astype(int) @ others.T))
