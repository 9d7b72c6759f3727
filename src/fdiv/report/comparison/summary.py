"""A comparison in sentences, for a terminal, a notebook and a page alike."""

import math
from collections.abc import Mapping, Sequence

from fdiv._core.results import LEVEL
from fdiv._core.text import columns_in_words, count, estimate_sentence, first_few, named, percent, shortened
from fdiv.report.comparison.facts import CITED_ROWS, NOTABLE_SHARE, Facts, is_lower_bound
from fdiv.report.comparison.listings import every_column, main_listings, typical_text
from fdiv.report.pages.notebook import fragment
from fdiv.report.pages.parts import Listing, Page, Paragraph, Picture
from fdiv.report.units import BITS

_FULL_NAMES = {"js": "Jensen-Shannon", "kl": "Kullback-Leibler", "tv": "total variation"}
# Precision and recall get a sentence if either is below this: a tenth of one sample is where the other has no rows.
_WELL_COVERED = 0.9
# A sentence names so many of the given columns.
_LISTED_GIVEN = 4


class Summary(Facts):
    def finding(self) -> str:
        return " ".join(self._findings())

    def _findings(self) -> list[str]:
        """What a key shows comes first, since it is counted and not inferred."""
        pairs = self.fields["pairs_by_key"]
        if pairs is None:
            return [self._of_distributions()]
        if len(self.pairs) > 1:
            return [self._of_distributions(), pairs["summary"]]
        if pairs["same"] and not self.differs:
            return [pairs["summary"]]
        sentence = self._of_distributions()
        # Only a sentence that starts with a table's name keeps its first letter.
        start = sentence[0] if self.differs and not self.given else sentence[0].lower()
        return [pairs["summary"], f"As distributions, {start}{sentence[1:]}"]

    def _of_distributions(self) -> str:
        return f"For the same mix of {self._given()}: {self._verdict()}" if self.given else self._verdict()

    def _verdict(self) -> str:
        first, second = self._brief_names()
        groups = len(self.fields["inputs"])
        p = self.pvalue_in_words(self.fields["pvalue"])
        if not self.differs and self.fields["interval"][0] > 0:
            doubt = "the estimate says so, but the test does not"
            return f"It is unclear whether {first} and {second} differ: {doubt} ({p})."
        if not self.differs:
            among = f", the farthest of {groups} groups" if groups > 2 else ""
            return f"No difference beyond chance was found between {first} and {second}{among} ({p})."
        subject = f"{first} and {second}"
        if groups > 2:
            is_farthest = self.pairs[0]["compared"] == self.fields["compared"]
            rank = "farthest apart" if is_farthest else "the farthest apart that chance cannot explain"
            subject = f"Of {groups} groups, {subject} are {rank}. They"
        if not self.fields["value"]:
            return f"{subject} differ by more than chance ({p}), but too subtly for so few rows to measure."
        return f"{subject} differ by more than chance ({p}){self._where()}."

    def inputs(self) -> list[str]:
        lines = []
        for table in self.fields["inputs"]:
            # A file is given by its whole path, which "x" and "y" are not.
            name = self.short_name(table["name"]) if table["name"] in ("x", "y") else table["name"]
            parts = [count(table["rows"], "row"), columns_in_words(table["used"], table["kinds"]), *table["notes"]]
            lines.append(f"{name}: {'; '.join(parts)}")
        return lines

    def design(self) -> str:
        return self.fields["design"]["summary"]

    def sections(self) -> list[Paragraph | Listing]:
        sections: list[Paragraph | Listing] = [Paragraph([*self._findings(), self._value()], [self._reading_aid()])]
        sections += [Paragraph([sentence]) for sentence in self._further()]
        sections += main_listings(self)
        if typical := self._typical_rows():
            sections.append(Paragraph(details=typical))
        return sections

    def page(self, pictures: Sequence[Picture], settings: Mapping[str, str]) -> Page:
        return Page(
            title=" against ".join(self.names),
            finding=self.finding(),
            details=[f"{self._value()}.", self._reading_aid(), self.design(), *self._further()],
            warnings=self.fields["warnings"],
            leading=main_listings(self),
            pictures=pictures,
            listings=[every_column(self)] if len(self.fields["changes"]) > 1 else [],
            inputs=[*self.inputs(), *self._typical_rows()],
            settings=settings,
            verdicts=[(gate["verdict"], gate["failed"]) for gate in self.fields.get("gates", [])],
        )

    def html(self) -> str:
        """For a notebook."""
        lead = Paragraph([self.finding(), self._value()], [self._reading_aid(), self.design(), *self._further()])
        return fragment(lead, main_listings(self), self.fields["warnings"])

    def _brief_names(self) -> list[str]:
        return [shortened(name, 60) for name in self.names]

    def _where(self) -> str:
        """The clause that names the leading column, if one leads."""
        if len(self.shares) < 2:
            return ""
        name, share = next(iter(self.shares.items()))
        if share < NOTABLE_SHARE:
            return ""
        return f", {'mostly' if share > 0.5 else 'most of all'} in {_column(name)}"

    def _value(self) -> str:
        return estimate_sentence(self.fields, "≥" if is_lower_bound(self.fields) else "=")

    def _reading_aid(self) -> str:
        sentences = []
        name = self.fields["divergence"]
        if name in _FULL_NAMES:
            sentences.append(f"{name} is the {_FULL_NAMES[name]} divergence.")
        maximum = self.divergence.maximum
        if self.fields["unit"] == BITS.name:
            maximum *= BITS.per_nat
        if maximum < math.inf:
            sentences.append(f"0 means alike, and {maximum:.3g} means no overlap at all.")
        sentences.append(f"Method: {self.fields['method']}.")
        sentences.append(f"The interval covers {self.fields['details']['interval_covers']}.")
        if len(self.pairs) > 1:
            sentences.append(f"p is corrected for the {len(self.pairs)} pairs.")
        return " ".join(sentences)

    def _further(self) -> list[str]:
        """How the columns differ, what was asked for besides, and what one sample lacks."""
        schema = self.fields["schema"]["summary"] if self.fields["schema"]["changed"] else None
        return [
            sentence
            for sentence in (schema, self._mix(), self._target_shift(), self._copying(), self._coverage())
            if sentence
        ]

    def _given(self) -> str:
        return first_few([*map(_column, self.given)], _LISTED_GIVEN)

    def _mix(self) -> str | None:
        if "mix" not in self.fields:
            return None
        mix = estimate_sentence(self.fields["mix"] | {"unit": None})
        return f"The difference in the mix itself is left out: in {self._given()} alone, {mix}."

    def _target_shift(self) -> str | None:
        shift = self.fields.get("target_shift")
        if shift is None:
            return None
        inputs = estimate_sentence(shift["inputs"] | {"unit": None})
        relation = estimate_sentence(shift["relation"] | {"unit": None})
        verdict = "changed" if shift["pvalue"] <= LEVEL else "did not change beyond chance"
        return (
            f"How {_column(shift['target'])} depends on the other columns {verdict} "
            f"({self.pvalue_in_words(shift['pvalue'])}): {relation}. In those columns alone, {inputs}."
        )

    def _copying(self) -> str | None:
        copying = self.fields.get("copying")
        if copying is None:
            return None
        first, second = self._brief_names()
        p = f"p = {copying['pvalue']:.2g}"
        if not copying["share"]:
            return f"No copying of {first} was found in {second} ({p})."
        return (
            f"About {percent(copying['share'])} of the rows of {second} copy rows of {first} ({p}), "
            f"such as data rows {_row_numbers(copying['rows'])}."
        )

    def _coverage(self) -> str | None:
        frontier = self.fields["frontier"]
        if not (frontier and self.differs):
            return None
        # Whoever judges generated rows wants these two in any case.
        if "copying" not in self.fields and min(frontier.values()) >= _WELL_COVERED:
            return None
        first, second = self._brief_names()
        return (
            f"{frontier['precision']:.0%} of {second} lies where {first} has rows (precision), and "
            f"{frontier['recall']:.0%} of {first} where {second} has (recall)."
        )

    def _typical_rows(self) -> list[str]:
        """By their numbers, unless a table quotes them."""
        if not self.shares or typical_text(self).rows:
            return []
        sides = zip(self.names, self.fields["typical_rows"], strict=True)
        return [f"Most typical of {name}: data rows {_row_numbers(rows)}" for name, rows in sides if rows]


def _row_numbers(rows: Sequence[int]) -> str:
    return ", ".join(map(str, rows[:CITED_ROWS]))


def _column(name: str) -> str:
    return named(int(name) if name.isascii() and name.isdigit() else name)
