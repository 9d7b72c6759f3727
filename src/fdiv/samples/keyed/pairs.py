"""The result of pairing rows by a key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fdiv._core.text import count, first_few, named
from fdiv.tables.design.design import KeyName, key_in_words, plain_key

# A sentence names so many columns.
_LISTED = 4


class Fault(NamedTuple):
    """One thing that happened to some rows."""

    kind: str  # "lost", "added", "repeated", "keyless", "moved" or "changed"
    column: str | None
    summary: str
    size: int  # in rows
    share: float  # of the rows of x; or of the paired rows, if cells changed
    table: int  # 0 if `rows` are those of x, and 1 if of y
    rows: list[int]  # the first few, from 0
    texts: list[str]  # their values in the column `show`


@dataclass(frozen=True, repr=False)
class Pairs:
    """The rows of x and y, paired by a key. Printed, it says what happened to them.

    Attributes:
        key: The column, a tuple of several, or True for the order of the rows.
        paired: How many rows of x have their own in y.
        lost: How many keys only x has.
        added: How many only y has.
        repeated: How many have several rows in one table, and fewer in the other.
        keyless: How many rows of x, and of y, have no key and no equal in the other table.
        moved: How many rows of x are in y under another key.
        changed: For each column in which any did, the share of its paired cells that changed, the largest first.
        uncompared: The columns of x that y lacks, or holds as another type.
        faults: Each has a `summary`, such as "ts +5 h in every row", a `size` in rows, and the first few `rows`.
        estimated: Which of "lost", "added", "repeated" and "changed" come from a sample of a large table's keys.

    Examples:
        >>> import numpy as np, pandas as pd, fdiv
        >>> x = pd.DataFrame({"id": range(100), "price": np.random.default_rng(0).integers(1, 900, 100)})
        >>> pairs = fdiv.compare(x, x.assign(price=100 * x.price)[:90]).pairs
        >>> pairs.key, pairs.lost, pairs.changed, pairs.faults[-1].summary
        ('id', 10, {'price': 1.0}, 'price ×100 in every row')
    """

    key: KeyName
    paired: int
    lost: int
    added: int
    repeated: int
    keyless: tuple[int, int]
    moved: int
    changed: Mapping[str | int, float]
    faults: Sequence[Fault]
    uncompared: Sequence[str] = ()
    estimated: tuple[str, ...] = ()
    # What the gates read. For each of the four kinds, its share of the rows, and the most that this may be.
    _shares: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def are_same(self) -> bool:
        """Whether the tables surely hold the same rows, in whatever order."""
        return not (self.uncompared or any(most for _, most in self._shares.values()))

    @property
    def summary(self) -> str:
        """One sentence."""
        by = f"Paired by {key_in_words(self.key)}"
        if self.are_same:
            return f"{by}, the tables hold the same {count(self.paired, 'row')}."
        keys = {"lost": self.lost, "added": self.added, "repeated": self.repeated}
        parts = [f"{self._about(kind)}{_were(number, 'key')} {kind}" for kind, number in keys.items() if number]
        if any(self.keyless):
            parts.append(f"{self._about('lost')}{_were(sum(self.keyless), 'row')} left over with no key")
        if self.moved:
            parts.append(f"{self._about('changed')}{_were(self.moved, 'row')} the same but for the key")
        if columns := dict.fromkeys(each.column for each in self.faults if each.column is not None):
            rows = round(self._shares["changed"][0] * self.paired)
            names = first_few([*map(named, columns)], _LISTED)
            parts.append(f"{names} changed in {self._about('changed')}{rows:,} of {count(self.paired, 'row')}")
        if self.uncompared:
            names = first_few([*map(named, self.uncompared)], _LISTED)
            parts.append(f"{names} could not be compared{'' if parts else ', and no other change was found'}")
        if not parts:
            return f"{by}, nothing changed in a sample of the keys. The rest are stored differently, so some may have."
        sampled = " The tables are too large to hold, so a sample of the keys was used." if self.estimated else ""
        return f"{by}, {'; '.join(parts)}.{sampled}"

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values. Rows are counted from 1."""
        return {
            "key": plain_key(self.key),
            **{name: getattr(self, name) for name in ("paired", "lost", "added", "repeated", "moved")},
            "keyless": list(self.keyless),
            "changed": {str(name): share for name, share in self.changed.items()},
            "uncompared": list(self.uncompared),
            "faults": [each._replace(rows=[1 + row for row in each.rows])._asdict() for each in self.faults],
            "shares": {kind: share for kind, (share, _) in self._shares.items()},
            "upper": {kind: most for kind, (_, most) in self._shares.items()},
            "estimated": list(self.estimated),
            "same": self.are_same,
            "summary": self.summary,
        }

    def __str__(self) -> str:
        return "\n".join([self.summary, *(f"  {each.summary} ({count(each.size, 'row')})" for each in self.faults)])

    def __repr__(self) -> str:
        return f"Pairs({self.summary})"

    def _about(self, kind: str) -> str:
        return "about " if kind in self.estimated else ""


def _were(number: int, noun: str) -> str:
    return f"{count(number, noun)} {'was' if number == 1 else 'were'}"
