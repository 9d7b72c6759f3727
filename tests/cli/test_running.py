"""The program among others: exit codes, signals, pipes, encodings, fonts, and the files that it must not touch."""

import importlib
import io
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from fdiv.cli import streams
from fdiv.plot import style
from tests.cli.test_reports import Page

LOGPROBS = ("logprobs", "--p", "p", "--q", "q")
QUICKLY = ("--method", "nn-risk")

pytestmark = pytest.mark.usefixtures("few_learners", "rough_error")


@pytest.fixture
def tables(run, r):
    Path("sets").mkdir()
    for name, shift in zip("abc", (0, 2, 2), strict=True):
        pd.DataFrame(r.normal(shift - 9, size=(60, 2)), columns=["p", "q"]).to_csv(f"sets/{name}.csv", index=False)
    return "sets/a.csv", "sets/b.csv"


def start(*arguments, before="", **settings):
    program = f"{before}\nfrom fdiv.__main__ import run; run()"
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", program, *arguments], **streams | settings)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.usefixtures("default_threads")
def test_a_signal_during_a_read_leaves_nothing(number, tmp_path):
    with start(*LOGPROBS, "-", cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        # More than a pipe holds, so the read has begun once this returns.
        process.stdin.write(b"p,q\n" + b"-1,-2\n" * 200_000)
        process.stdin.flush()
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + number, [])


@pytest.mark.usefixtures("default_threads")
def test_a_comparison_imports_only_what_it_needs(run, r):
    for name, shift in (("a.csv", 0), ("b.csv", 0.1)):
        table = pd.DataFrame(r.normal(shift, size=(1600, 3)), columns=[*"uvw"])
        table.assign(kind=r.choice(["p", "q"], 1600)).to_csv(name, index=False)
    at_the_end = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    with start("compare", "a.csv", "b.csv", before=at_the_end) as process:
        loaded = set(process.communicate(timeout=300)[1].decode().split())
    assert process.returncode == 0
    assert "fdiv.ratio.learners.trees" in loaded
    assert not loaded & {"matplotlib", "pandas", "scipy.stats", "sklearn"}


@pytest.mark.usefixtures("default_threads")
def test_a_closed_pipe_does_not_fail_a_gate(tables):
    reader, writer = os.pipe()
    os.close(reader)
    with start("compare", *tables, *QUICKLY, "--fail-above", "0.69", stdout=writer, stderr=writer) as process:
        os.close(writer)
    assert process.returncode == 0


@pytest.mark.parametrize("error", ["ValueError", "EOFError"])
def test_a_bug_is_neither_bad_input_nor_a_failed_gate(error, tables):
    bug = f"from fdiv.cli import options\ndef bug(*_): raise {error}('a bug')\noptions.chosen_divergence = bug"
    with start("compare", *tables, before=bug) as process:
        assert f"{error}: a bug".encode() in process.communicate(timeout=60)[1]
    assert process.returncode == 70


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_redirected_output_is_readable_in_any_encoding(encoding, run, tables):
    summary = run("compare", *tables, *QUICKLY) + run("cluster", "sets") + run(*LOGPROBS, tables[0])
    assert "→" in summary
    with Path("out").open("w", encoding=encoding) as file, streams.forgiving(file) as stream:
        stream.write(f"{summary}\n年")
    assert Path("out").read_text(encoding).count("\\") == 1
    assert Path("out").read_text(encoding).endswith("\\u5e74")


@pytest.mark.parametrize(
    "arguments",
    [
        ("matrix", "sets", "-o", "sets/a.csv"),
        ("cluster", "sets", "-o", "sets/../sets/new.csv"),
        ("cluster", "sets", "--report", "sets/new.txt"),
        ("cluster", "sets", "-o", "link.csv"),
        ("compare", "sets/a.csv", "sets/b.csv", "--report", "link.html"),
    ],
    ids=" ".join,
)
def test_an_input_is_never_overwritten(arguments, run, tables):
    for name in ("link.csv", "link.html"):
        Path(name).hardlink_to(tables[0])
    before = {path: path.read_bytes() for path in Path("sets").iterdir()}
    assert "input" in run(*arguments, code=2)
    assert {path: path.read_bytes() for path in Path("sets").iterdir()} == before


def test_nor_is_the_file_on_standard_input(tables):
    with Path(tables[0]).open() as file, start("matrix", "-", "--set", "p", "-o", tables[0], stdin=file) as process:
        assert b"names an input file" in process.communicate(timeout=60)[1]
    assert process.returncode == 2


def test_a_stray_quote_cannot_pass_a_gate(run, r):
    for name, shift in (("a.csv", 0), ("b.csv", 5)):
        rows = [f"{value},small" for value in r.normal(shift * (np.arange(200) > 50))]
        rows[49] = '0,"big'
        Path(name).write_text("\n".join(["u,size", *rows]))
    gate = ("compare", "a.csv", "b.csv", *QUICKLY, "--fail-above", "0.1")
    assert "line 51" in run(*gate, code=2)
    run(*gate, "--no-quotes", code=1)


def test_sheets_and_parts_give_the_csv_files_result(run, tables):
    frames = dict(zip("ab", map(pd.read_csv, tables), strict=True))
    with pd.ExcelWriter("t.xlsx") as book:
        for name, frame in frames.items():
            frame.to_excel(book, sheet_name=name, index=False)
    pd.concat(frame.assign(side=name) for name, frame in frames.items()).to_parquet(
        "parts", index=False, partition_cols=["side"]
    )
    sources = (tables, ("t.xlsx", "t.xlsx", "--sheet", "a,b"), ("parts", "--by", "side"))
    expected, *found = (run("compare", *source, *QUICKLY, "--json")["value"] for source in sources)
    assert found == pytest.approx([expected] * 2)


def test_a_report_leaves_chinese_labels_to_the_browsers_fonts(run, tables):
    names = ["年龄", "顾客" * 12]
    for path in tables:
        pd.read_csv(path).set_axis(names, axis=1).to_csv(path, index=False)
    run("compare", *tables, *QUICKLY, "--report", "out.html")
    pictures = "".join(Page("out.html").pictures)
    assert "年龄" in pictures
    assert "顾客顾客顾客…客顾客顾客" in pictures


def test_a_figure_uses_an_installed_chinese_font(tmp_path, monkeypatch):
    font = FontBuilder(1000)
    font.setupGlyphOrder(names := [".notdef", "year"])
    font.setupCharacterMap({ord("年"): "year"})
    font.setupGlyf(dict.fromkeys(names, TTGlyphPen(None).glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Test Sans CJK", "styleName": "Regular"})
    font.setupOS2()
    font.save(tmp_path / "font.ttf")
    with monkeypatch.context() as patch, warnings.catch_warnings(action="error", category=UserWarning):
        patch.setattr(fontManager, "ttflist", list(fontManager.ttflist))
        fontManager.addfont(tmp_path / "font.ttf")
        (figure := Figure()).text(0, 0, "年 1", **importlib.reload(style).PLAIN)
        figure.savefig(io.BytesIO())
    importlib.reload(style)
