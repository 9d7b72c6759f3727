"""Groups, time and weights. The rates over many runs are in benchmarks/dependent_rows.py and calibration.py."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from benchmarks.calibration_tasks import DESIGNS, JS_OF_SHIFT, chain, shifted, tilted, users
from fdiv.tables.dependence import correlation_time


def codes(result):
    return [notice.code for notice in result.warnings]


def pvalue(x, y, **declared):
    return fdiv.two_sample_test(x, y, n_resamples=99, **declared).pvalue


@pytest.mark.parametrize("kind", DESIGNS)
def test_chance_is_no_difference_once_the_design_is_declared(kind, r):
    draws = [DESIGNS[kind](r) for _ in range(20)]
    found = [fdiv.compare(x, y, **declared) for x, y, declared in draws]
    # Five of 20 or more would come about 3 times in 1,000.
    assert sum(each.test(n_resamples=99).pvalue <= 0.05 for each in found) < 5
    assert sum(min(change.pvalue for change in each.changes().values()) <= 0.05 for each in found) < 5
    assert sum(pvalue(np.asarray(x)[:, -2:], np.asarray(y)[:, -2:], time=False) <= 0.05 for x, y, _ in draws[:5]) >= 4


@pytest.mark.parametrize("kind", DESIGNS)
def test_a_real_shift_is_found_and_covered(kind, r):
    draws, changed = [shifted(kind, r) for _ in range(10)], "b" if kind == "groups" else 1
    found = [fdiv.compare(x, y, **declared) for x, y, declared in draws]
    assert found[0].test(n_resamples=99).pvalue <= 0.02
    assert all(next(iter(each.changes())) == changed for each in found)
    named = [{column for segment in each.segments() for column in segment.columns} for each in found]
    assert named.count({changed}) >= 7

    low, high = found[0].estimate().confidence_interval(0.99)
    assert low < JS_OF_SHIFT < high
    as_independent = fdiv.estimate(*(np.asarray(each)[:, -2:] for each in draws[0][:2]), "js", time=False)
    assert found[0].estimate().standard_error > 1.1 * as_independent.standard_error


def test_pairing_finds_a_shift_that_the_spread_between_users_would_hide(r):
    means = 3 * r.normal(size=(40, 2))
    before, after = users(r, means=means), users(r, 0.3, means=means)
    assert pvalue(before, after, groups="user") <= 0.05 < pvalue(before, after.eval("user = user + 99"), groups="user")


def test_a_name_and_a_pair_of_arrays_give_one_answer(r):
    x, y = users(r), users(r, 0.3, 100)
    named = fdiv.compare(x, y, groups="user")
    arrays = fdiv.compare(x[["a", "b"]], y[["a", "b"]], groups=(x.user.map("u{}".format), y.user.map("u{}".format)))
    assert named.test(n_resamples=99) == arrays.test(n_resamples=99)
    assert named.changes() == arrays.changes()


def test_a_time_column_puts_shuffled_rows_back_in_order(r):
    days = pd.date_range("2024-01-01", periods=1000)
    x, y = (pd.DataFrame(chain(r)).assign(day=days).sample(frac=1, random_state=0) for _ in range(2))
    blocks = fdiv.compare(x, y, time="day").design.row_units[:1000]
    assert (np.diff(blocks[np.argsort(x.day.to_numpy())]) >= 0).all()
    assert 4 <= len(set(blocks)) <= 25


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_correlation_time_of_an_autoregression(memory, r):
    found = correlation_time(list(chain(r, memory, 30_000).T))
    assert found == pytest.approx((1 + memory) / (1 - memory), rel=0.15)


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, 11), min_size=24, max_size=60).filter(
        lambda ids: min(len(set(ids[i::2])) for i in (0, 1)) > 1
    )
)
def test_no_group_is_parted_between_folds(ids):
    r, groups = np.random.default_rng(0), (ids[::2], ids[1::2])
    design = fdiv.compare(*(r.normal(size=len(each)) for each in groups), groups=groups).design
    assert len(set(zip(groups[0] + groups[1], design.folds(r).tolist(), strict=True))) == len(set(ids))


def test_weights_undo_a_tilt_at_any_scale(r):
    x, y, declared = tilted(r, 0.7, 600)
    found = fdiv.estimate(x, y, "js", **declared)
    assert found.confidence_interval()[0] == 0
    assert found.value < 0.01 < 0.04 < fdiv.estimate(x, y, "js").value
    scaled = fdiv.estimate(x, y, "js", weights=(1e9 * declared["weights"][0], np.full(600, 1e-9)))
    assert scaled.confidence_interval() == found.confidence_interval()


def test_the_interval_follows_the_effective_size(r):
    x, y = r.normal(0, 1, 1000), r.normal(1, 1, 1000)
    uneven = np.where(np.arange(1000) < 100, 1, 1e-4)
    ratio = (
        fdiv.estimate(x, y, "js", weights=(uneven, uneven)).standard_error / fdiv.estimate(x, y, "js").standard_error
    )
    assert 2 < ratio < 5


def test_rows_of_no_weight_are_as_if_absent(r):
    x, y = r.normal(size=(2, 200))
    found = fdiv.compare(np.r_[x, np.full(50, 9.0)], y, weights=(np.arange(250) < 200, None))
    assert found.changes()[0].pvalue > 0.05
    assert found.estimate().value == fdiv.compare(x, y, weights=(np.ones(200), None)).estimate().value


def test_steep_weights_earn_a_notice_and_merely_uneven_ones_none(r):
    x, y, declared = tilted(r, 1.6, 1000)
    assert "steep-weights" in codes(fdiv.two_sample_test(x, y, n_resamples=9, **declared))
    assert not codes(fdiv.two_sample_test(x, y, n_resamples=9, weights=(r.permutation(declared["weights"][0]), None)))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"weights": ([-1] + [1] * 19, None)}, "a negative value for weights"),
        ({"weights": ([np.nan] + [1] * 19, None)}, "a missing or infinite value for weights"),
        ({"weights": (np.zeros(20), None)}, "all zero"),
        ({"weights": (np.ones(19), None)}, "each of its 20 rows"),
        ({"weights": np.ones(20)}, "a pair of arrays"),
        ({"groups": (np.ones(20), np.arange(20))}, "one value of groups"),
        ({"groups": "user"}, "no column 'user'"),
        ({"time": (list("ab") * 10,) * 2}, "numbers or dates"),
        ({"time": True, "method": "nn-risk"}, "cannot allow for groups, time or weights"),
    ],
)
def test_a_bad_design_is_refused(declared, message, r):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.compare(*r.normal(size=(2, 20, 2)), **declared)


def test_too_few_groups_or_blocks_are_said_to_be(r):
    assert "few-groups" in codes(fdiv.two_sample_test(users(r, count=3), users(r, first=9), groups="user"))
    assert "few-groups" in codes(fdiv.two_sample_test(*r.normal(size=(2, 300)).cumsum(axis=1), time=True))


def test_a_sorted_table_earns_no_notice(r):
    x, y = r.normal(size=(2, 1000, 3)) @ [[1, 0.8, 0.5], [0, 1, 0], [0, 0, 1]]
    assert not fdiv.two_sample_test(x[x[:, 0].argsort()], y[y[:, 1].argsort()], n_resamples=9).warnings
