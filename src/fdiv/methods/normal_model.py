"""KL between Gaussians fitted to two samples. Unlike any estimate from the rows alone, it needs no overlap."""

import numpy as np
from scipy.special import digamma, ndtri

from fdiv._core.arrays import Floats
from fdiv.tables.pair import Pair
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

# The multiples of KL(x‖y) and of KL(y‖x).
_DIRECTIONS = {"kl": (1, 0), "reverse-kl": (0, 1), "jeffreys": (1, 1)}
# These bound the time.
_MOST_CELLS = 4_000_000
_MOST_COLUMNS = 500
# With fewer rows than this, or so many for each column, almost any sample would pass the check of the fit.
_FEWEST_ROWS = 100
_FEWEST_ROWS_A_COLUMN = 3
# Gaussian samples fail the check of the fit about this often.
_LEVEL = 0.01


def normal_value(pair: Pair, divergence: Divergence) -> float | None:
    """None unless it is a form of KL, and both samples have rows enough to look Gaussian, and do."""
    directions = next((each for name, each in _DIRECTIONS.items() if catalogue.get(name) == divergence), None)
    width = len(pair.fields)
    if not directions or not pair.design.is_plain or width > _MOST_COLUMNS:
        return None
    if min(pair.sizes) < max(_FEWEST_ROWS, _FEWEST_ROWS_A_COLUMN * width):
        return None
    rows = pair.typed.sample(_MOST_CELLS // width, np.random.default_rng(0))
    x, y = np.split(pair.typed.take(rows), [np.count_nonzero(rows < pair.sizes[0])])
    if any(each.kind == "text" for each in pair.fields) or not (_is_normal(x) and _is_normal(y)):
        return None
    return max(0.0, directions[0] * _kl(x, y) + directions[1] * _kl(y, x))


def _kl(x: Floats, y: Floats) -> float:
    """Unbiased, by the moments of the Wishart distribution."""
    n, width = x.shape
    m = len(y)
    x = (x - y.mean(axis=0)) @ _whitener(y)
    squares = (x**2).sum(axis=1).mean() * (m - width - 2) / (m - 1) - width / m

    def log_bias(rows: int) -> float:
        return float((digamma((rows - 1 - np.arange(width)) / 2) - np.log((rows - 1) / 2)).sum())

    return float(squares - width + 2 * np.linalg.slogdet(_whitener(x))[1] + log_bias(n) - log_bias(m)) / 2


def _whitener(rows: Floats) -> Floats:
    spread = rows.std(axis=0, ddof=1)
    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(rows.T)))
    return vectors / np.sqrt(values) / spread[:, None]


def _is_normal(rows: Floats) -> bool:
    """By the skew and the tails of each column and principal axis, and Mardia's (1970) kurtosis of them all."""
    count, width = rows.shape
    centred = rows - rows.mean(axis=0)
    with np.errstate(all="ignore"):
        if not (np.isfinite(rows.std(axis=0)).all() and np.ptp(rows, axis=0).all()):
            return False
        white = centred @ _whitener(rows)
    if not np.isfinite(white).all():
        return False
    from scipy.stats import kurtosistest, skewtest

    axes = np.hstack([centred / centred.std(axis=0), white])
    squared_radii = (white**2).sum(axis=1) * count / (count - 1)
    expected = width * (width + 2) * (count - 1) / (count + 1)
    mardia = (np.mean(squared_radii**2) - expected) / np.sqrt(8 * width * (width + 2) / count)
    z = np.abs([*skewtest(axes).statistic, *kurtosistest(axes).statistic, mardia])
    # Bonferroni's bound, over two samples and two tails.
    return bool(z.max() < -ndtri(_LEVEL / 4 / len(z)))
