"""The formula of `logit_formula` for one block of rows, in operations that NumPy and PyTorch share.

`xp` is either library itself, because the array API has no `out`. Only NumPy's path looks at values, which would make
a GPU wait.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Array, Floats, Namespace
from fdiv.densities.series import exp_remainder, taylor_series
from fdiv.densities.vectors.general import tempered
from fdiv.densities.vectors.logit_formula import ALPHA, JEFFREYS, JS, KL, TV, Formula

# A gap of up to 4 between two rows' largest logits costs d a few roundings at most, and is left in.
_HARMLESS_OFFSET = 4
# Below this |d| the plain terms cancel by more than a few bits, and a series takes over.
_NEAR = 0.25
# −Σ p·d errs by a few roundings of 1, which is negligible only beside a value above this.
_TEXTBOOK_FROM = 0.05


class _Softmaxes(NamedTuple):
    """p = weights_p / sum_p, q likewise, and d = difference − shift. The sums, shift and top are columns."""

    weights_p: Array
    weights_q: Array
    sum_p: Array
    sum_q: Array
    difference: Array
    shift: Array
    a: Array  # P's logits, over the temperature
    top_a: Array


def values(a: Array, b: Array, formula: Formula, xp: Namespace, scratch: Array) -> Array:
    """The divergence of each row of logits in `a` from that in `b`.

    `scratch` has the shape of three such blocks. Fresh arrays would cost more in page faults than the sums do.
    """
    if xp is np and formula.kind == KL:
        found = _finite_kl(_softmaxes(a, b, formula.temperature, np, scratch))
        if np.isfinite(found).all():
            return found

    rows = _softmaxes(a, b, formula.temperature, xp, scratch)
    outcomes = _Outcomes(rows, formula, xp)
    terms = outcomes.terms()
    if outcomes.infinite is not None:
        terms[outcomes.infinite] = math.inf
    # The shift is NaN in a faulty row.
    return xp.where(xp.isnan(rows.shift[..., 0]), math.nan, terms.sum(axis=-1))


def gradients(
    a: Array, b: Array, formula: Formula, xp: Namespace, scratch: Array, wanted: tuple[bool, ...]
) -> list[Array]:
    """Each row's gradient in `a` and in `b`, or None for one that is not wanted. For PyTorch only."""
    outcomes = _Outcomes(_softmaxes(a, b, formula.temperature, xp, scratch), formula, xp)
    found = []
    for is_wanted, derivative, softmax in zip(wanted, (outcomes.g, outcomes.h), (outcomes.p, outcomes.q), strict=True):
        gradient = None
        if is_wanted:
            gradient = derivative()
            if outcomes.infinite is not None:
                gradient[outcomes.infinite] = 0.0
            # In one rounding: where the rows barely overlap, this is a small difference of large terms.
            # A bounded divergence's is then far below even the sum's rounding, which a second centring removes.
            for _ in range(1 if formula.kind in (KL, JEFFREYS) else 2):
                gradient.addcmul_(softmax, gradient.sum(axis=-1, keepdims=True), value=-1)
        found.append(gradient)
    return found


def _softmaxes(a: Array, b: Array, temperature: float, xp: Namespace, scratch: Array) -> _Softmaxes:
    weights_p, weights_q, difference = scratch
    a, b = tempered(a, temperature), tempered(b, temperature)
    top_a = xp.amax(a, axis=-1, keepdims=True)
    top_b = xp.amax(b, axis=-1, keepdims=True)

    # Close logits subtract exactly, once any large offset is taken off the row of larger magnitude.
    offset = xp.round(top_b - top_a)
    offset = xp.where(xp.abs(offset) > _HARMLESS_OFFSET, offset, 0)
    off_b = xp.where(xp.abs(top_b) > xp.abs(top_a), offset, 0)
    onto_a = offset - off_b
    if xp is np and not offset.any():
        np.subtract(b, a, out=difference)
    else:
        xp.subtract(b, off_b, out=difference)
        difference -= xp.add(a, onto_a, out=weights_p)

    xp.exp(xp.subtract(a, top_a, out=weights_p), out=weights_p)
    xp.exp(xp.subtract(b, top_b, out=weights_q), out=weights_q)
    sum_p = weights_p.sum(axis=-1, keepdims=True)
    sum_q = weights_q.sum(axis=-1, keepdims=True)
    shift = (top_b - off_b) - (top_a + onto_a) + xp.log(sum_q / sum_p)
    return _Softmaxes(weights_p, weights_q, sum_p, sum_q, difference, shift, a, top_a)


def _finite_kl(rows: _Softmaxes) -> Floats:
    """KL without forming q, in a third of the time. It is not finite where a row has zeros, or overflows."""
    sum_p, shift = rows.sum_p[..., 0], rows.shift[..., 0]
    textbook = shift - np.vecdot(rows.weights_p, rows.difference) / sum_p
    close = textbook < _TEXTBOOK_FROM * (1 + np.abs(shift))
    if not close.any():
        return textbook
    d = np.subtract(rows.difference, rows.shift, out=rows.difference)
    terms_over_p = exp_remainder(d, out=rows.weights_q)
    return np.where(close, np.vecdot(rows.weights_p, terms_over_p) / sum_p, textbook)


class _Outcomes:
    """The formula's table for each outcome. What several entries share is worked out once, and only if needed."""

    def __init__(self, rows: _Softmaxes, formula: Formula, xp: Namespace) -> None:
        self.rows = rows
        self.kind, self.beta, _ = formula
        self.xp = xp
        self.p = xp.divide(rows.weights_p, rows.sum_p, out=rows.weights_p)
        self.q = xp.divide(rows.weights_q, rows.sum_q, out=rows.weights_q)
        d = xp.subtract(rows.difference, rows.shift, out=rows.difference)
        self.infinite = None  # where the term is; None if the divergence is bounded
        if self.kind == JEFFREYS:
            self.infinite = xp.isinf(d)
        elif self.kind == KL or self.beta < 0:
            self.infinite = xp.isneginf(d)
        self.d = np.nan_to_num(d, copy=False) if xp is np else d.nan_to_num_()
        if self.beta < 0:
            self.infinite |= xp.isinf(self._alpha_g)

    def terms(self) -> Array:
        xp, d, beta = self.xp, self.d, self.beta
        if self.kind == JEFFREYS:
            return self._gap * d
        if self.kind == TV:
            return xp.abs(self._gap) * 0.5

        radius = _NEAR / max(1, -beta)
        near = self._remainder(d, radius, self.p)
        if self.kind == JS:
            # β times KL's term of p from q, less that of m from q.
            near *= beta
            mixture = self.p * beta + self.q * (1 - beta)
            near -= self._remainder(-self._log_mixture_over[1], beta * math.expm1(radius), mixture)
        elif self.kind == ALPHA:
            near -= self._remainder(beta * d, abs(beta) * radius, self.p) * (1 / beta)
        far = self.g()
        far += self.h() if self.kind == JS else self._gap
        terms = xp.where(xp.abs(d, out=d) < radius, near, far)
        return terms * (1 / (1 - beta)) if self.kind == ALPHA else terms

    def g(self) -> Array:
        """A new array, which the caller may overwrite."""
        if self.kind == JS:
            return _product(self._log_mixture_over[0], self.p, -self.beta)
        if self.kind == TV:
            return _product(self.xp.sign(self.d), self.p, -0.5)
        if self.kind == ALPHA:
            return self._alpha_g * 1
        g = _product(self.p, self.d, -1)
        return g - self._gap if self.kind == JEFFREYS else g

    def h(self) -> Array:
        """Asked for last, since the caller may overwrite it."""
        if self.kind == JS:
            return _product(self._log_mixture_over[1], self.q, self.beta - 1)
        if self.kind == TV:
            return _product(self.xp.sign(self.d), self.q, 0.5)
        if self.kind == ALPHA:
            return (self._gap + self.beta * self._alpha_g) * (1 / (1 - self.beta))
        return self.q * self.d + self._gap if self.kind == JEFFREYS else self._gap

    @cached_property
    def _gap(self) -> Array:
        """q − p would cancel, so it is made from d."""
        xp = self.xp
        gap = xp.abs(self.d)
        xp.expm1(xp.negative(gap, out=gap), out=gap)
        gap *= xp.maximum(self.p, self.q)
        return xp.copysign(gap, self.d, out=gap)

    @cached_property
    def _log_mixture_over(self) -> tuple[Array, Array]:
        """log(m/p) and log(m/q). Each is taken at d clipped to where m ≤ 2q, and then moved the rest of the way."""
        xp, beta = self.xp, self.beta
        clipped = xp.clip(self.d, math.log(beta / (1 + beta)), None)
        beyond = self.d - clipped
        shared = _log_blend(-clipped, beta, xp)
        shared += _log_blend(beyond, (1 - beta) / 2, xp)
        return xp.add(shared, clipped, out=clipped), xp.subtract(shared, beyond, out=beyond)

    @cached_property
    def _alpha_g(self) -> Array:
        xp, rows = self.xp, self.rows
        tilt = self.beta * self.d
        w = xp.exp(rows.a - rows.top_a - xp.log(rows.sum_p) + tilt)
        return xp.where(xp.abs(tilt) < 1, self.p * xp.expm1(tilt), w - self.p) * (-1 / self.beta)

    def _remainder(self, x: Array, radius: float, mass: Array) -> Array:
        """mass·(eˣ − 1 − x), where |x| is within the radius."""
        series = taylor_series(x, radius, self.xp.empty_like(x), self.xp)
        series *= mass
        return series


def _log_blend(x: Array, weight: float, xp: Namespace) -> Array:
    """log(1 − weight + weight·eˣ)."""
    result = xp.expm1(x)
    result *= weight
    return xp.log1p(result, out=result)


def _product(first: Array, second: Array, factor: float) -> Array:
    result = first * second
    result *= factor
    return result
