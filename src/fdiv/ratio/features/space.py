"""Fits feature maps to pooled rows. They are blind to which sample a row is from, so none needs cross-fitting."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Floats, mid_ranks
from fdiv.neighbors import squared_distances
from fdiv.ratio.features import maps
from fdiv.ratio.features.components import Principal, independent_components, principal_components
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.points.encoding import Encoder
from fdiv.tables.points.scaler import Scaler
from fdiv.tables.rows import FeatureMap, Rows, Transformed

# Wider tables also get so many principal components, for the learners whose cost grows quickly with the columns.
NARROW = 12
# Outliers are pulled in to so many spreads. Normal rows never get there, and no one row can then rule a covariance.
_WILD = 30.0
# Independent components come from so many rows and iterations, which is enough for the directions that are not normal.
_ICA_ROWS, _ICA_ITERATIONS = 4000, 40
# A kernel's directions with under this share of the largest variance are dropped.
_NEGLIGIBLE = 1e-5


class FeatureSpace:
    """`space[feature_map]` gives the features of its own rows, which are in random order.

    Attributes:
        plain: The columns in common units, centred.
        ranks: Their mid-ranks.
        normal: Their normal scores.
        owners: The compared column that each of those features comes from.
    """

    def __init__(self, fields: Sequence[Field], typed: Floats, indicators: int) -> None:
        """A text column gets at most so many `indicators`."""
        self.rows = Rows(typed)
        self.count = len(typed)
        self.encoder = Encoder.fit(fields, typed, most=indicators)
        scaled = maps.Scaled(self.encoder, Scaler.fit(self.encoder(typed)))
        varies = scaled.scaler.varies
        self.owners = self.encoder.owners[varies] if varies.any() else self.encoder.owners[:1]
        self.width = len(self.owners)
        self.plain = maps.Clipped(scaled, _WILD, self[scaled].clip(-_WILD, _WILD).mean(axis=0))
        self.ranks = self.ranked(scaled)
        self.normal = self.standardised(Transformed(self.ranks, ndtri))
        self._principal: dict[FeatureMap, Principal] = {}

    def __getitem__(self, feature_map: FeatureMap) -> np.ndarray:
        return self.rows[feature_map]

    @cached_property
    def narrow(self) -> FeatureMap:
        return self.at_most(self.plain, NARROW)

    def at_most(self, of: FeatureMap, count: int) -> FeatureMap:
        """As it is, or else so many of its principal components."""
        return of if self[of].shape[1] <= count else self.principal(of, count)

    def ranked(self, of: FeatureMap) -> FeatureMap:
        columns = np.array(self[of].T, order="C")
        columns.sort()
        levels = list(columns)
        ranks = [mid_ranks(np.ones(self.count, int))] * len(columns)
        for tied in np.flatnonzero((columns[:, 1:] == columns[:, :-1]).any(axis=1)):
            levels[tied], counts = np.unique(columns[tied], return_counts=True)
            ranks[tied] = mid_ranks(counts)
        return maps.Ranks(of, levels, ranks)

    def standardised(self, of: FeatureMap) -> FeatureMap:
        spread = self[of].std(axis=0)
        return maps.Standardised(of, self[of].mean(axis=0), np.where(spread > 1e-9, spread, np.inf))

    def principal(self, of: FeatureMap, count: int, variance_floor: float | None = None) -> FeatureMap:
        """The leading principal components of centred features. Given a `variance_floor`, they are whitened."""
        if of not in self._principal:
            self._principal[of] = principal_components(self[of])
        variances, directions = (each[..., : max(1, count)] for each in self._principal[of])
        spreads = 1.0 if variance_floor is None else np.sqrt(variances + variance_floor)
        return maps.Projection(of, directions / spreads)

    def ica(self) -> FeatureMap:
        """The independent components, along which a rotated or mixed table is simple again."""
        white = self.principal(self.plain, self.width, variance_floor=1e-6)
        # The search is chaotic, so neither a column's sign nor its last digits may reach it.
        signs = np.where((self[white] ** 3).sum(axis=0) < 0, -1, 1)
        some = (signs * self[white][:_ICA_ROWS]).round(5)
        # Gaussian directions never settle, and any will do for them.
        rotation = independent_components(some, _ICA_ITERATIONS) * signs
        return maps.Projection(white, rotation.T)

    def kernels(self, of: FeatureMap, landmarks: int, widths: Sequence[float]) -> list[FeatureMap]:
        """Of Gaussian kernels, whose widths are shares of the median distance."""
        distances = maps.SquaredDistances(of, self[of][:landmarks].copy())
        among = squared_distances(distances.landmarks, distances.landmarks)
        apart = among[among > 1e-9]
        median_square = float(np.median(apart)) if apart.size else 1.0
        found: list[FeatureMap] = []
        for width in widths:
            variances, directions = np.linalg.eigh(maps.gaussian_kernel(among, width**2 * median_square))
            is_kept = variances > _NEGLIGIBLE * variances[-1]
            whitener = directions[:, is_kept] / np.sqrt(variances[is_kept])
            found.append(maps.Nystrom(distances, width**2 * median_square, whitener))
        return found
