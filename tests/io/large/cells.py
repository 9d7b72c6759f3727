"""What a table holds, in a form that does not depend on how its words are coded."""

import numpy as np

from fdiv.tables.sources.source import Source


def rows_of(table):
    def cells(column):
        values = column.values.astype(float).tolist()
        if column.kind == "text":
            return [None if value != value else column.words[int(value)] for value in values]
        return [
            None if value != value else (column.kind, int(value) + column.origin if column.origin else value)
            for value in values
        ]

    return list(zip(*map(cells, table.columns), strict=True))


def placed_rows(table):
    return list(zip(table.positions.tolist(), rows_of(table), strict=True))


def assert_reads_as(source, table, threads=2):
    """Every way to read the source gives the cells of the table that holds it all."""
    assert isinstance(source, Source)
    assert source.shape == table.shape
    expected = list(enumerate(rows_of(table)))
    sample = source.take(np.arange(1, len(source), 3), threads)
    assert [(each.name, each.kind, each.declared) for each in sample.columns] == [
        (each.name, each.kind, each.declared) for each in table.columns
    ]
    assert placed_rows(sample) == expected[1::3]
    assert source.add_up(placed_rows, sample, threads, "") == expected
    assert [row for batch in source.each(placed_rows, sample, threads, "") for row in batch] == expected
