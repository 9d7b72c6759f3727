"""Tells memory and trend from steps, which look like both, and takes the first two out of a series.

Each series is fitted with 0, 1, 2… steps, with no trend, a line and a cubic, and what is left by an autoregression
on the last value and a moving average. The least penalised deviance wins, as in Cho and Fryzlewicz's gappy Schwarz
algorithm.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._runtime.compiler import kernel
from fdiv.tables.dependence import centred_within


class Prices(NamedTuple):
    """In deviance. A memory would also explain a step or two, so until it is known it must do clearly better."""

    step: float
    last: float
    average: float


# Chance buys a step at the first price in about one series of 25. Under memory, a step is easier to fake.
NO_MEMORY, SHORT_MEMORY, LONG_MEMORY = Prices(11.0, 20.0, 20.0), Prices(18.0, 2.0, 20.0), Prices(30.0, 0.0, 2.0)
# The price of a step rises to this as the fitted memory grows. One at a jump costs less, since it was not searched for.
_STEP_IN_MEMORY, _JUMP = 25.0, 3.0
# A trend too must do clearly better than a step, or than two if it curves.
_LINE, _CURVE = 14.0, 30.0
_CUBIC = 3
# Rows are known to have memory if all the series together show it by so many standard errors, or one by so many. Those
# errors come from sums over so many cells.
_TOGETHER, _ALONE, _BLOCK = 2.0, 3.3, 8
# Within segments it is looked for at so many lags.
_LAGS = 3
# A series with more steps than this wanders. Each is found by comparing so many cells on either side, or 4, 16… times
# as many.
_MOST_STEPS, _NARROWEST = 60, 3
# Moving averages reach back so many cells, or 3, 9… times as many, up to this share of the series.
_SHORTEST_SPAN, _LONGEST_SPAN = 3, 0.1
# An AR(1)'s coefficient is estimated too low by (1 + 3φ)/n for each mean that is fitted (Kendall, 1954).
_BIAS = 4.0
# A fit leaves at least this share of the variance, so that an exact one cannot pay any price.
_FLOOR = 1e-4


class Memory(NamedTuple):
    """Of each of some series."""

    trend: Floats  # the weights of the `polynomials`
    last: Floats  # the weight of the last value
    average: Floats  # the weight of the moving average
    span: Floats  # of that average, in cells

    @classmethod
    def of(cls, series: Floats, are_sticky: Booleans, prices: Prices, may_curve: bool, jumps: Integers) -> "Memory":
        """The series are standardised. The steps of a sticky one are its memory."""
        trends = polynomials(_places(series))
        most_steps = np.where(are_sticky, 0, min(_MOST_STEPS, series.shape[1] // 3))
        starts = [jumps[:0], jumps] if len(jumps) else [jumps]
        # The first is the least deviance so far.
        fitted = np.full((len(series), 4 + _CUBIC), np.inf)
        for degree, price in [(0, 0.0), (1, _LINE), (_CUBIC, _CURVE)][: 2 + may_curve]:
            for cuts in starts:
                _fit_each(series, trends[:degree], cuts, price + _JUMP * len(cuts), most_steps, *prices, fitted)
        return cls(fitted[:, 4:], *fitted[:, 1:4].T)

    def innovations(self, series: Floats) -> Floats:
        """What neither the trend nor the past foretells. A step stays, though it shrinks."""
        level = series - self.trend @ polynomials(_places(series))
        # Steps around a few wild values can leave a trend that the series as a whole does not have.
        level = np.where((level.var(axis=1) < series.var(axis=1))[:, None], level, series)
        found = level - self.last[:, None] * np.hstack([level[:, :1], level[:, :-1]])
        for index in np.flatnonzero(self.average):
            found[index] -= self.average[index] * _moving_average(level[index], self.span[index])
        return found

    @property
    def reach(self) -> Floats:
        """The cells that a departure takes to fade by a factor of e, roughly."""
        return (self.last + self.average * self.span) / (1 - self.last - self.average).clip(min=1e-9)


def polynomials(places: Floats) -> Floats:
    """Legendre's of degrees 1 to 3, at places from 0 to 1."""
    return np.ascontiguousarray(legvander(2 * places - 1, _CUBIC).T[1:])


def _places(series: Floats) -> Floats:
    return (np.arange(series.shape[1]) + 0.5) / series.shape[1]


def shows_memory(series: Floats) -> bool:
    """Whether values lie nearer to the last than to the one before it. A step sways only one such comparison."""
    now, last, before_last = series[:, 2:], series[:, 1:-1], series[:, :-2]
    signs = np.sign(np.abs(now - before_last) - np.abs(now - last))
    return _is_clear(signs, _TOGETHER, _ALONE)


def memory_within(series: Floats, starts: Integers, margin: float, beyond_last: bool) -> bool:
    """Whether neighbours are alike within the segments that begin at `starts`, by a margin in standard errors.

    `beyond_last` asks whether they are more so than an AR(1) explains.
    """
    centred = centred_within(series, starts)
    if beyond_last:
        last = np.roll(centred, 1, axis=1)
        on_last = (centred * last).sum(axis=1, keepdims=True) / ((last**2).sum(axis=1, keepdims=True) + 1e-9)
        centred = centred_within(centred - on_last * last, starts)
    sizes = np.diff(starts, append=series.shape[1])
    segments = np.repeat(np.arange(len(starts)), sizes)
    # Centring makes the cells of a segment a little unlike one another.
    unlikeness = centred**2 / np.repeat(sizes - 1, sizes).clip(min=1)
    products = np.zeros(series.shape)
    for lag in range(1, _LAGS + 1):
        together = segments[lag:] == segments[:-lag]
        products[:, lag:] += together * (centred[:, lag:] * centred[:, :-lag] + unlikeness[:, lag:])
    return _is_clear(products, _TOGETHER + margin, _ALONE + margin)


def _is_clear(terms: Floats, together: float, alone: float) -> bool:
    """Whether terms that have a mean of 0 under chance add up to so many standard errors."""
    blocks = np.arange(0, terms.shape[1], _BLOCK)
    if not terms.size:
        return False
    sums = np.add.reduceat(np.vstack([terms.sum(axis=0), terms]), blocks, axis=1)
    scores = sums.sum(axis=1) / np.sqrt((sums**2).sum(axis=1) + 1e-9)
    return bool(scores[0] > together or scores[1:].max() > alone)


@kernel
def _fit_each(
    series: Floats,
    trends: Floats,
    cuts: Integers,
    price: float,
    most_steps: Integers,
    step_price: float,
    last_price: float,
    average_price: float,
    fitted: Floats,
) -> None:
    """With these trends and cuts, which cost `price`, and further steps. Keeps each fit that beats the best so far."""
    count = series.shape[1]
    for index in range(len(series)):
        is_cut = np.zeros(count + 1, np.bool_)
        is_cut[0] = is_cut[count] = True
        for cut in cuts:
            is_cut[cut] = True
        for steps in range(most_steps[index] + 1):
            edges = np.flatnonzero(is_cut)
            residuals, weights = _within(series[index], edges, trends)
            deviance, last, average, span = _autoregression(residuals, last_price, average_price)
            deviance += price + steps * (step_price + max(0.0, _STEP_IN_MEMORY - step_price) * (last + average))
            if deviance < fitted[index, 0]:
                means = len(edges) - 1 + len(trends)
                bias = min(_BIAS * means * (last + average * span) / count, 1 - last - average)
                fitted[index, 0] = deviance
                fitted[index, 1] = last + (0.0 if average else bias)
                fitted[index, 2] = average + (bias if average else 0.0)
                fitted[index, 3] = span
                for term in range(_CUBIC):
                    fitted[index, 4 + term] = weights[term]
            cut = _next_cut(residuals, edges, step_price)
            if cut < 0:
                break
            is_cut[cut] = True


@kernel
def _within(values: Floats, edges: Integers, trends: Floats) -> tuple[Floats, Floats]:
    """The residuals from each segment's mean, and from a trend that all share; and the weights of that trend.

    It is least squares by Gram and Schmidt's method, in which a term that the steps already explain gets no weight.
    """
    residuals = _centred(values, edges)
    weights = np.zeros(_CUBIC)
    terms, mixes = np.empty(trends.shape), np.eye(_CUBIC)
    for term in range(len(trends)):
        own = _centred(trends[term], edges)
        for earlier in range(term):
            overlap = _dot(own, terms[earlier]) / (_dot(terms[earlier], terms[earlier]) + 1e-9)
            _add(own, -overlap, terms[earlier])
            _add(mixes[term], -overlap, mixes[earlier])
        weight = _dot(residuals, own) / (_dot(own, own) + 1e-9)
        _add(residuals, -weight, own)
        _add(weights, weight, mixes[term])
        for cell in range(len(own)):
            terms[term, cell] = own[cell]
    return residuals, weights


@kernel
def _centred(values: Floats, edges: Integers) -> Floats:
    centred = np.empty(len(values))
    for segment in range(len(edges) - 1):
        mean = values[edges[segment] : edges[segment + 1]].mean()
        for cell in range(edges[segment], edges[segment + 1]):
            centred[cell] = values[cell] - mean
    return centred


@kernel
def _add(values: Floats, weight: float, others: Floats) -> None:
    for cell in range(len(values)):
        values[cell] += weight * others[cell]


@kernel
def _autoregression(values: Floats, last_price: float, average_price: float) -> tuple[float, float, float, float]:
    """The penalised deviance of the best, the weights of its last value and its moving average, and the span."""
    count = len(values)
    now, last = values[1:], values[:-1]
    total = _dot(values, values) + _FLOOR * count
    best = (count * np.log(total), 0.0, 0.0, 0.0)
    last_last, last_now = _dot(last, last) + 1e-9, _dot(last, now)
    on_last = min(1.0, last_now / last_last)
    deviance = count * np.log(total - on_last * last_now) + last_price
    if on_last > 0 and deviance < best[0]:
        best = (deviance, on_last, 0.0, 0.0)

    span = float(_SHORTEST_SPAN)
    while span <= _LONGEST_SPAN * count:
        average = _moving_average(values, span)[1:]
        both, average_average, average_now = _dot(last, average), _dot(average, average), _dot(average, now)
        determinant = last_last * average_average - both**2 + 1e-9
        on_last = (average_average * last_now - both * average_now) / determinant
        on_average = (last_last * average_now - both * last_now) / determinant
        deviance = count * np.log(total - on_last * last_now - on_average * average_now) + average_price
        if on_average > 0 and deviance < best[0]:
            best = (deviance, on_last, on_average, span)
        span *= 3
    return best


@kernel
def _moving_average(values: Floats, span: float) -> Floats:
    """Exponentially weighted, of the values before each. It starts from the mean of the first."""
    averages = np.empty(len(values))
    average, weight = values[: int(span)].mean(), 1 / span
    for cell in range(len(values)):
        averages[cell] = average
        average = (1 - weight) * average + weight * values[cell]
    return averages


@kernel
def _next_cut(residuals: Floats, edges: Integers, price: float) -> int:
    """Where the means just before and just after differ most, or -1 if no step comes near its price."""
    sums = np.zeros(len(residuals) + 1)
    for cell in range(len(residuals)):
        sums[cell + 1] = sums[cell] + residuals[cell]
    best, most = -1, min(price, _STEP_IN_MEMORY / 2) * (_dot(residuals, residuals) / len(residuals) + _FLOOR)
    for segment in range(len(edges) - 1):
        start, end = edges[segment], edges[segment + 1]
        width = _NARROWEST
        while width < 4 * (end - start):
            for cut in range(start + 1, end):
                before, after = min(width, cut - start), min(width, end - cut)
                contrast = (sums[cut] - sums[cut - before]) * after - (sums[cut + after] - sums[cut]) * before
                variance = before * after * (before + after)
                if contrast**2 > most * variance:
                    best, most = cut, contrast**2 / variance
            width *= 4
    return best


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for cell in range(len(first)):
        total += first[cell] * second[cell]
    return total
