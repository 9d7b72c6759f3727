import numpy as np
import pytest

from fdiv.profiles.binning.cuts import bin_starts


@pytest.mark.parametrize("most_copies", [1, 3])
@pytest.mark.parametrize("outliers", [2, 17, 60])
def test_a_tail_is_cut_where_a_fault_begins_whatever_the_sign(outliers, most_copies, r):
    levels = np.sort(r.random(2000)) - 5 * (np.arange(2000) < outliers)
    counts = r.integers(1, most_copies + 1, 2000)
    starts = bin_starts(levels, counts)
    assert outliers in starts
    assert set(2000 - bin_starts(-levels[::-1], counts[::-1])[1:]) == set(starts[1:])
