"""Pictures of how two samples differ."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fdiv._core.checks import check_count, check_type
from fdiv._core.results import Explanation, Frontier
from fdiv._core.text import count
from fdiv.plot import style
from fdiv.plot.of_columns import histograms
from fdiv.theory.risk_curve import RiskCurve

# With fewer bars than this, the axes keep room for so many, and each bar its usual thickness.
_ROOM_FOR_BARS = 5


def risk_curve(curve: RiskCurve, ax: Axes | None = None) -> Axes:
    """The risk at each prior, against what it would be with no difference. The divergence weighs the gap.

    Examples:
        >>> import fdiv
        >>> ax = fdiv.plot.risk_curve(fdiv.exact_risk_curve([0.7, 0.3], [0.4, 0.6]))
    """
    check_type("curve", curve, RiskCurve, "the result of fdiv.risk_curve")
    ax = style.axes(ax)
    (measured,) = ax.plot(curve.priors, curve.risk, color=style.FIRST)
    (baseline,) = ax.plot(curve.priors, curve.baseline, color=style.QUIET, linestyle="--")
    ax.fill_between(curve.priors, curve.risk, curve.baseline, color=style.FIRST, alpha=0.12, linewidth=0)
    ax.set(xlabel="Prior probability of the first sample", ylabel="Risk of telling them apart", xlim=(0, 1))
    ax.set_ylim(bottom=-0.02 * float(curve.baseline.max()))
    style.legend(ax, [measured, baseline], ["These samples", "No difference"])
    return ax


def frontier(frontier: Frontier, ax: Axes | None = None) -> Axes:
    """Precision against recall. The curve fills the square if the samples are alike.

    Examples:
        >>> import fdiv
        >>> ax = fdiv.plot.frontier(fdiv.compare(["a", "b"] * 50, ["a", "c"] * 50).frontier())
    """
    check_type("frontier", frontier, Frontier, "the result of Comparison.frontier")
    ax = style.axes(ax)
    # The curve is carried on to both axes.
    recalls = np.r_[frontier.recall, frontier.recalls, 0]
    precisions = np.r_[0, frontier.precisions, frontier.precision]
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
        names[most:] = [f"({count(len(names) - most, 'other')})"]
        shares[most:] = [sum(shares[most:])]
        colours[most:] = [style.QUIET]
    bars = ax.barh(range(len(names)), shares, color=colours, height=0.7)
    ax.bar_label(bars, [f"{share:.0%}" for share in shares], padding=3)
    ax.set_yticks(range(len(names)), names, **style.PLAIN)
    spare = max(0, _ROOM_FOR_BARS - len(names)) / 2 + 0.5
    ax.set(xlabel="Share of the divergence", xlim=(0, 1.2 * max(shares) or 1), ylim=(len(names) - 1 + spare, -spare))
    ax.set_xticks(MaxNLocator(4, steps=style.ROUND_STEPS).tick_values(0, max(shares) or 1)[:-1])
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
    histograms(ax, [explanation.log_ratio_x, explanation.log_ratio_y], names)
    ax.axvline(0, color=style.QUIET, linestyle="--", linewidth=1)
    ax.set_xlabel("log p/q (higher is more like the first)")
    return ax
