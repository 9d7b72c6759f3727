"""A comparison in words, for the terminal, a notebook and the report alike."""

import math
import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from fdiv._core.arrays import Integers
from fdiv._core.checks import listing
from fdiv._core.page import Listing, Page
from fdiv._core.text import columns_in_words, count, estimate_sentence, named, percent, printable, shortened
from fdiv.samples.changes import LEVEL, UNCHANGED
from fdiv.samples.permutation import RESAMPLES
from fdiv.samples.sentences import effect_in_words, spelt
from fdiv.tables.meaning.field import EMPTY, Field
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.values.table import Column, Table
from fdiv.theory.divergence import Divergence

_SHOWN_COLUMNS = 6
_MOST_LISTED = 5000
_SHOWN_ROWS = 3
_SHOWN_EFFECTS = 4
_COORDINATE = re.compile(r".*\[\d+\]|\d{2,}")
_FULL_NAMES = {"js": "Jensen-Shannon", "kl": "Kullback-Leibler", "tv": "total variation"}


def describe_inputs(tables: Sequence[Table], schema: Schema) -> list[dict[str, Any]]:
    empty = [each.name for each in schema.fields if each.left_out == EMPTY]
    notes = [f"left out the empty column{'s' * (len(empty) > 1)} {listing(empty)}"] if empty else []
    return [
        {
            "name": table.name,
            "rows": len(table),
            "used": [c.name for c, f in zip(schema.columns_of(table), schema.fields, strict=True) if f.is_listed],
            "kinds": [(each.source or each).kind for each in schema.fields if each.is_listed],
            "notes": [*table.notes, *notes],
        }
        for table in tables
    ]


def text_of_rows(column: Column, rows: Integers) -> list[str]:
    if column.kind == "date":
        field = Field(column.name, "date", is_duration=column.is_duration)
        return ["" if math.isnan(value) else spelt(field, value) for value in column.values[rows].tolist()]
    text = column.rows(rows).as_text()
    return ["" if math.isnan(code) else text.words[int(code)] for code in text.values.tolist()]


def is_lower_bound(estimate: dict[str, Any]) -> bool:
    """Whether the true value may be far above that of an `Estimate.to_dict`."""
    is_too_low = any(notice.code == "still-rising" for notice in estimate["warnings"])
    return is_too_low or estimate["method"] == "nn-bound" or estimate["interval"][1] == math.inf


class Summary:
    """Of the fields of `Comparison.to_dict`, to which the command line may have added `pairs` and a limit."""

    def __init__(
        self, fields: dict[str, Any], divergence: Divergence, short_names: Mapping[str, str], columns: Sequence[Field]
    ) -> None:
        self._durations = {str(each.name) for each in columns if each.kind == "date"}
        self.fields, self.divergence, self._short = fields, divergence, short_names
        self.names = [short_names.get(name, name) for name in fields["compared"]]
        self.pairs = fields.get("pairs", [fields])
        self.differs = bool(fields["pvalue"] <= LEVEL)
        self.changed = {name: c for name, c in fields["changes"].items() if self.differs and c["pvalue"] <= LEVEL}
        # A threshold on one coordinate of an embedding means nothing to a reader.
        self.segments = [
            each for each in fields["segments"] if self.differs and not any(map(_COORDINATE.fullmatch, each["columns"]))
        ]
        parts, total = fields["columns"], sum(fields["columns"].values())
        self.shares = (
            {name: part / total for name, part in parts.items()} if self.differs and 0 < total < math.inf else {}
        )

    def finding(self) -> str:
        first, second = (shortened(name, 60) for name in self.names)
        groups, p = len(self.fields["inputs"]), self._p(self.fields["pvalue"])
        if not self.differs and self.fields["interval"][0] > 0:
            return (
                f"It is unclear whether {first} and {second} differ: the estimate says so, but the test does not ({p})."
            )
        if not self.differs:
            among = f", the farthest of {groups} groups" * (groups > 2)
            return f"No difference beyond chance was found between {first} and {second}{among} ({p})."
        subject = (
            f"{first} and {second}"
            if groups == 2
            else f"Of {groups} groups, {first} and {second} are {self._farthest}. They"
        )
        name, share = next(iter(self.shares.items()), ("", 0.0))
        where = f", {'mostly' if share > 0.5 else 'most of all'} in {_column(name)}"
        if not self.fields["value"]:
            return f"{subject} differ by more than chance ({p}), but too subtly for so few rows to measure."
        return f"{subject} differ by more than chance ({p}){where * (len(self.shares) > 1 and share >= 0.1)}."

    def value(self) -> str:
        return estimate_sentence(self.fields, "≥" if is_lower_bound(self.fields) else "=")

    def design(self) -> str:
        return self.fields["design"]["summary"]

    @property
    def _farthest(self) -> str:
        is_farthest = self.pairs[0]["compared"] == self.fields["compared"]
        return "farthest apart" if is_farthest else "the farthest apart that chance cannot explain"

    def reading_aid(self) -> str:
        fields, name = self.fields, self.fields["divergence"]
        maximum = self.divergence.maximum / (math.log(2) if fields["unit"] == "bits" else 1)
        scale = f"0 means alike, and {maximum:.3g} means no overlap at all. " if maximum < math.inf else ""
        many = f" p is corrected for the {len(self.pairs)} pairs." if len(self.pairs) > 1 else ""
        spelt_out = f"{name} is the {_FULL_NAMES[name]} divergence. " if name in _FULL_NAMES else ""
        return (
            f"{spelt_out}{scale}Method: {fields['method']}. The interval covers "
            f"{fields['details']['interval_covers']}.{many}"
        )

    def further(self) -> list[str]:
        """What was asked for besides, and what one sample lacks."""
        (first, second), found = (shortened(name, 60) for name in self.names), self._target()
        if (copied := self.fields.get("copying")) and copied["share"]:
            rows = ", ".join(map(str, copied["rows"][:5]))
            found.append(
                f"About {percent(copied['share'])} of the rows of {second} copy rows of {first} "
                f"(p = {copied['pvalue']:.2g}), such as data rows {rows}."
            )
        elif copied:
            found.append(f"No copying of {first} was found in {second} (p = {copied['pvalue']:.2g}).")
        if (cover := self.fields["frontier"]) and self.differs and (copied or min(cover.values()) < 0.9):
            found.append(
                f"{cover['precision']:.0%} of {second} lies where {first} has rows (precision), and "
                f"{cover['recall']:.0%} of {first} where {second} has (recall)."
            )
        return found

    def _target(self) -> list[str]:
        if (shift := self.fields.get("target_shift")) is None:
            return []
        inputs, relation = (estimate_sentence(shift[key] | {"unit": None}) for key in ("inputs", "relation"))
        verdict = "changed" if shift["pvalue"] <= LEVEL else "did not change beyond chance"
        how = f"How {_column(shift['target'])} depends on the other columns {verdict} ({self._p(shift['pvalue'])})"
        return [f"{how}: {relation}. In those columns alone, {inputs}."]

    def gate(self) -> list[str]:
        """The gate's verdict, if a limit was given."""
        return [self.fields["verdict"]] if "verdict" in self.fields else []

    def inputs(self) -> list[str]:
        return [
            f"{self._short.get(each['name'], each['name']) if each['name'] in ('x', 'y') else each['name']}: "
            + "; ".join([count(each["rows"], "row"), columns_in_words(each["used"], each["kinds"]), *each["notes"]])
            for each in self.fields["inputs"]
        ]

    def typical_rows(self) -> list[str]:
        sides = zip(self.names, self.fields["typical_rows"], strict=True)
        return [
            f"Most typical of {name}: data rows {', '.join(map(str, rows[:5]))}"
            for name, rows in sides
            if rows and self.shares and not self._typical_text()
        ]

    def listings(self) -> list[Listing]:
        """What changed, in which rows, and between which groups."""
        shares = ("Rows that hold the difference", *(shortened(name, 20) for name in self.names))
        segments = [(each["rule"], percent(each["share_x"]), percent(each["share_y"])) for each in self.segments]
        leading = [*list(self.changed)[:_SHOWN_COLUMNS], *(name for name, share in self.shares.items() if share >= 0.1)]
        shown = list(dict.fromkeys(leading or list(self.shares)[:3]))
        columns = self._columns("What changed", shown)
        if others := self.changed.keys() - shown:
            rest = sum(self.shares.get(name, 0) for name in others)
            columns = columns._replace(
                rows=[*columns.rows, (f"({count(len(others), 'other')})", f"{rest:.0%}", "", "")]
            )
        found = [columns, self._effects(), Listing("In which rows", shares, segments, (1, 2))]
        found.append(Listing("Typical rows", ("Most typical of", "Row", "Text"), self._typical_text(), (1,)))
        return [each for each in found if each.rows] + self._pairs()

    def page(self, settings: dict[str, str]) -> Page:
        names = list(self.fields["changes"])[:_MOST_LISTED]
        every = self._columns(f"All of {count(len(names), 'column')}", names)._replace(folded=True)
        return Page(
            title=" against ".join(self.names),
            finding=self.finding(),
            details=[*self.gate(), f"{self.value()}.", self.reading_aid(), self.design(), *self.further()],
            warnings=self.fields["warnings"],
            pictures=[],
            listings=[every] * (len(names) > 1),
            inputs=[f"{sentence}." for sentence in (*self.inputs(), *self.typical_rows())],
            settings=settings,
            leading=self.listings(),
        )

    def html(self) -> str:
        """A fragment for a notebook, which takes on the notebook's own style."""

        def tag(name: str, *texts: str) -> str:
            # Notebooks would take the text between two dollar signs for mathematics.
            return "".join(f"<{name}>{escape(printable(text))}</{name}>" for text in texts).replace(
                "$", "<span>$</span>"
            )

        grids = ([tag("th", *each.header), *(tag("td", *row) for row in each.rows)] for each in self.listings())
        tables = (f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>" for rows in grids)
        lead = f"<p>{tag('strong', self.finding())}<br>{tag('strong', self.value())}</p>"
        lead += tag("p", self.reading_aid(), self.design(), *self.further())
        return (
            f"<div>{lead}{''.join(tables)}{tag('p', *(f'Warning: {each}' for each in self.fields['warnings']))}</div>"
        )

    def _columns(self, title: str, names: Sequence[str]) -> Listing:
        def row(name: str) -> tuple[str, ...]:
            change, share = self.fields["changes"].get(name), self.shares.get(name, 0.0)
            if name not in self.changed:
                said = "no change of its own, but one together with others" if share >= 0.1 else UNCHANGED
                return name, f"{share:.0%}" * bool(self.shares), "", said
            size = max(change["value"], change["relation"])
            return name, f"{share:.0%}" * bool(self.shares), f"{size:.2g}", change["summary"]

        return Listing(title, ("Column", "Share", "js", "What happened"), list(map(row, names)), (1, 2))

    def _effects(self) -> Listing:
        """The largest changes of a mean, for their columns' spreads, whether or not chance could have made them."""
        effects = {
            name: c["effect"] for name, c in self.fields["changes"].items() if c["effect"] and c["effect"]["value"]
        }
        names = sorted(effects, key=lambda name: -abs(effects[name]["standardized"]))[:_SHOWN_EFFECTS]

        def row(name: str) -> tuple[str, ...]:
            low, high = effects[name]["interval"]
            # Among many columns, some intervals miss 0 by chance.
            is_beyond = "no" if low <= 0 <= high else "yes" if name in self.changed else "maybe"
            return name, *effect_in_words(effects[name], name in self._durations), is_beyond

        header = ("Largest effects", "Mean", "95% interval", "Beyond chance")
        return Listing("How the means changed", header, list(map(row, names)), (1, 2))

    def _typical_text(self) -> list[tuple[str, str, str]]:
        sides = zip(self.names, self.fields["typical_rows"], self.fields["typical_text"], strict=True)
        return [
            (shortened(name, 20), str(row), shortened(text, 160))
            for name, rows, texts in sides
            for row, text in zip(rows[:_SHOWN_ROWS], texts, strict=False)
            if self.shares
        ]

    def _pairs(self) -> list[Listing]:
        rows = [
            (
                ", ".join(self._short.get(name, name) for name in each["compared"]),
                f"{each['value']:.3g}",
                "{:.3g} to {:.3g}".format(*each["interval"]),
                self._p(each["pvalue"])[2:].removeprefix("= "),
            )
            for each in self.pairs
        ]
        return [Listing("Every pair", ("Pair", "Value", "95% interval", "p"), rows, (1, 2, 3))] * (len(rows) > 1)

    def _p(self, pvalue: float) -> str:
        """No permutation was as extreme if it is at its least."""
        return f"p {'≤' if pvalue * (RESAMPLES + 1) < 1.5 * len(self.pairs) else '='} {pvalue:.2g}"


def _column(name: str) -> str:
    return named(int(name) if name.isascii() and name.isdigit() else name)
