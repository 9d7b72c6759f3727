"""The one distance behind clusters, nearest sets, outlier scores and maps.

It is Hellinger's between the sets' counts on shared centres. Counts are slow to show a change of spread or of
correlation, and cannot rank sets that do not overlap, so a little of the distances between the covariances and between
the means is added.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import generator, salted
from fdiv.neighbors import Hardware
from fdiv.sets.size_effect import SizeEffect, noisiness
from fdiv.sets.sketching.sketches import Sketches
from fdiv.sets.sketching.views import Sketched, Views
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample

# The blend of the views, as chosen on the benchmark's tuning collections, where half or twice any of these does about
# as well. Beyond its knee the covariances' distance grows only by its logarithm, so that it cannot rule.
_MEANS_WEIGHT = 0.1
_COVARIANCES_WEIGHT, _COVARIANCES_KNEE = 0.25, 12.0
# The whitened counts' share rises from the first to the second between so many columns. Among many, the directions in
# which rows vary within a set rule the plain counts, as what is said does in a recording of 60 coefficients.
_WHITENED_SHARES, _FEW_AND_MANY_COLUMNS = (0.3, 0.9), (16, 56)
# A set's spacing is its mean distance to so many nearest. More are steadier, but make a small cluster's members odd.
NEIGHBOURS = 5
# Spacings are measured for at most so many sets, and halves are compared for so many, of at most so many rows.
_SPACED_SETS, _HALVED_SETS, _HALVED_ROWS = 300, 32, 2048


@dataclass(frozen=True)
class SetDistance:
    """From any sets to the fitted ones."""

    sketched: Sketched
    size_effects: Sequence[SizeEffect]  # one for each view

    @classmethod
    def fit(cls, prepared: Prepared, scale: str | None, seed: int, hardware: Hardware) -> "SetDistance":
        sketched = Sketched.of(prepared, scale, seed, hardware)
        rng = salted(generator(seed))
        expected = _split_half_slopes(sketched, prepared.samples[prepared.first_fitted :], rng, hardware)

        some = rng.permutation(len(sketched.fitted))[:_SPACED_SETS]
        noise = noisiness(sketched.fitted.effective_rows)
        effects = []
        for view, slope in zip(sketched.views(sketched.fitted.at(some)), expected, strict=True):
            spacings, nearest = _spacings(view, some)
            sums = noise[some] + noise[nearest].mean(axis=1)
            effects.append(SizeEffect.fit(spacings, sums, slope, usual=2 * float(np.median(noise))))
        return cls(sketched, effects)

    @property
    def fitted(self) -> Sketches:
        return self.sketched.fitted

    def squared(self, sketches: Sketches) -> Floats:
        """As if every set were of the median effective size."""
        sums = noisiness(sketches.effective_rows)[:, None] + noisiness(self.fitted.effective_rows)
        views = zip(self.sketched.views(sketches), self.size_effects, strict=True)
        return self._blend(Views(*(effect.removed(view, sums) for view, effect in views)))

    def squared_with_noise(self, sketches: Sketches) -> Floats:
        """As measured, so that small sets are farther from everything."""
        return self._blend(self.sketched.views(sketches))

    def _blend(self, views: Views) -> Floats:
        share = np.interp(self.sketched.columns, _FEW_AND_MANY_COLUMNS, _WHITENED_SHARES)
        plain, whitened = (-np.expm1(-view) for view in (views.counts, views.whitened_counts))
        of_counts = (1 - share) * plain + share * whitened
        of_covariances = _COVARIANCES_WEIGHT * np.log1p(views.covariances / _COVARIANCES_KNEE)
        return of_counts + _MEANS_WEIGHT * views.means + of_covariances


def _spacings(view: Floats, own: Integers) -> tuple[Floats, Integers]:
    """Each row's mean distance to its nearest other sets, and their positions. A lone set is its own nearest."""
    to_others = view.copy()
    to_others[np.arange(len(own)), own] = np.inf
    count = max(1, min(NEIGHBOURS, view.shape[1] - 1))
    nearest = np.argpartition(to_others, count - 1, axis=1)[:, :count]
    return np.take_along_axis(view, nearest, axis=1).mean(axis=1), nearest


def _split_half_slopes(
    sketched: Sketched, samples: Sequence[Sample], rng: np.random.Generator, hardware: Hardware
) -> list[float]:
    """For each view, how far apart random halves of one set lie, for their noisiness."""
    by_size = np.argsort([len(sample) for sample in samples], kind="stable")
    chosen = by_size[np.unique(np.linspace(0, len(samples) - 1, _HALVED_SETS).astype(int))]
    halves = [_halves(samples[index], rng) for index in chosen.tolist()]
    first, second = (sketched.sketch(side, hardware) for side in zip(*halves, strict=True))
    sums = 2 * noisiness(first.moments.sizes.astype(float))
    return [float(np.mean(view.diagonal() / sums)) for view in replace(sketched, fitted=second).views(first)]


def _halves(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Sample]:
    half = min(len(sample), _HALVED_ROWS) // 2
    first, second = rng.choice(len(sample), (2, half), replace=False)
    return Sample(sample.name, sample.matrix(first).T), Sample(sample.name, sample.matrix(second).T)
