"""Prints reports and progress. Users' text is shown as text, never as control codes or markup."""

import shutil
import sys
import textwrap
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv import FdivWarning
from fdiv.report import Listing, printable

if TYPE_CHECKING:
    from fdiv.report import Report

# Work that ends sooner than this many seconds shows no bar.
_PATIENCE = 0.5
# Longer lines are hard to read, however wide the terminal.
MOST_WIDTH = 100


def show(report: "Report", as_json: bool, *written: Path | None) -> None:
    """Print a report, name the files that were `written`, and exit with 1 if it failed."""
    if as_json:
        click.echo(report.to_json())
    else:
        say_inputs(report)
        say_sections(report)
        say_warnings(report)
        if report.verdict:
            say()
            for gate in report.fields.get("gates", [{"verdict": report.verdict, "failed": report.failed}]):
                say(gate["verdict"], indent="  ", bold=True, fg="red" if gate["failed"] else "green")
        if paths := [str(path) for path in written if path]:
            say()
            say(f"Wrote {' and '.join(paths)}.")
    if report.failed:
        raise click.exceptions.Exit(1)


def say(text: str = "", indent: str = "", **style: Any) -> None:
    lines = textwrap.wrap(printable(text), _width(), subsequent_indent=indent, break_on_hyphens=False)
    click.secho("\n".join(lines), **style)


def say_inputs(report: "Report", err: bool = False) -> None:
    for line in report.inputs:
        say(line, indent="  ", err=err)


def say_sections(report: "Report") -> None:
    for section in report.sections:
        say()
        if isinstance(section, Listing):
            _say_table(section)
            continue
        for sentence in section.headlines:
            say(sentence, bold=True)
        for sentence in section.details:
            say(sentence)


def say_warnings(report: "Report", err: bool = False) -> None:
    for sentence in report.warnings:
        say(err=err)
        say(f"Warning: {sentence}", fg="yellow", err=err)


def _say_table(listing: Listing) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(listing.header):
        is_numeric = position in listing.numeric
        table.add_column(Text(printable(title)), justify="right" if is_numeric else "left", overflow="fold")
    for row in listing.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=_width()).print(table)
    if listing.note:
        say(listing.note, dim=True)


def _width() -> int:
    return min(shutil.get_terminal_size().columns, MOST_WIDTH)


@contextmanager
def working() -> Iterator[None]:
    """Show progress on standard error if it is a terminal. Warnings are printed later, from the report."""
    from rich.console import Console
    from rich.progress import Progress

    from fdiv.report import progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("")
    started = time.monotonic()

    def advance(stage: str, done: int, total: int) -> None:
        if done <= 1:
            bar.reset(task)
        bar.update(task, description=stage, completed=done, total=total)
        if time.monotonic() - started > _PATIENCE:
            bar.start()

    @cache
    def announce_once() -> None:
        bar.console.print("Compiling for this machine. Later runs reuse it.", highlight=False)

    try:
        with progress(advance if sys.stderr.isatty() else None, announce_once), warnings.catch_warnings():
            warnings.simplefilter("ignore", FdivWarning)
            yield
    finally:
        if bar.live.is_started:
            bar.stop()
