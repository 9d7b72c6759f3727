"""The words of --fail-on, as the library's gates."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from fdiv.cli.options import together

if TYPE_CHECKING:
    from fdiv.report import Gate

# Up to the next comma. Quotes count only at the start, where they enclose a name.
_ITEM = re.compile(r'(?:\s*"(?:[^"]|"")*")?[^,]*')
# A name may hold any of the signs itself, so the limit is what follows the last.
_LIMIT = re.compile(r"(?:>=|[=>:])\s*(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*(?P<percent>%)?$", re.I)

options = together(
    click.option(
        "--fail-above", type=click.FloatRange(min=0), metavar="VALUE", help="Exit with 1 if the divergence is larger."
    ),
    click.option(
        "--fail-on",
        multiple=True,
        metavar="WHAT",
        help="Exit with 1 on any of these, with commas between them. schema: a column was lost, added, renamed or "
        "retyped. rows: the row count changed by over 10%, or as in rows=25%. missing: a column's missing values rose "
        "beyond chance, or as in missing=1%. COLUMN=0.05: that column's own js is larger. lost, added, repeated, "
        "changed: such rows by their key, or as in changed=1%. With a key, any of these gates brings lost, repeated "
        "and changed with it. A name that has a comma, or is one of these words, goes in double quotes.",
    ),
)


class Wanted(NamedTuple):
    gate: "Gate"
    may_be_column: bool = False  # it is a gate's word, but was written just as a column's limit is


def parse(values: Sequence[str]) -> list[Wanted]:
    """Before any file is read."""
    wanted: list[Wanted] = []
    for value in values:
        # A variable that was never set must not switch the gates off.
        if not (items := list(_items(value))):
            raise _refusal("it is empty. Name a gate, such as schema.")
        wanted += map(_gate, items)
    return wanted


def chosen(wanted: Sequence[Wanted], tables: Sequence[Any]) -> list["Gate"]:
    for gate, may_be_column in wanted:
        if may_be_column and gate.limit and any(table.head.matching(gate.kind) for table in tables):
            raise _refusal(
                f"{gate.kind} is both a gate and a column. Write {gate.kind}={100 * gate.limit:g}% for the gate, or "
                f"'\"{gate.kind}\"={gate.limit:g}' for the column."
            )
    return [each.gate for each in wanted]


def _items(value: str) -> Iterator[str]:
    return filter(None, (item.strip() for item in _ITEM.findall(value)))


def _gate(item: str) -> Wanted:
    from fdiv.report import Gate

    words = [kind for kind in Gate.kinds if kind != "column"]
    found = _LIMIT.search(item)
    if item.lower() in words:
        return Wanted(Gate(item.lower()))
    if not found or not (name := item[: found.start()].strip()):
        close = get_close_matches(item.lower(), words, n=1)
        guess = f"Is it {close[0]}?" if close else "A shell takes > for itself, unless it is in quotes."
        raise _refusal(f"{item!r} is none of {', '.join(words)} or COLUMN=0.05. {guess}")

    limit = float(Decimal(found["number"]) / (100 if found["percent"] else 1))
    if name.lower() in words:
        if limit >= 1 and not found["percent"] and name.lower() != "schema":
            raise _refusal(f"the limit in {item!r} is a share, so write it as in {name}=10% or {name}=0.1.")
        return Wanted(Gate(name.lower(), limit), may_be_column=not found["percent"])
    if found["percent"]:
        raise _refusal(f"{name!r} is none of {', '.join(words)}; and a column's limit is a js, as in {name}=0.05.")
    if len(name) > 1 and name[0] == name[-1] == '"':
        name = name[1:-1].replace('""', '"')
    return Wanted(Gate("column", limit, name))


def _refusal(reason: str) -> click.BadParameter:
    return click.BadParameter(reason, param_hint="--fail-on")
