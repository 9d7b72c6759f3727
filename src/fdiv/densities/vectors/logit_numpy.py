"""KL between rows of NumPy logits, in a few passes over a block that stays in cache."""

from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._runtime.threads import run
from fdiv.densities.series import excess

_BLOCKS_A_JOB = 8
# The quick formula errs by a few roundings of 1, which is negligible only beside a value above this.
_QUICK_FROM = 0.05


def fill_with_kl(values: Floats, p: Floats, q: Floats, blocks: list[Any], threads: int) -> None:
    """NaN is left where a row needs more care."""

    def fill(first: int) -> None:
        scratch = np.empty((3, values[blocks[0]].size, p.shape[-1]), values.dtype)
        for at in blocks[first : first + _BLOCKS_A_JOB]:
            a, b = (np.asarray(each[at], values.dtype).reshape(-1, p.shape[-1]) for each in (p, q))
            found = _kl(a, b, scratch)
            values[at] = np.where(np.isfinite(found), found, np.nan).reshape(values[at].shape)

    run(fill, range(0, len(blocks), _BLOCKS_A_JOB), threads, "Summing")


def _kl(p: Floats, q: Floats, scratch: Floats) -> Floats:
    """One value a row. It is not finite where the row has zeros, NaN or overflow, and needs more care.

    `scratch` has room for three blocks. Fresh temporaries would cost more in page faults than the sums do.
    """
    weights, d, work = scratch[:, : len(p)]
    with np.errstate(all="ignore"):
        top_p, top_q = p.max(axis=1, keepdims=True), q.max(axis=1, keepdims=True)
        sum_p = np.exp(np.subtract(p, top_p, out=weights), out=weights).sum(axis=1).astype(float)
        sum_q = np.exp(np.subtract(q, top_q, out=d), out=d).sum(axis=1).astype(float)

        # Close logits subtract exactly, once any large offset is off the larger ones.
        gap = top_q.astype(float) - top_p
        offset = (np.round(gap) * (np.abs(gap) > 4)).astype(d.dtype)
        if offset.any():
            on_q = np.abs(top_q) > np.abs(top_p)
            np.subtract(np.subtract(q, offset * on_q, out=d), np.add(p, offset * ~on_q, out=work), out=d)
        else:
            np.subtract(q, p, out=d)
        log_normalisers = (gap - offset)[:, 0] + np.log(sum_q / sum_p)
        values = log_normalisers - np.vecdot(weights, d) / sum_p

        close = values < _QUICK_FROM * (1 + np.abs(log_normalisers))
        if close.any():
            # With d = log q − log p, Σ p·(eᵈ − 1 − d) has no negative term, and feels the normalisers' error squared.
            d -= log_normalisers[:, None].astype(d.dtype)
            values = np.where(close, np.vecdot(weights, excess(d, out=work)) / sum_p, values)
    return values.astype(p.dtype)
