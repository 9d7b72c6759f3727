"""The gates beside the total. Each reads a pair's fields, never its rows. A new one is listed in `KINDS`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError
from fdiv._core.results import LEVEL
from fdiv._core.spelling import option
from fdiv._core.text import first_few, named, percent
from fdiv.profiles.chance.independent import fisher_pvalue
from fdiv.report.comparison.gates import keyed
from fdiv.report.comparison.gates.verdict import LISTED, Outcome, Verdict, how_to_ignore
from fdiv.samples.conditional.mix.overlap import NOTABLE
from fdiv.tables.meaning.matching import counterparts

# A convention: it allows for a month that is three days shorter than the last, and not for one lost part in eight.
_ROWS_TOLERANCE = 0.1
# Gaps that come by the group vary more than those of single rows, but a share so many times as large is not excused.
_GROSS_RISE = 2
# A column's js stands for the truth if it can be too low by at most this share of the limit. So a value near
# the limit can pass on ample rows, but never while they leave open one and a half times the limit.
_MOST_DOUBT = 0.5
# A difference of shares is rounded to so many digits, so that 3% less 2% is not above 1%.
_DIGITS = 12


class Judged(NamedTuple):
    """One pair of samples."""

    fields: dict[str, Any]  # of `Comparison.to_dict`, in the report's unit
    pairs: int  # how many are judged in all

    @property
    def rows(self) -> list[int]:
        return [table["rows"] for table in self.fields["inputs"]]

    def has_notice(self, *codes: str) -> bool:
        return any(notice.code in codes for notice in self.fields["warnings"])


def _schema(_gate: "Gate", pair: Judged) -> Verdict:
    schema = pair.fields["schema"]
    sentence = schema["summary"]
    return Verdict(Outcome.FAILED if schema["changed"] else Outcome.PASSED, sentence[0].lower() + sentence[1:])


def _rows(gate: "Gate", pair: Judged) -> Verdict:
    assert gate.limit is not None
    before, after = pair.rows
    change = abs(after - before) / before
    if not change:
        return Verdict(Outcome.PASSED, f"the row count stayed at {before:,}.", change)
    moved = f"the row count {'rose' if after > before else 'fell'} by {_percent(change)}, from {before:,} to {after:,}"
    if change > gate.limit:
        return Verdict(Outcome.FAILED, f"{moved}, which is over {_percent(gate.limit)}.", change)
    return Verdict(Outcome.PASSED, f"{moved}, which is within {_percent(gate.limit)}.", change)


def _missing(gate: "Gate", pair: Judged) -> Verdict:
    fields = pair.fields
    shares = {name: change["missing"] for name, change in fields["changes"].items()} | fields["design"]["missing"]
    rises = {name: round(after - before, _DIGITS) for name, (before, after) in shares.items()}
    risen = sorted((name for name in rises if rises[name] > 0), key=lambda name: -rises[name])
    largest = rises[risen[0]] if risen else 0.0
    if gate.limit is None:
        how_far = "beyond chance"
        tests = pair.pairs * sum(map(any, shares.values()))
        over = [name for name in risen if _is_beyond_chance(name, shares[name], pair, LEVEL / tests)]
    else:
        how_far = f"by over {_percent(gate.limit)} of the rows"
        over = [name for name in risen if rises[name] > gate.limit]

    def in_words(name: str) -> str:
        return f"{named(name)} ({' → '.join(map(percent, shares[name]))})"

    if over:
        where = first_few([*map(in_words, over)], LISTED)
        return Verdict(Outcome.FAILED, f"missing values rose {how_far} in {where}.", largest)
    # A column that is gone has lost all its values. One that is new had none to lose.
    left_out = fields["schema"]["left_out"]
    if unknown := [name for name in left_out if name not in fields["schema"]["extra"]]:
        names = first_few([*map(named, unknown)], LISTED)
        return Verdict(Outcome.FAILED, f"missing values could not be compared in {names}. {how_to_ignore(unknown)}")
    most = f" They rose most in {in_words(risen[0])}." if risen else ""
    return Verdict(Outcome.PASSED, f"in no column did missing values rise {how_far}.{most}", largest)


def _is_beyond_chance(name: str, shares: list[float], pair: Judged, level: float) -> bool:
    rows = np.array(pair.rows)
    if fisher_pvalue(np.rint(rows * shares), rows) > level:
        return False
    is_independent = pair.fields["design"]["units"] == pair.rows
    change = pair.fields["changes"].get(name)
    if change is None or pair.has_notice("few-groups", "rows-dropped"):
        return True
    if pair.fields["design"]["given"]:
        # Another mix may bring more gaps with it, but only the rows that were compared can show that.
        is_partial = pair.fields["details"]["unmatched"][1] > NOTABLE or pair.has_notice("little-overlap", "subsample")
        return change["pvalue"] <= LEVEL or is_partial
    if is_independent:
        return True
    # The column's own test allows for groups and time, which Fisher's does not.
    return change["pvalue"] <= LEVEL or shares[1] >= _GROSS_RISE * shares[0]


def _column(gate: "Gate", pair: Judged) -> Verdict:
    assert gate.limit is not None
    fields = pair.fields
    changes, set_aside = fields["changes"], fields["design"]["set_aside"]
    wanted = str(gate.column)
    name = counterparts([wanted], [*changes, *set_aside]).get(wanted, wanted)
    subject = f"the js of {named(name)}"
    limit = f"{gate.limit:g}"
    if why := fields["schema"]["left_out"].get(name):
        return Verdict(Outcome.FAILED, f"{subject} could not be measured, since that column {why}.")

    if name in fields["design"]["given"]:
        reason = f"{subject} was not measured, since its mix may differ. Drop that gate, or leave it out of"
        return Verdict(Outcome.UNSETTLED, f"{reason} {option('given')}.")

    change = changes.get(name)
    if change and change["value"] > gate.limit:
        return Verdict(Outcome.FAILED, f"{subject} is {change['value']:.3g}, which is above {limit}.", change["value"])
    if name in set_aside:
        # If it is among the changes, that is for an aspect such as its gaps, which shows only part of its js.
        reason = f"{subject} was not measured, since that column {set_aside[name]}."
        how = "make the profile with" if pair.has_notice("columns-and-pairs") else "pass"
        return Verdict(Outcome.UNSETTLED, f"{reason} To compare its values, {how} {option('keep', name)}.")
    if change is None:
        return Verdict(Outcome.UNSETTLED, f"{subject} was not measured, since neither sample has a value in it.")

    value, upper = change["value"], change["upper"]
    is_rough = upper - value > _MOST_DOUBT * gate.limit or pair.has_notice("few-groups")
    if upper > gate.limit and is_rough and pair.has_notice("columns-and-pairs"):
        reason = f"{subject} may be above {limit}: a profile's counts cannot rule out {upper:.2g}."
        return Verdict(Outcome.UNSETTLED, f"{reason} Compare the tables, or more rows, or raise the limit.", value)
    if upper > gate.limit and is_rough:
        units = "rows" if fields["design"]["units"] == pair.rows else "independent groups or blocks of time"
        reason = f"{subject} may be above {limit}: there are too few {units} to rule out {upper:.2g}."
        return Verdict(Outcome.UNSETTLED, f"{reason} Compare more of them, or raise the limit.", value)
    caveat = f" It may be up to {upper:.2g}, so other rows could decide otherwise." if upper > gate.limit else ""
    return Verdict(Outcome.PASSED, f"{subject} is {value:.3g}, which is not above {limit}.{caveat}", value)


def _by_key(gate: "Gate", pair: Judged) -> Verdict:
    assert gate.limit is not None
    return keyed.judge(gate.kind, gate.limit, pair.fields["pairs_by_key"])


def _percent(share: float) -> str:
    return f"{100 * share:,.0f}%" if share >= 1 else f"{100 * share:.3g}%"


class Kind(NamedTuple):
    judge: Callable[["Gate", Judged], Verdict]
    takes_limit: bool = True
    default: float | None = None
    never_fails_at: float = math.inf  # the least such limit


KINDS = {
    "schema": Kind(_schema, takes_limit=False),
    "rows": Kind(_rows, default=_ROWS_TOLERANCE),
    "missing": Kind(_missing, never_fails_at=1),
    "column": Kind(_column),
    **dict.fromkeys(keyed.KINDS, Kind(_by_key, default=0)),
}


@dataclass(frozen=True)
class Gate:
    """A condition under which `compare_samples` fails, for its `fail_on`. `Gate.kinds` lists the kinds.

    Attributes:
        kind: "schema" fails if a column was lost, added, renamed or given another type; "rows" if the row count
            changed; "missing" if some column's share of missing values rose; "column" if one column's own js is large.
            "lost", "added", "repeated" and "changed" fail on such rows, which takes a key.
        limit: For "rows", the change that is allowed, as a share of x's rows: 0.1 unless given. For "missing", the
            rise that is allowed, as a share of the rows: what chance explains, unless given. For "column", a js.
            For those with a key, the share of the rows that is allowed: 0 unless given.
        column: The name that "column" needs.

    Examples:
        >>> import fdiv
        >>> gates = [fdiv.report.Gate("rows", 0.25)]
        >>> fdiv.report.compare_samples([["a", "b"] * 40, ["a", "b"] * 20], fail_on=gates).verdict
        'Failed: the row count fell by 50%, from 80 to 40, which is over 25%.'
    """

    kinds: ClassVar[tuple[str, ...]] = tuple(KINDS)

    kind: str
    limit: float | None = None
    column: str | int | None = None

    def __post_init__(self) -> None:
        check_choice("A gate's kind", self.kind, self.kinds)
        kind = KINDS[self.kind]
        if (self.kind == "column") != (self.column is not None):
            raise InputError("A gate of the kind 'column' needs a column, and no other kind takes one.")
        subject = f"The gate on {self.kind if self.column is None else named(self.column)}"
        limit = kind.default if self.limit is None else self.limit
        if self.column is not None and not limit:
            raise InputError(f"{subject} needs a limit above 0, since no sample can show that a js is exactly 0.")
        if limit is None:
            return
        if not kind.takes_limit:
            raise InputError(f"{subject} takes no limit.")
        if isinstance(limit, bool) or not isinstance(limit, Real) or not limit >= 0:
            raise InputError(f"{subject} needs a number of 0 or more as its limit; got {limit!r}.")
        if limit >= kind.never_fails_at:
            raise InputError(f"{subject} could never fail with a limit of {limit:g}.")
        object.__setattr__(self, "limit", float(limit))
