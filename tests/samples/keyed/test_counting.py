"""What a key shows of rows and cells."""

import pickle
from collections import Counter
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv


def summaries(pairs):
    return [each.summary for each in pairs.faults]


def in_west(x, column, values):
    return x.assign(**{column: x[column].where(x.shop != "west", values)})


FAULTS = {
    "ts +5 h in every row": lambda x: x.assign(ts=x.ts + pd.Timedelta(hours=5)),
    "ts lost its time of day in every row": lambda x: x.assign(ts=x.ts.dt.floor("D")),
    "miles ×1.609 where shop is ‘west’": lambda x: in_west(x, "miles", (1.609344 * x.miles).round()),
    "miles ×2.54 where shop is ‘west’": lambda x: in_west(x, "miles", (2.54 * x.miles).astype(int)),
    "miles became 0 where shop is ‘west’": lambda x: in_west(x, "miles", 0),
    "weight became missing where shop is ‘west’": lambda x: in_west(x, "weight", np.nan),
    "weight ×1.8 +32 in every row": lambda x: x.assign(weight=1.8 * x.weight + 32),
    "weight ×-1 in every row": lambda x: x.assign(weight=-x.weight),
    "weight +0.001 in every row": lambda x: x.assign(weight=x.weight + 0.001),
    "weight rounded to 1 decimal in every row": lambda x: x.assign(weight=x.weight.round(1)),
    "note cut short to 12 characters in every row": lambda x: x.assign(note=x.note.str[:12]),
    "shop put in upper case in every row": lambda x: x.assign(shop=x.shop.str.upper()),
    "shop ‘west’ → ‘W’": lambda x: in_west(x, "shop", "W"),
    "note had its letters beyond ASCII garbled": lambda x: x.assign(note=x.note.str.replace("ä", "Ã¤")),
    "ts had its day and month swapped": lambda x: x.assign(
        ts=[each.replace(month=each.day, day=each.month) if each.day <= 12 else each for each in x.ts]
    ),
    "lost where shop is ‘west’": lambda x: x[x.shop != "west"],
    "lost where shop is not ‘west’": lambda x: x[x.shop == "west"],
    "lost": lambda x: x.sample(frac=0.7, random_state=0),
    "repeated": lambda x: pd.concat([x, x.sample(frac=0.1, random_state=0)]),
    "the same rows under other keys": lambda x: x.assign(id=np.roll(x.id, 7)),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_named_with_no_arguments(orders, paired, words):
    x = orders()
    pairs = paired(x, FAULTS[words](x).sample(frac=1, random_state=1))
    assert (pairs.key, summaries(pairs), pairs.are_same) == ("id", [words], False)


def test_a_shuffled_copy_is_the_same(orders):
    x = orders()
    comparison = pickle.loads(pickle.dumps(fdiv.compare(x, x.sample(frac=1, random_state=0))))
    assert str(comparison.pairs) == "Paired by ‘id’, the tables hold the same 600 rows."
    assert comparison.design.key == comparison.design.to_dict()["key"] == "id"
    assert "key=False" in str(comparison.design)


rows = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 2)), min_size=12, max_size=25)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(rows, rows)
def test_counts_match_a_plain_twin(first, second):
    lone = [(100 + each, each) for each in range(30)]
    x, y = (pd.DataFrame(own + lone, columns=["k", "v"]) for own in (first, second))
    pairs = fdiv.compare(x, y, key="k", groups=False, time=False).pairs
    in_x, in_y = Counter(x.k), Counter(y.k)
    equal = sum((Counter(first + lone) & Counter(second + lone)).values())
    both = sum((in_x & in_y).values())
    assert (pairs.lost, pairs.added, pairs.paired) == (len(in_x.keys() - in_y), len(in_y.keys() - in_x), both)
    assert pairs.repeated == sum(in_y[k] != in_x[k] and max(in_x[k], in_y[k]) > 1 for k in in_y)
    assert pairs.changed.get("v", 0) == pytest.approx(1 - equal / both)


def written(form):
    return lambda values: np.array([float(form % each) for each in values])


@pytest.mark.parametrize(
    "stored",
    [
        lambda values: values.astype(np.float32),
        lambda values: values.astype(np.float32).astype(float),
        lambda values: np.array([float(str(each)) for each in values.to_numpy(np.float32)]),
        lambda values: (values * 0.1 + 100) * 10 - 1000,
        written("%g"),
        written("%f"),
        written("%.10g"),
    ],
)
def test_another_precision_is_no_change_and_hides_none(orders, paired, stored):
    x = orders().assign(weight=lambda x: x.weight - 10)
    assert paired(x, x.assign(weight=stored(x.weight))).are_same
    assert paired(x.assign(weight=stored(x.weight)), x).are_same
    edited = x.weight + 0.001 * (x.id == 9)
    assert paired(x, x.assign(weight=stored(edited))).changed == {"weight": 1 / 600}


@pytest.mark.parametrize(
    ("values", "step"), [(1_234_567.25, 0.01), (1_700_000_000_000, 1), (2**62, 1), (150_000.0, 0.25)]
)
def test_a_small_edit_of_a_large_number_is_a_change(orders, paired, values, step):
    x = orders().assign(total=lambda x: values + x.miles * (2**50 if values == 2**62 else 1))
    assert paired(x, x.assign(total=x.total + step * (x.id == 9))).changed == {"total": 1 / 600}
    assert paired(x, x.assign(total=x.total + step)).changed == {"total": 1}


@pytest.mark.parametrize(("values", "stored"), [(2**24 + 1, np.float32), (1_234_567.89, np.float32), (12_345.67, "%g")])
def test_no_precision_may_alter_a_count_or_a_cent(orders, paired, values, stored):
    x = orders().assign(total=lambda x: values + 2 * x.miles)
    y = x.assign(total=written(stored)(x.total) if stored == "%g" else x.total.astype(stored))
    assert paired(x, y).changed == {"total": 1}


def test_a_float32_as_text_may_alter_the_eighth_digit_and_not_the_seventh(orders, paired):
    x = orders().assign(weight=lambda x: (x.weight / 3).round(7))
    y = x.assign(weight=x.weight.to_numpy(np.float32).astype(str).astype(float))
    assert (x.weight != y.weight).any()
    assert paired(x, y).are_same
    x = x.assign(weight=(7000 + x.weight).round(3))
    assert paired(x, x.assign(weight=(x.weight + 0.001 * (x.id == 9)).round(3))).changed == {"weight": 1 / 600}


def test_a_tiny_probability_is_no_residue(orders, paired, r):
    x = orders().assign(p=np.where(np.arange(600) < 100, 10 ** -r.uniform(1, 40, 600), r.random(600)))
    assert paired(x, x.assign(p=x.p.where(x.p > 1e-20, 0))).changed == {"p": np.mean(x.p <= 1e-20)}


def test_tables_are_not_the_same_in_a_column_that_was_not_compared(orders, paired):
    x = orders()
    pairs = paired(x, x.assign(ts=x.ts.astype("int64")))
    assert (pairs.are_same, pairs.uncompared) == (False, ["ts"])
    assert pairs.summary == "Paired by ‘id’, ‘ts’ could not be compared, and no other change was found."
    assert paired(x, x.assign(batch=1)).are_same


def test_a_large_float32_is_whole_by_residue_alone(orders, paired):
    x = orders().assign(weight=lambda x: 1e9 * x.weight)
    assert paired(x, x.assign(weight=x.weight.astype(np.float32).astype(float))).are_same


def test_times_are_instants_to_the_microsecond(orders, paired, r):
    x = orders().assign(ts=lambda x: x.ts.astype("datetime64[ns]") + pd.to_timedelta(r.integers(10**9, size=600)))
    assert paired(x, x.assign(ts=x.ts.dt.floor("us"))).are_same
    assert paired(x, x.assign(ts=x.ts.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))).are_same
    for unit, words in {"ms": "milliseconds", "s": "whole seconds", "min": "whole minutes"}.items():
        assert summaries(paired(x, x.assign(ts=x.ts.dt.floor(unit)))) == [f"ts cut to {words} in every row"]


@pytest.mark.parametrize(("rows", "stored"), [(600, str), (600, "category"), (1500, str)])
def test_a_code_that_became_a_number_has_lost_its_zeros(orders, paired, r, rows, stored):
    y = orders(rows).assign(zip=r.integers(500, 99_999, rows))
    x = y.assign(zip=y.zip.map("{:05}".format).astype(stored))
    pairs = paired(x, y)
    assert (summaries(pairs), pairs.changed) == (["zip lost its leading zeros"], {"zip": np.mean(y.zip < 10_000)})
    assert paired(x, x[::-1]).are_same


def test_columns_that_changed_places(orders, paired, r):
    x = orders().assign(height=r.normal(size=600))
    assert paired(x, x[x.columns[::-1]]).are_same
    assert summaries(paired(x, x.assign(height=x.weight, weight=x.height))) == [
        "weight took the values of height in every row",
        "height took the values of weight in every row",
    ]


def test_a_key_that_was_blurred_still_pairs_the_rows(orders, paired, r):
    x = orders().assign(id=lambda x: x.id.map("ref-{:x}".format))
    pairs = paired(x, x.assign(id=x.id.str.upper())[5:])
    assert (pairs.lost, pairs.added, summaries(pairs)[-1]) == (5, 0, "id put in upper case in every row")
    x = x.assign(id=r.integers(2**62, size=600))
    pairs = paired(x, x.assign(id=x.id.astype(float))[5:])
    assert (pairs.lost, pairs.added, summaries(pairs)[-1]) == (5, 0, "id lost its last digits to a float in every row")


def test_keys_that_differ_only_in_case_stay_apart(orders, paired):
    x = orders().assign(id=lambda x: [f"{'kK'[each % 2]}{each // 2}" for each in range(600)])
    pairs = paired(x, x[::2], key="id")
    assert (pairs.lost, pairs.repeated, pairs.changed) == (300, 0, {})


KEYS = {
    "text": lambda ids: "A-" + ids.astype(str),
    "long and close": lambda ids: 2**62 + ids,
    "long, in bursts": lambda ids: 2**60 + (ids // 50) * 2**55 + ids,
    "unsigned": lambda ids: np.uint64(2**63) + (ids // 50 * 2**55 + ids).astype(np.uint64),
    "25 digits": lambda ids: ids.map(lambda each: str(10**24 + each)),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_of_any_kind_in_csv_against_parquet(orders, paired, tmp_path, kind):
    x = orders(1200).assign(id=lambda x: KEYS[kind](x.id), day=lambda x: x.ts.dt.date)
    x.to_parquet(tmp_path / "x.parquet")
    x.drop([0, 5, 700]).sample(frac=1, random_state=0).to_csv(tmp_path / "y.csv", index=False)
    pairs = paired(tmp_path / "x.parquet", tmp_path / "y.csv")
    assert (pairs.key, pairs.lost, pairs.added, pairs.repeated, pairs.changed) == ("id", 3, 0, 0, {})


@pytest.mark.parametrize("stored", [[str], [float], ["category"], [str, "category"]])
def test_a_key_may_be_stored_another_way(orders, paired, stored):
    x = orders()
    y = x.assign(id=reduce(pd.Series.astype, stored, x.id))
    assert paired(x, y).are_same
    assert paired(x, y[10:], key="id").lost == 10


def test_rows_with_no_key_go_by_their_cells(orders, paired):
    x = orders()
    y = x.assign(id=x.id.where(x.id > 20))
    pairs = paired(x, y)
    assert (pairs.lost, pairs.added, pairs.repeated, pairs.keyless) == (20, 0, 0, (0, 20))
    assert paired(y, y[::-1]).are_same
    assert paired(y, y[1:]).keyless == (1, 0)


def test_several_columns_or_the_order_may_be_the_key(orders, paired):
    x = orders().assign(line=lambda x: x.id % 3, id=lambda x: x.id // 3)
    y = x.assign(miles=x.miles + (x.index == 4))
    pairs = paired(x, y[:-2], key=["id", "line"])
    assert (pairs.key, pairs.lost, list(pairs.changed), pairs.faults[-1].rows) == (("id", "line"), 2, ["miles"], [4])
    assert paired(x, y, key=True).changed == {"miles": 1 / 600}
    with pytest.raises(fdiv.InputError, match="List all the columns that make up the key"):
        paired(x, y, key="id")


def test_no_shared_key_loses_every_row(orders, paired):
    x = orders()
    pairs = paired(x, x.assign(id=x.id + 1000), key="id")
    assert (pairs.lost, pairs.added, pairs.moved, pairs.changed) == (600, 600, 600, {})


def test_people_are_named_only_if_they_are_shown(orders, paired):
    x = orders().assign(
        email=lambda x: [f"person{each % 30}@example.org" for each in x.id], id=lambda x: 777_000 + x.id
    )
    y = x.assign(email=x.email.replace("person3@example.org", "other@example.org"))[x.email != "person4@example.org"]
    told = str(paired(x, y[:400]).to_dict())
    assert "email" in told
    assert not any(each in told for each in ("example", "777"))
    assert paired(x, y, show="email").faults[-1].texts[0] == "person3@example.org → other@example.org"


def test_refusals(orders):
    x = orders()
    for key, words in [("absent", "no column 'absent'"), ([], "must name a column"), (x.id, "must name a column")]:
        with pytest.raises(fdiv.InputError, match=words):
            fdiv.compare(x, x, key=key)
    with pytest.raises(fdiv.InputError, match="A profile has no rows for key"):
        fdiv.compare(fdiv.profile(x, keep_rows=600), x, key="id")
