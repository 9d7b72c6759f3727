"""A monitor's folder."""

import io
import os
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv


@pytest.fixture
def saved(shop, tmp_path):
    monitor = fdiv.Monitor([shop.day(n) for n in range(20)], rng=0)
    monitor.update(shop.calm(20, 2))
    monitor.save(tmp_path)
    return monitor


def test_a_loaded_monitor_goes_on_as_the_first(saved, shop, tmp_path):
    loaded = fdiv.Monitor.load(tmp_path)
    assert loaded.history == saved.history
    for day in (shop.calm(21, 2), shop.calm(22)):
        assert loaded.update(day) == saved.update(day)
    assert next(iter(loaded.check(shop.calm(23, 2)).comparison.changes())) == "amount"


def test_the_state_holds_no_row(shop, r, tmp_path):
    def day(n, rows=200):
        emails = [f"user{n}.{i}@secret.example" for i in range(rows)]
        return shop.day(n, rows=rows).assign(email=emails, pay=r.lognormal(8, 1, rows))

    days = [day(n) for n in range(21)] + [day(21, rows=1), day(22)]
    days[20].loc[3, ["city", "pay"]] = "Secretville", 987654321.5
    monitor = fdiv.Monitor(days[:20], rng=0)
    for each in [*days[20:22], days[22].assign(amount="secret word")]:
        assert monitor.update(each).alarm
    monitor.save(tmp_path)

    def entries(file):
        with zipfile.ZipFile(file) as zipped:
            for name in zipped.namelist():
                data = zipped.read(name)
                yield from entries(io.BytesIO(data)) if name.endswith(".fdiv") else [data]

    contents = b"".join(entries(tmp_path / "monitor.zip"))
    assert b"Oslo" in contents
    assert b"secret" not in contents.lower()
    for value in [987654321.5, *days[21].pay, *days[21].amount]:
        assert not any(each in contents for each in (str(value)[:7].encode(), np.float64(value).tobytes()))


def test_a_save_that_is_cut_off_loses_nothing(saved, shop, tmp_path, monkeypatch):
    before = saved.history
    saved.update(shop.calm(21))
    # As a run that was killed leaves it.
    (tmp_path / ".fdiv-draft.zip").write_bytes(b"PK")
    monkeypatch.setattr(os, "fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        saved.save(tmp_path)
    assert fdiv.Monitor.load(tmp_path).history == before
    assert not list(tmp_path.glob(".*"))


def test_two_runs_at_once_both_count(saved, shop, tmp_path):
    def run(day):
        with fdiv.Monitor.opened(tmp_path) as monitor:
            time.sleep(0.2)
            monitor.update(day)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, [shop.calm(21), shop.calm(22)]))
    assert sorted(fdiv.Monitor.load(tmp_path).history) == ["2024-01-21", "2024-01-22", "2024-01-23"]
    with pytest.raises(fdiv.InputError, match="a state already"):
        saved.save(tmp_path, overwrite=False)


def sales(n, price=1.0):
    """The days of the kept state, which no random stream can change."""
    i = np.arange(120 + 40 * (n % 7 < 5) + n % 4)
    spread = (np.sin(1e3 * n + i**2) + np.sin(7e2 * n + 3 * i**2)) / 4
    size = np.array(["S", "M", "L"])[(i + n) % 3]
    cost = (10 * np.exp(spread)).round(2)
    return pd.DataFrame({
        "day": pd.Timestamp("2024-01-01") + pd.Timedelta(days=n),
        "size": size,
        "cost": cost,
        "price": (cost * (1.5 + np.sin(n + 5 * i**2) / 20) * np.where(size == "M", price, 1)).round(2),
        "order": [f"A{n:03}{each:04}" for each in i],
    })  # fmt: skip


def test_a_state_of_version_1(tmp_path):
    """The command made it of days 0 to 27, then 28 to 31, and then 32 to 34 with a price of 1.3."""
    shutil.copytree(Path(__file__).with_name("version-1"), tmp_path, dirs_exist_ok=True)
    monitor = fdiv.Monitor.load(tmp_path)
    assert [check.since for check in monitor.history.values()] == [None] * 4 + ["2024-02-02"] * 3
    assert monitor.series("rows")["2024-01-06"].value == 121
    # The same rows must still give the same statistics.
    again = monitor.check(sales(31))
    for statistic in monitor._state.gauges.positions:
        assert again.band(statistic).value == pytest.approx(monitor.series(statistic)["2024-02-01"].value, 1e-4, 1e-6)

    feed = fdiv.io.Feed(every="day", memory=monitor.settings["feed"])
    ((name, batch),) = feed.batches([pd.concat([sales(34, 1.3), sales(35, 1.3)])])
    check = monitor.update(batch, name)
    assert (check.since, check.findings[0].statistic) == (
        "2024-02-02",
        "price: against the other rows, where size is ‘M’",
    )
    assert not monitor.check(sales(36)).alarm
