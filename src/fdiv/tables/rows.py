"""Typed rows, and the features that are worked out from them."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

import numpy as np

from fdiv._core.arrays import Floats, Integers


class Rows:
    """Some typed rows. `rows[feature_map]` gives their features, and works each out once. Threads may share them."""

    def __init__(self, typed: Floats) -> None:
        self.typed = typed
        self._features: dict[FeatureMap, np.ndarray] = {}
        self._locks: dict[FeatureMap, Lock] = {}

    def __len__(self) -> int:
        return len(self.typed)

    def __getitem__(self, feature_map: "FeatureMap") -> np.ndarray:
        with self._locks.setdefault(feature_map, Lock()):
            if feature_map not in self._features:
                self._features[feature_map] = feature_map(self)
        return self._features[feature_map]

    def part(self, positions: Integers) -> "Rows":
        """Some of them, whose features are cut from those of the whole."""
        return _Part(self, positions)


class _Part(Rows):
    def __init__(self, whole: Rows, positions: Integers) -> None:
        self._whole = whole
        self._positions = positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, feature_map: "FeatureMap") -> np.ndarray:
        return self._whole[feature_map][self._positions]


# Gives one value, or one row of values, for each row. A map that is fitted is a frozen dataclass, so that it pickles.
FeatureMap = Callable[[Rows], np.ndarray]


def as_typed(rows: Rows) -> Floats:
    """The map that changes nothing."""
    return rows.typed


@dataclass(frozen=True)
class OneColumn:
    place: int

    def __call__(self, rows: Rows) -> Floats:
        return rows.typed[:, self.place]


@dataclass(frozen=True, eq=False)
class Transformed:
    """Another map's features, passed through a function that has nothing to fit."""

    of: FeatureMap
    function: Callable[[np.ndarray], np.ndarray]

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.function(rows[self.of])
