"""Standard errors from disjoint groups of rows.

Neighbouring points' terms are dependent, so their spread understates the noise, and a bootstrap's repeated
rows would be each other's neighbours. Estimates from G disjoint groups are independent whatever the
method. Their variance is that of a sample G times smaller, so it is divided by about G.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._runtime.threads import run
from fdiv.neighbors import Hardware
from fdiv.theory.divergence import Divergence

# Degrees of freedom to collect, by splitting again if one split has too few groups.
_DEGREES_OF_FREEDOM = 24
# Past this many times the smaller sample's rows, the larger one adds time but almost no noise.
_IMBALANCE = 20
# Larger groups would make the extrapolation to the whole sample safer, and cost more time.
AMPLE_ROWS = 1000
# An estimate is far below 0 at the first number of standard errors, and it or its rise is clearly above at the second.
_FAR_BELOW = 4
_CLEAR = 3
# A rise of under this share with each doubling of the rows is too small to be worth a notice.
_LEAST_RISE = 0.015


class OutOfReach(InputError):
    """The samples are too small for what was asked."""


class Splittable(ABC):
    """An estimate from two matrices, which can be repeated on parts of them."""

    @abstractmethod
    def _pair(self, x: Floats, y: Floats, divergence: Divergence, hardware: Hardware) -> tuple[float, list[Notice]]:
        """The unclipped D(x‖y)."""

    def _ample_rows(self, width: int) -> int:
        """A sample size from which `_variance_scale` can be extrapolated far."""
        return AMPLE_ROWS

    def _variance_scale(self, n: int, m: int, divergence: Divergence) -> float:
        """How the variance depends on the sample sizes, up to a factor."""
        return 1 / n + 1 / m


class Noise(NamedTuple):
    standard_error: float
    degrees_of_freedom: float
    groups: int = 1
    group_mean: float = math.nan
    group_mean_error: float = math.nan


def split_noise(
    x: Floats,
    y: Floats,
    method: Splittable,
    fewest_rows: int,
    divergence: Divergence,
    rng: np.random.Generator,
    threads: int,
) -> Noise:
    smaller = min(len(x), len(y))
    ample_rows = method._ample_rows(x.shape[1])
    if smaller < 2 * fewest_rows:
        return Noise(math.inf, 1)
    groups = max(2, smaller // ample_rows)
    used = min(groups, _DEGREES_OF_FREEDOM + 1)
    splits = math.ceil(_DEGREES_OF_FREEDOM / (used - 1))

    def draw(count: int) -> Integers:
        size = min(count // groups, max(_IMBALANCE * (smaller // groups), 2 * ample_rows))
        return np.concatenate([rng.choice(count, (used, size), replace=False) for _ in range(splits)])

    def estimate(rows: tuple[Integers, Integers]) -> float:
        return method._pair(x[rows[0]], y[rows[1]], divergence, Hardware())[0]

    jobs = list(zip(draw(len(x)), draw(len(y)), strict=True))
    try:
        values = run(estimate, jobs, threads, "Measuring the noise")
    except OutOfReach:
        return Noise(math.inf, 1)
    variance = float(np.reshape(values, (splits, used)).var(axis=1, ddof=1).mean())
    # However often a few rows are split again, they hold only so much evidence of their spread.
    degrees_of_freedom = 1 / (1 / (splits * (used - 1)) + 1 / (smaller - 1))
    mean_error = math.sqrt(variance / len(values))
    rows_of_x, rows_of_y = jobs[0]
    whole = method._variance_scale(len(x), len(y), divergence)
    part = method._variance_scale(len(rows_of_x), len(rows_of_y), divergence)
    return Noise(math.sqrt(variance * whole / part), degrees_of_freedom, groups, float(np.mean(values)), mean_error)


def noise_warnings(raw: float, noise: Noise) -> list[Notice]:
    """Say when the noise is unknown, or when the estimate depends on the sample size more than on noise."""
    if noise.groups == 1:
        return [
            Notice(
                "few-rows", "There are too few rows to measure the noise, so the interval is unbounded. Use more rows."
            )
        ]
    if raw < -_FAR_BELOW * noise.standard_error:
        return [
            Notice(
                "far-below-zero",
                "The estimate is far below 0 before clipping. Neighbour methods do that when the samples share rows, "
                "or differ in spread over many columns, so the value says nothing. Use "
                f"{option('method', 'classifier')}.",
            )
        ]
    rise = raw - noise.group_mean
    per_doubling = rise / math.log2(noise.groups)
    if raw <= _CLEAR * noise.standard_error or rise < _CLEAR * noise.group_mean_error:
        return []
    if per_doubling < max(noise.standard_error, _LEAST_RISE * raw):
        return []
    return [
        Notice(
            "still-rising",
            f"The estimate is still rising with the sample size, by about {per_doubling / raw:.0%} each time the rows "
            "double, so the true value probably lies above the interval. Use more rows, or "
            f"{option('method', 'classifier')}.",
        )
    ]
