"""Maps from typed rows to features. They are blind to which sample a row is from, so none needs cross-fitting."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Lock

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.meaning.field import Field
from fdiv.tables.points.encoding import Encoder
from fdiv.tables.points.scaler import centre_and_spread, varying_columns

# Wider tables also get a view of this many principal components, for learners that need few columns.
NARROW = 12
# Outliers are pulled in to this many spreads.
_WILD = 30.0


class Rows:
    """Some typed rows, and each view of them that has been asked for. Threads may share them."""

    def __init__(self, typed: Floats) -> None:
        self.typed = typed
        self._seen: dict[View, np.ndarray] = {}
        self._locks: dict[View, Lock] = {}

    def __len__(self) -> int:
        return len(self.typed)

    def __getitem__(self, view: "View") -> np.ndarray:
        with self._locks.setdefault(view, Lock()):
            if view not in self._seen:
                self._seen[view] = view(self)
        return self._seen[view]

    def part(self, index: Integers | slice) -> "Rows":
        """Some of them, whose views are cut from those of the whole."""
        return _Part(self, index)


class _Part(Rows):
    def __init__(self, whole: Rows, index: Integers | slice) -> None:
        self.whole, self.index = whole, index

    def __len__(self) -> int:
        return len(range(len(self.whole))[self.index] if isinstance(self.index, slice) else self.index)

    def __getitem__(self, view: "View") -> np.ndarray:
        return self.whole[view][self.index]


View = Callable[[Rows], np.ndarray]


class Views:
    """The views that are fitted to some pooled rows, in random order. Indexing gives those rows' own features."""

    def __init__(self, fields: Sequence[Field], typed: Floats, indicators: int) -> None:
        self.rows, self.count = Rows(typed), len(typed)
        self.encoder = encoder = Encoder.fit(fields, typed, most=indicators)
        encoded = encoder(typed)
        varies = np.flatnonzero(varying_columns(encoded))
        centre, spread = centre_and_spread(encoded[:, varies]) if varies.size else (0.0, np.inf)
        varies = varies if varies.size else np.zeros(1, int)
        self.width, self.owners = len(varies), encoder.owners[varies]

        def standard(rows: Rows) -> Floats:
            with np.errstate(over="ignore"):
                return (encoder(rows.typed)[:, varies] - centre) / spread

        mean = self[standard].clip(-_WILD, _WILD).mean(axis=0)
        self.plain: View = lambda rows: np.ascontiguousarray(rows[standard].clip(-_WILD, _WILD) - mean)
        self.ranks = self.ranked(standard)
        self.normal = self.standardised(lambda rows: ndtri(rows[self.ranks]))

    def __getitem__(self, view: View) -> np.ndarray:
        return self.rows[view]

    @cached_property
    def narrow(self) -> View:
        return self.plain if self.width <= NARROW else self.principal(self.plain, NARROW)

    def ranked(self, view: View) -> View:
        """Mid-ranks between 0 and 1. A new value lies between those of its neighbours."""
        tables = []
        for column in self[view].T:
            levels, counts = np.unique(column, return_counts=True)
            tables.append((levels, (np.cumsum(counts) - counts / 2) / len(column)))
        return lambda rows: np.column_stack(
            [np.interp(c, *table) for c, table in zip(rows[view].T, tables, strict=True)]
        )

    def standardised(self, view: View) -> View:
        mean, spread = self[view].mean(axis=0), self[view].std(axis=0)
        return lambda rows: (rows[view] - mean) / np.where(spread > 1e-9, spread, np.inf)

    def principal(self, view: View, count: int, whiten: float = 0.0) -> View:
        """The leading principal components of a centred view. `whiten` is a floor under their variances."""
        points = self[view]
        wide = points.shape[1] > len(points)
        values, vectors = np.linalg.eigh((points @ points.T if wide else points.T @ points) / len(points))
        values, vectors = np.maximum(values[::-1][:count], 0), vectors[:, ::-1][:, :count]
        if wide:
            vectors = points.T @ vectors / np.sqrt(np.maximum(values, 1e-9) * len(points))
        vectors = vectors / np.sqrt(values + whiten) if whiten else vectors
        return lambda rows: rows[view] @ vectors

    def unmixed(self) -> View:
        """The independent components, along which a rotated or mixed table is simple again."""
        from sklearn.decomposition import fastica
        from sklearn.exceptions import ConvergenceWarning

        white = self.principal(self.plain, self.width, whiten=1e-6)
        # The search is chaotic, so neither a column's sign nor its last digits may reach it.
        signs = np.where((self[white] ** 3).sum(axis=0) < 0, -1, 1)
        some = (signs * self[white][:4000]).round(5)
        with warnings.catch_warnings():
            # Gaussian directions never settle, and any will do for them.
            warnings.simplefilter("ignore", ConvergenceWarning)
            rotation = fastica(some, whiten=False, max_iter=40, random_state=0)[1] * signs
        return lambda rows: rows[white] @ rotation.T

    def kernels(self, view: View, landmarks: int, widths: tuple[float, ...]) -> list[View]:
        """Nyström features of Gaussian kernels, whose widths are shares of the median distance."""
        centres = self[view][:landmarks]
        among = squared_distances(centres, centres)
        typical = float(np.median(apart)) if (apart := among[among > 1e-9]).size else 1.0

        def distances(rows: Rows) -> Floats:
            return squared_distances(rows[view], centres)

        def features(width: float) -> View:
            def kernel(squares: Floats) -> Floats:
                return np.exp(np.maximum(squares / (-2 * width**2 * typical), -60))

            values, vectors = np.linalg.eigh(kernel(among))
            kept = values > 1e-5 * values[-1]
            whitener = vectors[:, kept] / np.sqrt(values[kept])
            return lambda rows: kernel(rows[distances]) @ whitener

        return [features(width) for width in widths]


def bumps(ranks: Floats, count: int) -> Floats:
    """Rows by columns by `count` overlapping tents along each column's ranks."""
    return np.maximum(0, 1 - np.abs(ranks[..., None] * (count - 1) - np.arange(count)))


def squared_distances(first: Floats, second: Floats) -> Floats:
    distances = first @ (-2 * second.T)
    distances += (first * first).sum(axis=1)[:, None]
    distances += (second * second).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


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
