"""Divergences from the nearest-neighbour risk curve: D = ∫ w(λ) V(λ) dλ.

García-García, von Luxburg and Santos-Rodríguez (2011), Risk-based generalizations of f-divergences, section 5.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import check_priors
from fdiv._core.notices import InputError, Notice, emit
from fdiv._core.spelling import can_pass, option
from fdiv.methods.base import Setting
from fdiv.methods.caps import cap_warnings, matrix_cap_warnings, shared_row_warnings
from fdiv.methods.neighbor import thinning
from fdiv.methods.neighbor.neighbor_method import NeighborFit, NeighborMethod, neighbor_weight
from fdiv.methods.neighbor.noise import OutOfReach
from fdiv.neighbors import Hardware, pair_sums, run_lengths
from fdiv.tables.pair import Pair
from fdiv.theory import catalogue, weights
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import reported
from fdiv.theory.risk_curve import DEFAULT_PRIORS, RiskCurve
from fdiv.theory.weights import Weight

# Losing more than this share of the weight to the range of priors earns a warning.
_LOST_WEIGHT = 0.08
# Sets from this size on may be searched a pair at a time. It changes only the speed.
_LARGE_SET = 8192
# Identical rows give 0 as a difference of large sums, which leaves a trace under this share of the cap.
_ROUNDING = 1e-11
# Entries of a matrix in hand at one time, which stay in cache.
_STRIP_CELLS = 2**16


@dataclass(frozen=True)
class NNRisk(NeighborMethod):
    """The estimator of García-García et al. (2011), for every divergence with a weight w.

    Args:
        priors: The range of priors to integrate over, as far as the sample sizes reach.
            A narrower range is less noisy and saturates sooner.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> x, y = rng.normal(0, 1, 1000), rng.normal(1, 1, 1000)
        >>> round(fdiv.estimate(x, y, "js", method=fdiv.NNRisk(priors=(0.01, 0.99))).value, 1)
        0.1
    """

    priors: tuple[float, float] = DEFAULT_PRIORS
    name = "nn-risk"
    _takes_device = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", check_priors(self.priors))

    def _check(self, divergence: Divergence) -> None:
        w = neighbor_weight(divergence, self.name)
        if weights.end_masses(w).masses:
            remedy = f"{option('method', 'nn-bound')} for a lower bound"
            if can_pass("method", "classifier"):
                remedy = f"{option('method', 'classifier')}, or {remedy}"
            raise InputError(
                f"The nn-risk method cannot estimate {divergence.name}: its weight lies at a prior of 0 or 1, "
                f"where neighbour ranks say nothing. Use {remedy}."
            )
        if weights.restricted(w, self.priors) == Weight():
            raise InputError(f"{divergence.name} has no weight in priors={self.priors}; widen the range.")

    def _fit(self, pair: Pair, setting: Setting) -> "NNRiskFit":
        return NNRiskFit.of(self, pair, setting)

    def _pair(self, x: Floats, y: Floats, divergence: Divergence, hardware: Hardware) -> tuple[float, list[Notice]]:
        return NeighborCurve.measure(x, y, self, hardware)._integral(divergence)

    def _matrix(
        self, sets: Sequence[Floats], others: Sequence[Floats] | None, divergence: Divergence, hardware: Hardware
    ) -> tuple[Floats, list[Notice]]:
        w = self._weight(divergence)
        # The first channel thins P and the last thins Q, which is the same thing for a symmetric weight.
        symmetric = divergence.is_symmetric and self._is_symmetric
        channels = [w] if symmetric else [w, weights.mirrored(w)]

        # An entry is its runs' scores plus a constant. That and its cap depend only on the two sizes.
        row_sizes, rows = np.unique([len(points) for points in sets], return_inverse=True)
        column_sizes, columns = np.unique([len(points) for points in others or sets], return_inverse=True)
        of_rows = np.array([thinning.extreme_sums(channels[0], n, column_sizes) for n in row_sizes.tolist()])
        of_columns = np.array([thinning.extreme_sums(channels[-1], m, row_sizes) for m in column_sizes.tolist()])
        constants, caps = (of_rows[:, which] + of_columns[:, which].T for which in (0, 1))
        if not caps.all():
            raise self._out_of_reach(divergence, "some of these sets")

        if _one_pair_at_a_time(sets, others):
            raw = self._by_pairs(sets, others, divergence, symmetric, hardware)
            constants[:] = 0
        else:
            raw = pair_sums(sets, others, partial(thinning.run_scores, channels), hardware)
        caps = caps[:, columns]
        constants = constants[:, columns]
        step = max(1, _STRIP_CELLS // len(columns))
        for top in range(0, len(raw), step):
            part = slice(top, top + step)
            raw[part] = _without_rounding(raw[part] + constants[rows[part]], caps[rows[part]])
        at_ends = matrix_cap_warnings(raw, caps, rows, others is None)
        return raw, shared_row_warnings(raw, sets, others) or at_ends

    def _by_pairs(
        self,
        sets: Sequence[Floats],
        others: Sequence[Floats] | None,
        divergence: Divergence,
        symmetric: bool,
        hardware: Hardware,
    ) -> Floats:
        columns = others or sets
        raw = np.zeros((len(sets), len(columns)))
        pairs = [(i, j) for i, j in np.ndindex(raw.shape) if others or i < j or (i > j and not symmetric)]
        # With many pairs each has a thread, and otherwise they take turns with them all.
        one_thread = hardware._replace(threads=1)
        many_pairs = len(pairs) > 2 * hardware.threads
        outer = hardware if many_pairs else one_thread
        inner = one_thread if many_pairs else hardware

        def value(pair: tuple[int, int]) -> float:
            return self._pair(sets[pair[0]], columns[pair[1]], divergence, inner)[0]

        for pair, found in zip(pairs, outer.spread(value, pairs, "Comparing sets"), strict=True):
            raw[pair] = found
        return raw + raw.T if symmetric and not others else raw

    def _variance_scale(self, n: int, m: int, divergence: Divergence) -> float:
        # More rows also reach more extreme priors, which are noisier, so the variance falls slower than 1/n.
        return thinning.null_variance(self._weight(divergence), n, m) or super()._variance_scale(n, m, divergence)

    def _reach(self, n: int, m: int) -> tuple[tuple[int, int], tuple[int, int]]:
        return thinning.reach(n, m, self.priors[0]), thinning.reach(m, n, 1 - self.priors[1])

    def _weight(self, divergence: Divergence) -> Weight:
        return weights.restricted(neighbor_weight(divergence, self.name), self.priors)

    def _out_of_reach(self, divergence: Divergence, subject: str) -> OutOfReach:
        return OutOfReach(
            f"{divergence.name} has no weight at the priors that {subject} can reach within {self.priors}. "
            "Samples of n and m rows reach from 1/(m+1) to n/(n+1): "
            + ("widen the range, or use more rows." if can_pass("priors") else "use more rows.")
        )


@dataclass(frozen=True, eq=False, repr=False)
class NeighborCurve(RiskCurve):
    """The leave-one-out error of the 1-NN rule, averaged over every subsample with each prior."""

    _gaps: Floats  # between the baseline and the risk, at every prior that was measured
    _sizes: tuple[int, int]
    _method: NNRisk

    @classmethod
    def measure(cls, x: Floats, y: Floats, method: NNRisk, hardware: Hardware) -> "NeighborCurve":
        n, m = len(x), len(y)
        (first_x, cap_x), (first_y, cap_y) = method._reach(n, m)
        of_x, of_y = run_lengths(x, y, (cap_x, cap_y), hardware)
        kept_x = thinning.kept_counts(n)[first_x:]
        kept_y = thinning.kept_counts(m)[first_y:]

        def joined(thinning_x: Floats, thinning_y: Floats) -> Floats:
            # Both halves end at the full samples.
            return np.concatenate([thinning_x, thinning_y[-2::-1]])

        risk = joined(thinning.risks(of_x, m, first_x), thinning.risks(of_y, n, first_y))
        baseline = joined(thinning.baseline(kept_x, m), thinning.baseline(kept_y, n))
        priors = joined(kept_x / (kept_x + m), n / (n + kept_y))
        return cls(priors, risk, baseline, baseline - risk, (n, m), method)

    def _at(self, priors: Floats) -> "NeighborCurve":
        if priors[0] < self.priors[0] or priors[-1] > self.priors[-1]:
            raise InputError(f"These samples reach only priors from {self.priors[0]:.3g} to {self.priors[-1]:.3g}.")
        risk, baseline = (np.interp(priors, self.priors, each) for each in (self.risk, self.baseline))
        return replace(self, priors=priors, risk=risk, baseline=baseline)

    def divergence(self, divergence: str | Divergence = "kl") -> float:
        """The value that `estimate` gives with `method="nn-risk"`, without another search."""
        divergence = catalogue.get(divergence)
        self._method._check(divergence)
        raw, warnings = self._integral(divergence)
        emit(warnings)
        return float(reported(divergence, raw))

    def _integral(self, divergence: Divergence) -> tuple[float, list[Notice]]:
        rule, cap, warnings = _integration(self._method, divergence, *self._sizes)
        if cap == 0:
            raise self._method._out_of_reach(divergence, "these samples")
        raw = float(_without_rounding(rule @ self._gaps, cap))
        return raw, cap_warnings(raw, cap, divergence) + warnings


class NNRiskFit(NeighborFit):
    """One search serves every divergence."""

    method: NNRisk

    @cached_property
    def curve(self) -> NeighborCurve:
        return NeighborCurve.measure(self.x, self.y, self.method, self.hardware)

    def integral(self, divergence: Divergence) -> tuple[float, list[Notice]]:
        return self.curve._integral(divergence)


def _one_pair_at_a_time(sets: Sequence[Floats], others: Sequence[Floats] | None) -> bool:
    """Large sets gain more from trees than from shared tiles, and a few would leave threads idle."""
    everything = [*sets, *(others or [])]
    smallest = min(map(len, everything))
    # Trees lose ground by a factor of about two with each column.
    return smallest >= _LARGE_SET and (len(everything) <= 3 or smallest >= 1000 * 2 ** min(sets[0].shape[1], 30))


def _without_rounding(raw: Floats, cap: Floats | float) -> Floats:
    return np.where(np.abs(raw) < _ROUNDING * cap, 0.0, raw)


@lru_cache(maxsize=16)
def _integration(method: NNRisk, divergence: Divergence, n: int, m: int) -> tuple[Floats, float, list[Notice]]:
    """The weight of each point of the curve, the largest possible integral, and warnings on its reach."""
    w = method._weight(divergence)
    halves = ((w, n, m), (weights.mirrored(w), m, n))
    firsts = (first for first, _ in method._reach(n, m))
    of_x, of_y = (thinning.node_weights(*half)[first:] for half, first in zip(halves, firsts, strict=True))
    rule = np.concatenate([of_x[:-1], [of_x[-1] + of_y[-1]], of_y[-2::-1]])
    cap = float(sum(thinning.extreme_sums(*half)[1] for half in halves))

    low = max(1 / (m + 1), method.priors[0])
    high = min(n / (n + 1), method.priors[1])
    # A range that the user chose is what they asked for, not a loss.
    wanted = neighbor_weight(divergence, method.name) if method.priors == DEFAULT_PRIORS else w
    used, whole = (weights.quadrature_rule(v, 400)[1].sum() for v in (weights.restricted(w, (low, high)), wanted))
    if used >= (1 - _LOST_WEIGHT) * whole:
        return rule, cap, []
    warning = Notice(
        "priors-cut",
        f"Only priors from {low:.3g} to {high:.3g} could be used, which leaves out {1 - used / whole:.0%} of the "
        "divergence's weight, so the estimate is too low. More rows widen the range, up to its limit of "
        f"{method.priors[0]:g} to {method.priors[1]:g}.",
    )
    return rule, cap, [warning]
