"""The gates on rows that a key pairs. They count, so by default they allow nothing."""

from typing import Any

from fdiv._core.spelling import option
from fdiv._core.text import first_few, named, percent
from fdiv.report.comparison.gates.verdict import LISTED, Outcome, Verdict, how_to_ignore
from fdiv.samples.keyed.pairs import Pairs

KINDS = ("lost", "added", "repeated", "changed")
# Whoever sets any gate on the same rows means these too. New rows are what most tables get.
IMPLIED = ("lost", "repeated", "changed")
# A share is rounded to so many digits, so that 3 rows in 10 are not above 30%.
_DIGITS = 12


def judge(kind: str, limit: float, pairs: dict[str, Any] | None) -> Verdict:
    if pairs is None:
        reason = f"no key was found, so the rows that were {kind} cannot be counted."
        reason += f" Pass {option('key', ...)}, with two tables: a profile has no keys."
        return Verdict(Outcome.UNSETTLED, reason)
    share, upper = (round(pairs[each][kind], _DIGITS) for each in ("shares", "upper"))
    if limit >= 1 and kind != "added":
        return Verdict(Outcome.PASSED, f"any rows may be {kind}.", share)
    is_estimate = kind in pairs["estimated"]
    found = f"{'about ' if is_estimate else ''}{percent(share)} of the rows were {kind}"
    if share > limit:
        over = f", which is over {percent(limit)}" if limit else ""
        return Verdict(Outcome.FAILED, f"{found}{_columns(pairs) if kind == 'changed' else ''}{over}.", share)
    if kind == "changed" and (unknown := pairs["uncompared"]):
        names = first_few([*map(named, unknown)], LISTED)
        return Verdict(Outcome.FAILED, f"cells could not be compared in {names}. {how_to_ignore(unknown)}", share)
    if upper > limit:
        reason = f"in a sample of the keys {found}, but up to {percent(min(upper, 1))} of all may have been."
        return Verdict(Outcome.UNSETTLED, f"{reason} Compare the tables in parts, or raise the limit.", share)
    within = f"{found}, which is within {percent(limit)}." if share else f"no row was {kind}."
    return Verdict(Outcome.PASSED, f"in a sample of the keys, {within}" if is_estimate else within, share)


def unjudged(pairs: Pairs | None) -> str:
    """What a gate on the total alone lets through."""
    kinds = [kind for kind in IMPLIED if pairs and pairs.to_dict()["shares"][kind]]
    if not kinds:
        return ""
    remedy = option("fail_on", kinds[-1])
    return f" But rows were {' and '.join(kinds)}, as their key shows. To fail on that, pass {remedy}."


def why_implied() -> str:
    return (
        f"With a key, any gate brings {', '.join(IMPLIED[:-1])} and {IMPLIED[-1]} with it. "
        f"Give them limits in {option('fail_on')}, or pass {option('key', False)}."
    )


def _columns(pairs: dict[str, Any]) -> str:
    return f", in {first_few([*map(named, pairs['changed'])], LISTED)}"
