"""The divergences that have names."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import as_name
from fdiv._core.notices import InputError
from fdiv.theory import branches
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Part
from fdiv.theory.renyi import Renyi
from fdiv.theory.weights import Piece, Weight, log_odds, log_prior, point_mass, power_weight


def _alpha_part(a: float) -> Part:
    """Only orders from −1 to 2 have a neighbour weight w."""
    w: Weight | None = None
    if a in (-1, 2):
        w = point_mass(0.5, prior=1.0 if a == -1 else 0.0)
    elif a in (0, 1):
        w = power_weight(1.0, 1 - a, a)
    elif -1 < a < 2:
        # sin(πa) = sin(π(1−a)), and the smaller argument is the accurate one.
        w = power_weight(math.sin(math.pi * min(a, 1 - a)) / (math.pi * a * (1 - a)), 1 - a, a)
    gamma = power_weight(1.0, -a - 1, a - 2)
    return Part(branches.Alpha(a), branches.Alpha(1 - a), gamma, w)


def _symmetric(branch: branches.Branch, gamma: Weight, w: Weight | None) -> tuple[Part]:
    return (Part(branch, branch, gamma, w),)


def _tent(beta: float) -> Weight:
    """min((1−β)λ, β(1−λ))."""
    peak = float(log_odds(beta))
    return Weight((Piece(1 - beta, a=1, high=peak), Piece(beta, b=1, low=peak)))


@dataclass(frozen=True)
class _OverMixture:
    """The log of 1/(β(1−λ) + (1−β)λ), from the log odds of λ."""

    beta: float

    def __call__(self, odds: Floats) -> Floats:
        return -np.logaddexp(math.log(self.beta) + log_prior(-odds), math.log1p(-self.beta) + log_prior(odds))


_KL = Divergence("kl", (_alpha_part(1.0),), _slope=1.0, _in_nats=True)
_CHI2 = Divergence("chi2", (_alpha_part(2.0).times(2),))
_ENTRIES = (
    _KL,
    replace(_KL.dual(), name="reverse-kl"),
    Divergence("jeffreys", _symmetric(branches.Jeffreys(), power_weight(1, -2, -2), power_weight(1)), _in_nats=True),
    Divergence("js", _symmetric(branches.JensenShannon(), power_weight(0.5, -1, -1), _tent(0.5)), _in_nats=True),
    Divergence("squared-hellinger", (_alpha_part(0.5).times(0.25),)),
    Divergence("triangular", _symmetric(branches.Triangular(), power_weight(8), point_mass(0.5, prior=0.5))),
    _CHI2,
    replace(_CHI2.dual(), name="reverse-chi2"),
    Divergence("tv", _symmetric(branches.TotalVariation(), point_mass(2, prior=0.5), None)),
)
_BY_NAME = {entry.name: entry for entry in _ENTRIES}


def names() -> tuple[str, ...]:
    """The names that `get` knows.

    Examples:
        >>> import fdiv
        >>> "squared-hellinger" in fdiv.divergences.names()
        True
    """
    return tuple(_BY_NAME)


def get(divergence: str | Divergence) -> Divergence:
    """The divergence of that name, in any letter case. A `Divergence` is returned as it is.

    Examples:
        >>> import fdiv
        >>> round(fdiv.divergences.get("JS").maximum, 4)
        0.6931
    """
    if isinstance(divergence, Divergence):
        return divergence
    key = as_name(divergence)
    if key not in _BY_NAME:
        raise InputError(
            f"divergence must be one of {', '.join(_BY_NAME)}, or a Divergence such as "
            f"fdiv.divergences.alpha(0.3); got {divergence!r}."
        )
    return _BY_NAME[key]


def alpha(a: float) -> Divergence:
    """The alpha divergence, with f(t) = (tᵃ − 1 − a(t−1)) / (a(a−1)).

    It is `kl` at a = 1, `reverse-kl` at 0, half of `chi2` at 2 and four times `squared-hellinger` at ½.

    Examples:
        >>> import fdiv
        >>> round(float(fdiv.exact([0.75, 0.25], [0.5, 0.5], fdiv.divergences.alpha(2))), 6)
        0.125
    """
    if not isinstance(a, Real) or not math.isfinite(a):
        raise InputError(f"a must be a finite number; got {a!r}.")
    return Divergence(f"alpha({a:g})", (_alpha_part(float(a)),), _in_nats=a in (0, 1))


def js(beta: float = 0.5) -> Divergence:
    """The weighted Jensen-Shannon divergence, β KL(P‖M) + (1−β) KL(Q‖M), where M = βP + (1−β)Q.

    At β = ½ it is `js`. Towards 0 it is about β times `kl`, and towards 1 about 1 − β times `reverse-kl`.

    Examples:
        >>> import fdiv
        >>> round(float(fdiv.exact([1, 0], [0, 1], fdiv.divergences.js(0.9))), 4)
        0.3251
    """
    if not isinstance(beta, Real) or not 0 < beta < 1:
        raise InputError(
            f"beta must lie strictly between 0 and 1; got {beta!r}. The divergence vanishes at the ends: "
            "use kl in place of 0, and reverse-kl in place of 1."
        )
    beta = float(beta)
    if beta == 0.5:
        return _BY_NAME["js"]
    rest = 1 - beta
    below, above = branches.WeightedJensenShannon(beta, rest), branches.WeightedJensenShannon(rest, beta)
    gamma = Weight((Piece(beta * rest, -1, -1, log_shape=_OverMixture(beta)),))
    return Divergence(f"js({beta:g})", (Part(below, above, gamma, _tent(beta)),), _in_nats=True)


def renyi(order: float) -> Divergence:
    """The Rényi divergence, log(∫ pᵃ q¹⁻ᵃ)/(a−1), of a positive order a. At 1 it is `kl`.

    Examples:
        >>> import fdiv
        >>> round(float(fdiv.exact([1, 0], [0.5, 0.5], fdiv.divergences.renyi(2))), 4)
        0.6931
    """
    if not isinstance(order, Real) or not 0 < order < math.inf:
        raise InputError(f"order must be a positive, finite number; got {order!r}.")
    if order == 1:
        return _KL
    return Renyi(f"renyi({order:g})", alpha(order)._parts, _in_nats=True, order=float(order))
