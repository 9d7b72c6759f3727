"""Divergences between sets' soft counts on shared centres. Time grows in line with the rows."""

import warnings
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
_SOFTNESS = 0.15
# This share of every set is spread evenly, so that no count is 0. It also caps KL, at about 10.
_SMOOTHING = 0.01
_LLOYD_STEPS = 10


class Centres(NamedTuple):
    """One codebook, as the affine map from a point to its logits."""

    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, pool: Floats, basis: Floats, count: int, seed: int) -> "Centres":
        """Distances are those of `pool @ basis`, or of `pool * basis` for a vector."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        points = (pool @ basis if basis.ndim == 2 else pool * basis).astype(np.float32)
        first, identity = distinct_rows(pool)
        count = max(1, min(count, len(first), len(pool) // 2))
        with warnings.catch_warnings():
            # Rows that differ only by rounding share a centre.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = KMeans(count, n_init=1, max_iter=_LLOYD_STEPS, random_state=seed)
            model.fit(points[np.sort(first)], sample_weight=np.bincount(identity)[np.argsort(first)])
        centres = model.cluster_centers_.astype(float)
        norms = (centres**2).sum(axis=1)
        # Values that each have a centre, and many rows, need no smoothing.
        softness = _SOFTNESS if count < len(first) or len(pool) < 20 * count else _SOFTNESS / 30
        nearest = np.sort(norms - 2 * points[:: 1 + len(points) // 2000] @ centres.T)[:, :4]
        # The floor keeps the rounding of float32 logits from deciding anything.
        temperature = max(softness * np.median(nearest[:, -1] - nearest[:, 0]), 1e-5 * norms.mean()) or 1.0
        slopes = 2 * (centres @ basis.T if basis.ndim == 2 else centres * basis) / temperature
        return cls(slopes.astype(np.float32), (-norms[:, None] / temperature).astype(np.float32))

    def weights(self, points: Floats) -> tuple[Floats, Floats]:
        """Centres by points, and each point's total, by which its weights are yet to be divided."""
        logits = self.slopes @ points.T
        logits += self.intercepts
        logits -= logits.max(axis=0)
        # Subnormal numbers are slow.
        np.exp(np.maximum(logits, -60, out=logits), out=logits)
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
        strips = hardware.spread(
            lambda top: between_rows(divergence, p[top : top + 128], q), range(0, len(p), 128), "Comparing sets"
        )
        raw = np.concatenate(list(strips))
        raw[raw < 1e-13] = 0.0
        return ((raw + raw.T) / 2 if others is None and divergence.is_symmetric else raw), []
