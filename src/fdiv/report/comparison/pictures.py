"""Which pictures a comparison's page has, and their captions."""

from functools import partial
from typing import Any

from fdiv._core.results import Explanation, Frontier
from fdiv._core.text import named, shortened
from fdiv.report.comparison.summary import Summary
from fdiv.report.pages.parts import Picture
from fdiv.samples.answers.base import Answers
from fdiv.theory.risk_curve import RiskCurve

# So many columns get a picture of their own, if they hold at least this share of the difference.
_PICTURED_COLUMNS = 3
_PICTURED_SHARE = 0.05
# So many get a bar of their own, unless their share would be written as 0%.
_MOST_BARS = 10
_LEAST_BAR = 0.005


def column_pictures(answers: Answers, explanation: Explanation, summary: Summary) -> list[Picture]:
    from fdiv import plot
    from fdiv.plot.of_columns import column_values

    pictures = []
    shares = explanation.shares if summary.differs and explanation.total else {}
    if len(shares) > 1:
        caption = "A column counts for its own distribution, and for how it depends on the others."
        visible = sum(share >= _LEAST_BAR for share in shares.values())
        bars = min(visible or _MOST_BARS, _MOST_BARS)
        pictures.append(Picture("Where they differ", caption, partial(plot.column_shares, explanation, most=bars)))
    leading = [name for name, share in shares.items() if share >= _PICTURED_SHARE]
    for name in leading[:_PICTURED_COLUMNS]:
        draw = partial(column_values, *answers.pictured(name), summary.names)
        caption = _column_caption(shares[name], summary.fields["changes"].get(str(name)))
        pictures.append(Picture(f"Column {shortened(str(name), 30)}{summary.for_the_mix}", caption, draw))
    return pictures


def log_ratio_picture(explanation: Explanation, summary: Summary) -> Picture:
    from fdiv import plot

    return Picture(
        f"How well rows can be told apart{summary.for_the_mix}",
        "Each row is scored by a model that never saw it. Less overlap means a larger difference.",
        partial(plot.log_ratios, explanation, names=summary.names),
    )


def score_pictures(explanation: Explanation, curve: RiskCurve, frontier: Frontier, summary: Summary) -> list[Picture]:
    from fdiv import plot

    first, second = (shortened(name, 30) for name in summary.names)
    return [
        log_ratio_picture(explanation, summary),
        Picture(
            "Precision and recall",
            f"Precision is the share of {second} that {first} covers, and recall the converse.",
            partial(plot.frontier, frontier),
        ),
        Picture(
            "The risk curve",
            "The model's error at guessing a row's table, in any mix of the two. The gap is the difference.",
            partial(plot.risk_curve, curve),
        ),
    ]


def _column_caption(share: float, change: dict[str, Any] | None) -> str:
    caption = f"This column holds {share:.0%} of the difference."
    if change and change["partner"] is not None and change["relation"] > change["value"]:
        caption += f" Its relation to {named(change['partner'])} changed more than the values shown here."
    return caption
