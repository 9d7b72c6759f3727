"""A row that may be data is read as data, and whatever else a file holds is named."""

import pytest

from fdiv import InputError
from fdiv.io.files import read_table
from fdiv.io.options import ReadOptions
from tests.io.typed import typed

pytestmark = pytest.mark.usefixtures("on_the_command_line")


def rows(template, count=30):
    """`i` counts the rows, and `k` is a, b or c in turn."""
    return "".join(template.format(i=i + 1, k="abc"[i % 3], big=100 + 9 * i) + "\n" for i in range(count))


def with_row(text, position, row):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:position], row + "\n", *lines[position + 1 :]])


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        table = read_table(tmp_path / "t.csv", ReadOptions(**options))
        typed(table)
        return table

    return read


# The file; its rows; its columns, with a $ for text; and a part of the notes, if there must be any.
READ = {
    "inches": ("n,t\n" + rows('{i},5" disk'), 30, "n t$", ""),
    "cells of two lines": ("n,t\n" + rows('{i},"hello\n{k}, b"'), 30, "n t$", ""),
    "cells of paragraphs": ("t,u\n" + rows('"hello\n{k}\n\nbye",{k}'), 30, "t$ u$", ""),
    "spaces round quotes": ('n , "t" , m\n' + rows('{i} , "{k}, y" , 2'), 30, "n t$ m", ""),
    "starts with NA": ("x\n" + "NA\n" * 20 + rows("{i}.5"), 50, "x", ""),
    "starts with a long run of NA": ("x\n" + "NA\n" * 200 + rows("{i}.5"), 230, "x", ""),
    "starts with NA beside text": ("x,t\n" + "NA,a\n" * 20 + rows("{i}.5,b"), 50, "x t$", ""),
    "starts with NA, no header": ("NA\n" * 20 + rows("{i}.5"), 50, "0", "no header"),
    "starts with formatted numbers": ("x\n$12.5\n−1.5\ninf\n" + rows("{i}.5"), 33, "x", ""),
    "formatted numbers, no header": ("$12.5\n−1.5\ninf\n" + rows("{i}.5"), 33, "0", "no header"),
    "percentages, no header": (rows("{i}%,{i}.5%"), 30, "0 1", "no header"),
    "dates, no header": (rows("2024-01-{i:02},{k}"), 30, "0 1$", "no header"),
    "codes, no header": ("3+\n1\n2\n" * 10, 30, "0$", "no header"),
    "sparse, no header": ("1,,\n,2,\n,,3\n" * 10, 30, "0 1 2", "no header"),
    "text, no header": (rows("{k},x,{k}"), 30, "0$ 1$ 2$", "no header"),
    "signs": ("p,q\n" + "-,-\n+,-\n-,+\n" * 10, 30, "p$ q$", ""),
    "first number missing": ("income,term\n,term_60\n" + rows("{big},term_36"), 31, "income term$", ""),
    "first numbers missing": ("t,income\nb,\nb,NA\n" + rows("a,{big}"), 32, "t$ income", ""),
    "sparse": ("a,b,c\n" + "1,,\n,2,\n,,3\n" * 10, 30, "a b c", ""),
    "years as names": ("land,2019,2020\n" + rows("{k},{i}.5,2"), 30, "land$ 2019 2020", "for the header"),
    "days as names": ("land,2020-01-01\n" + rows("{k},{i}.5"), 30, "land$ 2020-01-01", ""),
    "a name among the values": ("a,b\n" + rows("{k},{i}"), 30, "a$ b", ""),
    "title with a comma": ("Oslo, Norway\n\na,b\n" + rows("{i},2"), 30, "a b", "1 title line"),
    "title with numbers": ("Report\nRows,30\n\nt,b\n" + rows("{k},{i}"), 30, "t$ b", "2 title lines"),
    "title over one column": ("Prices of 2024\nx\n" + rows("{i}.5"), 30, "x", "1 title line"),
    "title over text": ("Survey,\n,\np,q\n" + rows("{k},x"), 30, "p$ q$", "1 title line"),
    "title, no header": ("Prices\n" + rows("{i}.5,2.5"), 30, "0 1", "1 title line"),
    "units": ("n,t,price,a,b\n,,$,-,-\n" + rows("{i},{k},{i}.5,2,3"), 30, "n t$ price a b", "under the header"),
    "units in brackets": ("t,a,b\n[-],[EUR],[1/s]\n" + rows("{k},{i}.5,2"), 30, "t$ a b", "under the header"),
    "Markdown": ("| a | b |\n|:-:|--|\n" + rows("| {i} | {k} |"), 30, "a b$", "under the header"),
    "joined files": (("a,b\n" + rows("{i},2")) * 2, 60, "a b", "1 repeated header"),
    "short rows": ("a,b,c\n" + rows("{i},2,3") + "4,5\n", 31, "a b c", "1 short row as missing, first on line 32"),
    "numbered with #": ("id,b\n" + rows("#{k},{i}"), 30, "id$ b", ""),
    "aligned": (rows("{big} 281 {i:3}"), 30, "0 1 2", "no header"),
    "aligned, with names": ("a   b   c\n" + rows("{big} 281 {big}"), 30, "a b c", ""),
    "aligned, with text": ("size kind\n" + rows("{i}.5 {k}"), 30, "size kind$", ""),
    "aligned, with decimal commas": ("a b\n" + rows("{i},5 2,{i}"), 30, "a b", ""),
    "aligned, with a tab": (rows('18.0   8   {i}.0\t"{k} car"'), 30, "0 1 2 3$", "no header"),
    "aligned, with comments": ("# by the machine\n#a b\n" + rows("{i}.5 2") + "# the end\n", 30, "a b", "1 comment"),
    "printed by pandas": ("    a  t\n" + rows("{i}  {i}.5  {k}"), 30, "a t$", "index"),
    "text saved by pandas": (",p,q\n" + rows("{i},{k},x"), 30, "p$ q$", "index"),
    "first number missing, no header": (",a\n" + rows("{i},{k}"), 31, "0 1$", "no header"),
    "spaces in numbers": ("n\n" + rows("{i} 200"), 30, "n", ""),
    "spaces in dates": ("day\n" + rows("Jun {i} 1998"), 30, "day", ""),
    "spaces in words": ("home_town\n" + rows("New {k}"), 30, "home_town$", ""),
    "spaces in ranges": ("age\n" + "18 - 24\n25 - 34\n" * 15, 30, "age$", ""),
    "ranges of money": ("pay,n\n" + '"$25,000 - $49,999",1\n"$5,000 - $9,999",2\n' * 15, 30, "pay$ n", ""),
    "ranges of money between tabs": ("pay\tn\n" + "$25,000 - $49,999\t1\n$0 - $9,999\t2\n" * 15, 30, "pay$ n", ""),
    "R": ('"a" "t"\n' + rows('"{i}" {i}.5 "{k} y"'), 30, "a t$", "index"),
    "R, one column": ('"x"\n' + rows('"{i}" {i}.5'), 30, "x", "index"),
    "R, text": ('"p" "q"\n' + rows('"r{i}" "{k}" "b"'), 30, "p$ q$", "index"),
    "R, numbered text": ('"p" "q"\n' + rows('"{i}" "{k}" "b"'), 30, "p$ q$", "index"),
    "R, commas in text": ('"p" "n"\n' + rows('"{i}" "{k}, b" {i}.5'), 30, "p$ n", "index"),
    "R, codes": ('"p" "n"\n"0" "3+" 2.5\n' + rows('"{i}" "1" {i}.5'), 31, "p$ n", "index"),
    "title one cell short": ("Oslo, Norway\nid,a,b\n" + rows("r{i},{i}.5,2"), 30, "id$ a b", "1 title line"),
    "title one cell short, over text": ("Oslo, Norway\nid,p,q\n" + rows("r{i},{k},x"), 30, "id$ p$ q$", "1 title"),
    "title over whole numbers": ("Results\n" + rows("{big},{i}.5"), 30, "0 1", "1 title line"),
    "title over one column of text": ("Poll, 2024\n\nvote\n" + rows("{k}"), 30, "vote$", "1 title line"),
    "padded, with spaces in values": ("town       n\n" + "New York   1.5\nOslo       2.5\n" * 15, 30, "town$ n", ""),
    "padded, with spaces in names": ("a b  c d\n" + rows("{i}.5  2.5"), 30, "a b c d", ""),
    "starts with dashes": ("x,y\n" + "-,-\n" * 20 + rows("{i}.5,2"), 50, "x y", ""),
    "starts with a piece of a word": ("##ing\t1\n" + rows("{k}\t{i}"), 31, "0$ 1", "no header"),
    "aligned text": ("class sex\n" + "high   male\nlow female\n" * 15, 30, "class$ sex$", ""),
    "joined files of few values": (("p,q\n" + rows("{k},2")) * 2 + "\n\n", 60, "p$ q", "2 empty rows; skipped 1 rep"),
    "R, years": ('"2019" "2020"\n' + rows('"{i}" {i}.5 2'), 30, "2019 2020", "for the header"),
    "spaces, and commas in quotes": ("n t\n" + rows('{i}.5 "{k}, b"'), 30, "n t$", ""),
    "R, no quotes": ("a b t\n" + rows("{i} {i}.5 {i} {k}"), 30, "a b t$", "index"),
    "R, tabs": ("a\tb\n" + rows("gene{i}\t{i}.5\t{i}"), 30, "a b", "index"),
    "notes": (
        "a,b,c\n" + rows("{i},2,3") + "\nSource: Office\nFigures are provisional.\n",
        30,
        "a b c",
        "2 lines of notes",
    ),
    "notes, long table": (
        "a,b\n" + rows("{i},2", 300) + "\nAll figures are rounded\n\n",
        300,
        "a b",
        "1 line of notes",
    ),
    "notes, short table": (
        "a;b\n" + rows("{i},5;2", 3) + "\nSource: us\nSee below, too\nIt is so.\n",
        3,
        "a b",
        "3 lines",
    ),
    "notes with commas": ("t,b\n" + rows("{k},{i}") + "\nSource: Office, Oslo, 2024\n", 30, "t$ b", "'Source: Office"),
    "notes with no gap": ("t,b\n" + rows("{k},{i}") + "* provisional,\nSource: us,\n", 30, "t$ b", "2 lines of notes"),
    "notes under text": ("p,q\n" + rows("{k},x") + ",\nMade by our office,\n", 30, "p$ q$", "1 line of notes"),
    "notes under one column": ("x\n" + rows("{i}.5") + "\nSource: us\n", 30, "x", "1 line of notes"),
    "notes under aligned columns": (
        "a  b\n" + rows("{i}.5  2") + "\nMade by our office\n",
        30,
        "a b",
        "1 line of notes",
    ),
    "a client's count": ("t|b\n" + rows("{k}|{i}") + "(30 rows)\n", 30, "t$ b", "1 line of notes"),
    "totals, then notes": ("t,b\n" + rows("{k},{i}") + "Total,465\n\nSource: us\n", 30, "t$ b", "row of totals"),
    "totals under dates": ("day,b\n" + rows("2024-01-{i:02},{i}") + "Total,465\n", 30, "day b", "row of totals"),
    "totals under numbers": ("n,b\n" + rows("{i},{i}.5") + "TOTAL,\n", 30, "n b", "row of totals"),
    "totals under dates that repeat": ("day,b\n" + rows("2024-01-01,{i}", 600) + "Total,9\n", 600, "day b", "totals"),
    "rounded totals": ("t,b\n" + rows("{k},{i}") + "Total,465.2\n", 30, "t$ b", "row of totals"),
    "a firm called Total": ("t,b\n" + rows("{k},{i}") + "Total,7\n", 31, "t$ b", ""),
    "data after a gap": ("t,b\n" + rows("{k},{i}") + "\nNew York,5\n", 31, "t$ b", "1 empty row"),
    "a last row with only a name": ("t,b\n" + rows("{k},{i}") + "New York,\n", 31, "t$ b", ""),
    "a usual name after a gap": ("t,b\n" + rows("New {k},{i}") + "\nNew a,\n", 31, "t$ b", "1 empty row"),
    "notes as data": ("t,b\n" + rows("Note: {k},{i}"), 30, "t$ b", ""),
    "a last cell of paragraphs": ("n,t\n" + rows("{i},{k}") + '31,"hello\n\nbest wishes"\n', 31, "n t$", ""),
    "R, commas": ('"a","b"\n' + rows('"{i}",{i},{i}'), 30, "a b", "index"),
}


@pytest.mark.parametrize("case", READ)
def test_every_row_is_read(case, read):
    text, length, columns, note = READ[case]
    table = read(text)
    assert (len(table), " ".join(c.name + "$" * (c.kind == "text") for c in table.columns)) == (length, columns)
    assert note in "; ".join(table.notes) if note else not table.notes


WORDS = "n,t\n" + rows("{i},{k}", 200)
TOKENS = "token\tlogp\n" + rows("{k}\t-{i}.5", 200)
# The file, a part of the error, the option that it names, and the rows that there are then.
ASKED = {
    "a stray quote": (with_row(WORDS, 50, '50,"big'), "line 51 .* --no-quotes", {"quotes": False}, 200),
    "a late stray quote": (with_row(WORDS, 199, '199,"big'), "line 200 .* --no-quotes", {"quotes": False}, 200),
    "two stray quotes": (
        with_row(with_row(WORDS, 150, '150,"big'), 151, '151,12"'),
        "line 151 .* line 152.* --no-quotes",
        {"quotes": False},
        200,
    ),
    "quotes as tokens": (
        with_row(with_row(TOKENS, 3, '"\t-1'), 90, '"\t-2'),
        "line 4 .* line 91.* --no-quotes",
        {"quotes": False},
        200,
    ),
    "a cell whose lines look like rows": (
        with_row(WORDS, 9, '9,"a\n5,b"'),
        "line 10 .* --quotes",
        {"quotes": True},
        200,
    ),
    "money without quotes": ("pay\n" + "$25,000 - $49,999\nUnder $25,000\n" * 9, "one column", {"delimiter": ";"}, 18),
    "decimal commas with a gap": ("x\n" + rows("{i},5") + '""\n', "one column", {"delimiter": ";"}, 30),
    "groups of three digits": (rows("{big} 281 {big}"), "--delimiter ' '", {"delimiter": " "}, 30),
    "nothing between spaces": ("a b c\n" + rows("{i}.5 2 3") + "4  6\n", "line 32 has 2 cells", {"delimiter": " "}, 31),
    "ARFF": ("@relation r\n@attribute a real\n@data\n" + rows("{i},{k}"), "ARFF.* --skip", {"skip": 3}, 30),
}


@pytest.mark.parametrize("case", ASKED)
def test_a_doubt_is_a_question_whose_answer_works(case, read):
    text, message, answer, length = ASKED[case]
    with pytest.raises(InputError, match=message):
        read(text)
    assert len(read(text, **answer)) == length


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x\n" + "pending\n" * 20 + rows("{i}.5"), "'pending' in data row 1"),
        ("name,score\nBob,absent\n" + rows("{k},{i}"), "'absent' in data row 1"),
        ("x\n<5\n" + rows("{i}.5"), "'<5' in data row 1"),
        ("id,price\n" + rows("{i},{i},5"), "line 2 has 3 cells"),
        ("a b c\n" + "145 281   1\n145       2\n" * 9, "line 3 has 2 cells"),
        ("1.5 2 3\n1.5 2\n1.5 2 3 4\n" * 9, r"line \d has \d cells"),
        ("t\n" + rows("2024-06-01 10:{i:02}:00 EST+5"), "2024-06-01 10:01:00 EST"),
        ("t\n" + rows("2024-06-01 10:{i:02}:00 Mars/Olympus"), "'Mars/Olympus', which is unknown"),
        ("time x\n" + rows("2024-01-01 10:00:{i:02} 5"), "line 2 has 3 cells"),
        ("t\n" + rows("2024-06-01 10:{i:02}:00 BST"), "'BST', which is unknown or has several meanings"),
    ],
    ids=range(10),
)
def test_what_is_not_data_is_named(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


def test_zones_with_one_meaning_are_applied(read):
    noon = ["12:00 UTC", "08:00 EDT", "13:00 Europe/London", "07:00 Etc/GMT+5", "17:00 GMT+5"]
    (column,) = read("t\n" + "".join(f"1999-06-01 {time}\n" for time in noon)).columns
    assert column.values.tolist() == [928_238_400] * 5
