"""Importance weights, under which x looks like y."""

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv.methods.classifier import ClassifierFit
from fdiv.ratio.reach import beyond_reach

# They earn a notice if they cannot stand for this share of y, or leave this share of x's rows in effect.
_UNREACHED, _EFFECTIVE = 0.02, 0.05


def importance_weights(fit: ClassifierFit) -> tuple[Floats, list[Notice]]:
    """For each row of x's table."""
    x, y = fit.pair.samples
    rows = fit.pair.rows[0]
    weights = np.exp(-fit.held_out[rows]) * fit.pair.design.weights(rows)
    weights /= weights.mean()

    notices = []
    unreached = beyond_reach(fit.scores)[0]
    effective = 1 / np.mean(weights**2)
    if unreached > _UNREACHED:
        why = f"{unreached:.0%} of {y.name} lies where {x.name} has almost no rows, and no weights can stand for that"
        notices.append(Notice("little-overlap", f"{why}. Compare only the part that both cover."))
    elif effective < _EFFECTIVE:
        why = f"The weights leave in effect only {effective * len(x):,.0f} of the {len(x):,} rows of {x.name}"
        notices.append(Notice("few-rows", f"{why}, so weighted averages will be noisy. Compare fewer columns."))
    return np.nan_to_num(x.in_table(weights)), notices
