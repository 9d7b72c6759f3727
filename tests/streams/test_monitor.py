import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv
from benchmarks.calibration_tasks import week


@pytest.fixture
def monitor(r):
    return fdiv.Monitor([week(r) for _ in range(20)])


def test_ordinary_variation_raises_alarms_at_about_the_stated_rate_or_less(r):
    """Four times as many runs hold it to closer limits in benchmarks/calibration.py."""
    monitors = (fdiv.Monitor([week(r, 100) for _ in range(9)], false_alarm_rate=0.2) for _ in range(15))
    assert 0 < np.mean([each.check(week(r, 100)).alarm for each in monitors for _ in range(5)]) < 0.33


@pytest.mark.parametrize(
    ("damage", "summary"),
    [
        (lambda t: t.assign(pay=2 * t.pay), "pay: "),
        (lambda t: t.assign(pay=t.pay.to_numpy()[::-1]), "age: correlation with pay 0.9"),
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
    [
        (lambda t: t[:0], "no rows"),
        (lambda t: t.drop(columns="pay"), "'pay'"),
        (lambda t: t.assign(age="old"), "text"),
        (lambda t: t.assign(city=t.index % 2), "should hold text"),
    ],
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


@pytest.mark.parametrize(
    ("mark", "remedy"),
    [
        (lambda k, r: f"W{k}", "groups"),
        (lambda k, r: 1000 * k + r.integers(0, 40, 300) * 7919 % 1000 - k % 2 * 10**6, "groups"),
        (lambda k, r: pd.Timestamp("2024") + pd.to_timedelta(7 * (k + r.random(300)), "D"), None),
    ],
)
def test_a_column_that_marks_the_periods_neither_blinds_nor_alarms(mark, remedy, r):
    *weeks, new = (week(r).assign(mark=mark(k, r)) for k in range(21))
    usual, plain = fdiv.Monitor(weeks), fdiv.Monitor([each.drop(columns="mark") for each in weeks])
    check = usual.check(new)
    assert check.value == pytest.approx(plain.check(new.drop(columns="mark")).value, abs=0.5)
    assert check.columns.get("mark", 0) == 0
    assert "mark: missing 0% → 50%" in usual.check(new.assign(mark=new.mark[:150])).summary
    # Dates need no remedy, since they are taken for the time.
    assert f"Name it as {remedy}" in check.warnings[0] if remedy else check.period.every == "week"
    assert "mark" not in check.comparison.changes()


def test_a_past_outage_is_named_and_hides_no_other_fault(r):
    weeks = [week(r).assign(other=r.normal(size=300) if k != 6 else np.nan) for k in range(20)]
    check = fdiv.Monitor(weeks).check(
        week(r).assign(other=r.normal(size=300), city=r.choice(["Oslo"] * 3 + ["Rome"], 300))
    )
    assert check.alarm
    assert "far from its own forecast in 'other' at reference 7" in check.warnings[0]


@pytest.mark.parametrize("draw", [lambda r: r.integers(0, 3000, 400), lambda r: r.zipf(1.3, 400)])
def test_thousands_of_categories_raise_no_false_alarms(draw, r):
    def shops(prefix="s"):
        return pd.DataFrame({"sold": r.normal(size=400), "shop": [f"{prefix}{i}" for i in draw(r)]})

    monitors = [fdiv.Monitor([shops() for _ in range(20)]) for _ in range(5)]
    assert sum(each.check(shops()).alarm for each in monitors for _ in range(6)) < 7
    assert monitors[0].check(shops("new ")).alarm


def test_an_identifier_that_goes_missing_raises_an_alarm(r):
    *weeks, new = (week(r).assign(email=[f"u{k}.{i}@x" for i in range(300)]) for k in range(21))
    assert "email: missing 0% → 50%" in fdiv.Monitor(weeks).check(new.assign(email=new.email[:150])).summary


def test_a_monitor_can_be_sent_to_another_process(monitor, r):
    batch = week(r)
    assert monitor.check(batch) == pickle.loads(pickle.dumps(monitor)).check(batch)


@pytest.mark.parametrize("checks", [{}, [1.0]])
def test_a_report_needs_checks(checks, monitor, tmp_path):
    with pytest.raises(fdiv.InputError, match=r"results of Monitor\.check"):
        monitor.report(tmp_path / "page.html", checks)


def test_a_batch_of_nothing_but_the_word_none_is_ordinary(r):
    reference = pd.DataFrame({"cover": r.permutation(["None"] * 990 + ["full"] * 10)})
    assert not fdiv.Monitor(reference).check(pd.DataFrame({"cover": ["None"] * 100})).alarm
