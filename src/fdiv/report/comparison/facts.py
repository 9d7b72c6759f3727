"""What the sentences and the tables both read from a comparison's fields."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fdiv._core.results import LEVEL
from fdiv.inference.resampling import RESAMPLES
from fdiv.tables.meaning.column.field import Field
from fdiv.theory.divergence import Divergence

# A column with this share of the difference is worth naming, even if it did not change by itself.
NOTABLE_SHARE = 0.1
# So many rows are cited by their numbers.
CITED_ROWS = 5
# One number of a vector, such as v[3], or one of many columns without names.
_COORDINATE = re.compile(r".*\[\d+\]|\d{2,}")


def is_lower_bound(estimate: dict[str, Any]) -> bool:
    """Whether the true value may be far above that of an `Estimate.to_dict`."""
    is_too_low = any(notice.code == "still-rising" for notice in estimate["warnings"])
    return is_too_low or estimate["method"] == "nn-bound" or estimate["interval"][1] == math.inf


class Facts:
    """The fields of `Comparison.to_dict`, to which `compare_samples` may have added pairs, copying and a verdict.

    Nothing is said to have changed unless the samples differ as a whole.
    """

    def __init__(
        self, fields: dict[str, Any], divergence: Divergence, short_names: Mapping[str, str], columns: Sequence[Field]
    ) -> None:
        self.fields = fields
        self.divergence = divergence
        self._short_names = short_names
        self.names = [self.short_name(name) for name in fields["compared"]]
        self.pairs = fields.get("pairs", [fields])
        self.dates = {str(column.name) for column in columns if column.kind == "date"}
        self.given: list[str] = fields["design"]["given"]
        self.for_the_mix = ", for the same mix" if self.given else ""
        self.differs = bool(fields["pvalue"] <= LEVEL)
        self.changed: list[str] = []
        self.segments: list[dict[str, Any]] = []
        self.shares: dict[str, float] = {}
        if not self.differs:
            return
        self.changed = [name for name, change in fields["changes"].items() if change["pvalue"] <= LEVEL]
        # A threshold on one coordinate of an embedding means nothing to a reader.
        self.segments = [each for each in fields["segments"] if not any(map(_COORDINATE.fullmatch, each["columns"]))]
        total = sum(fields["columns"].values())
        if 0 < total < math.inf:
            self.shares = {name: part / total for name, part in fields["columns"].items()}

    def short_name(self, table: str) -> str:
        return self._short_names.get(table, table)

    def pvalue_in_words(self, pvalue: float) -> str:
        """Such as "p = 0.3". At the least that the test can give, no permutation was as extreme: "p ≤ 0.001"."""
        least = len(self.pairs) / (RESAMPLES + 1)
        # The next possible value is twice the least, so halfway is safe from rounding.
        return f"p {'≤' if pvalue < 1.5 * least else '='} {pvalue:.2g}"
