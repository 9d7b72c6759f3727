"""Says where two samples differ."""

from collections.abc import Callable, Sequence

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Estimate, Explanation
from fdiv.tables.pair import Pair

_TYPICAL_ROWS = 10
_NOTHING = Notice(
    "nothing-to-explain", "The estimate is 0, so no column has a share of it and no row is typical of either sample."
)


def explanation(
    pair: Pair, total: Estimate, find_shares: Callable[[], Floats], scores: Sequence[Floats]
) -> Explanation:
    fields, shares = pair.schema.fields, np.zeros(len(pair.schema.fields))
    if total.value:
        shares[pair.schema.used] = find_shares()
    ranked = [i for i in np.argsort(-shares, kind="stable").tolist() if fields[i].is_listed]
    of_x, of_y = (sample.in_table(part) for sample, part in zip(pair.samples, scores, strict=True))
    # Where every score is 0, any choice of rows would be arbitrary. NaN sorts last.
    most = _TYPICAL_ROWS if total.value and any(part.any() for part in scores) else 0
    typical_x, typical_y = (
        np.argsort(each, kind="stable")[: min(most, n)] for each, n in zip((-of_x, of_y), pair.sizes, strict=True)
    )
    named = {fields[i].name: float(shares[i]) for i in ranked}
    return Explanation(total, named, of_x, of_y, typical_x, typical_y, () if total.value else (_NOTHING,))
