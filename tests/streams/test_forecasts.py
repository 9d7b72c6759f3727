"""What the history predicts, and what is watched."""

import numpy as np
import pandas as pd
import pytest

import fdiv


def test_a_weekday_that_is_like_a_weekend_alarms(shop):
    monitor = fdiv.Monitor([shop.day(n, 3 * (n % 7 >= 5)) for n in range(42)])
    week = [monitor.update(shop.calm(n, 3 * (n % 7 in (2, 5, 6)))) for n in range(42, 49)]
    assert [check.name for check in week if check.alarm] == ["2024-02-14"]


def test_a_month_s_end_is_expected_only_then(shop):
    ends = {30, 59, 90, 120}
    monitor = fdiv.Monitor([shop.day(n, 2 * (n in ends)) for n in range(119)])
    assert monitor.check(shop.calm(119, 2)).alarm
    monitor.update(shop.calm(119))
    assert not monitor.check(shop.calm(120, 2)).alarm
    assert monitor.check(shop.calm(120)).alarm


def test_a_trend_is_followed_and_its_end_alarms(shop):
    monitor = fdiv.Monitor([shop.day(n, n / 20) for n in range(60)])
    assert not any(monitor.update(shop.calm(n, n / 20)).alarm for n in range(60, 63))
    (finding,) = monitor.check(shop.calm(63, 2)).findings
    assert monitor.check(shop.calm(63, 2)).band("amount: typical value").expected == pytest.approx(131.5, abs=1.5)
    assert finding.column == "amount"


def test_a_step_in_the_reference_is_the_new_level(shop):
    monitor = fdiv.Monitor([shop.day(n, 3 * (n >= 25)) for n in range(60)])
    assert [monitor.check(shop.calm(60, level)).alarm for level in (3, 0)] == [False, True]


def test_an_outage_in_the_reference_widens_no_limit(shop):
    days = [shop.day(n) for n in range(25)]
    days[7] = days[7].assign(amount=0.0)
    monitor = fdiv.Monitor(days)
    assert [monitor.check(shop.calm(25, shift)).alarm for shift in (0, 0.7, 1000)] == [False, True, True]


@pytest.mark.parametrize(
    ("damage", "summary"),
    [
        (lambda t: t[::10], "20 rows, where about 200 were expected"),
        (lambda t: pd.concat([t[:180], t[:180:9]]), "rows that come more than once: 0% → 11%"),
        (lambda t: t.assign(spare=t.amount), "spare: missing 100% → 0%"),
        (lambda t: t.assign(amount=t.amount.mask(t.index == 7, 1000)), "amount: a value above"),
        (lambda t: t.assign(amount=t.amount.mask(t.city == "Rome", 1.61 * t.amount)), "amount ×1.6"),
        (lambda t: t.assign(rate=0.2), "rate: "),
        (lambda t: t.assign(comment="upstream timed out"), "comment: "),
    ],
)
def test_a_fault_of_the_load_is_named(damage, summary, shop, r):
    words = np.array(["late", "parcel", "box", "broken", "thanks", "great", "fast", "slow", "refund", "order"])

    def wider(day):
        return day.assign(spare=np.nan, rate=0.1, comment=[" ".join(each) for each in r.choice(words, (200, 8))])

    monitor, today = fdiv.Monitor([wider(shop.day(n)) for n in range(24)], rng=0), wider(shop.calm(24))
    assert not monitor.check(today.astype({"rate": "float32"})).alarm
    assert summary in monitor.check(damage(today)).summary


def test_an_alarm_says_where_and_how_large(shop):
    today = shop.calm(24)
    monitor = fdiv.Monitor([shop.day(n) for n in range(24)])
    (finding,) = monitor.check(today.assign(amount=today.amount.mask(today.city == "Rome", 2 * today.amount))).findings
    assert finding.sentence.endswith("where city is ‘Rome’")
    assert finding.value / finding.expected == pytest.approx(2, rel=0.02)
    # A third of the rows have moved to where there were none. The column alone shows 0.132 of that.
    assert 0.14 < finding.js <= np.log(2) / 3


@pytest.mark.parametrize("city", ["Oslo", "Rome"])
@pytest.mark.parametrize("factor", [0.5, 2])
def test_of_two_categories_the_one_that_moved_is_named(shop, city, factor):
    *days, today = (shop.day(n).query("city != 'Bonn'") for n in range(25))
    today = today.assign(amount=today.amount.mask(today.city == city, factor * today.amount))
    assert fdiv.Monitor(days).check(today).findings[0].sentence.endswith(f"where city is ‘{city}’")


def test_a_table_of_the_same_shops_is_held_to_its_own_small_variation(r):
    sizes = r.lognormal(5, 1, 50)
    *days, today = (pd.DataFrame({"sales": sizes * r.lognormal(0, 0.05, 50)}) for _ in range(31))
    monitor = fdiv.Monitor(days)
    assert [monitor.check(each).alarm for each in (today, 1.25 * today, today[:40])] == [False, True, True]


def test_a_stand_in_shows_though_the_level_swings(r):
    days = [r.normal(r.normal(40, 15), 3, (72, 1)) for _ in range(40)]
    today = r.normal(40, 3, (72, 1))
    today[7] = -999
    assert "a value below" in fdiv.Monitor(days).check(today).summary


def test_codes_that_nest_raise_no_false_alarms(r):
    def flights():
        aircraft = r.zipf(1.2, 400) % 1500
        return pd.DataFrame(
            {"aircraft": [f"N{each}" for each in aircraft], "carrier": np.array([*"ABCDEFG"])[aircraft % 7]}
        )

    monitor = fdiv.Monitor([flights() for _ in range(28)], rng=0)
    assert sum(monitor.check(flights()).alarm for _ in range(25)) <= 4
