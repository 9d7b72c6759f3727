"""The formula of `logit_formula` for one block of rows, in operations that NumPy and PyTorch share.

`xp` is either library itself, because the array API has no `out`. Only NumPy's path looks at values, which would make
a GPU wait.
"""

import math
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Array, Floats, Namespace
from fdiv.densities.series import exp_remainder, taylor_series
from fdiv.densities.vectors.logit_formula import JEFFREYS, JS, KL

# A gap of up to 4 between two rows' largest logits costs d a few roundings at most, and is left in.
_HARMLESS_OFFSET = 4
# Below these |d| the plain terms cancel by more than a few bits, and another form takes over.
_KL_NEAR = 0.25
_JS_NEAR = 1.0
# −Σ p·d errs by a few roundings of 1, which is negligible only beside a value above this.
_TEXTBOOK_FROM = 0.05


class _Softmaxes(NamedTuple):
    """p = weights_p / sum_p, q likewise, and d = difference − shift. The sums and the shift are columns."""

    weights_p: Array
    weights_q: Array
    sum_p: Array
    sum_q: Array
    difference: Array
    shift: Array


class _Outcomes(NamedTuple):
    p: Array
    q: Array
    d: Array  # made finite
    gap: Array  # q − p
    relative_gap: Array  # min(p, q)/max(p, q) − 1
    infinite: Array  # where the term is infinite; None for JS


def values(a: Array, b: Array, kind: int, xp: Namespace, scratch: Array) -> Array:
    """The divergence of each row of logits in `a` from that in `b`.

    `scratch` has the shape of three such blocks. Fresh arrays would cost more in page faults than the sums do.
    """
    if xp is np and kind == KL:
        found = _finite_kl(_softmaxes(a, b, np, scratch))
        if np.isfinite(found).all():
            return found

    rows = _softmaxes(a, b, xp, scratch)
    outcomes = _outcomes(rows, kind, xp)
    terms = _terms(outcomes, kind, xp)
    if kind != JS:
        terms[outcomes.infinite] = math.inf
    # The shift is NaN in a faulty row.
    return xp.where(xp.isnan(rows.shift[..., 0]), math.nan, terms.sum(axis=-1))


def gradients(a: Array, b: Array, kind: int, xp: Namespace, scratch: Array, wanted: tuple[bool, ...]) -> list[Array]:
    """Each row's gradient in `a` and in `b`, or None for one that is not wanted. For PyTorch only."""
    outcomes = _outcomes(_softmaxes(a, b, xp, scratch), kind, xp)
    found = []
    for is_wanted, derivative, softmax in zip(wanted, (_g, _h), (outcomes.p, outcomes.q), strict=True):
        gradient = None
        if is_wanted:
            gradient = derivative(outcomes, kind, xp)
            if kind != JS:
                gradient[outcomes.infinite] = 0.0
            # In one rounding: where the rows barely overlap, this is a small difference of large terms.
            # JS's is then far below even the sum's rounding, which a second centring removes.
            for _ in range(2 if kind == JS else 1):
                gradient.addcmul_(softmax, gradient.sum(axis=-1, keepdims=True), value=-1)
        found.append(gradient)
    return found


def _softmaxes(a: Array, b: Array, xp: Namespace, scratch: Array) -> _Softmaxes:
    weights_p, weights_q, difference = scratch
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
    return _Softmaxes(weights_p, weights_q, sum_p, sum_q, difference, shift)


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


def _outcomes(rows: _Softmaxes, kind: int, xp: Namespace) -> _Outcomes:
    p = xp.divide(rows.weights_p, rows.sum_p, out=rows.weights_p)
    q = xp.divide(rows.weights_q, rows.sum_q, out=rows.weights_q)
    d = xp.subtract(rows.difference, rows.shift, out=rows.difference)
    infinite = None
    if kind == KL:
        infinite = xp.isneginf(d)
    elif kind == JEFFREYS:
        infinite = xp.isinf(d)
    d = np.nan_to_num(d, copy=False) if xp is np else d.nan_to_num_()

    # q − p would cancel, so it is made from d.
    relative_gap = xp.abs(d)
    xp.expm1(xp.negative(relative_gap, out=relative_gap), out=relative_gap)
    gap = xp.maximum(p, q)
    gap *= relative_gap
    xp.copysign(gap, d, out=gap)
    return _Outcomes(p, q, d, gap, relative_gap, infinite)


def _terms(outcomes: _Outcomes, kind: int, xp: Namespace) -> Array:
    p, q, d, gap = outcomes[:4]
    if kind == JEFFREYS:
        return xp.multiply(gap, d, out=gap)
    if kind == KL:
        near = taylor_series(d, _KL_NEAR, outcomes.relative_gap, xp)
        near *= p
        gap -= xp.multiply(p, d, out=p)
        return xp.where(xp.abs(d, out=d) < _KL_NEAR, near, gap)

    log_larger = _log_larger_over_mean(outcomes, xp)
    far = _half_relative_entropy(p, log_larger - xp.clip(d, 0, None))
    far += _half_relative_entropy(q, xp.add(log_larger, xp.clip(d, None, 0), out=log_larger))
    # With c = tanh(d/2), the term is ((q − p)·d + (p + q)·log(1 − c²))/4.
    near = d * 0.5
    xp.square(xp.tanh(near, out=near), out=near)
    xp.log1p(xp.negative(near, out=near), out=near)
    near *= xp.add(p, q, out=p)
    near += xp.multiply(gap, d, out=gap)
    near *= 0.25
    return xp.where(xp.abs(d, out=d) < _JS_NEAR, near, far)


def _g(outcomes: _Outcomes, kind: int, xp: Namespace) -> Array:
    if kind == JS:
        log_ratio = _log_larger_over_mean(outcomes, xp)
        log_ratio -= xp.clip(outcomes.d, 0, None)
        return _half_relative_entropy(outcomes.p, log_ratio)
    g = outcomes.p * outcomes.d
    if kind == JEFFREYS:
        g += outcomes.gap
    return xp.negative(g, out=g)


def _h(outcomes: _Outcomes, kind: int, xp: Namespace) -> Array:
    if kind == JS:
        log_ratio = _log_larger_over_mean(outcomes, xp)
        log_ratio += xp.clip(outcomes.d, None, 0)
        return _half_relative_entropy(outcomes.q, log_ratio)
    if kind == JEFFREYS:
        return outcomes.q * outcomes.d + outcomes.gap
    return outcomes.gap


def _log_larger_over_mean(outcomes: _Outcomes, xp: Namespace) -> Array:
    """log(max(p, q)/m)."""
    result = outcomes.relative_gap * 0.5
    return xp.negative(xp.log1p(result, out=result), out=result)


def _half_relative_entropy(mass: Array, log_ratio: Array) -> Array:
    """In the place of `log_ratio`."""
    log_ratio *= mass
    log_ratio *= 0.5
    return log_ratio
