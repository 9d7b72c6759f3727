"""Small boosted trees on coarse bins (Friedman, 2001; Ke et al., 2017), which are there for interactions.

scikit-learn's `HistGradientBoostingClassifier` grows the same trees. But importing it takes as long as all the fits of
a small comparison, and on a few thousand rows most of its time goes to Python, during which no other thread can run.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fdiv._core.arrays import Floats, Integers
from fdiv._runtime.compiler import inlined, kernel
from fdiv._runtime.threads import checkpoint
from fdiv.profiles.binning.cuts import located

# Few bins and leaves will do, since other learners fit the fine detail in one column.
BINS, LEAVES = 63, 12
# So many steps of this length reach the log ratios that the leaves can show, and stop before they fit much noise.
TREES, LEARNING_RATE = 80, 0.15
# A leaf has at least so many rows, and its value is shrunk as if by a dozen more that call for no change.
LEAF_ROWS, RIDGE = 30, 3.0

_NODES = 2 * LEAVES - 1
# A node is these three numbers. Its right child follows its left one, and a leaf's is 0.
_COLUMN, _LAST_BIN_LEFT, _LEFT_CHILD = range(3)
# A histogram has these three sums for each bin of each column.
_RESIDUALS, _VARIANCES, _ROWS = range(3)


@dataclass(frozen=True, eq=False)
class Forest:
    edges: list[Floats]  # of each column's bins
    nodes: Integers  # trees by nodes by their three numbers
    values: Floats  # trees by nodes
    intercept: float

    def __call__(self, points: Floats) -> Floats:
        logits = np.full(len(points), self.intercept)
        _add_leaves(_codes(points, self.edges), self.nodes, self.values, logits)
        return logits[:, None]


def boosted_trees(points: Floats, targets: Floats) -> Forest:
    edges = [_edges(column) for column in points.T]
    codes = _codes(points, edges)
    intercept = float(logit(np.clip(targets.mean(), 1e-9, 1 - 1e-9)))
    forest = Forest(edges, np.zeros((TREES, _NODES, 3), np.intp), np.zeros((TREES, _NODES)), intercept)
    logits = np.full(len(points), intercept)
    histograms = np.empty((_NODES, len(edges), BINS, 3))
    for nodes, values in zip(forest.nodes, forest.values, strict=True):
        checkpoint()
        chances = expit(logits)
        histograms.fill(0)
        order = np.arange(len(points), dtype=np.uint32)
        _grow(codes, targets - chances, chances * (1 - chances), order, histograms, nodes, values, logits)
    return forest


def _edges(column: Floats) -> Floats:
    """Between all its values if they are few, and otherwise between equal shares of its rows."""
    levels = np.unique(column)
    if len(levels) <= BINS:
        return (levels[:-1] + levels[1:]) / 2
    return np.unique(np.quantile(np.sort(column), np.arange(1, BINS) / BINS, method="averaged_inverted_cdf"))


def _codes(points: Floats, edges: list[Floats]) -> Integers:
    """Rows by columns."""
    return np.column_stack([located(*each, 0).astype(np.uint8) for each in zip(points.T, edges, strict=True)])


@inlined
def _add_up(codes: Integers, rows: Integers, residuals: Floats, variances: Floats, histogram: Floats) -> None:
    for row in rows:
        residual, variance = residuals[row], variances[row]
        for column in range(codes.shape[1]):
            code = codes[row, column]
            histogram[column, code, _RESIDUALS] += residual
            histogram[column, code, _VARIANCES] += variance
            histogram[column, code, _ROWS] += 1


@inlined
def _subtract(whole: Floats, part: Floats, rest: Floats) -> None:
    for place in range(whole.size):
        rest.flat[place] = whole.flat[place] - part.flat[place]


@inlined
def _totals(of_column: Floats) -> tuple[float, float, float]:
    residual = variance = rows = 0.0
    for code in range(BINS):
        residual += of_column[code, _RESIDUALS]
        variance += of_column[code, _VARIANCES]
        rows += of_column[code, _ROWS]
    return residual, variance, rows


@inlined
def _choose_split(histogram: Floats, node: Integers) -> float:
    """Writes the best one to `node`, and gives twice the log likelihood that it would gain."""
    all_residual, all_variance, all_rows = _totals(histogram[0])
    unsplit = best = all_residual**2 / (all_variance + RIDGE)
    for column in range(len(histogram)):
        residual = variance = rows = 0.0
        for code in range(BINS):
            residual += histogram[column, code, _RESIDUALS]
            variance += histogram[column, code, _VARIANCES]
            rows += histogram[column, code, _ROWS]
            if all_rows - rows < LEAF_ROWS:
                break
            split = residual**2 / (variance + RIDGE) + (all_residual - residual) ** 2 / (
                all_variance - variance + RIDGE
            )
            # Of splits that differ only by rounding, the first stands.
            if split > best + 1e-9 and rows >= LEAF_ROWS:
                best = split
                node[_COLUMN] = column
                node[_LAST_BIN_LEFT] = code
    return best - unsplit


@inlined
def _partition(codes: Integers, node: Integers, rows: Integers, spare: Integers) -> int:
    """Moves the rows that go left to the front, and counts them. Both sides keep their order, which suits the cache."""
    on_left = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[on_left] = spare[place - on_left] = row
        on_left += codes[row, node[_COLUMN]] <= node[_LAST_BIN_LEFT]
    for place in range(on_left, len(rows)):
        rows[place] = spare[place - on_left]
    return on_left


@kernel
def _grow(
    codes: Integers,
    residuals: Floats,
    variances: Floats,
    order: Integers,
    histograms: Floats,
    nodes: Integers,
    values: Floats,
    logits: Floats,
) -> None:
    """Fills in one tree, always splitting the leaf that gains most, and adds its values to the `logits`."""
    # Each node's rows lie side by side in `order`.
    starts, ends = np.zeros(_NODES, np.intp), np.zeros(_NODES, np.intp)
    ends[0] = len(order)
    spare = np.zeros(len(order), np.uint32)
    gains = np.zeros(_NODES)
    _add_up(codes, order, residuals, variances, histograms[0])
    gains[0] = _choose_split(histograms[0], nodes[0])

    for left in range(1, _NODES, 2):
        parent, right = 0, left + 1
        for node in range(left):
            parent = node if gains[node] > gains[parent] else parent
        if gains[parent] <= 0:
            break
        gains[parent] = 0
        nodes[parent, _LEFT_CHILD] = left
        start, end = starts[parent], ends[parent]
        middle = start + _partition(codes, nodes[parent], order[start:end], spare)
        starts[left], ends[left] = start, middle
        starts[right], ends[right] = middle, end
        smaller, larger = (left, right) if middle - start < end - middle else (right, left)
        _add_up(codes, order[starts[smaller] : ends[smaller]], residuals, variances, histograms[smaller])
        _subtract(histograms[parent], histograms[smaller], histograms[larger])
        for child in (left, right):
            gains[child] = _choose_split(histograms[child], nodes[child])

    for node in range(_NODES):
        if nodes[node, _LEFT_CHILD] == 0:
            residual, variance, _ = _totals(histograms[node, 0])
            values[node] = LEARNING_RATE * residual / (variance + RIDGE)
            for row in order[starts[node] : ends[node]]:
                logits[row] += values[node]


@kernel
def _add_leaves(codes: Integers, nodes: Integers, values: Floats, logits: Floats) -> None:
    for tree in range(len(nodes)):
        for row in range(len(codes)):
            at = 0
            while nodes[tree, at, _LEFT_CHILD]:
                goes_right = codes[row, nodes[tree, at, _COLUMN]] > nodes[tree, at, _LAST_BIN_LEFT]
                at = nodes[tree, at, _LEFT_CHILD] + goes_right
            logits[row] += values[tree, at]
