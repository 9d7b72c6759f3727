"""Prints summaries, JSON and progress. Users' text is shown as text, never as control codes or markup."""

import json
import math
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from fdiv._core.notices import notice_fields
from fdiv._core.text import printable

if TYPE_CHECKING:
    from fdiv.cli.options import Unit

# Work that ends sooner than this many seconds shows no bar.
_PATIENCE = 0.5


def say(text: str = "", indent: str = "", **style: Any) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    lines = textwrap.wrap(printable(text), width, subsequent_indent=indent, break_on_hyphens=False)
    click.secho("\n".join(lines), **style)


def say_warnings(sentences: Iterable[str], err: bool = False) -> None:
    for sentence in sentences:
        say(err=err)
        say(f"Warning: {sentence}", fg="yellow", err=err)


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[int] = ()) -> None:
    """`right` lists the columns that are aligned to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="right" if position in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=min(shutil.get_terminal_size().columns, 100)).print(table)


def in_unit(fields: dict[str, Any], unit: "Unit") -> dict[str, Any]:
    """The JSON keys of an estimate or a comparison, with every divergence among them in the chosen unit."""
    scaled = _times(fields, unit, "value", "raw", "standard_error")
    if "columns" in fields:
        scaled["columns"] = {name: part * unit.per_nat for name, part in fields["columns"].items()}
        scaled["changes"] = {name: _times(each, unit, "value", "relation") for name, each in fields["changes"].items()}
        scaled["segments"] = [_times(each, unit, "value") for each in fields["segments"]]
    if "target_shift" in fields:
        shift = fields["target_shift"]
        scaled["target_shift"] = shift | {key: in_unit(shift[key], unit) for key in ("inputs", "relation")}
    return scaled | {"interval": [end * unit.per_nat for end in fields["interval"]], "unit": unit.name}


def _times(fields: dict[str, Any], unit: "Unit", *keys: str) -> dict[str, Any]:
    return fields | {key: fields[key] * unit.per_nat for key in keys}


def print_json(fields: dict[str, Any]) -> None:
    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            coded = notice_fields(value["warnings"]) if isinstance(value.get("warnings"), list) else {}
            return {key: strict(item) for key, item in (value | coded).items()}
        if isinstance(value, list | tuple):
            return [strict(item) for item in value]
        return str(value) if isinstance(value, float) and math.isinf(value) else value

    click.echo(json.dumps(strict(fields), indent=2, allow_nan=False))


@contextmanager
def working() -> Iterator[None]:
    """Show progress on standard error if it is a terminal. Commands print warnings themselves."""
    import warnings

    from rich.console import Console
    from rich.progress import Progress

    from fdiv._core.notices import FdivWarning
    from fdiv._runtime.threads import compile_listeners, progress_listener

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, started = bar.add_task(""), time.monotonic()

    def advance(stage: str, done: int, total: int) -> None:
        if done <= 1:
            bar.reset(task)
        bar.update(task, description=stage, completed=done, total=total)
        if time.monotonic() - started > _PATIENCE:
            bar.start()

    @cache
    def announce() -> None:
        bar.console.print("Compiling for this machine. Later runs reuse it.", highlight=False)

    compile_listeners.append(announce)
    token = progress_listener.set(advance if sys.stderr.isatty() else None)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FdivWarning)
            yield
    finally:
        progress_listener.reset(token)
        compile_listeners.remove(announce)
        if bar.live.is_started:
            bar.stop()
