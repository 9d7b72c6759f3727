"""Columns that do not match are reported, and the rest are compared."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fdiv
from fdiv.tables.meaning.matching import match_columns

KINDS = st.dictionaries(
    st.text("abAB_", min_size=1, max_size=4), st.sampled_from(["numeric", "text", None]), max_size=6
)


@pytest.fixture
def frames(r):
    return [pd.DataFrame(r.normal(size=(60, 4)), columns=["air_time", "delay", "fare", "load"]) for _ in "xy"]


def compared(x, y, **options):
    with pytest.warns(fdiv.FdivWarning) as caught:
        comparison = fdiv.compare(x, y, **options)
    assert [(each.message.code, each.filename) for each in caught] == [("schema-changed", __file__)]
    return comparison


@given(KINDS, KINDS)
def test_every_column_is_accounted_for_once(x, y):
    common = dict.fromkeys("uvw", "numeric")
    change = match_columns(x | common, y | common)
    assert sorted([*change.lost, *change.renamed, *change.retyped, *change.shared]) == sorted(x | common)
    in_y = [*change.extra, *change.renamed.values(), *change.shared.values()]
    assert len(set(in_y)) == len(in_y) == len(y | common) - len(change.retyped)
    assert not match_columns(x | common, dict(reversed((x | common).items())))


def test_only_like_names_are_taken_for_renames():
    x = dict.fromkeys(["a", "b", "air_time", "colour", "width"], "numeric")
    change = match_columns(x, dict.fromkeys(["A", "b", "AirTime", "color", "weight"], "numeric"))
    assert change.renamed == {"air_time": "AirTime", "colour": "color"}
    assert (change.lost, change.extra, change.shared) == (("width",), ("weight",), {"a": "A", "b": "b"})


def test_the_rest_are_compared_as_if_alone(frames):
    x, y = frames
    comparison = compared(x, y.rename(columns={"air_time": "airtime"}).assign(fare=["low", "high"] * 30, new=1.5))
    alone = fdiv.compare(x[["delay", "load"]], y[["delay", "load"]])
    assert comparison.changes().keys() == alone.changes().keys()
    assert (comparison.estimate().raw, comparison.test().pvalue) == (alone.estimate().raw, alone.test().pvalue)
    change = pickle.loads(pickle.dumps(comparison)).schema_change
    assert (change.renamed, change.retyped) == ({"air_time": "airtime"}, {"fare": ("numeric", "text")})
    assert set(comparison.design.set_aside) == {"air_time", "airtime", "fare", "new"}
    assert "schema-changed" in [notice.code for notice in comparison.test().warnings]
    assert comparison.to_dict()["schema"]["extra"] == ["new"]
    assert len(comparison.log_ratio(x)) == len(x)


@pytest.mark.parametrize("function", [fdiv.estimate, fdiv.two_sample_test, fdiv.explain, fdiv.risk_curve])
def test_a_bare_result_comes_with_a_warning(function, frames):
    with pytest.warns(fdiv.FdivWarning, match="'fare' is only in x"):
        function(frames[0], frames[1].drop(columns="fare"))


def test_dates_that_became_numbers_and_vectors_of_another_length(frames, r):
    x = frames[0].assign(day=pd.date_range("2024-01-01", periods=60), v=list(r.normal(size=(60, 3))))
    y = frames[1].assign(day=np.arange(60), v=list(r.normal(size=(60, 2))))
    comparison = compared(x, y)
    assert list(comparison.schema_change.retyped) == ["day", "v"]
    assert set(comparison.changes()) == set(frames[0])


def test_codes_that_became_words_are_reported_and_compared(frames):
    x, y = frames
    comparison = fdiv.compare(x.assign(fare=[1, 2] * 30), y.assign(fare=["low", "high"] * 30))
    assert list(comparison.schema_change.retyped) == ["fare"]
    assert next(iter(comparison.changes())) == "fare"


def test_codes_that_gain_a_word_change_type_only_where_types_are_stored(frames, tmp_path):
    x, y = frames[0].assign(fare=[1, 2] * 30), frames[1].assign(fare=["1", "2", "more"] * 20)
    assert fdiv.compare(x, y).schema_change.retyped == {"fare": ("numeric", "text")}
    y.to_csv(tmp_path / "y.csv", index=False)
    assert not fdiv.compare(x, tmp_path / "y.csv").schema_change


def test_an_empty_column_fits_any_kind_and_missing_is_counted_before_rows_are_dropped(frames):
    x, y = frames
    assert not fdiv.compare(x.assign(fare=["low", "high"] * 30), y.assign(fare=np.nan)).schema_change
    y.loc[:14, "fare"] = np.nan
    assert fdiv.compare(x, y, nan_policy="omit").changes()["fare"].missing == (0, 0.25)


def test_what_is_still_refused(frames):
    x, y = frames
    with pytest.raises(fdiv.InputError, match="If 'airtime' is 'air_time', rename it"):
        fdiv.compare(x, y.set_axis(["airtime", "delay", "u", "v"], axis=1))
    with pytest.raises(fdiv.InputError, match="'oops' at row index 59"):
        fdiv.compare(x, y.assign(fare=[*y.fare[1:], "oops"]))
    for role in ("groups", "target", "keep"):
        with pytest.raises(fdiv.InputError, match="y has no column 'fare'"):
            fdiv.compare(x, y.drop(columns="fare"), **{role: "fare"})
    with pytest.raises(fdiv.InputError, match="has no column 'fare'"):
        fdiv.pairwise([x, y.drop(columns="fare")])


def test_a_limit_is_not_met_by_leaving_a_column_out(frames):
    x, y = frames
    with pytest.warns(fdiv.FdivWarning):
        report = fdiv.report.compare_samples([x, y, y.drop(columns="fare")], fail_above=0.6)
    assert report.failed
    assert "‘fare’ could not be compared" in report.verdict
    assert "fare" not in report.fields["inputs"][2]["used"]
