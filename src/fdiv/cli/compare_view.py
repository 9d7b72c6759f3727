"""What `compare` says, in the terminal and in its report."""

import math

from fdiv._text import count, shortened
from fdiv.cli import terminal
from fdiv.cli.compare_findings import RESAMPLES, Findings
from fdiv.cli.terminal import say
from fdiv.samples.method import says_little_overlap

PAIR_HEADER = ("Pair", "Value", "95% interval", "p")
_SHOWN_COLUMNS = 6
_LEVEL = 0.05
_FULL_NAMES = {"js": "Jensen-Shannon", "kl": "Kullback-Leibler", "tv": "total variation"}


def differs(findings: Findings) -> bool:
    return bool(findings.fields["pvalue"] <= _LEVEL)


def shares(findings: Findings) -> dict[str, float]:
    """Nothing where there is no difference to share out."""
    if not (differs(findings) and findings.explanation and findings.fields["value"] > 0):
        return {}
    return {str(name): share for name, share in findings.explanation.shares.items()}


def finding(findings: Findings) -> str:
    fields, parts = findings.fields, shares(findings)
    first, second = (shortened(name, 60) for name in findings.names)
    groups, p = len(findings.tables), _p(fields["pvalue"], len(fields["pairs"]))
    if not differs(findings):
        between = (
            f"between {first} and {second}"
            if groups == 2
            else f"between {first} and {second}, the farthest of {groups} groups"
        )
        return f"No difference beyond chance was found {between} ({p})."
    subject = (
        f"{first} and {second}" if groups == 2 else f"Of {groups} groups, {first} and {second} are farthest apart. They"
    )
    name, share = next(iter(parts.items()), ("", 0.0))
    name = f"column {name}" if name.isdigit() else f"‘{shortened(name, 60)}’"
    where = f", {'mostly' if share > 0.5 else 'most of all'} in {name}" if len(parts) > 1 and share >= 0.1 else ""
    return f"{subject} differ by more than chance ({p}){where}."


def value(findings: Findings) -> str:
    return terminal.estimate_sentence(findings.fields, "≥" if findings.fields["method"] == "nn-bound" else "=")


def reading_aid(findings: Findings) -> str:
    fields, maximum = findings.fields, findings.maximum
    scale = f"0 means alike, and {maximum:.3g} means no overlap at all. " if maximum < math.inf else ""
    many = f" p is corrected for the {len(fields['pairs'])} pairs." if len(fields["pairs"]) > 1 else ""
    name = fields["divergence"]
    spelt_out = f"{name} is the {_FULL_NAMES[name]} divergence. " if name in _FULL_NAMES else ""
    covers = fields["details"]["interval_covers"]
    return f"{spelt_out}{scale}Method: {fields['method']}. The interval covers {covers}.{many}"


def check(findings: Findings) -> list[str]:
    """The outcome of --fail-above, if it was given."""
    fields = findings.fields
    if "failed" not in fields:
        return []
    (low, high), limit = fields["interval"], fields["fail_above"]
    outcome = "Failed: {} is above" if fields["failed"] else "Passed: {} is not above"
    unsure = " The interval holds that limit, so other rows could decide otherwise." if low < limit < high else ""
    if not fields["failed"] and any(says_little_overlap(sentence) for sentence in fields["warnings"]):
        unsure = " But the samples barely overlap, so the true value may be above it."
    return [f"{outcome.format(fields['divergence'])} {limit:g}.{unsure}"]


def inputs(findings: Findings) -> list[str]:
    return [f"{t.name}: {'; '.join([count(len(t), 'row'), t.summary(), *t.notes])}" for t in findings.tables]


def typical_rows(findings: Findings) -> list[str]:
    sides = zip(findings.names, findings.fields["typical_rows"], strict=True)
    return [
        f"Most typical of {name}: data rows {', '.join(map(str, rows[:5]))}" for name, rows in sides if shares(findings)
    ]


def pair_rows(findings: Findings) -> list[tuple[str, ...]]:
    pairs = findings.fields["pairs"]
    return [
        (
            ", ".join(findings.short_names[name] for name in each["compared"]),
            f"{each['value']:.3g}",
            "{:.3g} to {:.3g}".format(*each["interval"]),
            _p(each["pvalue"], len(pairs))[2:].removeprefix("= "),
        )
        for each in pairs
    ]


def say_findings(findings: Findings) -> None:
    for sentence in inputs(findings):
        say(sentence, indent="  ")
    say()
    say(finding(findings), bold=True)
    say(value(findings), bold=True)
    say(reading_aid(findings))
    if parts := list(shares(findings).items()):
        shown = [(name, share) for name, share in parts[:_SHOWN_COLUMNS] if share >= 0.005]
        if others := len(parts) - len(shown):
            shown.append((f"({count(others, 'other')})", max(0.0, 1 - sum(share for _, share in shown))))
        say()
        rows = [(name, f"{share:.0%}", "█" * round(30 * share)) for name, share in shown]
        terminal.say_table(["Where they differ", "Share", ""], rows, right=(1,))
        say()
    for sentence in typical_rows(findings):
        say(sentence)
    if len(findings.tables) > 2:
        say()
        terminal.say_table(PAIR_HEADER, pair_rows(findings), right=(1, 2, 3))
    terminal.say_warnings(findings.fields["warnings"])
    for sentence in check(findings):
        say()
        say(sentence, bold=True, fg="red" if findings.fields["failed"] else "green")


def _p(pvalue: float, pairs: int) -> str:
    """No permutation was as extreme if it is at its least."""
    return f"p {'≤' if pvalue * (RESAMPLES + 1) < 1.5 * pairs else '='} {pvalue:.2g}"
