"""Averages a run over every order of the points tied at its deciding distance."""

from fdiv._core.arrays import Floats
from fdiv._runtime.compiler import kernel

# Below this a probability no longer changes a float64 histogram.
_NEGLIGIBLE = 1e-20


@kernel
def spread_run(histogram: Floats, mass: float, before: int, tied: int, ending: int, ending_before: int) -> int:
    """Add one point's run to a histogram, and return the longest length that it touched.

    The run has `before` points for certain. Then `tied` points that would lengthen it and `ending` points that
    would end it lie at one distance, so it grows by at least j with probability C(tied, j)/C(tied + ending, j).
    If `ending_before` of the latter are nearer still, the run is empty.
    """
    if ending_before:
        histogram[0] += mass
        return 0
    extra = 0
    reached = 1.0
    while True:
        histogram[before + extra] += mass * reached * ending / (tied + ending - extra)
        reached *= (tied - extra) / (tied + ending - extra)
        if reached < _NEGLIGIBLE:
            return before + extra
        extra += 1
