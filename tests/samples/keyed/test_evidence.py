"""When a key is worked out."""

import numpy as np
import pandas as pd
import pytest

NUMBERS = np.arange(1, 601)
PLANS = {
    "none": 0,
    "a cycle": np.array(["a", "b", "c"])[NUMBERS % 3],
    "blocks": NUMBERS // 7 % 4,
    "steps": NUMBERS % 150,
    "a sweep": np.logspace(-4, 2, 600),
    "business days": pd.bdate_range("2020-01-01", periods=600),
    "months": pd.date_range("1970-01-01", periods=600, freq="MS"),
    "names from the id": [f"user{each}@example.org" for each in NUMBERS],
}


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("ids", [NUMBERS, [f"R{each}" for each in NUMBERS]], ids=["numbers", "text"])
def test_tables_that_share_a_numbering_and_a_plan_have_no_key(paired, r, plan, ids):
    x, y = (pd.DataFrame({"id": ids, "plan": PLANS[plan], "outcome": r.normal(size=600)}) for _ in "xy")
    assert paired(x, y) is None
    assert paired(x.sample(frac=1, random_state=0), y.sample(frac=1, random_state=1)) is None


def test_nor_do_sorted_or_coarse_ones(orders, paired, r):
    assert paired(orders(), orders(seed=1)) is None
    for draw in (lambda: np.sort(r.integers(50, size=600)), lambda: r.random(600) < 0.2, lambda: r.poisson(3, 600)):
        assert paired(*(pd.DataFrame({"id": NUMBERS, "a": draw(), "b": draw()}) for _ in "xy")) is None


def test_two_samples_of_one_table_have_none(orders, paired):
    x = orders(2000)
    assert paired(x.sample(600, random_state=0), x.sample(600, random_state=1)) is None


def test_the_user_has_the_last_word(orders, paired):
    x = orders()
    assert paired(x, x, key=False) is None
    assert paired(x[["id", "weight"]], x[["id", "weight"]], groups="id") is None
    assert paired(x, orders(seed=1), key="id").changed["weight"] == 1


def test_an_edit_of_the_only_other_column_still_shows_the_key(orders, paired):
    x = orders()[["id", "weight"]]
    assert paired(x, x.assign(weight=1000 * x.weight)).changed == {"weight": 1}


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", "row_no"])
def test_a_row_number_is_neither_a_key_nor_a_cell(orders, paired, name):
    x, y = (each.reset_index(drop=True).reset_index(names=name) for each in (orders(), orders()[::-1]))
    pairs = paired(x, y)
    assert (pairs.key, pairs.are_same) == ("id", True)
    assert list(paired(x, y, keep=name).changed) == [name]
    assert paired(*(each.drop(columns=["id", "note"]) for each in (x, y))) is None


def test_two_waves_of_a_panel_have_none(orders, paired, r):
    x = orders().rename(columns={"id": "person_id"}).drop(columns="ts")
    noisy = x.assign(weight=x.weight + r.normal(size=600))
    assert paired(x, noisy) is None
    heights = r.normal(size=600)
    assert list(paired(x.assign(height=heights), noisy.assign(height=heights)).changed) == ["weight"]
    scrambled = x.assign(weight=r.permutation(x.weight))
    assert paired(x.assign(year=2020), scrambled.assign(year=2021)) is None
    assert list(paired(x, scrambled).changed) == ["weight"]
    assert list(paired(x.assign(year=2020), x.assign(year=2021)).changed) == ["year"]


def test_a_column_that_was_erased_does_not_hide_the_key(orders, paired):
    x = orders()[["id", "miles", "weight", "shop"]]
    assert set(paired(x, x.assign(miles=0, shop="none")).changed) == {"miles", "shop"}
