"""Divergences between sets' soft counts on shared centres. Time grows in line with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, distinct_rows
from fdiv._core.notices import Notice
from fdiv.methods.base import SetMethod
from fdiv.neighbors import Hardware
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import between_rows

# A row's weight falls by e with each such share of the typical gap, in squared distance, from its first centre to
# its fourth. On the benchmark's collections, 0.1 to 0.3 find the nearest set equally well, and more blurs it.
# The upper end depends the least on where the centres happened to fall.
_SOFTNESS = 0.25
_GAP_RANK = 4
# The gap is a median, for which about this many rows will do.
_GAP_ROWS = 2000
# Values that each have a centre, and this many rows on average, need no smoothing, and get almost none.
_AMPLE_ROWS_A_CENTRE = 20
_DISCRETE_SOFTNESS = _SOFTNESS / 30
# This share of the centres' squared norms keeps the rounding of float32 logits from deciding anything.
_LEAST_TEMPERATURE = 1e-5
# Weights stop at the exponential of this, clear of subnormal numbers, which are slow.
_LEAST_LOGIT = -60
# This share of every set is spread evenly, so that no count is 0. It also caps KL, at about 10.
_SMOOTHING = 0.01
# The centres need only cover the rows, so few seeds are tried for each, and k-means is not run until it settles.
_SEEDING_TRIALS, _LLOYD_STEPS = 3, 10
_STRIP_ROWS = 128
# Equal shares give 0 as a difference of sums, which leaves a trace under this.
_ROUNDING = 1e-13


class Centres(NamedTuple):
    """One codebook, as the affine map from a point to its logits."""

    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, pool: Floats, basis: Floats, count: int, seed: int) -> "Centres":
        """Distances are those of `pool @ basis`, or of `pool * basis` for a vector."""
        from sklearn.cluster import KMeans, kmeans_plusplus

        points = (pool @ basis if basis.ndim == 2 else pool * basis).astype(np.float32)
        first, identity = distinct_rows(pool)
        count = max(1, min(count, len(first), len(pool) // 2))
        distinct = points[np.sort(first)]
        repeats = np.bincount(identity)[np.argsort(first)]
        # Seeding is quicker in float64, and the steps that follow in float32.
        seeds, _ = kmeans_plusplus(
            distinct.astype(float), count, sample_weight=repeats, random_state=seed, n_local_trials=_SEEDING_TRIALS
        )
        model = KMeans(count, init=seeds, n_init=1, max_iter=_LLOYD_STEPS).fit(distinct, sample_weight=repeats)
        centres = model.cluster_centers_.astype(float)
        norms = (centres**2).sum(axis=1)
        is_discrete = count == len(first) and len(pool) >= _AMPLE_ROWS_A_CENTRE * count
        softness = _DISCRETE_SOFTNESS if is_discrete else _SOFTNESS
        some_points = points[:: 1 + len(points) // _GAP_ROWS]
        # Squared distances, less each point's own norm, which the gaps do not need.
        nearest = np.sort(norms - 2 * some_points @ centres.T)[:, :_GAP_RANK]
        gap = np.median(nearest[:, -1] - nearest[:, 0])
        temperature = max(softness * gap, _LEAST_TEMPERATURE * norms.mean()) or 1.0
        slopes = 2 * (centres @ basis.T if basis.ndim == 2 else centres * basis) / temperature
        return cls(slopes.astype(np.float32), (-norms[:, None] / temperature).astype(np.float32))

    def weights(self, points: Floats) -> tuple[Floats, Floats]:
        """Centres by points, and each point's total, by which its weights are yet to be divided."""
        logits = self.slopes @ points.T
        logits += self.intercepts
        logits -= logits.max(axis=0)
        np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
        return logits, logits.sum(axis=0)


@dataclass(frozen=True)
class Codebook(SetMethod):
    """Sharing rows among centres can only lower a divergence, and the counts' noise raises it."""

    name = "codebook"

    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        """Here each set is already its shares of the centres."""
        p, q = ((1 - _SMOOTHING) * np.array(each) + _SMOOTHING / len(sets[0]) for each in (sets, others or sets))

        def strip(top: int) -> Floats:
            return between_rows(divergence, p[top : top + _STRIP_ROWS], q)

        raw = np.concatenate(list(hardware.spread(strip, range(0, len(p), _STRIP_ROWS), "Comparing sets")))
        raw[raw < _ROUNDING] = 0.0
        if others is None and divergence.is_symmetric:
            raw = (raw + raw.T) / 2
        return raw, []
