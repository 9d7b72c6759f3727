"""The k-nearest-neighbour estimator of KL (Wang, Kulkarni and Verdú, 2009)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from fdiv._core.arrays import Booleans, Floats, Integers, distinct_rows
from fdiv._core.checks import check_count
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.methods.caps import APART
from fdiv.methods.neighbor.neighbor_method import NeighborMethod
from fdiv.methods.neighbor.noise import AMPLE_ROWS
from fdiv.neighbors import Hardware, KthNeighbors, kth_neighbors, sum_over_kth_neighbors
from fdiv.theory.divergence import Divergence

# Above this share of rows with exact copies, the result rests on counts rather than on Wang's formula.
_TIED_SHARE = 0.02
# Each point holds lists of k neighbours, kept in order by insertion.
_LARGEST_K = 10_000
# The groups that measure the noise have this many times k rows, so that the k-th neighbour is still near.
_AMPLE_ROWS_PER_K = 20
# Beyond this many columns, a notice of bias is given if the sizes differ by this log ratio, or if neighbours are spaced
# by this share of the data's extent. Lower limits would warn of smaller biases.
_FEW_COLUMNS = 3
_UNEQUAL_SIZES = 0.2
_SPARSE_SPACING = 0.35


@dataclass(frozen=True)
class KNN(NeighborMethod):
    """Wang's estimator, mean(d·log(ν/ρ)) + log(m/(n−1)), for `kl`, `reverse-kl` and `jeffreys`.

    ρ and ν are a point's distances to its k-th neighbour in its own sample and in the other.
    Where a point has k or more exact copies they may be 0, and its copies are counted instead.

    Args:
        k: Which neighbour. A larger k is less noisy and more biased.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> x, y = rng.normal(0, 1, 1000), rng.normal(1, 1, 1000)
        >>> round(fdiv.estimate(x, y, method=fdiv.KNN(k=5)).value, 1)
        0.5

    References:
        Wang, Kulkarni and Verdú (2009), Divergence estimation for multidimensional densities via k-nearest-neighbor
        distances.
    """

    k: int = 1
    name = "knn"
    _takes_device = True

    def __post_init__(self) -> None:
        check_count("k", self.k)
        if self.k > _LARGEST_K:
            raise InputError(f"k must be at most {_LARGEST_K:,}; got {self.k:,}.")

    @property
    def _fewest_rows(self) -> int:
        return self.k + 1

    def _ample_rows(self, width: int) -> int:
        return max(AMPLE_ROWS, _AMPLE_ROWS_PER_K * self.k)

    def _check(self, divergence: Divergence) -> None:
        if _kl_multiples(divergence) == (0, 0):
            raise InputError(
                f"The knn method estimates only kl, reverse-kl and jeffreys, not {divergence.name}. "
                f"Try {option('method', 'nn-risk')}."
            )

    def _pair(self, x: Floats, y: Floats, divergence: Divergence, hardware: Hardware) -> tuple[float, list[Notice]]:
        n, m = len(x), len(y)
        width = x.shape[1]
        of_x, of_y = kth_neighbors(x, y, self.k, hardware)
        forward, backward = _kl_multiples(divergence)
        raw = forward * self._terms(of_x, n, m, width).mean() + backward * self._terms(of_y, m, n, width).mean()

        warnings = _tie_warnings(sum(self._tied(side).sum() for side in (of_x, of_y)) / (n + m))
        if all(np.mean(side.own_distance < side.other_distance) > APART for side in (of_x, of_y)):
            warnings.append(
                Notice(
                    "little-overlap",
                    "The samples do not overlap, or barely, so the true value may be far larger than the estimate, "
                    "or infinite. Use js, which is bounded.",
                )
            )
        return float(raw), warnings + _bias_warnings(n, m, width)

    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        def term(neighbors: KthNeighbors, n: Integers, m: int) -> Floats:
            return self._terms(neighbors, n, m, sets[0].shape[1]) / n

        def kl(first: Sequence[Floats], second: Sequence[Floats]) -> Floats:
            return sum_over_kth_neighbors(first, second, self.k, term, hardware)

        forward, backward = _kl_multiples(divergence)
        if others is None:
            one_way = kl(sets, sets)
            raw = forward * one_way + backward * one_way.T
        else:
            raw = np.zeros((len(sets), len(others)))
            if forward:
                raw += forward * kl(sets, others)
            if backward:
                raw += backward * kl(others, sets).T
        return raw, _tie_warnings(_copied_share([*sets, *(others or [])]))

    @staticmethod
    def _suits(sets: Sequence[Floats], divergence: Divergence) -> bool:
        """Whether it can estimate this divergence, and the data are continuous enough."""
        return _kl_multiples(divergence) != (0, 0) and _copied_share(sets) <= _TIED_SHARE

    def _tied(self, neighbors: KthNeighbors) -> Booleans:
        return neighbors.own_copies + neighbors.other_copies >= self.k

    def _terms(self, neighbors: KthNeighbors, n: Integers | int, m: int, width: int) -> Floats:
        """Each point's estimate of log p/q."""
        tiny = np.finfo(float).tiny
        own = np.maximum(neighbors.own_distance, tiny)
        other = np.maximum(neighbors.other_distance, tiny)
        terms = width / 2 * (np.log(other) - np.log(own)) + np.log(m / (n - 1))
        tied = self._tied(neighbors)
        if tied.any():
            sizes = np.broadcast_to(n, tied.shape)[tied]
            terms[tied] = _counted_terms(neighbors.own_copies[tied], neighbors.other_copies[tied], sizes, m)
        return terms


def _counted_terms(own: Integers, other: Integers, n: Integers, m: int) -> Floats:
    """log p/q from a point's c copies, each of which is in its own sample with some probability η.

    The mean of ψ(own + 1) − ψ(other + 1) is the first c terms of the series for log(η/(1−η)).
    Subtracting the same terms for P = Q leaves no bias there, whatever the sizes.
    """
    result = digamma(own + 1) - digamma(other + 1)
    copies = own + other
    for size in np.unique(n):
        rows = n == size
        j = np.arange(1, copies[rows].max() + 1)
        share = (size - 1) / (size - 1 + m)
        result[rows] -= np.cumsum((share**j - (1 - share) ** j) / j)[copies[rows] - 1]
    return result


def _copied_share(sets: Sequence[Floats]) -> float:
    return 1 - sum(len(distinct_rows(points)[0]) for points in sets) / sum(map(len, sets))


def _tie_warnings(share: float) -> list[Notice]:
    if share <= _TIED_SHARE:
        return []
    return [
        Notice(
            "ties",
            f"{share:.0%} of the rows have exact copies, and Wang's estimator assumes continuous data. Copies were "
            f"counted instead, which tends to give too low a value. {option('method', 'nn-risk')} handles ties "
            "exactly.",
        )
    ]


def _bias_warnings(n: int, m: int, width: int) -> list[Notice]:
    if width <= _FEW_COLUMNS:
        return []
    if abs(np.log(m / n)) > _UNEQUAL_SIZES:
        sentence = (
            f"Wang's estimator is biased for unequal sample sizes in {width} columns, even when the "
            f"distributions are the same. Use {option('method', 'nn-risk')}, or samples of equal size."
        )
        return [Notice("biased", sentence)]
    # Wang's formula holds only where the density is flat between neighbours, whose spacing is about this.
    spacing = min(n, m) ** (-1 / width)
    if spacing > _SPARSE_SPACING:
        sentence = (
            f"{min(n, m):,} rows are sparse in {width} columns, where Wang's estimator can be off by a quarter "
            f"or more. The interval covers only its noise. Compare with {option('method', 'nn-risk')}."
        )
        return [Notice("biased", sentence)]
    return []


def _kl_multiples(divergence: Divergence) -> tuple[float, float]:
    """(a, b) if the divergence is a·kl + b·reverse-kl, whose weight is w = a(1−λ) + bλ; or else (0, 0)."""
    w = divergence.neighbor_weight
    priors = np.linspace(0, 1, 33)
    if w is not None and not w.masses:
        a, b = w([0.0, 1.0])
        if 0 < a + b < np.inf and np.allclose(w(priors), a * (1 - priors) + b * priors, rtol=1e-12, atol=0):
            return float(a), float(b)
    return 0.0, 0.0
