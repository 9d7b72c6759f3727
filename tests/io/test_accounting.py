"""Tables are written in many dialects, damaged, and read back. No row may vanish, and no file may cause a crash."""

import contextlib
import csv
import io
import re
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fdiv import InputError
from fdiv.io import files
from fdiv.io.contents import FileContents
from fdiv.io.delimited import by_arrow
from fdiv.io.options import ReadOptions

WORDS = ["red", "dark blue", 'a "b"', "x,y;z", "é|ü", "#3", "two\nlines", "-"]
CELLS = {
    "float": lambda r: f"{r.normal():.4f}",
    "whole": lambda r: str(r.integers(-999, 999)),
    "code": lambda r: str(r.integers(3)),
    "gappy": lambda r: r.choice(["NA", f"{r.random():.2f}"]),
    "day": lambda r: f"2024-{r.integers(1, 13):02}-{r.integers(1, 29):02}",
    "word": lambda r: r.choice(WORDS[:2]),
    "awkward": lambda r: r.choice(WORDS),
}


def read(content, kind="text"):
    return files.table_of(FileContents(content, "t", kind, None), ReadOptions())


def values(table):
    return [[c.words[int(v)] if c.words and v == v else v for v in c.values.tolist()] for c in table.columns]


@st.composite
def written(draw):
    """The lines of a file and its rows. Each row has its number, plus a half, in one of its columns."""
    r = np.random.default_rng(draw(st.integers(0, 10**6)))
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))
    key = draw(st.integers(0, len(kinds)))
    rows = [[CELLS[kind](r) for kind in kinds] for _ in range(draw(st.sampled_from([8, 30, 130])))]
    rows = [[*row[:key], f"{i}.5", *row[key:]] for i, row in enumerate(rows)]
    delimiter, end = draw(st.sampled_from(",;\t| ")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    quoting, tail = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])), draw(st.sampled_from(["", delimiter]))

    def line(cells):
        csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(cells)
        return text.getvalue().removesuffix("\r\n") + tail + end

    top = draw(st.sampled_from([[], ["Results" + end], ["Results" + end, end], ["\ufeff"]]))
    # Under one word, cells set apart by spaces may as well be one column of doses or addresses.
    if draw(st.booleans()) or (delimiter == " " and "Results" in "".join(top)):
        top = [*top, line(f"c{j}" for j in range(len(rows[0])))]
    return top, list(map(line, rows)), rows, key, delimiter, end


@settings(max_examples=100)
@given(written(), st.lists(st.integers(0, 130), max_size=3))
def test_any_dialect_gives_the_cells_that_were_written(file, gaps):
    top, lines, rows, _, _, end = file
    for gap in gaps:
        lines.insert(min(1 + gap, len(lines)), end)
    table = read("".join(top + lines).encode())
    assert table.shape == (len(rows), len(rows[0]))
    assert (f"skipped {len(gaps)} empty row" in str(table.notes)) == bool(gaps)
    for column, found, cells in zip(table.columns, values(table), zip(*rows, strict=True), strict=True):
        if column.kind == "date":
            cells = np.array(cells, "datetime64[s]").astype(float)
        elif column.kind == "numeric":
            cells = [np.nan if cell == "NA" else float(cell) for cell in cells]
        np.testing.assert_equal(found, list(cells))


DAMAGE = {
    "opened": lambda cells, at: [*cells[:at], '"' + cells[at], *cells[at + 1 :]],
    "closed": lambda cells, at: [*cells[:at], cells[at] + '"', *cells[at + 1 :]],
    "bare quote": lambda cells, at: [*cells[:at], '"', *cells[at + 1 :]],
    "one more": lambda cells, at: [*cells, "7"],
    "emptied": lambda cells, at: [*cells[:at], "", *cells[at + 1 :]],
    "cut": lambda cells, at: cells[: at + 1],
}


@settings(max_examples=200)
@given(
    written(),
    st.lists(st.tuples(st.sampled_from(list(DAMAGE)), st.integers(0, 129)), min_size=1, max_size=3),
    st.data(),
)
def test_damage_loses_no_row_unless_an_error_names_a_line(file, damage, data):
    top, lines, rows, key, delimiter, end = file
    at = data.draw(st.sampled_from([j for j in range(len(rows[0])) if j != key]))
    hit = {row % len(rows): how for how, row in damage}
    for row, how in hit.items():
        cells = DAMAGE[how]([re.sub(r"[^\w.-]", "", cell) for cell in rows[row]], at)
        lines[row] = delimiter.join(cells) + end
    content = "".join(top + lines).encode()
    try:
        table = read(content)
    except InputError as error:
        assert re.search(r"line \d+ has|column number \d", str(error))  # noqa: PT017
        return
    skipped = sum(map(int, re.findall(r"(\d+) (?:title line|empty row)", str(table.notes))))
    skipped += "for the header" in str(table.notes)
    titles = sum(line.startswith("Results") for line in top)
    assert len(table) + skipped >= len(rows) + titles
    keys = {float(v) for column in values(table) for v in column if re.fullmatch(r"\d+\.5", str(v))}
    assert keys >= {i + 0.5 for i in range(len(rows)) if i not in hit}


PIECES = [*'",;\t| \n\r#-.', '""', "1", "2.5", "1,5", "NA", "a", "b c", "---", "é", "\ufeff", "2024-01-31", "9" * 19]


def outcome(content):
    try:
        table = read(content)
    except InputError as error:
        return str(error)
    return values(table), table.notes, [(c.name, c.kind, c.fault, c.origin) for c in table.columns]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.none() | written(), st.integers(0, 130))
def test_both_splitters_agree_on_any_text(noise, file, at):
    lines = [*file[0], *file[1][:at], noise, *file[1][at:]] if file else [noise]
    content = "".join(lines).encode()
    with mock.patch.object(by_arrow, "fill_grid", return_value=False):
        careful = outcome(content)
    with mock.patch.object(by_arrow, "_PART_BYTES", 400):
        np.testing.assert_equal(outcome(content), careful)


JSON_PIECES = ['{"a":', '{"A":', ',"b":', ',"a.b":', *"{}[],\n1", "2.5", "null", "true", '"x"', '"\\ud800"', "9" * 30]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(JSON_PIECES), max_size=12).map("".join))
def test_any_json_gives_a_table_or_a_message(noise):
    for content in (noise, f'{{"a":1}}\n{{"a":{noise}}}\n', f'[{{"a":[{noise}]}},{{}}]'):
        outcome(content.encode())


@pytest.mark.parametrize("kind", ["parquet", "arrow", "workbook", "arrays"])
def test_a_damaged_binary_file_gives_a_table_or_a_message(kind, r):
    frame, file = pd.DataFrame({"a": r.normal(size=9), "t": [*"abcabcabc"]}), io.BytesIO()
    savers = {"parquet": frame.to_parquet, "arrow": frame.to_feather, "workbook": frame.to_excel}
    savers.get(kind, lambda file: np.savez(file, a=frame.a))(file)
    whole = np.frombuffer(file.getvalue(), np.uint8)
    assert len(read(whole.tobytes(), kind)) == 9
    for _ in range(60):
        damaged = whole.copy()
        damaged[r.integers(len(whole))] ^= 1 << r.integers(8)
        with contextlib.suppress(InputError):
            read(damaged.tobytes(), kind)
        with pytest.raises(InputError):
            read(whole[: r.integers(1, len(whole) - 30)].tobytes(), kind)
