import numpy as np
import pandas as pd
import pytest

import fdiv


def week(r, rows=300):
    """Weeks differ by far more than their rows' noise, as real ones do."""
    age = r.normal(r.normal(40, 3), 10, rows)
    return pd.DataFrame({"age": age, "pay": age * r.lognormal(0, 0.1, rows), "city": r.choice(["Oslo", "Rome"], rows)})


@pytest.fixture
def monitor(r):
    return fdiv.Monitor([week(r) for _ in range(20)])


def test_ordinary_variation_raises_alarms_at_no_more_than_the_stated_rate(r):
    monitors = (fdiv.Monitor([week(r, 100) for _ in range(9)], false_alarm_rate=0.2) for _ in range(60))
    assert 0.05 < np.mean([each.check(week(r, 100)).alarm for each in monitors for _ in range(5)]) < 0.27


@pytest.mark.parametrize(
    ("damage", "summary"),
    [
        (lambda t: t.assign(pay=2 * t.pay), "pay: "),
        (lambda t: t.assign(pay=t.pay.to_numpy()[::-1]), "its relation to"),
        (lambda t: t.assign(age=t.age.mask(t.index < 45)), "age: missing 0% → 15%"),
        (lambda t: t.assign(city=t.city.mask(t.index < 60, "Bonn")), "city: new value ‘Bonn’ in 20% of rows"),
    ],
)
def test_a_fault_raises_an_alarm_and_is_named(damage, summary, monitor, r):
    check = monitor.check(damage(week(r)))
    assert check.alarm
    assert check.value == max(check.columns.values()) > check.limit
    assert summary in check.summary


@pytest.mark.parametrize(
    ("damage", "error"),
    [(lambda t: t[:0], "no rows"), (lambda t: t.drop(columns="pay"), "'pay'"), (lambda t: t.assign(age="old"), "text")],
)
def test_a_bad_batch_is_an_alarm_and_stops_nothing(damage, error, monitor, r):
    batch = week(r)
    before, bad = monitor.check(batch), monitor.check(damage(batch))
    assert bad.alarm
    assert error in bad.error
    assert monitor.check(batch) == before
    with pytest.raises(fdiv.InputError, match=error):
        _ = bad.comparison


def test_a_new_column_is_reported_and_the_rest_compared(monitor, r):
    check = monitor.check(week(r).assign(bonus=1.0, city="Oslo"))
    assert [notice.code for notice in check.warnings] == ["new-column"]
    assert next(iter(check.comparison.changes())) == "city"


def test_too_few_periods_give_the_lowest_rate_that_they_support(r):
    check = fdiv.Monitor([week(r) for _ in range(9)]).check(week(r))
    assert check.false_alarm_rate == 0.1
    assert [notice.code for notice in check.warnings] == ["few-periods"]


def test_one_table_is_cut_into_periods_in_the_order_of_its_time(r):
    weeks = [week(r).assign(day=7 * i + r.integers(0, 7, 300)) for i in range(50)]
    watch = fdiv.Monitor(pd.concat(weeks[:20]).sample(frac=1, random_state=0), time="day")
    blind = fdiv.Monitor(pd.concat(weeks[:20]).sample(frac=1, random_state=0).drop(columns="day"))
    assert sum(watch.check(each).alarm for each in weeks[20:]) < 8 < sum(blind.check(each).alarm for each in weeks[20:])


def test_a_reference_sorted_by_a_column_still_raises_alarms(r):
    assert fdiv.Monitor(np.sort(r.normal(size=4000))).check(r.normal(0.7, size=200)).alarm


@pytest.mark.parametrize(("rows", "rate", "message"), [(30, 0.05, "only 3 periods"), (300, 5, "between 0 and 1")])
def test_refusals(rows, rate, message, r):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.Monitor(week(r, rows), false_alarm_rate=rate)
