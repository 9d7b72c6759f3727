"""Options that several commands share, and what they mean."""

import codecs
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from fdiv.io.table import ReadOptions
    from fdiv.theory.divergence import Divergence

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    import csv

    return tuple(name.strip() for row in csv.reader(values, skipinitialspace=True) for name in row if name.strip())


def _encoding(_context: click.Context, _option: click.Parameter, value: str) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise click.BadParameter(f"{value!r} is not a known text encoding.") from None
    return "utf-8-sig" if codecs.lookup(value).name == "utf-8" else value


def _writable(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"the folder {str(path.parent)!r} does not exist.")
    return path


def output(*flags: str, **settings: Any) -> Decorator:
    """A file to write, checked before the work starts."""
    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(*flags, type=kind, callback=_writable, **settings)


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
            type=click.Choice(["raise", "omit", "keep"], case_sensitive=False),
            default="raise",
            show_default=True,
            help="Stop at a missing value, drop its row, or count missing as a value.",
        ),
        click.option("--jobs", type=int, default=-1, metavar="N", help="Threads.  [default: every core]"),
        click.option("--device", metavar="NAME", help="A PyTorch device, such as cuda, for nn-risk and knn."),
    )


bits = click.option("--bits", is_flag=True, help="Report bits instead of nats.")
selection = together(
    click.option("--columns", multiple=True, callback=_names, metavar="A,B", help="Use only these columns."),
    click.option("--ignore", multiple=True, callback=_names, metavar="A,B", help="Leave these columns out."),
)
reading = together(
    click.option("--delimiter", metavar="CHARACTER", help="What separates cells.  [default: detected]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: detected]"),
    click.option("--encoding", default="utf-8", show_default=True, callback=_encoding, help="The text encoding."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns.  [default: detected]"),
)
common = together(
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds every random choice."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the summary."),
)


def read_options(given: dict[str, Any], *keys: str | None) -> "ReadOptions":
    """The options of `reading`, for a file in which the columns `keys` name things."""
    from fdiv.io.table import ReadOptions

    overrides = {key: given[key] for key in ("delimiter", "decimal", "encoding", "header")}
    return ReadOptions(**overrides, keys=tuple(filter(None, keys)))


def chosen_divergence(name: str, order: float | None) -> "Divergence":
    from fdiv._inputs import as_name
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
    if not of._in_nats:
        if in_bits:
            raise click.UsageError(f"--bits is for logarithmic divergences, and {of.name} has no unit.")
        return Unit(None, 1.0)
    return Unit("bits", 1 / math.log(2)) if in_bits else Unit("nats", 1.0)
