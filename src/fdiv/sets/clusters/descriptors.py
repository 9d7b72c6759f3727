"""How the columns that describe whole sets, such as a site or an age, go with the clusters."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from fdiv._core.arrays import Floats, Integers
from fdiv._core.results import Association
from fdiv.inference.resampling import Statistic, permutations_of, resampling_test
from fdiv.sets.spectral.quality import membership
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.set_columns import descriptors


def associations(prepared: Prepared, labels: Integers, seed: int) -> dict[str | int, Association]:
    found = {}
    for field, values in descriptors(prepared.schema, prepared.samples):
        is_present = ~np.isnan(values) | (field.kind == "text")
        features = _features(values[is_present], field.kind == "text")
        found[field.name] = _association(features, labels[is_present], np.random.default_rng(seed))
    return found


def _features(values: Floats, is_text: bool) -> csr_array:
    """Features by sets: an indicator for each word, or else the ranks, which one wild value cannot rule."""
    codes = np.unique(values, return_inverse=True)[1]
    return membership(codes) if is_text else csr_array(codes[None].astype(float))


def _association(features: csr_array, labels: Integers, rng: np.random.Generator) -> Association:
    labels = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(labels)
    of_the_mean = (features.sum(axis=1) ** 2).sum() / len(labels)
    total = (features**2).sum() - of_the_mean
    if len(sizes) == 1 or total <= 0:
        return Association(0.0, 1.0)

    def explained(labellings: Integers) -> Sequence[Floats]:
        """The share of the sum of squares that lies between clusters."""
        sums = (features @ (labellings == cluster).T for cluster in range(len(sizes)))
        between = sum((each**2).sum(axis=0) / size for each, size in zip(sums, sizes, strict=True))
        return [(between - of_the_mean) / total]

    pvalue = resampling_test(labels, permutations_of(labels), [Statistic(explained)], rng).pvalue
    return Association(float(explained(labels[None])[0][0].clip(0, 1)), pvalue)
