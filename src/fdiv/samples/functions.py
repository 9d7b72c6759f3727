"""The front door for two samples: `compare`, and a function for each of its main answers."""

from typing import Any

from fdiv._core.arrays import Seed
from fdiv._core.results import Estimate, Explanation, TwoSampleTest
from fdiv.inference.resampling import RESAMPLES
from fdiv.samples.comparison import Comparison
from fdiv.samples.opening import open_compared
from fdiv.tables.design.reading import Declared, given_names, kept_names, key_names
from fdiv.tables.values.table import Table
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.risk_curve import DEFAULT_PRIORS, RiskCurve


def compare(
    x: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    given: Any = None,
    key: Any = None,
    weights: Any = None,
    keep: Any = (),
    target: Any = None,
    show: str | int | None = None,
    method: Any = "auto",
    scale: str | None = "auto",
    nan_policy: str = "keep",
    rng: Seed = None,
    n_jobs: int | None = -1,
    device: Any = None,
) -> Comparison:
    """Compare two samples. One fit then says how far apart they are, whether that is noise, and where they differ.

    Args:
        x: Draws from P, one a row: an array, a list or a data frame; a path, a lazy or Dask frame, a DuckDB relation or
            an Arrow stream, of any size; a mapping of columns, or chains from xarray or ArviZ; a `Profile`; or a model
            that `monte_carlo` can draw from.
        y: Draws from Q. Data frames are matched by column name.
        groups: Rows with one value belong together, as a user's do. A value in both samples makes a pair. This, `time`
            and `weights` each name a column of both samples, which is then not compared, or are a pair of arrays.
            None works it out, and False says that there is none; the result's `design` tells what was found.
        time: When each row was made; or True, if the rows are in time order. None and False are as for `groups`.
        given: A column, or several, whose mix may differ. The answers are then for the same mix of them: the divergence
            is that of all the columns less that of these.
        key: The column, or several, that names a row in both tables; or True, if they are in one order. The result's
            `pairs` then says which rows were lost and which cells changed. None and False are as for `groups`.
        weights: Survey or importance weights, at any scale. Either of a pair may be None.
        keep: A column, or several, to compare as they are, though they look like times, counters or ids.
        target: The column that a model would predict, or a pair of arrays, for `target_shift`. It is compared too.
        show: A column whose values the report gives for the most typical rows. It shows no identifying one otherwise.
        method: "auto", "classifier", "nn-risk", "nn-bound" or "knn"; `Classifier`, `NNRisk`, `NNBound` or `KNN`,
            to set options; or a scikit-learn classifier.
        scale: "auto" divides each column by its spread in the pooled rows, so that units do not matter.
            None leaves the columns as they are, for the neighbour methods.
        nan_policy: "keep" counts missing as a value; "omit" drops the rows that have missing values; "raise" stops at
            one. "auto" omits if that loses at most 5% of the rows and hides no change, and otherwise keeps.
        rng: Seeds the folds and splits. Without one they are the same on every call.
        n_jobs: Threads; -1 is every core.
        device: A PyTorch device, such as "cuda", for the search of "nn-risk" and "knn". It needs the `gpu` extra.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> comparison = fdiv.compare(rng.normal(0, 1, 1000), rng.normal(1, 1, 1000))
        >>> round(comparison.estimate("js").value, 1), comparison.test().pvalue
        (0.1, 0.001)
    """
    # Answers are worked out later, by when the caller may have reused the arrays.
    tables = [table.copy() if isinstance(table, Table) else table for table in _tables(x, y)]
    declared = Declared(groups, time, weights, kept_names(keep), show, given=given_names(given), key=key_names(key))
    return Comparison(tables, declared, target, method, scale, nan_policy, rng, n_jobs, device)


def estimate(
    x: Any,
    y: Any,
    divergence: str | Divergence = "kl",
    *,
    groups: Any = None,
    time: Any = None,
    given: Any = None,
    weights: Any = None,
    keep: Any = (),
    method: Any = "auto",
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
    device: Any = None,
) -> Estimate:
    """Estimate D(P‖Q) = ∫ q f(p/q) from a sample of each.

    `divergence` is a name from `fdiv.divergences.names()`, or a `Divergence`. The other arguments are those of
    `compare`.

    Returns:
        The value, its standard error and interval, and `warnings`, which you should read.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> low, high = fdiv.estimate(rng.normal(0, 1, 1000), rng.normal(1, 1, 1000)).confidence_interval()
        >>> low < 0.5 < high
        True

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), Eq. 2: a divergence is a weighted sum of risks.
    """
    declared = Declared(groups, time, weights, kept_names(keep), given=given_names(given))
    return Comparison(_tables(x, y), declared, None, method, scale, nan_policy, rng, n_jobs, device).estimate(
        divergence
    )


def two_sample_test(
    x: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    given: Any = None,
    weights: Any = None,
    keep: Any = (),
    n_resamples: int = RESAMPLES,
    rng: Seed = None,
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> TwoSampleTest:
    """Test whether x and y are drawn from the same distribution, by permuting their rows.

    Several statistics look for differences in means, spreads, dependence and local density. The test's own
    is a soft maximum of them, each in standard deviations of its permutation distribution. The smallest possible
    p-value is 1/(n_resamples + 1). The other arguments are those of `compare`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> fdiv.two_sample_test(rng.normal(0, 1, 200), rng.normal(0, 2, 200)).pvalue
        0.001
    """
    declared = Declared(groups, time, weights, kept_names(keep), given=given_names(given))
    return Comparison(_tables(x, y), declared, None, "auto", "auto", nan_policy, rng, n_jobs).test(
        n_resamples=n_resamples
    )


def explain(
    x: Any,
    y: Any,
    divergence: str | Divergence = "js",
    *,
    groups: Any = None,
    time: Any = None,
    given: Any = None,
    weights: Any = None,
    keep: Any = (),
    rng: Seed = None,
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> Explanation:
    """Split the divergence between x and y among the columns by their Shapley values, and score each row.

    The total is the classifier method's estimate. A column's part counts changes in its own distribution
    and in how it depends on the others. The arguments are those of `estimate`.

    Examples:
        >>> import numpy as np, fdiv
        >>> x, y = np.random.default_rng(0).normal(size=(2, 300, 3))
        >>> fdiv.explain(x, y + [0, 0, 1]).shares[2] > 0.9
        True
    """
    declared = Declared(groups, time, weights, kept_names(keep), given=given_names(given))
    return Comparison(_tables(x, y), declared, None, "classifier", "auto", nan_policy, rng, n_jobs).explain(divergence)


def risk_curve(
    x: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    keep: Any = (),
    method: Any = "nn-risk",
    loss: str | Loss | None = None,
    scale: str | None = "auto",
    priors: Any = DEFAULT_PRIORS,
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
    device: Any = None,
) -> RiskCurve:
    """The risk of telling x from y, at each prior probability of x.

    With "nn-risk" it is the 1-nearest-neighbour rule's leave-one-out error, averaged over all the ways to thin one
    sample to that prior, and tends to twice the Bayes risk under the square loss.
    With the classifier method it is the held-out risk under `loss`, by default the square loss.

    `priors` is the range that matters: the classifier's curve spans it, and the neighbours' is integrated over it.
    On large samples the neighbours' curve also ends just outside it, since the runs that matter only there are capped.
    Given three or more priors, the curve has just those. The other arguments are those of `compare`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> curve = fdiv.risk_curve(rng.normal(0, 1, 500), rng.normal(2, 1, 500), priors=[0.25, 0.5, 0.75])
        >>> curve.risk < curve.baseline
        array([ True,  True,  True])

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), Theorem 2.1 and section 5.1.
    """
    declared = Declared(groups, time, keep=kept_names(keep))
    comparison = Comparison(_tables(x, y), declared, None, method, scale, nan_policy, rng, n_jobs, device)
    return comparison.risk_curve(loss=loss, priors=priors)


def _tables(x: Any, y: Any) -> list[Any]:
    return [open_compared(x, "x"), open_compared(y, "y")]
