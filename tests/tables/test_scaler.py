import pickle

import numpy as np
import pytest

from fdiv.tables.points.scaler import Scaler


def test_units_row_order_and_a_wild_row_change_nothing():
    points = np.random.default_rng(0).normal(size=(500, 2))
    scaled = Scaler.fit(points)(points)
    assert scaled.std(axis=0) == pytest.approx(1, abs=0.05)

    in_other_units = points * [1e200, 1e-200] + [3e200, 0]
    np.testing.assert_allclose(Scaler.fit(in_other_units)(in_other_units), scaled, atol=1e-12)
    np.testing.assert_array_equal(Scaler.fit(points[::-1])(points), scaled)
    np.testing.assert_allclose(Scaler.fit(np.vstack([points, [1e9, -1e9]]))(points), scaled, atol=0.05)


def test_a_constant_column_is_only_centred_and_a_rare_flag_is_scaled():
    points = np.column_stack([np.full(500, 7.0), np.arange(500) == 99])
    scaler = pickle.loads(pickle.dumps(Scaler.fit(points)))
    assert scaler.varies.tolist() == [False, True]
    np.testing.assert_allclose(scaler(np.array([[9.0, 1.0]])), [[2, 1 / points[:, 1].std()]])
    assert not Scaler.fit(points[:, :1])(points[:, :1]).any()
