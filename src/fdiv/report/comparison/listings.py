"""A comparison's tables: what changed, by how much, in which rows, and between which groups."""

from collections.abc import Sequence
from typing import Any

from fdiv._core.text import count, percent, shortened
from fdiv.profiles.by_column import UNCHANGED
from fdiv.report.comparison.facts import NOTABLE_SHARE, Facts
from fdiv.report.pages.parts import MOST_LISTED, Listing
from fdiv.tables.meaning.column.formatting import effect_in_words

# These keep a summary to about one screen.
_SHOWN_COLUMNS = 6
_SHOWN_UNCHANGED = 3
_SHOWN_EFFECTS = 4
_SHOWN_ROWS = 3
_SHOWN_FAULTS = 12


def main_listings(facts: Facts) -> list[Listing]:
    """Those that have any rows. Between the same rows, there is only residue to list."""
    if (facts.fields["pairs_by_key"] or {}).get("same"):
        return []
    listings = [_changes(facts), _effects(facts), _segments(facts), typical_text(facts), _pairs(facts)]
    return [listing for listing in (_by_key(facts), *listings) if listing.rows]


def every_column(facts: Facts) -> Listing:
    names = list(facts.fields["changes"])[:MOST_LISTED]
    return _columns(facts, f"All of {count(len(names), 'column')}", names)._replace(folded=True)


def typical_text(facts: Facts) -> Listing:
    """The column `show` of the rows that are most like their own sample."""
    rows = []
    if facts.shares:
        sides = zip(facts.names, facts.fields["typical_rows"], facts.fields["typical_text"], strict=True)
        for name, numbers, texts in sides:
            for number, text in zip(numbers[:_SHOWN_ROWS], texts, strict=False):
                rows.append((shortened(name, 20), str(number), shortened(text, 160)))
    return Listing("Typical rows", ("Most typical of", "Row", "Text"), rows, numeric=(1,))


def _by_key(facts: Facts) -> Listing:
    pairs = facts.fields["pairs_by_key"]
    faults = pairs["faults"] if pairs else []

    def row(fault: dict[str, Any]) -> tuple[str, ...]:
        is_estimate = {"keyless": "lost", "moved": "changed"}.get(fault["kind"], fault["kind"]) in pairs["estimated"]
        size = f"{'about ' if is_estimate else ''}{fault['size']:,}"
        cited = f"{shortened(facts.names[fault['table']], 20)} row {fault['rows'][0]}"
        texts = [shortened(text, 80) for text in fault["texts"][:1]]
        return fault["summary"], size, percent(fault["share"]), ": ".join([cited, *texts])

    others = len(faults) - _SHOWN_FAULTS
    note = f"And {others:,} more, in pairs_by_key of the JSON." if others > 0 else ""
    header = ("By key", "Rows", "Share", "Such as")
    return Listing("What happened to the same rows", header, [*map(row, faults[:_SHOWN_FAULTS])], (1, 2), note=note)


def _changes(facts: Facts) -> Listing:
    notable = [name for name, share in facts.shares.items() if share >= NOTABLE_SHARE]
    shown = list(dict.fromkeys(facts.changed[:_SHOWN_COLUMNS] + notable)) or list(facts.shares)[:_SHOWN_UNCHANGED]
    listing = _columns(facts, "What changed", shown)
    others = [name for name in facts.changed if name not in shown]
    if not others:
        return listing
    share = sum(facts.shares.get(name, 0) for name in others)
    return listing._replace(rows=[*listing.rows, (f"({count(len(others), 'other')})", f"{share:.0%}", "", "")])


def _columns(facts: Facts, title: str, names: Sequence[str]) -> Listing:
    changed = set(facts.changed)

    def row(name: str) -> tuple[str, ...]:
        share = facts.shares.get(name, 0.0)
        shown_share = f"{share:.0%}" if facts.shares else ""
        if name in changed:
            change = facts.fields["changes"][name]
            return name, shown_share, f"{max(change['value'], change['relation']):.2g}", change["summary"]
        if share >= NOTABLE_SHARE:
            return name, shown_share, "", "no change of its own, but one together with others"
        return name, shown_share, "", UNCHANGED

    return Listing(title, ("Column", "Share", "js", "What happened"), [row(name) for name in names], numeric=(1, 2))


def _effects(facts: Facts) -> Listing:
    """The largest changes of a mean, for their columns' spreads, whether or not chance could have made them."""
    effects = {name: change["effect"] for name, change in facts.fields["changes"].items()}
    moved = [name for name, effect in effects.items() if effect and effect["value"]]
    moved.sort(key=lambda name: -abs(effects[name]["standardized"]))

    def row(name: str) -> tuple[str, ...]:
        low, high = effects[name]["interval"]
        if low <= 0 <= high:
            beyond_chance = "no"
        elif name in facts.changed:
            beyond_chance = "yes"
        else:
            beyond_chance = "maybe"
        return name, *effect_in_words(effects[name], name in facts.dates), beyond_chance

    header = ("Largest effects", "Mean", "95% interval", "Beyond chance")
    rows = [row(name) for name in moved[:_SHOWN_EFFECTS]]
    note = ""
    if any(cells[-1] == "maybe" for cells in rows):
        note = "maybe: the interval leaves out 0, but among several columns that can happen by chance."
    return Listing(f"How the means changed{facts.for_the_mix}", header, rows, numeric=(1, 2), note=note)


def _segments(facts: Facts) -> Listing:
    header = ("Rows that hold the difference", *(shortened(name, 20) for name in facts.names))
    rows = [(each["rule"], percent(each["share_x"]), percent(each["share_y"])) for each in facts.segments]
    return Listing(f"In which rows{facts.for_the_mix}", header, rows, numeric=(1, 2))


def _pairs(facts: Facts) -> Listing:
    rows = []
    if len(facts.pairs) > 1:
        for pair in facts.pairs:
            names = ", ".join(map(facts.short_name, pair["compared"]))
            low, high = pair["interval"]
            pvalue = facts.pvalue_in_words(pair["pvalue"]).removeprefix("p ").removeprefix("= ")
            rows.append((names, f"{pair['value']:.3g}", f"{low:.3g} to {high:.3g}", pvalue))
    return Listing("Every pair", ("Pair", "Value", "95% interval", "p"), rows, numeric=(1, 2, 3))
