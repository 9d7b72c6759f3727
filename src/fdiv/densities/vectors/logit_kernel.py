"""The formula of `logit_formula` as a compiled vector kernel, for float32. A row is read from memory once.

A row's last vector overlaps the one before it, so that nothing is read past the row's end.
"""

import math
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, as_exponent, filled, least, load, maximum, minimum, store, total, where
from fdiv._runtime.threads import run
from fdiv.densities.vectors.general import tempered
from fdiv.densities.vectors.logit_formula import ALPHA, JEFFREYS, JS, KL, TV, Formula, row_blocks

Lanes = Any
Terms = tuple[Lanes, Lanes, Lanes]  # the term, g and h
_JOB_CELLS = 2**19
# So many values are summed in float32 before the sum joins one in float64.
_PARTIAL_SUM = 16 * LANES
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)

# Probabilities are held times a gain, which keeps their products clear of the slow subnormal numbers.
_GAIN_BITS = 40
_GAIN = 2.0**_GAIN_BITS
# Adding this rounds to a whole number, and leaves that in the lowest bits with float32's bias and the gain's exponent.
_ROUNDER = 1.5 * 2**23 + 127 + _GAIN_BITS
_LOG2_E = 1 / math.log(2)
# log 2 in two parts. The first has so few bits that its multiples are exact (Cody and Waite's reduction).
_LOG_2_HIGH = 355 / 512
_LOG_2_LOW = math.log(2) - _LOG_2_HIGH
# Below this, eˣ is no normal float32.
_LEAST_EXPONENT = -87
# Up to this, eˣ times the gain is a float32.
_MOST_EXPONENT = 60
# Stands for an infinite d. Times the gain, it is still a float32.
_FAR = 1e25
# Keeps 0/0 at 0.
_TINY = 1e-30

# Taylor series, highest power first, each as long as float32 needs on its range.
_EXP = tuple(1 / math.factorial(k) for k in range(7, -1, -1))  # eˣ, for |x| ≤ log(2)/2
_EXP_REMAINDER = tuple(1 / math.factorial(k) for k in range(10, 1, -1))  # (eˣ − 1 − x)/x², for |x| < 1
_ATANH_REMAINDER = tuple(2 / k for k in range(15, 2, -2))  # 2·(atanh x − x)/x³ in x², for |x| ≤ 1/3


def values(p: Floats, q: Floats, formula: Formula, threads: int) -> Floats:
    found = np.empty(p.shape[:-1], np.float32)
    _share_out(p, q, formula, found, None, None, threads)
    return found


def gradients(
    p: Floats, q: Floats, formula: Formula, factors: Floats, of_p: Floats | None, of_q: Floats | None, threads: int
) -> None:
    """Fill `of_p` and `of_q`, which are contiguous, with each row's gradient times its factor."""
    _share_out(p, q, formula, np.array(factors, np.float32, order="C"), of_p, of_q, threads)


def _share_out(
    p: Floats, q: Floats, formula: Formula, per_row: Floats, of_p: Floats | None, of_q: Floats | None, threads: int
) -> None:
    width = p.shape[-1]
    kind, beta, temperature = formula

    def input_rows(logits: Floats, at: Any) -> Floats:
        rows = tempered(np.ascontiguousarray(logits[at], np.float32), temperature).reshape(-1, width)
        rows.flags.writeable = False  # one signature, so one compilation
        return rows

    def output_rows(out: Floats | None, at: Any) -> Floats:
        return np.empty((0, width), np.float32) if out is None else out[at].reshape(-1, width)

    def work(at: Any) -> None:
        a, b = input_rows(p, at), input_rows(q, at)
        scratch = np.empty((4, width + LANES), np.float32)
        _rows(a, b, kind, beta, per_row[at].reshape(-1), output_rows(of_p, at), output_rows(of_q, at), scratch)

    run(work, row_blocks(p.shape, _JOB_CELLS), threads, "Summing")


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    result = filled(np.float32(coefficients[0]))
    for k in range(1, len(coefficients)):
        result = result * x + coefficients[k]
    return result


@inlined
def _abs(x: Lanes) -> Lanes:
    return maximum(x, x * -1)


@inlined
def _exp(x: Lanes) -> Lanes:
    """Times the gain."""
    rounded = x * _LOG2_E + _ROUNDER
    whole = rounded - _ROUNDER
    rest = x - whole * _LOG_2_HIGH - whole * _LOG_2_LOW
    return where(x < _LEAST_EXPONENT, filled(np.float32(0)), _polynomial(_EXP, rest) * as_exponent(rounded))


@inlined
def _softmax_weights(row: Floats, out: Floats) -> tuple[float, float]:
    """Fill `out` with exp(row − top), and the last vector's repeats with 0. Return the top and the sum."""
    last = len(row) - LANES
    tops = load(row, last)
    for at in range(0, last, LANES):
        tops = maximum(tops, load(row, at))
    top = -least(tops * -1)

    lane_numbers = load(_LANE_NUMBERS, 0)
    whole = 0.0
    for start in range(0, len(row), _PARTIAL_SUM):
        sums = filled(np.float32(0))
        for at in range(start, min(start + _PARTIAL_SUM, len(row)), LANES):
            weights = _exp(load(row, min(at, last)) - top)
            if at > last:
                weights = where(lane_numbers >= at - last, weights, 0)
            store(out, at, weights)
            sums = sums + weights
        whole += total(sums)
    return np.float64(top), whole


@inlined
def _log_ratio(a: Lanes, b: Lanes, shift_high: np.float32, shift_low: np.float32) -> Lanes:
    """b − a − shift, with the first difference's rounding put back (Knuth's two-sum)."""
    rough = b - a
    rounded_a = b - rough
    rounding = (b - (rough + rounded_a)) + (rounded_a - a)
    d = (rough - shift_high) + (rounding - shift_low)
    far = where(a < b, filled(np.float32(_FAR)), -_FAR)
    return where(_abs(d) < math.inf, d, far)


@inlined
def _terms(kind: int, beta: float, p: Lanes, q: Lanes, d: Lanes, log_p: Lanes, gain: float) -> Terms:
    """Where p and q are near, series in d replace the differences that would cancel."""
    near = _abs(d) < 1
    small = where(near, d, 0)
    remainder = small * small * _polynomial(_EXP_REMAINDER, small)
    gap = where(near, p * (small + remainder), q - p)
    kl = where(near, p * remainder, gap - p * d)
    if kind == KL:
        return kl, p * d * -1, gap
    if kind == JEFFREYS:
        return gap * d, (p * d + gap) * -1, q * d + gap
    if kind == TV:
        half = filled(np.float32(0.5))
        half_sign = where(d < 0, half * -1, where(d != 0, half, 0))
        return gap * half_sign, p * half_sign * -1, q * half_sign
    if kind == JS:
        return _js_terms(beta, p, q, d, gap, kl)
    return _alpha_terms(beta, p, d, gap, kl, _exp_in_range(log_p + d * beta, gain))


@inlined
def _js_terms(beta: float, p: Lanes, q: Lanes, d: Lanes, gap: Lanes, kl: Lanes) -> Terms:
    # The mixture m is within a factor of 2 of q, or else of β·p. Its log over that one is 2·atanh(z).
    m = p * beta + q * (1 - beta)
    by_q = m <= q * 2
    excess = where(by_q, gap * -beta, q * (1 - beta))
    z = excess / (m + where(by_q, q, p * beta) + _TINY)
    beyond_linear = z * z * z * _polynomial(_ATANH_REMAINDER, z * z)
    logarithm = z * 2 + beyond_linear
    log_m_over_p = logarithm + where(by_q, d, math.log(beta))
    log_m_over_q = where(by_q, logarithm, log_m_over_p - d)
    g = p * log_m_over_p * -beta
    h = q * log_m_over_q * (beta - 1)
    # The term is also β times KL's of p from q, less KL's of m from q.
    return where(_abs(d) < 1, kl * beta - (z * excess + m * beyond_linear), g + h), g, h


@inlined
def _alpha_terms(beta: float, p: Lanes, d: Lanes, gap: Lanes, kl: Lanes, w: Lanes) -> Terms:
    near = _abs(d * beta) < 1
    small = where(near, d * beta, 0)
    beyond_kl = p * d * small * _polynomial(_EXP_REMAINDER, small)
    g = where(near, (p * d + beyond_kl) * -1, (p - w) * (1 / beta))
    term = where(near, kl - beyond_kl, gap + g)
    return term * (1 / (1 - beta)), g, (gap + g * beta) * (1 / (1 - beta))


@inlined
def _exp_in_range(x: Lanes, gain: float) -> Lanes:
    """Times any gain, and infinite where that overflows."""
    root = _exp(minimum(x * 0.5, _MOST_EXPONENT)) * (math.sqrt(gain) / _GAIN)
    root = where(x >= _LEAST_EXPONENT, root, 0)
    return root * root


@inlined
def _is_infinite(kind: int, x: Lanes, y: Lanes, term: Lanes) -> Lanes:
    """For the unbounded divergences: where the side that they divide by is 0 alone, or the term overflows."""
    divisor = where(x < y, x, y) if kind == JEFFREYS else y
    return ((divisor <= -math.inf) & (x != y)) | (term >= math.inf)


@kernel
def _rows(
    a: Floats, b: Floats, kind: int, beta: float, per_row: Floats, of_p: Floats, of_q: Floats, scratch: Floats
) -> None:
    """`per_row` gets the values or, if either gradient has rows, holds their factors."""
    weights_p, weights_q, gs, hs = scratch[0], scratch[1], scratch[2], scratch[3]
    wants_gradients = len(of_p) + len(of_q) > 0
    for row in range(len(a)):
        if wants_gradients and per_row[row] == 0:
            of_p[row : row + 1] = 0
            of_q[row : row + 1] = 0
            continue
        top_p, sum_p = _softmax_weights(a[row], weights_p)
        top_q, sum_q = _softmax_weights(b[row], weights_q)
        normalisers = top_p, sum_p, top_q, sum_q
        for gain in (_GAIN, 1.0):  # a mask of float32's least value overflows the first
            value, sum_g, sum_h = _sums(a[row], b[row], kind, beta, normalisers, gain, scratch, wants_gradients)
            if value < math.inf:
                break
        if not wants_gradients:
            is_sound = sum_p + sum_q < math.inf and min(sum_p, sum_q) > 0
            per_row[row] = value / gain if is_sound else math.nan
        elif kind != KL and kind != JEFFREYS:
            sum_g = _centre(gs, weights_p, sum_g / sum_p, a.shape[1])
            sum_h = _centre(hs, weights_q, sum_h / sum_q, a.shape[1])
        if len(of_p):
            _write_gradient(gs, weights_p, sum_g / sum_p, gain, per_row[row], of_p[row])
        if len(of_q):
            _write_gradient(hs, weights_q, sum_h / sum_q, gain, per_row[row], of_q[row])


@inlined
def _sums(
    a: Floats,
    b: Floats,
    kind: int,
    beta: float,
    normalisers: tuple[float, float, float, float],
    gain: float,
    scratch: Floats,
    wants_gradients: bool,
) -> tuple[float, float, float]:
    """Of one row's terms, g and h, times the gain. `normalisers` are what `_softmax_weights` gave for a and for b."""
    weights_p, weights_q, gs, hs = scratch[0], scratch[1], scratch[2], scratch[3]
    top_p, sum_p, top_q, sum_q = normalisers
    scale_p, scale_q = np.float32(gain / sum_p), np.float32(gain / sum_q)
    log_sum_p = np.log(sum_p / _GAIN)
    shift = (top_q - top_p) + np.log(sum_q / sum_p)
    shift_high = np.float32(shift)
    shift_low = np.float32(shift - shift_high)
    is_unbounded = kind in (KL, JEFFREYS) or beta < 0
    last = len(a) - LANES
    lane_numbers = load(_LANE_NUMBERS, 0)
    zero = filled(np.float32(0))
    value = sum_g = sum_h = 0.0
    for start in range(0, len(a), _PARTIAL_SUM):
        some_terms = some_g = some_h = zero
        for at in range(start, min(start + _PARTIAL_SUM, len(a)), LANES):
            x, y = load(a, min(at, last)), load(b, min(at, last))
            d = _log_ratio(x, y, shift_high, shift_low)
            p, q = load(weights_p, at) * scale_p, load(weights_q, at) * scale_q
            # The last vector's repeats have no probability.
            log_p = where(lane_numbers >= at - last, x - top_p - log_sum_p, -math.inf) if kind == ALPHA else zero
            term, g, h = _terms(kind, beta, p, q, d, log_p, gain)
            if is_unbounded:
                infinite = _is_infinite(kind, x, y, term)
                term = where(infinite, zero + math.inf, term)
                # An infinite term has no gradient.
                g = where(infinite, zero, g)
                h = where(infinite, zero, h)
            some_terms = some_terms + term
            some_g = some_g + g
            some_h = some_h + h
            if wants_gradients:
                store(gs, at, g)
                store(hs, at, h)
        value += total(some_terms)
        if wants_gradients:
            sum_g += total(some_g)
            sum_h += total(some_h)
    return value, sum_g, sum_h


@inlined
def _centre(derivatives: Floats, weights: Floats, mean: float, width: int) -> float:
    """Rows that barely overlap have a gradient far below g's rounding. A second centring, on this sum, removes that."""
    sums = filled(np.float32(0))
    for at in range(0, width, LANES):
        rest = load(derivatives, at) - load(weights, at) * mean
        store(derivatives, at, rest)
        sums = sums + rest
    return np.float64(total(sums))


@inlined
def _write_gradient(derivatives: Floats, weights: Floats, mean: float, gain: float, factor: float, out: Floats) -> None:
    # Backwards, so that the last vector's repeats are overwritten.
    for at in range((len(out) - 1) // LANES * LANES, -1, -LANES):
        centred = load(derivatives, at) - load(weights, at) * mean
        store(out, min(at, len(out) - LANES), centred * (1 / gain) * factor)
