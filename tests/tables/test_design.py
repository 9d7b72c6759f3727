"""How rows are read with no arguments. The rates on real exports are in benchmarks/exports.py."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import fdiv
from fdiv.tables import dependence
from fdiv.tables.values.written import coded_dates

ROWS = 400
APART = np.log(2)


def moments(r):
    return pd.Series(pd.Timestamp("2024-03-04") + pd.to_timedelta(np.sort(r.integers(0, 56 * 86400, 2 * ROWS)), "s"))


def halves(r, shuffled=False, **columns):
    """One table of independent rows, cut in two."""
    table = pd.DataFrame({"amount": r.normal(50, 10, 2 * ROWS), "kind": r.choice(["a", "b", "c"], 2 * ROWS), **columns})
    sides = (side.sample(frac=1, random_state=r) if shuffled else side for side in (table[:ROWS], table[ROWS:]))
    return [side.reset_index(drop=True) for side in sides]


def grouped(r, name, labels, size=8):
    """Each label's rows share a level."""
    levels = np.repeat(r.normal(size=len(labels)), size)
    return pd.DataFrame({name: np.repeat(labels, size), "amount": levels + 0.5 * r.normal(size=len(levels))})


def series(r, memory, rows=1000):
    return signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], r.normal(size=rows + 200))[200:]


def is_found(comparison, column):
    return comparison.test(n_resamples=199).pvalue <= 0.01 and next(iter(comparison.changes())) == column


def unix(when, unit):
    return when.astype(f"datetime64[{unit}]").astype("int64")


BOOKKEEPING = {
    "timestamps": lambda when, r: {"created_at": when},
    "a foreign name": lambda when, r: {"Zeitpunkt": when.astype(str)},
    "bare dates": lambda when, r: {"fecha": when.dt.floor("D")},
    "Unix seconds": lambda when, r: {"ts": unix(when, "s")},
    "Unix milliseconds": lambda when, r: {"when": unix(when, "ms")},
    "Unix nanoseconds": lambda when, r: {"timestamp": unix(when, "ns")},
    "digits": lambda when, r: {"d": when.dt.strftime("%Y%m%d").astype(int)},
    "a day beside the time": lambda when, r: {"ts": unix(when, "s"), "partition": when.dt.floor("D")},
    "a decimal year": lambda when, r: {"date": when, "x7": 1970 + unix(when, "s") / 31_556_952},
    "the day of the export": lambda when, r: {"as_of": pd.to_datetime(np.repeat(["2024-04-01", "2024-05-01"], ROWS))},
    "a year": lambda when, r: {"year": np.repeat([2023, 2024], ROWS)},
    "a month as text": lambda when, r: {"month": np.repeat(["2024-01", "2024-02"], ROWS)},
    "numbers with gaps": lambda when, r: {"invoice_no": np.cumsum(r.integers(1, 5000, 2 * ROWS))},
    "keys that grow longer": lambda when, r: {"ref": [f"u{i}" for i in range(2 * ROWS)]},
    "random keys": lambda when, r: {"k": [r.bytes(16).hex() for _ in when]},
}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("kind", BOOKKEEPING)
def test_bookkeeping_is_set_aside_without_a_warning(kind, shuffled, r):
    columns = BOOKKEEPING[kind](moments(r), r)
    found = fdiv.compare(*halves(r, shuffled, **columns))
    assert list(found.design.set_aside) == list(columns)
    assert found.design.units == (ROWS, ROWS)
    assert set(found.changes()) == {"amount", "kind"}
    assert not found.test(n_resamples=9).warnings


@pytest.mark.usefixtures("few_learners")
def test_a_result_is_that_of_the_table_without_its_bookkeeping(r):
    x, y = halves(r, order_no=np.arange(2 * ROWS), created=moments(r))
    y["amount"] += 5
    whole, bare = fdiv.compare(x, y), fdiv.compare(x[["amount", "kind"]], y[["amount", "kind"]])
    assert whole.estimate().value == bare.estimate().value > 0
    assert whole.changes() == bare.changes()
    assert np.array_equal(whole.log_ratio(x[["amount", "kind"]]), bare.log_ratio(x))
    line = "Rows were read as independent; set aside ‘order_no’, ‘created’. Overrule with time=False or keep=."
    assert str(whole.design) == whole.estimate().details["reading"] == line


@pytest.mark.parametrize("overruled", [{"time": False}, {"keep": "created"}, {"keep": ["Created"]}])
def test_the_reading_can_be_overruled(overruled, r):
    found = fdiv.compare(*halves(r, created=moments(r)), **overruled)
    assert (found.design.time, found.design.set_aside) == (None, {})
    assert is_found(found, "created")


@pytest.mark.parametrize("stored", [lambda dates: dates, lambda dates: unix(dates, "s")], ids=["dates", "Unix"])
@pytest.mark.parametrize("declared", [None, "created_at"])
@pytest.mark.usefixtures("few_learners")
def test_other_dates_count_from_the_time(stored, declared, r):
    when = moments(r)
    shipped = (when + pd.to_timedelta(r.integers(1, 6, 2 * ROWS), "D")).dt.floor("D")
    late = shipped + pd.to_timedelta(np.repeat([0, 2], ROWS), "D")
    usual = fdiv.compare(*halves(r, shipped_on=stored(shipped), created_at=stored(when)), time=declared)
    assert usual.design.time == "created_at"
    assert usual.changes()["shipped_on"].pvalue > 0.05

    x, y = halves(r, shipped_on=stored(late), created_at=stored(when))
    found = fdiv.compare(x, y, time=declared)
    assert is_found(found, "shipped_on")
    assert found.changes()["shipped_on"].summary.startswith("time since created_at: ")
    low, high = found.changes()["shipped_on"].effect.confidence_interval(0.999)
    assert 1.5 * 86_400 < low < 2 * 86_400 < high
    assert found.log_ratio(x).mean() > 0 > found.log_ratio(y).mean()


def born(r, first_year):
    return pd.Timestamp(f"{first_year}-01-01") + pd.to_timedelta(r.integers(0, 3650, ROWS), "D")


def by_amount(table, r):
    return table.sort_values("amount").assign(tax=lambda rows: rows.amount * 0.2 + r.normal(size=ROWS))


REAL = {
    "currency": lambda x, y, r: (x.assign(currency="EUR"), y.assign(currency="USD")),
    "item": lambda x, y, r: (t.assign(item=[f"{k}{i}" for i in r.choice(30, ROWS)]) for t, k in ((x, "A"), (y, "B"))),
    "product_id": lambda x, y, r: (t.assign(product_id=r.integers(k, k + 30, ROWS)) for t, k in ((x, 0), (y, 100))),
    "store_id": lambda x, y, r: (t.assign(store_id=r.integers(0, k, ROWS)) for t, k in ((x, 30), (y, 45))),
    "birth_date": lambda x, y, r: (x.assign(birth_date=born(r, 1965)), y.assign(birth_date=born(r, 1976))),
    "Geburtstag": lambda x, y, r: (x.assign(Geburtstag=born(r, 1965)), y.assign(Geburtstag=born(r, 1976))),
    "age": lambda x, y, r: (t.assign(age=np.sort(r.integers(k, k + 20, ROWS))) for t, k in ((x, 20), (y, 40))),
    "time": lambda x, y, r: (t.assign(time=np.sort(r.normal(k, 20, ROWS))) for t, k in ((x, 240), (y, 255))),
    "amount": lambda x, y, r: (by_amount(x, r), by_amount(y.assign(amount=y.amount + 6), r)),
}  # fmt: skip


@pytest.mark.parametrize("has_time", [False, True])
@pytest.mark.parametrize("column", REAL)
def test_a_real_difference_is_not_hidden(column, has_time, r):
    sides = halves(r, shuffled=True, **({"created_at": moments(r)} if has_time else {}))
    found = fdiv.compare(*REAL[column](*sides, r))
    assert column not in found.design.set_aside
    assert found.design.units == (ROWS, ROWS)
    assert found.changes()[column].pvalue < 0.001


def test_other_columns_are_judged_beside_one_that_differs_wholly(r):
    x, y = halves(r, currency=np.repeat(["EUR", "USD"], ROWS))
    found = fdiv.compare(x, y.assign(amount=y.amount + 5))
    assert found.estimate().value == pytest.approx(APART, abs=0.02)
    assert found.changes()["amount"].pvalue < 0.001 < 0.05 < found.changes()["kind"].pvalue


def some(values, share, value):
    return values.mask(np.arange(len(values)) % 10 < 10 * share, value)


BROKEN = {
    "missing times": ("created_at", lambda v: some(v, 0.3, None), "missing 0% → 30%", 0.3),
    "all in 1970": ("created_at", lambda v: pd.Timestamp(0), "‘dates from 1970’ in 0% → 100%", 1),
    "some in 1970": ("created_at", lambda v: some(v, 0.2, pd.Timestamp(0)), "1970’ in 0% → 20%", 0.2),
    "one time": ("created_at", lambda v: v[0], "much repeated value’ in 0% → 100%", 1),
    "no time of day": ("created_at", lambda v: v.dt.floor("D"), "in 0% → 100%", 1),
    "Unix zero": ("ts", lambda v: 0, "1970", 1),
    "Unix milliseconds": ("ts", lambda v: 1000 * v, "dates from", 1),
    "missing numbers": ("order_no", lambda v: some(v, 0.3, None), "missing 0% → 30%", 0.3),
    "one number": ("order_no", lambda v: some(v, 0.5, -1), "much repeated value’ in 0% → 50%", 0.5),
    "another pattern": ("ref", lambda v: "ERROR timeout " + v.str[-3:], "pattern: ", 1),
    "lost zeros": ("ref", lambda v: v.str.replace("-000", "-"), "length: ", 1),
    "one text": ("ref", lambda v: some(v, 0.4, "INV-999999"), "much repeated value’ in 0% → 40%", 0.4),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_column_that_is_set_aside_is_still_checked(fault, r):
    column, damage, sentence, share = BROKEN[fault]
    when = moments(r)
    columns = {"ts": unix(when, "s")} if column == "ts" else {"created_at": when}
    columns["due"] = when + pd.to_timedelta(r.integers(1, 10**6, 2 * ROWS), "s")
    x, y = halves(r, **columns, order_no=np.arange(2 * ROWS), ref=[f"INV-{i:06}" for i in range(2 * ROWS)])
    y[column] = damage(y[column])
    found = fdiv.compare(x, y)
    (name, change), *others = found.changes().items()
    assert (name, found.test(n_resamples=99).pvalue) == (column, 0.01)
    assert sentence in change.summary
    assert change.value == pytest.approx(fdiv.exact([1, 0], [1 - share, share], "js"), rel=0.1)
    assert all(each.pvalue > 0.01 for _, each in others)
    assert column in found.design.set_aside


IDS = {
    "customer_id": lambda r: ([f"c{i}" for i in range(40)], [f"c{i}" for i in range(40, 80)]),
    "userId": lambda r: (np.arange(40), np.arange(20, 60)),
    "School": lambda r: r.permutation(9000)[:80].reshape(2, 40),
    "zper": lambda r: r.permutation(10**6)[:80].reshape(2, 40),
    "tag": lambda r: r.permutation(80).reshape(2, 40),
    "renumbered": lambda r: (np.arange(40), np.arange(40)),
}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", IDS)
def test_an_id_gives_what_declaring_it_does(name, shuffled, r):
    x, y = (grouped(r, name, labels) for labels in IDS[name](r))
    x, y = (each.sample(frac=1, random_state=r) if shuffled else each for each in (x, y))
    found, declared = fdiv.compare(x, y), fdiv.compare(x, y, groups=name)
    assert (found.design.groups, found.design.units) == (name, (40, 40))
    assert found.test(n_resamples=19) == declared.test(n_resamples=19)
    assert fdiv.compare(x, y, groups=False, time=False).design.units == (320, 320)


def test_of_nested_ids_the_one_whose_rows_are_alike_gives_the_groups(r):
    x, y = (
        grouped(r, "customer_id", np.arange(k, k + 40)).assign(order_id=8 * k + np.arange(320) // 2) for k in (0, 40)
    )
    assert fdiv.compare(x, y).design.set_aside == {"customer_id": "names the groups", "order_id": "names the rows"}


@pytest.mark.parametrize("recoded", [lambda v: 2 * v, lambda v: v + 1, lambda v: "route " + v.astype(str)])
def test_a_measurement_of_few_values_that_is_recoded_is_no_id(recoded, r):
    routes = pd.DataFrame({"leg": 10 * r.permutation(300)[:30], "minutes": r.normal(100, 30, 30)})
    x, y = (routes.sample(900, replace=True, random_state=r) for _ in "xy")
    x, y = (each.assign(minutes=each.minutes + r.normal(size=900)) for each in (x, y))
    changed = recoded(y.leg)
    x["leg"] = x.leg if changed.dtype == x.leg.dtype else "leg " + x.leg.astype(str)
    assert fdiv.compare(x, y.assign(leg=changed)).design.set_aside == {}


def test_an_id_that_collapses_is_a_difference(r):
    x, y = (grouped(r, "user_id", np.arange(k, k + 40)) for k in (1, 41))
    assert is_found(fdiv.compare(x, y.assign(user_id=some(y.user_id, 0.5, 0))), "user_id")


def test_a_series_gets_blocks_and_holds_its_level(r):
    found = [fdiv.compare(series(r, 0.9), series(r, 0.9)) for _ in range(20)]
    assert {each.design.time for each in found} == {True}
    # Five of 20 or more would come about 3 times in 1,000.
    assert sum(each.test(n_resamples=99).pvalue <= 0.05 for each in found) < 5


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: (r.normal(size=1000), series(r, 0.8)),
        lambda r: [r.normal(size=(300, 2)).repeat(r.geometric(0.3, 300), axis=0) for _ in "xy"],
        lambda r: [grouped(r, "who", np.arange(60), 12).amount for _ in "xy"],
        lambda r: [pd.DataFrame({"site": np.repeat(["b", "a"], 500), "v": series(r, 0.7)}) for _ in "xy"],
    ],
    ids=["a chain against draws", "sticky chains", "groups with no id", "two series each"],
)
def test_neighbours_that_are_alike_give_blocks(draw, r):
    assert 4 < max(fdiv.compare(*draw(r)).design.units) < 150


def test_days_that_differ_by_chance_are_the_units_of_shuffled_rows(r):
    days = pd.date_range("2024-01-01", periods=40)
    x, y = (grouped(r, "date", own, 30).sample(frac=1, random_state=r) for own in (days[:20], days[20:]))
    design = fdiv.compare(x, y).design
    assert design.time == "date"
    assert len(set(zip(x.date, design.row_units, strict=False))) == 20 >= design.units[0]


def test_random_halves_of_one_series_are_independent_rows(r):
    table = pd.DataFrame({"ts": pd.date_range("2024", periods=2000, freq="h"), "v": series(r, 0.95, 2000)})
    to_x = r.random(2000) < 0.5
    assert fdiv.compare(table[to_x], table[~to_x]).design.units == (to_x.sum(), 2000 - to_x.sum())


def test_a_course_that_both_samples_take_cancels(r):
    season = 5 * np.sin(np.arange(1000) / 300)
    x, y = (
        pd.DataFrame({"ts": pd.date_range(year, periods=1000, freq="h"), "price": season + series(r, 0.3)})
        for year in ("2023", "2024")
    )
    assert "matched pairs" in str(fdiv.compare(x, y).design)
    low, high = fdiv.compare(x, y.assign(price=y.price + 0.5)).changes()["price"].effect.confidence_interval(0.99)
    assert 0.2 < low < 0.5 < high < 0.8


def test_stacked_clusters_are_taken_to_be_sorted_with_a_notice(r):
    x, y = r.normal(size=(2, 600, 2)) + 6 * np.repeat([[0, 0], [1, 0], [0, 1]], 200, axis=0)
    found = fdiv.compare(x, y)
    assert found.design.units == (600, 600)
    assert [each.code for each in found.test(n_resamples=9).warnings] == ["dependent-rows"]


@pytest.mark.parametrize("memory", [0, 0.99])
def test_an_outage_is_a_difference_also_beside_a_slow_column(memory, r):
    x, y = (pd.DataFrame({"slow": series(r, memory), "v": r.normal(size=1000)}) for _ in "xy")
    y.loc[700:899, "v"] = np.nan
    found = fdiv.compare(x, y)
    assert is_found(found, "v")
    assert found.estimate().value == pytest.approx(fdiv.exact([1, 0], [0.8, 0.2], "js"), rel=0.2)


def test_a_generator_that_repeats_itself_has_a_low_recall(r):
    real, made = r.normal(size=(400, 24)), r.normal(size=(40, 24)).repeat(10, axis=0)
    for rows in (made, r.permutation(made)):
        found = fdiv.compare(real, rows)
        assert found.frontier().recall < 0.2
        assert "repeated-rows" not in [each.code for each in found.estimate().warnings]


def test_a_dead_dimension_is_no_finding(r):
    x, y = r.normal(size=(2, 300, 16))
    x[:, 5], y[:, 5] = 1e-33 * r.normal([[0], [2]], 1, (2, 300))
    found = fdiv.compare(x, y)
    assert found.design.set_aside == {5: "is a dead dimension"}
    assert not found.segments()
    assert is_found(fdiv.compare(x, y, keep=5), 5)


def test_free_text_gets_one_line_on_embedding(r):
    words = ["late", "parcel", "box", "broken", "thanks", "great", "fast", "slow", "refund", "order"]
    x, y = halves(r, note=[" ".join(r.choice(words, 8)) for _ in range(2 * ROWS)])
    (notice,) = fdiv.two_sample_test(x, y, n_resamples=9).warnings
    assert (notice.code, "embed" in notice) == ("free-text", True)
    cut = fdiv.compare(x, x.assign(note=x.note.str[:12] + x.index.astype(str)))
    assert is_found(cut, "note")
    assert "same-rows" not in [each.code for each in cut.test().warnings]


def test_a_neighbour_method_says_that_it_ignores_groups_that_were_found(r):
    x, y = (grouped(r, "user", np.arange(k, k + 30)) for k in (0, 30))
    assert fdiv.estimate(x, y, "js", method="nn-risk").warnings[-1].code == "dependent-rows"


@pytest.mark.usefixtures("few_learners")
def test_rows_are_scored_with_or_without_a_declared_column(r):
    x, y = (np.c_[np.arange(300) // 5 + 100 * side, r.normal(side, 1, (300, 2))] for side in (0, 1))
    found = fdiv.compare(x, y, groups=0)
    assert np.array_equal(found.log_ratio(x), found.log_ratio(x[:, 1:]))
    assert found.log_ratio(x).mean() > 0.5


def test_copies_that_were_numbered_and_dated_anew_are_found(r):
    train, holdout = halves(r, shuffled=True, id=r.permutation(2 * ROWS), created_at=moments(r))
    made = train.sample(frac=1, random_state=r).assign(id=np.arange(ROWS), created_at=holdout.created_at.to_numpy())
    assert fdiv.copying(train, made, holdout).share > 0.9


def test_folds_never_follow_data_from_the_same_seed():
    r = np.random.default_rng(0)
    x, y = (r.random(1000, np.float32) < 0.5) * 1.0, (r.random(1000, np.float32) < 0.5) * 2.0
    assert fdiv.compare(x, y, rng=0).segments()


def test_dates_near_1970_are_dates_and_long_durations_are_not(r):
    days = r.integers(0, 300, (2, 200)) + np.array([[0], [200]])
    assert "1970-" in fdiv.compare(*days.astype("datetime64[D]")).changes()[0].summary
    assert " days" in fdiv.compare(*(9000 + days).astype("timedelta64[D]")).changes()[0].summary


@given(st.datetimes(pd.Timestamp("1900-01-01"), pd.Timestamp("2099-12-31")))
def test_digits_decode_to_the_date_that_they_spell(moment):
    for encoding, spelling in (("yyyymmdd", "%Y%m%d"), ("yyyymmddhhmmss", "%Y%m%d%H%M%S")):
        digits = moment.strftime(spelling)
        expected = pd.to_datetime(digits, format=spelling).timestamp()
        assert coded_dates.decoded(np.array([float(digits)]), encoding)[0] == expected
    assert np.isnan(coded_dates.decoded(np.array([20230229.0, 20241301, 0, np.nan]), "yyyymmdd")).all()


@pytest.mark.parametrize("length", [2, 8, 32])
def test_the_test_of_excess_variance_holds_its_level(length, r):
    strata = np.array([0, 64, 320])
    centred = dependence.centred_within(r.exponential(size=(4000, 640)), strata)
    assert np.mean(dependence.excess_variance_pvalue(centred, np.arange(0, 640, length), strata) < 0.01) < 0.016


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.floats(-5, 5), st.floats(0.01, 100))
def test_an_effect_on_independent_rows_is_welchs(seed, shift, scale):
    r = np.random.default_rng(seed)
    x, y = r.normal(size=25), scale * r.normal(shift, size=12)
    effect = fdiv.compare(x, y).changes()[0].effect
    assert effect.value == pytest.approx(y.mean() - x.mean())
    assert effect.confidence_interval() == pytest.approx(stats.ttest_ind(y, x, equal_var=False).confidence_interval())


@pytest.mark.parametrize("is_paired", [False, True])
def test_an_effect_in_equal_groups_is_the_t_interval_of_their_means(is_paired, r):
    x, y = (grouped(r, "user", np.arange(k, k + 30)) for k in (0, 0 if is_paired else 30))
    means = [each.groupby("user").amount.mean() for each in (y, x)]
    expected = stats.ttest_rel(*means) if is_paired else stats.ttest_ind(*means, equal_var=False)
    assert fdiv.compare(x, y).changes()["amount"].effect.confidence_interval() == pytest.approx(
        expected.confidence_interval()
    )
