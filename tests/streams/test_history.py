"""What a monitor learns from the batches that it records."""

import numpy as np
import pandas as pd
import pytest

import fdiv


@pytest.fixture
def monitor(shop):
    return fdiv.Monitor([shop.day(n) for n in range(30)], rng=0)


def test_a_check_changes_nothing(monitor, shop):
    today = shop.calm(30, 1)
    assert monitor.check(today) == monitor.check(today)
    assert monitor.history == {}


def test_a_lasting_fault_alarms_with_its_start_until_it_ends(monitor, shop):
    checks = [monitor.update(shop.calm(n, 1 * (32 <= n < 46))) for n in range(30, 49)]
    assert [check.since for check in checks] == [None] * 2 + ["2024-02-02"] * 14 + [None] * 3
    assert checks[10].summary.endswith("since 2024-02-02")


def test_an_accepted_change_is_the_new_normal_and_the_old_one_is_not(monitor, shop):
    for n in range(30, 35):
        monitor.update(shop.calm(n, 1))
    monitor.accept()
    assert all(check.alarm and check.accepted for check in monitor.history.values())
    assert [monitor.check(shop.calm(35, shift)).alarm for shift in (0, 1, 2)] == [True, False, True]


def test_after_one_accepted_day_either_level_may_follow(monitor, shop):
    monitor.update(shop.calm(30, 2))
    monitor.accept()
    assert [monitor.check(shop.calm(31, shift)).alarm for shift in (0, 1, 2)] == [False, True, False]


def test_a_small_lasting_shift_adds_up(r):
    def period(level):
        return level + r.normal(size=(100, 1))

    monitor = fdiv.Monitor([period(r.normal()) for _ in range(60)], rng=0)
    checks = [monitor.update(period(1.7)) for _ in range(12)]
    finding = checks[-1].findings[0]
    assert not checks[0].alarm
    assert finding.low < finding.value < finding.high
    assert finding.since == "1"


def test_a_period_that_is_run_again_replaces_itself(monitor, shop):
    assert [monitor.update(shop.calm(n, shift)).alarm for n, shift in ((30, 2), (31, 0), (30, 0))] == [1, 0, 0]
    assert {name: check.alarm for name, check in monitor.history.items()} == {"2024-01-31": False, "2024-02-01": False}


def test_missing_late_and_repeated_periods(monitor, shop):
    def codes(check):
        return [notice.code for notice in check.warnings]

    assert codes(monitor.update(shop.calm(31))) == ["missing-period"]
    assert codes(monitor.update(shop.calm(30))) == ["late-period"]
    assert "has brought already" in monitor.update(shop.calm(31), "export 32").error
    assert monitor.update(pd.DataFrame(), period=fdiv.Period(pd.Timestamp("2024-02-02"), "day")).alarm


def test_a_lost_column_alarms_until_that_is_accepted(monitor, shop):
    checks = [monitor.update(shop.calm(n).drop(columns="city")) for n in (30, 31)]
    assert [check.since for check in checks] == ["2024-01-31"] * 2
    monitor.accept()
    assert not monitor.update(shop.calm(32).drop(columns="city")).alarm
    assert monitor.update(shop.calm(33, 2).drop(columns="city")).alarm


def test_the_evidence_of_ordinary_periods_keeps_to_the_rate(r):
    monitor = fdiv.Monitor(list(r.normal(size=(40, 50, 2))), false_alarm_rate=0.1, rng=0)
    assert 0.01 < np.mean([monitor.update(each).alarm for each in r.normal(size=(100, 50, 2))]) < 0.19
