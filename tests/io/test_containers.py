"""Workbooks, and Parquet with its metadata and its folders."""

import datetime as dt
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from pyarrow import parquet

from fdiv import InputError
from fdiv.io import read_batches
from fdiv.io.files import read_table
from fdiv.io.formats import columnar, parts
from fdiv.io.inputs.folders import list_folder
from fdiv.io.options import ReadOptions
from fdiv.tables.values.frames import as_table
from tests.io.typed import typed

pytestmark = pytest.mark.usefixtures("on_the_command_line")


def read(path, **options):
    return read_table(path, ReadOptions(**options))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_as_people_lay_it_out(tmp_path):
    rows = [
        ["Sales of 2024"],
        [],
        ["day", "at", "wait", "size", "typed", "code"],
        [dt.date(1970, 1, 2), dt.time(0, 1), dt.timedelta(hours=30), 1.234, "1,5", 7],
        [],
        [dt.datetime(1970, 1, 1, 0, 2), dt.time(2), dt.timedelta(seconds=1.5), None, "2", 8],
    ]
    table = read(workbook(tmp_path / "t.xlsx", sales=rows), keys=("code",))
    expected = {"day": [86_400, 120], "at": [60, 7200], "wait": [108_000, 1.5], "size": [1.234, np.nan]}
    np.testing.assert_equal(typed(table), expected | {"typed": [1.5, 2], "code": ["7", "8"]})
    assert table.notes == ("skipped 1 title line", "skipped 1 empty row")


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_stored_number_is_that_number_beside_decimal_commas(options, tmp_path):
    columns = {"size": [1.234, "NA", 2.345], "mixed": [1.234, "2,5", 0.5], "typed": ["1,5", "2", "3"]}
    expected = {"size": [1.234, np.nan, 2.345], "mixed": [1.234, 2.5, 0.5], "typed": [1.5, 2, 3]}
    frame = pd.DataFrame(columns)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for table in (read(tmp_path / "t.xlsx", **options), read(tmp_path / "t.jsonl", **options), as_table(frame, "x")):
        np.testing.assert_equal(typed(table), expected)


def test_totals_and_notes_under_a_sheet(tmp_path):
    rows = [["n", "size", "typed"], [1, 1.234, "1,5"], [2, 2.345, "2"], [3, 3.456, "3"], ["Total", 7.035], []]
    table = read(workbook(tmp_path / "t.xlsx", sales=[*rows, ["Source: our own books"]]))
    assert typed(table) == {"n": [1, 2, 3], "size": [1.234, 2.345, 3.456], "typed": [1.5, 2, 3]}
    assert "1 line of notes" in table.notes[0]


@pytest.mark.parametrize(
    ("epoch", "hours"),
    [(WINDOWS_EPOCH, [1.5, 24, 25.5, 2000]), (WINDOWS_EPOCH, [25, 30.5]), (MAC_EPOCH, [1.5, 24, 25.5, 2000])],
)
def test_durations_of_over_a_day_in_the_format_of_a_clock(epoch, hours, tmp_path):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["taken", "born"])
    for each in hours:
        book.active.append([dt.timedelta(hours=each), dt.date(1904, 5, 6)])
        book.active.cell(book.active.max_row, 1).number_format = "h:mm:ss"
    book.save(tmp_path / "t.xlsx")
    taken, born = read(tmp_path / "t.xlsx").columns
    assert taken.values.tolist() == [3600 * each for each in hours]
    assert (taken.is_duration, born.is_duration) == (True, False)


def test_cells_merged_downwards_hold_for_each_row(tmp_path):
    rows = [[], [None, "Sales by region"], [None, "region", "sales", "n"], [None, "north", 1.5, 1], [None, None, 2, 2]]
    rows += [[None, "south", 3, 3], [], [None, None, 4, 4], [None, None, 5, 5]]
    book = openpyxl.load_workbook(workbook(tmp_path / "t.xlsx", sales=rows))
    for cells in ("B2:D2", "B4:B5", "B6:B8"):
        book["sales"].merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    np.testing.assert_equal(typed(read(tmp_path / "t.xlsx"))["region"], ["north", "north", "south", "south", np.nan])


def test_merged_cells_and_long_times_in_open_document(tmp_path):
    def word(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    def time(text):
        return f'<table:table-cell office:value-type="time" office:time-value="{text}"/>'

    rows = [
        word("region") + word("taken"),
        word("north", 'table:number-rows-spanned="2"') + time("PT01H30M00S"),
        "<table:covered-table-cell/>" + time("PT25H30M00S"),
        word("south") + time("PT125H00M00.5S"),
    ]
    spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><office:body><office:spreadsheet><table:table table:name="a">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert typed(read(tmp_path / "t.ods")) == {
        "region": ["north", "north", "south"],
        "taken": [5400, 91_800, 450_000.5],
    }


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Old=[["a"], [1], [2]], New=[["a"], [3], [4]])
    with pytest.raises(InputError, match=r"'Old', 'New'\. Choose one with --sheet"):
        read(path)
    assert typed(read(path, sheet="new")) == typed(read(path, sheet="3")) == {"a": [3, 4]}
    with pytest.raises(InputError, match="no sheet 'Newer'"):
        read(path, sheet="Newer")


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_units_in_metadata_are_applied(unit, tmp_path):
    frame = pl.DataFrame({"wait": [dt.timedelta(seconds=90)], "at": [dt.datetime(1970, 1, 2)]})
    frame.cast({"wait": pl.Duration(unit), "at": pl.Datetime(unit)}).write_parquet(tmp_path / "t.parquet")
    assert typed(read(tmp_path / "t.parquet")) == {"wait": [90], "at": [86_400]}


@pytest.mark.parametrize("names", [["x", "X", "x.y"], ["x.y", "X", "x"]])
def test_names_keep_their_letter_case(names, tmp_path):
    columns = {"x": [1, 2], "X": [3, 4], "x.y": [5, 6]}
    parquet.write_table(pa.table(columns).select(names), tmp_path / "t.parquet")
    assert typed(read(tmp_path / "t.parquet")) == columns


def test_wide_decimals_and_distant_dates(tmp_path):
    table = pa.table({"a": pa.array([Decimal("1.5")], pa.decimal256(50, 24)), "end": [dt.datetime(9999, 12, 31)]})
    parquet.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert typed(read(tmp_path / "t.parquet")) == {"a": [1.5], "end": [253_402_214_400]}


def test_text_read_as_a_dictionary_is_not_declared(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_WORTH_PACKING", 0)
    monkeypatch.setattr(columnar, "_BATCH_CELLS", 1)
    words = {"n": ["1", "NA", "2.5", None] * 50, "t": ["a"] * 100 + ["b"] * 100, "many": list(map(str, range(200)))}
    parquet.write_table(pa.table(words), tmp_path / "t.parquet", row_group_size=70)
    expected = {"n": [1, np.nan, 2.5, np.nan] * 50, "t": words["t"], "many": list(range(200))}
    np.testing.assert_equal(typed(read(tmp_path / "t.parquet")), expected)


PARTED = {"u": [0.5, 1.5, 2.5, 3.5], "year": [2023, 2023, 2024, 2024], "town": ["a/b", "c d", None, "a/b"]}


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_a_folder_of_parts_is_one_table(library, tmp_path):
    if library == "polars":
        pl.DataFrame(PARTED).write_parquet(tmp_path, partition_by=["year", "town"])
    else:
        parquet.write_to_dataset(pa.table(PARTED), tmp_path, ["year", "town"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "notes.txt").touch()
    table = read(tmp_path)
    np.testing.assert_equal(typed(table), PARTED | {"town": ["a/b", "c d", np.nan, "a/b"]})
    assert table.notes == ("4 files", "left out 'notes.txt'")


def test_parts_that_differ(tmp_path):
    pd.DataFrame({"a": [1], "b": [2]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"c": [4], "a": [0.5]}).to_parquet(tmp_path / "1.parquet")
    np.testing.assert_equal(typed(table := read(tmp_path)), {"a": [1, 0.5], "b": [2, np.nan], "c": [np.nan, 4]})
    assert "'b', 'c' as missing" in table.notes[1]
    pd.DataFrame({"a": ["x"]}).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(InputError, match="hold column 'a' as 'int64', 'double'"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("1.parquet", r"1\.parquet could not be read"), ("k=1/0.csv", "is in a partition"), ("_delta_log/0", "Delta")],
)
def test_no_part_is_passed_over(name, message, tmp_path):
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "0.parquet")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("a\n1\n")
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson", "write_parquet"])
def test_wide_tables(writer, tmp_path, r):
    words = r.choice(["a", "b c"], (10, 1000))
    getattr(pl.DataFrame(words, orient="row"), writer)(tmp_path / "t")
    assert list(typed(read(tmp_path / "t")).values()) == words.T.tolist()


def test_dasks_index_is_left_out(tmp_path):
    pd.DataFrame({"a": [1.5, 2]}).rename_axis("__null_dask_index__").to_parquet(tmp_path / "0.parquet", index=True)
    assert typed(read(tmp_path)) == {"a": [1.5, 2]}


@pytest.mark.parametrize("parts", [1, 2])
def test_polars_categories_with_nulls(parts, tmp_path):
    for part in range(parts):
        pl.DataFrame({"town": pl.Series(["NA", None, "b"], dtype=pl.Categorical)}).write_ipc(tmp_path / f"{part}.arrow")
    np.testing.assert_equal(typed(read(tmp_path)), {"town": ["NA", np.nan, "b"] * parts})


def test_periods_are_dates_whether_or_not_pandas_is_loaded(tmp_path):
    pd.DataFrame({"month": pd.period_range("1970-01", periods=2, freq="M")}).to_parquet(tmp_path / "t.parquet")
    assert typed(read(tmp_path / "t.parquet")) == {"month": [0, 31 * 86_400]}
    pa.unregister_extension_type((kind := parquet.read_schema(tmp_path / "t.parquet").types[0]).extension_name)
    try:
        assert typed(read(tmp_path / "t.parquet")) == {"month": [0, 31 * 86_400]}
    finally:
        pa.register_extension_type(kind)


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc"])
def test_integers_too_wide_for_arrow_are_not_called_damage(writer, tmp_path):
    getattr(pl.DataFrame({"a": pl.Series([1, 2], dtype=pl.Int128)}), writer)(tmp_path / "t")
    with pytest.raises(InputError, match=r"more than 64 bits.* Save such columns as 64-bit numbers"):
        read(tmp_path / "t")


def test_big_endian_arrays(tmp_path):
    np.savez(
        tmp_path / "t.npz", n=np.array([1, 300], ">i4"), v=np.array([[1.5], [2]], ">f8"), t=np.array([*"ab"], ">U1")
    )
    assert typed(read(tmp_path / "t.npz")) == {"n": [1, 300], "v[0]": [1.5, 2], "t": ["a", "b"]}


def test_only_a_spark_streams_committed_parts_are_read(tmp_path):
    (tmp_path / "_spark_metadata").mkdir()
    for part in range(3):
        pd.DataFrame({"a": [part + 0.5]}).to_parquet(tmp_path / f"part {part}.parquet")
    with pytest.raises(InputError, match="lists none of its files"):
        read(tmp_path)
    for log, part in (("9.compact", 0), ("10", 2), (".11.tmp", 1)):
        entry = f'{{"path":"s3a://bucket/out/part%20{part}.parquet","action":"add"}}'
        (tmp_path / "_spark_metadata" / log).write_text(f"v1\n{entry}")
    assert typed(table := read(tmp_path)) == {"a": [0.5, 2.5]}
    assert "left out 1 uncommitted file" in table.notes
    assert list(list_folder(tmp_path, [".parquet"]).paths) == ["part 0", "part 2"]
    batches = read_batches([tmp_path])
    assert [typed(batch) for _, batch in batches] == [{"a": [0.5]}, {"a": [2.5]}]
