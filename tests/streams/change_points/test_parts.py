"""The compiled parts against plain twins."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import lfilter

from fdiv._core.arrays import standardised
from fdiv.streams.change_points import memory, scan


@pytest.mark.parametrize("cells", [4, 37, 250])
def test_the_scan_takes_the_largest_of_each_kind_of_window(cells, r):
    values = standardised(r.normal(size=(cells, 5))).T.astype(np.float32, order="C")
    damping = r.random(5).astype(np.float32)
    order = r.permutation(cells)
    found, _ = scan.Scan(np.arange(cells + 1), values, damping, np.array([0, 2, 5]), np.zeros(12))._maxima(order[None])

    windows = scan._windows(cells)
    sums = np.array([values[:, order[a:b]].sum(axis=1) for a, b in zip(windows.starts, windows.ends, strict=True)])
    lengths = (windows.ends - windows.starts)[:, None]
    scores = sums / np.sqrt(lengths * (cells - lengths) / cells + damping)
    expected = [
        np.linalg.norm(scores[first:last, family], power, axis=1).max(initial=0)
        for family in (slice(0, 2), slice(2, 5))
        for first, last in pairwise(windows.kinds)
        for power in (2, 8)
    ]
    assert found[:, 0] == pytest.approx(expected, rel=1e-3)


def test_steps_and_a_trend_are_fitted_by_least_squares(r):
    values, trends = r.normal(size=90), memory.polynomials(np.linspace(0, 1, 90))
    design = np.vstack([trends, np.repeat(np.eye(3), [20, 40, 30], axis=1)]).T
    weights = np.linalg.lstsq(design, values)[0]
    residuals, found = memory._within(values, np.array([0, 20, 60, 90]), trends)
    assert found == pytest.approx(weights[:3])
    assert residuals == pytest.approx(values - design @ weights, abs=1e-6)


def test_memory_is_judged_between_the_steps(r):
    steps = np.repeat([0, 6, 0, 9], 500)
    series = np.c_[r.normal(size=2000) + steps, lfilter([1], [1, -0.5], r.normal(size=2000)) + steps]
    fitted = memory.Memory.of(
        np.ascontiguousarray(standardised(series).T), np.zeros(2, bool), memory.SHORT_MEMORY, False, np.zeros(0, int)
    )
    assert fitted.last + fitted.average == pytest.approx([0, 0.5], abs=0.07)
    assert [memory.shows_memory(each[None]) for each in series.T] == [False, True]
