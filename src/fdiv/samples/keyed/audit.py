"""Counts what happened to paired rows, and words each fault."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Integers
from fdiv.samples.answers.from_rows import any_column
from fdiv.samples.explaining.conditions import column_in_words
from fdiv.samples.keyed.cells import MISSING, Cells, Shared
from fdiv.samples.keyed.edits import PLAIN, Edit, find_edits
from fdiv.samples.keyed.matching import Matching, count_in, match
from fdiv.samples.keyed.pairs import Fault, Pairs
from fdiv.samples.keyed.where import Locator
from fdiv.tables.meaning.column.formatting import cells_in_words

# A fault cites so many rows.
_CITED_ROWS = 3
# The most changed columns are explained, up to so many. The rest, as of an embedding, are only counted.
_EXPLAINED_COLUMNS = 12
# Rows have moved to other keys if this share of those that differ are one of a kind, and found elsewhere.
_MOVED_SHARE = 0.5
# So many faulty rows next to each other are a stretch, and no accident.
_FEWEST_IN_STRETCH = 5
# An edit that was made wherever it could show is "in every row" if it could in this share of them.
_EVERY_ROW = 0.9
# A count from a sample is taken to be at most so many standard errors too low, which fails about once in 700.
_STANDARD_ERRORS = 3


class Privacy(NamedTuple):
    private: Collection[str | int]  # the columns whose values no sentence may hold
    show: str | int | None


class Coverage(NamedTuple):
    """How much of two large tables was looked at, where it may hold a kind of fault."""

    fraction: float = 1.0  # of those rows, drawn at random
    skipped: int = 0  # rows that could not be drawn


class Sampling(NamedTuple):
    """How the rows that were paired were drawn from two large tables."""

    coverage: Mapping[str, Coverage]  # for "lost", "added", "repeated" and "changed"
    all_moved: bool  # the whole tables hold the same rows under other keys, which no sample of the keys can show


class Audit:
    def __init__(self, matching: Matching, privacy: Privacy, sampling: Sampling | None = None) -> None:
        self._matching = matching
        self._privacy = privacy
        self._sampling = sampling
        self._weights = matching.weights[0][matching.rows[0]]
        key = matching.key
        public = [each for each in dict.fromkeys([*key.columns, *key.others]) if each.name not in privacy.private]
        self._locators = [Locator(public, matching.tables[side], side, matching.weights[side]) for side in (0, 1)]

    def pairs(self) -> Pairs:
        coverage, all_moved = self._sampling or Sampling({}, all_moved=False)
        matching = self._matching
        (in_x, of_x_in_y), (in_y, of_y_in_x) = matching.copies
        has_key = [own != MISSING for own in matching.keys]
        lost, added = has_key[0] & (of_x_in_y == 0), has_key[1] & (of_y_in_x == 0)
        repeated = [has_key[0] & (in_x > of_x_in_y) & ~lost, has_key[1] & (in_y > np.maximum(of_y_in_x, 1))]
        keyless = [~has_key[side] & ~matching.is_paired(side) for side in (0, 1)]
        moved = self._differing[0] if all_moved else self._moved()

        faults = [
            *self._of_rows("lost", "lost", 0, lost),
            *self._of_rows("added", "added", 1, added),
            *self._of_rows("repeated", "repeated", 1, repeated[1], is_once=True),
            *self._of_rows("repeated", "repeated more often in the first table", 0, repeated[0], is_once=True),
            *self._of_rows("keyless", "without a key in the first table", 0, keyless[0]),
            *self._of_rows("keyless", "without a key", 1, keyless[1]),
            *self._of_rows("moved", "the same rows under other keys", 0, moved),
            *self._of_cells(~moved[matching.rows[0]]),
        ]
        repeats = matching.count_keys(0, repeated[0]) + matching.count_keys(1, repeated[1])
        rows, paired = max(1.0, matching.weights[0].sum()), max(1.0, self._weights.sum())
        sizes = {
            "lost": (self._size(0, lost | keyless[0]), rows),
            "added": (self._size(1, added | keyless[1]), rows),
            "repeated": (repeats, rows),
            "changed": (self._weights[self._is_changed].sum(), paired),
        }
        changed = {cells.shared.name: float(self._weights[own].sum() / paired) for cells, own in self._changed}
        return Pairs(
            key=matching.key.name,
            paired=round(self._weights.sum()),
            lost=round(matching.count_keys(0, lost)),
            added=round(matching.count_keys(1, added)),
            repeated=round(repeats),
            keyless=(round(self._size(0, keyless[0])), round(self._size(1, keyless[1]))),
            moved=round(self._size(0, moved)),
            changed=changed,
            faults=faults,
            estimated=tuple(kind for kind, own in coverage.items() if own != Coverage()),
            _shares={
                kind: (float(size / total), float(_at_most(size, coverage.get(kind, Coverage())) / total))
                for kind, (size, total) in sizes.items()
            },
        )

    @cached_property
    def _changed(self) -> list[tuple[Cells, Booleans]]:
        """The columns in which any cell changed, the most changed first, and in which pairs."""
        matching = self._matching
        found = ((cells, matching.paired(cells).changed()) for cells in matching.cells if len(self._weights))
        return sorted((each for each in found if each[1].any()), key=lambda each: -self._weights[each[1]].sum())

    @cached_property
    def _is_changed(self) -> Booleans:
        return np.logical_or.reduce([np.zeros(len(self._weights), bool), *(own for _, own in self._changed)])

    @cached_property
    def _differing(self) -> list[Booleans]:
        """The rows that the other table does not hold under their key."""
        found = [np.ones(len(table), bool) for table in self._matching.tables]
        for own, rows in zip(found, self._matching.rows, strict=True):
            own[rows[~self._is_changed]] = False
        return found

    def _moved(self) -> Booleans:
        matching = self._matching
        moved = np.zeros(len(matching.tables[0]), bool)
        sides = zip(self._differing, matching.keys, strict=True)
        x, y = (np.flatnonzero(differs & (keys != MISSING)) for differs, keys in sides)
        if not (len(x) and len(y)):
            return moved
        contents = matching.contents
        found = x[match(contents[0][x], contents[1][y])[0]]
        # Rows with few values are found elsewhere by chance.
        is_lone = (count_in(contents[0][found], contents[0]) == 1) & (count_in(contents[0][found], contents[1]) == 1)
        moved[found] = np.count_nonzero(is_lone) >= _MOVED_SHARE * min(len(x), len(y))
        return moved

    def _size(self, side: int, is_counted: Booleans) -> float:
        return float(self._matching.weights[side][is_counted].sum())

    def _of_rows(self, kind: str, words: str, side: int, is_faulty: Booleans, is_once: bool = False) -> Iterator[Fault]:
        """With `is_once`, each key counts as one row."""
        if not is_faulty.any():
            return
        matching = self._matching
        is_counted = np.ones(len(is_faulty), bool)
        if is_once:
            is_counted = np.isin(np.arange(len(is_faulty)), np.unique(matching.keys[side], return_index=True)[1])
        rows, sound = np.flatnonzero(is_faulty & is_counted), np.flatnonzero(~is_faulty & is_counted)
        size = self._size(side, is_faulty & is_counted)
        where = self._where(side, rows, sound) if len(sound) else ""
        share = size / max(1.0, matching.weights[0].sum())
        yield Fault(kind, None, f"{words} {where}".strip(), round(size), share, side, *self._cited(side, rows))

    def _of_cells(self, is_in_place: Booleans) -> Iterator[Fault]:
        """The cells of rows that moved have changed only because they are paired with another's."""
        in_place = [(whole, changed & is_in_place) for whole, changed in self._changed if (changed & is_in_place).any()]
        explained = [self._matching.paired(whole) for whole, _ in in_place[:_EXPLAINED_COLUMNS]]
        for cells, (_, changed) in zip(explained, in_place, strict=False):
            others = [each for each in explained if each is not cells]
            for edit in find_edits(cells, changed, cells.shared.name in self._privacy.private, others):
                words = f"{edit.words} {self._where_edited(edit, is_in_place)}"
                yield self._of_column(cells.shared, words, edit.explains)
        for whole, changed in in_place[_EXPLAINED_COLUMNS:]:
            yield self._of_column(whole.shared, PLAIN, changed)

    def _of_column(self, shared: Shared, words: str, is_faulty: Booleans) -> Fault:
        x, y = self._matching.tables
        in_x, in_y = (rows[is_faulty][:_CITED_ROWS] for rows in self._matching.rows)
        rows, texts = self._cited(0, in_x)
        if texts and any_column(x, str(self._privacy.show)).name == shared.stored[0]:
            after = cells_in_words(shared.column(y, 1), in_y)
            texts = [f"{old} → {new}" for old, new in zip(texts, after, strict=True)]
        summary = f"{column_in_words(shared.name)} {words}".strip()
        size = float(self._weights[is_faulty].sum())
        return Fault("changed", str(shared.name), summary, round(size), size / self._weights.sum(), 0, rows, texts)

    def _where_edited(self, edit: Edit, is_in_place: Booleans) -> str:
        in_x = self._matching.rows[0]
        sound = in_x[edit.could_show & ~edit.explains & is_in_place]
        if len(sound):
            return self._where(0, in_x[edit.explains], sound)
        # A factor leaves 0 as it is, and a cut a short word.
        return "in every row" if edit.explains.sum() >= _EVERY_ROW * is_in_place.sum() else ""

    def _where(self, side: int, faulty: Integers, sound: Integers) -> str:
        rule = self._locators[side].where(faulty, sound)
        is_stretch = len(faulty) >= _FEWEST_IN_STRETCH and not ((sound > faulty[0]) & (sound < faulty[-1])).any()
        if not is_stretch or self._sampling or (rule and rule.startswith("where")):
            return rule or ""
        first, last = self._matching.tables[side].file_rows(faulty[[0, -1]]) + 1
        return f"in data rows {first:,} to {last:,}"

    def _cited(self, side: int, rows: Integers) -> tuple[list[int], list[str]]:
        table, show = self._matching.tables[side], self._privacy.show
        rows = rows[:_CITED_ROWS]
        return table.file_rows(rows).tolist(), [] if show is None else cells_in_words(any_column(table, show), rows)


def _at_most(size: float, coverage: Coverage) -> float:
    """By the score interval for a Poisson count."""
    if coverage.fraction == 1:
        return size + coverage.skipped
    half = _STANDARD_ERRORS / 2
    return (half + (size * coverage.fraction + half**2) ** 0.5) ** 2 / coverage.fraction + coverage.skipped
