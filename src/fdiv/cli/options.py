"""Options that several commands share, and what they mean."""

import codecs
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from fdiv.cli.flags import ROW_ORDER

if TYPE_CHECKING:
    from fdiv.io.options import ReadOptions, Selection
    from fdiv.tables.values.table import Table
    from fdiv.theory.divergence import Divergence

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
# Options that say where things are or go, which the reader of a page cannot use.
_UNLISTED = {"a", "b", "reference", "data", "source", "output", "report", "scores", "as_json", "jobs", "scheduler"}
_ALWAYS_LISTED = {"divergence_name", "method", "scale", "nan_policy", "seed"}


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    import csv

    return tuple(name.strip() for row in csv.reader(values, skipinitialspace=True) for name in row if name.strip())


def _encodings(_context: click.Context, _option: click.Parameter, value: str) -> list[str]:
    try:
        for name in value.split(","):
            "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a known text encoding.") from None
    return ["utf-8-sig" if codecs.lookup(name).name == "utf-8" else name for name in value.split(",")]


def output(*flags: str, suffixes: tuple[str, ...], **settings: Any) -> Decorator:
    """A file to write, checked before the work starts."""

    def check(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
        if str(path) == "-":
            raise click.BadParameter("give a file's name. For standard output, use --json.")
        if path and not path.parent.is_dir():
            raise click.BadParameter(f"the folder {str(path.parent)!r} does not exist.")
        if path and path.suffix.lower() not in ("", ".txt", *suffixes):
            raise click.BadParameter(f"fdiv does not write {path.suffix!r} here. Use {' or '.join(suffixes)}.")
        return path

    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(*flags, type=kind, callback=check, metavar="FILE", **settings)


def check_outputs(outputs: dict[str, Path | None], sources: list[Path]) -> None:
    written = {flag: path for flag, path in outputs.items() if path}
    if len({path.resolve() for path in written.values()}) < len(written):
        raise click.UsageError(f"{' and '.join(written)} name the same file.")
    folders = [source.resolve() for source in sources if source.is_dir()]
    for flag, path in written.items():
        if path.is_file() and any(os.path.samestat(path.stat(), each) for each in _inputs(sources)):
            raise click.UsageError(f"{flag} names an input file, which would be overwritten. Choose another.")
        if not _is_page(path) and any(path.resolve().is_relative_to(folder) for folder in folders):
            raise click.UsageError(
                f"{flag} is inside the input folder, where it would be read as data. Choose another place."
            )


def _inputs(sources: list[Path]) -> Iterator[os.stat_result]:
    for source in sources:
        if str(source) == "-":
            # Standard input need not be a real file.
            with suppress(OSError, ValueError):
                yield os.fstat(sys.stdin.fileno())
        else:
            files = (path for path in source.rglob("*") if not _is_page(path)) if source.is_dir() else [source]
            yield from (path.stat() for path in files if path.exists())


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def divergence(default: str) -> Decorator:
    return together(
        click.option(
            "--divergence",
            "divergence_name",
            default=default,
            show_default=True,
            metavar="NAME",
            help="kl, reverse-kl, jeffreys, js, squared-hellinger, triangular, chi2, reverse-chi2, tv, alpha or renyi.",
        ),
        click.option("--order", type=float, help="The order of alpha or renyi."),
    )


def method(default: str, *others: str) -> Decorator:
    choices = click.Choice([default, *others], case_sensitive=False)
    return together(
        click.option("--method", type=choices, default=default, show_default=True, help="How to estimate it."),
        click.option(
            "--scale",
            type=click.Choice(["auto", "none"], case_sensitive=False),
            default="auto",
            show_default=True,
            callback=lambda _context, _option, value: None if value == "none" else value,
            help="auto makes the result independent of the columns' units.",
        ),
        click.option(
            "--nan-policy",
            type=click.Choice(["auto", "raise", "omit", "keep"], case_sensitive=False),
            default="auto",
            show_default=True,
            help="At a missing value: stop, drop its row, or count missing as a value. "
            "auto drops up to 5% of the rows if that hides no change, or else keeps.",
        ),
        click.option("--jobs", type=int, default=-1, metavar="N", help="Threads.  [default: every core]"),
        click.option("--device", metavar="NAME", help="A PyTorch device, such as cuda, for nn-risk and knn."),
    )


report = output("--report", suffixes=(".html", ".htm"), help="Write the result as one HTML page.")
bits = click.option("--bits", is_flag=True, help="Report bits instead of nats.")
selection = together(
    click.option("--columns", multiple=True, callback=names, metavar="A,B", help="Use only these columns."),
    click.option("--ignore", multiple=True, callback=names, metavar="A,B", help="Leave these columns out."),
    click.option(
        "--categories",
        multiple=True,
        callback=names,
        metavar="A,B",
        help="Take these columns as text, just as written.",
    ),
)
dependence = together(
    click.option("--subject", metavar="COLUMN", help="Rows with one value here belong together, as a user's do."),
    click.option("--time", metavar="COLUMN", help=f"When each row was made; or {ROW_ORDER}, if they are in order."),
)
reading = together(
    click.option("--delimiter", metavar="CHARACTER", help="What separates cells.  [default: detected]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: detected]"),
    click.option(
        "--encoding",
        default="utf-8",
        show_default=True,
        callback=_encodings,
        metavar="NAME",
        help="The text encoding; or two, as A,B, for two files.",
    ),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns.  [default: detected]"),
    click.option(
        "--quotes/--no-quotes", default=None, help="Whether quotes enclose cells.  [default: yes, unless in doubt]"
    ),
    click.option("--skip", type=click.IntRange(min=0), default=0, metavar="N", help="Leave out the first N lines."),
    click.option(
        "--sheet",
        multiple=True,
        callback=names,
        metavar="NAME",
        help="A workbook's sheet; or two, as A,B, for two files.",
    ),
    click.option("--array", metavar="NAME", help="The array to take from an NPZ file."),
)
common = together(
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds every random choice."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the summary."),
)


def read_options(given: dict[str, Any], *keys: str | None, files: int = 1) -> list["ReadOptions"]:
    """The options of `reading` for each file, in which the columns `keys` stay as they are written."""
    from fdiv.io.options import ReadOptions

    def for_each(option: str) -> list[Any]:
        values = list(given[option] or [None])
        if len(values) not in (1, files):
            raise click.UsageError(f"--{option} takes one name, or one for each of two files to compare.")
        return values * (files // len(values))

    overrides = {key: given[key] for key in ("delimiter", "decimal", "header", "quotes", "skip", "array")}
    roles = [given.get(key) for key in ("subject", "time", "weights", "target", "key", "show")]
    overrides["needed"] = (*filter(None, roles), *(given.get("keep") or ()), *(given.get("given") or ()))
    overrides["only"] = given.get("columns", ())
    overrides["ignored"] = given.get("ignore", ())
    return [
        ReadOptions(**overrides, encoding=encoding, sheet=sheet, keys=tuple(filter(None, keys)))
        for encoding, sheet in zip(for_each("encoding"), for_each("sheet"), strict=True)
    ]


def chosen_columns(given: dict[str, Any]) -> "Selection":
    from fdiv._core.text import normalize_name
    from fdiv.io.options import Selection

    # These columns have to be read, whatever else is.
    roles = [given[key] for key in ("subject", "time", "weights", "target") if given.get(key) not in (None, ROW_ORDER)]
    roles += given.get("keep", ())
    only, ignored = given["columns"] and (*given["columns"], *roles), set(map(normalize_name, roles))
    return Selection(
        only, [name for name in given["ignore"] if normalize_name(name) not in ignored], given["categories"]
    )


def chosen_roles(given: dict[str, Any], table: "Table") -> dict[str, Any]:
    """As the library's keywords."""
    time = True if given["time"] == ROW_ORDER and not table.matching(ROW_ORDER) else given["time"]
    return {"groups": given["subject"], "time": time}


def chosen_divergence(name: str, order: float | None) -> "Divergence":
    from fdiv._core.checks import as_name
    from fdiv.theory import catalogue

    family = {"alpha": catalogue.alpha, "renyi": catalogue.renyi}.get(name.lower())
    if family and order is not None:
        return family(order)
    if family or order is not None:
        raise click.UsageError("--order goes with --divergence alpha or renyi, and each needs the other.")
    if as_name(name) not in catalogue.names():
        raise click.UsageError(
            f"--divergence must be one of {', '.join(catalogue.names())}, alpha or renyi; got {name!r}."
        )
    return catalogue.get(name)


class Unit(NamedTuple):
    name: str | None
    per_nat: float


def chosen_unit(of: "Divergence", in_bits: bool) -> Unit:
    from fdiv.theory.reporting import is_in_nats

    if not is_in_nats(of):
        if in_bits:
            raise click.UsageError(f"--bits is for logarithmic divergences, and {of.name} has no unit.")
        return Unit(None, 1.0)
    return Unit("bits", 1 / math.log(2)) if in_bits else Unit("nats", 1.0)


def settings_in_words() -> dict[str, str]:
    """The options that decide the result, and any others that were given."""
    context, settings = click.get_current_context(), {}
    for option in context.command.params:
        name = option.name or ""
        given = context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT
        if name in _ALWAYS_LISTED or (given and name not in _UNLISTED):
            value = context.params[name]
            words = (
                {True: "yes", False: "no", None: "none"}[value] if value is None or isinstance(value, bool) else value
            )
            settings[option.opts[-1]] = (
                ", ".join(value) if isinstance(value, tuple) else str(getattr(words, "pattern", words))
            )
    return settings
