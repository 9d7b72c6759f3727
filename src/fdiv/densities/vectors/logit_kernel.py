"""A vector kernel for divergences of float32 logits, and their gradients. A row is read from memory once.

With d = log q − log p, each outcome has a term that is never negative, and that term's derivatives g in log p and h in
log q. The gradients in the logits are g − p·Σg and h − q·Σh. Rounding in the normalisers then matters only squared.
"""

import math
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.lanes import LANES, as_exponent, filled, least, load, maximum, store, total, where
from fdiv._runtime.threads import run
from fdiv.densities.vectors.logit_formula import JEFFREYS, JS, row_blocks

Lanes = Any
_JOB_CELLS = 2**19
# So many values are summed in float32 before the sum joins one in float64.
_STRETCH = 16 * LANES
# Probabilities are held times this, which keeps their products clear of the slow subnormal numbers.
_GAIN = 2.0**40
# Adding this rounds to a whole number, and leaves that in the lowest bits with float32's bias and the gain's exponent.
_ROUNDER = 1.5 * 2**23 + 127 + 40
_FAR = 1e25
_ORDER = np.arange(LANES, dtype=np.float32)
_EXCESS = tuple(1 / math.factorial(k) for k in range(10, 1, -1))
_EXP = tuple(1 / math.factorial(k) for k in range(7, -1, -1))
_LOG_COSH = (10922 / 42567525, -691 / 935550, 31 / 14175, -17 / 2520, 1 / 45, -1 / 12, 1 / 2)
_ATANH = tuple(2 / k for k in range(13, 0, -2))


def values(p: Floats, q: Floats, kind: int, threads: int) -> Floats:
    """NaN where a row holds NaN or +inf, or only −inf."""
    found = np.empty(p.shape[:-1], np.float32)
    _share_out(p, q, kind, found, None, None, threads)
    return found


def gradients(
    p: Floats, q: Floats, kind: int, factors: Floats, of_p: Floats | None, of_q: Floats | None, threads: int
) -> None:
    """Fill `of_p` and `of_q`, which are contiguous, with each row's gradient times its factor."""
    _share_out(p, q, kind, np.array(factors, np.float32, order="C"), of_p, of_q, threads)


def _share_out(
    p: Floats, q: Floats, kind: int, per_row: Floats, of_p: Floats | None, of_q: Floats | None, threads: int
) -> None:
    width = p.shape[-1]

    def work(at: Any) -> None:
        a, b = (np.ascontiguousarray(each[at], np.float32).reshape(-1, width) for each in (p, q))
        a.flags.writeable = b.flags.writeable = False  # one signature, so one compilation
        g, h = (np.empty((0, width), np.float32) if out is None else out[at].reshape(-1, width) for out in (of_p, of_q))
        _rows(a, b, kind, per_row[at].reshape(-1), g, h, np.empty((4, width + LANES), np.float32))

    run(work, row_blocks(p.shape, _JOB_CELLS), threads, "Summing")


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    result = filled(np.float32(coefficients[0]))
    for k in range(1, len(coefficients)):
        result = result * x + coefficients[k]
    return result


@inlined
def _exp(x: Lanes) -> Lanes:
    """Times the gain, for x ≤ 0."""
    rounded = x * 1.4426950408889634 + _ROUNDER
    whole = rounded - _ROUNDER
    rest = x - whole * 0.693359375 + whole * 2.1219444005469057e-4
    return where(x < -87, filled(np.float32(0)), _polynomial(_EXP, rest) * as_exponent(rounded))


@inlined
def _exponentials(row: Floats, out: Floats) -> tuple[float, float]:
    """The row's largest value and the sum. The last vector overlaps the one before, and its repeats are set to 0."""
    last, order = len(row) - LANES, load(_ORDER, 0)
    tops = load(row, last)
    for at in range(0, last, LANES):
        tops = maximum(tops, load(row, at))
    top, whole = -least(tops * -1), 0.0
    for start in range(0, len(row), _STRETCH):
        sums = filled(np.float32(0))
        for at in range(start, min(start + _STRETCH, len(row)), LANES):
            found = _exp(load(row, min(at, last)) - top)
            if at > last:
                found = where(order >= at - last, found, 0)
            store(out, at, found)
            sums = sums + found
        whole += total(sums)
    return np.float64(top), whole


@inlined
def _log_ratio(a: Lanes, b: Lanes, high: np.float32, low: np.float32) -> Lanes:
    """b − a − (high + low), with the first difference's rounding put back (Knuth's two-sum)."""
    rough = b - a
    of_a = b - rough
    d = (rough - high) + (((b - (rough + of_a)) + (of_a - a)) - low)
    zero = filled(np.float32(0))
    return where(maximum(d, zero - d) < math.inf, d, where(a < b, zero + _FAR, -_FAR))


@inlined
def _terms(kind: int, p: Lanes, q: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The term, g and h."""
    size = maximum(d, d * -1)
    near = size < 1
    small = where(near, d, 0)
    excess = small * small * _polynomial(_EXCESS, small)
    gap = where(near, p * (small + excess), q - p)
    if kind == JS:
        # Near, from log cosh(d/2). Far, from the log of the larger over the mean, 2·atanh((1 − t)/(3 + t)).
        half = small * 0.5
        bend = half * half * _polynomial(_LOG_COSH, half * half)
        z = maximum(gap, gap * -1) / (maximum(p, q) * 2 + p + q + 1e-30)
        larger = z * _polynomial(_ATANH, z * z)
        g = p * where(near, (half + bend) * -1, larger - maximum(d, 0)) * 0.5
        h = q * where(near, half - bend, larger - maximum(d * -1, 0)) * 0.5
        return where(near, (gap * half - (p + q) * bend) * 0.5, g + h), g, h
    if kind == JEFFREYS:
        return gap * d, (p * d + gap) * -1, q * d + gap
    return where(near, p * excess, gap - p * d), p * d * -1, gap


@kernel
def _rows(a: Floats, b: Floats, kind: int, per_row: Floats, of_p: Floats, of_q: Floats, scratch: Floats) -> None:
    """`per_row` gets the values or, if either gradient has rows, holds their factors."""
    ps, qs, gs, hs = scratch[0], scratch[1], scratch[2], scratch[3]
    wants_gradients = len(of_p) + len(of_q) > 0
    for row in range(len(a)):
        (top_p, sum_p), (top_q, sum_q) = _exponentials(a[row], ps), _exponentials(b[row], qs)
        shift = (top_q - top_p) + np.log(sum_q / sum_p)
        for gain in (_GAIN, 1.0):  # a mask of float32's least value overflows the first
            units = np.float32(gain / sum_p), np.float32(gain / sum_q)
            value, all_g, all_h = _sums(a[row], b[row], kind, shift, units, scratch, wants_gradients)
            if value < math.inf:
                break
        if not wants_gradients:
            per_row[row] = value / gain if sum_p + sum_q < math.inf and min(sum_p, sum_q) > 0 else math.nan
        elif kind == JS:
            all_g, all_h = _centred(gs, ps, all_g / sum_p, a.shape[1]), _centred(hs, qs, all_h / sum_q, a.shape[1])
        if len(of_p):
            _project(gs, ps, all_g / sum_p, gain, per_row[row], of_p[row])
        if len(of_q):
            _project(hs, qs, all_h / sum_q, gain, per_row[row], of_q[row])


@inlined
def _sums(
    a: Floats, b: Floats, kind: int, shift: float, units: tuple[Any, Any], scratch: Floats, wants_gradients: bool
) -> tuple[float, float, float]:
    """Of one row's terms, g and h."""
    last, zero, high = len(a) - LANES, filled(np.float32(0)), np.float32(shift)
    low, (unit_p, unit_q) = np.float32(shift - high), units
    ps, qs, gs, hs = scratch[0], scratch[1], scratch[2], scratch[3]
    value = all_g = all_h = 0.0
    for start in range(0, len(a), _STRETCH):
        terms = sum_g = sum_h = zero
        for at in range(start, min(start + _STRETCH, len(a)), LANES):
            x, y = load(a, min(at, last)), load(b, min(at, last))
            term, g, h = _terms(kind, load(ps, at) * unit_p, load(qs, at) * unit_q, _log_ratio(x, y, high, low))
            if kind != JS:
                # An infinite term has no gradient.
                infinite = ((where(x < y, x, y) if kind == JEFFREYS else y) <= -math.inf) & (x != y)
                term = where(infinite, zero + math.inf, term)
                g, h = where(infinite, zero, g), where(infinite, zero, h)
            terms, sum_g, sum_h = terms + term, sum_g + g, sum_h + h
            if wants_gradients:
                store(gs, at, g)
                store(hs, at, h)
        value += total(terms)
        if wants_gradients:
            all_g, all_h = all_g + total(sum_g), all_h + total(sum_h)
    return value, all_g, all_h


@inlined
def _centred(slopes: Floats, weights: Floats, mean: float, width: int) -> float:
    """Rows that barely overlap have a gradient far below g's rounding. A second centring, on this sum, removes that."""
    sums = filled(np.float32(0))
    for at in range(0, width, LANES):
        rest = load(slopes, at) - load(weights, at) * mean
        store(slopes, at, rest)
        sums = sums + rest
    return np.float64(total(sums))


@inlined
def _project(slopes: Floats, weights: Floats, mean: float, gain: float, factor: float, out: Floats) -> None:
    # Backwards, so that the last vector's repeats are overwritten.
    for at in range((len(out) - 1) // LANES * LANES, -1, -LANES):
        store(out, min(at, len(out) - LANES), (load(slopes, at) - load(weights, at) * mean) * (1 / gain) * factor)
