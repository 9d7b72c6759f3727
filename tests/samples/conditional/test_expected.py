import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import fdiv


@pytest.fixture(scope="module")
def shifted(compare):
    """x is N(0, 1) and y is N(0.7, 1) in `z`."""
    r = np.random.default_rng(1)
    x, y = (pd.DataFrame({"z": r.normal(mean, 1, 1500), "other": r.normal(size=1500)}) for mean in (0, 0.7))
    return x, y, compare(x, y)


def test_it_finds_a_known_mean(shifted, r):
    x, _, comparison = shifted
    found = comparison.expected(x.z**2 + r.normal(size=len(x)))
    low, high = found.confidence_interval()
    assert low < 1 + 0.7**2 < high < low + 0.4
    assert found.warnings == ()
    assert "depend on ‘z’, ‘other’ in y as they do in x" in found.assumes
    assert found.assumes in repr(found)


def test_hits_and_misses_give_a_share(shifted):
    x, y, comparison = shifted
    assert comparison.expected(x.z > 0).value == pytest.approx(np.mean(y.z > 0), abs=0.02)


def test_it_follows_the_unit_of_the_values(shifted):
    x, _, comparison = shifted
    plain, scaled = comparison.expected(np.abs(x.z)), comparison.expected(1e9 + 1e-2 * np.abs(x.z))
    assert (scaled.value - 1e9) * 100 == pytest.approx(plain.value, abs=1e-3)
    assert comparison.expected(np.full(len(x), 3)).confidence_interval() == pytest.approx((3, 3))


def test_it_is_right_though_the_weights_are_wrong(shifted):
    x, y, _ = shifted
    found = fdiv.compare(x, y, method=fdiv.Classifier(DummyClassifier()))
    assert np.ptp(found.importance_weights()) < 0.1
    assert found.expected(np.sin(x.z)).value == pytest.approx(np.sin(y.z).mean(), abs=0.01)


def test_it_refuses_where_y_lies_beyond_x_unless_that_column_is_no_matter(r, compare):
    x, y = (pd.DataFrame({"age": r.uniform(20, top, 500), "dose": r.uniform(size=500)}) for top in (60, 80))
    with pytest.raises(fdiv.InputError, match=r"of y has no like in x, most of all where ‘age’ is above (59|60)"):
        compare(x, y).expected(x.dose)
    assert compare(x, y, given="dose").expected(x.dose).value == pytest.approx(y.dose.mean(), abs=0.005)


def test_a_few_rows_beyond_x_get_a_notice(r, compare):
    x, y = (pd.DataFrame({"shop": r.choice([*"abc"], 1000, p=[0.5, 0.5 - new, new])}) for new in (0, 0.03))
    (notice,) = compare(x, y).expected(r.normal(size=1000)).warnings
    assert notice.code == "unmatched-rows"


def test_values_follow_their_rows_when_some_are_dropped(shifted, compare):
    x, y, _ = shifted
    gaps = x.assign(other=x.other.mask(x.index % 3 == 0))
    assert compare(gaps, y, nan_policy="omit").expected(x.z).value == pytest.approx(y.z.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones(7), "each of the 1,500 rows"),
        (np.ones((1500, 2)), "each of the 1,500 rows"),
        (["low", "high"] * 750, "must be numbers"),
        (np.append(np.ones(1499), np.nan), "missing or infinite"),
    ],
)
def test_refusals(values, message, shifted):
    with pytest.raises(fdiv.InputError, match=message):
        shifted[2].expected(values)


def test_a_profile_has_no_rows_for_the_values(shifted):
    x, y, _ = shifted
    with pytest.raises(fdiv.InputError, match="needs the rows of x"):
        fdiv.compare(fdiv.profile(x, keep_rows=100), y).expected(x.z)
