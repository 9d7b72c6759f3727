"""What happened to each column, and in which rows."""

import numpy as np
import pandas as pd
import pytest

import fdiv


def orders(r, n):
    items = r.lognormal(2, 0.5, n)
    return pd.DataFrame(
        {
            "minutes": r.gamma(9, 2, n).round(1),
            "items": items,
            "price": 3 * items * r.lognormal(0, 0.03, n),
            "shop": np.char.add("shop ", r.integers(0, 200, n).astype(str)),
            "paid": r.choice(["card", "cash", "bill"], n),
            "member": r.choice(["yes", "no"], n),
        }
    )


def js_of_moving(share):
    return fdiv.exact([1, 0], [1 - share, share], "js")


FAULTS = {
    "missing": ("price", 0.05, lambda v: v * np.nan, "missing 0% → 5%", "price is missing"),
    "new values": ("shop", 0.4, lambda v: v + " (new)", "new values in 40% of rows", "shop ends with ‘ew)’"),
    "wrong unit": ("minutes", 0.02, lambda v: 60 * v, "in 0% → 2", "minutes > "),
    "a code for unknown": ("minutes", 0.03, lambda v: 0 * v - 1, "(-1", "minutes "),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_measured_named_and_described(fault, r):
    column, share, damage, sentence, rule = FAULTS[fault]
    x, y = orders(r, 1500), orders(r, 1500)
    y[column] = y[column].mask(y.index < share * len(y), damage(y[column]))
    found = fdiv.compare(x, y)
    (name, change), *others = found.changes().items()
    assert name == column == next(iter(found.explain().shares))
    assert sentence in change.summary
    assert [change.value, found.estimate().value] == pytest.approx([js_of_moving(share)] * 2, rel=0.25)
    assert max(change.pvalue, found.test().pvalue) <= 0.01
    assert all(each.value < change.value / 4 for _, each in others)
    assert found.segments()[0].rule.startswith(rule)
    assert found.segments()[0].share_y == pytest.approx(share, rel=0.4)


def test_a_shift_gives_its_direction(r):
    x, y = (pd.DataFrame({"age": r.poisson(mean, 500)}) for mean in (12.2, 23.2))
    assert fdiv.compare(x, y).changes()["age"].summary.startswith(f"median {x.age.median():g} → {y.age.median():g}")


def test_a_broken_relation_is_told_from_a_change_of_its_own(r):
    x, y = orders(r, 1000), orders(r, 1000)
    y.loc[:299, "price"] = r.permutation(y.price[:300])
    first, second, *_ = fdiv.compare(x, y).changes().values()
    assert {first.partner, second.partner} == {"items", "price"}
    assert first.relation > 0.07 > 0.005 > first.value
    assert first.summary == f"its relation to ‘{first.partner}’ changed"


def test_a_broken_pair_loses_nothing_among_many_columns(r):
    x, y = r.normal(size=(2, 400, 170))
    x[:, 7] = x[:, 160] + 0.05 * x[:, 7]
    assert fdiv.estimate(x, y, "js").value > 0.9 * fdiv.estimate(x[:, [7, 160]], y[:, [7, 160]], "js").value > 0.4


def test_a_segment_is_a_rule_whose_shares_hold_on_fresh_rows(r):
    def thinned(rows):
        inside = (rows.paid == "cash") & (rows.member == "no")
        return rows[~inside | (r.random(len(rows)) < 0.2)]

    (segment,) = fdiv.compare(orders(r, 3000), thinned(orders(r, 3000))).segments()
    assert set(segment.rule.split(" and ")) == {"paid is ‘cash’", "member is ‘no’"}
    assert (segment.share_x, segment.share_y) == pytest.approx((1 / 6, 1 / 26), abs=0.025)


def test_every_row_counts_and_is_scored(r):
    x, y = r.uniform(1, 2, (2, 60_000, 2))
    y[-40:, 1] *= 60
    found = fdiv.compare(x, y)
    scores = found.explain().log_ratio_y
    assert (found.estimate().details["rows"], found.estimate().warnings) == ([60_000, 60_000], ())
    assert found.test(n_resamples=99).pvalue == 0.01
    assert np.isfinite(scores).all()
    assert np.mean(np.argsort(scores)[:40] >= len(y) - 40) >= 0.9


def test_where_nothing_differs_little_is_named(r):
    found = [fdiv.compare(orders(r, 200), orders(r, 200)) for _ in range(60)]
    assert sum(min(each.pvalue for each in one.changes().values()) <= 0.05 for one in found) <= 6
    assert sum(bool(one.segments()) for one in found) <= 6


def test_units_and_signs_change_nothing(r):
    x, y = r.normal(size=(200, 3)), r.normal([0.5, 0, 0], [1, 1.5, 1], (200, 3))
    plain, other = (fdiv.compare(x * unit, y * unit) for unit in (1, np.array([-1, 1e6, 1e-3])))
    assert other.estimate().value == pytest.approx(plain.estimate().value, rel=0.02)
    assert [each.value for each in other.changes().values()] == pytest.approx(
        [each.value for each in plain.changes().values()], abs=2e-3
    )


def test_a_rule_may_leave_out_values_from_the_middle():
    r = np.random.default_rng(1)
    x = np.column_stack([r.integers(2000, 2020, 1000), r.choice([10001, 10002, 94103], 1000)])
    y = np.column_stack([r.integers(2003, 2023, 1000), r.choice([10001, 10003, 94103], 1000)])
    assert any("≠ 1000" in each.rule for each in fdiv.compare(x, y).segments())


def test_auto_keeps_incomplete_rows_that_hold_a_fault(r):
    x, y = r.normal(size=(2, 3000, 2))
    x[:120, 1] = y[:120, 1] = np.nan
    assert fdiv.two_sample_test(x, y, n_resamples=9, nan_policy="auto").warnings[0].code == "rows-dropped"
    y[:120, 0] = 9999
    assert fdiv.compare(x, y, nan_policy="auto").changes()[0].pvalue < 1e-6


def test_an_identifier_that_goes_missing_is_a_change(r):
    x, y = (pd.DataFrame({"v": r.normal(size=300), "email": [f"{k}{i}@x" for i in range(300)]}) for k in "ab")
    found = fdiv.compare(x, y.assign(email=y.email[:120]))
    assert found.changes()["email"].summary.startswith("missing 0% → 60%")
    assert found.estimate().value == pytest.approx(fdiv.exact([1, 0], [0.4, 0.6], "js"), abs=0.03)


@pytest.mark.parametrize("decimals", [1, 2])
def test_rounding_in_one_sample_is_called_that(decimals, r):
    found = fdiv.compare(r.normal(size=2000), r.normal(size=2000).round(decimals))
    assert f"rounded to {0.1**decimals:g} in y only" in found.test(n_resamples=9).warnings[0]
    assert "vanished" not in found.changes()[0].summary


def test_a_wider_spread_is_worded_as_that(r):
    summaries = [fdiv.compare(r.normal(0, 1, 300), r.normal(0, 2, 300)).changes()[0].summary for _ in range(20)]
    assert sum(each.startswith("middle half") for each in summaries) >= 15


def test_a_default_among_numbers_that_never_repeat_is_named(r):
    x, y = r.normal(size=(2, 1000))
    y[::25] = 0
    assert fdiv.compare(x, y).changes()[0].summary == "value 0 in 0% → 4% of rows"
