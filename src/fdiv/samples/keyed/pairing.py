"""Takes the key that was declared, or works one out, and pairs a comparison's rows by it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import normalize_name
from fdiv.samples.answers.base import Answers
from fdiv.samples.answers.from_rows import FromRows, any_column
from fdiv.samples.keyed import evidence
from fdiv.samples.keyed.audit import Audit, Privacy
from fdiv.samples.keyed.cells import MISSING, Shared
from fdiv.samples.keyed.key import Key
from fdiv.samples.keyed.matching import Matching
from fdiv.samples.keyed.pairs import Pairs
from fdiv.tables.bookkeeping.contents import is_private
from fdiv.tables.bookkeeping.ids import GROUPS
from fdiv.tables.design.design import KeyName, key_in_words
from fdiv.tables.design.roles import is_name
from fdiv.tables.meaning.column.identifiers import IDENTIFIER
from fdiv.tables.meaning.column.names import Hint, hint, words_in
from fdiv.tables.values.table import Column

# So many columns are tried as the key.
_MOST_CANDIDATES = 4
# A declared key is none if, in both tables, each of its values has over so many rows on average.
_MOST_ROWS_A_KEY = 2
# The random samples of two large tables are enough to go by if they should share so many keys.
_ENOUGH_PAIRS = 50


def pair_rows(answers: Answers, key: Any) -> Pairs | None:
    """`key` is None, True, or a list of names. There is no result if none was given or found, or for a profile."""
    if isinstance(answers, FromRows):
        return _Held(answers).pairs(key)

    from fdiv.samples.answers.from_sample import FromSample

    if not (isinstance(answers, FromSample) and all(source is not None for source in answers.sources)):
        return None
    return _Large(answers).pairs(key)


class _Held:
    def __init__(self, rows: FromRows) -> None:
        self.rows = rows
        self.tables = rows.tables
        schema = rows.pair.schema
        by_field = zip(schema.fields, *map(schema.columns_of, self.tables), strict=True)
        self.columns: dict[str | int, Sequence[Column]] = {field.name: both for field, *both in by_field}

    def pairs(self, declared: Any) -> Pairs | None:
        if declared is None:
            found = next(filter(None, map(self.inferred, self.candidates())), None)
        else:
            key = self.key([] if declared is True else [self._declared(name) for name in declared])
            _check_is_key(Matching.of(key, self.tables))
            found = self.counted(key)
        return None if found is None else replace(found, uncompared=self._uncompared(found.key))

    def counted(self, key: Key) -> Pairs:
        return Audit(Matching.of(key, self.tables), self.privacy(key)).pairs()

    def inferred(self, keys: Sequence[Key]) -> Pairs | None:
        """From candidates that are as likely as each other."""
        tried = [Matching.of(key, self.tables) for key in keys]
        shared = [each for each in tried if _shares_keys(each)]
        found = next((each for each in shared if evidence.cells_agree(each, self.tables)), None)
        found = found or next(filter(evidence.rows_moved, shared), None)
        return None if found is None else Audit(found, self.privacy(found.key)).pairs()

    def candidates(self) -> Iterator[list[Key]]:
        """By their names, the likeliest first. A column that the user gave another role is none."""
        declared = self.rows.declared
        roles = [declared.groups, declared.time, declared.weights]
        taken = {self.tables[0].column(str(name)).name for name in roles if is_name(name)}
        if self.rows.target is not None:
            taken.add(self.columns[self.rows.target][0].name)
        names = [name for name, both in self.columns.items() if any(map(evidence.may_be_key, both))]
        names = [name for name in names if self.columns[name][0].name not in taken and self._may_be_id(name)]
        for _, alike in groupby(sorted(names, key=_rank)[:_MOST_CANDIDATES], _rank):
            yield [self.key([self._shared[name]]) for name in alike]

    def key(self, columns: Sequence[Shared]) -> Key:
        compared = [each for name, each in self._shared.items() if not self._is_row_number(name)]
        return Key.of(columns, compared, self.tables)

    def privacy(self, key: Key) -> Privacy:
        design, show = self.rows.design, self.rows.declared.show
        private = {name for name, reason in design.set_aside.items() if reason in (IDENTIFIER, GROUPS)}
        private |= {field.name for field in self.rows.fields if field.source and field.source.kind != "date"}
        private |= {name for name, both in self.columns.items() if any(is_private(name, each) for each in both)}
        # The parts of a key, such as a shop and a day, are each as public as any other column.
        private |= {each.name for each in key.columns if len(key.columns) == 1 or each.name not in self.columns}
        if show is not None:
            shown = any_column(self.tables[0], show).name
            private -= {each.name for each in (*key.columns, *key.others) if each.stored[0] == shown}
        return Privacy(private, show)

    @cached_property
    def _shared(self) -> dict[str | int, Shared]:
        return {name: Shared.of(name, both, self.tables) for name, both in self.columns.items()}

    def _may_be_id(self, name: str | int) -> bool:
        """An amount in cents may never repeat either, and a row's number says only where it stands."""
        if evidence.is_named_as_index(name):
            return False
        is_text = self.columns[name][0].kind == "text"
        return is_text or name in self.rows.design.set_aside or hint(name) is not Hint.ATTRIBUTE

    def _uncompared(self, key: KeyName) -> list[str]:
        """A column that is gone has lost all its cells. One that is new had none, and a key may be stored any way."""
        change = self.rows.schema_change
        excused = {normalize_name(str(name)) for name in (*change.extra, *(key if isinstance(key, tuple) else [key]))}
        return [name for name in change.left_out if normalize_name(name) not in excused]

    def _is_row_number(self, name: str | int) -> bool:
        """Rows that were sorted and numbered again are still the same rows."""
        is_index = evidence.is_named_as_index(name) and name in self.rows.design.set_aside
        return is_index and any(map(evidence.counts_rows, self.columns[name], self.tables))

    def _declared(self, name: str | int) -> Shared:
        """It may be a column that is not compared."""
        both = [any_column(table, name) for table in self.tables]
        known = [each for each in self._shared.values() if each.stored[0] == both[0].name]
        return known[0] if known else Shared.of(both[0].name, both, self.tables)


class _Large(_Held):
    """Its `tables` are random samples of the sources."""

    def __init__(self, answers: Any) -> None:
        from fdiv.samples.keyed.large import LargePair

        super().__init__(answers.rows)
        self._pair = LargePair(answers.sources, self.tables, self.rows.fits.hardware.threads)
        self._has_same_counts = any(notice.code == "same-rows" for notice in answers.counts.notices)

    def inferred(self, keys: Sequence[Key]) -> Pairs | None:
        found = next(filter(self._seems_key, keys), None)
        # Only the sums can show rows under other keys. They take a pass, so the columns' counts must agree first.
        key = found or (keys[0] if self._has_same_counts else None)
        if key is None:
            return None
        matching, sampling = self._pair.drawn(key)
        if not ((found or sampling.all_moved) and _shares_keys(matching)):
            return None
        return Audit(matching, self.privacy(key), sampling).pairs()

    def counted(self, key: Key) -> Pairs:
        matching, sampling = self._pair.drawn(key)
        return Audit(matching, self.privacy(key), sampling).pairs()

    def _seems_key(self, key: Key) -> bool:
        sources = self._pair.sources
        expected = len(self.tables[0]) * len(self.tables[1]) / max(map(len, sources))
        matching = Matching.of(key, self.tables) if expected >= _ENOUGH_PAIRS else self._pair.same_keys(key)
        # Half allows for chance. The counts of all the keys have the last word.
        if expected >= _ENOUGH_PAIRS and evidence.shared_keys(matching) < evidence.SHARED_KEYS * expected / 2:
            return False
        runs = [each.take(np.arange(min(len(each), evidence.EXAMINED_ROWS)), self._pair.threads) for each in sources]
        return evidence.cells_agree(matching, runs)


def _shares_keys(matching: Matching) -> bool:
    fewest = min(matching.count_keys(side) for side in (0, 1))
    is_unique = any(evidence.is_unique(matching, side) for side in (0, 1))
    return is_unique and evidence.shared_keys(matching) >= evidence.SHARED_KEYS * fewest > 0


def _rank(name: str | int) -> int:
    """An id, then an order's number or an address, then any other column."""
    if words_in(name)[-1:] in (("id",), ("uuid",), ("guid",), ("key",)):
        return 0
    return 1 if hint(name) in (Hint.ID, Hint.PERSON) else 2


def _check_is_key(matching: Matching) -> None:
    name = key_in_words(matching.key.name)
    rows = [np.count_nonzero(own != MISSING) for own in matching.keys]
    if not any(rows):
        raise InputError(f"{option('key')} names {name}, which has no values.")
    if all(own >= _MOST_ROWS_A_KEY * matching.count_keys(side) for side, own in enumerate(rows)):
        raise InputError(
            f"{option('key')} must tell the rows apart, but {rows[0]:,} rows of {matching.tables[0].name} have only "
            f"{round(matching.count_keys(0)):,} values of {name}. List all the columns that make up the key; or, if "
            f"rows with one value only belong together, use {option('groups')}."
        )
