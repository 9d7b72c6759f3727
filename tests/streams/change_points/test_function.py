"""`change_points` on tables whose changes were planted."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import fdiv
from fdiv.tables.sources import source

AFTER = np.arange(400) >= 250
DAYS = pd.date_range("2024-01-01", periods=40).repeat(10)


def autoregressive(r, rows, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], r.normal(size=(rows + 100, 2)), axis=0)[100:]


def codes(points):
    return [notice.code for notice in points.warnings]


KINDS = {
    "level": lambda r: r.normal(size=(400, 3)) + np.outer(AFTER, [2, 0, 0]),
    "spread": lambda r: r.normal(size=400) * (1 + 3 * AFTER),
    "dependence": lambda r: np.c_[u := r.normal(size=400), np.where(AFTER, -u, u) + 0.5 * r.normal(size=400)],
    "mix": lambda r: np.where(AFTER, r.choice(list("abcc"), 400), r.choice(list("aaab"), 400)),
    "gaps": lambda r: np.where(AFTER & (r.random(400) < 0.6), np.nan, r.normal(size=400)),
    "memory": lambda r: autoregressive(r, 400, 0.95) + 8 * AFTER[:, None],
    "trend": lambda r: r.normal(size=400) + np.arange(400) / 40 + 3 * AFTER,
    "season": lambda r: r.normal(size=400) + 4 * np.sin(np.arange(400) / 4) + 2 * AFTER,
}


@pytest.mark.parametrize("kind", KINDS)
def test_one_change_of_each_kind_is_placed(kind, r):
    points = fdiv.change_points(KINDS[kind](r), false_alarm_rate=0.01)
    assert points.positions == pytest.approx([250], abs=10)
    assert points.pvalues[0] <= 0.01
    assert points.times == [None]


def test_steps_that_all_rise_are_no_trend(r):
    points = fdiv.change_points(r.normal(size=600) + 3 * (np.arange(600) // 100), false_alarm_rate=0.01)
    assert points.positions == pytest.approx([100, 200, 300, 400, 500], abs=3)
    assert not points.warnings


def test_a_few_rows_of_many_are_found_at_the_end_and_in_the_middle(r):
    rows = r.normal(size=(40_000, 2))
    rows[20_000:20_050] += 6
    rows[-6:] += 6
    assert fdiv.change_points(rows).positions == [20_000, 20_050, 39_994]


UNCHANGED = {
    "independent": lambda r: r.standard_cauchy((300, 2)),
    "memory": lambda r: autoregressive(r, 500, 0.9),
    "sticky": lambda r: np.array(list("abc"))[np.cumsum(r.random(600) < 0.05) % 3],
    "groups": lambda r: pd.DataFrame(
        {"user_id": (u := np.arange(600) // 12), "v": r.normal(size=50)[u] + r.random(600)}
    ),
    "days": lambda r: pd.DataFrame({"day": DAYS, "v": r.normal(size=40).repeat(10) + r.normal(size=400)}),
    "growth": lambda r: np.exp(np.arange(400) / 100 + 0.2 * r.normal(size=400)),
}


@pytest.mark.parametrize("kind", UNCHANGED)
def test_a_table_that_never_changed_seldom_has_a_point(kind, r):
    # At a rate of 5%, more than 2 of 6 come one time in 450.
    assert sum(bool(fdiv.change_points(UNCHANGED[kind](r)).positions) for _ in range(6)) <= 2


def test_a_trend_is_named_in_a_notice(r):
    points = fdiv.change_points(pd.DataFrame({"sales": r.normal(size=300) + np.arange(300) / 50}))
    assert codes(points) == ["gradual-change"]
    assert "'sales'" in points.warnings[0]


TIMES = {
    "day": DAYS,
    "date": DAYS.strftime("%Y%m%d").astype(int),
    "timestamp": DAYS.as_unit("s").astype("int64"),
    "zork": DAYS,
}


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize("name", TIMES)
def test_shuffled_rows_are_put_in_the_order_of_their_time(name, is_declared, r):
    # The change falls within a day, whose rows must stay together.
    rows = pd.DataFrame(
        {name: TIMES[name], "id": np.arange(400), "v": r.normal(size=400) + 9 * (np.arange(400) >= 251)}
    )
    rows = rows.sample(frac=1, random_state=0)
    points = fdiv.change_points(rows, time=name if is_declared else None, false_alarm_rate=0.01)
    assert points.times == [datetime.datetime(2024, 1, 26)]
    assert 250 <= rows.id.iloc[points.positions[0]] < 260
    assert points.labels.tolist() == (rows.id >= 250).tolist()
    assert list(points.comparisons[0].changes()) == ["v"]
    assert codes(points) == ["unsure-time"] * (name == "zork" and not is_declared)
    assert repr(points) == "ChangePoints(1 in 400 rows: 2024-01-26)"


def test_the_time_may_be_an_index_or_an_array(r):
    values = r.normal(size=400) + 9 * AFTER
    assert fdiv.change_points(pd.Series(values, DAYS)).times == [datetime.datetime(2024, 1, 26)]
    backwards = fdiv.change_points(values, time=-np.arange(400))
    assert (backwards.positions, backwards.times) == ([249], [-249])


def test_few_times_are_never_parted(r):
    rows = pd.DataFrame({"day": DAYS[::100].repeat(100), "v": r.normal(size=400) + 9 * (np.arange(400) >= 210)})
    assert set(fdiv.change_points(rows, false_alarm_rate=0.01).positions) in ({200}, {200, 300})


@settings(max_examples=6, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.integers(10, 90), st.floats(1e-200, 1e200), st.sampled_from([-1, 1]))
def test_a_gross_change_is_exact_in_any_unit(cut, unit, sign):
    rows = np.random.default_rng(cut).normal(size=(100, 2)) + 20 * (np.arange(100) >= cut)[:, None]
    assert fdiv.change_points(sign * unit * rows, false_alarm_rate=0.01).positions == [cut]


def test_the_result_pickles_and_keeps_its_own_rows(r):
    values = r.normal(size=400) + 9 * AFTER
    points = pickle.loads(pickle.dumps(fdiv.change_points(values)))
    values[:] = 0
    (point,) = points.to_dict()["change_points"]
    assert (point["position"], point["row"], point["rows_before"], point["rows_after"]) == (250, 251, 250, 150)
    assert point["js"] == pytest.approx(np.log(2), abs=0.05)


def test_a_table_too_large_to_hold_is_sampled(r, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MOST_HELD_CELLS", 500)
    monkeypatch.setattr(source, "MOST_ROWS_ALWAYS_HELD", 500)
    pd.DataFrame({"v": r.normal(size=5000) + 9 * (np.arange(5000) >= 3000)}).to_parquet(tmp_path / "rows.parquet")
    points = fdiv.change_points(tmp_path / "rows.parquet", false_alarm_rate=0.01)
    assert codes(points) == ["subsample"]
    assert "about 10 rows" in points.warnings[0]
    assert len(points) == 1
    assert 3000 <= points.positions[0] < 3070
    with pytest.raises(fdiv.InputError, match="sample"):
        _ = points.labels


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        ([1, 2, 3], {}, "3 rows"),
        ([*range(20), np.inf], {}, "infinite"),
        ([1.5] * 20, {"false_alarm_rate": 0}, "false_alarm_rate"),
        ([1.5] * 20, {"time": [1, 2]}, "each of the 20 rows"),
        ([1.5] * 20, {"time": [7] * 20}, "one time"),
    ],
)
def test_refusals(table, keywords, message):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.change_points(table, **keywords)
