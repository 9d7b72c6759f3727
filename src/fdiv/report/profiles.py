"""What a profile holds, in words."""

from fdiv._core.checks import check_type
from fdiv._core.text import columns_in_words, count, first_few, named
from fdiv.profiles.profile import Profile
from fdiv.report.pages.parts import Paragraph
from fdiv.report.result import Report

_LISTED = 8


def describe_profile(profile: Profile) -> Report:
    """What was counted, what was hidden, and whether the profile is safe to share.

    Examples:
        >>> import fdiv
        >>> fdiv.report.describe_profile(fdiv.profile([1.5, 2.5, 4.0] * 20)).finding
        'Counted 60 rows. The profile holds no row, no identifier, and no text that was seen fewer than five times.'
    """
    check_type("profile", profile, Profile, "a Profile")
    layout = profile._layout
    kinds = {name: kind for name, kind in profile._kinds.items() if kind}
    shown = {layout.columns[place].field.name for place in layout.plain}
    hidden = list(dict.fromkeys(each.field.name for each in layout.columns if each.field.name not in shown))
    kept = 0 if profile._kept is None else len(profile._kept)
    fields = {
        "name": profile.name,
        "rows": profile.rows,
        "kept_rows": kept,
        "kinds": dict(profile._kinds),
        "hidden": [str(name) for name in hidden],
        "set_aside": {str(name): reason for name, reason in layout.design.set_aside.items()},
        "notes": list(profile.notes),
        "warnings": [],
    }
    if kept:
        holds = f"also holds {count(kept, 'row')} as they are, so share it only as you would the table"
    else:
        holds = "holds no row, no identifier, and no text that was seen fewer than five times"
    finding = f"Counted {count(profile.rows, 'row')}. The profile {holds}."
    details = []
    if listed := [named(each.field.name) for each in layout.columns if each.field.words and not each.field.aspect]:
        details.append(f"It lists the common words of {', '.join(listed)}. Leave out any column that should not show.")
    if hidden and not kept:
        details.append(f"Of {first_few([*map(named, hidden)], _LISTED)} it has the gaps and the shape, but no value.")
    if field := layout.parting.field:
        details.append(f"Rows are counted in parts by {named(field.name)}, which show how much they vary by chance.")
    parts = [count(profile.rows, "row"), columns_in_words(list(kinds), list(kinds.values())), *profile.notes]
    return Report(finding, [f"{profile.name}: {'; '.join(parts)}"], [Paragraph([finding], details)], fields, profile)
