"""Says which columns mark each cluster."""

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.sets.sketching.views import Sketched

# A mark is a difference of this many standard deviations between sets, which is a large effect by Cohen's d, and of
# this many standard errors, which chance seldom reaches.
_LEAST_EFFECT = 1.0
_LEAST_STANDARD_ERRORS = 3.0
# More would not fit a line of the table of clusters.
_MOST_MARKS = 3
# In units of a column's pooled spread. They keep logarithms and ratios finite where sets do not vary.
_SPREAD_OFFSET = 0.01
_EFFECT_OFFSET = 1e-3


def marks(sketched: Sketched, labels: Integers) -> list[dict[str | int, str]]:
    """For each cluster, the columns in which its sets most differ from the rest, and how."""
    if labels.max() == 0:
        return [{}]
    features, columns, words = _features(sketched)
    found = []
    for cluster in range(labels.max() + 1):
        inside = features[labels == cluster]
        outside = features[labels != cluster]
        spread = np.sqrt((inside.var(axis=0) + outside.var(axis=0)) / 2)
        effects = (inside.mean(axis=0) - outside.mean(axis=0)) / (spread + _EFFECT_OFFSET)
        least = max(_LEAST_EFFECT, _LEAST_STANDARD_ERRORS * np.sqrt(1 / len(inside) + 1 / len(outside)))

        of_cluster: dict[str | int, str] = {}
        for feature in np.argsort(-np.abs(effects), kind="stable"):
            if abs(effects[feature]) > least and len(of_cluster) < _MOST_MARKS:
                if_less, if_more = words[feature]
                of_cluster.setdefault(columns[feature], if_more if effects[feature] > 0 else if_less)
        found.append(of_cluster)
    return found


def _features(sketched: Sketched) -> tuple[Floats, list[str | int], list[tuple[str, str]]]:
    """Each set's means and log spreads; and for each of those, its column and the words for less and for more."""
    point_map = sketched.sketcher.point_map
    moments = sketched.fitted.moments
    fields = [point_map.schema.fields[index] for index in point_map.schema.used]
    columns = [fields[owner].name for owner in point_map.encoder.owners]
    values = point_map.encoder.indicated(fields)

    mean_words = [("low", "high") if value is None else (f"seldom {value}", f"often {value}") for value in values]
    spread_words = [("narrow", "wide")] * len(values)
    # An indicator's spread only repeats its mean.
    is_number = [value is None for value in values]
    log_spreads = np.where(is_number, np.log(moments.spreads + _SPREAD_OFFSET), 0.0)
    return np.hstack([moments.means, log_spreads]), columns + columns, mean_words + spread_words
