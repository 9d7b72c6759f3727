"""Text, booleans, dates, missing values and identifiers."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fdiv
from fdiv.tables.values.frames import as_table
from tests.oracle import P, Q


def people(r, n, chances):
    start = datetime.date(2024, 1, 1)
    return {
        "colour": r.choice(["red", "green", "blue"], n, p=chances).tolist(),
        "member": (r.random(n) < 0.5).tolist(),
        "visits": r.poisson(2, n).tolist(),
        "joined": [start + datetime.timedelta(int(days)) for days in r.integers(0, 300, n)],
    }


@pytest.mark.parametrize("method", ["classifier", "nn-risk"])
def test_every_kind_of_frame_gives_one_answer(method, r, request):
    x, y = people(r, 700, P), people(r, 700, Q)

    def typed(columns):
        return pd.DataFrame(columns).astype({"colour": "category", "member": "boolean", "joined": "datetime64[ns]"})

    def as_text(columns):
        return pd.DataFrame(columns).astype({"joined": str})

    frames = (pd.DataFrame, typed, as_text, pl.DataFrame, pa.table)
    result = fdiv.estimate(pd.DataFrame(x), pd.DataFrame(y), "js", method=method)
    assert abs(result.value - fdiv.exact(P, Q, "js")) < 3 * result.standard_error < 0.07

    request.getfixturevalue("few_learners"), request.getfixturevalue("rough_error")
    values = [fdiv.estimate(frame(x), frame(dict(reversed(y.items()))), "js", method=method).value for frame in frames]
    assert values == pytest.approx([values[0]] * 5)


def test_a_text_column_is_explained_as_one(r):
    result = fdiv.explain(pl.DataFrame(people(r, 400, P)), pl.DataFrame(people(r, 400, Q)))
    assert set(result.columns) == {"colour", "member", "visits", "joined"}
    assert result.columns["colour"] > 0.9 * result.total


def test_a_category_on_one_side_only(r):
    x, y = r.choice(list("abc"), 900, p=P), r.choice(list("ab"), 900)
    assert fdiv.estimate(x, y, "js").value == pytest.approx(fdiv.exact(P, (0.5, 0.5, 0), "js"), abs=0.025)


@pytest.mark.parametrize("method", ["classifier", "nn-risk"])
@pytest.mark.usefixtures("rough_error")
def test_missing_values_as_information(method, r):
    x, y = r.normal(size=(2, 1000))
    y[:400] = np.nan
    kept, omitted = (fdiv.estimate(x, y, "js", method=method, nan_policy=policy).value for policy in ("keep", "omit"))
    assert kept == pytest.approx(fdiv.exact((1, 0), (0.6, 0.4), "js"), abs=0.04)
    assert omitted < 0.04


@pytest.mark.parametrize("method", ["classifier", "nn-risk"])
@pytest.mark.parametrize(
    "identifiers",
    [{"n": np.arange(400)}, {"name": [f"u{i}" for i in range(400)]}, {"order_id": np.arange(400) * 9973}],
    ids=["row number", "text", "named"],
)
@pytest.mark.usefixtures("rough_error")
@pytest.mark.usefixtures("few_learners")
def test_an_identifier_is_left_out_and_named(identifiers, method, r):
    table = pd.DataFrame({"a": r.normal(size=400), **identifiers})
    result = fdiv.estimate(table[:200], table[200:], "js", method=method)
    assert result.value == fdiv.estimate(table.a[:200], table.a[200:], "js", method=method).value
    assert f"set aside ‘{next(iter(identifiers))}’" in repr(result)


def test_a_timestamp_that_is_kept_and_separates_the_tables_is_named(r):
    table = pd.DataFrame({"a": r.normal(size=100), "at": pd.date_range("2024-01-01", periods=100, freq="h", tz="UTC")})
    assert "'at' alone tells the samples apart" in fdiv.estimate(table[:50], table[50:], keep="at").warnings[0]


def test_distinct_whole_measurements_are_kept(r):
    x, y = (np.column_stack([r.integers(low, low + 10**9, 100), r.normal(size=100)]) for low in (0, 10**9 // 2))
    assert fdiv.estimate(x, y, "js").value > 0.2


def test_a_count_across_all_sets_is_left_out(r):
    sets = r.normal(size=(5, 30, 2))
    with pytest.warns(fdiv.FdivWarning, match="Left out 2"):
        counted = fdiv.pairwise(np.dstack([sets, np.arange(150).reshape(5, 30)]))
    np.testing.assert_allclose(counted, fdiv.pairwise(sets))


def test_mixed_types_name_the_column(r):
    numbers = pd.DataFrame({"a": r.normal(size=30)})
    with pytest.raises(ValueError, match="column 'a' holds numbers, but also 'oops' at row index 30"):
        fdiv.estimate(numbers, pd.DataFrame({"a": [*numbers.a, "oops"]}))
    with pytest.raises(ValueError, match="‘a’ holds plain numbers in x, but text"):
        fdiv.estimate(numbers, pd.DataFrame({"a": list("uv") * 5}))


def test_the_precision_of_storage_is_no_difference_but_close_values_are(r):
    x, y = r.choice([0.1, 0.2, 0.7], (2, 500))
    assert fdiv.estimate(x.astype(np.float32), y, "js").value < 0.01
    for low, high in ((0.1, 0.1 + 1e-10), (1e9 + 0.1, 1e9 + 0.2)):
        x, y = (r.choice([low, high], 500, p=[share, 1 - share]) for share in (0.2, 0.8))
        assert fdiv.estimate(x, y, "js").value == pytest.approx(fdiv.exact([0.2, 0.8], [0.8, 0.2], "js"), abs=0.05)


def test_a_space_that_does_not_break_is_a_space():
    assert as_table(["New York", "New\u00a0York"], "x").columns[0].words == ["New York"]


@pytest.mark.usefixtures("rough_error")
def test_accents_stored_either_way_and_spaces_round_a_word_make_no_difference(r):
    x, y = (r.choice(["K\u00f6ln", "Oslo"], 80) for _ in "xy")
    decomposed = [word.replace("\u00f6", "o\u0308") + " " for word in y]
    assert fdiv.estimate(x, decomposed, method="nn-risk").raw == fdiv.estimate(x, y, method="nn-risk").raw


@pytest.mark.parametrize("respelt", ["OSLO", "Oslo.", "Osloo"])
@pytest.mark.usefixtures("rough_error")
def test_a_value_spelt_another_way_is_pointed_out(respelt, r):
    def warned(*vocabularies):
        x, y = (pd.DataFrame({"city": r.choice(words, 80)}) for words in vocabularies)
        return [each for each in fdiv.estimate(x, y, method="nn-risk").warnings if "spelling" in each]

    assert repr(respelt) in warned(["Oslo", "Rome"], [respelt, "Rome"])[0]
    assert not warned(["Oslo", "Rome"], ["Bern", "Rome"])
    assert not warned(["Oslo", respelt], ["Oslo", respelt])


@pytest.mark.parametrize(
    ("old", "new", "is_respelt"),
    [("E13", "E3", False), ("SKU-A1", "SKU-B1", False), ("Größe 1", "Größe 2", False), ("E-13", "E13", True)],
)
@pytest.mark.usefixtures("rough_error")
def test_codes_that_look_alike_are_two_codes(old, new, is_respelt, r):
    x, y = (r.choice([code, "other"], 80) for code in (old, new))
    assert ("spelling" in [each.code for each in fdiv.estimate(x, y, method="nn-risk").warnings]) == is_respelt
