"""Leaves out padding that was not masked, where it cannot be anything else."""

import numpy as np

from fdiv._core.notices import Notice
from fdiv._core.text import count
from fdiv.densities.draws.blocks import Sequences
from fdiv.densities.masks import at_either_end

# A text may well close with a few tokens that both models are sure of, so padding must somewhere be this long.
_LEAST_RUN = 4


def without_padding(pieces: list[Sequences]) -> tuple[list[Sequences], list[Notice]]:
    """Padding is one value, under both models, that ends or begins sequences in runs of varying length.

    If that value also comes within a sequence, real tokens have it too, and nothing is left out.
    """
    piece = pieces[0]
    log_p, log_q = piece.log_p, piece.log_q
    if len(pieces) > 1 or piece.mask is not None or log_p.shape[1] <= _LEAST_RUN:
        return pieces, []
    # Only the ends are looked at first, so that unpadded arrays cost next to nothing.
    ends = (slice(None, _LEAST_RUN), slice(-_LEAST_RUN, None))
    runs = np.vstack([np.hstack([log_p[:, end], log_q[:, end]]) for end in ends])
    fillers = np.unique(runs[(runs == runs[:, :1]).all(axis=1), 0])
    if len(fillers) != 1:
        return pieces, []
    is_filler = (log_p == fillers[0]) & (log_q == fillers[0])
    if np.ptp(is_filler.sum(axis=1)) == 0 or (is_filler & ~at_either_end(is_filler)).any():
        return pieces, []
    sentence = (
        f"The sequences are padded with {fillers[0]:g}, so {count(int(is_filler.sum()), 'position')} had to be "
        "left out. Pass a mask to say which are real."
    )
    return [piece._replace(mask=~is_filler)], [Notice("padding", sentence)]
