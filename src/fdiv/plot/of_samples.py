"""Pictures of how two samples differ."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FixedLocator, MaxNLocator

from fdiv._core.arrays import Floats
from fdiv._core.checks import check_count, check_type
from fdiv._core.page import Picture
from fdiv._core.results import Explanation, Frontier
from fdiv._core.text import count, duration_unit, shortened
from fdiv.plot import style
from fdiv.tables.meaning.field import Field
from fdiv.tables.pair import Pair
from fdiv.theory.risk_curve import RiskCurve

_MOST_BARS = 8
_PICTURED_COLUMNS = 3


def risk_curve(curve: RiskCurve, ax: Axes | None = None) -> Axes:
    """The risk at each prior, against what it would be with no difference. The divergence weighs the gap.

    Examples:
        >>> import fdiv
        >>> ax = fdiv.plot.risk_curve(fdiv.exact_risk_curve([0.7, 0.3], [0.4, 0.6]))
    """
    check_type("curve", curve, RiskCurve, "the result of fdiv.risk_curve")
    ax = style.axes(ax)
    (measured,) = ax.plot(curve.priors, curve.risk, color=style.FIRST)
    (alike,) = ax.plot(curve.priors, curve.baseline, color=style.QUIET, linestyle="--")
    ax.fill_between(curve.priors, curve.risk, curve.baseline, color=style.FIRST, alpha=0.12, linewidth=0)
    ax.set(xlabel="Prior probability of the first sample", ylabel="Risk of telling them apart", xlim=(0, 1))
    ax.set_ylim(bottom=-0.02 * float(curve.baseline.max()))
    style.legend(ax, [measured, alike], ["These samples", "No difference"])
    return ax


def frontier(frontier: Frontier, ax: Axes | None = None) -> Axes:
    """Precision against recall. The curve fills the square if the samples are alike.

    Examples:
        >>> import fdiv
        >>> ax = fdiv.plot.frontier(fdiv.compare(["a", "b"] * 50, ["a", "c"] * 50).frontier())
    """
    check_type("frontier", frontier, Frontier, "the result of Comparison.frontier")
    ax = style.axes(ax)
    recalls, precisions = np.r_[frontier.recall, frontier.recalls, 0], np.r_[0, frontier.precisions, frontier.precision]
    ax.plot(recalls, precisions, color=style.FIRST)
    ax.fill(np.r_[recalls, 0], np.r_[precisions, 0], color=style.FIRST, alpha=0.12, linewidth=0)
    ax.plot([0, 1, 1], [1, 1, 0], color=style.QUIET, linestyle="--", linewidth=1)
    ax.set(xlabel=f"Recall (at most {frontier.recall:.0%})", ylabel=f"Precision (at most {frontier.precision:.0%})")
    ax.set(xlim=(0, 1.03), ylim=(0, 1.03))
    return ax


def column_shares(explanation: Explanation, ax: Axes | None = None, *, most: int = 10) -> Axes:
    """Each column's share of the divergence. Those after the first `most` share one bar.

    Examples:
        >>> import numpy as np, fdiv
        >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 2))
        >>> ax = fdiv.plot.column_shares(fdiv.explain(x, y + [0, 2]))
    """
    check_type("explanation", explanation, Explanation, "the result of fdiv.explain")
    check_count("most", most)
    ax = style.axes(ax)
    shares = list(explanation.shares.values())
    names = [style.label(name if isinstance(name, str) else f"column {name}") for name in explanation.shares]
    colours = [style.FIRST] * len(names)
    if len(names) > most + 1:
        names[most:], shares[most:] = [f"({count(len(names) - most, 'other')})"], [sum(shares[most:])]
        colours[most:] = [style.QUIET]
    bars = ax.barh(range(len(names)), shares, color=colours, height=0.7)
    ax.bar_label(bars, [f"{share:.0%}" for share in shares], padding=3)
    ax.set_yticks(range(len(names)), names, **style.PLAIN)
    # A few bars keep their usual thickness.
    spare = max(0, 5 - len(names)) / 2 + 0.5
    ax.set(xlabel="Share of the divergence", xlim=(0, 1.2 * max(shares) or 1), ylim=(len(names) - 1 + spare, -spare))
    ax.set_xticks(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(0, max(shares) or 1)[:-1])
    ax.xaxis.set_major_formatter(style.percent)
    return ax


def log_ratios(explanation: Explanation, ax: Axes | None = None, *, names: Sequence[str] = ("x", "y")) -> Axes:
    """How much each row looks like its own sample. The less the two histograms overlap, the more the samples differ.

    Examples:
        >>> import numpy as np, fdiv
        >>> x, y = np.random.default_rng(0).normal(size=(2, 100))
        >>> ax = fdiv.plot.log_ratios(fdiv.explain(x, y + 2), names=("before", "after"))
    """
    check_type("explanation", explanation, Explanation, "the result of fdiv.explain")
    ax = style.axes(ax)
    _histograms(ax, [explanation.log_ratio_x, explanation.log_ratio_y], names)
    ax.axvline(0, color=style.QUIET, linestyle="--", linewidth=1)
    ax.set_xlabel("log p/q (higher is more like the first)")
    return ax


def comparison_pictures(
    pair: Pair, explanation: Explanation, curve: RiskCurve, cover: Frontier, names: Sequence[str], differs: bool
) -> list[Picture]:
    """Those of a report."""
    shares, pictures = explanation.shares if differs and explanation.total else {}, []
    if len(shares) > 1:
        caption = "A column counts for its own distribution, and for how it depends on the others."
        pictures.append(Picture("Where they differ", caption, partial(column_shares, explanation)))
    places = {field.name: index for index, field in enumerate(pair.schema.fields)}
    for name in [name for name, share in shares.items() if share >= 0.05][:_PICTURED_COLUMNS]:
        draw = partial(
            _column_values, pair.schema.fields[places[name]], [s.columns[places[name]] for s in pair.samples], names
        )
        caption = f"This column holds {shares[name]:.0%} of the difference."
        pictures.append(Picture(f"Column {shortened(str(name), 30)}", caption, draw))
    return [
        *pictures,
        Picture(
            "How well rows can be told apart",
            "Each row is scored by a model that never saw it. Less overlap means a larger difference.",
            partial(log_ratios, explanation, names=names),
        ),
        Picture(
            "Precision and recall",
            "Precision is the share of the second table that the first covers, and recall the converse.",
            partial(frontier, cover),
        ),
        Picture(
            "The risk curve",
            "The model's error at guessing a row's table, in any mix of the two. The gap is the difference.",
            partial(risk_curve, curve),
        ),
    ]


def _column_values(field: Field, values: Sequence[Floats], names: Sequence[str], ax: Axes) -> Axes:
    """One column in both samples."""
    ax, column = style.axes(ax), f"column {field.name}" if isinstance(field.name, int) else field.name
    column = shortened(column, 40) + (f": {field.measure}" if field.measure else "")
    if field.kind != "text":
        length = 86_400 if field.kind == "date" else 1
        if field.is_duration:
            unit, length = duration_unit(float(np.nanmean(np.abs(np.concatenate(values)))))
            column = f"{column} ({unit})"
        _histograms(ax, [each.astype(float) / length for each in values], names)
        if field.kind == "date" and not field.is_duration:
            ax.xaxis.set_major_locator(days := AutoDateLocator(maxticks=7))
            ax.xaxis.set_major_formatter(ConciseDateFormatter(days))
        ax.set_xlabel(style.label(column, 56), **style.PLAIN)
        return ax

    shares, known = [], field.words
    for codes in values:
        counts = np.bincount(np.nan_to_num(codes, nan=len(known)).astype(int), minlength=len(known) + 1)
        shares.append(
            {word: times / len(codes) for word, times in zip([*known, "(missing)"], counts, strict=True) if times}
        )
    gaps = {word: abs(shares[0].get(word, 0) - shares[1].get(word, 0)) for word in shares[0] | shares[1]}
    shown = sorted(gaps, key=lambda word: -gaps[word])[:_MOST_BARS]
    bars = [
        ax.barh(np.arange(len(shown)) + shift, [side.get(word, 0) for word in shown], 0.36, color=colour)
        for side, shift, colour in zip(shares, (-0.19, 0.19), (style.FIRST, style.SECOND), strict=True)
    ]
    ax.set_yticks(range(len(shown)), [style.label(word, 22) for word in shown], **style.PLAIN)
    ax.invert_yaxis()
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    ax.set_xlabel(f"Share of rows, by {style.label(column)}", **style.PLAIN)
    ax.xaxis.set_major_formatter(style.percent)
    style.legend(ax, bars, names)
    return ax


def _histograms(ax: Axes, samples: Sequence[Floats], names: Sequence[str]) -> None:
    present = [values[np.isfinite(values)] for values in samples]
    pooled = np.concatenate(present)
    # The few wildest values are moved to the ends, or they would squeeze the rest into one bar.
    low, high = np.quantile(pooled, [0.002, 0.998], method="nearest") if pooled.size else (0.0, 0.0)
    levels = np.unique(pooled.clip(low, high))
    step = np.diff(levels).min() if len(levels) > 1 else max(1.0, abs(low) / 1e3)
    # Bars are a whole number of the data's own steps wide, or rounded values would make a comb.
    width = step * np.ceil(max(1.0, (high - low) / step / np.clip(len(pooled) ** 0.5, 10, 40)))
    edges = low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)
    handles = []
    for values, colour in zip(present, (style.FIRST, style.SECOND), strict=True):
        shares = np.histogram(values.clip(low, high), edges)[0] / max(1, len(values))
        ax.stairs(shares, edges, color=colour, fill=True, alpha=0.25)
        handles.append(ax.stairs(shares, edges, color=colour, linewidth=1.3))
    ax.xaxis.set_major_locator(
        FixedLocator(levels.tolist()) if 0 < len(levels) < 4 else MaxNLocator(5, steps=[1, 2, 5, 10])
    )
    ax.set_ylabel("Share of rows")
    ax.yaxis.set_major_formatter(style.percent)
    style.legend(ax, handles, names)
