"""The command as a nightly job uses it."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fdiv

STATE = ("--state", "watch")
DAYS = pd.date_range("2024-01-01", periods=70)


def day(number, r, shift=0.0, rows=60):
    """Normal quantiles, shuffled: so typical that it raises no alarm by chance."""
    shares = (np.arange(rows) + 0.5) / rows
    when = (DAYS[number] + pd.to_timedelta(shares, "D")).floor("s")
    return pd.DataFrame({"when": when, "amount": 50 + shift + 10 * r.permutation(norm.ppf(shares)), "note": "x"})


@pytest.fixture
def history(run, r):
    days = pd.concat(day(number, r) for number in range(30))
    days.assign(amount=r.normal(50, 10, len(days))).to_csv("history.csv", index=False, sep=";")
    return "history.csv"


@pytest.fixture
def night(run, history, r):
    run("monitor", history, "--every", "day", "--ignore", "note", "--delimiter", ";", *STATE)

    def night(table, *flags, code=0):
        table.to_csv("today.csv", index=False, sep=";")
        return run("monitor", "today.csv", *STATE, *flags, "--json", code=code)

    return night


def test_a_lasting_fault_alarms_with_its_start_until_it_is_accepted(night, run, r):
    (first,) = night(day(30, r).assign(note="ignored, as at the start"))["batches"]
    assert (first["name"], first["since"], first["rows"]) == ("2024-01-31", None, 60)
    for number in (31, 32, 33):
        found = night(day(number, r, 30), "--report", "page.html", code=1)
        assert found["batches"][0]["since"] == found["episodes"][0]["since"] == "2024-02-01"
    page = Path("page.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("2024-02-01 to 2024-02-03", "ongoing", "<h2>amount: ", "<th>--every"))
    assert "Accepted 3 alarms from 2024-02-01 to 2024-02-03" in run("monitor", *STATE, "--accept")
    night(day(34, r, 30))


def test_a_missing_day_alarms_and_a_day_that_is_run_again_replaces_itself(night, r):
    found = night(day(31, r), code=1)["batches"]
    assert [(each["rows"], each["alarm"]) for each in found] == [(0, True), (60, False)]
    night(day(30, r))
    history = fdiv.Monitor.load("watch").history
    assert {name: (each.rows, each.alarm) for name, each in history.items()} == {
        "2024-01-31": (60, False),
        "2024-02-01": (60, False),
    }


def test_an_unfinished_day_is_held_back_and_then_replaced(night, r):
    today = day(30, r)
    (early,) = night(today[:17])["batches"]
    assert "unfinished" in early["summary"]
    assert [each["rows"] for each in night(today)["batches"]] == [60]


def test_accepting_passes_the_run_but_not_a_file_that_cannot_be_read(night, run, r):
    (batch,) = night(day(30, r, 30), "--accept")["batches"]
    assert (batch["alarm"], batch["accepted"]) == (True, True)
    Path("broken.csv").write_text("when;amount\nnever;1\n")
    run("monitor", "broken.csv", *STATE, "--accept", code=1)


def test_the_first_command_may_be_run_again(night, run, history, r):
    day(30, r).to_csv("new.csv", index=False, sep=";")
    found = run("monitor", history, "new.csv", "--every", "DAY", "--time", "when", *STATE, "--json")
    assert [each["name"] for each in found["batches"]] == ["2024-01-31"]


def test_refusals_leave_the_state_as_it_was(night, run, history, r):
    file = Path("watch", "monitor.zip")
    saved = file.read_bytes()
    day(30, r).to_csv("today.csv", index=False, sep=";")
    for flags, message in {
        ("--every", "week"): "was started with --every day",
        ("--rows", "9"): "was started without --rows",
        ("--false-alarm-rate", "0.01"): "with --false-alarm-rate 0.05",
        ("--state", "."): "holds other files",
        ("--state", "wotch", "--every", "day"): "too few days",
        ("--state", "wotch", "--accept"): "holds no state yet",
    }.items():
        assert message in " ".join(run("monitor", "today.csv", *STATE, *flags, code=2).split())
    assert "needs --state" in run("monitor", history, "today.csv", "--accept", code=2)
    assert "Missing argument" in run("monitor", history, code=2)
    assert file.read_bytes() == saved
    assert not Path("wotch").exists()

    with zipfile.ZipFile(file) as zipped:
        header = json.loads(zipped.read("monitor.json"))
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr("monitor.json", json.dumps(header | {"version": 99}))
    assert "Upgrade fdiv" in run("monitor", "today.csv", *STATE, code=2)
    file.write_bytes(saved[: len(saved) // 2])
    assert "cut short" in run("monitor", "today.csv", *STATE, code=2)


def test_many_batches_are_told_as_episodes(run, history, r):
    shifts = dict.fromkeys([35, 36, 37, 59], 40)
    pd.concat(day(number, r, shifts.get(number, 0)) for number in range(30, 60)).to_csv("new.csv", index=False)
    said = run("monitor", history, "new.csv", "--every", "day", code=1)
    assert "2024-02-05 to 2024-02-07 3 ended" in said
    assert "2024-02-29 1 ongoing" in said
    assert "2024-02-10" not in said


def test_an_episode_says_which_of_its_causes_have_ended(run, history, r):
    days = (day(n, r, 40 * (n < 33), rows=60 if n < 31 else 10) for n in range(30, 35))
    pd.concat(days).to_csv("new.csv", index=False)
    (episode,) = run("monitor", history, "new.csv", "--every", "day", "--json", code=1)["episodes"]
    amount, rows = episode["summary"].split(" | ")
    assert (episode["status"], amount[-16:], rows[-15:]) == ("ongoing", "until 2024-02-02", "from 2024-02-01")


def test_profiles_stand_in_for_the_reference_and_the_data(run, history, r):
    run("profile", history, "--time", "when", "-o", "history.fdiv")
    run("monitor", "history.fdiv", *STATE)
    for number, shift in ((30, 0), (31, 30)):
        day(number, r, shift).to_csv("today.csv", index=False)
        run("profile", "today.csv", "--like", "history.fdiv", "-o", f"day{number}.fdiv")
        run("monitor", f"day{number}.fdiv", *STATE, code=int(shift > 0))
    run("monitor", "history.fdiv", "today.csv", "--ignore", "amount")


def test_whole_files_go_by_the_periods_that_their_dates_fill(run, history, r):
    run("monitor", history, *STATE)
    for number, shift, code in ((30, 30, 1), (30, 0, 0), (32, 0, 1), (31, 0, 0)):
        day(number, r, shift).to_csv("today.csv", index=False)
        run("monitor", "today.csv", *STATE, code=code)
    recorded = {name: each.rows for name, each in fdiv.Monitor.load("watch").history.items() if not each.alarm}
    assert recorded == {"2024-01-31": 60, "2024-02-01": 60, "2024-02-02": 60}


def test_a_short_last_batch_of_rows_is_no_fault(run, history, r):
    pd.concat([*(day(number, r) for number in range(30, 55)), day(55, r, rows=20)]).to_csv("new.csv", index=False)
    run("monitor", history, "new.csv", "--rows", "60", "--columns", "amount")


def test_a_lost_or_thin_working_day_alarms_and_no_weekend_does(run, r):
    working = [number for number in range(47) if number % 7 < 5]
    history = pd.concat(day(number, r, rows=r.poisson(200)) for number in working[:-6])
    history.assign(amount=r.normal(50, 10, len(history))).to_csv("history.csv", index=False)
    new = (day(number, r, rows=20 if number == 45 else 200) for number in working[-6:] if number != 43)
    pd.concat(new).to_csv("new.csv", index=False)
    found = run("monitor", "history.csv", "new.csv", "--every", "day", "--json", code=1)["batches"]
    assert [each["rows"] for each in found] == [200, 0, 0, 200, 0, 200, 20, 200]
    assert [each["name"] for each in found if each["alarm"]] == ["2024-02-13", "2024-02-15"]
