"""How well the 1-NN rule tells two sets apart, by complete cross-validation (Mullin and Sukthankar, 2000)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.methods.base import Distance
from fdiv.neighbors import Hardware, mean_split_errors
from fdiv.theory.divergence import Divergence


@dataclass(frozen=True)
class Separation(Distance):
    stratified: bool = False
    name = "nn-separation"

    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        of_rows = mean_split_errors(sets, others or sets, self.stratified, hardware.threads)
        of_columns = mean_split_errors(others, sets, self.stratified, hardware.threads).T if others else of_rows.T
        n = self._test_points(sets)[:, None]
        m = self._test_points(others or sets)
        return 1 - 2 * (n * of_rows + m * of_columns) / (n + m), []

    def _test_points(self, sets: Sequence[Floats]) -> Floats:
        """Proportional to how many of each set's points the test half holds on average."""
        sizes = np.array([float(len(points)) for points in sets])
        return sizes - sizes // 2 if self.stratified else sizes
