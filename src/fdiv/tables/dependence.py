"""How alike neighbouring rows are, and the notice for dependence that the user did not declare."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.notices import Notice, advice
from fdiv.tables.prepared import Prepared
from fdiv.tables.schema import Field

_GLANCE_ROWS, _GLANCE_CELLS, _FEWEST_ROWS = 10_000, 200_000, 30
# Independent rows earn the notice this often. A weaker correlation than this changes a variance by under 10%.
_LEVEL, _WEAKEST = 0.005, 0.05
_ID = re.compile(
    r"(.*[\W_])?(user|subject|patient|person|participant|customer|client|session|account|device|household|id)"
    r"([\W_]?(id|no|number|key))?|(?-i:.*[a-z]I[dD])",
    re.IGNORECASE,
)
_HARM = "so chance looks like a difference: the p-value and the interval are too small, and the value may be too large"


def signals(field: Field, values: Floats) -> Iterator[Floats]:
    """A column as bounded numbers with a mean of 0 and a variance of 1: its level, its spread, and its gaps."""
    missing = np.isnan(values)
    if field.kind == "text":
        found = [np.random.default_rng(0).random(len(field.words) + 1)[np.nan_to_num(values, nan=-1).astype(np.intp)]]
    else:
        some = np.sort(values[:: 1 + len(values) // 2048])
        edges = some[~np.isnan(some)][len(some) // 64 :: 1 + len(some) // 32]
        ranks = np.where(missing, len(edges), edges.searchsorted(values) + edges.searchsorted(values, "right"))
        found = [ranks, np.abs(ranks - len(edges)), missing]
    return ((each - each.mean()) / spread for each in found if (spread := each.std()) > 1e-9)


def correlation_time(series: Sequence[Floats]) -> float:
    """The rows that count as one in a mean, by Geyer's (1992) initial monotone sequence. Each has a variance of 1."""
    step = 1 + max(map(len, series)) // 2**15
    means = [each[: len(each) // step * step].reshape(-1, step).mean(axis=1) for each in series if len(each) >= step]
    size = 2 * max(map(len, means))
    power = sum(np.abs(np.fft.rfft(each, 2 * size)) ** 2 for each in means)
    covariances = np.fft.irfft(power)[:size] / sum(map(len, means))
    pairs = np.minimum.accumulate(covariances[::2] + covariances[1::2]).clip(min=0)
    return max(1.0, step * float(2 * pairs.sum() - covariances[0]))


def sort_keys(rows: Floats) -> list[int]:
    """The columns that the rows are sorted by, the first one first."""
    keys: list[int] = []
    steps, tied = np.nan_to_num(np.sign(np.diff(rows, axis=0))), np.ones(len(rows) - 1, bool)
    while len(keys) < 4:
        ups, downs = (steps[tied] > 0).sum(axis=0), (steps[tied] < 0).sum(axis=0)
        # A column is also sorted if each of its values comes in one run, but with many it may as well be an id.
        few = [0 < n < 5 and len(np.unique(column)) == n + 1 for n, column in zip(ups + downs, rows.T, strict=True)]
        if not (found := np.flatnonzero(((ups == 0) != (downs == 0)) | few)).size or tied.sum() < 10:
            break
        keys.append(int(found[np.argmin((ups + downs)[found])]))
        tied &= steps[:, keys[-1]] == 0
    return keys


def alike(fields: Sequence[Field], rows: Floats, pairs: Booleans | None = None, lag: int = 0) -> str | int | None:
    """The column in which rows are most like the next, among these pairs, if that is beyond chance.

    With a `lag`, they must be more alike than rows so far apart, which a slow trend does not make them.
    """
    pairs = np.ones(len(rows) - 1, bool) if pairs is None else pairs
    if pairs.sum() < _FEWEST_ROWS or not fields:
        return None
    found = [
        (np.mean((z[1:] * z[:-1])[pairs]) - (np.mean(z[lag:] * z[:-lag]) if lag else 0), z, field.name)
        for field, values in zip(fields, rows.T, strict=True)
        for z in signals(field, values)
    ]
    # A rare flag is far from normal: one chance meeting of two would pass for a correlation.
    chance, root = -ndtri(_LEVEL / 2 / max(1, len(found))) * (1 + 0.5 * bool(lag)), np.sqrt(pairs.sum())
    margins = [(r - max(_WEAKEST, chance / root + 2 * np.max(z**2) / root**2), name) for r, z, name in found]
    margin, name = max(margins, key=lambda each: each[0], default=(0.0, None))
    return name if margin > 0 else None


def undeclared(pair: Prepared) -> list[Notice]:
    used = pair.schema.used[:: 1 + len(pair.fields) // 100]
    fields, most = [pair.schema.fields[i] for i in used], min(_GLANCE_ROWS, _GLANCE_CELLS // len(used))
    if (name := _repeated_id(pair, used)) is not None:
        remedy = advice(f"pass groups={name!r}", f"pass --subject {name}")
        sentence = f"Column {name!r} looks like an id with several rows each. If so, the rows are not independent"
        return [Notice("dependent-rows", f"{sentence}, {_HARM}. To allow for that, {remedy}.")]
    for sample in pair.samples:
        rows = sample.matrix(slice(top := max(0, len(sample) - most) // 2, top + most), used)
        keys = sort_keys(rows)
        others = [i for i in range(len(used)) if i not in keys]
        # Sorting by a column gives the others a slow trend, and by two, a quick one too. Sorting by time hides nothing.
        lag = max(4, len(rows) // 100) if keys and fields[keys[0]].kind != "date" else 0
        if lag and len(keys) > 1 and fields[keys[1]].kind != "date":
            continue
        if (name := alike([fields[i] for i in others], rows[:, others], lag=lag)) is not None:
            remedy = advice(
                "pass time=True if they are in time order, or groups= if some belong together",
                "pass --time COLUMN (or --time row) if they are in time order, or --subject COLUMN for groups",
            )
            sentence = f"Neighbouring rows of {sample.name} are alike in column {name!r}. Unless they were sorted"
            return [Notice("dependent-rows", f"{sentence}, they are not independent, {_HARM}. Mend that: {remedy}.")]
    return []


def _repeated_id(pair: Prepared, used: Sequence[int]) -> str | int | None:
    """A column of many labels whose rows are alike, and that is named, or shared between the samples, as ids are."""
    fields, (x, y) = pair.schema.fields, pair.samples
    for index in (i for i in pair.schema.used if fields[i].kind != "date"):
        if (x.columns[index][:16] % 1 > 0).any():
            continue
        ids = [sample.columns[index] for sample in (x, y)]
        (first, in_x), (second, in_y) = (np.unique(each[:200_000], return_counts=True) for each in ids)
        if min(len(first), len(second)) < 5 or max(in_x.mean(), in_y.mean()) < 1.5:
            continue
        apart = in_x[np.isin(first, second)].sum() < 0.02 * in_x.sum()
        matched = len(first) >= 10 and np.array_equal(first, second) and np.array_equal(in_x, in_y)
        if not (apart or matched or _ID.fullmatch(str(fields[index].name))):
            continue
        others = [i for i in used if i != index]
        for sample, own in zip((x, y), ids, strict=True):
            # Many ids, with a few rows of each.
            order: Integers = np.argsort(own[:200_000], kind="stable")
            order = order[np.arange(len(order)) // 20 % (1 + len(order) // _GLANCE_ROWS) == 0]
            if alike([fields[i] for i in others], sample.matrix(order, others), np.diff(own[order]) == 0) is not None:
                return fields[index].name
    return None
