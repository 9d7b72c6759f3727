"""Draws as samplers give them."""

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.tables.values.frames import as_table


def contents(table):
    return {column.name: column.values.tolist() for column in table.columns}


def test_a_mapping_is_the_frame_of_its_columns(r):
    columns = {"mu": r.normal(size=50), "kind": r.choice(["a", "b"], 50).tolist(), "n": list(range(50))}
    assert contents(as_table(columns, "x")) == contents(as_table(pd.DataFrame(columns), "x"))


def test_each_place_of_an_array_is_a_column(r):
    beta = r.normal(size=(50, 2, 3))
    table = as_table({"beta": beta, "sigma": r.random(50)}, "x")
    assert table.shape == (50, 7)
    assert contents(table)["beta[1, 2]"] == beta[:, 1, 2].tolist()
    assert not table.is_in_time


def test_arrays_of_chains_by_draws_are_rows_in_time(r):
    theta = r.normal(size=(4, 100, 2))
    table = as_table({"theta": theta, "tau": r.random((4, 100))}, "x")
    assert contents(table)["theta[1]"] == np.concatenate(theta[:, :, 1]).tolist()
    assert table.is_in_time


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"a": 3, "b": 4}, "from_counts"),
        ({"a": [1, 2], "b": [1]}, "one length"),
        ({}, "column"),
        ({"may": pd.DataFrame({"a": [1, 2]})}, "of tables"),
    ],
)
def test_refusals(mapping, message):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.compare(mapping, mapping)


class TestXarray:
    @pytest.fixture
    def posterior(self, r):
        xarray = pytest.importorskip("xarray")
        variables = {
            "theta": (("school", "draw", "chain"), r.normal([[[0]], [[5]]], size=(2, 60, 3))),
            "mu": (("chain", "draw"), r.normal(size=(3, 60))),
        }
        return xarray.Dataset(variables, {"school": ["east", "west"]})

    def test_chains_follow_one_another_whatever_the_order_of_dimensions(self, posterior):
        found = contents(as_table(posterior, "x"))
        assert list(found) == ["theta[east]", "theta[west]", "mu"]
        assert found["theta[west]"] == posterior.theta.values[1].T.ravel().tolist()
        assert contents(as_table(posterior.mu, "x")) == {"mu": found["mu"]}

    def test_a_tree_gives_its_posterior(self, posterior):
        import xarray

        tree = xarray.DataTree.from_dict({"posterior": posterior, "sample_stats": posterior[["mu"]] + 1})
        assert contents(as_table(tree, "x")) == contents(as_table(posterior, "x"))

    def test_coordinates_are_matched_by_label_and_rows_are_in_time(self, posterior, r):
        other = posterior.isel(school=[1, 0]) + r.normal(0, 0.01)
        comparison = fdiv.compare(posterior, other)
        assert abs(comparison.changes()["theta[west]"].effect.value) < 0.1
        assert comparison.design.time is True
        assert fdiv.compare(posterior, other, time=False).design.time is None
