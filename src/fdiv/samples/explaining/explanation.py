"""Each column's share of a difference, and the rows that most mark each sample."""

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Estimate, Explanation
from fdiv.tables.pair import Pair

TYPICAL_ROWS = 10
_NOTHING = Notice(
    "nothing-to-explain", "The estimate is 0, so no column has a share of it and no row is typical of either sample."
)


def explanation(pair: Pair, total: Estimate, of_compared: Floats | None, scores: Floats) -> Explanation:
    """`of_compared` has a share for each compared column, unless the total is 0. `scores` are for all the rows."""
    fields = pair.schema.fields
    shares = np.zeros(len(fields))
    if of_compared is not None:
        shares[pair.schema.used] = of_compared
    largest_first = np.argsort(-shares, kind="stable").tolist()
    by_name = {fields[index].name: float(shares[index]) for index in largest_first if fields[index].is_listed}

    of_x, of_y = (sample.in_table(scores[rows]) for sample, rows in zip(pair.samples, pair.rows, strict=True))
    # Where every score is 0, any choice of rows would be arbitrary. NaN sorts last.
    most = TYPICAL_ROWS if total.value and scores.any() else 0
    typical_x = np.argsort(-of_x, kind="stable")[: min(most, pair.sizes[0])]
    typical_y = np.argsort(of_y, kind="stable")[: min(most, pair.sizes[1])]
    return Explanation(total, by_name, of_x, of_y, typical_x, typical_y, () if total.value else (_NOTHING,))
