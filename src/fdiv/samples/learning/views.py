"""Views of the pooled rows. All are blind to which sample a row is from, so none needs cross-fitting."""

import warnings
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fdiv._arrays import Floats, Integers

# Wider tables also get a view of this many principal components, for learners that need few columns.
NARROW = 12
# Outliers are pulled in to this many spreads.
_WILD = 30.0


class Views:
    def __init__(self, standard: Floats, rng: np.random.Generator) -> None:
        self.plain = np.clip(standard, -_WILD, _WILD)
        self.plain -= self.plain.mean(axis=0)
        self.count, self.width = standard.shape
        self.order = rng.permutation(self.count)
        self.ranks = np.column_stack([_mid_ranks(column) for column in standard.T])
        self.normal = standardised(ndtri(self.ranks))

    @cached_property
    def narrow(self) -> Floats:
        return self.plain if self.width <= NARROW else principal(self.plain, NARROW)

    @cached_property
    def narrow_normal(self) -> Floats:
        return self.normal if self.width <= NARROW else principal(self.normal, NARROW)

    def bumps(self, count: int) -> Floats:
        """Rows by columns by `count` overlapping tents along each column's ranks."""
        return np.maximum(0, 1 - np.abs(self.ranks[..., None] * (count - 1) - np.arange(count)))

    def unmixed(self) -> "Views":
        """Views of the independent components, along which a rotated or mixed table is simple again."""
        from sklearn.decomposition import fastica
        from sklearn.exceptions import ConvergenceWarning

        white = principal(self.plain, self.width, whiten=1e-6)
        with warnings.catch_warnings():
            # Gaussian directions never settle, and any will do for them.
            warnings.simplefilter("ignore", ConvergenceWarning)
            rotation = fastica(white[self.order[:8000]], whiten=False, max_iter=40, random_state=0)[1]
        return Views(white @ rotation.T, np.random.default_rng(0))

    def levels(self) -> Floats:
        """An indicator for each value of the columns that have only a few."""
        values = [np.unique(column) for column in self.ranks.T]
        few = [column[:, None] == each for column, each in zip(self.ranks.T, values, strict=True) if len(each) <= 24]
        return np.hstack([np.empty((self.count, 0)), *few])


def standardised(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 1e-9, spread, np.inf)


def principal(points: Floats, count: int, whiten: float = 0.0) -> Floats:
    """The leading principal components of centred points. `whiten` is a floor under their variances."""
    if points.shape[1] > len(points):
        values, vectors = np.linalg.eigh(points @ points.T / len(points))
        values = np.maximum(values[::-1][:count], 0)
        scores = vectors[:, ::-1][:, :count] * np.sqrt(values * len(points))
    else:
        values, vectors = np.linalg.eigh(points.T @ points / len(points))
        values, scores = values[::-1][:count], points @ vectors[:, ::-1][:, :count]
    return scores / np.sqrt(np.maximum(values, 0) + whiten) if whiten else scores


def squared_distances(first: Floats, second: Floats) -> Floats:
    distances = first @ (-2 * second.T)
    distances += (first * first).sum(axis=1)[:, None]
    distances += (second * second).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def kernel_features(points: Floats, landmarks: Integers, widths: tuple[float, ...]) -> list[Floats]:
    """Nyström features of Gaussian kernels, whose widths are shares of the median distance."""
    distances = squared_distances(points, points[landmarks])
    among = distances[landmarks]
    apart = among[among > 1e-9]
    typical = float(np.median(apart)) if apart.size else 1.0
    features = []
    for width in widths:
        kernel = np.exp(np.maximum(distances / (-2 * width**2 * typical), -60))
        values, vectors = np.linalg.eigh(kernel[landmarks])
        kept = values > 1e-5 * values[-1]
        features.append(kernel @ (vectors[:, kept] / np.sqrt(values[kept])))
    return features


def nearest_rows(points: Floats, references: Floats, count: int) -> Integers:
    """Each point's nearest references, nearest first. Learners need no exact ranks, so float32 will do."""
    count, found = min(count, len(references)), []
    references = references.astype(np.float32)
    step = max(1, 2**18 // len(references))
    for start in range(0, len(points), step):
        distances = squared_distances(points[start : start + step].astype(np.float32), references)
        # One sort of integers, with the distance in the high bits and the position in the low ones, is quickest.
        keys = (distances.view(np.int32).astype(np.int64) << 32) | np.arange(len(references))
        keys.partition(count - 1)
        found.append(np.sort(keys[:, :count]) & 0xFFFFFFFF)
    return np.concatenate(found, dtype=np.int32)


def _mid_ranks(column: Floats) -> Floats:
    _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(column))[inverse]
