"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import csv
from datetime import UTC, datetime

import numpy as np
import pytest

from fdiv.io.files import read_table
from fdiv.io.options import ReadOptions
from tests.io.typed import typed

pytestmark = pytest.mark.usefixtures("on_the_command_line")

CLEAN = "size,price\n1.5,1200.25\n2,30\n-0.25,4e-1\n"
VALUES = {"size": [1.5, 2, -0.25], "price": [1200.25, 30, 0.4]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return typed(read_table(path, ReadOptions(**options)), text=False)

    return read


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'size,price\n"1,5","1200,25"\n2,30\n"-0,25","0,4"\n',
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands points": "size;price\n1,5;1.200,25\n2;30\n-0,25;0,4\n",
    "thousands spaces": "size;price\n1,5;1 200,25\n2;30\n-0,25;0,4\n",
    "formatted cells": "size,price\n150%,$1'200.25\n200%,$30\n−25%,$0.40\n",
    "full-width digits": CLEAN.replace("1200.25", "１２００．２５"),
    "units": CLEAN.replace("\n", "\nm,EUR\n", 1),
    "units that are dashes": CLEAN.replace("\n", "\n-,-\n", 1),
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "row of totals": CLEAN + "3.25,1230.65\n",
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Prices of 2024\n\n" + CLEAN,
    "padded title": "Prices,\n,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n") + ",\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas index": ",size,price\n0,1.5,1200.25\n1,2,30\n2,-0.25,0.4\n",
    "numpy header": "# " + CLEAN,
    "spaces between numbers": "# size price\n1.5e+00 1200.25\n2 30\n-0.25 4e-1\n",
    "padded numbers": " size   price\n  1.5 1200.25\n    2      30\n-0.25     0.4\n",
    "text column": 'size,"note",price\n1.5,"a, b",1200.25\n2,"two\nlines",30\n-0.25,#3,0.4\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_gives_the_clean_result(form, read):
    assert read(FORMS[form]) == VALUES


def test_whole_numbers_under_names_set_apart_by_spaces(read):
    assert read("a b\n1 2\n3 4\n") == {"a": [1, 3], "b": [2, 4]}


def test_points_that_can_only_group_thousands(read):
    assert read("a;b\n1.200.000;5\n4.547;3\n")["a"] == [1_200_000, 4547]


def test_codes_and_a_few_doses_are_categories(read):
    assert list(read("n,code,dose\n" + "".join(f"{i},A{i},{5 * (i % 3)} mg\n" for i in range(30)))) == ["n"]


def test_a_name_that_looks_like_a_pattern_is_only_a_name(read):
    read("a\n1\n2\n", name="table1.csv")
    assert read(CLEAN, name="table[1]*.csv") == VALUES


def test_headers_that_are_absent_or_numbers(read):
    assert list(read(CLEAN.split("\n", 1)[1]).values()) == list(VALUES.values())
    assert list(read(CLEAN.replace("size,price", "0,1")).values()) == list(VALUES.values())
    assert list(read("1,5;2,5\n3,5;4,5\n").values()) == [[1.5, 3.5], [2.5, 4.5]]
    assert read("2020,2021\n1,2\n3,4\n", header=True) == {"2020": [1, 3], "2021": [2, 4]}
    assert read("name,2020\nAda,1\nBo,3\n", header=True) == {"2020": [1, 3]}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT00:00:00Z",
        "%Y-%m-%d 02:00:00+02:00",
        "%Y-%m-%d 05:30:00 +0530",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y 00:00",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y/%m/%d",
    ],
)
def test_dates_in_any_spelling(spelling, read):
    days = [datetime(2024, 1, 31, tzinfo=UTC), datetime(2024, 2, 3, tzinfo=UTC)]
    assert read("day\n" + "".join(f'"{day:{spelling}}"\n' for day in days)) == {
        "day": [day.timestamp() for day in days]
    }


def test_times_of_day_and_durations(read):
    table = read('t\n00:30\n1:30:01.5 PM\n12:00 am\n-1 days +23:00:00\n"1 day, 0:00:02"\nP2DT0H1M0S\n')
    assert table["t"] == [1800, 48601.5, 0, -3600, 86402, 172860]


def test_missing_values_and_booleans(read):
    table = read("a,b\n1,TRUE\nNA,false\n?,True\n,yes\n5,\n")
    np.testing.assert_array_equal(table["a"], [1, np.nan, np.nan, np.nan, 5])
    np.testing.assert_array_equal(table["b"], [1, 0, 1, 1, np.nan])


@pytest.mark.parametrize(
    ("content", "message", "remedy", "expected"),
    [
        ('a\n"1,234"\n"5,678"\n', "decimal comma or a comma between thousands", {"decimal": "."}, [1234, 5678]),
        ("a;b\n4.547;5\n912;3\n", "decimal point or a point between thousands", {"decimal": ","}, [4547, 912]),
        ("a\n1,5\n3,5\n", "--delimiter ';'", {"delimiter": ";"}, [1.5, 3.5]),
        ("é,b\n1,2\n3,4\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [1, 3]),
        ("a,b\n1,2\n3,4\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [1, 3]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, message, remedy, expected, read):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert next(iter(read(content, **remedy).values())) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,x\n2,y\0\n", "line 3 has a NUL"),
        ("a,b\n1,2\n3,oops\n5,6\n", "'b' holds numbers, but also 'oops' in data row 2"),
        ("a,b\n1,2\n3,4\n5,6\n7,8,9\n", "line 5 has 3 cells, but the header names 2"),
        ("a,,b\n1,2,3\n", "column number 2 has values but no name"),
        ("a,b\n" + "1,2\n" * 200 + "7,8,9\n", "line 202 has 3 cells"),
        ("a,a\n1,2\n3,4\n", "more than one column named 'a'"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "the day or the month may come first"),
        ("a,b\n2024-01-31,1\n2024-02-01,2\nsoon,3\n", "'soon' in data row 3"),
        ("1.5 2\n" * 200 + "7\n", "line 201 has 1 cell,"),
        ('a,b\n1,"[0.1, 2]"\n2,"[0.3, 4]"\n', "'b' holds lists written as text"),
        ("a\n" + "".join(f"{i}.5 kg\n" for i in range(30)), "'a' holds numbers with a unit"),
        ("a\n" + "".join(f"EUR {i}.50\n" for i in range(30)), "'a' holds numbers with a unit"),
        ("62,03\n56,37\n", "one column with decimal commas"),
    ],
)
def test_a_broken_file_names_the_cause(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_long_cells_are_read_and_the_csv_module_keeps_its_limit(read):
    assert read(f'n,t\n1,"{"a" * 200_000}\nb"\n2,c\n') == {"n": [1, 2]}
    with pytest.raises(csv.Error, match="field limit"):
        next(csv.reader(["a" * 200_000]))


def test_npy_is_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(ValueError, match="not a plain NPY array"):
        read_table(tmp_path / "objects.npy", ReadOptions())
