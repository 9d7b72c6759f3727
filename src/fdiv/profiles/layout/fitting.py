"""Settles a layout on a sample: of one table, to be saved, or of two that are too large to hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, distinct_rows, renumbered
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.medians import MedianResidual
from fdiv.profiles.binning.relations import fit_relations, rows_fitted
from fdiv.profiles.layout.columns import ColumnLayout
from fdiv.profiles.layout.edges import FEWEST_ROWS, Scale
from fdiv.profiles.layout.fields import (
    MOST_BUCKETS,
    aspects_of,
    buckets_for,
    by_aspect,
    may_identify,
    shapes_of,
    without_long_codes,
    without_values,
)
from fdiv.profiles.layout.layout import Layout, Relation, Suspect, typed
from fdiv.profiles.layout.listing import Luck, common_values
from fdiv.profiles.layout.numerals import hashed_as
from fdiv.profiles.layout.roles import partings_of, suspects_of
from fdiv.tables.bookkeeping.contents import DEAD
from fdiv.tables.bookkeeping.dates import TIME
from fdiv.tables.bookkeeping.ids import GROUPS
from fdiv.tables.design.design import Design
from fdiv.tables.design.reading import Declared
from fdiv.tables.meaning.column.aspects import Buckets, Gaps, Pseudonyms
from fdiv.tables.meaning.column.field import EMPTY, Field, value_of
from fdiv.tables.meaning.column.identifiers import present
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.pair import Pair
from fdiv.tables.rows import FeatureMap, Rows
from fdiv.tables.values.table import Table


class Detail(NamedTuple):
    parts: int
    bands: int  # of a number
    in_parts: int  # so many values are counted in each part
    words: int  # and so many words, or numbers, in all
    numbers: int
    letters: int  # the listed words of a column have at most so many together
    fewest_rows: int  # that a listed value has
    is_shared: bool  # it is settled on one table, and may be saved

    @property
    def leading(self) -> int | None:
        """For `common_values`. A list that both samples chose favours neither."""
        return self.in_parts if self.is_shared else None


# These keep a column under 50 kB in a file.
SHARED = Detail(48, 64, 64, 2000, 1000, 30_000, FEWEST_ROWS, is_shared=True)
# Bins are as fine as for rows in memory. A value that comes twice in the sample may be a fault in hundreds of rows.
PRIVATE = Detail(64, 128, 512, 20_000, 20_000, 10**7, 2, is_shared=False)
# The relations learn from at most this share of one table, and count the rest.
_MOST_FITTED = 1 / 3
# Those rows are picked by their values, and so are no fair share of so few kinds of row. The pairs' tables hold those.
_FEW_KINDS_OF_ROW = 64
# A residual has a third as many bins as a column.
_COARSER = 3
# The words that are not listed are hashed into buckets if there are so many.
_MANY_OTHERS = 10
_REASONS = {"groups": GROUPS, "time": TIME}


class _Counted(NamedTuple):
    """A field, before its bins are placed."""

    field: Field
    numbers: Floats = np.empty(0)
    luck: Luck = Luck()


def fit_layout(
    pair: Pair, tables: Sequence[Table], declared: Declared, detail: Detail, rng: np.random.Generator
) -> Layout:
    """`pair` was made from the `tables`, which are two samples, or two halves of one."""
    tables = [_as_read(table, sample, pair.schema) for table, sample in zip(tables, pair.samples, strict=True)]
    suspects = suspects_of(pair, declared) if detail.is_shared else {}
    groups = next((name for name, each in suspects.items() if each.role == "groups"), None)
    parting, if_no_groups = partings_of(pair, tables, suspects, detail.parts)
    keys = np.concatenate([parting.keys(table) for table in tables])
    units = renumbered(keys) if parting.by == "groups" else pair.design.row_units

    counted: list[_Counted] = []
    for field in pair.schema.fields:
        own = field.source or field
        values = np.concatenate([typed([own], table)[:, 0] for table in tables])
        reason = None if field.name in suspects else pair.design.set_aside.get(field.name, field.left_out)
        if reason:
            counted += _set_aside(field, values, reason, detail)
        else:
            # If it is no category, its numbers are ids, and none is listed. Its words are hidden if they look like ids.
            own_units = None if field.name == groups and own.kind == "text" else units
            counted += _compared(field, values, own_units, suspects, detail)
    rows = Rows(np.vstack([typed([each.field for each in counted], table) for table in tables]))

    weights = next((each for each in pair.schema.fields if _is_weights(each, declared, tables[0])), None)
    layout = Layout(
        kinds={str(each.name): _kind(each) for each in pair.schema.fields},
        named=all(table.named for table in tables),
        design=_roles(pair.design, suspects),
        kept=[str(name) for name in declared.keep],
        ignored=[*dict.fromkeys(column.stored_name for column in tables[0].aside), *tables[0].unread],
        suspects=suspects,
        parting=parting,
        if_no_groups=if_no_groups,
        is_dependent=pair.design.timeline is not None or (pair.design.row_units is not None and groups is None),
        weights=weights and without_values(weights),
        columns=[_with_bins(place, each, rows, detail) for place, each in enumerate(counted)],
    )
    return _with_relations(layout, rows, keys, detail, rng)


def _as_read(table: Table, sample: Sample, schema: Schema) -> Table:
    """The rows that were kept, under the schema's names."""
    columns = zip(schema.columns_of(table), schema.fields, strict=True)
    named = replace(table, contents=[column._replace(name=str(field.name)) for column, field in columns])
    return named if sample.kept is None else named.rows(table.name, np.flatnonzero(sample.kept))


def _kind(field: Field) -> str | None:
    """As a table that is read alone holds it."""
    own = field.source or field
    return None if field.left_out == EMPTY else "numeric" if own.encoding else own.kind


def _is_weights(field: Field, declared: Declared, table: Table) -> bool:
    return declared.weights is not None and table.column(str(declared.weights)).name == str(field.name)


def _roles(design: Design, suspects: Mapping[str | int, Suspect]) -> Design:
    """Without its rows, and without what is only suspected."""
    return Design(
        sizes=(0, 0),
        groups=None if design.groups in suspects else design.groups,
        time=design.time,
        set_aside={name: reason for name, reason in design.set_aside.items() if name not in suspects},
        offsets=design.offsets,
        is_declared=design.is_declared,
        are_blocks_inferred=design.timeline is None or design.are_blocks_inferred,
        overrulable=design.overrulable,
        doubts=[doubt for doubt in design.doubts if doubt.column not in suspects],
    )


def _set_aside(field: Field, values: Floats, reason: str, detail: Detail) -> Iterator[_Counted]:
    own = field.source or field
    if field.aspect and not detail.is_shared:
        # The two samples differ in it, and it may list values.
        yield _Counted(field)
    if reason != DEAD:
        aspects = [Gaps()] if reason == EMPTY else aspects_of(own, values)
        yield from (_Counted(by_aspect(own, aspect, reason)) for aspect in aspects)


def _compared(
    field: Field, values: Floats, units: Integers | None, suspects: Mapping[str | int, Suspect], detail: Detail
) -> Iterator[_Counted]:
    own = field.source or field
    suspect = suspects.get(field.name)
    may_be_groups = suspect is not None and suspect.role == "groups"
    if isinstance(field.aspect, Pseudonyms) and not may_be_groups:
        yield _Counted(by_aspect(own, buckets_for(len(np.unique(present(values))))))
    elif detail.is_shared and (isinstance(field.aspect, Pseudonyms) or may_identify(own, values)):
        if own.kind == "text":
            yield from (_Counted(by_aspect(own, each)) for each in (Gaps(), *shapes_of(own, values)))
        if not may_be_groups:
            yield _Counted(by_aspect(own, Buckets(MOST_BUCKETS)))
    elif own.kind == "text":
        yield from _of_words(own, values, units, detail, needs_buckets=not may_be_groups)
    else:
        yield _of_numbers(own, values, units, detail)
    if may_be_groups:
        # Which buckets are filled shows whether two tables have the same values.
        yield _Counted(by_aspect(own, Buckets(MOST_BUCKETS)))
    if suspect:
        yield from _set_aside(own, values, _REASONS[suspect.role], detail)


def _of_words(
    field: Field, codes: Floats, units: Integers | None, detail: Detail, needs_buckets: bool
) -> Iterator[_Counted]:
    listing = common_values(codes, units, detail.words, detail.fewest_rows, detail.leading)
    words = [field.words[code] for code in listing.values.astype(int).tolist()]
    fitting = int(np.searchsorted(np.cumsum([len(word.encode()) for word in words]), detail.letters, "right"))
    if fitting < len(words):
        listing = common_values(codes, units, fitting, detail.fewest_rows, detail.leading)
        words = [field.words[code] for code in listing.values.astype(int).tolist()]
    listed = set(words)
    spellings = {number: word for number, word in field.spellings.items() if word in listed}
    if hashed_as(field).kind == "numeric":
        spellings = {value_of(word): word for word in words}
    own = replace(without_values(field), words=words, spellings=spellings)
    yield _Counted(own, luck=listing.luck)
    if listing.others < _MANY_OTHERS:
        return
    # A word that is too rare to list may still be written as the other new ones are.
    yield from (_Counted(by_aspect(field, each)) for each in shapes_of(field, codes))
    if needs_buckets:
        yield _Counted(by_aspect(field, buckets_for(listing.others + len(words))))


def _of_numbers(field: Field, values: Floats, units: Integers | None, detail: Detail) -> _Counted:
    own = without_values(field)
    counted = values + (field.origin - own.origin)
    listing = common_values(counted, units, detail.numbers, detail.fewest_rows, detail.leading)
    numbers = listing.values
    if detail.is_shared and field.kind != "date":
        numbers = without_long_codes(numbers, own.origin)
    if 0 not in numbers:
        # Whatever loses a number most often puts a 0 in its place.
        numbers = np.insert(numbers, min(len(numbers), detail.in_parts - 1), 0)
    return _Counted(own, numbers, listing.luck)


def _with_bins(place: int, counted: _Counted, rows: Rows, detail: Detail) -> ColumnLayout:
    field = counted.field
    scale_of = Scale.of_seconds if field.kind == "date" else Scale.of
    scale = None if field.kind == "text" else scale_of(rows.typed[:, place], detail.bands)
    in_parts = len(field.words) if field.aspect and field.words else detail.in_parts
    size = len(scale.edges) + 2 if scale else min(in_parts, len(field.words)) + 2
    numbers = counted.numbers
    if scale and field.aspect:
        numbers = common_values(rows.typed[:, place], None, detail.in_parts, detail.fewest_rows).values
    luck = counted.luck if detail.is_shared else Luck()
    column = ColumnLayout(place, field, scale, numbers, in_parts, luck, np.zeros(size, int))
    return replace(column, counts=np.bincount(column.own(rows), minlength=size))


def _with_relations(layout: Layout, rows: Rows, keys: Floats, detail: Detail, rng: np.random.Generator) -> Layout:
    """Fitted to one table, a relation would hold better there than in any other, were its own rows counted."""
    if len(layout.plain) < 2:
        return layout
    fitting = counting = rng.permutation(len(rows))
    if detail.is_shared:
        binned = np.column_stack([rows[layout.columns[place].own] for place in layout.plain])
        if len(distinct_rows(binned.astype(float))[0]) <= _FEW_KINDS_OF_ROW:
            return layout
        layout = replace(layout, fitted_share=min(_MOST_FITTED, rows_fitted(len(layout.plain)) / len(rows)))
        is_fitted = layout.is_fitted(rows, keys)[fitting]
        fitting, counting = fitting[is_fitted], fitting[~is_fitted]
    own = [layout.columns[place].own for place in layout.plain]
    departures, residuals = fit_relations(own, Rows(rows.typed[fitting[: rows_fitted(len(own))]]))

    if detail.is_shared:
        departures = [replace(each, usual=_unless_rare(each.partner, each.usual, -1)) for each in departures]
        residuals = [each._replace(values=_on_listed(each.values)) for each in residuals]

    placing = Rows(rows.typed[counting])
    relations = [Relation((*each.own.columns, *each.partner.columns), each) for each in departures]
    for _, columns, residual in residuals:
        scales = [Scale.of(each, detail.bands // _COARSER) for each in (placing[residual], np.abs(placing[residual]))]
        relations.append(Relation(columns, residual, scales))
    return replace(layout, relations=relations)


def _on_listed(residual: FeatureMap) -> FeatureMap:
    if not isinstance(residual, MedianResidual):
        return residual
    return replace(residual, predicted=_unless_rare(residual.partner, residual.predicted, np.nan))


def _unless_rare(partner: Bins, predicted: np.ndarray, unknown: float) -> np.ndarray:
    """Nothing is predicted for the words that are not listed, which are commoner in any other table."""
    return (
        predicted if partner.is_ordered else np.where(np.arange(partner.size) == partner.size - 2, unknown, predicted)
    )
