"""The difference between a column's means, from two profiles."""

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.results import Effect
from fdiv.inference.intervals import Noise, noise_of
from fdiv.profiles.comparing.tables import Tables
from fdiv.profiles.effects import Moments, effect_of
from fdiv.tables.design.design import Design


def counted_effect(counts: Tables, place: int, of_parts: Design | None) -> Effect | None:
    """None for text, or if a sample has too few values. `of_parts` is None if the rows are independent."""
    column = counts.layout.columns[place]
    if column.scale is None or column.field.aspect:
        return None
    bins, sides = counts.of(column.own)
    present = np.array([side[:, :-1].sum() for side in sides])
    sums = np.array([each.sums[:, place] for each in counts.censuses]) * counts.scales[:, None]
    if present.min() < 2 or np.isnan(sums).any():
        return None
    means = sums[:, 0] / present
    variances = (sums[:, 1] / present - means**2).clip(min=0)
    is_amount = bins.highs[0] >= 0 and bins.highs[-1] > 1
    moments = Moments(means.tolist(), variances.tolist(), column.scale.centre, column.scale.spread / 2, is_amount)
    if of_parts is None:
        noise = Noise(float((variances / (present - 1)).sum()), float(present.min() - 1))
        return effect_of(column.field, moments, noise, Design((1, 1)))

    middles = (bins.lows / 2 + bins.highs / 2 - column.scale.centre) / column.scale.spread
    of_x, of_y = (_influence(side[:, :-1], middles, each) for side, each in zip(sides, variances, strict=True))
    noise = noise_of(np.concatenate([-of_x, of_y]), np.ones(sum(of_parts.sizes), bool), of_parts)
    return effect_of(column.field, moments, noise, of_parts)


def _influence(table: Floats, middles: Floats, variance: float) -> Floats:
    """Each part's on the mean. Only bins are known by the part, so their middles are stretched to the true variance."""
    shares = table.sum(axis=0) / table.sum()
    centred = middles - shares @ middles
    return table @ centred / table.sum() * np.sqrt(variance / max(shares @ centred**2, 1e-300))
