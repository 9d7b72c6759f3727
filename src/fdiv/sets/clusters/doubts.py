"""The notices on a clustering."""

import numpy as np

from fdiv._core.arrays import Booleans
from fdiv._core.notices import Notice
from fdiv._core.text import count, first_few
from fdiv.sets.spectral.counting import DECISIVE
from fdiv.tables.values.table import Table

# Below this relative eigengap the cut is one of many that are about as good.
_FAINT_GAP = 0.02


def cut_notices(found: int, asked: int | None, sets: int, eigengap: float, why_none: str | None) -> list[Notice]:
    """`found` and `asked` are numbers of clusters."""
    if why_none:
        outcome = "Treat these clusters as arbitrary" if asked else "All sets were put in one cluster"
        return [Notice("no-structure", f"There is no cluster structure: {why_none}. {outcome}.")]
    if asked and found < asked:
        return [Notice("fewer-clusters", f"Only {found} of the {asked} clusters exist: the other sets are identical.")]
    if 1 < found < sets and eigengap < _FAINT_GAP:
        sentence = f"The sets do not fall clearly into {found} clusters: the relative eigengap is only {eigengap:.3f}."
        remedy = "Try another number of clusters, or let it be chosen." if asked else "Try another number of clusters."
        return [Notice("unclear-clusters", f"{sentence} {remedy}")]
    mostly_pairs = found > 3 and sets / found < 3
    if not asked and mostly_pairs and eigengap < DECISIVE:
        sentence = f"{found} clusters were chosen for only {sets} sets, so they may be pairs within larger groups."
        return [Notice("unclear-clusters", f"{sentence} Give the number of clusters if you know it.")]
    return []


def odd_set_notices(is_odd: Booleans, samples: list[Table] | None) -> list[Notice]:
    """Without samples, the sets are the rows of a precomputed matrix."""
    names = [samples[i].name if samples else f"row {i}" for i in np.flatnonzero(is_odd).tolist()]
    if not names:
        return []
    verb = "resembles" if len(names) == 1 else "resemble"
    sentence = (
        f"{count(len(names), 'set')} {verb} no others, so the cluster given means little: "
        f"{first_few(names, 5)}. Look for a fault, or for a kind of set that is rare or new."
    )
    return [Notice("odd-sets", sentence)]
