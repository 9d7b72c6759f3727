"""Short rules that hold the difference for the same mix. Half the rows choose them, and the other half judge them."""

from dataclasses import replace

import numpy as np

from fdiv._core.results import LEVEL, Segment
from fdiv.samples.conditional.fits import ConditionalFits
from fdiv.samples.explaining.segments import choose_rules, choosing_half, largest_first, segment_of
from fdiv.tables.rows import Rows


def segments_for_the_mix(fits: ConditionalFits) -> list[Segment]:
    """Their shares are those of the balanced pair."""
    binned, (pair, owners) = fits.of_balanced.binned, fits.balanced
    chooses = choosing_half(pair, fits.fits.rng())
    training = binned.training.numbers
    rules = choose_rules(binned, training[chooses[training]])
    every = np.arange(len(chooses))
    weights = pair.design.weights(every) * ~chooses
    sides = np.array([pair.design.is_x, ~pair.design.is_x]) * weights
    if not (rules and sides.any(axis=1).all()):
        return []

    rows = Rows(pair.typed.take(every))
    mix = fits.mix.weighted(~chooses)
    found = []
    earlier = np.zeros((len(every), 1))
    for rule in rules:
        places = [owners[bins.columns[0]] for bins in rule]
        meets = np.logical_and.reduce([holds[rows[bins]] for bins, holds in rule.items()])[:, None].astype(float)
        pvalue = len(rules) * mix.test(meets, fits.pair.design, earlier).pvalues[0]
        if set(places) <= set(fits.given) or pvalue > LEVEL / 2:
            continue
        earlier = np.hstack([earlier, meets])
        segment = segment_of(pair, rule, sides @ meets[:, 0], sides.sum(axis=1))
        found.append(replace(segment, columns=tuple(dict.fromkeys(pair.fields[place].name for place in places))))
    return largest_first(found)
