"""The matrix of divergences between sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._arrays import Floats, offsets
from fdiv._columns import as_sets
from fdiv._encoding import encode
from fdiv._threads import single_threaded_blas, thread_count
from fdiv._warnings import emit
from fdiv.samples import methods
from fdiv.samples.method import Method
from fdiv.samples.scaling import scale_sets
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

# The sets dealt at one time, and the pairs collected, to learn what chance alone produces.
_DEALT_SETS = 16
_DEALT_PAIRS = 100


def pairwise(
    sets: Any,
    others: Any = None,
    *,
    divergence: str | Divergence = "jeffreys",
    method: str | Method = "nn-risk",
    scale: str | None = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> Floats:
    """The divergence between every pair of sets: entry [i, j] is D(sets[i] ‖ others[j]).

    No entry is negative. Without `others` the sets are compared with each other; the diagonal is
    then 0, and the matrix is exactly symmetric if the divergence is. Doubts are raised as `FdivWarning`.

    Args:
        sets: A sequence of samples, each of two or more rows, all with the same columns.
        others: A second such sequence.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        method: "nn-risk", "nn-bound" or "knn"; or `NNRisk`, `NNBound` or `KNN`, to set options.
        scale: "auto" whitens by the covariance within sets, fitted on `others` if given. None changes nothing.
        nan_policy: As for `estimate`.
        n_jobs: Threads; -1 is every core.
    """
    with single_threaded_blas():
        comparison = Comparison.of(sets, others, divergence, method, scale, nan_policy, n_jobs)
        matrix, warnings = comparison.matrix()
    emit(warnings)
    return matrix


@dataclass(frozen=True)
class Comparison:
    """Checked and scaled sets, and how to compare them."""

    sets: Sequence[Floats]
    others: Sequence[Floats] | None
    divergence: Divergence
    method: Method
    threads: int
    notes: list[str]

    @classmethod
    def of(
        cls,
        sets: Any,
        others: Any,
        divergence: str | Divergence,
        method: str | Method,
        scale: str | None,
        nan_policy: str,
        n_jobs: int | None,
    ) -> "Comparison":
        divergence = catalogue.get(divergence)
        chosen = methods.for_sets(method, divergence)
        samples = as_sets(sets, "sets")
        count = len(samples)
        if others is not None:
            samples += as_sets(others, "others")
        encoded = encode(samples, nan_policy)
        values, notes = encoded.values, encoded.notes
        methods.check_sizes(chosen, samples, values)
        if (shortened := sum(not rows.all() for rows in encoded.kept)) > 1:
            rows = sum(int((~rows).sum()) for rows in encoded.kept)
            notes = [note for note in notes if not note.startswith("Dropped")]
            notes += [f"Dropped {rows:,} rows from {shortened:,} sets for missing values."]
        values = scale_sets(values[:count], values[count:] or None, scale)
        return cls(values[:count], values[count:] or None, divergence, chosen, thread_count(n_jobs), notes)

    def matrix(self) -> tuple[Floats, list[str]]:
        raw, warnings = self.method._matrix(self.sets, self.others, self.divergence, self.threads)
        if self.others is None:
            np.fill_diagonal(raw, 0.0)
        return self.divergence._report(raw), self.notes + warnings

    def chance_entries(self, most_rows: int, rng: np.random.Generator) -> Floats:
        """Entries for sets like these, of at most so many rows, whose rows are dealt out at random."""
        pool = np.concatenate(self.sets)
        entries: list[Floats] = []
        while sum(map(len, entries)) < _DEALT_PAIRS:
            sizes = rng.permutation([len(points) for points in self.sets])[:_DEALT_SETS]
            sizes = sizes.clip(max=max(most_rows, self.method._fewest_rows))
            dealt = np.split(pool[rng.choice(len(pool), sizes.sum(), replace=False)], offsets(sizes)[1:-1])
            raw, _ = self.method._matrix(dealt, None, self.divergence, self.threads)
            entries.append(((raw + raw.T) / 2)[np.triu_indices(len(raw), 1)])
        return self.divergence._report(np.concatenate(entries))
