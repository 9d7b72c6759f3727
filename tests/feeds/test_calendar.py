"""Which periods an export has, which of them are whole, and what one night's run leaves for the next."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.io import Feed, read_batches, read_reference
from tests.feeds.exports import Nightly, rows, sizes

JANUARY = rows("2024-01-01", "2024-02-01")


def covered(reference, data, every="day"):
    feed = Feed(every=every)
    feed.reference(reference)
    return [tuple(np.round(batch.period.covered, 2)) for _, batch in feed.batches([data])]


def test_an_export_that_starts_or_ends_inside_a_period():
    assert covered(JANUARY, rows("2024-02-01 18:00", "2024-02-04 06:40", "10min")) == [
        (0.75, 1),
        (0, 1),
        (0, 1),
        (0, 0.27),
    ]
    dates = rows("2023-10-02", "2024-01-18", "D")
    assert covered(dates[:98], dates[98:], "week") == [(0, 1), (0, 0.43)]


def test_office_hours_are_whole_days_and_a_saturday_may_close_early():
    table = rows("2024-01-01", "2024-02-04", "5min")
    closes = np.where(table.when.dt.day_of_week == 5, 12, 17)
    table = table[(table.when.dt.hour >= 9) & (table.when.dt.hour < closes)].set_index("when")
    history = table[:"2024-01-31"]
    assert covered(history, table["2024-02-01":]) == [(0, 1)] * 3
    assert covered(history, table["2024-02-01":"2024-02-02 11:59"]) == [(0, 1), (0, 0.5)]


def test_sparse_days_are_seldom_taken_for_unfinished(r):
    def days(first, count, size):
        seconds = np.sort(r.uniform(first, first + count, count * size)) * 86_400
        return pd.DataFrame({"when": pd.to_datetime(1_699_920_000 + seconds, unit="s"), "amount": 1.5})

    feed = Feed(every="day")
    feed.reference(days(0, 40, 300))
    found = [batch.period.is_whole for day in range(40, 80) for _, batch in feed.batches([days(day, 1, 30)])]
    assert sum(found) >= 39


def test_empty_periods_come_from_the_reference_the_data_and_the_time_between_runs():
    with_gap = JANUARY[JANUARY.when.dt.day != 7]
    reference = read_reference(with_gap, every="day")
    assert [part.period.name for part in reference if not len(part)] == ["2024-01-07"]
    nightly = Nightly(with_gap, every="day")
    found = nightly(pd.concat([rows("2024-02-02", "2024-02-03"), rows("2024-02-04", "2024-02-05")]))
    assert sizes(found.items()) == {"2024-02-01": 0, "2024-02-02": 48, "2024-02-03": 0, "2024-02-04": 48}
    assert list(Nightly(JANUARY, every="day")(rows("2025-01-01", "2025-01-02"))) == ["2025-01-01"]


def test_a_reference_of_too_few_whole_periods_is_one_table():
    assert len(read_reference(rows("2024-01-03", "2024-02-01"), every="week")) == 29 * 48
    assert len(read_reference(rows("2024-01-01", "2024-02-01"), every="week")) == 5


def test_a_lost_morning_is_missing_and_an_afternoon_that_never_comes_is_a_fault():
    nightly = Nightly(JANUARY, every="day")
    assert nightly(rows("2024-02-01 12:00", "2024-02-02"))["2024-02-01"].period.is_whole
    assert not nightly(rows("2024-02-02", "2024-02-02 12:00"))["2024-02-02"].period.is_whole
    found = sizes(nightly(rows("2024-02-03", "2024-02-04")).items())
    assert found == {"2024-02-02": "Its rows end at 11:31, and the rest never came.", "2024-02-03": 48}


def test_late_rows_and_parts_do_not_replace_a_stored_period():
    nightly = Nightly(JANUARY, every="day")
    nightly(rows("2024-02-01", "2024-02-05"))
    tonight = pd.concat([rows("2024-02-02", "2024-02-03", "8h"), rows("2024-02-05", "2024-02-06")])
    for _ in range(2):
        assert sizes(nightly(tonight).items()) == {"2024-02-05": 48}
        assert "left out 3 rows of 2024-02-02" in nightly.notes
    assert list(nightly(rows("2024-02-05 06:00", "2024-02-07"))) == ["2024-02-06"]
    assert not nightly(rows("2024-02-06", "2024-02-06 15:00"))


def test_a_growing_file_gives_only_what_is_new_or_changed():
    table = rows("2024-01-01", "2024-02-04")
    nightly = Nightly(table[: 48 * 31], every="day")
    assert list(nightly(table[: 48 * 33])) == list(nightly(table[: 48 * 33])) == ["2024-02-01", "2024-02-02"]
    table.loc[48 * 31, "amount"] = 9
    assert list(nightly(table)) == ["2024-02-01", "2024-02-03"]


@pytest.mark.parametrize(("start", "day"), [("06:30", 1), ("22:00", 2)])
def test_an_export_of_24_hours_is_one_whole_day(start, day):
    nightly = Nightly(rows("2024-01-01", f"2024-02-01 {start}"), every="day")
    for night in range(3):
        found = nightly(rows(f"2024-02-0{night + 1} {start}", f"2024-02-0{night + 2} {start}"))
        assert sizes(found.items()) == {f"2024-02-0{night + day}": 48}
        assert all(batch.period.is_whole for batch in found.values())


def test_a_stray_date_is_a_fault_and_does_not_move_the_calendar():
    nightly = Nightly(JANUARY, every="day")
    fault, day = sizes(
        nightly(pd.concat([rows("2024-02-01", "2024-02-02"), rows("2025-02-01", "2025-02-02", "D")])).items()
    ).values()
    assert ("1 row of 2025-02-01, far from the rest" in fault, day) == (True, 48)
    assert list(nightly(rows("2024-02-02", "2024-02-03"))) == ["2024-02-02"]


def test_a_period_may_lie_in_several_files_but_two_versions_stay_apart():
    table = rows("2024-02-01", "2024-02-04")
    Path("parts").mkdir()
    for part in range(3):
        table[part::3].to_csv(f"parts/{part}.csv", index=False)
        table[60 * part : 60 * (part + 1)].to_csv(f"{part}.csv", index=False)
    for paths in (["parts"], ["2.csv", "0.csv", "1.csv"]):
        assert list(sizes(read_batches(paths, every="day")).values()) == [48] * 3
    assert list(sizes(read_batches(["parts/0.csv", "parts/1.csv"], every="day")).values()) == [16] * 6


@pytest.mark.parametrize(
    ("name", "step", "every"),
    [
        ("sales_%Y-%m-%d.csv", "D", "day"),
        ("%Y%m%d.csv", "7D", "week"),
        ("v2_%Y%m%dT%H%M.csv", "h", "hour"),
        ("%Y_%m.csv", "MS", "month"),
        ("%G-W%V.csv", "7D", "week"),
        ("date=%Y-%m-%d/part.parquet", "D", "day"),
        ("year=%Y/month=%m/day=%d/part.parquet", "D", "day"),
    ],
)
def test_dates_in_names_give_periods(name, step, every):
    starts = pd.date_range("2024-01-29", periods=6, freq=step)
    for start in starts.delete(2):
        path = Path("data", start.strftime(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        getattr(JANUARY[["amount"]][:9], f"to_{path.suffix[1:]}")(path, index=False)
    expected = [(fdiv.Period(start.to_pydatetime(), every), 9 * (i != 2)) for i, start in enumerate(starts)]
    assert [(part.period, len(part)) for part in read_reference("data")] == expected
    assert [(part.period, len(part)) for _, part in read_batches(["data"])] == expected


def test_a_file_with_a_date_and_no_rows_is_an_empty_period():
    Path("days").mkdir()
    for day in range(1, 7):
        JANUARY[["amount"]][:9].to_csv(f"days/2024-01-0{day}.csv", index=False)
    Path("2024-01-08.csv").write_text("amount\n")
    assert sizes(Nightly("days")("2024-01-08.csv").items()) == {"2024-01-07": 0, "2024-01-08": 0}


def test_a_name_that_is_used_each_night_is_a_new_batch_unless_its_rows_are_the_same():
    nightly = Nightly(JANUARY)
    names = []
    for start in (0, 0, 9):
        for name in ("today.csv", "day31.csv"):
            JANUARY[start:].to_csv(name, index=False)
            names += nightly(name)
    assert names == ["today.csv", "day31.csv"] * 2 + ["today.csv (2)", "day31.csv"]


def test_a_key_that_no_record_has_is_missing_rather_than_lost():
    Path("days").mkdir()
    for day, extra in enumerate(["", ', "coupon": "a"', "", ""]):
        Path("days", f"{day}.jsonl").write_text(f'{{"amount": 1.5{extra}}}\n{{"amount": 2.5}}\n')
    feed = Feed()
    parts = [*feed.reference("days"), *dict(feed.batches(["days/0.jsonl"])).values()]
    assert [int(np.isnan(part.column("coupon").values).sum()) for part in parts] == [2, 1, 2, 2, 2]
