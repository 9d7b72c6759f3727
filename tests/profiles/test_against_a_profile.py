"""A profile stands in for a table."""

import math
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import fdiv


@pytest.fixture(scope="module")
def profile(orders):
    return fdiv.profile(orders(3000, 0))


@pytest.fixture(scope="module")
def later(orders):
    return orders(3000, 1, start=3000)


def every(table, step):
    return np.arange(len(table)) % step == 0


def first_change(comparison):
    name, change = next(iter(comparison.changes().items()))
    return name, change.summary


def test_later_rows_of_the_same_kind_do_not_differ(profile, later):
    comparison = fdiv.compare(profile, later)
    assert comparison.test().pvalue > 0.05
    assert comparison.estimate().value < 0.002
    assert (comparison.design.time, list(comparison.design.set_aside)) == ("created_at", ["order_no", "created_at"])
    assert comparison.design.units == (3000, 3000)


@pytest.mark.parametrize(
    ("column", "damage", "words"),
    [
        ("size", lambda t: t["size"].mask(every(t, 100), 5000), "in 0% → 1"),
        ("rating", lambda t: t.rating.mask(every(t, 5)), "missing"),
        ("rating", lambda t: t.rating.mask(every(t, 50), 0), "value 0 in 0% → 2% of rows"),
        ("rating", lambda t: t.rating + 0.3, "median"),
        ("items", lambda t: t["items"].mask(every(t, 20), 2.5), "new values, such as 2.5,"),
        ("town", lambda t: t.town.replace("Graz", "GRAZ."), "‘Graz’"),
        ("town", lambda t: t.town.mask(every(t, 20), "n/a town"), "new values, such as ‘n/a town’, in 5% of rows"),
        ("order_no", lambda t: t.order_no.mask(every(t, 10)), "missing 0% → 10%"),
        ("order_no", lambda t: t.order_no.mask(every(t, 3), -1), "the mix of its values"),
        ("created_at", lambda t: t.created_at.mask(every(t, 10), pd.Timestamp(0)), "dates before 2009"),
    ],
)
def test_a_damaged_column_is_named_first(profile, later, column, damage, words):
    comparison = fdiv.compare(profile, later.assign(**{column: damage(later)}))
    name, summary = first_change(comparison)
    assert comparison.test().pvalue <= 0.01
    assert name == column
    assert words in summary


def test_a_broken_relation_names_both_columns(profile, later):
    changes = fdiv.compare(
        profile, later.assign(price=later.price.mask(every(later, 10), later.price.shift(1).bfill()))
    ).changes()
    assert set(list(changes)[:2]) == {"price", "size"}
    assert "its relation to ‘size’" in changes["price"].summary


def test_either_side_or_both(profile, later):
    damaged = later.assign(rating=later.rating.mask(every(later, 2)))
    ways = [(profile, damaged), (damaged, profile), (profile, fdiv.profile(damaged, like=profile))]
    values = [fdiv.compare(*each).changes()["rating"].value for each in ways]
    assert values == pytest.approx([values[0]] * 3, rel=0.01)


@pytest.mark.parametrize("copies", [1, 4])
def test_its_js_against_quadrature(r, copies):
    """Three columns shift by 0.5, which is one shift of 0.5 √3. Near copies of them add nothing."""
    x, y = (r.normal(shift, 1, (20_000, 3)).repeat(copies, axis=1) for shift in (0, 0.5))
    x, y = (each + r.normal(0, 0.01, each.shape) for each in (x, y))
    truth = fdiv.exact(stats.norm(), stats.norm(0.5 * math.sqrt(3)), "js")
    estimate = fdiv.compare(fdiv.profile(x), y).estimate()
    low, high = estimate.confidence_interval()
    assert estimate.value == pytest.approx(truth, rel=0.15)
    assert low < truth < high
    assert [each.code for each in estimate.warnings] == ["columns-and-pairs"]


def test_a_change_in_a_pair_alone(r):
    x, y = (r.integers(0, 2, (2000, 3)) for _ in "xy")
    y[:, 2] = y[:, 0]
    comparison = fdiv.compare(fdiv.profile(x), y)
    truth = fdiv.exact([0.25] * 4, [0.5, 0, 0, 0.5], "js")
    assert comparison.estimate().value == pytest.approx(truth, rel=0.1)
    assert comparison.changes()[0].partner == 2


def test_the_effect_against_welch(profile, orders, later):
    x = orders(3000, 0)
    effect = fdiv.compare(profile, later).changes()["price"].effect
    welch = stats.ttest_ind(later.price, x.price, equal_var=False)
    assert effect.value == pytest.approx(later.price.mean() - x.price.mean())
    assert effect.confidence_interval() == pytest.approx(welch.confidence_interval(), rel=1e-3)


def test_kept_rows_show_what_takes_three_columns(r):
    x, y = (r.integers(0, 2, (1000, 3)) for _ in "xy")
    y[:, 2] = y[:, 0] ^ y[:, 1]
    assert fdiv.compare(fdiv.profile(x), y).estimate().value < 0.1
    estimate = fdiv.compare(fdiv.profile(x, keep_rows=1000), y).estimate()
    assert estimate.value == pytest.approx(fdiv.exact([0.5, 0.5], [1, 0], "js"), rel=0.15)
    assert "columns-and-pairs" not in [each.code for each in estimate.warnings]


def rare_words(r, visits):
    return [pd.DataFrame({"title": [f"film {each}" for each in r.integers(0, 300, 1200)]}) for _ in "xy"]


def nested_codes(r, visits):
    planes = r.integers(0, 400, (2, 1500))
    return [pd.DataFrame({"plane": [f"plane {i}" for i in each], "owner": each % 7 + 0.5}) for each in planes]


def series(r, visits):
    return list(signal.lfilter([1], [1, -0.9], r.normal(size=(2, 3000, 2)), axis=1))


def users(r, visits):
    return [visits(200, r.integers(2**32), first) for first in (0, 200)]


def users_with_no_name(r, visits):
    tables = [each.rename(columns={"user_id": "q7"}) for each in users(r, visits)]
    return [each.assign(age=20.0 + each.q7 * 7919 % 50) for each in tables]


def stores_by_day(r, visits):
    day, store = np.divmod(np.arange(2400), 12)
    both = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "store": store})
    both["sales"] = store + r.normal(size=200)[day] + r.normal(size=2400)
    return [each.sort_values("store", kind="stable") for each in (both[:1200], both[1200:])]


@pytest.mark.parametrize("draw", [rare_words, nested_codes, series, users, users_with_no_name, stores_by_day])
def test_false_alarms_are_rare(draw, r, visits):
    """Read plainly, each of these rejects nearly always. At 5%, three of ten come once in 90 times."""
    tables = [draw(r, visits) for _ in range(10)]
    assert sum(fdiv.compare(fdiv.profile(x), y).test().pvalue <= 0.05 for x, y in tables) <= 2


def test_returning_users_are_paired(visits):
    x = visits(200, 0)
    comparison = fdiv.compare(fdiv.profile(x), x.assign(spent=x.spent + 0.05 + 0.1 * x.wait))
    assert comparison.design.groups == "user_id"
    assert comparison.changes()["spent"].effect.confidence_interval() == pytest.approx((0.05, 0.05), abs=0.02)


def test_a_sorted_table_keeps_its_power(r):
    x, y = (
        pd.DataFrame({"amount": np.sort(r.normal(shift, 1, 2000)), "other": r.normal(size=2000)}) for shift in (0, 0.2)
    )
    assert fdiv.compare(fdiv.profile(x), y).test().pvalue <= 0.01


def test_a_category_that_the_table_is_sorted_by_is_compared(r):
    def table(shares):
        state = np.sort(r.choice(30, 3000, p=shares / shares.sum()))
        return pd.DataFrame(
            {"state": [f"state {chr(65 + each)}" for each in state], "pay": state + r.normal(size=3000)}
        )

    comparison = fdiv.compare(fdiv.profile(table(np.ones(30))), table(np.r_[4, np.ones(29)]))
    assert "‘state A’" in comparison.changes()["state"].summary


def test_weights(r):
    """y has too many of one kind, and its weights undo that."""
    x, y = (pd.DataFrame({"kind": r.choice(["a", "b"], 4000, p=shares)}) for shares in ([0.5, 0.5], [0.8, 0.2]))
    profile = fdiv.profile(x.assign(w=3.0), weights="w")
    assert fdiv.compare(profile, y.assign(w=np.where(y.kind == "a", 1, 4))).test().pvalue > 0.05
    assert fdiv.compare(profile, y.assign(w=1)).test().pvalue <= 0.01
    with pytest.raises(fdiv.InputError, match="column of weights"):
        fdiv.compare(profile, y)


def test_other_columns_are_reported_and_the_rest_compared(profile, later):
    y = later.rename(columns={"rating": "ratings", "town": "TOWN"}).assign(items="many", new=1, size=later["size"] * 2)
    with pytest.warns(fdiv.FdivWarning, match="Only the columns that match"):
        comparison = fdiv.compare(profile, y)
    change = comparison.schema_change
    assert (change.renamed, change.extra, list(change.retyped)) == ({"rating": "ratings"}, ("new",), ["items"])
    assert set(comparison.changes()) == {"size", "price", "town"}
    assert first_change(comparison)[0] in ("size", "price")


@pytest.mark.parametrize(
    ("ask", "remedy"),
    [
        (lambda p, y: fdiv.compare(p, y).estimate("kl"), "keep_rows="),
        (lambda p, y: fdiv.compare(p, y).segments(), "keep_rows="),
        (lambda p, y: fdiv.compare(p, y).log_ratio(y), "keep_rows="),
        (lambda p, y: fdiv.compare(p, y, method="knn"), "keep_rows="),
        (lambda p, y: fdiv.compare(p, y, target="price"), "keep_rows="),
        (lambda p, y: fdiv.compare(p, y, groups="town"), "Make it again"),
        (lambda p, y: fdiv.compare(p, y, keep="order_no"), "Make it again, with keep='order_no'"),
        (lambda p, y: fdiv.compare(p, y, nan_policy="omit"), "nan_policy='keep'"),
    ],
)
def test_what_counts_cannot_do_is_refused(profile, later, ask, remedy):
    with pytest.raises(fdiv.InputError, match=remedy):
        ask(profile, later)


def test_a_gate_does_not_pass_on_words_that_a_profile_cannot_see(r):
    x, y = (pd.DataFrame({"title": [f"film {each}" for each in r.integers(0, 600, 3000)]}) for _ in "xy")
    renamed = y.assign(title=y.title.mask(y.index % 5 < 2, y.title.str.replace("film", "show")))
    with pytest.raises(fdiv.InputError, match="cannot be settled"):
        fdiv.report.compare_samples([fdiv.profile(x), renamed], fail_above=0.15)
    assert not fdiv.report.compare_samples([fdiv.profile(x), y], fail_above=0.1).failed


def test_the_report_and_a_pickle(profile, later, tmp_path):
    comparison = fdiv.compare(profile, later.assign(town="Oslo", rating=later.rating + 1))
    comparison.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(words in page for words in ("Column town", "Column rating", "covers only each column and pairs"))
    assert pickle.loads(pickle.dumps(comparison)).to_dict() == comparison.to_dict()


@pytest.mark.parametrize("written", [str, "item {}".format])
def test_the_luck_of_many_even_values_is_no_difference(written):
    def table(seed):
        return pd.DataFrame({"product": map(written, np.random.default_rng(seed).integers(200, size=3000))})

    pvalues = [fdiv.compare(fdiv.profile(table(seed)), table(50 + seed)).test().pvalue for seed in range(5)]
    assert np.median(pvalues) > 0.1


def passes(x, y, **gates):
    try:
        return not fdiv.report.compare_samples([x, y], **gates).failed
    except fdiv.InputError:
        return False


@pytest.mark.parametrize("written", ["SKU-{:05}".format, lambda i: "".join("abcdefghij"[int(d)] for d in f"{i:04}")])
def test_no_gate_passes_when_values_too_rare_to_list_are_all_replaced(written, r):
    x, y, same = (
        pd.DataFrame({"sku": map(written, first + r.integers(1500, size=3000)), "u": r.normal(size=3000)})
        for first in (0, 5000, 0)
    )
    profile = fdiv.profile(x)
    assert not passes(profile, y, fail_above=0.05)
    assert passes(profile, same, fail_above=0.05)


@pytest.mark.parametrize(
    "draw",
    [
        lambda r, which: r.choice([["US", "DE"], ["JP", "KR"], ["BR", "MX"]][which], 2000),
        lambda r, which: r.normal(*[(0, 1), (2e6, 1e4), (2.1e6, 1e4)][which], 2000),
        lambda r, which: r.normal(*[(0, 1), (0.301, 1e-4), (0.302, 1e-4)][which], 2000),
    ],
)
def test_no_gate_passes_when_both_tables_have_left_the_lent_bins(draw, r):
    lender, x, y, usual = (pd.DataFrame({"v": draw(r, which)}) for which in (0, 1, 2, 0))
    bins = fdiv.profile(lender)
    profile = fdiv.profile(x, like=bins)
    assert "outside-bins" in [each.code for each in fdiv.compare(profile, y).test().warnings]
    assert not passes(profile, y, fail_above=0.05)
    assert not passes(profile, y, fail_on=fdiv.report.Gate("column", 0.05, "v"))
    assert not fdiv.compare(profile, usual).test().warnings


def test_a_sorted_table_passes_against_its_own_profile(r):
    table = pd.DataFrame({"price": np.sort(r.lognormal(size=6000)), "u": r.normal(size=6000)})
    table["size"] = table.price * r.lognormal(0, 0.2, 6000)
    is_first = r.random(6000) < 0.5
    assert passes(fdiv.profile(table[is_first]), table[~is_first], fail_above=0.05)


def test_a_median_from_wide_bins_is_near_and_called_rough(r):
    x, y = r.lognormal(size=(2, 2000))
    summary = fdiv.compare(fdiv.profile(x), 10 * y).changes()[0].summary
    rough = re.search(r"about ([\d.]+)", summary)
    assert float(rough[1]) == pytest.approx(10, rel=0.25)
