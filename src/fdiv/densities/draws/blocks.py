"""Tallies arrays of log-probabilities block by block, so that memory does not grow with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Array, Booleans, Floats
from fdiv._runtime.threads import run
from fdiv.densities.draws.checks import UNREPORTED, check_reported, check_values
from fdiv.densities.draws.tally import OF_P, OF_Q, TERM, Tally, draw_values, top
from fdiv.densities.draws.terms import kl_direction, terms
from fdiv.densities.masks import check_mask
from fdiv.densities.series import exp_remainder
from fdiv.theory.divergence import Divergence

_BLOCK = 2**18
_BLOCKS_A_JOB = 8
# Above this mean square of d, the rounding in eᵈ − 1 − d is lost in the sum, and no series is needed.
_SPREAD_OUT = 0.01
# Beyond this d, or this mean square of d, float32 cannot sum the squares of the terms.
_LARGEST_D = 35
_LARGEST_MEAN_SQUARE = 1e20
# NumPy's pairwise sum is slow on rows up to this length, which do not need it.
_SHORT_ROW = 256


class Sequences(NamedTuple):
    """Arrays of sequences by tokens."""

    log_p: Floats
    log_q: Floats
    log_r: Floats
    mask: Array | None

    def used(self) -> Booleans:
        return np.ones(self.log_p.shape, bool) if self.mask is None else self.mask != 0

    def part(self, rows: slice, columns: slice = slice(None)) -> "Sequences":
        at = rows, columns
        return Sequences(self.log_p[at], self.log_q[at], self.log_r[at], None if self.mask is None else self.mask[at])


@dataclass(frozen=True)
class Summer:
    """Tallies the terms of one estimator."""

    divergence: Divergence
    estimator: str
    proposal: str  # "p", "q" or "r"
    threads: int
    mass_slopes: tuple[float, float] | None = None  # if the masses were estimated from these same draws

    def tally(self, pieces: list[Sequences]) -> Tally:
        def of_job(job: Sequences) -> Tally:
            dtype = np.result_type(job.log_p, job.log_q, np.float32)
            scratch = np.empty((2, min(_BLOCK, job.log_p.size)), dtype)
            return sum((self._of_rows(rows, scratch) for rows in _split(job, _BLOCK)), Tally())

        jobs = [job for piece in pieces for job in _split(piece, _BLOCKS_A_JOB * _BLOCK)]
        return sum(run(of_job, jobs, self.threads, "Summing"), Tally())

    def largest_terms(self, pieces: list[Sequences], count: int) -> Floats:
        def of_rows(rows: Sequences) -> Floats:
            tops = [top(self._values(block)[TERM].ravel(), count) for block in _columns(rows)]
            return top(np.concatenate(tops), count)

        blocks = [rows for piece in pieces for rows in _split(piece, _BLOCK)]
        return top(np.concatenate(run(of_rows, blocks, self.threads, "Fitting the tail")), count)

    def _of_rows(self, rows: Sequences, scratch: Floats) -> Tally:
        is_k3 = self.estimator == "extended" and kl_direction(self.divergence) == self.proposal
        ratio_row = OF_Q if self.proposal == "p" else OF_P
        sums = np.zeros((3, len(rows.log_p)))
        largest = np.full(3, -np.inf)
        for block in _columns(rows):
            k3 = self._k3(block, scratch) if is_k3 and not self.mass_slopes else None
            if k3 is None:
                values = self._values(block)
                largest = np.maximum(largest, values.max(axis=(1, 2)))
                if self.mass_slopes:
                    values[TERM] -= np.tensordot(self.mass_slopes, values[[OF_P, OF_Q]], 1)
                with np.errstate(over="ignore"):
                    sums += values.sum(axis=2)
            elif rows.log_p.shape[1] == 1:
                return _of_single_draws(rows, *k3, ratio_row)
            else:
                for row, values in zip((TERM, ratio_row), k3, strict=True):
                    sums[row] += values.sum(axis=1) if values.shape[1] > _SHORT_ROW else np.einsum("ij->i", values)
                    largest[row] = max(largest[row], values.max())
        return Tally.of_units(_sizes(rows), sums, largest)

    def _values(self, block: Sequences) -> Floats:
        logs = [np.asarray(array, dtype=float) for array in block[:3]]
        if block.mask is not None:
            check_mask(block.mask, np)
            logs = [np.where(block.mask, array, 0.0) for array in logs]
        log_p, log_q, log_r = logs
        check_values(log_p, log_q, log_r, self.proposal, np)
        check_reported(log_p, log_q)
        return draw_values(terms(self.estimator, self.divergence, log_p, log_q, log_r), log_p, log_q, log_r)

    def _k3(self, block: Sequences, scratch: Floats) -> tuple[Floats, Floats] | None:
        """The commonest case, in place: the terms, and the ratio less 1. None if they need more care."""
        other = block.log_q if self.proposal == "p" else block.log_p
        d, values = (flat[: other.size].reshape(other.shape) for flat in scratch)
        with np.errstate(all="ignore"):
            np.subtract(other, block.log_r, out=d, dtype=d.dtype)
            if block.mask is not None:
                check_mask(block.mask, np)
                np.copyto(d, 0, where=block.mask == 0)
            squares = np.vdot(d, d)
        mean_square = squares / d.size
        if not mean_square < _LARGEST_MEAN_SQUARE:
            return None
        # The first test is free, and mostly spares the second a pass.
        if squares > _LARGEST_D**2 and d.max() > _LARGEST_D:
            return None
        if squares > (UNREPORTED / 2) ** 2 and d.min() < UNREPORTED / 2:
            return None
        if mean_square > _SPREAD_OUT:
            np.exp(d, out=values)
            values -= 1
            values -= d
        else:
            exp_remainder(d, out=values)
        return values, np.add(d, values, out=d)


def _of_single_draws(rows: Sequences, values: Floats, ratios: Floats, ratio_row: int) -> Tally:
    """Each draw is a unit, so no sums by unit are needed."""
    sums, squares, largest = np.zeros((3, 3))
    for row, each in ((TERM, values), (ratio_row, ratios)):
        sums[row] = each.sum()
        squares[row] = np.vdot(each, each)
        largest[row] = each.max()
    count = values.size if rows.mask is None else int(np.count_nonzero(rows.mask))
    return Tally(count, draws=count, draws_squared=count, sums=sums, squares=squares, products=sums, largest=largest)


def _sizes(rows: Sequences) -> Floats:
    count, length = rows.log_p.shape
    return np.full(count, float(length)) if rows.mask is None else np.count_nonzero(rows.mask, axis=1).astype(float)


def _split(piece: Sequences, size: int) -> Iterator[Sequences]:
    """Whole sequences, about `size` tokens at a time."""
    count, length = piece.log_p.shape
    step = max(1, size // length)
    return (piece.part(slice(start, start + step)) for start in range(0, count, step))


def _columns(rows: Sequences) -> Iterator[Sequences]:
    return (rows.part(slice(None), slice(start, start + _BLOCK)) for start in range(0, rows.log_p.shape[1], _BLOCK))
