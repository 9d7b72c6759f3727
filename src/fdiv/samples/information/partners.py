"""False partners: rows of another unit that are alike in what is given, as if drawn from the product of the laws."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError
from fdiv.samples.information.sides import crossed
from fdiv.samples.information.units import Units

# Independent rows swap partners within cells of so many, which are then independent of one another.
_CELL = 4
# Below so many rows, each is given several false partners.
_FEW_ROWS = 5000
# Groups and blocks are dealt into at most so many bundles, and fewer where partners must also be alike. A large bundle
# has more partners to choose from, and many bundles show the noise better.
_BUNDLES, _MATCHED_BUNDLES = 20, 10


class Likeness(NamedTuple):
    """What makes rows alike in the given columns."""

    levels: Integers  # which should be equal
    points: Floats  # which should be near
    is_exact: bool  # the levels say all

    def cells(self, within: Integers, size: float, units: Integers, rng: np.random.Generator) -> Integers:
        """Of about so many rows. Levels are matched only roughly if most rows would otherwise have no partner."""
        exact = crossed(within, self.levels)
        has_partner = np.bincount(exact)[exact] > np.bincount(own := crossed(exact, units))[own]
        return _split(exact if 2 * has_partner.mean() >= 1 else within, self.points, size, rng)


class Partners(NamedTuple):
    """Positions among the paired rows."""

    true: Integers  # those that have a false partner, in random order
    rows: Integers  # each with…
    partners: Integers  # …this false partner
    bundles: Integers  # for every row. No pair spans two, so they are independent

    @classmethod
    def draw(cls, units: Units, likeness: Likeness | None, rng: np.random.Generator) -> "Partners":
        labels = units.labels
        count = len(labels)
        if not units.design.is_plain:
            bundles = _bundles(units, _BUNDLES if likeness is None else _MATCHED_BUNDLES, rng)
            size = min(_CELL * units.design.design_effect, count / (bundles.max() + 1) / 2)
            cells = bundles if likeness is None else likeness.cells(bundles, max(_CELL, size), labels, rng)
        elif likeness is None:
            # The last cell takes the rows that are left over.
            bundles = cells = np.minimum(rng.permutation(count) // _CELL, count // _CELL - 1)
        else:
            bundles = cells = likeness.cells(np.zeros(count, int), _CELL, labels, rng)

        order = np.lexsort([rng.random(count), rng.permutation(units.count)[labels], cells])
        sizes = np.bincount(cells)[cells[order]]
        starts = cells[order].searchsorted(cells[order])
        # Each row moves on by a part of the way round its cell, in which a unit's rows lie together.
        parts = np.arange(1, _CELL) / _CELL if count < _FEW_ROWS else [0.5]
        shifts = [np.rint(part * sizes).astype(int).clip(1, np.maximum(1, sizes - 1)) for part in parts]
        partners = order[np.concatenate([starts + (np.arange(count) - starts + each) % sizes for each in shifts])]
        rows = np.tile(order, len(shifts))
        is_false = labels[rows] != labels[partners]
        true = np.unique(rows[is_false])
        if len(true) < 2 * _CELL or not np.ptp(bundles[true]):
            raise InputError("Too few rows are alike in the given columns to swap partners. Use more, or give fewer.")
        return cls(rng.permutation(true), rows[is_false], partners[is_false], bundles)

    @property
    def degrees_of_freedom(self) -> float:
        return len(np.unique(self.bundles[self.true])) - 1


def _bundles(units: Units, most: int, rng: np.random.Generator) -> Integers:
    """Of two units or more. Blocks take turns, so that those of a bundle lie far apart."""
    places = np.arange(units.count) if units.design.time else rng.permutation(units.count)
    return (places % min(most, units.count // 2))[units.labels]


def _split(cells: Integers, points: Floats, size: float, rng: np.random.Generator) -> Integers:
    """Halves each cell at the mean of its widest coordinate until it is small, and parts equal points last."""
    rows = np.arange(len(cells))
    # Far below any real difference, and above rounding.
    points = np.column_stack([points, 1e-6 * rng.random(len(cells))])
    while True:
        sizes = np.bincount(cells)
        means = np.column_stack([np.bincount(cells, each) for each in points.T]) / sizes[:, None]
        centred = points - means[cells]
        widths = np.column_stack([np.bincount(cells, each**2) for each in centred.T])
        # Standardised coordinates start equally wide, and rounding must not choose among them.
        widest = (widths >= (1 - 1e-9) * widths.max(axis=1, keepdims=True)).argmax(axis=1)
        along = centred[rows, widest[cells]]
        # Neither half may be a lone row, so the two outermost rows at each end stay together.
        order = np.lexsort([along, cells])
        places = np.empty_like(order)
        places[order] = rows - cells[order].searchsorted(cells[order])
        cuts = np.bincount(cells, along <= 0).clip(2, sizes - 2)
        is_upper = (places >= cuts[cells]) & (sizes[cells] >= 1.5 * size)
        if not is_upper.any():
            return cells
        cells = crossed(cells, is_upper.astype(int))
