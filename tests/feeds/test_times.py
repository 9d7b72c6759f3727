"""Periods go by the data's own clock, however the time is written. pandas is the oracle."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.io import Feed, Reading, read_batches
from fdiv.tables.sources import source
from tests.feeds.exports import Nightly, rows, sizes

ZONES = ["Asia/Tokyo", "America/New_York", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago"]
WRITTEN = {
    "zone": lambda when: when,
    "offset": lambda when: when.astype(str),
    "mail": lambda when: when.dt.strftime("%a, %d %b %Y %H:%M:%S %z"),
    "named": lambda when: when.dt.strftime("%Y-%m-%d %H:%M:%S%z"),
}


def by_day(when):
    return when.dt.strftime("%Y-%m-%d").value_counts().to_dict()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(ZONES), st.sampled_from(["03-08", "03-29", "04-05", "09-06", "10-25", "11-01"]), st.data())
def test_days_and_their_lengths_are_those_of_the_zone(zone, day, data):
    start = pd.Timestamp(f"2024-{day}")
    table = rows(start, start + pd.Timedelta(days=4), "15min", zone)
    written = table.assign(when=WRITTEN[data.draw(st.sampled_from(list(WRITTEN)))](table.when))
    found = list(read_batches([written], every="day"))
    assert sizes(found) == by_day(table.when)
    assert [4 * batch.period.hours for _, batch in found] == [len(batch) for _, batch in found]
    assert all(batch.period.is_whole for _, batch in found)


def test_an_hour_that_the_clocks_skip_is_not_missing_and_one_that_they_repeat_is_long():
    spring = rows("2024-03-31 00:00", "2024-03-31 05:00", zone="Europe/Paris").astype({"when": str})
    assert [name[-2:] for name, _ in read_batches([spring], every="hour")] == ["00", "01", "03", "04"]
    nightly = Nightly(rows("2024-03-30 12:00", "2024-03-31 01:00", zone="Europe/Paris").astype(str), every="hour")
    assert [list(nightly(spring[start : start + 2])) for start in (2, 4)] == [["2024-03-31T01"], ["2024-03-31T03"]]
    autumn = rows("2024-10-27 00:00", "2024-10-27 05:00", zone="Europe/Paris")
    assert [batch.period.hours for _, batch in read_batches([autumn], every="hour")] == [1, 1, 2, 1, 1]


def test_comparisons_still_compare_instants():
    tokyo = rows("2024-05-01", "2024-05-03", zone="Asia/Tokyo")
    for name, when in {"a.csv": tokyo.when, "b.csv": tokyo.when.dt.tz_convert("UTC")}.items():
        tokyo.assign(when=when).to_csv(name, index=False)
    first, second = (fdiv.io.read_table(name).column("when").values for name in ("a.csv", "b.csv"))
    assert first.tolist() == second.tolist() == [each.timestamp() for each in tokyo.when]


def test_rows_from_several_places_go_by_utc_and_a_zone_overrules():
    table = rows("2024-05-01", "2024-05-04", zone="UTC")
    places = ["Asia/Tokyo", "America/New_York"]
    mixed = table.assign(when=[str(each.tz_convert(places[i % 2])) for i, each in enumerate(table.when)])
    assert sizes(read_batches([mixed], every="day")) == by_day(table.when)
    in_tokyo = Feed(every="day", zone="Asia/Tokyo").batches([mixed])
    assert sizes(in_tokyo) == by_day(table.when.dt.tz_convert("Asia/Tokyo"))
    with pytest.raises(fdiv.InputError, match="'Mars' is unknown"):
        Feed(every="day", zone="Mars")


@pytest.mark.parametrize("time", [None, "when"])
@pytest.mark.parametrize("unit", ["1s", "1ms", "1ns", "%Y%m%d", "%Y%m%d%H%M%S"])
def test_times_that_are_numbers(unit, time):
    table = rows("2024-01-30", "2024-02-02")
    digits = "%" in unit
    when = table.when.dt.strftime(unit) if digits else (table.when - pd.Timestamp(0)) // pd.Timedelta(unit)
    table.assign(when=when).to_csv("a.csv", index=False)
    assert sizes(read_batches(["a.csv"], every="day", time=time)) == by_day(table.when)


@pytest.mark.parametrize("time", [None, "index"])
@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
def test_an_unnamed_index(form, time):
    table = rows("2024-01-30", "2024-02-02", zone="Asia/Tokyo")
    data = table.set_index("when").rename_axis(None).assign(other=1.5)
    if form != "frame":
        getattr(data, f"to_{form}")(data := f"a.{form}")
    found = list(read_batches([data], Reading(columns="amount"), every="day", time=time))
    assert sizes(found) == by_day(table.when)
    assert [column.name for column in found[0][1].columns] == ["amount"]


def test_the_time_is_worked_out_unless_two_columns_could_be_it(r):
    table = rows("2024-01-01", "2024-01-06")
    later = table.when + pd.to_timedelta(r.integers(0, 9, len(table)), "D")
    table = table.assign(due=later, day=table.when.dt.normalize(), user_id=r.integers(10**9, 2 * 10**9, len(table)))
    feed = Feed(Reading(columns="amount"), every="day")
    assert (list(map(len, feed.reference(table))), feed.time) == ([48] * 5, "when")
    with pytest.raises(fdiv.InputError, match="has dates in 'made', 'due'"):
        Feed(every="day").reference(pd.DataFrame({"made": table.when, "due": later}).sample(frac=1, random_state=0))


def test_the_reference_shows_whether_the_day_comes_first():
    def written(table):
        return table.assign(when=table.when.dt.strftime("%d/%m/%Y %H:%M"))

    nightly = Nightly(written(rows("2024-04-20", "2024-05-03")), every="day")
    assert list(nightly(written(rows("2024-05-03", "2024-05-04")))) == ["2024-05-03"]


@pytest.mark.parametrize("total", ["Total", "TOTAL:", "Grand total"])
def test_a_total_under_the_dates_is_no_row(total):
    table = rows("2024-01-30", "2024-02-02")
    Path("a.csv").write_text(f"{table.to_csv(index=False)}{total},{table.amount.sum():.2f}\n")
    assert sizes(read_batches(["a.csv"], every="day")) == by_day(table.when)


@pytest.mark.parametrize("time", [None, "when"])
def test_a_stray_word_among_the_dates_costs_only_its_row(time):
    table = rows("2024-01-30", "2024-02-02")
    written = table.astype({"when": str})
    written.loc[[3, 47], "when"] = ["ERROR", "Total"]
    written.to_parquet("a.parquet")
    fault = {"no when": "'when' holds no time in 1 row, first at row index 3."}
    assert sizes(read_batches(["a.parquet"], every="day", time=time)) == fault | by_day(table.when.drop([3, 47]))


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("cut", [{"every": "day"}, {"batch": "shop"}, {"rows": 400}, {"rows": 400, "time": "when"}])
def test_a_large_file_is_cut_as_a_small_one_is_without_being_held(cut, form, monkeypatch, r):
    table = rows("2024-03-28", "2024-04-03", "5min", "Europe/Paris").sample(frac=1, random_state=0)
    getattr(table.assign(shop=r.choice([*"abcde"], len(table))), f"to_{form}")(f"a.{form}", index=False)

    def amounts():
        found = read_batches([f"a.{form}"], **cut)
        return [(name, batch.period, np.sort(batch.column("amount").values).tolist()) for name, batch in found]

    small = amounts()
    for name, value in {"MOST_HELD_CELLS": 1500, "MOST_ROWS_ALWAYS_HELD": 100, "BATCH_ROWS": 300}.items():
        monkeypatch.setattr(source, name, value)
    assert isinstance(fdiv.io.open_table(f"a.{form}"), source.Source)
    assert amounts() == small
    if "rows" not in cut:
        assert all(isinstance(part, source.Source) for part in fdiv.io.read_reference(f"a.{form}", **cut))
