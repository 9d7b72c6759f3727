"""Options that several commands share, and the library's arguments for them."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv.cli.flags import ROW_ORDER

if TYPE_CHECKING:
    from fdiv import Divergence
    from fdiv.io import Reading

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
# Options that say where things are or go, which the reader of a page cannot use.
_UNLISTED = {"a", "b", "reference", "data", "source", "output", "report", "scores", "as_json", "jobs", "scheduler"}
_UNLISTED |= {"state"}
_ALWAYS_LISTED = {"divergence_name", "method", "scale", "nan_policy", "seed"}


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """Each value is a line of CSV, so a name with a comma goes in quotes."""
    cells = (cell.strip() for row in csv.reader(values, skipinitialspace=True) for cell in row)
    return tuple(filter(None, cells))


def name_list(flag: str, description: str, metavar: str = "COLUMNS") -> Decorator:
    return click.option(flag, multiple=True, callback=_names, metavar=metavar, help=description)


def false_alarm_rate(description: str) -> Decorator:
    rate = click.FloatRange(0, 1, min_open=True, max_open=True)
    return click.option("--false-alarm-rate", type=rate, default=0.05, show_default=True, help=description)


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
        click.option("--beta", type=float, help="The weight of the first distribution in js.  [default: 0.5]"),
    )


jobs = click.option("--jobs", type=int, default=-1, metavar="N", help="Threads.  [default: every core]")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Do the work on the Dask cluster at this address.")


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
        jobs,
        click.option("--device", metavar="NAME", help="A PyTorch device, such as cuda, for nn-risk and knn."),
    )


bits = click.option("--bits", is_flag=True, help="Report bits instead of nats.")
selection = together(
    name_list("--columns", "Use only these columns, with commas between them."),
    name_list("--ignore", "Leave these columns out."),
    name_list("--categories", "Take these columns as text, just as written."),
)
dependence = together(
    click.option("--subject", metavar="COLUMN", help="Rows with one value here belong together, as a user's do."),
    click.option("--time", metavar="COLUMN", help=f"When each row was made; or {ROW_ORDER}, if they are in order."),
)
overruling = together(
    click.option("--independent", is_flag=True, help="Work out no groups and no time: rows are independent draws."),
    name_list("--keep", "Compare these columns, though they look like times, counters or ids."),
)
key = together(
    name_list(
        "--key", f"What names a row in both files; or {ROW_ORDER}, if they are in one order.  [default: detected]"
    ),
    click.option("--no-key", is_flag=True, help="Pair no rows, though the files may share ids."),
)
weights = click.option("--weights", metavar="COLUMN", help="Survey or importance weights.")
reading = together(
    click.option("--delimiter", metavar="CHARACTER", help="What separates cells.  [default: detected]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: detected]"),
    click.option(
        "--encoding",
        default="utf-8",
        show_default=True,
        metavar="NAME",
        help="The text encoding; or two, as A,B, for two files.",
    ),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns.  [default: detected]"),
    click.option(
        "--quotes/--no-quotes", default=None, help="Whether quotes enclose cells.  [default: yes, unless in doubt]"
    ),
    click.option("--skip", type=click.IntRange(min=0), default=0, metavar="N", help="Leave out the first N lines."),
    name_list("--sheet", "A workbook's sheet; or two, as A,B, for two files.", "NAME"),
    click.option("--array", metavar="NAME", help="The array to take from an NPZ file."),
)
common = together(
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds every random choice."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the summary."),
)


def chosen_reading(given: dict[str, Any], aside: Sequence[str] = ()) -> "Reading":
    """From the options of `reading` and `selection`, and whichever others of the command name a column."""
    from fdiv.io import Reading

    def named_by(*options: str) -> list[str]:
        return [given[option] for option in options if given.get(option)]

    needed = [*named_by("subject", "weights", "target"), *given.get("keep", ()), *given.get("given", ())]
    if given.get("time") not in (None, ROW_ORDER):
        needed.append(given["time"])
    # These options have the library's own names.
    same = ("columns", "ignore", "categories", "delimiter", "decimal", "encoding", "header", "quotes", "skip")
    keywords = {key: given[key] for key in (*same, "sheet", "array") if key in given}
    unchosen = [*named_by("show"), *given.get("key", ()), *aside]
    return Reading(keys=named_by("subject"), needed=needed, aside=unchosen, **keywords)


def check_roles(given: dict[str, Any]) -> None:
    if given["independent"] and (given["subject"] or given["time"]):
        raise click.UsageError(
            "--independent says that there are no groups and no time, so it excludes --subject and --time."
        )


def chosen_roles(given: dict[str, Any], table: Any) -> dict[str, Any]:
    """From the options of `dependence`. A table from `fdiv.io` may have a column that is named as ROW_ORDER is."""
    if given.get("independent"):
        return {"groups": False, "time": False}
    is_in_order = given["time"] == ROW_ORDER and not table.head.matching(ROW_ORDER)
    return {"groups": given["subject"], "time": True if is_in_order else given["time"]}


def chosen_key(given: dict[str, Any], table: Any) -> Any:
    """From the options of `key`. Rows that are independent draws have none."""
    names = list(given["key"])
    if names and given["no_key"]:
        raise click.UsageError("--key and --no-key exclude each other.")
    # A variable that was never set must not pass for a key.
    if not names and was_given("key"):
        raise click.BadParameter("it is empty. Name a column.", param_hint="--key")
    if names == [ROW_ORDER] and not table.head.matching(ROW_ORDER):
        return True
    return names or (False if given["no_key"] or given["independent"] else None)


def chosen_method(given: dict[str, Any]) -> dict[str, Any]:
    """From the options of `method`."""
    return {key: given[key] for key in ("method", "scale", "nan_policy", "device")} | {"n_jobs": given["jobs"]}


def chosen_divergence(given: dict[str, Any]) -> "Divergence":
    """From the options of `divergence`."""
    from fdiv import InputError, divergences

    name = given["divergence_name"]
    if given["beta"] is not None and name.lower() != "js":
        raise click.UsageError("--beta goes with --divergence js.")
    family = {"alpha": divergences.alpha, "renyi": divergences.renyi}.get(name.lower())
    if family and given["order"] is not None:
        return family(given["order"])
    if family or given["order"] is not None:
        raise click.UsageError("--order goes with --divergence alpha or renyi, and each needs the other.")
    if given["beta"] is not None:
        return divergences.js(given["beta"])
    try:
        return divergences.get(name)
    except InputError:
        known = ", ".join(divergences.names())
        raise click.UsageError(f"--divergence must be one of {known}, alpha or renyi; got {name!r}.") from None


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not click.core.ParameterSource.DEFAULT


def settings_in_words(stored: dict[str, Any] | None = None) -> dict[str, str]:
    """For a page: the options that decide the result, and any others that were given, now or in `stored`."""
    context = click.get_current_context()
    settings = {}
    for option in context.command.params:
        name = option.name or ""
        if name not in context.params:
            continue
        value = (stored or {}).get(name, context.params[name])
        if name in _ALWAYS_LISTED or ((was_given(name) or value != context.params[name]) and name not in _UNLISTED):
            settings[option.opts[-1]] = value_in_words(value)
    return settings


def value_in_words(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(value)
    return value.pattern if isinstance(value, re.Pattern) else str(value)
