"""Fitted maps from rows to features. Each takes the features of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.neighbors import squared_distances
from fdiv.tables.points.encoding import Encoder
from fdiv.tables.points.scaler import Scaler
from fdiv.tables.rows import FeatureMap, Rows

# Below e to this power, a kernel's value would only slow the arithmetic down with subnormal numbers.
_LEAST_EXPONENT = -60


@dataclass(frozen=True, eq=False)
class Scaled:
    """Typed rows as finite points in common units. With no column that varies, it gives one of zeros."""

    encoder: Encoder
    scaler: Scaler

    def __call__(self, rows: Rows) -> Floats:
        varies = self.scaler.varies
        if not varies.any():
            return np.zeros((len(rows), 1))
        return self.scaler(self.encoder(rows.typed))[:, varies]


@dataclass(frozen=True, eq=False)
class Clipped:
    of: FeatureMap
    limit: float
    mean: Floats  # of the clipped features, which is taken off

    def __call__(self, rows: Rows) -> Floats:
        return np.ascontiguousarray(rows[self.of].clip(-self.limit, self.limit) - self.mean)


@dataclass(frozen=True, eq=False)
class Standardised:
    of: FeatureMap
    mean: Floats
    spread: Floats  # infinite where a feature does not vary

    def __call__(self, rows: Rows) -> Floats:
        return (rows[self.of] - self.mean) / self.spread


@dataclass(frozen=True, eq=False)
class Ranks:
    """Mid-ranks between 0 and 1. A new value lies between those of its neighbours."""

    of: FeatureMap
    levels: Sequence[Floats]
    ranks: Sequence[Floats]

    def __call__(self, rows: Rows) -> Floats:
        found = np.array(rows[self.of].T, float, order="C")
        # Values in order are found among the levels several times as fast, the sort included.
        order = found.argsort()
        in_order = zip(np.take_along_axis(found, order, 1), self.levels, self.ranks, strict=True)
        np.put_along_axis(found, order, np.array([np.interp(*each) for each in in_order]), 1)
        return np.ascontiguousarray(found.T)


@dataclass(frozen=True, eq=False)
class Projection:
    of: FeatureMap
    directions: Floats  # one a column

    def __call__(self, rows: Rows) -> Floats:
        return rows[self.of] @ self.directions


@dataclass(frozen=True, eq=False)
class Chosen:
    of: FeatureMap
    columns: Sequence[int]

    def __call__(self, rows: Rows) -> Floats:
        return rows[self.of][:, self.columns]


@dataclass(frozen=True, eq=False)
class SquaredDistances:
    of: FeatureMap
    landmarks: Floats

    def __call__(self, rows: Rows) -> Floats:
        return squared_distances(rows[self.of], self.landmarks)


@dataclass(frozen=True, eq=False)
class Nystrom:
    """Features whose products give a Gaussian kernel (Williams and Seeger, 2001).

    Unlike scikit-learn's, several widths share one set of distances, and directions of no variance are dropped. In few
    columns that leaves a fraction of the features to fit.
    """

    distances: SquaredDistances
    squared_width: float
    whitener: Floats

    def __call__(self, rows: Rows) -> Floats:
        return gaussian_kernel(rows[self.distances], self.squared_width) @ self.whitener


def gaussian_kernel(squares: Floats, squared_width: float) -> Floats:
    exponents = squares * (-0.5 / squared_width)
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)


def linear_splines(ranks: Floats, knots: int) -> Floats:
    """Rows by columns by the B-splines of degree 1 on even knots from 0 to 1."""
    return np.maximum(0, 1 - np.abs(ranks[..., None] * (knots - 1) - np.arange(knots)))


def with_intercept(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


def monomials(points: Floats) -> Floats:
    """Those of degree 0 to 2, with the constant first."""
    padded = with_intercept(points)
    first, second = monomial_factors(points.shape[1])
    return padded[:, first] * padded[:, second]


@cache
def monomial_factors(width: int) -> tuple[Integers, ...]:
    """The two columns whose product each is, where column 0 is the constant."""
    return np.triu_indices(width + 1)
